"""Pictures of the fields and of their error."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import Points
from cwpinn.output.data import compared
from cwpinn.output.panels import curve_panel, draw_cloud, draw_map, plane_panel, shades
from cwpinn.output.sheet import BLUE, ORANGE, Sheet, colours, legend
from cwpinn.output.views import Survey, View
from cwpinn.problem import Problem
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.statements import Measurement

CURVES = 5  # in a family
MOST_ROWS = 60_000  # of a reference

Painter = Callable[[Sheet], None]  # fills the next panel


class Quantity(NamedTuple):
    label: str
    field: str  # the real field whose coordinates it has
    read: Callable[[Points, dict[str, np.ndarray]], np.ndarray]  # from the points and the fields there
    signed: bool = False  # whether zero is the middle of its colours, whatever its values


def quantities(problem: Problem) -> list[Quantity]:
    """Every real field, after the modulus of each complex one."""

    def read(name: str, _: Points, fields: dict[str, np.ndarray]) -> np.ndarray:
        return abs(fields[name]) if name in problem.complex else fields[name]

    moduli = [Quantity(f"|{name}|", f"{name}_re", functools.partial(read, name)) for name in problem.complex]
    return moduli + [Quantity(name, name, functools.partial(read, name)) for name in problem.fields]


def solution_sheet(survey: Survey) -> Sheet:
    rows = []
    for quantity in quantities(survey.problem):
        free, row = survey.free(quantity.field), _painters(survey, quantity)
        if len(free) == 2 and free[1] not in survey.domain.space:
            row.append(functools.partial(_family, survey, quantity, free[0], free[1]))
        rows.append(row)
    return _sheet(rows)


def error_sheet(survey: Survey) -> Sheet:
    problem, truth = survey.problem, survey.problem.truth
    if not truth.exact and not truth.reference:
        raise InputError("there is no known answer to compare with. A loaded solution keeps `exact`, not `reference`.")

    def centred(name: str, gap: np.ndarray) -> np.ndarray:
        finite = gap[np.isfinite(gap)]
        return gap - finite.mean() if name in problem.free_constants and finite.size else gap

    def gap(name: str, points: Points, fields: dict[str, np.ndarray]) -> np.ndarray:
        return centred(name, fields[name] - evaluate(truth.exact[name], points))

    def scattered(known: Measurement, sheet: Sheet) -> None:
        one = compared(survey, known, MOST_ROWS)
        _cloud(survey, known.name, one.points, centred(known.name, one.found - one.measured), sheet)

    exact = [_painters(survey, Quantity(f"error of {n}", n, functools.partial(gap, n), True)) for n in truth.exact]
    others = [one for one in truth.reference if one.name not in truth.exact and survey.free(one.name)]
    return _sheet(exact + [[functools.partial(scattered, one)] for one in others])


def _sheet(rows: list[list[Painter]]) -> Sheet:
    painters = [painter for row in rows for painter in row]
    if not painters:
        raise InputError("every coordinate is fixed, which leaves nothing to draw. Call the solution for its values.")
    widest = max(map(len, rows))
    sheet = Sheet(len(painters), widest if widest > 1 else 2 if len(painters) == 4 else 3)
    for painter in painters:
        painter(sheet)
    return sheet


def _painters(survey: Survey, quantity: Quantity) -> list[Painter]:
    views = survey.views(quantity.field)
    values = {view: quantity.read(*survey.sample(view)) for view in views}

    def paint(view: View, sheet: Sheet) -> None:
        if len(view.axes) == 1:
            _curve(survey, quantity, view, values[view], sheet)
        else:
            axes = plane_panel(sheet, survey.domain, view.title(quantity.label), *view.axes)
            image = draw_map(axes, values[view], colours(*values.values(), signed=quantity.signed))
            if view == views[-1]:
                sheet.colour_bar(axes, image)

    return [functools.partial(paint, view) for view in views]


def _dense(survey: Survey, name: str) -> bool:
    """Whether the solution has dozens of periods along a coordinate."""
    return len(survey.side(name)) > 400


def _curve(survey: Survey, quantity: Quantity, view: View, values: np.ndarray, sheet: Sheet) -> None:
    (name,), (points, _), problem = view.axes, survey.sample(view), survey.problem
    axes = curve_panel(sheet, survey.domain, view.title(quantity.label), name, "")
    dense = _dense(survey, name)  # a second curve would hide the first
    axes.plot(points[name], values, color=BLUE, linewidth=0.7 if dense else 1.8, label="solution")
    if quantity.label in problem.truth.exact and quantity.label not in problem.free_constants and not dense:
        known = evaluate(problem.truth.exact[quantity.label], points)
        known = np.where(survey.domain.contains(points), known, np.nan)
        axes.plot(points[name], known, color=ORANGE, linewidth=1.3, dashes=(3, 3), label="exact")
        legend(axes)


def _family(survey: Survey, quantity: Quantity, along: str, across: str, sheet: Sheet) -> None:
    if _dense(survey, across):  # five moments say little about so many periods
        view = survey.view(quantity.field, (across,))
        _curve(survey, quantity, view, quantity.read(*survey.sample(view)), sheet)
        return
    label = survey.view(quantity.field, (along, across)).title(quantity.label)
    axes = curve_panel(sheet, survey.domain, label, along, "")
    for level, shade in zip(survey.snapshots(across, CURVES), shades(CURVES), strict=True):
        points, fields = survey.sample(survey.view(quantity.field, (along,), **{across: level}))
        axes.plot(points[along], quantity.read(points, fields), color=shade, linewidth=1.4, label=f"{level:.3g}")
    legend(axes, across)


def _cloud(survey: Survey, field: str, points: Points, gap: np.ndarray, sheet: Sheet) -> None:
    """The error at the points of a reference, seen along all coordinates but two."""
    free, label = survey.free(field), f"error of {field}"
    if len(free) == 1:
        axes = curve_panel(sheet, survey.domain, label, free[0], "")
        axes.plot(points[free[0]], gap, ".", color=BLUE, markersize=3)
        return
    x, y = survey.views(field)[0].axes
    axes = plane_panel(sheet, survey.domain, "largest " * (len(free) > 2) + label, x, y)
    sheet.colour_bar(axes, draw_cloud(axes, points[x], points[y], gap, colours(gap, signed=True)))

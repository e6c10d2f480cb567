"""How the solution fits the measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import Points
from cwpinn.output.panels import curve_panel, rows_near, shades, thinned
from cwpinn.output.sheet import BLUE, INK, ORANGE, Sheet, legend
from cwpinn.output.views import Survey
from cwpinn.problem.statements import Measurement

MOST_ROWS, MOST_SENSORS = 20_000, 8


@dataclass(frozen=True)
class Comparison:
    """A measured column beside the solution, at some of its rows [N]."""

    column: Measurement
    points: Points
    measured: np.ndarray
    found: np.ndarray
    noise: np.ndarray | None


def compared(survey: Survey, column: Measurement, most: int) -> Comparison:
    rows = rows_near(column.points, survey.fixed)
    rows = rows[thinned(len(rows), most)]
    points = {name: column.points[name][rows] for name in survey.domain.names}
    found = survey.solution.values([column.expression], points)[0]
    return Comparison(column, points, column.values[rows], found, None if column.noise is None else column.noise[rows])


def comparisons(survey: Survey) -> list[Comparison]:
    return [compared(survey, column, MOST_ROWS) for column in survey.problem.data]


def data_sheet(survey: Survey) -> Sheet:
    """For each column, the data with the solution, and beside it what is left over."""
    if not survey.problem.data:
        raise InputError("the problem has no data.")
    sheet = Sheet(2 * len(survey.problem.data), 2)
    for one in comparisons(survey):
        _draw(sheet, survey, one)
    return sheet


def _draw(sheet: Sheet, survey: Survey, one: Comparison) -> None:
    domain, name, shown = survey.domain, one.column.name, thinned(len(one.measured), 1500)
    along = max(domain.names, key=lambda coordinate: len(np.unique(one.points[coordinate])))
    others = [coordinate for coordinate in domain.names if coordinate != along]
    positions = np.column_stack([np.zeros(len(shown)), *(one.points[other][shown] for other in others)])
    sensors, sensor = np.unique(positions, axis=0, return_inverse=True)
    at, measured, found = one.points[along][shown], one.measured[shown], one.found[shown]
    dots: dict[str, Any] = {"ls": "", "marker": "o", "ms": 4 if len(shown) < 300 else 2, "mew": 0, "clip_on": False}

    if len(sensors) > MOST_SENSORS or len(shown) < 3 * len(sensors):
        axes = sheet.panel(name, "measured", "solution")
        axes.plot(measured, found, color=BLUE, **dots)
        axes.plot(*[[measured.min(), measured.max()]] * 2, color=INK, linewidth=0.8)
        series: list[tuple[Any, Any]] = [(slice(None), BLUE)]
    else:
        axes, line = curve_panel(sheet, domain, f"{name}: data and solution", along, ""), survey.line(along)
        moving = np.ptp(sensors, axis=0) > 0
        series = [(sensor == k, shade) for k, shade in enumerate(shades(len(sensors)) if moving.any() else [BLUE])]
        for position, (rows, shade) in zip(sensors, series, strict=True):
            place = dict(zip(others, position[1:], strict=True)) | {along: line}
            curve = survey.solution.values([one.column.expression], place)
            axes.plot(at[rows], measured[rows], color=shade if moving.any() else ORANGE, **dots)
            axes.plot(line, curve[0], color=shade, linewidth=1.2, label=", ".join(f"{v:.3g}" for v in position[moving]))
        if moving.any():
            legend(axes, ", ".join(np.compress(moving[1:], others)))

    rest = curve_panel(sheet, domain, f"{name}: data minus solution", along, "")
    rest.axhline(0, color=INK, linewidth=0.8)
    for rows, shade in series:
        rest.plot(at[rows], (measured - found)[rows], color=shade, **dots)

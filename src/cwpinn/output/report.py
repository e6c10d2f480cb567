"""One HTML page that holds all of a run, and the shorter display for notebooks."""

import base64
import html
import re
from collections.abc import Iterable, Sequence
from importlib import resources
from os import PathLike
from pathlib import Path

import numpy as np
import sympy
from latex2mathml.converter import convert
from latex2mathml.exceptions import DoubleSubscriptsError, DoubleSuperscriptsError

from cwpinn.output.animation import gif, moving_quantities
from cwpinn.output.data import comparisons
from cwpinn.output.fields import solution_sheet
from cwpinn.output.files import write_bytes
from cwpinn.output.pictures import draw_all
from cwpinn.output.views import Survey
from cwpinn.problem import Problem, describe, to_latex
from cwpinn.solution.folder import PICTURES, REPORT
from cwpinn.solution.solution import Solution

MOST_NODES = 400  # of an expression that is worth typesetting
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Markup(str):
    """HTML that is safe as it stands. Any other text is escaped."""


def tag(name: str, /, *content: str, **attributes: str) -> Markup:
    inner = "".join(part if isinstance(part, Markup) else html.escape(part) for part in content)
    given = "".join(f' {key.rstrip("_")}="{html.escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{given}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def write_results(solution: Solution, folder: str | PathLike[str]) -> list[Path]:
    """The pictures and report.html, with each picture drawn once."""
    survey = Survey(solution, {})
    pictures = draw_all(survey)
    written = [write_bytes(Path(folder, PICTURES[kind]), png) for kind, png in pictures.items()]
    return [*written, write_bytes(Path(folder, REPORT), _page(survey, pictures))]


def write_report(solution: Solution, path: str | PathLike[str]) -> Path:
    survey = Survey(solution, {})
    return write_bytes(Path(path), _page(survey, draw_all(survey)))


def notebook_html(solution: Solution) -> str:
    picture = _picture(solution_sheet(Survey(solution, {})).png(), "solution")
    return tag("div", _style(), *_verdict(solution), picture, class_="cwpinn")


def _page(survey: Survey, pictures: dict[str, bytes]) -> bytes:
    solution, problem = survey.solution, survey.problem
    shown = {kind: [_picture(png, kind)] for kind, png in pictures.items()}
    plan = _table((), solution.result.get("plan", {}).items())
    sections = {
        "Problem": _statement(problem),
        "Solution": shown["solution"] + _animation(survey),
        "Error against the known answer": shown.get("error"),
        "Fit to the data": problem.data and [_fit(survey), *shown["data"]],
        "Training": [tag("div", *shown["history"], *shown["points"], class_="pair")],
        "Plan": plan,
    }
    body = [tag("section", tag("h2", title), *parts) for title, parts in sections.items() if parts]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", content=POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("title", f"{problem.name} - cwpinn"),
        _style(),
    )
    main = tag("main", tag("h1", problem.name), *_verdict(solution), *body, class_="cwpinn")
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', main), lang='en')}\n".encode(errors="replace")


def _style() -> Markup:
    return tag("style", Markup(resources.files(__package__).joinpath("report.css").read_text()))


def _picture(content: bytes, label: str, kind: str = "png") -> Markup:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(content).decode()}", alt=label)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[Markup]:
    """No table if there are no rows, and no column that is empty."""
    cells = list(rows)
    if not cells:
        return []
    used = [k for k in range(len(cells[0])) if any(row[k] for row in cells)]
    lines = [tag("tr", *(tag("th", header[k]) for k in used))] if header else []
    return [tag("table", *lines, *(tag("tr", *(tag("td", row[k]) for k in used)) for row in cells))]


def _number(value: object, form: str = ".1e") -> str:
    return format(value, form) if isinstance(value, int | float) and np.isfinite(value) else "not known"


def _verdict(solution: Solution) -> list[Markup]:
    result = solution.result
    status, estimates, errors = str(result.get("status")), result.get("estimated_error", {}), result.get("error", {})
    facts = [f"{key} {result[key]}" for key in ("steps", "seconds", "tolerance", "seed") if key in result]
    badge = tag("strong", status.replace("_", " "))
    fields = (
        (
            name,
            _number(estimates[name]) if name in estimates else "",
            *(_number(errors[name].get(key)) if name in errors else "" for key in ("rel_l2", "max")),
        )
        for name in dict.fromkeys([*estimates, *errors])
    )
    unknowns = (
        (
            name,
            _number(one.get("value"), ".8g"),
            _number(one.get("std"), ".2g"),
            "" if one.get("identifiable", True) else "not determined by the data",
        )
        for name, one in result.get("unknowns", {}).items()
    )
    return [
        tag("p", badge, str(result.get("message", "")), tag("small", " · ".join(facts)), class_=f"verdict {status}"),
        *(tag("p", str(text), class_="warning") for text in result.get("warnings", ())),
        *_table(("Field", "Estimated relative error", "True relative error (L2)", "Largest true error"), fields),
        *_table(("Unknown", "Value", "Standard deviation", "Note"), unknowns),
    ]


def _statement(problem: Problem) -> list[Markup]:
    """Each equation as it was understood, beside its text."""
    equations = ((_typeset(one.residual), tag("code", one.text)) for one in problem.equations)
    conditions = [one.text for one in problem.conditions]
    conditions += [f"{name} periodic in {', '.join(along)}" for name, along in problem.periodic.items()]
    ranges = [f"{name} from {low:.6g} to {high:.6g}" for name, (low, high) in problem.domain.bounds.items()]
    lists = {"Domain": [*ranges, *filter(None, [problem.domain.region])], "Conditions": conditions}
    rows = [(title, tag("div", *(tag("code", text) for text in texts))) for title, texts in lists.items() if texts]
    return [
        *(tag("div", *equation, class_="equation") for equation in equations),
        *_table((), rows),
        tag("details", tag("summary", "The whole problem, as it was understood"), tag("pre", describe(problem))),
    ]


def _typeset(residual: sympy.Expr) -> Markup:
    """Names are letters, digits and underscores, so none can hold TeX or HTML."""
    if sum(1 for _ in sympy.preorder_traversal(residual)) > MOST_NODES:
        return Markup()
    latex = to_latex(residual)
    if not re.search(r"\\(frac|int|begin)", latex):  # some fonts double the size of any bracket that may stretch
        latex = latex.replace(r"\left(", "(").replace(r"\right)", ")")
    try:
        return Markup(convert(f"{latex} = 0", display="block"))
    except (DoubleSubscriptsError, DoubleSuperscriptsError):  # from a name such as `_`: its text must do
        return Markup()


def _fit(survey: Survey) -> Markup:
    rows, estimated = [], survey.solution.result.get("noise", {})
    for one in comparisons(survey):
        name, noise = one.column.name, estimated.get(one.column.name) if one.noise is None else _rms(one.noise)
        level = "" if noise is None else f"{_number(noise, '.3g')} ({'estimated' if one.noise is None else 'given'})"
        rows.append((name, str(len(one.column.values)), _number(_rms(one.measured - one.found), ".3g"), level))
    return _table(("Column", "Rows", "Root mean square misfit", "Noise"), rows)[0]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _animation(survey: Survey) -> list[Markup]:
    """Only where the pictures cannot show all times, and a few frames can follow the motion."""
    time, space, frames = survey.domain.time, set(survey.domain.space), 16
    moving = [one for one in moving_quantities(survey) if len(space.intersection(survey.free(one.field))) > 1]
    if not time or not moving or len(survey.side(time, 0)) > 2 * frames:
        return []
    return [_picture(gif(survey, moving[:1], frames, 48), "the solution over time", "gif")]

"""The pictures of a solution, by kind."""

from typing import Any

from cwpinn.errors import InputError, suggest
from cwpinn.output.data import data_sheet
from cwpinn.output.fields import error_sheet, solution_sheet
from cwpinn.output.run import history_sheet, points_sheet
from cwpinn.output.sheet import Sheet
from cwpinn.output.views import Survey
from cwpinn.solution.folder import PICTURES
from cwpinn.solution.solution import Solution

KINDS = dict(zip(PICTURES, (solution_sheet, error_sheet, data_sheet, history_sheet, points_sheet), strict=True))


def plot(solution: Solution, kind: str = "solution", /, **fixed: Any) -> Sheet:
    if kind not in KINDS:
        raise InputError(f"there is no plot '{kind}'. {suggest(str(kind), KINDS)}")
    return KINDS[kind](Survey(solution, fixed))


def draw_all(survey: Survey) -> dict[str, bytes]:
    """A PNG of each kind that the problem has."""
    problem = survey.problem
    has = {"error": problem.truth.exact or problem.truth.reference, "data": problem.data}
    return {kind: draw(survey).png() for kind, draw in KINDS.items() if has.get(kind, True)}

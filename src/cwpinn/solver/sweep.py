"""One problem at many values of a parameter. Each solution is the start of the next."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from cwpinn.errors import InputError
from cwpinn.problem import Problem, limits
from cwpinn.solution.solution import Solution
from cwpinn.solver.solve import require_problem, solve


def sweep(
    problem: Problem,
    name: str,
    values: Iterable[Any],
    *,
    out: str | PathLike[str] | None = None,
    start: Solution | None = None,
    **options: Any,
) -> Iterator[Solution]:
    """Yield a solution for each value of a parameter, or of any dotted key, in order.

    The `options` are those of `solve`, and hold for each value. The runs are saved in `out/1`, `out/2`, ...
    A run that fails is not used as a start, and one that is interrupted is the last.
    """
    require_problem(problem)
    values, key = list(values), name if "." in name else f"parameters.{name}"
    if not 1 <= len(values) <= limits.SWEEP:
        raise InputError(f"a sweep takes 1 to {limits.SWEEP} values, not {len(values)}.")
    waiting = [problem.with_entries({key: value}) for value in values]  # now, so that a bad value shows at once

    def solutions(start: Solution | None) -> Iterator[Solution]:
        for number in range(1, len(values) + 1):
            folder = None if out is None else Path(out, str(number))
            solution = solve(waiting.pop(0), out=folder, start=start, **options)
            yield solution
            if solution.status == "interrupted":
                return
            start = start if solution.status == "not_converged" else solution

    return solutions(start)

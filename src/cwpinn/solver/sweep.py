"""One problem at many values of a parameter. Each solution is the start of the next."""

from collections.abc import Iterable, Iterator
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from cwpinn.errors import InputError
from cwpinn.problem import Problem, limits
from cwpinn.solution.folder import claim_for_run
from cwpinn.solution.solution import Solution
from cwpinn.solver.solve import require_problem, solve
from cwpinn.solver.warm import extrapolated

FARTHEST = 2.0  # times the last change of the value, that a secant is followed


def sweep(
    problem: Problem,
    name: str,
    values: Iterable[Any],
    *,
    out: str | PathLike[str] | None = None,
    start: Solution | None = None,
    **options: Any,
) -> Iterator[Solution]:
    """Yield a solution for each value of a parameter, or of any dotted key. Each is solved when it is asked for.

    The `options` are those of `solve`, and hold for each value. The runs are saved in `out/1`, `out/2`, ...
    A run that fails is not used as a start, and one that is interrupted is the last.
    """
    require_problem(problem)
    values, key = list(values), name if "." in name else f"parameters.{name}"
    if not 1 <= len(values) <= limits.SWEEP:
        raise InputError(f"a sweep takes 1 to {limits.SWEEP} values, not {len(values)}.")
    waiting = [problem.with_entries({key: value}) for value in values]  # now, so that a bad value shows at once
    folders = [None if out is None else Path(out, str(number)) for number in range(1, len(values) + 1)]
    for folder in filter(None, folders):
        claim_for_run(folder, bool(options.get("overwrite") or options.get("resume")))

    def solutions() -> Iterator[Solution]:
        solved: list[tuple[Any, Solution]] = []  # the first that went well, and the latest two
        for value, folder in zip(values, folders, strict=True):
            solution = solve(waiting.pop(0), out=folder, start=_start(solved, value) if solved else start, **options)
            yield solution
            if solution.status == "interrupted":
                return
            if solution.status != "not_converged":
                solved = [*solved[:1], *solved[1:][-1:], (value, solution)]

    return solutions()


def _start(solved: list[tuple[Any, Solution]], value: Any) -> Solution:
    """The latest solution, or better, the secant through the latest two."""
    last, latest = solved[-1]
    # After many steps the weights have wandered, and their change says little about the next one.
    if len(solved) < 3 or 2 * latest.result["steps"] > solved[0][1].result["steps"]:
        return latest
    earlier, before = solved[-2]
    if not all(isinstance(one, Real) for one in (earlier, last, value)) or last == earlier:
        return latest
    ratio = float((value - last) / (last - earlier))
    return extrapolated(before, latest, ratio) if 0 < ratio <= FARTHEST else latest

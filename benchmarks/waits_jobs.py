"""What waits.py runs in its fresh processes."""

import math
from collections.abc import Iterable

from measuring import age, worst_error

from cwpinn import Report, Solution, load_problem, solve


def milestones(file: str, entries: dict[str, object]) -> dict:
    found = {"imported": age()}
    problem = load_problem(file, entries)
    found["read"] = age()

    def note(report: Report) -> None:
        found.setdefault("stepped" if report.step else "planned", age())

    solution = solve(problem, progress=note)
    return found | {"solved": age(), "status": solution.status, "steps": solution.result["steps"]}


def sweep(file: str, parameter: str, values: list[float]) -> dict:
    from cwpinn import sweep

    return _totals(sweep(load_problem(file), parameter, values))


def cold(file: str, parameter: str, values: list[float]) -> dict:
    problem = load_problem(file)
    return _totals(solve(problem.with_entries({f"parameters.{parameter}": value})) for value in values)


def _totals(solutions: Iterable[Solution]) -> dict:
    results = [solution.result for solution in solutions]
    estimates = [value for result in results for value in result["estimated_error"].values()]
    return {
        "steps": sum(result["steps"] for result in results),
        "converged": sum(result["status"] == "converged" for result in results),
        "error": max(map(worst_error, results)) if results[0]["error"] else None,
        "estimate": max(math.inf if value is None else value for value in estimates),
    }

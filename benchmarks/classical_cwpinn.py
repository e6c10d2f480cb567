"""cwpinn's side of classical.py: the default solver."""

from measuring import worst_error

from cwpinn import Problem
from cwpinn import solve as solve_problem

TIME_LIMIT = 30


def solve(entries: dict, tolerance: float) -> dict:
    result = solve_problem(Problem(**entries), tolerance=tolerance, time_limit=TIME_LIMIT).result
    return {
        "method": f"{result['steps']} steps",
        "error": worst_error(result),
        "status": result["status"],
        "constants": [unknown["value"] for unknown in result["unknowns"].values()],
    }

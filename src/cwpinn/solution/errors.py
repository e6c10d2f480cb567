"""The error against a known answer. It is reported, and nothing else reads it."""

from collections.abc import Iterator

import numpy as np

from cwpinn.geometry import SLACK, Place, Points
from cwpinn.problem import Problem
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import jet
from cwpinn.solution.solution import Solution

TEST_POINTS = 90_000


def known_values(problem: Problem, count: int = TEST_POINTS) -> Iterator[tuple[str, Points, np.ndarray]]:
    """Each real field that has a known answer, with points and its values there."""
    if problem.truth.exact:
        points = problem.domain.sample(Place(), count, np.random.default_rng(2506_19805))
    for name, formula in problem.truth.exact.items():
        yield name, points, evaluate(formula, points)
    for column in problem.truth.reference:
        if column.name not in problem.truth.exact:
            yield column.name, column.points, column.values


def true_errors(solution: Solution, count: int = TEST_POINTS) -> dict[str, dict[str, float | None]]:
    """By field. The errors are None where the solution does not reach the end of time."""
    problem, pairs = solution.problem, {}
    for name, points, known in known_values(problem, count):
        keep = problem.domain.contains(points, slack=SLACK) & np.isfinite(known)
        found = solution.values([jet(name)], {key: points[key][keep] for key in problem.domain.names})[0]
        known = known[keep]
        pairs[name] = (found - found.mean(), known - known.mean()) if name in problem.free_constants else (found, known)
    for name in problem.complex:
        real, imaginary = pairs.get(f"{name}_re"), pairs.get(f"{name}_im")
        if real and imaginary and len(real[0]) == len(imaginary[0]):
            pairs[name] = (real[0] + 1j * imaginary[0], real[1] + 1j * imaginary[1])

    errors: dict[str, dict[str, float | None]] = {}
    for name, (found, known) in pairs.items():
        gap = np.abs(found - known)
        if not gap.size or not np.isfinite(gap).all():
            errors[name] = {"rel_l2": None, "max": None}
            continue
        norm, coupled = np.sqrt(np.mean(np.abs(known) ** 2)), solution.result.get("scales", {}).get(name, 0.0)
        errors[name] = {
            "rel_l2": float(np.sqrt(np.mean(gap**2)) / (norm if norm > 1e-9 * coupled else coupled or 1.0)),
            "max": float(gap.max()),
        }
    return errors

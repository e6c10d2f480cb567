"""The error against a known answer. It is reported, and nothing else reads it."""

from collections.abc import Iterator

import numpy as np

from cwpinn.geometry import SLACK, Place
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import jet
from cwpinn.solution.solution import Solution

TEST_POINTS = 90_000


def _beside_known(solution: Solution, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each real field that has a known answer: its values, and the true ones. Those with formulas share one pass."""
    domain, truth = solution.problem.domain, solution.problem.truth
    sets = [(one.points, {one.name: one.values}) for one in truth.reference if one.name not in truth.exact]
    if truth.exact:
        points = domain.sample(Place(), count, np.random.default_rng(2506_19805))
        sets.insert(0, (points, {name: evaluate(formula, points) for name, formula in truth.exact.items()}))
    for points, fields in sets:
        inside = domain.contains(points, slack=SLACK)
        values = solution.values(list(map(jet, fields)), {key: points[key][inside] for key in domain.names})
        for (name, known), found in zip(fields.items(), values, strict=True):
            keep = np.isfinite(known[inside])
            yield name, found[keep], known[inside][keep]


def true_errors(solution: Solution, count: int = TEST_POINTS) -> dict[str, dict[str, float | None]]:
    """By field. The errors are None where the solution does not reach the end of time."""
    problem, pairs = solution.problem, {}
    for name, found, known in _beside_known(solution, count):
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

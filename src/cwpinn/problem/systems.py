"""How many conditions a system needs along one coordinate, by Pryce's structural analysis (BIT 41, 2001)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place, Points
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import Arguments, jets_in, lift_nonlocal, partial

_SAMPLES = 256
_MOST_PARTIAL_MATCHINGS = 500


@dataclass(frozen=True)
class System:
    """Coupled fields and as many equations, each with its nonlocal parts replaced by symbols."""

    fields: tuple[str, ...]
    residuals: tuple[sympy.Expr, ...]

    def signature(self, coordinate: str) -> np.ndarray:
        """[equations, fields]: the highest order in the coordinate, and -inf where the field is absent."""
        orders = np.full((len(self.fields),) * 2, -np.inf)
        for row, residual in zip(orders, self.residuals, strict=True):
            for one in jets_in(residual):
                if one.field in self.fields:
                    column = self.fields.index(one.field)
                    row[column] = max(row[column], one.orders.count(coordinate))
        return orders

    def order(self, coordinate: str) -> int:
        """The largest sum of orders over the ways to give each equation a field of its own."""
        signature = self.signature(coordinate)
        return int(sum(signature[row, column] for row, column in enumerate(_best_matching(signature))))

    def leading_sign(self, coordinate: str, domain: Domain) -> int:
        """The sign that the determinant of the leading coefficients keeps, whatever the solution; 0 if none.

        Where it vanishes, or a coefficient is infinite, regularity can take the place of a condition.
        """
        signature = self.signature(coordinate)
        if not (matching := _best_matching(signature)):
            return 0
        rows, columns = _offsets(signature, matching)
        points = self._probes(coordinate, domain)
        others = sorted({one.orders for residual in self.residuals for one in jets_in(residual)})
        weights = dict(zip(others, np.random.default_rng(0).uniform(1, 2, len(others)), strict=True))
        matrix = np.zeros((_SAMPLES, *signature.shape))
        for row, residual in enumerate(self.residuals):
            for one in jets_in(residual):
                coefficient = evaluate(partial(residual, one), points)
                if not np.isfinite(coefficient).all():
                    return 0
                column = self.fields.index(one.field) if one.field in self.fields else None
                if column is not None and one.orders.count(coordinate) == columns[column] - rows[row]:
                    matrix[:, row, column] += coefficient * weights[one.orders]
        for axis in (2, 1):
            matrix /= np.maximum(np.abs(matrix).max(axis=(0, axis), keepdims=True), 1e-300)
        signs, sizes = np.linalg.slogdet(matrix)
        return int(signs[0]) if (signs == signs[0]).all() and sizes.min() > np.log(1e-13) else 0

    def _probes(self, coordinate: str, domain: Domain) -> Points:
        """Points that include the ends, the middle and the zero of the coordinate, with any values for the fields."""
        rng = np.random.default_rng(0)
        points = {name: np.resize(a, _SAMPLES) for name, a in domain.sample(Place(), _SAMPLES, rng).items()}
        lower, upper = domain.bounds[coordinate]
        points[coordinate][:64] = np.resize([lower, upper, (lower + upper) / 2, np.clip(0, lower, upper)], 64)
        for name in sorted({one.name for residual in self.residuals for one in residual.free_symbols} - set(points)):
            points[name] = rng.choice([-3.0, -1.0, -0.3, 0.0, 0.3, 1.0, 3.0], _SAMPLES)
        return points


def systems(residuals: Sequence[sympy.Expr], fields: Arguments, coordinate: str) -> list[System]:
    """The independent square systems among the fields that depend on the coordinate."""
    groups: list[tuple[set[str], list[sympy.Expr]]] = []
    for residual in residuals:
        local = lift_nonlocal(residual)[0]
        coupled = {one.field for one in jets_in(residual) if coordinate in fields[one.field]}
        own = [local] if any(one.field in coupled for one in jets_in(local)) else []
        joined = [group for group in groups if group[0] & coupled]
        groups = [group for group in groups if not group[0] & coupled]
        groups.append((coupled.union(*(g[0] for g in joined)), [one for g in joined for one in g[1]] + own))
    return [
        System(tuple(name for name in fields if name in names), tuple(members))
        for names, members in groups
        if len(names) == len(members) > 0
    ]


def _best_matching(signature: np.ndarray) -> tuple[int, ...]:
    """A field for each equation, or () if there is none. SciPy's solver would cost more to import than all else."""
    best: dict[frozenset[int], tuple[float, tuple[int, ...]]] = {frozenset(): (0.0, ())}
    for row in signature:
        present = np.flatnonzero(np.isfinite(row)).tolist()
        longer = sorted(
            (total + row[column], (*chosen, column))
            for used, (total, chosen) in best.items()
            for column in present
            if column not in used
        )
        kept = longer[-_MOST_PARTIAL_MATCHINGS if len(signature) <= 20 else -8 :]  # a cut can only lower the order
        best = {frozenset(chosen): (total, chosen) for total, chosen in kept}
    return max(best.values(), default=(0.0, ()))[1]


def _offsets(signature: np.ndarray, matching: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """How often each equation must be differentiated, and the order that each field then reaches."""
    rows = np.zeros(len(matching))
    for _ in range(len(matching) + 1):
        columns = (signature + rows[:, None]).max(axis=0)
        rows = columns[list(matching)] - signature[np.arange(len(matching)), list(matching)]
    return rows, columns

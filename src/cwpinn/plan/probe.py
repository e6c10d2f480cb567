"""Try a residual on made-up fields, to learn how large its parts are before anything is trained."""

import math
from collections.abc import Mapping

import numpy as np
import sympy

from cwpinn.geometry import Domain, Points
from cwpinn.problem.numeric import Program
from cwpinn.problem.symbols import Jet, Quadrature, RegionIntegral, jets_in, lift_nonlocal, partial, symbol


class Probe:
    """A residual at some points, with each nonlocal part replaced by its body times the size of its range."""

    def __init__(self, residual: sympy.Expr, points: Points, domain: Domain, guesses: Mapping[str, float]) -> None:
        self.jets: dict[sympy.Symbol, Jet] = {}
        self.points = points
        self.count = len(next(iter(points.values())))
        self._domain = domain
        self.residual = self._localised(residual)
        self._run = Program([self.residual]).bind(points | dict(guesses))
        self._slopes = Program([partial(self.residual, copy) for copy in self.jets]).bind(points | dict(guesses))
        rng = np.random.default_rng(0)
        self._signs = {one: rng.choice([-1.0, 1.0], self.count) for one in self.jets}

    def _localised(self, expression: sympy.Expr) -> sympy.Expr:
        local, parts = lift_nonlocal(expression)
        # Each reading of a field gets its own symbol, so that u(x = 0) - u(x = 1) does not cancel.
        copies = {one: symbol(f"reading({len(self.jets) + k})") for k, one in enumerate(jets_in(local))}
        self.jets |= {copy: one for one, copy in copies.items()}
        for stand_in, part in parts.items():
            body = self._localised(part.body)
            if isinstance(part, Quadrature):
                _, variable, lower, upper = part.args
                body *= upper - lower
                if variable.name not in self._domain.names:
                    body = body.xreplace({variable: (lower + upper) / 2})
            elif isinstance(part, RegionIntegral):
                body *= math.prod(np.ptp(self._domain.bounds[name]) for name in self._domain.space)
            copies[stand_in] = body
        return local.xreplace(copies)

    @property
    def fields(self) -> set[str]:
        return {one.field for one in self.jets.values()}

    def state(
        self, offsets: Mapping[str, float], sizes: Mapping[str, float], rates: Mapping[str, float]
    ) -> dict[str, np.ndarray]:
        """Each field at its offset, plus or minus its size, with a derivative's size following from `rates`."""
        return {
            copy.name: (0.0 if one.orders else offsets[one.field])
            + self._signs[copy] * sizes.get(one.field, 0.0) * math.prod(rates[name] for name in one.orders)
            for copy, one in self.jets.items()
        }

    def __call__(self, state: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.broadcast_to(self._run(state)[0], (self.count,))

    def slopes(self, state: Mapping[str, np.ndarray]) -> list[tuple[Jet, np.ndarray]]:
        """The residual's derivative [N] in each reading of a field."""
        rows = self._slopes(state)
        return [(one, np.broadcast_to(row, (self.count,))) for one, row in zip(self.jets.values(), rows, strict=True)]

    def slopes_at_rest(self, offsets: Mapping[str, float]) -> list[tuple[Jet, np.ndarray]]:
        """The same with each field constant, at its offset."""
        return self.slopes(self.state(offsets, {}, dict.fromkeys(self._domain.names, 0.0)))


def rms(values: np.ndarray) -> float:
    """The root mean square of the finite values, safe from overflow."""
    finite = np.abs(values[np.isfinite(values)])
    peak = finite.max(initial=0.0)
    return float(peak * np.sqrt(np.mean((finite / peak) ** 2))) if peak else 0.0

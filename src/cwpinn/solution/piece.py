"""A trained model over one window of time, or over the whole domain."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jax
import numpy as np
import sympy

from cwpinn.geometry import Domain, Points
from cwpinn.model.model import Model
from cwpinn.residuals.batch import chunk_size, count_of, values_at
from cwpinn.residuals.compiler import Compiled

LARGE_JOB = 200_000  # points, from which larger chunks repay their compilation


@dataclass(frozen=True)
class Piece:
    domain: Domain
    model: Model
    theta: np.ndarray
    _compiled: dict[tuple[sympy.Expr, ...], Compiled] = field(default_factory=dict, repr=False, compare=False)

    def compiled(self, expressions: Sequence[sympy.Expr]) -> Compiled:
        key = tuple(expressions)
        if key not in self._compiled:
            self._compiled[key] = Compiled(key, self.model, self.domain)
        return self._compiled[key]

    def values(self, expressions: Sequence[sympy.Expr], points: Points) -> np.ndarray:
        """[expressions, N] in float64, whatever the precision of training."""
        compiled, count = self.compiled(expressions), count_of(points)
        size = chunk_size(compiled, count, large=count > LARGE_JOB)
        with jax.enable_x64(True):
            return values_at(compiled, self.model, self.theta.astype(float), points, size)

"""Damped least-squares steps from a Jacobian in blocks, solved in the smaller of parameter and residual space."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import accumulate

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

from cwpinn.devices.threads import lapack_on_all_cores
from cwpinn.model.taylor import Panels, dot
from cwpinn.training.gram import Triangle, diagonal, gram, transposed_gram, upper_matrix
from cwpinn.training.objective import Group, Prior, Rows, jacobian_blocks

MOST_KEPT = 2**27  # numbers of the Jacobian; a larger one is formed anew, block by block, whenever it is needed
ROUNDING = 2.0  # units in the last place that are added to the diagonal, since the products carry that much error
THREADED = 2000  # the side of a matrix from which its factorisation outlasts the spinning of LAPACK's threads

# From a step and the residuals after it, a better step; from a zero step, the Levenberg-Marquardt step.
Corrector = Callable[[np.ndarray, np.ndarray], np.ndarray]


@jax.jit
def _factor(triangle: Triangle, damping: jax.Array) -> jax.Array:
    matrix = upper_matrix(triangle)
    damped = jnp.where(jnp.eye(len(matrix), dtype=bool), matrix + damping, matrix)
    return jax.lax.linalg.cholesky(damped.T, symmetrize_input=False).T


@jax.jit
def _solve(factor: jax.Array, right: jax.Array) -> jax.Array:
    return jax.scipy.linalg.cho_solve((factor.T, True), right)


@jax.jit
def _add_image(total: jax.Array, panels: Panels, rows: jax.Array) -> jax.Array:
    return total + jnp.concatenate([dot(panel, rows) for panel in panels])


@jax.jit
def _image(panels: Panels, step: jax.Array) -> jax.Array:
    parts = jnp.split(step, list(accumulate(map(len, panels[:-1]))))
    return functools.reduce(jnp.add, map(dot, parts, panels))


class NormalEquations:
    """The loss linearised at `theta`. Its vectors of rows follow `residuals`, with any prior last."""

    def __init__(self, groups: Sequence[Rows], theta: np.ndarray) -> None:
        self._groups, self._theta = [one for one in groups if isinstance(one, Group)], theta
        self._devices = self._groups[0].compiled.devices
        self._prior = next((one.slopes.astype(theta.dtype) for one in groups if isinstance(one, Prior)), None)
        self._ends = list(accumulate(group.factors.size for group in self._groups))
        self._dual = self._ends[-1] < len(theta) and self._prior is None
        self._ridge = 0.0 if self._prior is None else self._prior**2
        self._kept: list[Panels] = []
        blocks = self._formed(keep=self._dual or self._ends[-1] * len(theta) <= MOST_KEPT * self._devices.count)
        self._triangle = transposed_gram(self._devices, list(blocks)) if self._dual else gram(self._devices, blocks)
        self._diagonal = np.nan_to_num(diagonal(self._triangle)) + self._ridge
        self.largest = float(self._diagonal.max()) or 1.0

    def dense(self) -> np.ndarray:
        """J^T J [parameters, parameters]"""
        upper = np.triu(upper_matrix(gram(self._devices, self._blocks()) if self._dual else self._triangle, np))
        return upper + np.triu(upper, 1).T + np.diag(self._ridge + np.zeros(len(upper)))

    def _formed(self, keep: bool) -> Iterator[Panels]:
        for panels in jacobian_blocks(self._groups, self._theta):
            if keep:
                self._kept.append(panels)
            yield panels
            jax.block_until_ready(panels)  # or blocks would pile up ahead of the products

    def _blocks(self) -> Iterator[Panels]:
        return iter(self._kept) if self._kept else self._formed(keep=False)

    def _by_block(self, rows: np.ndarray) -> list[np.ndarray]:
        parts = zip(self._groups, np.split(rows, self._ends), strict=False)
        return [block for group, part in parts for block in group.by_block(part)]

    def _joined(self, padded: np.ndarray) -> np.ndarray:
        """Rows, from those of all blocks in one vector."""
        parts = np.split(padded, list(accumulate(group.padded_rows for group in self._groups)))
        return np.concatenate([group.joined(part) for group, part in zip(self._groups, parts, strict=False)])

    def pull_back(self, rows: np.ndarray) -> np.ndarray:
        """J^T rows"""
        total = np.zeros_like(self._theta) if self._prior is None else self._prior * rows[self._ends[-1] :]
        for panels, part in zip(self._blocks(), self._by_block(rows), strict=True):
            total = _add_image(total, panels, part)
        return self._devices.gather(total)

    def push_forward(self, step: np.ndarray) -> np.ndarray:
        """J step"""
        rows = self._joined(np.concatenate([self._devices.gather(_image(panels, step)) for panels in self._blocks()]))
        return rows if self._prior is None else np.concatenate([rows, self._prior * step])

    def _factored(self, damping: float) -> jax.Array:
        dampings = damping + self._ridge + ROUNDING * np.finfo(self._theta.dtype).eps * self._diagonal
        with lapack_on_all_cores() if len(dampings) >= THREADED else nullcontext():
            return _factor(self._triangle, dampings.astype(self._theta.dtype)).block_until_ready()

    def slacks(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Random steps that are long wherever the loss is flat: their covariance inverts the last damped matrix.

        None in residual space, where there are too few rows to tell.
        """
        if self._dual:
            return []
        upper = np.asarray(self._last_factor)
        return list(
            scipy.linalg.solve_triangular(upper, rng.standard_normal((len(upper), count)), check_finite=False).T
        )

    def corrector(self, damping: float) -> Corrector:
        """It gives NaNs if the damping is too small for the factorisation."""
        factor = self._last_factor = self._factored(damping)

        def solve(right: np.ndarray) -> np.ndarray:
            return np.asarray(_solve(factor, right))

        def in_residual_space(step: np.ndarray, rows: np.ndarray) -> np.ndarray:
            left = rows - self.push_forward(step) if step.any() else rows
            return -self.pull_back(self._joined(solve(np.concatenate(self._by_block(left)))))

        if self._dual:
            return in_residual_space
        return lambda step, rows: step - solve(self.pull_back(rows) + damping * step)

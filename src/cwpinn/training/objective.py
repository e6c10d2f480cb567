"""The loss of one stage: its terms compiled, their points, and the factor on each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import Domain, Points
from cwpinn.model.model import Model
from cwpinn.model.taylor import Panels
from cwpinn.residuals.batch import Batch, count_of, values_at
from cwpinn.residuals.compiler import Compiled
from cwpinn.residuals.traced import traced_values


@dataclass(frozen=True)
class Group:
    """One term at its points. It adds `sum(weights * values^2)` to the loss."""

    name: str
    compiled: Compiled
    model: Model
    points: Points
    weights: np.ndarray  # broadcasts to [expressions, N]
    chunk: int = 0  # its size, if one that is already compiled should be used

    @cached_property
    def batch(self) -> Batch:
        return Batch(self.compiled, self.model, self.points, self.chunk)

    @cached_property
    def factors(self) -> np.ndarray:
        return np.broadcast_to(np.sqrt(self.weights), (len(self.compiled.local), count_of(self.points)))

    def rows(self, theta: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (self.batch.values(theta) * self.factors).reshape(-1)

    @property
    def padded_rows(self) -> int:
        """How many its Jacobian has. Those that fill up the last chunk are zero."""
        return len(self.factors) * math.ceil(self.batch.count / self.batch.size) * self.batch.size

    def by_block(self, rows: np.ndarray) -> np.ndarray:
        """[blocks of the Jacobian, their rows]"""
        return self.batch.split(rows.reshape(self.factors.shape)).reshape(-1, self.batch.size)

    def joined(self, blocks: np.ndarray) -> np.ndarray:
        """The inverse of `by_block`."""
        return self.batch.joined(blocks.reshape(-1, len(self.factors), self.batch.size)).reshape(-1)

    def jacobians(self, theta: np.ndarray) -> Iterator[Panels]:
        return self.batch.jacobians(theta, self.factors)

    def dense_jacobian(self, theta: np.ndarray) -> np.ndarray:
        """[rows, parameters]"""
        blocks = [np.vstack([self.compiled.devices.gather(one) for one in panels]) for panels in self.jacobians(theta)]
        return np.hstack(blocks).T[self.joined(np.arange(self.padded_rows))]


@dataclass(frozen=True)
class Prior:
    """Adds `strength * sum(weights of the networks ^ 2)` to the loss. Small weights give smooth fields."""

    model: Model
    strength: float

    @property
    def slopes(self) -> np.ndarray:
        """The diagonal of its Jacobian."""
        return math.sqrt(self.strength) * (np.arange(self.model.size) < self.model.starts[-1])

    def rows(self, theta: np.ndarray) -> np.ndarray:
        return (self.slopes * theta).astype(theta.dtype)


Rows = Group | Prior


def residuals(groups: Sequence[Rows], theta: np.ndarray) -> np.ndarray:
    """The vector whose square is the loss."""
    return np.concatenate([group.rows(theta) for group in groups])


def square(rows: np.ndarray) -> float:
    """The loss, which is infinite where a residual is not a number."""
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(rows @ rows, nan=np.inf, posinf=np.inf))


def jacobian_blocks(groups: Sequence[Group], theta: np.ndarray) -> Iterator[Panels]:
    """Blocks [parameters, rows] in the order of each group's `by_block`."""
    for group in groups:
        yield from group.jacobians(theta)


class UndefinedError(InputError):
    """The residuals are not finite for the fields that training would start from."""


def require_finite(groups: Sequence[Group], theta: np.ndarray) -> None:
    for group in groups:
        bad = np.flatnonzero(~np.isfinite(group.batch.values(theta)).all(axis=0))
        if bad.size:
            names = dict.fromkeys(name for arguments in group.model.arguments.values() for name in arguments)
            where = ", ".join(f"{name} = {group.points[name][bad[0]]:g}" for name in names)
            raise UndefinedError(
                f"{group.name}: not a finite number at {where}, for the fields' first guess. "
                "Look for a division by zero, or a root or logarithm of a negative value."
                + ' Or a number is too large for float32: set training.precision = "float64".'
                * (theta.itemsize == 4)
            )


@dataclass(frozen=True)
class Objective:
    """The equations, at collocation points that are held as one array [N, coordinates], and the other terms."""

    equations: Compiled
    model: Model
    domain: Domain
    factor: float  # on the equations
    others: tuple[Group, ...]
    sample: Callable[[int, np.random.Generator], Points]  # of the region
    prior: float = 0.0

    def named(self, points: np.ndarray) -> Points:
        return {name: points[..., number] for number, name in enumerate(self.domain.names)}

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points = self.sample(count, rng)
        return rng.permutation(np.column_stack([points[name] for name in self.domain.names]))

    def interior(self, points: np.ndarray, weights: np.ndarray, chunk: int = 0) -> Group:
        return Group(
            "equations", self.equations, self.model, self.named(np.asfortranarray(points)), self.factor * weights, chunk
        )

    def groups(self, points: np.ndarray, weights: np.ndarray, chunk: int = 0) -> list[Rows]:
        return [
            self.interior(points, weights, chunk),
            *self.others,
            *[Prior(self.model, self.prior)] * bool(self.prior),
        ]

    def magnitude(self, theta: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
        """The length of the equations' residual at points [..., coordinates], in chunks of `size`."""
        flat = np.asfortranarray(points.reshape(-1, len(self.domain.names)), dtype=theta.dtype)
        values = values_at(self.equations, self.model, theta, self.named(flat), size)
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.linalg.norm(values, axis=0), posinf=0.0).reshape(points.shape[:-1])

    def traced_equations(self, theta: jax.Array, points: Points, forward: bool = False) -> jax.Array:
        """[equations, N], inside a compiled function."""
        return traced_values(self.equations, self.model, theta, points, forward)

    def traced_others(self, theta: jax.Array, others: Sequence[tuple[Points, jax.Array]]) -> jax.Array:
        """The loss of conditions and data, inside a compiled function that was given `self.operands`."""
        total = jnp.zeros((), theta.dtype)
        for group, (points, weights) in zip(self.others, others, strict=True):
            total += jnp.sum(weights * traced_values(group.compiled, group.model, theta, points) ** 2)
        return total

    @property
    def operands(self) -> list[tuple[Points, np.ndarray]]:
        return [(group.points, group.weights) for group in self.others]

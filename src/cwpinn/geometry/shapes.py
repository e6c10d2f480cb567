"""The three kinds of shape. Points `x` are [d, N], and `scale` [d] holds the coordinates' ranges.

`inside` may answer either way on the surface. `cuts(x)` takes the first k < d coordinates of N lines, and returns
pairs of a line's number and a value of the next coordinate at which the shape's section changes abruptly.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cwpinn.geometry.cells import Cells, shadows
from cwpinn.geometry.patches import Flat, Round


@dataclass(frozen=True, eq=False)
class Box:
    lower: np.ndarray
    upper: np.ndarray

    def inside(self, x: Any, xp: Any = np) -> Any:
        # Half open, so that boxes which touch leave no seam.
        return xp.all((x >= column(self.lower, x, xp)) & (x < column(self.upper, x, xp)), axis=0)

    def surface(self, scale: np.ndarray) -> Flat:
        spans = np.diag(self.upper - self.lower)
        far = np.where(np.eye(len(scale), dtype=bool), self.upper, self.lower)
        edges = np.array([np.delete(spans, axis, axis=0) for axis in range(len(scale))])
        return Flat(np.vstack([np.broadcast_to(self.lower, far.shape), far]), np.concatenate([edges, edges]), scale)

    def cuts(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        k = len(x)
        lines = np.flatnonzero(Box(self.lower[:k], self.upper[:k]).inside(x))
        return on_each(lines, np.array([self.lower[k], self.upper[k]]))


@dataclass(frozen=True, eq=False)
class Ball:
    center: np.ndarray
    radius: float

    @property
    def lower(self) -> np.ndarray:
        return self.center - self.radius

    @property
    def upper(self) -> np.ndarray:
        return self.center + self.radius

    def inside(self, x: Any, xp: Any = np, margin: np.ndarray | float = 0.0) -> Any:
        """`margin` [d] widens the ball along each axis, or narrows it."""
        radii = np.maximum(self.upper - self.center + margin, 1e-9 * self.radius)
        return xp.sum(((x - column(self.center, x, xp)) / column(radii, x, xp)) ** 2, axis=0) < 1

    def surface(self, scale: np.ndarray) -> Round:
        return Round(self.center, self.radius, scale, np.zeros(1), np.full(1, 2 * np.pi))

    def cuts(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        room = self.radius**2 - np.sum((x - self.center[: len(x), None]) ** 2, axis=0)
        lines = np.flatnonzero(room > 0)
        half = np.sqrt(room[lines])
        return np.tile(lines, 2), self.center[len(x)] + np.concatenate([-half, half])


@dataclass(frozen=True, eq=False)
class Polytope:
    """A polygon or a mesh: what the closed surface `facets` [F, d, d] encloses. `groups` are named masks [F]."""

    facets: np.ndarray
    is_mesh: bool = False
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def lower(self) -> np.ndarray:
        return self.facets.min(axis=(0, 1))

    @cached_property
    def upper(self) -> np.ndarray:
        return self.facets.max(axis=(0, 1))

    @cached_property
    def _shadows(self) -> Cells:
        return shadows((self.facets - self.lower) / (self.upper - self.lower))

    def _scaled(self, x: Any, xp: Any) -> Any:
        return (x - column(self.lower, x, xp)) / column(self.upper - self.lower, x, xp)

    def inside(self, x: Any, xp: Any = np) -> Any:
        return self._shadows.count(self._scaled(x, xp), xp) % 2 == 1

    def surface(self, scale: np.ndarray) -> Flat:
        return Flat(self.facets[:, 0], self.facets[:, 1:] - self.facets[:, :1], scale, triangles=len(scale) == 3)

    def cuts(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        k, n = x.shape
        if k < len(self.lower) - 1:
            levels = np.unique(self.facets[:, :, k])
            return on_each(np.arange(n), levels if len(levels) <= 8 else levels[[0, -1]])
        below = np.vstack([self._scaled(np.vstack([x, np.zeros(n)]), np)[:k], np.full(n, -1.0)])
        lines, facets = self._shadows.pairs(below)
        form = self._shadows.forms[-1][:, facets]
        height = (form[:k] * below[:k, lines]).sum(0) + form[-1]
        return lines, self.lower[k] + (self.upper - self.lower)[k] * height


Shape = Box | Ball | Polytope


def column(values: np.ndarray, x: Any, xp: Any) -> Any:
    """`values` [d] as a [d, 1] array of the kind and precision of `x`."""
    return xp.asarray(values[:, None], dtype=x.dtype)


def on_each(lines: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(lines, len(values)), np.tile(values, len(lines))

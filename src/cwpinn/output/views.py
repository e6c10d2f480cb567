"""Which lines and planes of a solution to look at, and its values on them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cwpinn.errors import InputError, suggest
from cwpinn.geometry import SLACK, Domain, Place, Points
from cwpinn.solution.solution import Solution

LINE, PLANE = 2048, 160  # the least samples along a curve, and along a side of a map
PER_WINDOW = 300  # more than 256, so that every window is read with the same compiled kernel


@dataclass(frozen=True)
class View:
    """A line or a plane along `axes`, with other coordinates `held`."""

    axes: tuple[str, ...]
    held: tuple[tuple[str, float], ...] = ()

    def title(self, label: str) -> str:
        place = ", ".join(f"{name} = {value:.4g}" for name, value in self.held[:3]) + ", …" * (len(self.held) > 3)
        return f"{label} at {place}" if place else label


def checked(domain: Domain, given: Mapping[str, Any]) -> Points:
    """A user's coordinates, each as one number or as a row of numbers within its range."""
    arrays = {}
    for name, value in given.items():
        if name not in domain.names:
            raise InputError(f"'{name}' is not a coordinate. {suggest(name, domain.names)}")
        try:
            arrays[name] = row = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be given in numbers, not as {value!r}.") from None
        lower, upper = domain.bounds[name]
        margin = SLACK * (upper - lower)
        if row.ndim > 1 or not row.size or not ((lower - margin <= row) & (row <= upper + margin)).all():
            raise InputError(f"{name} must be a number or a row of numbers in [{lower:.10g}, {upper:.10g}].")
    return arrays


class Survey:
    """A solution with some coordinates `fixed`. It keeps what it has sampled, for all the pictures to share."""

    def __init__(self, solution: Solution, fixed: Mapping[str, Any]) -> None:
        self.solution, self.problem, self.domain = solution, solution.problem, solution.problem.domain
        arrays = checked(self.domain, fixed)
        if rows := [name for name, array in arrays.items() if array.ndim]:
            raise InputError(f"a picture holds {rows[0]} at one number, not at several.")
        self.fixed = {name: float(array) for name, array in arrays.items()}
        # The coordinates as they claim the axes of a picture.
        self.order = [*self.domain.space, *filter(None, [self.domain.time]), *self.domain.vary]
        self.reached = dict(self.domain.bounds)
        if time := self.domain.time:
            self.reached[time] = (self.reached[time][0], solution.pieces[-1].domain.bounds[time][1])
        self.anchor = self._anchor() | self.fixed
        self.sample, self._turns = functools.cache(self._sample), functools.cache(self._count_turns)

    def _anchor(self) -> dict[str, float]:
        """A point of the region for slices to pass through: off centre, where symmetry often makes a field zero."""
        domain = self.domain
        shares = dict.fromkeys(domain.space, 0.4) | dict.fromkeys(domain.vary, 0.5)
        point = {name: low + (high - low) * shares.get(name, 1.0) for name, (low, high) in self.reached.items()}
        if domain.is_box or domain.contains(point, slack=1e-9):
            return point
        inner = self._inner
        nearest = np.argmin(sum(((inner[n] - point[n]) / np.ptp(domain.bounds[n])) ** 2 for n in domain.space))
        return point | {name: float(inner[name][nearest]) for name in domain.space}

    @functools.cached_property
    def _inner(self) -> Points:
        return self.domain.sample(Place(), 32, np.random.default_rng(0))

    def free(self, field: str) -> list[str]:
        return [n for n in self.order if n in self.problem.fields[field] and n not in self.fixed]

    def levels(self, name: str, count: int) -> list[float]:
        """Values of a coordinate for a series of slices."""
        lower, upper = self.reached[name]
        spaced = np.geomspace if name in self.domain.vary and 0 < 20 * lower < upper else np.linspace
        return spaced(lower, upper, count).tolist()

    def snapshots(self, name: str, count: int) -> list[float]:
        """The same for a few slices. Times are uneven, or they could all catch a vibration in one phase."""
        if name != self.domain.time:
            return self.levels(name, count)
        return np.interp(np.round(np.linspace(0, 1, count) ** 1.5, 2), (0, 1), self.reached[name]).tolist()

    def view(self, field: str, axes: tuple[str, ...], **held: float) -> View:
        at = self.anchor | held
        others = sorted(self.problem.fields[field], key=lambda name: name in self.domain.space)
        return View(axes, tuple((name, at[name]) for name in others if name not in axes))

    def views(self, field: str) -> list[View]:
        """The one curve, the one map, or the three slices that show a field."""
        free = self.free(field)
        space = [name for name in free if name in self.domain.space]
        if len(free) <= 2:
            return [self.view(field, self.upright(*free))] if free else []
        if len(space) > 2 and self.domain.time not in free:
            pairs = [(0, 1), (0, 2), (1, 2)] if len(space) == 3 else [(0, 1), (2, 3), (1, -1)]
            return [self.view(field, (space[a], space[b])) for a, b in pairs]
        series = next(name for name in free[2:] if name not in space)
        return [self.view(field, self.upright(*free[:2]), **{series: at}) for at in self.snapshots(series, 3)]

    def upright(self, *axes: str) -> tuple[str, ...]:
        """Time runs to the right."""
        return tuple(sorted(axes, key=lambda name: name != self.domain.time))

    def line(self, name: str) -> np.ndarray:
        windows = len(self.solution.pieces) if name == self.domain.time else 1
        return np.linspace(*self.domain.bounds[name], max(LINE, PER_WINDOW * windows))

    def side(self, name: str, least: int = PLANE, most: int = 20_000) -> np.ndarray:
        """Even values of a coordinate, enough to follow the solution's waves along it."""
        return np.linspace(*self.domain.bounds[name], max(least, min(8 * self._turns(name), most)))

    def _count_turns(self, name: str) -> int:
        rows = self.solution(**self.anchor | {name: self.line(name)})
        steps = np.diff([rows[field] for field in self.problem.fields])
        # Ripples far below the largest slope are the network's error, and would not show.
        signs = (np.sign(row[abs(row) > 0.01 * np.fmax.reduce(abs(row))]) for row in steps)
        return max(int(np.count_nonzero(np.diff(row))) for row in signs)

    def _sample(self, view: View, least: int = PLANE) -> tuple[Points, dict[str, np.ndarray]]:
        """Coordinates that broadcast, and each field on them: [N] on a line, [second axis, first axis] on a plane."""
        ticks = [self.line(name) if len(view.axes) == 1 else self.side(name, least, 6 * least) for name in view.axes]
        given = dict(view.held) | dict(zip(view.axes, np.meshgrid(*ticks, sparse=True), strict=True))
        points = {name: np.asarray(value) for name, value in (self.anchor | given).items()}
        if hidden := [name for name in self.domain.space if name not in given and not self.domain.is_box]:
            # The fields of this view ignore these coordinates, so move along them out of the holes.
            for row in zip(*(self._inner[name] for name in hidden), strict=True):
                inside = self.domain.contains(points, slack=1e-9)
                points |= {name: np.where(inside, points[name], at) for name, at in zip(hidden, row, strict=True)}
        return points, self.solution(**points)

"""The inputs of a problem, their ranges, and the region that the space coordinates fill."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from cwpinn.errors import InputError, suggest, within
from cwpinn.geometry import planar
from cwpinn.geometry.boundary import Boundary, part_names
from cwpinn.geometry.closure import in_closure
from cwpinn.geometry.quadrature import iterated_gauss
from cwpinn.geometry.region import Region
from cwpinn.geometry.sampling import Points, Sampler
from cwpinn.geometry.shape_entries import read_shape
from cwpinn.geometry.shapes import Ball, Box, Polytope, Shape
from cwpinn.geometry.sources import Section, Source, interior

SLACK = 1e-6  # of each range: how far outside the region a user's point may lie
MAX_TRIES_PER_POINT = 2e4
CHUNK = 2**14


@dataclass(frozen=True)
class Place:
    """The points with the `fixed` values, on the named `parts` of the boundary if any, that `where` accepts."""

    fixed: tuple[tuple[str, float], ...] = ()
    parts: tuple[str, ...] = ()
    where: Callable[[Points], np.ndarray] | None = None


class Domain:
    """`bounds` holds every input. Those that are neither `time` nor in `vary` are space, which `region` narrows."""

    def __init__(
        self,
        bounds: Mapping[str, tuple[float, float]],
        time: str | None = None,
        vary: tuple[str, ...] = (),
        shapes: Mapping[str, Mapping] | None = None,
        region: str | None = None,
    ) -> None:
        self.bounds = {name: _range(name, *ends) for name, ends in bounds.items()}
        self.names, self.time, self.vary, self.region = tuple(bounds), time, tuple(vary), region
        self.space = tuple(name for name in self.names if name != time and name not in vary)
        if shapes and not self.space:
            raise InputError("shapes: the domain has no space coordinate for a shape to lie in.")
        if shapes and region is None:
            first = next(iter(shapes))
            raise InputError(f'shapes: no region uses them. Add region = "{first}" or region = "domain - {first}".')
        box = Box(*np.reshape([self.bounds[name] for name in self.space], (-1, 2)).T)
        built: dict[str, Shape] = {"domain": box}
        self._tables = {}
        for name, table in (shapes or {}).items():
            with within(f"shapes.{name}"):
                built[name], self._tables[name] = read_shape(name, table, box)
        with within("region"):
            self._region = Region(built, "domain" if region is None else region)
            self.is_box = self._region.tree is box
            hull = self._region.hull
            if not self.is_box and ((hull.upper <= hull.lower).any() or not interior(self._region).size.any()):
                raise InputError(f"'{region}' is empty. Check the shapes' positions against the domain's ranges.")
        self.parts = part_names(self._region) if self.space else ()

    def stored_shapes(self) -> dict[str, Any]:
        """The `shapes` as plain lists that need no file. With `self.region` they give this domain again."""
        return copy.deepcopy(self._tables)

    def restricted(self, name: str, lower: float, upper: float) -> "Domain":
        """The same with a narrower range of one input."""
        bounds = self.bounds | {name: _range(name, lower, upper)}
        if name in self.space:
            return Domain(bounds, self.time, self.vary, self._tables, self.region)
        narrower = copy.copy(self)
        narrower.bounds = bounds
        return narrower

    def contains(self, points: Mapping[str, Any], xp: Any = np, slack: float = 0.0) -> Any:
        """Whether `points`, arrays that broadcast, are in the closed region, to within `slack` of each range."""
        values = dict(zip(self.names, xp.broadcast_arrays(*(xp.asarray(points[n]) for n in self.names)), strict=True))
        found: Any = True
        for name, (lower, upper) in self.bounds.items():
            margin = slack * (upper - lower)
            found = found & (values[name] >= lower - margin) & (values[name] <= upper + margin)
        if self.is_box:
            return found
        if xp is np and found.size > CHUNK:
            flat = {name: array.reshape(-1) for name, array in values.items()}
            chunks = ({name: flat[name][i : i + CHUNK] for name in flat} for i in range(0, found.size, CHUNK))
            return np.concatenate([self.contains(chunk, np, slack) for chunk in chunks]).reshape(found.shape)
        x = xp.stack([xp.where(found, values[name], self.bounds[name][0]).reshape(-1) for name in self.space])
        return found & in_closure(self._region, x, xp, slack).reshape(found.shape)

    def sample(self, place: Place, n: int, rng: np.random.Generator) -> Points:
        """n even points, in no random order; all of them once if the place is a few single points."""
        return _sampler(self, place).sample(n, rng)

    def has_normals(self, place: Place) -> bool:
        return any(name not in self.names for name in self.sample(place, 0, np.random.default_rng(0)))

    def measure(self, place: Place) -> float:
        """Roughly the place's length, area or volume with every range scaled to 1. A single point counts 1."""
        return _sampler(self, place).measure

    def quadrature(self, n: int) -> tuple[Points, np.ndarray]:
        """About n nodes in space, and their weights [N]."""
        d = len(self.space)
        if d <= 3 or (self.is_box and 3**d <= 2 * n):
            kinks = np.unique([curve.points[0, 0] for curve in self._curves()])
            x, weights = iterated_gauss(self._region, n, kinks[:: 1 + 16 * len(kinks) // max(n, 1)])
            return dict(zip(self.space, x, strict=True)), weights
        points = self.sample(Place(), n, np.random.default_rng(0))
        volume = self.measure(Place()) * self._region.scale.prod()
        return {name: points[name] for name in self.space}, np.full(n, volume / n)

    def reentrant_corners(self) -> list[planar.Corner]:
        """The corners of a plane region whose interior angle exceeds pi."""
        return planar.reentrant_corners(self._curves(), self._region.scale)

    def holes(self) -> list[tuple[np.ndarray, float]]:
        """The centre [d] and radius of each ball that is cut from the region and whose centre is outside it."""
        region, holes = self._region, []
        for name, ball in region.shapes.items():
            if isinstance(ball, Ball) and ball in region.members and not region.inside(ball.center[:, None])[0]:
                sampler = _survey(self, Place(parts=(name,)))
                points = sampler.sample(64 if sampler.measure else 0, np.random.default_rng(0))
                toward = sum(
                    (c - points[x]) * points[f"normal({x})"] for x, c in zip(self.space, ball.center, strict=True)
                )
                if np.any(toward > 0):
                    holes.append((ball.center.copy(), ball.radius))
        return holes

    def outline(self) -> list[np.ndarray]:
        """Closed polylines [k, 2] around a plane region, which lies on their left."""
        return planar.loops(self._curves(), self._region.scale)

    def _curves(self) -> list[planar.Curve]:
        return [
            curve
            for wall in (Boundary(self._region, ("boundary",)).walls if len(self.space) == 2 else [])
            if wall.sense is not None
            for curve in planar.curves(
                wall.patches, wall.sense, isinstance(wall.shape, Polytope) and wall.shape.is_mesh
            )
        ]


def _range(name: str, lower: float, upper: float) -> tuple[float, float]:
    if not (np.isfinite(upper - lower) and lower < upper):
        raise InputError(f"the range of {name} must be finite and rise, which [{lower:g}, {upper:g}] does not.")
    return float(lower), float(upper)


@lru_cache(128)
def _sampler(domain: Domain, place: Place) -> Sampler:
    sampler = _survey(domain, place)
    if sampler.measure and sampler.tries_per_point <= MAX_TRIES_PER_POINT:
        return sampler
    if sampler.measure:
        raise InputError("the place is too small a part of the domain to sample. Describe it by a shape, or with 'at'.")
    if place.where is not None and _survey(domain, Place(place.fixed, place.parts)).measure:
        raise InputError("the place is empty: 'where' holds on no part of it.")
    if place.parts:
        raise InputError(f"the place is empty: no part of the region's boundary belongs to {', '.join(place.parts)}.")
    at = ", ".join(f"{name} = {value:g}" for name, value in place.fixed)
    raise InputError(f"the place is empty: the region has no extent at {at}." if at else "the region is empty.")


def _survey(domain: Domain, place: Place) -> Sampler:
    """A sampler of the place, which may be empty: a source of points in space, and a range for each other input."""
    fixed = _fixed(domain, place)
    source = _source(domain, place.parts, {domain.space.index(n): v for n, v in fixed.items() if n in domain.space})
    free = [name for name in domain.names if name not in domain.space and name not in fixed]

    def draw(piece: np.ndarray, u: np.ndarray) -> tuple[Points, np.ndarray]:
        x, normal, keep = source.draw(piece, u[: source.columns])
        values = {name: np.full(len(piece), value) for name, value in fixed.items()}
        values.update(zip(domain.space, x, strict=True))
        for name, part in zip(free, u[source.columns :], strict=True):
            lower, upper = domain.bounds[name]
            values[name] = lower + (upper - lower) * part
        points = {name: values[name] for name in domain.names}
        if normal is not None:
            normal = normal / domain._region.scale[:, None]
            normal /= np.maximum(np.linalg.norm(normal, axis=0), 1e-300)
            points.update({f"normal({name})": row + 0.0 for name, row in zip(domain.space, normal, strict=True)})
        if place.where is not None:
            keep = keep & np.asarray(place.where(points), dtype=bool)
        return points, keep

    return Sampler(draw, source.size, source.columns + len(free), fair=bool(place.parts))


def _fixed(domain: Domain, place: Place) -> dict[str, float]:
    """The place's fixed values, with those that miss a bound only by rounding put on it."""
    fixed = {}
    for name, value in place.fixed:
        if name not in domain.bounds:
            raise InputError(f"there is no coordinate '{name}'. {suggest(name, domain.names)}")
        if name in fixed:
            raise InputError(f"the place fixes {name} twice. Write a condition for each value.")
        lower, upper = domain.bounds[name]
        fixed[name] = next((end for end in (lower, upper) if abs(value - end) <= 1e-9 * (upper - lower)), float(value))
        if not lower <= fixed[name] <= upper:
            raise InputError(f"{name} = {value:.10g} is outside the range of {name}, [{lower:.10g}, {upper:.10g}].")
    return fixed


def _source(domain: Domain, parts: tuple[str, ...], fixed: dict[int, float]) -> Source:
    if not parts:
        return Section(domain._region, fixed) if fixed or domain.is_box else interior(domain._region)
    if not domain.space:
        raise InputError(f"there is no space coordinate, and so no boundary. Write 'at {domain.names[0]} = ...'.")
    if fixed:
        raise InputError("a place on the boundary cannot fix a space coordinate too. Narrow it with 'where'.")
    return Boundary(domain._region, parts)

"""Points of a boundary where solutions are singular: re-entrant corners, and wherever conditions clash or change.

Each gets inputs built on a local complex coordinate w, such as the powers of w and w log w.
"""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place, Points
from cwpinn.model.model import Model
from cwpinn.plan.ansatz import all_prescribed
from cwpinn.plan.features import MOST_OF_A_KIND, Singularity, position
from cwpinn.plan.probe import Probe, rms
from cwpinn.plan.scales import Scales, residual_size
from cwpinn.plan.terms import Face, face_place
from cwpinn.problem import Problem, orders
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import Nonlocal, jets_in, normal, symbol

CORE = 3e-4  # of the domain's size: unbounded inputs level off within this distance, where points still reach
SLIGHT = 0.3  # radians: a turn of the boundary that only follows a curve


@dataclass(frozen=True)
class _Polar:
    """About a point of the boundary, with the angle measured from the inward direction."""

    square: sympy.Expr  # of the distance
    modulus: sympy.Expr  # squared, of w
    angle: sympy.Expr

    @classmethod
    def about(cls, point: Mapping[str, float], inward: float, opening: float, domain: Domain) -> "_Polar":
        """`opening` is the angle that the region fills there."""
        size = max(float(np.ptp(domain.bounds[name])) for name in point)
        cos, sin = math.cos(inward), math.sin(inward)
        dx, dy = ((symbol(name) - float(at)) / size for name, at in point.items())
        along, across = cos * dx + sin * dy, cos * dy - sin * dx
        modulus = square = along**2 + across**2 + 1e-24  # which keeps the derivatives finite at the point itself

        # The branch cut runs outwards. Where it would meet the region again, w = z / (1 + z / end) ends it before.
        behind = np.linspace(1e-4, 1.5, 4096)
        ray = {name: np.full(behind.shape, lower) for name, (lower, _) in domain.bounds.items()}
        ray |= {name: at - size * behind * way for (name, at), way in zip(point.items(), (cos, sin), strict=True)}
        if (back_inside := behind[domain.contains(ray)]).size:
            end = float(back_inside[0]) / 2
            modulus = square / ((1 + along / end) ** 2 + (across / end) ** 2)
            along += square / end
        # The point itself takes the angle of one wall, so that it gets that wall's value.
        nudged = across + 1e-14 * math.sin(opening / 2), along + 1e-14 * math.cos(opening / 2)
        return cls(square, modulus, sympy.atan2(*nudged))

    def power(self, exponent: float) -> list[sympy.Expr]:
        return [self.modulus ** (exponent / 2) * wave(exponent * self.angle) for wave in (sympy.cos, sympy.sin)]

    def w_log_w(self) -> list[sympy.Expr]:
        (real, imaginary), log = self.power(1.0), sympy.log(self.modulus) / 2
        return [real * log - imaginary * self.angle, imaginary * log + real * self.angle]

    def singularity(self, description: str, features: Sequence[sympy.Expr], relief: int) -> Singularity:
        """The residuals are multiplied by that power of the distance."""
        factor = (self.square / (self.square + 0.01)) ** (relief / 2)
        return Singularity(description, tuple(features), factor, sympy.sqrt(self.square) / CORE)


@dataclass(frozen=True)
class Clash:
    """Along an edge of the box, the values given on two faces disagree (order 0) or break an equation (order 1)."""

    faces: tuple[Face, Face]
    order: int
    fields: tuple[str, ...]

    def singularity(self, problem: Problem, domain: Domain) -> Singularity:
        point = {name: domain.bounds[name][side] for name, side in self.faces}
        polar = _Polar.about(point, math.atan2(1 - 2 * self.faces[1][1], 1 - 2 * self.faces[0][1]), math.pi / 2, domain)
        features = [polar.angle, *polar.w_log_w()]
        if _has_pressure(problem):
            features += [sympy.sqrt(polar.square), sympy.log(polar.square + CORE**2) / 10]
        return polar.singularity(f"conditions that clash at {position(point.values())}", features, 2 - self.order)


def _has_pressure(problem: Problem) -> bool:
    """Whether some field is differentiated less than the others, and so is more singular than they are."""
    highest = {max(by_name.values(), default=0) for by_name in orders(problem).values()}
    return len(highest) > 1


def _edges(domain: Domain) -> Iterator[tuple[tuple[Face, Face], Points]]:
    for names in combinations(domain.space, 2) if domain.is_box and len(domain.space) <= 3 else ():
        for sides in product((0, 1), repeat=2):
            first, second = zip(names, sides, strict=True)
            place = Place(face_place(first, domain).fixed + face_place(second, domain).fixed)
            yield (first, second), domain.sample(place, 16, np.random.default_rng(0))


def value_clashes(problem: Problem, domain: Domain, scales: Scales) -> Iterator[Clash]:
    for name in problem.fields:
        said = all_prescribed(name, problem.conditions, domain)
        for faces, points in _edges(domain):
            if all((face, 0) in said for face in faces):
                gap = evaluate(said[faces[0], 0] - said[faces[1], 0], points)
                if rms(gap) > 1e-6 * scales.magnitude(name):
                    yield Clash(faces, 0, (name,))


def slope_clashes(
    problem: Problem, model: Model, domain: Domain, scales: Scales, equations: Sequence[Probe]
) -> Iterator[Clash]:
    """Where the built-in conditions alone decide a first-order equation, such as continuity, and fail it."""
    for equation, probe in zip(problem.equations, equations, strict=True):
        jets = jets_in(equation.residual)
        if max(len(one.orders) for one in jets) > 1 or equation.residual.has(Nonlocal):
            continue
        through, size = model.substitute(equation.residual), residual_size(probe, scales, scales.rates(domain))
        trained = [*(one.name for one in jets_in(through)), *model.constants]
        for faces, points in _edges(domain):
            low, high = (evaluate(through, points | dict.fromkeys(trained, np.array(value))) for value in (0.0, 1.0))
            if rms(low) > 1e-6 * size and rms(high - low) < 1e-9 * size:
                yield Clash(faces, 1, tuple(one.field for one in jets))


def reentrant_corners(problem: Problem, domain: Domain) -> Iterator[Singularity]:
    corners = sorted(
        (one for one in domain.reentrant_corners() if one.angle > math.pi + SLIGHT), key=lambda one: -one.angle
    )
    for corner in corners[:MOST_OF_A_KIND]:
        polar = _Polar.about(
            dict(zip(domain.space, corner.point, strict=True)), corner.start + corner.angle / 2, corner.angle, domain
        )
        first = math.pi / corner.angle
        features = [one for exponent in (first, 2 * first) if abs(exponent - 1) > 0.02 for one in polar.power(exponent)]
        if _has_pressure(problem):
            features += [(polar.square + CORE**2) ** ((first - 1) / 2) / 10, polar.angle / 2]
        yield polar.singularity(f"a re-entrant corner at {position(corner.point)}", features, 1)


def condition_changes(problem: Problem, domain: Domain) -> list[Singularity]:
    """Points along a plane boundary where a `where` ends, or a condition's `if` changes branch."""
    found: dict[tuple[float, ...], Singularity] = {}
    for condition in problem.conditions if len(domain.space) == 2 else ():
        tests = [
            functools.partial(evaluate, test)
            for test in sorted(condition.residual.atoms(sympy.Rel), key=sympy.default_sort_key)
            if test.free_symbols <= set(map(symbol, domain.space))
        ] + ([condition.place.where] if condition.place.where else [])
        if not tests or domain.time in dict(condition.place.fixed):
            continue
        size = max(float(np.ptp(domain.bounds[name])) for name in domain.space)
        place = domain.sample(condition.place, 2048, np.random.default_rng(0))
        edges = (edge for loop in domain.outline() for edge in pairwise(loop))
        for (start, end), test in product(edges, tests):
            for point in _changes(test, start, end, domain):
                at = dict(zip(domain.space, point, strict=True))
                if np.hypot(*(place[name] - at[name] for name in at)).min() < 0.01 * size:
                    polar = _Polar.about(at, math.atan2(end[0] - start[0], start[1] - end[1]), math.pi, domain)
                    features = (polar.angle, *polar.power(0.5), *polar.w_log_w())
                    description = f"a change of condition at {position(point)}"
                    found[tuple(np.round(point / size, 6))] = polar.singularity(description, features, 2)
    return list(found.values())[:MOST_OF_A_KIND]


def _changes(
    test: Callable[[Points], np.ndarray], start: np.ndarray, end: np.ndarray, domain: Domain
) -> Iterator[np.ndarray]:
    """The points strictly between `start` and `end` at which a test changes its answer."""
    middle = {name: np.array(np.mean(ends)) for name, ends in domain.bounds.items()}
    outward = np.array([end[1] - start[1], start[0] - end[0]]) / np.linalg.norm(end - start)
    middle |= {normal(name).name: np.array(part) for name, part in zip(domain.space, outward, strict=True)}

    def brackets(low: float, high: float) -> list[np.ndarray]:
        shares = np.linspace(low, high, 256)
        along = dict(zip(domain.space, (start + shares[:, None] * (end - start)).T, strict=True))
        answers = np.broadcast_to(test(middle | along), shares.shape)
        return [shares[index : index + 2] for index in np.flatnonzero(answers[1:] != answers[:-1])]

    for bracket in brackets(1e-6, 1 - 1e-6)[:MOST_OF_A_KIND]:
        for _ in range(5):
            bracket = next(iter(brackets(*bracket)), bracket)
        yield start + bracket[1] * (end - start)

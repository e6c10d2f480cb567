"""Find linear conditions that ask for different values of the same thing on a shared place."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import Domain, Place, Points
from cwpinn.problem.entries import shown
from cwpinn.problem.findings import Finding
from cwpinn.problem.numeric import Program
from cwpinn.problem.statements import Condition
from cwpinn.problem.symbols import jets_in, lift_nonlocal, partial, symbol

if TYPE_CHECKING:
    from cwpinn.problem.model import Problem

_SAMPLES = 256
_MOST_PAIRS = 5000
_TOLERANCE = 1e-6


class _Linear:
    """A condition as `sum(coefficients * terms) + constant`, whose terms are jets, unknowns and nonlocal parts."""

    def __init__(self, condition: Condition, problem: "Problem") -> None:
        local, parts = lift_nonlocal(condition.residual)
        variables = [*jets_in(local), *parts, *(one for one in map(symbol, problem.unknowns) if local.has(one))]
        coefficients = [partial(local, one) for one in variables]
        self.condition, self.terms = condition, [parts.get(one, one) for one in variables]
        switched = any(branch.cond.has(*variables) for one in local.atoms(sympy.Piecewise) for branch in one.args)
        self.is_linear = not switched and not any(one == 0 or one.has(*variables) for one in coefficients)
        self._zeros = {one.name: 0.0 for one in variables}
        self._program = Program([local, *coefficients])

    def at(self, points: Points, terms: list[sympy.Expr]) -> tuple[np.ndarray, np.ndarray]:
        """The constant [N] and the coefficients [terms, N]."""
        ones = np.ones(len(next(iter(points.values()))))
        constant, *coefficients = self._program({**points, **self._zeros})
        own = dict(zip(self.terms, coefficients, strict=True))
        return constant * ones, np.array([own.get(term, 0.0) * ones for term in terms])


def contradictions(problem: "Problem") -> Iterator[Finding]:
    linear = [one for condition in problem.conditions if (one := _Linear(condition, problem)).is_linear]
    pairs = (pair for pair in itertools.permutations(linear, 2) if not set(pair[0].terms).isdisjoint(pair[1].terms))
    inside = problem.domain.sample(Place(), _SAMPLES, np.random.default_rng(0))
    reported = set()
    for first, second in itertools.islice(pairs, _MOST_PAIRS):
        places = first.condition.place, second.condition.place
        for points, images, note in _shared_points(first, second, problem):
            clash = _clash(first, second, points, images, inside)
            if clash.any() and (pair := frozenset((first, second))) not in reported:
                reported.add(pair)
                at = ", ".join(f"{name} = {points[name][clash.argmax()]:.4g}" for name in problem.domain.names)
                texts = f"{shown(first.condition.text)} and {shown(second.condition.text)}"
                narrow, wide = (len(place.fixed) + bool(place.parts) for place in places)
                yield Finding(
                    f"conditions: {texts} contradict each other{note}, as at {at}. Narrow one with 'where'.",
                    proven=narrow <= wide,  # a clash at a corner or on an edge leaves the problem well posed
                )


def _shared_points(first: _Linear, second: _Linear, problem: "Problem") -> Iterator[tuple[Points, Points, str]]:
    """Points of the first place, and the same points, or their periodic images, in the second."""
    domain, own, other = problem.domain, first.condition.place, second.condition.place
    parts = own.parts
    if other.parts and not (parts and (domain.is_box or "boundary" in other.parts)):
        parts = tuple(name for name in parts if name in other.parts)
        if not parts:
            return
    try:
        points = domain.sample(Place(own.fixed, parts, own.where), _SAMPLES, np.random.default_rng(0))
    except InputError:
        return
    images = {"": points}
    both = sympy.Tuple(first.condition.residual, second.condition.residual)
    normals = map(symbol, points.keys() - set(domain.names))
    if not both.has(*normals):
        fields = {one.field for one in jets_in(both)}
        for name, (lower, upper) in domain.bounds.items():
            if all(name in problem.periodic.get(field, ()) for field in fields) and fields:
                opposite = np.where(points[name] == lower, upper, np.nan)
                images[f" across the period in {name}"] = points | {name: opposite}
    for note, image in images.items():
        kept = _within(other, image, domain)
        if kept.any():
            yield {n: a[kept] for n, a in points.items()}, {n: a[kept] for n, a in image.items()}, note


def _within(place: Place, points: Points, domain: Domain) -> np.ndarray:
    kept = np.all([np.isfinite(values) for values in points.values()], axis=0)
    for name, value in place.fixed:
        kept &= np.abs(points[name] - value) <= 1e-9 * np.ptp(domain.bounds[name])
    if kept.any() and domain.has_normals(place) and len(points) == len(domain.names):
        return np.zeros_like(kept)
    return kept if place.where is None or not kept.any() else kept & place.where(points)


@np.errstate(all="ignore")
def _clash(first: _Linear, second: _Linear, points: Points, images: Points, inside: Points) -> np.ndarray:
    terms = list(dict.fromkeys(first.terms + second.terms))
    (b, a), (d, c) = first.at(points, terms), second.at(images, terms)
    # The values' sizes away from the place tell a true difference from rounding, as in sin(pi*x) at x = 1.
    elsewhere = {name: np.resize(inside.get(name, values), _SAMPLES) for name, values in points.items()}
    size, other_size = (np.median(np.nan_to_num(np.abs(one.at(elsewhere, terms)[0]))) for one in (first, second))
    ratio = (a * c).sum(axis=0) / (c * c).sum(axis=0)
    parallel = (np.abs(a - ratio * c) <= 1e-9 * np.abs(a)).all(axis=0) & (ratio != 0)
    allowed = _TOLERANCE * (np.abs(b) + size + np.abs(ratio) * (np.abs(d) + other_size))
    return parallel & (np.abs(b - ratio * d) > allowed)

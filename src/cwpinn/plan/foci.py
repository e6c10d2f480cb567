"""Narrow features in sources, coefficients and conditions, which even sampling could miss altogether.

A pulse, a front or a switch is a function of some inner expression, and all of it happens where that is near zero.
Damped Newton steps towards the zero find the place however small it is, and pass through every scale on the way.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place, Points
from cwpinn.plan.features import Singularity
from cwpinn.plan.switches import smooth_branches, switching_levels, switching_positions
from cwpinn.problem.jumps import unsigned
from cwpinn.problem.numeric import Program, evaluate
from cwpinn.problem.symbols import Tabulated, normal, partial, symbol

NARROW = 0.02  # a feature that takes up less of the region than this
STEPS = 40
STOCK = 2**15
MOST_FOCI = 8


@dataclass(frozen=True)
class Focus:
    inner: sympy.Expr  # of the coordinates; the feature lies where its size is about one or less
    span: float  # its largest size in the region
    one_sided: bool  # as the exponent of a Gaussian is

    def singularity(self) -> Singularity:
        """Far from a narrow source, its field goes as the distance, its logarithm or its inverse."""
        square = 1 + (self.inner * np.sign(self.span) if self.one_sided else self.inner**2)
        largest = 1 + abs(self.span) ** (2 - self.one_sided)
        features = [sympy.sqrt(square / largest), sympy.log(square) / np.log(largest), 1 / sympy.sqrt(square)]
        features += [] if self.one_sided else [sympy.tanh(self.inner)]
        relief = sympy.sqrt(square / (square + 0.01 * largest))
        return Singularity("a narrow feature", tuple(features), relief, attractor=self.inner)


def find_foci(expressions: Sequence[sympy.Expr], domain: Domain) -> list[Focus]:
    coordinates, foci = set(map(symbol, domain.names)), []
    inners = sorted({one for expression in expressions for one in _inner_parts(expression, domain)}, key=str)
    inners = [one for one in inners if one.free_symbols and one.free_symbols <= coordinates]
    branches = (branch for one in inners for branch in smooth_branches(one, domain))
    for inner in dict.fromkeys(map(unsigned, branches)):
        points = domain.sample(Place(), 4096, np.random.default_rng(0))
        values = np.nan_to_num(evaluate(inner, points), posinf=1e100, neginf=-1e100)
        if np.mean(np.abs(values) < 2) < NARROW:
            nearer = drawn_in([inner], points, Place(), domain, np.random.default_rng(0))
            if np.any(np.abs(evaluate(inner, nearer)) < 4):
                one_sided = np.ptp(np.sign(np.concatenate([values, evaluate(inner, nearer)]))) < 2
                foci.append(Focus(inner, float(values[np.argmax(np.abs(values))]), bool(one_sided)))
    return foci[:MOST_FOCI]


def _inner_parts(expression: sympy.Expr, domain: Domain) -> Iterator[sympy.Expr]:
    coordinates = list(map(symbol, domain.names))
    for node in expression.atoms(sympy.exp, sympy.tanh, sympy.cosh, sympy.sech, sympy.erf, sympy.erfc, sympy.atan):
        yield node.args[0]
    for node in expression.atoms(sympy.Pow):
        if node.exp.is_negative and node.base.is_Add:  # a small constant plus a square
            constant, rest = node.base.as_independent(*coordinates, as_Add=True)
            if constant.is_number and constant != 0:
                yield rest / constant
    levels = switching_levels(expression, domain)
    for level in levels:  # a curved distance below a small bound
        constant, rest = level.as_independent(*coordinates, as_Add=True)
        if constant != 0 and any(partial(rest, name).free_symbols for name in coordinates):
            yield rest / constant
    for name in domain.names:  # two switches close together, or the sharpest turn in a table
        positions = switching_positions(expression, name, domain)
        for left, right in [*pairwise(positions), *_spikes(expression, name)]:
            yield (symbol(name) - (left + right) / 2) / (right - left)
    for first, second in combinations((one for one in levels if len(one.free_symbols) > 1), 2):
        for gap in (first - second, first + second):
            if gap.is_number and gap != 0:
                yield first / abs(gap)


def _spikes(expression: sympy.Expr, name: str) -> Iterator[tuple[float, float]]:
    for node in expression.atoms(Tabulated):
        if node.args == (symbol(name),) and len(knots := node.knots[0]) > 2:
            values = node.interpolate([knots])
            turns = np.abs(np.diff(values, 2))
            for index in np.argsort(-turns)[:2]:
                if turns[index] > 0.3 * np.ptp(values):
                    width = np.diff(knots[index : index + 3]).min()
                    yield float(knots[index + 1] - width), float(knots[index + 1] + width)


def drawn_in(
    inners: Sequence[sympy.Expr], points: Points, place: Place, domain: Domain, rng: np.random.Generator
) -> Points:
    """The points of a place, moved within it towards the features.

    Each stops where the inner expression has a size that is even in its logarithm, or inside the feature. Some head
    for one feature, and some for all at once, since a product of pulses lies where they meet.
    """
    free = [name for name in domain.names if name not in dict(place.fixed)]
    count, here = len(points[domain.names[0]]), dict(points)
    spans = np.reshape([np.ptp(domain.bounds[name]) for name in free], (-1, 1))
    normals = np.reshape([points.get(normal(name).name, np.zeros(count)) for name in free], (-1, count)) * spans
    normals /= np.maximum(np.linalg.norm(normals, axis=0), 1e-300)

    def in_place(trial: Points) -> np.ndarray:
        found = domain.contains(trial, slack=1e-12) & (place.where(trial) if place.where else True)
        beyond = trial | {name: trial[name] + row for name, row in zip(free, 1e-9 * normals * spans, strict=True)}
        return found & ~domain.contains(beyond) if place.parts else found

    choice, depth = rng.integers(0, len(inners) + (len(inners) > 1), count), rng.uniform(-0.4, 1, count)
    for number, inner in enumerate(inners if free else ()):
        program, going = _with_gradient(inner, tuple(free)), (choice == number) | (choice == len(inners))
        with np.errstate(all="ignore"):
            goal = np.where(depth < 0, 3 * rng.random(count), np.maximum(np.abs(program(here)[0]), 1) ** depth)
            for _ in range(STEPS):
                value, *slopes = np.broadcast_arrays(*program(here), choice)[:-1]
                steepest = np.array(slopes) * spans
                step = rng.uniform(0.4, 1.2, count) * value * steepest / np.sum(steepest**2, axis=0)
                step = np.nan_to_num(step - normals * np.sum(step * normals, axis=0)) * spans
                trial = here | {name: here[name] - row for name, row in zip(free, step, strict=True)}
                moves = going & (np.abs(value) > goal) & in_place(trial)
                if not moves.any():
                    break
                here |= {name: np.where(moves, trial[name], here[name]) for name in free}
    return here


@functools.lru_cache(maxsize=64)
def _with_gradient(inner: sympy.Expr, names: tuple[str, ...]) -> Program:
    return Program([inner, *(partial(inner, symbol(name)) for name in names)])


class Focused:
    """Draws points of a place, a quarter of them from a stock that was drawn in to the features once."""

    def __init__(self, inners: Sequence[sympy.Expr], place: Place, domain: Domain) -> None:
        self._place, self._domain = place, domain
        rng, count = np.random.default_rng(0), STOCK if place == Place() else STOCK // 8
        self._stock = drawn_in(inners, domain.sample(place, count, rng), place, domain, rng)

    def __call__(self, count: int, rng: np.random.Generator) -> Points:
        stock = len(self._stock[self._domain.names[0]])
        chosen = rng.choice(stock, min(count // 4, stock // 2) * (stock > 64), replace=False)
        even = self._domain.sample(self._place, count - len(chosen), rng)
        return {name: np.concatenate([row, self._stock[name][chosen]]) for name, row in even.items()}

"""Follow an expression to every point it reads: its coefficients must be finite there, and its fields defined."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import SLACK, Domain, Place, Points
from cwpinn.problem.entries import shown
from cwpinn.problem.functions import number
from cwpinn.problem.jumps import breaks
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.printing import to_text
from cwpinn.problem.statements import Measurement, Unknown
from cwpinn.problem.symbols import (
    Arguments,
    At,
    Jet,
    Nonlocal,
    Quadrature,
    Real,
    RegionIntegral,
    derivative,
    free_names,
    jets_in,
    lift_nonlocal,
    moved,
    partial,
    symbol,
)

_SAMPLES = 512
_MOST_CUTS = 8


@dataclass(frozen=True)
class Follower:
    domain: Domain
    fields: Arguments
    unknowns: Mapping[str, Unknown]
    periodic: Mapping[str, tuple[str, ...]]
    history: Mapping[str, sympy.Expr]

    def sample(self, place: Place) -> Points:
        """Points of the place, with each unknown at its guess."""
        points = self.domain.sample(place, _SAMPLES, np.random.default_rng(0))
        return self._with_guesses(points)

    def measured(self, one: Measurement) -> sympy.Expr:
        """The measured expression, followed from the points of the data, which must lie in the region."""
        needed = free_names(one.expression, self.fields)
        region = self.domain if set(self.domain.space) <= needed else Domain(self.domain.bounds)
        inside = region.contains(one.points, slack=SLACK)
        if not inside.all():
            at = ", ".join(f"{name} = {values[inside.argmin()]:.8g}" for name, values in one.points.items())
            raise InputError(
                f"{(~inside).sum()} of the {len(inside)} values of {one.name} lie outside the region, "
                f"the first at {at}. Check the units and the columns, or widen the domain."
            )
        stride = 1 + len(inside) // _SAMPLES
        return self.followed(one.expression, self._with_guesses({n: a[::stride] for n, a in one.points.items()}))

    def _with_guesses(self, points: Points) -> Points:
        count = len(next(iter(points.values())))
        return {**points, **{name: np.full(count, unknown.guess) for name, unknown in self.unknowns.items()}}

    def followed(self, node: sympy.Expr, points: Points, check: bool = True) -> sympy.Expr:
        """The expression, with a field before the start read from its history and one past a period wrapped."""
        if not node.has(Jet, Nonlocal):
            if check:
                self._check_finite(node, points)
            return node
        if isinstance(node, At) and isinstance(node.body, Jet):
            return self._read(node.body, node.moves, points, check)
        if isinstance(node, Jet):
            return self._read(node, {}, points, check)
        if isinstance(node, Nonlocal):
            others = [one if one.is_Atom else self.followed(one, points, check) for one in node.args[1:]]
            inner = self._inner_points(node, points)
            if node.args[1].name in self.domain.space:
                for one in jets_in(lift_nonlocal(node.body)[0]):
                    self._check_inside(one, inner)
            node = node.func(self.followed(node.body, inner, check), *others)
            return _in_smooth_pieces(node, points) if isinstance(node, Quadrature) else node
        if isinstance(node, sympy.Piecewise):
            return self._branches(node, points, check)
        arguments = tuple(self.followed(argument, points, check) for argument in node.args)
        return node if arguments == node.args else node.func(*arguments)

    def _check_finite(self, node: sympy.Expr, points: Points) -> None:
        bad = ~np.isfinite(evaluate(node, points))
        if bad.any():
            at = ", ".join(
                f"{one.name} = {points[one.name][bad.argmax()]:.6g}" for one in sorted(node.free_symbols, key=str)
            )
            raise InputError(f"{shown(to_text(node))} is not finite{at and ' at '}{at}.")

    def _branches(self, node: sympy.Piecewise, points: Points, check: bool) -> sympy.Expr:
        pairs = []
        for value, condition in node.args:
            if condition.has(Jet, Nonlocal):
                check = False  # which points take which branch is not known before solving
                pairs.append((self.followed(value, points, check), self.followed(condition, points, check)))
                continue
            taken = evaluate(condition, points)
            pairs.append((self.followed(value, {name: a[taken] for name, a in points.items()}, check), condition))
            points = {name: values[~taken] for name, values in points.items()}
        return node if pairs == list(map(tuple, node.args)) else sympy.Piecewise(*pairs)

    def _inner_points(self, node: Nonlocal, points: Points) -> Points:
        count = len(next(iter(points.values())))
        if isinstance(node, RegionIntegral):
            inside = self.sample(Place())
            return points | {name: np.resize(inside[name], count) for name in self.domain.space}
        if any(argument.has(Jet, Nonlocal) for argument in node.args[1:]):
            return {name: values[:0] for name, values in (points | {node.args[1].name: np.zeros(0)}).items()}
        if isinstance(node, At):
            return points | {name: evaluate(value, points) for name, value in node.moves.items()}
        assert isinstance(node, Quadrature)
        nodes = 1 if count > _SAMPLES else _SAMPLES // max(count, 1)
        points = {name: np.repeat(values, nodes) for name, values in points.items()}
        lower, upper = (evaluate(end, points) for end in node.args[2:])
        fractions = np.random.default_rng(len(points)).random(len(lower))
        return points | {node.args[1].name: lower + fractions * (upper - lower)}

    def _read(self, one: Jet, moves: dict[str, sympy.Expr], points: Points, check: bool) -> sympy.Expr:
        moves = {name: self.followed(value, points, check) for name, value in moves.items()}
        reached, before_start = dict(points), False
        for name in self.fields[one.field]:
            value, (lower, upper) = moves.get(name, symbol(name)), self.domain.bounds[name]
            margin, known = SLACK * (upper - lower), not value.has(Jet, Nonlocal)
            at = evaluate(value, points) if known else np.array([lower])
            below, above = (at < lower - margin).any(), (at > upper + margin).any()
            may_change = not known or value.has(*map(symbol, self.unknowns))
            if name in self.periodic.get(one.field, ()) and (below or above or may_change):
                period = number(upper - lower)
                moves[name] = value - period * sympy.floor(Real((value - number(lower)) / period))
            elif name == self.domain.time and not above and (below or may_change):
                before_start = True
            elif not known:
                raise InputError(
                    f"{one.field} is read at a position {name} that depends on a field, which only time may."
                )
            elif below or above:
                raise InputError(
                    f"{one.field} is read at {name} = {at.min() if below else at.max():.6g}, "
                    f"outside the range [{lower:g}, {upper:g}]."
                )
            else:
                reached[name] = at
        if moves.keys() & set(self.domain.space):
            self._check_inside(one, reached)
        return self._delayed(one, moves) if before_start else moved(one, moves, self.fields)

    def _check_inside(self, one: Jet, points: Points) -> None:
        if self.domain.is_box:
            return
        points = points | {
            name: np.array(self.domain.bounds[name][0]) for name in self.domain.names if name not in self.domain.space
        }
        if set(self.domain.space) <= set(self.fields[one.field]) and not self.domain.contains(points, np, SLACK).all():
            raise InputError(f"{one.field} is read at a point outside the region.")

    def _delayed(self, one: Jet, moves: dict[str, sympy.Expr]) -> sympy.Expr:
        time = str(self.domain.time)
        when, start = Real(moves.get(time, symbol(time))), number(self.domain.bounds[time][0])
        held = moved(one, moves | {time: sympy.Max(when, start)}, self.fields)
        if one.field not in self.history and time not in one.orders:
            return held
        past = self.history.get(one.field, sympy.S.Zero)
        for name in one.orders:
            past = derivative(past, name, self.fields)
        return sympy.Piecewise((moved(past, moves, self.fields), when < start), (held, True))


def _in_smooth_pieces(integral: Quadrature, points: Points) -> sympy.Expr:
    """Cut the integral where its body has a jump or a kink, since a Gauss rule converges slowly across one."""
    body, variable, lower, upper = integral.args
    if sympy.Tuple(lower, upper).has(Jet, Nonlocal):
        return integral
    first, last = evaluate(lower, points), evaluate(upper, points)
    pieces = [(lower, upper)]
    for level in breaks(body):
        slope = partial(level, variable)
        if slope == 0 or slope.free_symbols or level.has(Jet, Nonlocal, sympy.Piecewise):
            continue
        root = -level.xreplace({variable: sympy.S.Zero}) / slope
        if len(pieces) >= _MOST_CUTS or not {one.name for one in root.free_symbols} <= points.keys():
            continue
        at = evaluate(root, points)
        if (first <= last).all() and ((first < at) & (at < last)).any():
            cuts = [sympy.Min(sympy.Max(Real(root), Real(start)), Real(end)) for start, end in pieces]
            halves = (half for (a, b), cut in zip(pieces, cuts, strict=True) for half in ((a, cut), (cut, b)))
            pieces = [(start, end) for start, end in halves if not (end - start).is_zero]
    return sympy.Add(*(Quadrature(body, variable, start, end) for start, end in pieces))

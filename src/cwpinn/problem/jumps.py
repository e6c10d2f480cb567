"""Discontinuous expressions: where they jump, and the interface conditions that their derivatives stand for."""

import numpy as np
import sympy
from sympy.core.relational import Relational

from cwpinn.errors import InputError
from cwpinn.geometry import Domain
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.statements import Interface
from cwpinn.problem.symbols import (
    STAIRS,
    Arguments,
    Jet,
    Nonlocal,
    derivative,
    free_names,
    jet,
    jets_in,
    lift_nonlocal,
    normal,
    partial,
    symbol,
)

_SMOOTH_IT = "Smooth the jump, with tanh for instance"


class AcrossJump(Nonlocal):
    """`AcrossJump(body, x)` is a derivative that crosses a jump. It exists only while an entry is being read."""


def unsigned(level: sympy.Expr) -> sympy.Expr:
    """The same one of `level` and `-level` for both, since they vanish on the same surface."""
    return -level if level.could_extract_minus_sign() else level


def _levels(expression: sympy.Basic) -> set[sympy.Expr]:
    """For each comparison and stair in the expression, what changes sign where it switches."""
    levels = []
    for node in expression.atoms(Relational, *STAIRS):
        if isinstance(node, sympy.floor | sympy.ceiling):
            levels.append(sympy.sin(sympy.pi * node.args[0]))
        elif not isinstance(node, sympy.Equality | sympy.Unequality):
            levels.append(node.lhs - node.rhs if isinstance(node, Relational) else node.args[0])
    return set(map(unsigned, levels))


def breaks(expression: sympy.Expr) -> list[sympy.Expr]:
    """The levels on which the expression has a jump or a kink, in a fixed order."""
    kinks = {node.args[0] for node in expression.atoms(sympy.Abs)}
    kinks |= {node.args[0] - node.args[1] for node in expression.atoms(sympy.Min, sympy.Max)}
    return sorted(kinks | _levels(expression), key=sympy.default_sort_key)


def crosses_jump(expression: sympy.Expr, coordinate: str, domain: Domain, fields: Arguments) -> bool:
    """Whether the derivative in this coordinate may hold a delta function."""
    if expression.has(AcrossJump):
        return True
    if coordinate not in free_names(expression, fields):
        return False
    local, parts = lift_nonlocal(expression)
    for part in parts.values():
        # An integral smooths the jumps that lie along its own variable.
        inner = set() if symbol(coordinate) in part.args[1:2] else _levels(part)
        if any(coordinate in free_names(level, fields) for level in inner):
            return True
    levels = [level for level in _levels(local) if _meets(level, domain)]
    crossed = any(coordinate in free_names(level.xreplace(parts), fields) for level in levels)
    return crossed and not _is_continuous(local, domain)


def _meets(level: sympy.Expr, domain: Domain) -> bool:
    """False for a plane that does not cut the box."""
    slopes = {one.name: partial(level, one) for one in level.free_symbols}
    if level.has(*STAIRS, sympy.Mod) or not all(
        name in domain.bounds and slope.is_number for name, slope in slopes.items()
    ):
        return True
    ends = {name: np.array(domain.bounds[name][:: 1 if float(slope) > 0 else -1]) for name, slope in slopes.items()}
    lowest, highest = np.broadcast_to(evaluate(level, ends), 2)
    return bool(lowest < 0 < highest)


def _is_continuous(local: sympy.Expr, domain: Domain) -> bool:
    """Whether the two sides agree on the one level of the expression, where that can be solved for a symbol."""
    level, *others = _levels(local)
    solvable = [one for one in sorted(level.free_symbols, key=str) if partial(level, one).is_nonzero]
    if others or not solvable or not partial(level, solvable[0]).is_number or level.has(sympy.Piecewise, *STAIRS):
        return False
    rng, name = np.random.default_rng(0), solvable[0].name
    ranges = {one.name: domain.bounds.get(one.name, (0.1, 2.0)) for one in sorted(local.free_symbols, key=str)}
    points = {one: rng.uniform(*bounds, 256) for one, bounds in ranges.items()}
    root = points[name] - evaluate(level, points) / float(partial(level, solvable[0]))
    reach = np.ptp(ranges[name]) if name in domain.bounds else np.abs(root).max() or 1.0
    near, far = (
        np.abs(evaluate(local, points | {name: root + gap}) - evaluate(local, points | {name: root - gap})).max()
        for gap in (1e-11 * reach, 1e-5 * reach)
    )
    return bool(near <= 1e-3 * far)  # a jump keeps its size as the gap closes


def pointwise(expression: sympy.Expr, fields: Arguments) -> sympy.Expr:
    """The expression's value away from its jumps."""
    if not expression.has(AcrossJump):
        return expression
    return expression.replace(AcrossJump, lambda body, coordinate: derivative(body, coordinate.name, fields))


def refuse_differentiated_jump(expression: sympy.Expr) -> None:
    if expression.has(AcrossJump):
        raise InputError(f"it differentiates a jump, which has no value as a function. {_SMOOTH_IT}.")


def interfaces(residual: sympy.Expr, domain: Domain, fields: Arguments) -> tuple[tuple[Interface, ...], bool]:
    """The interfaces of an equation, and whether a coefficient jumps outside a second or higher derivative."""
    local, parts = lift_nonlocal(residual)
    sharp = {stand_in: part for stand_in, part in parts.items() if isinstance(part, AcrossJump)}
    for stand_in, part in parts.items():
        if stand_in in sharp:
            _check_crossing(part, partial(local, stand_in).has(*sharp), domain, fields)
        else:
            refuse_differentiated_jump(part)
    levels = _levels(local).union(*(_levels(part.body) for part in sharp.values()))
    levels = {level for level in levels if _is_surface(level, domain) and _meets(level, domain)}
    if not levels:
        return (), False
    # Each outermost derivative in space, as (outer factor, what is differentiated, coordinate, order).
    terms: list[tuple] = [(partial(local, one), part.body, part.args[1].name, None) for one, part in sharp.items()]
    bare = {one: (partial(local, one), *_last_step(one, domain)) for one in _highest(local, sharp, domain)}
    found, outside = [], False
    for level in sorted(levels, key=sympy.default_sort_key):
        # A derivative along the surface, such as the u_xy that diff(k*u_x, y) leaves, carries nothing across it.
        along = {name for name in domain.space if not level.has(symbol(name))}
        across = [term for term in terms if term[2] not in along]
        across += [term for one, term in bare.items() if along.isdisjoint(one.orders)]
        flux, jumps_outside = _flux(across, level)
        outside |= jumps_outside
        if flux != 0:
            found.append(Interface(level, flux.xreplace(parts)))
    return tuple(found), outside


def smooth_flux(residual: sympy.Expr, level: sympy.Expr, domain: Domain) -> sympy.Expr:
    """What an equation carries across a surface on which its own coefficients do not jump. Zero below second order."""
    local, parts = lift_nonlocal(residual)
    terms = [(partial(local, one), *_last_step(one, domain)) for one in _highest(local, {}, domain)]
    return _flux([term for term in terms if term[3] > 1], level)[0].xreplace(parts)


def _is_surface(level: sympy.Expr, domain: Domain) -> bool:
    names = {one.name for one in level.free_symbols}
    return names <= set(domain.names) and not names.isdisjoint(domain.space)


def _check_crossing(part: Nonlocal, nonlinear: bool, domain: Domain, fields: Arguments) -> None:
    coordinate = part.args[1].name
    if part.body.has(AcrossJump):
        raise InputError(f"it differentiates a jump twice. {_SMOOTH_IT}, or make the inner derivative a field.")
    if nonlinear:
        raise InputError(f"the derivative of a jump stands in a product with another, or in a function. {_SMOOTH_IT}.")
    if coordinate not in domain.space:
        raise InputError(f"it differentiates a jump in {coordinate}, which is not a space coordinate. {_SMOOTH_IT}.")
    local_levels = _levels(lift_nonlocal(part.body)[0])
    for level in _levels(part.body):
        if coordinate in free_names(level, fields) and not (level in local_levels and _is_surface(level, domain)):
            raise InputError(
                "it differentiates a jump whose position depends on a field, an unknown or an integral. "
                f"{_SMOOTH_IT}, or write a coefficient that only has a kink with min or max."
            )


def _space_order(one: Jet, domain: Domain) -> int:
    return sum(name in domain.space for name in one.orders)


def _highest(local: sympy.Expr, sharp: dict[sympy.Symbol, Nonlocal], domain: Domain) -> list[Jet]:
    """The jets that stand bare in the equation and have their field's highest order in space."""
    orders = [(one.field, _space_order(one, domain)) for one in jets_in(local)]
    orders += [(one.field, _space_order(one, domain) + 1) for part in sharp.values() for one in jets_in(part)]
    top = dict(sorted(orders))
    return [one for one in jets_in(local) if _space_order(one, domain) == top[one.field] > 0]


def _last_step(one: Jet, domain: Domain) -> tuple[Jet, str, int]:
    orders = list(one.orders)
    coordinate = next(name for name in orders if name in domain.space)
    orders.remove(coordinate)
    return jet(one.field, orders), coordinate, _space_order(one, domain)


def _flux(terms: list[tuple], level: sympy.Expr) -> tuple[sympy.Expr, bool]:
    if not terms:
        return sympy.S.Zero, False
    top = max(order or 0 for *_, order in terms)
    split = []
    for factor, body, coordinate, order in terms:
        factors = sympy.Mul.make_args(factor)
        jumping = sympy.Mul(*(one for one in factors if level in _levels(one)))
        smooth = sympy.Mul(*(one for one in factors if level not in _levels(one)))
        split.append((jumping, smooth * body * normal(coordinate), order))
    divergences = {jumping for jumping, _, order in split if order is None}
    leading = divergences | {jumping for jumping, _, order in split if order == top and (top > 1 or not divergences)}
    if divergences and len(leading) > 1:
        raise InputError("jumps stand both inside and outside its derivatives. Write it as diff(k*u_x, x) + ... alone.")
    flux = sympy.Add(*(term for jumping, term, _ in split if jumping in leading))
    return flux, not divergences and top > 1 and leading != {1}

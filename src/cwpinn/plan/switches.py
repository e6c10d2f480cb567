"""Where the `if`, `abs`, `min`, `max` and `floor` in an expression switch, as smooth functions that are zero there."""

import numpy as np
import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import Domain, Place
from cwpinn.problem.jumps import breaks
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import Real, partial, symbol

MOST_BRANCHES = 64


def smooth_branches(level: sympy.Expr, domain: Domain) -> list[sympy.Expr]:
    """Smooth functions of the coordinates, one of which equals `level` at every point."""
    waiting = [level.replace(Real, lambda inner: inner)]
    found: list[sympy.Expr] = []
    while waiting:
        if len(waiting) + len(found) > MOST_BRANCHES:
            raise InputError(f"a coefficient or a source has over {MOST_BRANCHES} pieces, which is the limit.")
        one = waiting.pop()
        node = next((node for node in sympy.postorder_traversal(one) if _alternatives(node, domain)), None)
        if node is not None:
            waiting += [one.xreplace({node: alternative}) for alternative in _alternatives(node, domain)]
        elif one not in found:
            found.append(one)
    return [one for one in found if one.free_symbols]


def _alternatives(node: sympy.Basic, domain: Domain) -> list[sympy.Expr]:
    if isinstance(node, sympy.Abs):
        return [node.args[0], -node.args[0]]
    if isinstance(node, sympy.Min | sympy.Max):
        return list(node.args)
    if isinstance(node, sympy.Piecewise):
        return [value for value, _ in node.args]
    if isinstance(node, sympy.Mod):
        return [node.args[0] - node.args[1] * sympy.floor(node.args[0] / node.args[1])]
    if isinstance(node, sympy.floor | sympy.ceiling | sympy.sign | sympy.Heaviside):
        values = np.unique(evaluate(node, domain.sample(Place(), 4096, np.random.default_rng(0))))
        return [sympy.Float(value) for value in values[: MOST_BRANCHES + 1]]
    return []


def switching_levels(expression: sympy.Basic, domain: Domain) -> list[sympy.Expr]:
    """Those that depend on the coordinates alone. Of an expression with too many pieces, none."""
    coordinates, found = set(map(symbol, domain.names)), []
    stairs = [
        one.args[0] / (one.args[1] if isinstance(one, sympy.Mod) else 1)
        for one in expression.atoms(sympy.floor, sympy.ceiling, sympy.Mod)
    ]
    for level in [*breaks(expression), *(one - sympy.floor(one) for one in sorted(stairs, key=str))]:
        if level.free_symbols <= coordinates:
            try:
                found += smooth_branches(level, domain)
            except InputError:
                continue
    return list(dict.fromkeys(found))


def switching_positions(expression: sympy.Basic, name: str, domain: Domain) -> list[float]:
    """The values of one coordinate, strictly inside its range, at which the expression switches everywhere at once."""
    variable, (lower, upper), roots = symbol(name), domain.bounds[name], set()
    for level in switching_levels(expression, domain):
        if level.free_symbols == {variable} and (slope := partial(level, variable)).is_number and slope != 0:
            roots.add(float(-level.xreplace({variable: sympy.S.Zero}) / slope))
    margin, kept = 1e-10 * (upper - lower), [lower]
    for root in sorted(roots):
        if kept[-1] + margin < root < upper - margin:
            kept.append(root)
    return kept[1:]

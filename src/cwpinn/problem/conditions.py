"""The text of a condition: what holds, and at which place."""

from dataclasses import dataclass

import numpy as np
import sympy

from cwpinn.errors import InputError, suggest
from cwpinn.geometry import Place, Points
from cwpinn.problem import limits, syntax
from cwpinn.problem.complexes import parts
from cwpinn.problem.functions import evaluable
from cwpinn.problem.jumps import refuse_differentiated_jump
from cwpinn.problem.numeric import Program
from cwpinn.problem.parser import Parser
from cwpinn.problem.statements import Condition
from cwpinn.problem.symbols import Jet, Nonlocal, free_names, jets_in, normal, symbol
from cwpinn.problem.syntax import Tokens


@dataclass(frozen=True)
class Periodic:
    fields: tuple[str, ...]
    coordinates: tuple[str, ...]


@dataclass(frozen=True)
class History:
    """The values of real fields before the start, which delays read."""

    values: dict[str, sympy.Expr]
    includes_start: bool


class Where:
    """The points that a comparison accepts."""

    def __init__(self, comparison: sympy.Basic) -> None:
        self.comparison, self._program = comparison, Program([comparison])

    def __call__(self, points: Points) -> np.ndarray:
        shape = np.broadcast_shapes(*(np.shape(values) for values in points.values()))
        return np.broadcast_to(self._program(points)[0], shape)


def residuals(tokens: Tokens, parser: Parser) -> dict[str, sympy.Expr]:
    """The real equations in `lhs = rhs`, keyed by what to add to their text."""
    left, right = (parser.expression(side) for side in syntax.sides(tokens))
    re, im = map(evaluable, parts(left - right))
    if im != 0 and not any(value.has(sympy.I) for value in parser.scope.values.values()):
        raise InputError("it is complex, and no field is. List one under `complex`, or check the roots and logarithms.")
    found = {"": re} if im == 0 else {" (real part)": re, " (imaginary part)": im}
    found = {label: residual for label, residual in found.items() if residual != 0}
    unknowns = [symbol(name) for name in parser.scope.names_of("an unknown")]
    if not found or not all(residual.has(Jet, *unknowns) for residual in found.values()):
        raise InputError("it says nothing about any field or unknown, once its terms are collected.")
    return found


def read_condition(text: str, parser: Parser) -> Periodic | History | list[Condition]:
    tokens = syntax.tokenize(text)
    if "periodic" in tokens and "=" not in tokens:
        return _periodic(tokens, parser)
    statement, clauses = _clauses(tokens)
    if history := _history(statement, clauses, parser):
        return history
    found = residuals(statement, parser)
    conditions = []
    for label, residual in found.items():
        refuse_differentiated_jump(residual)
        place = _place(clauses, parser) if clauses else _placeless(residual, parser)
        normals = [normal(name) for name in parser.scope.domain.space]
        if not parser.scope.domain.has_normals(place) and residual.has(*normals):
            raise InputError("dn() and normal() need a place on the boundary. Elsewhere write a derivative, as in u_x.")
        conditions.append(Condition(text + label, residual, place))
    return conditions


def _clauses(tokens: Tokens) -> tuple[Tokens, dict[str, Tokens]]:
    """The statement, and what follows each of `at`, `on` and `where`. They are keywords only after an operand."""
    starts: list[int] = []
    for position in syntax.outside_brackets(tokens)[1:]:
        follows_operand = syntax.ends_operand(tokens[position - 1]) and position - 1 not in starts
        if tokens[position].lower() in ("at", "on", "where") and follows_operand:
            starts.append(position)
    ends = [*starts, len(tokens)]
    clauses = {tokens[start].lower(): tokens[start + 1 : end] for start, end in zip(starts, ends[1:], strict=True)}
    if len(clauses) < len(starts):
        raise InputError("'at', 'on' and 'where' can each stand once. Write 'at x = 0, y = 0'.")
    return tokens[: ends[0]], clauses


def _periodic(tokens: Tokens, parser: Parser) -> Periodic:
    scope, position = parser.scope, tokens.index("periodic")
    before, after = tokens[:position], tokens[position + 1 :]
    if len(after) < 2 or after[0] != "in":
        raise InputError("write 'periodic in x', or 'u, v periodic in x'.")
    unvaried = [name for name in scope.coordinates if name not in scope.domain.vary]
    coordinates = _names(after[1:], unvaried, "a coordinate")
    written = _names(before, scope.names_of("a field"), "a field") if before else ()
    fields = [one.field for name in written for one in jets_in(scope.values[name])]
    for field in fields:
        if absent := set(coordinates) - set(scope.fields[field]):
            raise InputError(f"{field} does not depend on {min(absent)}.")
    return Periodic(tuple(fields or scope.fields), coordinates)


def _names(tokens: Tokens, known: list[str], kind: str) -> tuple[str, ...]:
    names = tuple("".join(part) for part in syntax.split(tokens, ",", "and"))
    for name in names:
        if name not in known:
            raise InputError(f"'{name}' is not {kind}. {suggest(name, known)}")
    return names


def _history(statement: Tokens, clauses: dict[str, Tokens], parser: Parser) -> History | None:
    scope, time = parser.scope, parser.scope.domain.time
    clause = clauses.get("at") or clauses.get("where") or ()
    if len(clauses) != 1 or len(clause) < 3 or clause[0] != time or clause[1] not in ("<", "<="):
        return None
    if {"and", "or", ",", "<", "<=", ">", ">="} & set(clause[2:]) or not (end := parser.real(clause[2:])).is_number:
        return None
    if not np.isclose(float(end), scope.domain.bounds[clause[0]][0], rtol=1e-12, atol=0):
        return None
    left, right = (parts(parser.expression(side)) for side in syntax.sides(statement))
    pairs = [(field, value) for field, value in zip(left, right, strict=True) if (field, value) != (0, 0)]
    for field, value in pairs:
        refuse_differentiated_jump(value)
        if not isinstance(field, Jet) or field.orders or value.has(Jet, *map(normal, scope.domain.space)):
            raise InputError(f"a history gives a field its values, as in 'u = 1 at {time} <= 0'.")
    return History({field.field: value for field, value in pairs}, clause[1] == "<=")


def _place(clauses: dict[str, Tokens], parser: Parser) -> Place:
    scope = parser.scope
    fixed = []
    for assignment in syntax.split(clauses["at"], ",", "and") if "at" in clauses else ():
        if len(assignment) == 1 and assignment[0][0].isdigit():
            raise syntax.stray_comma()
        if len(assignment) < 3 or assignment[1] != "=":
            raise InputError("'at' fixes coordinates, as in 'at x = 0, y = 1'. For a range write 'where x < 1'.")
        (name,) = _names(assignment[:1], list(scope.coordinates), "a coordinate")
        fixed.append((name, parser.constant(assignment[2:])))
    if "=" in clauses.get("on", ()):
        raise InputError("'on' names a part of the boundary. For a coordinate's value write 'at x = 0'.")
    named = ["boundary", *scope.domain.parts]
    on = _names(clauses["on"], named, "a part of the boundary") if "on" in clauses else ()
    if "where" not in clauses:
        return Place(tuple(fixed), on)
    with limits.symbolic_work():
        comparison = evaluable(parser.truth(syntax.tree(clauses["where"])))
    allowed = {symbol(name) for name in scope.coordinates}
    if (on or fixed) and scope.domain.has_normals(Place(tuple(fixed), on)):
        allowed |= {normal(name) for name in scope.domain.space}
    if comparison.has(Nonlocal) or not comparison.free_symbols <= allowed:
        raise InputError("'where' compares coordinates and constants only.")
    return Place(tuple(fixed), on, Where(comparison))


def _placeless(residual: sympy.Expr, parser: Parser) -> Place:
    """The place of a condition that names none: any one value of each coordinate that it does not depend on."""
    domain, fields = parser.scope.domain, parser.scope.fields
    free = free_names(residual, fields)
    reached = {name for one in jets_in(residual) for name in fields[one.field]} - set(domain.vary)
    if reached and reached <= free:
        example = f"at {min(reached)} = {domain.bounds[min(reached)][0]:g}"
        raise InputError(f"it needs a place, such as '{example}'. What holds everywhere belongs under `equations`.")
    values = {name: ends[0] for name, ends in domain.bounds.items()}
    if not domain.is_box:
        inside = domain.sample(Place(), 1, np.random.default_rng(0))
        values |= {name: float(inside[name][0]) for name in domain.space}
    return Place(tuple((name, values[name]) for name in domain.names if name not in free and name not in domain.vary))

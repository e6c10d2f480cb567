"""Read and validate the `[training]` table."""

import dataclasses
import itertools
from collections.abc import Callable, Collection
from typing import Any

import sympy

from cwpinn.errors import InputError, suggest, within
from cwpinn.problem import entries, limits
from cwpinn.problem.complexes import parts
from cwpinn.problem.jumps import refuse_differentiated_jump
from cwpinn.problem.parser import Parser
from cwpinn.problem.settings import ACTIVATIONS, INITIAL_WEIGHTS, METHODS, OPTIMIZERS, LearningRate, Training
from cwpinn.problem.symbols import Jet, Nonlocal, symbol

Reader = Callable[[Any], Any]


def read_training(value: Any, parser: Parser) -> Training:
    scope = parser.scope

    def number(lowest: float, highest: float = 1e300, *, whole: bool = False, strict: bool = False) -> Reader:
        def read(item: Any) -> float:
            result = parser.constant(entries.formula(item))
            if result > highest:
                raise InputError(f"{result:g} is above the limit of {highest:g}.")
            if result < lowest or (strict and result == lowest) or (whole and not result.is_integer()):
                kind = "a whole number" if whole else "a number"
                raise InputError(f"it must be {kind} {'above' if strict else 'of at least'} {lowest:g}, not {item}.")
            return int(result) if whole else result

        return read

    positive, count, fraction = number(0, strict=True), number(1, 2**31 - 1, whole=True), number(0, 1, strict=True)
    rates = {"initial": positive, "decay": fraction, "every": count, "floor": number(0)}
    readers: dict[str, Reader] = {
        **dict.fromkeys(("automatic", "allow_ill_posed", "built_in", "grow", "scale_inputs"), _flag),
        "method": _choice(METHODS),
        "optimizer": _choice(OPTIMIZERS),
        "activation": _choice(ACTIVATIONS),
        "initial_weights": _choice(INITIAL_WEIGHTS),
        "precision": _choice(("float32", "float64")),
        "neighbours": number(0, 1000, whole=True),
        "radius": number(0),
        "eta": number(0, 1),
        "move_every": count,
        "power": number(0, 100, strict=True),
        "refresh": number(0, 1),
        "steps": number(0, 2**31 - 1, whole=True),
        "points": number(1, limits.POINTS, whole=True),
        "boundary_points": number(1, limits.POINTS, whole=True),
        "windows": number(1, 10_000, whole=True),
        "layers": lambda item: _layers(item, count),
        "learning_rate": lambda item: LearningRate(
            **_table(item if isinstance(item, dict) else {"initial": item}, rates)
        ),
        "weights": lambda item: _table(item, dict.fromkeys(("equations", "conditions", "data"), number(0))),
        "scales": lambda item: _by_name(item, scope.fields, positive),
        "frequencies": lambda item: _by_name(item, scope.coordinates, number(0)),
        "ansatz": lambda item: _ansatz(item, parser),
    }
    with within("training"):
        table = entries.keyed(value, [field.name for field in dataclasses.fields(Training)])
        if table.get("windows", 1) != 1 and scope.domain.time is None:
            raise InputError("`windows` divides time, and the domain has no time coordinate.")
        for key in ("scale_inputs", "activation", "initial_weights"):
            if key in table and table.get("automatic") is not False:
                raise InputError(f"`{key}` is for the plain networks of `automatic = false`.")
    return Training(**_each(table, readers.__getitem__, "training."))


def _each(table: dict[str, Any], reader_of: Callable[[str], Reader], prefix: str = "") -> dict[str, Any]:
    read = {}
    for key, item in table.items():
        with within(prefix + key):
            read[key] = reader_of(key)(item)
    return read


def _table(value: Any, readers: dict[str, Reader]) -> dict[str, Any]:
    return _each(entries.keyed(value, readers), readers.__getitem__)


def _by_name(value: Any, names: Collection[str], read: Reader) -> dict[str, Any]:
    for name in entries.named(value):
        if name not in names:
            raise InputError(f"'{name}' cannot stand here. {suggest(name, names)}")
    return _each(value, lambda _: read)


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"it must be true or false, not {entries.shown(value)}.")
    return value


def _choice(options: Collection[str]) -> Reader:
    def read(value: Any) -> str:
        if entries.text(value).lower() not in options:
            raise InputError(f"{entries.shown(value)} is not one of {', '.join(options)}.")
        return value.lower()

    return read


def _layers(value: Any, count: Reader) -> tuple[int, ...]:
    if not isinstance(value, list) or not 1 <= len(value) <= limits.LAYERS:
        raise InputError(f"it must list 1 to {limits.LAYERS} widths of hidden layers, as in [32, 32].")
    widths = tuple(map(count, value))
    weights = sum(before * after for before, after in itertools.pairwise((2, *widths, 1)))
    if weights > limits.WEIGHTS:
        raise InputError(f"the network has {weights:.3g} weights, above the limit of {limits.WEIGHTS:.3g}.")
    return widths


def _ansatz(value: Any, parser: Parser) -> dict[str, sympy.Expr]:
    fields = parser.scope.fields

    def read(item: Any) -> sympy.Expr:
        expression, imaginary = parts(parser.with_variable("net").expression(entries.formula(item)))
        refuse_differentiated_jump(expression)
        if imaginary != 0 or expression.has(Jet, Nonlocal) or not expression.has(symbol("net")):
            raise InputError("an ansatz is a real expression in `net` and the coordinates, as in t*net + sin(x).")
        return expression

    ansatz = _by_name(value, fields, read)
    for name, expression in ansatz.items():
        if others := {one.name for one in expression.free_symbols} - {"net", *fields[name]}:
            raise InputError(f"{name} does not depend on {', '.join(sorted(others))}, so its ansatz cannot.")
    if ansatz and "net" in parser.scope.kinds:
        raise InputError("`net` stands for the network here, and the problem uses that name too. Rename it there.")
    return ansatz

"""Evaluate symbolic expressions on NumPy or JAX arrays, by walking them: no code is generated or executed."""

import functools
import importlib
import operator
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from cwpinn.problem.symbols import Frozen, Real, Tabulated

Array = Any  # a NumPy or JAX array, or a number
Operation = Callable[..., Array]  # (xp, *arguments)


def _named(name: str) -> Operation:
    return lambda xp, *arguments: getattr(xp, name)(*arguments)


def _folded(name: str) -> Operation:
    return lambda xp, *arguments: functools.reduce(getattr(xp, name), arguments)


def _reciprocal(name: str) -> Operation:
    return lambda xp, argument: 1 / getattr(xp, name)(argument)


def _special(name: str) -> Operation:
    def call(xp: Any, argument: Array) -> Array:
        return getattr(importlib.import_module("scipy.special" if xp is np else "jax.scipy.special"), name)(argument)

    return call


def _power(xp: Any, base: Array, exponent: Array) -> Array:
    if isinstance(exponent, float) and exponent.is_integer() and abs(exponent) < 2**31:
        # Products are many times faster than pow, and are smooth at a negative base.
        return _integer_power(xp.asarray(base) * 1.0, int(exponent))
    return xp.sqrt(base) if isinstance(exponent, float) and exponent == 0.5 else xp.power(base, exponent)


def _integer_power(base: Array, exponent: int) -> Array:
    if exponent < 0:
        return 1 / _integer_power(base, -exponent)
    if exponent <= 2:
        return base**exponent
    half = _integer_power(base * base, exponent // 2)
    return half * base if exponent % 2 else half


def _piecewise(xp: Any, *pairs: tuple[Array, Array]) -> Array:
    return functools.reduce(lambda rest, pair: xp.where(pair[1], pair[0], rest), reversed(pairs), np.nan)


_SAME_NAME = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh atan2 exp log sign floor"
OPERATIONS: dict[type, Any] = {  # each an Operation
    sympy.Add: lambda xp, *terms: functools.reduce(operator.add, terms),
    sympy.Mul: lambda xp, *factors: functools.reduce(operator.mul, factors),
    sympy.Pow: _power,
    **dict.fromkeys((Real, Frozen), lambda xp, argument: argument),
    sympy.Abs: _named("abs"),
    sympy.ceiling: _named("ceil"),
    sympy.Mod: _named("remainder"),
    sympy.Min: _folded("minimum"),
    sympy.Max: _folded("maximum"),
    sympy.sec: _reciprocal("cos"),
    sympy.csc: _reciprocal("sin"),
    sympy.cot: _reciprocal("tan"),
    sympy.sech: _reciprocal("cosh"),
    sympy.csch: _reciprocal("sinh"),
    sympy.coth: _reciprocal("tanh"),
    sympy.erf: _special("erf"),
    sympy.erfc: _special("erfc"),
    sympy.Heaviside: lambda xp, argument, at_zero=0.5: xp.heaviside(argument, at_zero),
    sympy.DiracDelta: lambda xp, argument, order=0: 0 * argument,
    sympy.Piecewise: _piecewise,
    sympy.functions.elementary.piecewise.ExprCondPair: lambda xp, value, condition: (value, condition),
    sympy.StrictLessThan: _named("less"),
    sympy.LessThan: _named("less_equal"),
    sympy.StrictGreaterThan: _named("greater"),
    sympy.GreaterThan: _named("greater_equal"),
    sympy.Equality: _named("equal"),
    sympy.Unequality: _named("not_equal"),
    sympy.And: _folded("logical_and"),
    sympy.Or: _folded("logical_or"),
    sympy.Not: _named("logical_not"),
    sympy.ITE: _named("where"),
}
OPERATIONS.update({getattr(sympy, name): _named(name) for name in _SAME_NAME.split()})


def _held(value: Array, xp: Any) -> Array:
    """JAX writes a plain number into the compiled code, but keeps an array apart, so that the code serves any value."""
    return (
        xp.asarray(np.array([value]))[0]
        if xp is not np and type(value) is float and abs(value) not in (0, 1)
        else value
    )


def _applied(operation: Operation, xp: Any, operands: list[Array]) -> Array:
    plain = xp is np or operation is _power
    return operation(xp, *(operands if plain else (_held(one, xp) for one in operands)))


@functools.lru_cache(maxsize=2**14)
def _form(node: sympy.Basic) -> int:
    """A key that is blind to numbers. In its order, other values of the parameters give the same operations."""
    parts = list(map(_form, node.args))
    name = "" if node.is_Number else node.name if node.is_Symbol else type(node).__name__
    return zlib.crc32(f"{name}{sorted(parts) if node.is_Add or node.is_Mul else parts}".encode())


class Program:
    """Local expressions flattened to a list of operations, in which a shared part is computed once."""

    def __init__(self, expressions: Sequence[sympy.Basic]) -> None:
        self._slots: dict[sympy.Basic, int] = {}
        self._constants: dict[int, float | bool] = {}
        self._inputs: dict[int, str] = {}
        self._steps: list[tuple[int, Operation, list[int]]] = []
        self._outputs = [self._add(expression) for expression in expressions]

    def _add(self, node: sympy.Basic) -> int:
        if node in self._slots:
            return self._slots[node]
        arguments = sorted(node.args, key=_form) if node.is_Add or node.is_Mul else node.args
        operands = [self._add(argument) for argument in arguments]
        slot = self._slots[node] = len(self._slots)
        if node.is_Symbol:
            self._inputs[slot] = node.name
        elif isinstance(node, sympy.logic.boolalg.BooleanAtom):
            self._constants[slot] = bool(node)
        elif not operands:
            self._constants[slot] = float(node) if node.is_extended_real else np.nan
        elif isinstance(node, Tabulated):
            self._steps.append((slot, lambda xp, *arguments: node.interpolate(list(arguments), xp), operands))
        elif all(operand in self._constants for operand in operands):
            with np.errstate(all="ignore"):
                value = OPERATIONS[type(node)](np, *(self._constants[operand] for operand in operands))
            self._constants[slot] = value.item() if hasattr(value, "item") else value
        else:
            self._steps.append((slot, OPERATIONS[type(node)], operands))
        return slot

    def bind(self, values: Mapping[str, Array], xp: Any = np) -> Callable[[Mapping[str, Array]], list[Array]]:
        """Do now all that `values` allow. Returns the function of the other symbols that does the rest."""
        known: dict[int, Array] = dict(self._constants)
        known |= {slot: values[name] for slot, name in self._inputs.items() if name in values}
        waiting = []
        with np.errstate(all="ignore"):
            for slot, operation, operands in self._steps:
                if all(operand in known for operand in operands):
                    known[slot] = _applied(operation, xp, [known[operand] for operand in operands])
                else:
                    waiting.append((slot, operation, operands))
        needed = {*self._outputs, *(operand for _, _, operands in waiting for operand in operands)}
        known = {slot: value for slot, value in known.items() if slot in needed}
        missing = {slot: name for slot, name in self._inputs.items() if name not in values}

        def finish(others: Mapping[str, Array]) -> list[Array]:
            slots = known | {slot: others[name] for slot, name in missing.items()}
            with np.errstate(all="ignore"):
                for slot, operation, operands in waiting:
                    slots[slot] = _applied(operation, xp, [slots[operand] for operand in operands])
            return [_held(slots[slot], xp) for slot in self._outputs]

        return finish

    def __call__(self, values: Mapping[str, Array], xp: Any = np) -> list[Array]:
        """One result per expression, given each symbol's value by name. A constant expression gives a number."""
        return self.bind(values, xp)({})


def evaluate(expression: sympy.Basic, values: Mapping[str, Array]) -> np.ndarray:
    """One local expression on NumPy arrays, broadcast to their common shape."""
    shape = np.broadcast_shapes(*(np.shape(value) for value in values.values()))
    return np.broadcast_to(Program([expression])(values)[0], shape)

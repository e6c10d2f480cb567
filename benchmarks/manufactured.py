"""A case whose loss is known beforehand, to check that a contender states it rightly."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import sympy
from cases import At, Case

GAP = 0.1  # the n-th residual is n times this at every point
MUTE = 1e-12  # on the network, which no contender can do without


def tiny(case: Case) -> Case:
    return replace(case, layers=(6,), points=64, boundary_points=40)


def manufactured(case: Case) -> Case:
    """Known waves stand in for the network, and SymPy finds the right sides that they miss by constant gaps."""
    at = {name: sympy.Symbol(name) for name in case.domain}
    phase = sum((1 + number / 8) * x for number, x in enumerate(at.values())) / len(at) ** 0.5

    def formula(expressions: list) -> Callable[[Any, At], list]:
        def evaluate(m: Any, values: At) -> list:
            names = {name: getattr(m, name) for name in ("sin", "cos", "pi")}
            return sympy.lambdify(list(at.values()), expressions, [names])(*(values[name] for name in at))

        return evaluate

    def ansatz(m: Any, at: At, net: Sequence) -> Sequence:
        outputs = [wave + MUTE * output for wave, output in zip(waves(m, at), net, strict=True)]
        return case.ansatz(m, at, outputs) if case.ansatz else outputs

    waves = formula([sympy.sin((1 + number / 2) * phase + number) for number in range(len(case.fields))])
    fields = ansatz(sympy, at, [0] * len(case.fields))
    lefts = case.left_sides(case.terms_by_gradient(fields, lambda field: [field.diff(x) for x in at.values()]))
    missed = [value - GAP * number for number, value in enumerate([*lefts, *fields[: case.held]], 1)]
    right_sides, boundary = formula(missed[: len(lefts)]), formula(missed[len(lefts) :])
    return replace(case, right_sides=right_sides, boundary=boundary, ansatz=ansatz)


def known_loss(case: Case) -> float:
    return sum((GAP * number) ** 2 for number in range(1, len(case.fields) + case.held + 1))

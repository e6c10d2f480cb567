"""From symbolic expressions to numbers: one Taylor pass per network, then pointwise arithmetic.

On NumPy points the passes are compiled kernels that depend only on the network's shape and the chain rule, so problems
share them. On JAX points everything is traced into the caller's own compiled function.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import sympy

from cwpinn.devices.sharding import ONE, Devices
from cwpinn.geometry import Domain, Points
from cwpinn.model import taylor
from cwpinn.model.channels import Channels, choose_channels
from cwpinn.model.model import Head, Model, output_name
from cwpinn.model.taylor import Panels
from cwpinn.problem.numeric import Array, Program
from cwpinn.problem.symbols import derivative, jets_in, lift_nonlocal, partial, symbol
from cwpinn.residuals.nonlocal_parts import Reach, with_sliding


class _Pass:
    """What the expressions need of one head."""

    def __init__(self, head: Head, channels: Channels, expressions: Sequence[sympy.Expr]) -> None:
        outputs = [output_name(name) for name in head.fields]
        self.rule, self.shares = channels.chain_rule()
        self.shape = (len(self.rule), len(outputs))
        self.reads = {
            one: (channels.index(one.orders), outputs.index(one.field))
            for expression in expressions
            for one in jets_in(expression)
            if one.field in outputs
        }
        self.inputs = Program(
            [
                sum(share * _differentiated(feature, orders) for orders, share in members.items())
                for members in channels.sums
                for feature in head.features
            ]
        )


@functools.lru_cache(maxsize=4096)
def _differentiated(feature: sympy.Expr, orders: tuple[str, ...]) -> sympy.Expr:
    return derivative(_differentiated(feature, orders[:-1]), orders[-1], {}) if orders else feature


class Compiled:
    """Expressions that share their points. It holds for any model that differs only in its networks' widths."""

    def __init__(
        self,
        expressions: Sequence[sympy.Expr],
        model: Model,
        domain: Domain,
        refinement: int = 1,
        devices: Devices = ONE,
    ) -> None:
        self.devices = devices
        together, parts = lift_nonlocal(with_sliding(sympy.Tuple(*expressions), model))
        self.local = [model.substitute(expression) for expression in together]
        self.parts = {
            stand_in: (
                Reach(part, model, domain, refinement),
                Compiled([part.body], model, domain, refinement, devices),
            )
            for stand_in, part in parts.items()
        }
        chosen = []
        for head in model.heads:
            channels, self.local = choose_channels(self.local, map(output_name, head.fields))
            chosen.append(channels)
        passes = (_Pass(head, channels, self.local) for head, channels in zip(model.heads, chosen, strict=True))
        self.passes = {number: one for number, one in enumerate(passes) if one.reads}
        self.constants = [symbol(name) for name in model.constants]
        self.variables = [*(one for each in self.passes.values() for one in each.reads), *self.parts, *self.constants]
        self.program = Program(self.local)

    @functools.cached_property
    def slopes(self) -> Program:
        return Program([partial(expression, variable) for expression in self.local for variable in self.variables])

    @property
    def fan_out(self) -> int:
        """How many points the networks are read at, for each point given."""
        return 1 + sum(reach.nodes * body.fan_out for reach, body in self.parts.values())


class Placed:
    """Compiled expressions at fixed points [N], with all that does not depend on the weights worked out."""

    def __init__(self, compiled: Compiled, model: Model, points: Points, xp: Any = np) -> None:
        self._compiled, self._model, self._points, self._xp = compiled, model, points, xp
        self._devices, first = compiled.devices, next(iter(points.values()))
        self._count, self._dtype = len(first), first.dtype
        self._program = compiled.program.bind(points, xp)
        self._inputs = {number: self._features(one) for number, one in compiled.passes.items()}
        self._parts: dict[sympy.Symbol, tuple[Array, Placed]] = {}
        self._latest: tuple[Array, dict[str, Array]] = (None, {})

    def _stack(self, rows: Sequence[Array], count: int) -> Array:
        xp = self._xp
        return xp.stack([xp.broadcast_to(xp.asarray(row, dtype=self._dtype), (count,)) for row in rows])

    def _features(self, one: _Pass) -> Any:
        rows = one.inputs(self._points, self._xp)
        if self._xp is np:
            return self._devices.spread(self._stack(rows, self._count).reshape(one.shape[0], -1, self._count))
        width = len(rows) // one.shape[0]
        by_channel = [rows[start : start + width] for start in range(0, len(rows), width)]
        # A channel that is the same at every point stays one column through the first product.
        return [self._stack(rows, max(np.size(row) for row in rows)) for rows in by_channel]

    def _operands(self, number: int, theta: Array) -> tuple[Any, ...]:
        one, starts = self._compiled.passes[number], self._model.starts
        weights, shares = theta[starts[number] : starts[number + 1]], self._xp.asarray(one.shares, dtype=self._dtype)
        return self._model.heads[number].network, one.rule, weights, shares, self._inputs[number]

    def _variables(self, theta: Array) -> dict[str, Array]:
        if self._latest[0] is not theta:
            found = dict(zip(self._model.constants, theta[self._model.starts[-1] :], strict=True))
            for number, one in self._compiled.passes.items():
                operands = self._operands(number, theta)
                traced = self._xp is not np
                result = taylor.propagate(*operands)[-1] if traced else self._devices.gather(taylor.outputs(*operands))
                found |= {read.name: result[channel][output] for read, (channel, output) in one.reads.items()}
            for stand_in, (reach, compiled) in self._compiled.parts.items():
                if stand_in not in self._parts or not reach.is_fixed:
                    moved, weights = reach(self._points, found, self._count, self._xp)
                    self._parts[stand_in] = (weights, Placed(compiled, self._model, moved, self._xp))
                weights, body = self._parts[stand_in]
                found[stand_in.name] = (weights * body.values(theta).reshape(weights.shape)).sum(axis=0)
            self._latest = (theta, found)
        return self._latest[1]

    def values(self, theta: Array) -> Array:
        """[expressions, N]"""
        return self._stack(self._program(self._variables(theta)), self._count)

    @functools.cached_property
    def _slopes(self) -> Any:
        return self._compiled.slopes.bind(self._points, np)

    def jacobians(self, theta: np.ndarray, factors: np.ndarray) -> list[Panels]:
        """For each expression, [parameters, N]: the gradient at each point, times `factors` [expressions, N]."""
        variables = self._compiled.variables
        slopes = self._stack(self._slopes(self._variables(theta)) or [0.0] * len(factors), self._count)
        slopes = slopes.reshape(len(factors), -1, self._count) * factors[:, None]
        return [self._pull_back(theta, dict(zip(variables, rows, strict=False))) for rows in slopes]

    def _pull_back(self, theta: np.ndarray, slopes: dict[sympy.Symbol, np.ndarray]) -> Panels:
        panels: list[Array] = []
        for number, head in enumerate(self._model.heads):
            if one := self._compiled.passes.get(number):
                cotangent = np.zeros((*one.shape, self._count), self._dtype)
                for read, position in one.reads.items():
                    cotangent[position] = slopes[read]
                panels += taylor.jacobian(*self._operands(number, theta), self._devices.spread(cotangent))
            else:
                panels += [_zeros(self._devices, size, self._count, self._dtype) for *_, size in head.network.panels()]
        if self._compiled.constants:
            panels.append(
                self._devices.spread(self._stack([slopes[one] for one in self._compiled.constants], self._count))
            )
        for stand_in, (weights, body) in self._parts.items():
            panels = _add_readings(panels, body.jacobians(theta, (weights * slopes[stand_in]).reshape(1, -1))[0])
        return panels


@functools.lru_cache(maxsize=32)
def _zeros(devices: Devices, rows: int, columns: int, dtype: np.dtype) -> jax.Array:
    return devices.spread(np.zeros((rows, columns), dtype))


@jax.jit
def _add_readings(panels: Panels, readings: Panels) -> Panels:
    return jax.tree.map(
        lambda total, read: total + read.reshape(len(total), -1, total.shape[1]).sum(axis=1), panels, readings
    )

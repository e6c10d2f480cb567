"""The forward Taylor pass: a network's value and derivatives together, and their Jacobian in the weights."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
from jax import Array
from numpy.polynomial import Polynomial

from cwpinn.model.channels import Rule
from cwpinn.model.network import Network
from cwpinn.model.sines import sin_and_cos

Bundle = Sequence[Array]  # one array [width, points] per channel; separate arrays fuse better than a stacked one
Panels = list[Array]  # a Jacobian [parameters, points] in runs of rows, which are never copied into one array

# XLA keeps to 256-bit vectors unless asked. A processor without wider ones ignores the wish.
compiled = functools.partial(jax.jit, compiler_options={"xla_cpu_prefer_vector_width": 512})
# GPUs multiply float32 at reduced precision unless told otherwise.
dot = functools.partial(jnp.matmul, precision="highest")


def _sum(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def _slopes(activation: str, z: Array, order: int) -> list[Array]:
    """The activation at z, and its derivatives up to `order`."""
    if activation == "sin":
        cycle = sin_and_cos(z)
        return [cycle[k % 2] if k % 4 < 2 else -cycle[k % 2] for k in range(order + 1)]
    y = jnp.tanh(z)
    first = 1 - y * y
    slopes, factor = [y, first], Polynomial([1.0])
    for _ in range(order - 1):  # every derivative of tanh is the first times a polynomial in tanh
        factor = (factor * Polynomial([1.0, 0.0, -1.0])).deriv()
        slopes.append(first * _sum(float(c) * y**power for power, c in enumerate(factor.coef) if c))
    return slopes


def _activate(activation: str, rule: Rule, shares: Array, z: Bundle) -> Bundle:
    if activation == "linear":
        return z
    slopes = _slopes(activation, z[0], max((len(term.factors) for terms in rule for term in terms), default=1))
    result = [slopes[0]]
    for channel, products in enumerate(rule[1:], start=1):
        by_order = {1: [z[channel]]}
        for count, share, factors in products:
            term = math.prod((z[factor] for factor in factors[1:]), start=z[factors[0]])
            term = term if share is None else shares[share] * term
            by_order.setdefault(len(factors), []).append(term if count == 1 else count * term)
        result.append(_sum(slopes[order] * _sum(terms) for order, terms in by_order.items()))
    return result


def _product(rule: Rule, shares: Array, left: Bundle, right: Bundle) -> Bundle:
    """Leibniz's rule. Its cross terms are the chain rule's terms with two factors."""
    result = [left[0] * right[0]]
    for channel, products in enumerate(rule[1:], start=1):
        terms = [left[0] * right[channel], left[channel] * right[0]]
        for count, share, (i, j) in (product for product in products if len(product.factors) == 2):
            cross = 2 * left[i] * right[i] if i == j else left[i] * right[j] + left[j] * right[i]
            terms.append((count if share is None else count * shares[share]) * cross)
        result.append(_sum(terms))
    return result


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _tanh(rule: Rule, shares: Array, z: Bundle) -> Bundle:
    return _activate("tanh", rule, shares, z)


@_tanh.defjvp
def _tanh_change(rule: Rule, primals: tuple[Array, Bundle], tangents: tuple[Array, Bundle]) -> tuple[Bundle, Bundle]:
    """dh = (1 - h^2) dz holds for whole bundles, so the backward pass needs nothing kept but the outputs."""
    shares, z = primals
    h = _tanh(rule, shares, z)
    square = _product(rule, shares, h, h)
    return h, _product(rule, shares, [1 - square[0], *(-one for one in square[1:])], tangents[1])


def propagate(
    network: Network, rule: Rule, theta: Array, shares: Array, inputs: Bundle, nudges: Sequence[Bundle] | None = None
) -> list[Bundle]:
    """The inputs and every layer's output. `nudges` are added before each activation, to differentiate by."""
    bundles = [inputs]
    for number, (layer, (*weights, bias)) in enumerate(zip(network.layers, network.unpack(theta), strict=True)):
        z = [
            _sum(dot(matrix, bundles[source][channel]) for matrix, source in zip(weights, layer.sources, strict=True))
            for channel in range(len(rule))
        ]
        z[0] = z[0] + bias
        if nudges is not None:
            z = [one + nudge for one, nudge in zip(z, nudges[number], strict=True)]
        bundles.append(
            _tanh(rule, shares, z) if layer.activation == "tanh" else _activate(layer.activation, rule, shares, z)
        )
    return bundles


@functools.partial(compiled, static_argnums=(0, 1))
def outputs(network: Network, rule: Rule, theta: Array, shares: Array, inputs: Array) -> Array:
    """[channels, outputs, points] from inputs [channels, features, points]."""
    return jnp.stack(propagate(network, rule, theta, shares, list(inputs))[-1])


@functools.partial(compiled, static_argnums=(0, 1))
def jacobian(network: Network, rule: Rule, theta: Array, shares: Array, inputs: Array, cotangent: Array) -> Panels:
    """Each point's gradient of `sum(cotangent * outputs)`.

    Points do not mix, so one backward pass serves them all, and a layer's block is the outer product of what came
    back to it with what went into it.
    """
    points = inputs.shape[-1]

    def nudged(nudges: Sequence[Bundle]) -> tuple[Bundle, list[Bundle]]:
        bundles = propagate(network, rule, theta, shares, list(inputs), nudges)
        return bundles[-1], bundles

    zeros = [[jnp.zeros((layer.width, points), theta.dtype)] * len(rule) for layer in network.layers]
    _, pull_back, bundles = jax.vjp(nudged, zeros, has_aux=True)
    (backward,) = pull_back(list(cotangent))
    panels = []
    for number, first, end, size in network.panels():
        sources = [bundles[source] for source in network.layers[number].sources]
        went_in = (
            jnp.concatenate(
                [*(source[channel] for source in sources), jnp.full((1, points), channel == 0, theta.dtype)]
            )
            for channel in range(len(rule))
        )
        outer = _sum(g[first:end, None] * h[None] for g, h in zip(backward[number], went_in, strict=True))
        panels.append(outer.reshape(size, points))
    return panels

"""SOAP (Vyas et al.): Adam in the eigenvectors of each layer's gradient covariances.

It follows the curvature within a layer at little more than Adam's cost, where Gauss-Newton's grows with the square of
the number of parameters.
"""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from cwpinn.model.model import Model
from cwpinn.model.taylor import dot

MOMENTUM, SQUARES = 0.95, 0.99  # the decay of the gradient's mean, and of its squares and covariances
EVERY = 20  # steps between two decompositions. The first so many steps each have one.
WIDEST = 2048  # a longer side of a layer is not rotated


class _Layer(NamedTuple):
    mean: jax.Array  # [units, reads]
    squares: jax.Array  # in the rotated basis
    covariances: tuple[jax.Array | None, ...]  # over units, and over reads
    bases: tuple[jax.Array | None, ...]


def _turned(matrix: jax.Array, bases: Any) -> jax.Array:
    left, right = bases
    matrix = matrix if left is None else dot(left.T, matrix)
    return matrix if right is None else dot(matrix, right)


def _rebased(layer: _Layer) -> _Layer:
    """New eigenvectors, which keep their squares by rank. Mixing those would spread the large ones over the small."""
    return layer._replace(
        bases=jax.tree.map(lambda one: jnp.linalg.eigh(one / (jnp.trace(one) + 1e-37))[1], layer.covariances)
    )


def _observed(layer: _Layer, gradient: jax.Array) -> _Layer:
    covariances = (
        None if old is None else SQUARES * old + (1 - SQUARES) * dot(side, side.T)
        for old, side in zip(layer.covariances, (gradient, gradient.T), strict=True)
    )
    return layer._replace(mean=MOMENTUM * layer.mean + (1 - MOMENTUM) * gradient, covariances=tuple(covariances))


def scale_by_soap(model: Model) -> optax.GradientTransformation:
    shapes = [shape for head in model.heads for shape in head.network.shapes()]
    shapes += [(len(model.constants), 1)] * bool(model.constants)
    spans = list(pairwise([0, *accumulate(units * reads for units, reads in shapes)]))

    def init(theta: Any) -> Any:
        def layer(shape: tuple[int, int]) -> _Layer:
            zeros = jnp.zeros(shape, theta.dtype)
            bases = tuple(jnp.eye(side, dtype=theta.dtype) if side <= WIDEST else None for side in shape)
            return _Layer(zeros, zeros, jax.tree.map(jnp.zeros_like, bases), bases)

        return jnp.zeros((), jnp.int32), [layer(shape) for shape in shapes]

    def update(gradient: Any, state: Any, _: Any = None) -> Any:
        count = state[0] + 1
        parts = [gradient[first:end].reshape(shape) for (first, end), shape in zip(spans, shapes, strict=True)]
        layers = [_observed(layer, part) for layer, part in zip(state[1], parts, strict=True)]
        due = (count < EVERY) | (count % EVERY == 0)
        layers = jax.lax.cond(due, lambda: [_rebased(layer) for layer in layers], lambda: layers)
        directions, age = [], count.astype(gradient.dtype)
        for number, (layer, part) in enumerate(zip(layers, parts, strict=True)):
            squares = SQUARES * layer.squares + (1 - SQUARES) * _turned(part, layer.bases) ** 2
            layers[number], size = layer._replace(squares=squares), jnp.sqrt(squares / (1 - SQUARES**age))
            # Directions that the gradient has never taken hold only rounding errors, which must not be blown up.
            direction = _turned(layer.mean, layer.bases) / (1 - MOMENTUM**age) / (size + 1e-7 * size.max() + 1e-30)
            directions.append(_turned(direction, jax.tree.map(jnp.transpose, layer.bases)).reshape(-1))
        return jnp.concatenate(directions), (count, layers)

    return optax.GradientTransformation(init, update)

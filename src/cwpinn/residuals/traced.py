"""Compiled expressions at any number of JAX points, inside a compiled function: sharded, and in bounded memory."""

import math

import jax
import jax.numpy as jnp

from cwpinn.devices.sharding import COLUMNS, ROWS, WHOLE
from cwpinn.geometry import Points
from cwpinn.model.model import Model
from cwpinn.plan.memory import MOST_ACTIVATIONS
from cwpinn.residuals.batch import count_of
from cwpinn.residuals.compiler import Compiled, Placed

CACHED = 2**16  # numbers of one layer, with which a forward pass stays in a core's cache


def traced_values(
    compiled: Compiled, model: Model, theta: jax.Array, points: Points, forward: bool = False
) -> jax.Array:
    """[expressions, N]. `forward` says that they will not be differentiated."""
    devices, widths = compiled.devices, [layer.width for head in model.heads for layer in head.network.layers]
    per_unit = compiled.fan_out * max((len(one.rule) for one in compiled.passes.values()), default=1)
    most = MOST_ACTIVATIONS[devices.accelerated] / (per_unit * sum(widths))
    if forward and not devices.accelerated and count_of(points) > 8 * CACHED / (per_unit * max(widths)):
        most = CACHED / (per_unit * max(widths))

    def at(theta: jax.Array, points: Points) -> jax.Array:
        return Placed(compiled, model, points, jnp).values(theta)

    def in_chunks(theta: jax.Array, points: Points) -> jax.Array:
        count = count_of(points)
        if count <= most:
            return at(theta, points)
        # The backward pass repeats each chunk's forward pass, so that none has to be kept.
        chunks, again = math.ceil(count / max(most / (1 if forward else 4), 1)), jax.checkpoint(at, prevent_cse=False)
        stacked = {name: row.reshape(chunks, -1) for name, row in _padded(points, chunks).items()}
        values = jax.lax.map(lambda chunk: again(theta, chunk), stacked)
        return values.swapaxes(0, 1).reshape(values.shape[1], -1)[:, :count]

    shared = devices.each(in_chunks, (WHOLE, ROWS), COLUMNS)
    return shared(theta, _padded(points, devices.count))[:, : count_of(points)]


def _padded(points: Points, parts: int) -> Points:
    missing = -count_of(points) % parts
    return jax.tree.map(lambda row: jnp.pad(row, (0, missing), "edge"), points) if missing else points

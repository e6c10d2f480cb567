"""The product of a Jacobian with its own transpose, from its blocks. Only the tiles of one triangle are formed."""

import functools
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cwpinn.devices.sharding import COLUMNS, ROWS, Devices
from cwpinn.model.taylor import Panels, dot

TILE, MOST_TILES = 160, 12
MOST_TURNED = 2**24  # numbers
LANES = 32  # products run fastest on tiles whose side is a multiple of this

Triangle = list[list[jax.Array]]  # tiles by row, from the diagonal on


@functools.partial(jax.jit, static_argnums=0)
def _products(devices: Devices, panels: Panels) -> Triangle:
    """Each tile is a stack, with one part from each device."""

    def local(panels: Panels) -> Triangle:
        block = jnp.concatenate(panels)
        count = min(max(len(block) // TILE, 1), MOST_TILES)
        ends = [len(block) - len(block) * later // count // LANES * LANES for later in reversed(range(count))]
        tiles = [block[first:end] for first, end in pairwise([0, *ends])]
        return [[dot(left, right.T) for right in tiles[row:]] for row, left in enumerate(tiles)]

    return devices.each(local, (COLUMNS,), ROWS)(panels)


@functools.partial(jax.jit, donate_argnums=0)
def _added(total: Triangle, more: Triangle) -> Triangle:
    return jax.tree.map(jnp.add, total, more)


@functools.partial(jax.jit, static_argnums=0)
def _reduced(devices: Devices, stacks: Triangle) -> Triangle:
    return devices.whole(jax.tree.map(lambda one: one.reshape(devices.count, -1, one.shape[1]).sum(axis=0), stacks))


def gram(devices: Devices, blocks: Iterable[Panels]) -> Triangle:
    """The sum of `block @ block.T`. The devices exchange their sums once, at the end."""
    stacks = functools.reduce(_added, (_products(devices, panels) for panels in blocks))
    return _reduced(devices, stacks) if devices.count > 1 else stacks


@functools.partial(jax.jit, static_argnums=0)
def _across(devices: Devices, blocks: list[Panels]) -> Triangle:
    missing = -sum(map(len, blocks[0])) % devices.count
    return gram(devices, [[jnp.pad(jnp.vstack(panels).T, ((0, 0), (0, missing))) for panels in blocks]])


def transposed_gram(devices: Devices, blocks: list[Panels]) -> Triangle:
    """The same for the transpose of the blocks side by side. A large one is turned panel by panel."""
    if sum(panel.size for panels in blocks for panel in panels) <= MOST_TURNED:
        return _across(devices, blocks)
    parts = ([[panel] for panel in panels] for panels in zip(*blocks, strict=True))
    return functools.reduce(_added, (jax.block_until_ready(_across(devices, part)) for part in parts))


def diagonal(triangle: Triangle) -> np.ndarray:
    return np.concatenate([np.asarray(row[0]).diagonal() for row in triangle])


def upper_matrix(triangle: Triangle, xp: Any = jnp) -> Any:
    """It is right from the diagonal upwards."""
    rows = [xp.hstack(row) for row in triangle]
    return xp.vstack([xp.pad(one, ((0, 0), (rows[0].shape[1] - one.shape[1], 0))) for one in rows])

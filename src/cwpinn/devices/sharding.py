"""Points dealt out over devices. With one device every operation here is the plain one.

Each process keeps the same NumPy state, and hands its own devices their share of it.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

WHOLE, ROWS, COLUMNS = PartitionSpec(), PartitionSpec("points"), PartitionSpec(None, "points")


@dataclass(frozen=True)
class Devices:
    members: tuple[jax.Device, ...] = ()  # none stands for this process's default device

    @classmethod
    def all(cls) -> "Devices":
        return cls(tuple(jax.devices()) if jax.device_count() > 1 else ())

    @property
    def count(self) -> int:
        return len(self.members) or 1

    @property
    def accelerated(self) -> bool:
        return jax.default_backend() != "cpu"

    @functools.cached_property
    def _mesh(self) -> Mesh:
        return Mesh(np.array(self.members), ("points",))

    def spread(self, array: np.ndarray) -> jax.Array:
        """Sharded along its last axis, whose length is a multiple of `count`."""
        if not self.members:
            return jax.device_put(array)
        return jax.make_array_from_callback(array.shape, self._along_last(array), array.__getitem__)

    def _along_last(self, array: Any) -> NamedSharding:
        return NamedSharding(self._mesh, PartitionSpec(*[None] * (array.ndim - 1), "points"))

    def shared(self, tree: Any, count: int) -> Any:
        """Inside a compiled function: sharded along each last axis that has this length."""

        def one(array: jax.Array) -> jax.Array:
            by_point = self.members and array.shape[-1:] == (count,)
            return jax.lax.with_sharding_constraint(array, self._along_last(array)) if by_point else array

        return jax.tree.map(one, tree)

    def whole(self, tree: Any) -> Any:
        """Inside a compiled function: a full copy on every device."""
        return jax.lax.with_sharding_constraint(tree, NamedSharding(self._mesh, WHOLE)) if self.members else tree

    def gather(self, array: Any) -> np.ndarray:
        return np.asarray(_whole(self, array) if self.members and not array.is_fully_addressable else array)

    def each(self, function: Callable[..., Any], takes: tuple[PartitionSpec, ...], gives: PartitionSpec) -> Any:
        """The function, run by every device on its own share."""
        if not self.members:
            return function
        return jax.shard_map(function, mesh=self._mesh, in_specs=takes, out_specs=gives, check_vma=False)


ONE = Devices()
_whole = jax.jit(Devices.whole, static_argnums=0)

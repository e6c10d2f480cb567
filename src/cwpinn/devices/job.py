"""The processes of a job. All run the same steps on the same state, so they must take every decision together."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from cwpinn.devices.hardware import Hardware
from cwpinn.devices.sharding import Devices
from cwpinn.errors import InputError, JobError

MIB = 2**20


def is_first() -> bool:
    """Whether this is the process that writes and speaks."""
    return jax.process_index() == 0


def _from_all(*numbers: int) -> np.ndarray:
    """[processes, numbers]"""
    own = np.array(numbers, np.uint32)
    return process_allgather(own) if jax.process_count() > 1 else own[None]


def find_hardware() -> Hardware:
    device = jax.local_devices()[0]
    accelerated = Devices.all().accelerated
    memory = (device.memory_stats() or {}).get("bytes_limit") or Hardware().memory // jax.local_device_count()
    kinds = Counter(one.device_kind for one in jax.devices())
    description = ", ".join(f"{count} x {kind}" if count > 1 else kind for kind, count in kinds.items())
    description += f", in {jax.process_count()} processes" * (jax.process_count() > 1)
    return Hardware(int(_from_all(memory // MIB).min()) * MIB, accelerated, jax.device_count(), description)


def require_agreement(state: Callable[[], bytes]) -> None:
    """End the job unless every process has the same state."""
    if jax.process_count() > 1 and len(set(_from_all(zlib.crc32(state()))[:, 0])) > 1:
        raise JobError(
            "the processes of the job are not doing the same run. Give them the same problem, data and options, "
            "a folder that all of them see, and machines of one kind."
        )


def anyone(*wishes: bool) -> list[bool]:
    """Whether any process has each wish."""
    return [bool(column.any()) for column in _from_all(*wishes).T]


@contextmanager
def all_or_none() -> Iterator[None]:
    """Bad input that only some processes meet ends the others too, which would wait for ever."""
    try:
        yield
    except InputError:
        _from_all(True)
        raise
    if (failed := np.flatnonzero(_from_all(False))).size:
        raise JobError(f"process {failed[0]} of the job could not start. Its own message gives the cause.")


@contextmanager
def watching_peers() -> Iterator[None]:
    """A process that dies shows in the others as a failed exchange."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not any(name in str(error).lower() for name in ("gloo", "nccl")):
            raise
        raise JobError(
            "another process of the job has ended, or cannot be reached. "
            "The last checkpoint is kept: start the job again with --resume."
        ) from error

"""Compiled expressions at any number of NumPy points, in chunks of a few fixed sizes so that kernels are reused."""

from collections.abc import Iterator

import numpy as np

from cwpinn.geometry import Points
from cwpinn.model.model import Model
from cwpinn.model.taylor import Panels
from cwpinn.residuals.compiler import Compiled, Placed

CHUNK, LARGE_CHUNK = 1024, 16384  # points for each device. Small ones stay in a processor's cache.
MOST_READINGS = 8192  # in one chunk of a nonlocal expression


def chunk_size(compiled: Compiled, count: int, large: bool = False) -> int:
    devices = compiled.devices
    largest = LARGE_CHUNK if large or devices.accelerated else CHUNK
    sizes = [size for size in (4, 64, 256, 1024, 2048, 4096, 8192, 16384) if size <= largest]
    sizes = [size for size in sizes if size * compiled.fan_out <= max(MOST_READINGS, 2 * largest)] or [1]
    return devices.count * next((size for size in sizes if size * devices.count >= count), sizes[-1])


def _padded(values: np.ndarray, size: int, mode: str) -> np.ndarray:
    missing = -values.shape[-1] % size
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, missing)], mode) if missing else values  # type: ignore[call-overload]


def _chunks(compiled: Compiled, model: Model, points: Points, size: int) -> Iterator[Placed]:
    for start in range(0, count_of(points), size):
        yield Placed(
            compiled, model, {name: _padded(row[start : start + size], size, "edge") for name, row in points.items()}
        )


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def values_at(compiled: Compiled, model: Model, theta: np.ndarray, points: Points, size: int = 0) -> np.ndarray:
    """[expressions, N], holding one chunk at a time."""
    count = count_of(points)
    chunks = _chunks(compiled, model, points, size or chunk_size(compiled, count))
    return np.hstack([np.zeros((len(compiled.local), 0)), *(chunk.values(theta) for chunk in chunks)])[:, :count]


class Batch:
    """Points that are used again and again."""

    def __init__(self, compiled: Compiled, model: Model, points: Points, size: int = 0) -> None:
        self.count = count_of(points)
        self.size = size or chunk_size(compiled, self.count)
        self._chunks = list(_chunks(compiled, model, points, self.size))

    def values(self, theta: np.ndarray) -> np.ndarray:
        """[expressions, N]"""
        return np.hstack([chunk.values(theta) for chunk in self._chunks])[:, : self.count]

    def split(self, values: np.ndarray) -> np.ndarray:
        """[chunks, expressions, size] from [expressions, N], with zeros for the padding."""
        return _padded(values, self.size, "constant").reshape(len(values), -1, self.size).swapaxes(0, 1)

    def joined(self, chunks: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        return np.hstack(list(chunks))[:, : self.count]

    def jacobians(self, theta: np.ndarray, factors: np.ndarray) -> Iterator[Panels]:
        """Blocks [parameters, size] in the order of `split`, for the values times `factors` [expressions, N]."""
        for chunk, part in zip(self._chunks, self.split(factors), strict=True):
            yield from chunk.jacobians(theta, part)

"""A network's shape, the layout of its flat parameter vector, and its first and grown weights."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

PANEL = 256


class Layer(NamedTuple):
    width: int
    activation: str  # "tanh", "sin", or "linear" for the output
    sources: tuple[int, ...]  # what it reads: 0 is the input, and k is the k-th layer


@dataclass(frozen=True)
class Network:
    inputs: int
    layers: tuple[Layer, ...]

    @classmethod
    def plain(cls, inputs: int, hidden: tuple[int, ...], outputs: int, activation: str = "tanh") -> "Network":
        layers = [Layer(width, activation, (number,)) for number, width in enumerate(hidden)]
        return cls(inputs, (*layers, Layer(outputs, "linear", (len(hidden),))))

    def is_sound(self) -> bool:
        """Whether each layer is of a known kind and reads only what comes before it."""
        return all(
            width > 0 and activation in ("tanh", "sin", "linear") and sources and set(sources) <= set(range(number + 1))
            for number, (width, activation, sources) in enumerate(self.layers)
        )

    def _reads(self) -> list[list[int]]:
        """For each layer, the width of each source, then one for the bias."""
        widths = [self.inputs, *(layer.width for layer in self.layers)]
        return [[*(widths[source] for source in layer.sources), 1] for layer in self.layers]

    def shapes(self) -> list[tuple[int, int]]:
        """For each layer, its units and the numbers that each holds."""
        return [(layer.width, sum(reads)) for layer, reads in zip(self.layers, self._reads(), strict=True)]

    @property
    def size(self) -> int:
        return sum(units * reads for units, reads in self.shapes())

    def unpack(self, theta: Any) -> list[list[Any]]:
        """Views of `theta` [size]: by layer, the weights [width, reads] from each source, then the bias [width, 1].

        The vector holds one unit after another, each with all its weights and then its bias.
        """
        arrays, start = [], 0
        for layer, reads in zip(self.layers, self._reads(), strict=True):
            matrix = theta[start : (start := start + layer.width * sum(reads))].reshape(layer.width, -1)
            arrays.append([matrix[:, left:right] for left, right in pairwise([0, *accumulate(reads)])])
        return arrays

    def panels(self) -> list[tuple[int, int, int, int]]:
        """The vector cut into runs of whole units, of a size that multiplies fast: (layer, first unit, end, size)."""
        panels = []
        for number, (layer, reads) in enumerate(zip(self.layers, self._reads(), strict=True)):
            count = min(layer.width, max(1, round(layer.width * sum(reads) / max(PANEL, self.size / 8))))
            cuts = [layer.width * k // count for k in range(count + 1)]
            panels += [(number, first, end, (end - first) * sum(reads)) for first, end in pairwise(cuts)]
        return panels

    def plain_weights(self, kind: str, rng: np.random.Generator) -> np.ndarray:
        """LeCun's or Glorot's normal weights, or the uniform ones of PyTorch's `Linear`.

        Glorot's have zero biases, as is usual. Every unit then bends at the origin, and training creeps out from there.
        """
        theta = np.zeros(self.size)
        for matrix, bias in self.unpack(theta):
            spread = (sum(matrix.shape) / 2 if kind == "glorot" else matrix.shape[1]) ** -0.5
            uniform = kind == "pytorch"
            matrix[:] = rng.uniform(-spread, spread, matrix.shape) if uniform else rng.normal(0, spread, matrix.shape)
            bias[:] = 0 if kind == "glorot" else rng.uniform(-spread, spread, bias.shape)
        return theta

    def widened(self, factor: float) -> "Network":
        hidden = [layer._replace(width=round(layer.width * factor)) for layer in self.layers[:-1]]
        return replace(self, layers=(*hidden, self.layers[-1]))

    def embed(self, smaller: "Network", learnt: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """Weights for the same function as `learnt`: new units start from `fresh`, and no old one reads them."""
        theta = fresh.copy()
        for new_layer, old_layer in zip(self.unpack(theta), smaller.unpack(learnt), strict=True):
            for new, old in zip(new_layer, old_layer, strict=True):
                new[: len(old)] = 0
                new[: len(old), : old.shape[1]] = old
        return theta

    def __str__(self) -> str:
        return ", ".join(f"{layer.width} {layer.activation}" for layer in self.layers[:-1])

"""The shape and the first weights of the networks that the solver chooses."""

import math
from collections.abc import Sequence

import numpy as np

from cwpinn.model.network import Layer, Network

OSCILLATING = 4.0  # a frequency, in an input that spans [-1, 1], from which sines pay
# By the number of coordinates, up to three.
HIDDEN = {1: (12, 12), 2: (12,) * 6, 3: (20, 20, 20)}
SINES = {1: 16, 2: 24, 3: 32}
MOST_SINES = 256
FIRST, INNER, OUTPUT = 1.5, 1.0, 0.1  # the gains of those layers' first weights


def choose_network(
    frequencies: Sequence[float], dimensions: int, outputs: int, layers: tuple[int, ...] | None, smooth: bool = False
) -> Network:
    """Tanh layers, with a layer of sines beside the first if the solution oscillates. `frequencies` are by input.

    The output also reads the inputs and the sines directly, so a plain wave or a known singularity costs one weight.
    """
    oscillates = max(frequencies) > OSCILLATING
    # Depth is what makes sharp fronts cheap. Waves have no use for it, and it lets a `smooth` field follow noise.
    hidden = layers or HIDDEN[min(dimensions, 3)][: 3 if smooth else 4 if oscillates else None]
    chain = list(Network.plain(len(frequencies), hidden, outputs).layers)
    chain[-1] = chain[-1]._replace(sources=(0, len(hidden)))
    if oscillates:
        sines = Layer(min(SINES[min(dimensions, 3)] + 16 * math.floor(max(frequencies) / 32), MOST_SINES), "sin", (0,))
        chain = [layer._replace(sources=tuple(source + bool(source) for source in layer.sources)) for layer in chain]
        for number in {1, len(chain) - 1}:
            chain[number] = chain[number]._replace(sources=(1, *chain[number].sources))
        chain.insert(0, sines)
    return Network(len(frequencies), tuple(chain))


def first_weights(network: Network, frequencies: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """Units that differ from each other across the whole region, and an output that starts small."""
    theta = np.zeros(network.size)
    for layer, (*weights, bias) in zip(network.layers, network.unpack(theta), strict=True):
        fan_in = sum(matrix.shape[1] for matrix in weights)
        if layer.activation == "sin":
            strata = rng.permuted(np.tile(np.arange(layer.width), (fan_in, 1)), axis=1).T
            spread = 2 * (strata + rng.random(strata.shape)) / layer.width - 1
            weights[0][:] = spread * np.maximum(1.2 * np.array(frequencies), 1.0)
            bias[:] = rng.uniform(-np.pi, np.pi, bias.shape)
            continue
        gain = OUTPUT if layer.activation == "linear" else FIRST if layer.sources == (0,) else INNER
        for matrix in weights:
            matrix[:] = rng.normal(0, gain / np.sqrt(fan_in), matrix.shape)
        bias[:] = rng.normal(0, gain / 3, bias.shape)
    return theta

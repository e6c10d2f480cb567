"""The time of a cwpinn step if its matrix products ran at the best rate of the machine, and all else were free."""

import timeit
from functools import cache
from itertools import pairwise

import numpy as np
from cases import CASES, PRECISIONS

CHANNELS = {"heat": 3, "burgers": 3}  # the arrays that cwpinn carries through each layer
# One forward pass and two for the gradient; CWP adds a forward pass for each of four neighbours.
PASSES = {"uniform": 3, "cwp": 3 + 4}


@cache
def matmul_rate(precision: str, size: int = 2048) -> float:
    """The most operations per millisecond that NumPy or JAX reaches on large square matrices."""
    import jax

    with jax.enable_x64(True):
        matrix = np.random.default_rng(0).random((size, size), dtype=precision)
        on_device = jax.device_put(matrix)
        products = [lambda: (on_device @ on_device).block_until_ready(), lambda: matrix @ matrix]
        return 2e-3 * size**3 / min(min(timeit.repeat(product, number=1, repeat=5)) for product in products)


def floor_ms(problem: str, optimizer: str, method: str) -> float | None:
    case = CASES[problem].sized_for(optimizer)
    weights = sum(inputs * outputs for inputs, outputs in pairwise(case.sizes))
    if optimizer == "gauss-newton":  # one triangle of the normal equations, and its Cholesky factor
        parameters, rows = weights + sum(case.sizes[1:]), len(case.fields) * case.points
        operations = (rows + case.held * case.boundary_points) * parameters**2 + parameters**3 / 3
    elif optimizer == "adam" and problem in CHANNELS and method in PASSES:
        operations = 2 * weights * case.points * CHANNELS[problem] * PASSES[method]
    else:
        return None
    return operations / matmul_rate(PRECISIONS[optimizer])

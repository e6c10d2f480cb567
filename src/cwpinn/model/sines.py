"""Sine and cosine as polynomials. On a CPU, XLA calls its own one number at a time, which is 20 to 30 times slower."""

import math

import jax
import jax.numpy as jnp
from jax import Array

TERMS = {4: 7, 8: 11}  # of each Taylor series, by the bytes of a number: enough to reach rounding at a quarter turn


@jax.custom_jvp
def sin_and_cos(z: Array) -> tuple[Array, Array]:
    """Their error is of the size of the rounding in z itself."""
    half_turns = z * (1 / math.pi)
    whole = jnp.floor(half_turns + 0.5)
    rest, sign = half_turns - whole, 1 - 2 * (whole - 2 * jnp.floor(whole * 0.5))

    def series(first: int) -> Array:
        total = jnp.zeros_like(z)
        for k in reversed(range(TERMS[z.dtype.itemsize])):
            total = total * (rest * rest) + (-1) ** k * math.pi ** (2 * k + first) / math.factorial(2 * k + first)
        return sign * total

    return rest * series(1), series(0)


@sin_and_cos.defjvp
def _change(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    sin, cos = sin_and_cos(*primals)
    return (sin, cos), (cos * tangents[0], -sin * tangents[0])

import jax
import numpy as np
import pytest

from cwpinn.model.sines import sin_and_cos


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_values_and_slopes_are_numpys_to_the_rounding_of_the_argument(precision):
    spread = np.random.default_rng(0).standard_normal((5, 2000)) * np.logspace(-3, 5, 5)[:, None]
    z = np.append(spread, np.arange(-40, 41) * np.pi / 4).astype(precision)
    with jax.enable_x64(True):
        values, slopes = jax.jit(lambda z: jax.jvp(sin_and_cos, (z,), (z**0,)))(z)
    sin, cos = np.sin(z.astype(float)), np.cos(z.astype(float))
    for found, true in zip((*values, *slopes), (sin, cos, cos, -sin), strict=True):
        assert found.dtype == precision
        assert (np.abs(np.asarray(found) - true) < 2 * np.finfo(precision).eps * (1 + np.abs(z))).all()

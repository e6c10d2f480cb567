import numpy as np

from cwpinn.solution import solution


def test_blocks_keep_each_value_at_its_point(made, monkeypatch):
    monkeypatch.setattr(solution, "BLOCK", 100)
    marched = made({"u": "x + t", "v": "x*t"}, windows=2, domain={"x": (0, 1), "t": (0, 1)})
    x, t = np.random.default_rng(0).uniform(0, 1.1, (2, 1000))
    found, blank = marched(x=x, t=t), np.where((x <= 1) & (t <= 1), 0, np.nan)
    np.testing.assert_allclose([found["u"], found["v"]], [x + t + blank, x * t + blank])

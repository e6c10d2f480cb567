"""The paths that only large inputs and accelerators take, forced at small sizes and held to the plain ones."""

import re

import jax
import numpy as np
import pytest

import cwpinn
from cwpinn.devices import job
from cwpinn.devices.hardware import Hardware
from cwpinn.devices.sharding import ONE, Devices
from cwpinn.plan.memory import MOST_ACTIVATIONS
from cwpinn.plan.recipe import choose_recipe
from cwpinn.residuals import traced
from cwpinn.solver import data_fit
from cwpinn.training import gram, loops

HEAT = {
    "fields": ["u"],
    "domain": {"x": [0, 1], "t": [0, 1]},
    "parameters": {"k": 0.13},
    "equations": ["u_t = k*u_xx"],
    "conditions": ["u = sin(pi*x) at t = 0", "u = 0 on boundary"],
    "exact": {"u": "exp(-k*pi^2*t)*sin(pi*x)"},
}
ADAM = {"optimizer": "adam", "precision": "float64", "layers": [6], "points": 101, "steps": 20, "eta": 0.1}
EARLIEST = loops._earliest


def heat(**training):
    return cwpinn.Problem(**HEAT, training=training)


def theta_of(problem):
    return cwpinn.solve(problem).pieces[0].theta


@pytest.fixture
def programs(monkeypatch):
    """The text of each loop that a run asks for."""
    texts = []
    monkeypatch.setattr(loops, "_earliest", lambda program: texts.append(program.text) or EARLIEST(program))
    return texts


def test_chunks_do_not_change_a_step(monkeypatch, programs):
    whole = theta_of(heat(**ADAM))
    monkeypatch.setitem(MOST_ACTIVATIONS, False, 1000)
    monkeypatch.setattr(traced, "CACHED", 200)
    assert theta_of(heat(**ADAM)) == pytest.approx(whole, abs=1e-10)
    assert programs[0] != programs[1]


def test_other_values_reuse_a_loop_and_get_their_own_result(programs):
    other = heat(**ADAM).with_entries({"parameters.k": 0.21})
    first, reused = theta_of(heat(**ADAM)), theta_of(other)
    assert programs[0] == programs[1]
    EARLIEST.cache_clear()
    assert np.array_equal(reused, theta_of(other))
    assert not np.allclose(reused, first)


def test_loops_that_read_different_arguments_are_not_mixed_up():
    a, b = np.ones(2, np.float32), np.zeros(2, np.float32)
    assert loops.Loop(lambda a, b: 2 * a)(a, b).tolist() == [2, 2]
    assert loops.Loop(lambda a, b: 2 * b)(a, b).tolist() == [0, 0]


@pytest.mark.parametrize("training", [{"method": "la"}, {"optimizer": "soap"}, {"optimizer": "lbfgs"}])
def test_float32_products_ask_for_full_precision(programs, training):
    cwpinn.solve(heat(**ADAM | {"precision": "float32", "steps": 1} | training))
    products = re.findall(r"stablehlo\.dot_general.*", programs[0])
    assert products and all("HIGHEST, HIGHEST" in line for line in products)


@pytest.mark.parametrize("most_turned", [0, 2**24])
def test_the_tiles_make_the_whole_product(monkeypatch, most_turned):
    monkeypatch.setattr(gram, "MOST_TURNED", most_turned)
    whole = np.random.default_rng(0).standard_normal((501, 400))
    blocks = [np.split(half, [7, 300]) for half in np.split(whole, 2, axis=1)]
    with jax.enable_x64(True):
        found = gram.gram(ONE, blocks), gram.transposed_gram(ONE, blocks)
    for triangle, expected in zip(found, (whole @ whole.T, whole.T @ whole), strict=True):
        assert len(triangle) > 1
        assert np.triu(gram.upper_matrix(triangle, np)) == pytest.approx(np.triu(expected), abs=1e-10)


def test_soap_is_chosen_for_large_networks_and_beats_adam():
    assert choose_recipe(heat(layers=[128] * 4)).optimizer == "soap"
    errors = {
        name: cwpinn.solve(heat(optimizer=name, layers=[16, 16], points=256, steps=1500)).error["u"]["rel_l2"]
        for name in ("soap", "adam")
    }
    assert errors["soap"] < min(errors["adam"] / 3, 1e-3)


def test_formulas_that_overflow_in_float32_are_trained_and_resumed_in_float64(tmp_path):
    keys = HEAT | {"equations": ["u_t = k*u_xx + exp(200*x)/(1 + exp(200*x))"]}
    for steps in (2, 4):
        problem = cwpinn.Problem(**keys, training={"optimizer": "adam", "layers": [4], "points": 64, "steps": steps})
        solution = cwpinn.solve(problem, out=tmp_path, resume=True)
        assert (solution.status, solution.result["plan"]["optimizer"]) == ("finished", "adam, float64")
    with pytest.raises(cwpinn.InputError, match="too large for float32"):
        cwpinn.solve(problem.with_entries({"training.precision": "float32"}))


def test_the_defaults_for_an_accelerator_are_larger_and_solve(monkeypatch):
    small = cwpinn.solve(heat(steps=0)).pieces[0].model.size
    monkeypatch.setattr(job, "find_hardware", lambda: Hardware(accelerated=True, description="pretended"))
    monkeypatch.setattr(Devices, "accelerated", True)
    solution = cwpinn.solve(heat(points=2000, steps=6))
    assert solution.pieces[0].model.size > 2 * small
    assert solution.error["u"]["rel_l2"] < 1e-2


def test_a_fit_that_began_on_a_sample_ends_as_least_squares_on_all_rows(monkeypatch):
    from scipy.optimize import curve_fit

    monkeypatch.setattr(data_fit, "TRIAL_ROWS", 64)
    rng = np.random.default_rng(0)
    t = np.linspace(0, 2, 3000)
    u = rng.normal(np.exp(-1.5 * t), 0.02)
    problem = cwpinn.Problem(
        fields=["u"],
        domain={"t": [0, 2]},
        equations=["u_t = -k*u"],
        conditions=["u = 1 at t = 0"],
        unknowns={"k": {"guess": 1}},
        data=[{"table": {"t": t, "u": u}}],
    )
    solution = cwpinn.solve(problem)
    (k,), ((variance,),) = curve_fit(lambda t, k: np.exp(-k * t), t, u)
    assert solution.status == "converged"
    assert solution.unknowns["k"]["value"] == pytest.approx(k, abs=0.3 * variance**0.5)
    assert solution.unknowns["k"]["std"] == pytest.approx(variance**0.5, rel=0.05)

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats

import cwpinn
from cwpinn.methods.catalogue import method_of
from cwpinn.methods.convolution import ball_offsets, moved_points, smoothed, updated_weights
from cwpinn.methods.weightings import Convolution, LossAttention, Magnitudes, ResidualAttention, SelfAdaptive, Weighting
from cwpinn.plan.recipe import choose_recipe

# Three points with two neighbours each. The second neighbour of the last point fell outside.
OWN = np.array([1.0, 2.0, 6.0])
AROUND = np.array([[2.0, 1.0, 4.0], [3.0, 6.0, np.nan]])
INSIDE = np.array([[True, True, True], [True, True, False]])
FOUND = Magnitudes(OWN, AROUND, INSIDE)


def stepped(weighting, *founds):
    state = weighting.init(len(founds[0].own), np.random.default_rng(0))
    for found in founds:
        state = weighting.update(state, found)
    return state


def test_equations_20_and_22_on_a_worked_case():
    assert smoothed(OWN, AROUND, INSIDE) == pytest.approx([2, 3, 5])
    assert stepped(Convolution(2, eta=0.1), FOUND)["weights"] == pytest.approx([0.32, 0.33, 0.35])
    assert stepped(Convolution(2, eta=0.1), FOUND, FOUND)["weights"] == pytest.approx([0.308, 0.327, 0.365])


def test_power_two_averages_the_squares():
    assert stepped(Convolution(2, eta=1, power=2), FOUND)["weights"] == pytest.approx(np.array([14, 41, 78]) / 133)


def test_weights_sum_to_one_at_any_scale_of_residual():
    rng, weights = np.random.default_rng(0), np.full(50, 1 / 50)
    for scale in [0.0, *10.0 ** rng.uniform(-30, 30, 200)]:
        weights = updated_weights(weights, scale * rng.random(50), 0.05)
        assert weights.sum() == pytest.approx(1, abs=1e-12) and weights.min() > 0


def test_the_move_takes_the_highest_residual_inside():
    points, neighbours = np.array([[0.0], [1], [2]]), np.array([[[0.1], [1.1], [2.1]], [[0.2], [1.2], [2.2]]])
    around = np.array([[3.0, 1.0, 4.0], [2.0, 6.0, 99.0]])
    assert moved_points(points, neighbours, OWN, around, INSIDE)[:, 0] == pytest.approx([0.1, 1.2, 2])


@pytest.mark.parametrize("dimensions", [1, 2, 3, 6])
def test_offsets_are_uniform_in_the_ball(dimensions):
    offsets = ball_offsets((20_000,), dimensions, np.random.default_rng(0))
    lengths, half = np.linalg.norm(offsets, axis=1), (dimensions + 1) / 2
    assert lengths.max() <= 1
    assert stats.kstest(lengths**dimensions, "uniform").pvalue > 1e-3
    # The shadow of a uniform ball on any axis has the density (1 - x^2)^((d - 1)/2).
    for axis in (np.eye(dimensions)[0], np.full(dimensions, dimensions**-0.5)):
        assert stats.kstest(offsets @ axis, stats.beta(half, half, -1, 2).cdf).pvalue > 1e-3


def test_rba_follows_equation_21_in_both_of_its_forms():
    first, second = Magnitudes(np.array([1.0, 4.0])), Magnitudes(np.array([2.0, 1.0]))
    linear = np.array([0.999 * 0.0025 + 0.01, 0.999 * 0.01 + 0.005])
    assert stepped(ResidualAttention(), first, second)["weights"] == pytest.approx(linear / 2)
    squared = np.array([0.999 * 0.00025 + 0.001, 0.999 * 0.001 + 0.0005]) ** 2
    assert stepped(ResidualAttention(power=2), first, second)["weights"] == pytest.approx(squared / 2)


def test_sa_takes_two_steps_of_adam_uphill():
    start, later = np.random.default_rng(0).random(3), np.array([3.0, 0.5, 1.0])
    once = start + 5e-3  # Adam's first step is its rate
    slopes = 2 * start * OWN**2 / 3, 2 * once * later**2 / 3
    mean = (0.9 * slopes[0] + slopes[1]) / 1.9
    square = (0.999 * slopes[0] ** 2 + slopes[1] ** 2) / 1.999
    twice = once + 5e-3 * mean / np.sqrt(square)
    assert stepped(SelfAdaptive(), FOUND, Magnitudes(later))["weights"] == pytest.approx(
        twice**2 / (twice @ twice), rel=1e-5
    )


def test_la_takes_a_step_of_adam_uphill():
    weighting, squares = LossAttention(), OWN**2
    state = weighting.init(3, np.random.default_rng(0))
    into, hidden_bias, out_of, bias = state["parameters"]
    hidden, back = into @ squares / 3 + hidden_bias, out_of @ squares
    assert hidden @ out_of + bias == pytest.approx(1, abs=0.02)
    # Each parameter moves by the rate, along the sign of its slope.
    out_of, bias = out_of + 1e-3 * np.sign(hidden)[:, None], bias + 1e-3
    hidden = hidden + 1e-3 * np.sign(back) * (squares.mean() + 1)
    weights = hidden @ out_of + bias
    assert weighting.update(state, FOUND)["weights"] == pytest.approx(weights / weights.sum(), rel=1e-5)


@pytest.mark.parametrize(
    "weighting", [Weighting(), Convolution(2), ResidualAttention(), SelfAdaptive(), LossAttention()], ids=repr
)
def test_an_update_is_the_same_under_jit(weighting):
    state = weighting.init(3, np.random.default_rng(0))
    traced = jax.jit(weighting.update)(state, FOUND)
    assert jax.tree.structure(traced) == jax.tree.structure(state)
    assert np.asarray(traced["weights"]) == pytest.approx(np.asarray(weighting.update(state, FOUND)["weights"]), 1e-5)


@pytest.fixture(scope="module")
def recipe():
    keys = {"fields": ["u"], "domain": {"t": (0, 1)}, "equations": ["u_t = -u"], "conditions": ["u = 1 at t = 0"]}
    return choose_recipe(cwpinn.Problem(**keys, training={"automatic": False}))


@pytest.mark.parametrize("method", ["cw", "rba", "sa"])
def test_one_update_for_ten_steps_equals_ten_updates(recipe, method):
    each, tenth = (method_of(replace(recipe, method=method), steps).weighting for steps in (1, 10))
    expected = np.asarray(stepped(each, *[FOUND] * 10)["weights"])
    assert np.asarray(stepped(tenth, FOUND)["weights"]) == pytest.approx(expected, rel=0.05 if method == "sa" else 1e-9)


def test_rba_refuses_weights_that_stay_zero(recipe):
    with pytest.raises(cwpinn.InputError, match="training.eta"):
        method_of(replace(recipe, method="rba", eta=0.0), 1)

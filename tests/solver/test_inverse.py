"""Fits to measurements, against SciPy's least squares on closed forms."""

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.stats import multivariate_normal

import cwpinn
from cwpinn.estimate.statistics import likeliest_multiple
from cwpinn.paper.experiments import PROBLEMS
from cwpinn.plan.open_sides import slope_terms
from cwpinn.plan.recipe import choose_recipe

TIMES = np.linspace(0.1, 4, 40)


def decay(values, equation="c_t = -k*c", unknowns=None, **entry):
    return cwpinn.solve(
        cwpinn.Problem(
            fields=["c"],
            domain={"t": (0, 4)},
            unknowns=unknowns or {"k": {"guess": 8, "min": 0}, "c0": {"guess": 20}},
            equations=[equation],
            conditions=["c = c0 at t = 0" if not unknowns else "c = 200 at t = 0"],
            data=[{"table": {"t": TIMES, "c": values} | entry.pop("further", {})} | entry],
        )
    )


def noisy(values, noise=2.0):
    return np.random.default_rng(0).normal(values, noise)


@pytest.mark.parametrize("stated", [False, True])
def test_constants_and_their_deviations_are_those_of_least_squares(stated):
    noise = np.linspace(1, 5, 40) if stated else 2.0
    values = noisy(200 * np.exp(-0.8 * TIMES), noise)
    solution = decay(values, **({"further": {"sigma": noise}, "noise": "sigma"} if stated else {}))
    best, covariance = curve_fit(
        lambda t, k, c0: c0 * np.exp(-k * t), TIMES, values, (1, 100), noise if stated else None, stated
    )
    assert solution.status == "converged"
    for found, value, deviation in zip(solution.unknowns.values(), best, np.sqrt(covariance.diagonal()), strict=True):
        assert found["value"] == pytest.approx(value, abs=0.2 * deviation)
        assert found["std"] == pytest.approx(deviation, rel=0.05) and found["identifiable"]
    assert stated or solution.result["noise"]["c"] == pytest.approx(2.0, rel=0.3)


def test_data_without_noise_gives_the_constants_to_the_tolerance():
    solution = decay(200 * np.exp(-0.8 * TIMES))
    assert solution.status == "converged"
    assert [one["value"] for one in solution.unknowns.values()] == pytest.approx([0.8, 200], rel=2e-4)


def test_constants_that_act_only_together_are_reported():
    solution = decay(noisy(200 * np.exp(-0.8 * TIMES)), "c_t = -a*b*c", {"a": {"guess": 1}, "b": {"guess": 2}})
    a, b = solution.unknowns.values()
    assert not a["identifiable"] and not b["identifiable"] and "cannot tell a, b apart" in solution.result["message"]
    assert a["value"] * b["value"] == pytest.approx(0.8, rel=0.02)


@pytest.mark.parametrize("entry", [{}, {"noise": 2.0}])
def test_a_model_that_cannot_fit_its_data_is_not_converged(entry):
    solution = decay(noisy(200 * np.exp(-0.8 * TIMES) + 25 * np.sin(3 * TIMES)), **entry)
    assert solution.status == "not_converged" and "does not fit the data" in solution.result["message"]


def test_an_unknown_field_does_not_follow_the_noise():
    x = np.linspace(0.02, 0.98, 60)
    problem = cwpinn.Problem(
        fields=["u", "f"],
        domain={"x": (0, 1)},
        equations=["-u_xx = f"],
        conditions=["u = 0 on boundary"],
        data=[{"table": {"x": x, "u": noisy(np.sin(np.pi * x), 0.01)}}],
        exact={"u": "sin(pi*x)", "f": "pi^2*sin(pi*x)"},
    )
    solution = cwpinn.solve(problem, time_limit=120)
    # Twice differencing the data would give an error of about 10.
    assert solution.error["f"]["rel_l2"] < 0.15 and solution.error["u"]["rel_l2"] < 0.007


def test_an_unknown_field_does_not_bend_to_hide_the_error_of_the_networks():
    """With `u` known on the boundary, 60 values with a noise of 2% of its size give it to well under 1%."""
    conditions = ["a = 1/d on boundary", "u = 0 on boundary"]
    problem = cwpinn.load_problem(PROBLEMS / "poisson.toml", {"conditions": conditions, "training": None})
    solution = cwpinn.solve(problem, time_limit=60)
    assert solution.status == "converged"
    assert solution.error["u"]["rel_l2"] < 6e-3
    assert all(solution.error[name]["rel_l2"] < 3 * solution.estimated_error[name] for name in "ua")


def test_an_unknown_delay_is_found():
    # For y' = -y(t - tau) with y = 1 in the past, y = 1 - t + (t - tau)^2 / 2 up to t = 2 tau.
    t = np.linspace(0.05, 1.5, 30)
    problem = cwpinn.Problem(
        fields=["y"],
        domain={"t": (0, 1.5)},
        unknowns={"tau": {"guess": 0.4, "min": 0}},
        equations=["y_t = -y(t = t - tau)"],
        conditions=["y = 1 at t <= 0"],
        data=[{"table": {"t": t, "y": noisy(1 - t + np.maximum(t - 0.8, 0) ** 2 / 2, 1e-3)}}],
    )
    assert cwpinn.solve(problem, time_limit=30).unknowns["tau"]["value"] == pytest.approx(0.8, abs=0.003)


@pytest.mark.parametrize(("roughness", "start"), [(0.1, 1e-2), (0.1, 1e3), (3.0, 1e-2), (3.0, 1.0)])
def test_a_penalty_gets_the_strength_that_makes_the_data_most_probable(roughness, start):
    rng = np.random.default_rng(0)
    design, penalty = rng.standard_normal((30, 12)), np.eye(12)[:8]
    data = design @ (rng.standard_normal(12) * np.repeat([roughness, 5], [8, 4])) + rng.standard_normal(30)
    centre = np.full(12, 0.05)  # of the other prior, whose precision is 0.01

    def before(strength):
        covariance = np.linalg.inv(0.01 * np.eye(12) + strength * penalty.T @ penalty)
        return covariance @ centre * 0.01, covariance

    def probability(strength):
        mean, covariance = before(strength)
        return multivariate_normal.logpdf(data, design @ mean, design @ covariance @ design.T + np.eye(30))

    rows = np.vstack([design, start**0.5 * penalty])
    covariance = np.linalg.inv(rows.T @ rows + 0.01 * np.eye(12))
    means = rows @ covariance @ (design.T @ data + 0.01 * centre) - np.append(data, np.zeros(8))
    found = start * likeliest_multiple(means, rows @ covariance @ rows.T, 30)
    assert probability(found) > max(map(probability, np.logspace(-3, 6, 200))) - 0.3


def membrane(twist):
    """On a disc, with nothing said of its rim."""
    rng = np.random.default_rng(0)
    radius, angle = np.sqrt(rng.uniform(0, 0.9, 40)), rng.uniform(0, 2 * np.pi, 40)
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    return cwpinn.Problem(
        fields=["u"],
        domain={"x": (-1, 1), "y": (-1, 1)},
        shapes={"disc": {"center": [0, 0], "radius": 1}},
        region="disc",
        equations=["laplace(u) = -4"],
        data=[{"table": {"x": x, "y": y, "u": noisy(1 - x**2 - y**2 + twist * x * y, 0.01)}}],
        exact={"u": f"1 - x^2 - y^2 + {twist}*x*y"},
    )


@pytest.mark.parametrize(("twist", "most"), [(0, 3e-3), (0.5, 1.5e-2)])
def test_values_on_an_open_side_are_kept_level_only_if_the_data_agrees(twist, most):
    solution = cwpinn.solve(membrane(twist), time_limit=60)
    assert solution.status == "converged"
    assert solution.error["u"]["rel_l2"] < min(most, 3 * solution.estimated_error["u"])


def test_slopes_are_taken_along_the_sides_that_lack_a_condition():
    problem = cwpinn.Problem(
        fields=["u"],
        domain={"x": (0, 2), "t": (0, 50)},
        equations=["u_t = u_xx"],
        conditions=["u_x = 0 at x = 0"],
        data=[{"table": {"x": np.ones(40), "t": TIMES, "u": TIMES}}],
    )
    (term,) = slope_terms(problem, choose_recipe(problem))
    points = term.draw(0, None)
    wall = points["x"] == 2
    assert wall.mean() == 0.5 and (points["t"][~wall] == 0).all()
    assert np.abs(points["given(0)"]) == pytest.approx(2 * ~wall)
    assert np.abs(points["given(1)"]) == pytest.approx(50 * wall)
    closed = problem.with_entries({"conditions": ["u_x = 0 on boundary", "u = 0 at t = 0"]})
    assert not slope_terms(closed, choose_recipe(closed))


@pytest.mark.parametrize("count", [2, 3])
def test_values_too_few_to_decide_a_field_do_not_look_like_certainty(count):
    x, y = np.random.default_rng(7).random((2, count))
    problem = cwpinn.Problem(
        fields=["u"],
        domain={"x": (0, 1), "y": (0, 1)},
        equations=["laplace(u) = 0"],
        data=[{"table": {"x": x, "y": y, "u": x * y}}],
        exact={"u": "x*y"},
    )
    solution = cwpinn.solve(problem, time_limit=30)
    assert solution.error["u"]["rel_l2"] > 0.1 and solution.estimated_error["u"] > 0.01

"""What the solver reads from a problem before it trains, against values worked out by hand."""

import math

import jax
import numpy as np
import pytest

from cwpinn import InputError, Problem
from cwpinn.geometry import Place
from cwpinn.plan.recipe import choose_recipe
from cwpinn.plan.stage import plan_stage
from cwpinn.plan.survey import Survey
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import jet
from cwpinn.solution.piece import Piece

STRIP = {"x": (0, 1), "t": (0, 1)}
SQUARE = {"x": (0, 1), "y": (0, 1)}


def problem(domain, equation, *conditions, **keys):
    return Problem(**{"fields": ["u"], "domain": domain, "equations": [equation], "conditions": conditions} | keys)


def stage_of(problem):
    survey = Survey(problem, problem.domain)
    return plan_stage(survey, choose_recipe(problem), survey.foresee())


def untrained(problem, expression, **points):
    """The expression for a model with large random weights."""
    stage = stage_of(problem)
    piece = Piece(stage.domain, stage.model, np.random.default_rng(0).normal(size=stage.model.size))
    points = dict(zip(points, np.broadcast_arrays(*(np.atleast_1d(1.0 * v) for v in points.values())), strict=True))
    return piece.values([problem.parse(expression)], points)[0]


ALONG = np.linspace(0, 1, 9)


def test_values_and_velocities_hold_before_training():
    wave = problem(
        STRIP, "u_tt = u_xx", "u = x^3 at t = 0", "u_t = 2*x at t = 0", "u = t^2 at x = 0", "u = 1 + sin(2*t) at x = 1"
    )
    assert len(stage_of(wave).terms) == 1
    assert untrained(wave, "u", x=ALONG, t=0) == pytest.approx(ALONG**3, abs=1e-13)
    assert untrained(wave, "u_t", x=ALONG, t=0) == pytest.approx(2 * ALONG, abs=1e-13)
    assert untrained(wave, "u", x=1, t=ALONG) == pytest.approx(1 + np.sin(2 * ALONG), abs=1e-13)
    assert abs(untrained(wave, "u - x^3", x=0.5, t=0.5)) > 0.01


def test_periodicity_holds_for_every_derivative_before_training():
    ring = problem({"x": (1, 4), "t": (0, 1)}, "u_t + u_xxx = 0", "u = cos(2*pi*x/3) at t = 0", "periodic in x")
    for name in ("u", "u_x", "u_xx"):
        assert untrained(ring, name, x=1, t=ALONG) == pytest.approx(untrained(ring, name, x=4, t=ALONG), abs=1e-10)


def test_the_blend_reads_a_boundary_formula_on_the_boundary_only():
    plate = problem(SQUARE, "laplace(u) = 0", "u = log((x - 0.5)^2 + (y - 0.5)^2) on boundary")
    assert np.isfinite(untrained(plate, "u", x=0.5, y=0.5))
    assert untrained(plate, "u", x=ALONG, y=1) == pytest.approx(np.log((ALONG - 0.5) ** 2 + 0.25), abs=1e-13)


def test_a_kinked_initial_value_is_not_frozen_into_the_ansatz():
    stage = stage_of(problem(STRIP, "u_t = u_xx", "u = min(x, 1 - x) at t = 0", "u = 0 on boundary"))
    assert stage.built_in == ("u = 0 on boundary",)
    assert stage.singularities == ("a layer of u from x = 0.5",)


def test_a_users_ansatz_removes_only_the_conditions_that_it_meets():
    training = {"automatic": False, "ansatz": {"u": "t*(x - 1)^2*net - sin(pi*x)"}}
    keys = ({"x": (-1, 1), "t": (0, 1)}, "u_t = u_xx", "u = -sin(pi*x) at t = 0", "u = 0 on boundary")
    stage = stage_of(problem(*keys, training=training))
    assert [term.name for term in stage.terms] == ["equations", "u = 0 on boundary"]


def test_without_automatic_the_network_is_plain_and_reads_raw_coordinates():
    stage = stage_of(problem({"x": (0, 50)}, "u_xx = u", "u = 7 on boundary", training={"automatic": False}))
    (head,) = stage.model.heads
    assert (str(head.features), str(head.network)) == ("(x,)", "80 tanh, 80 tanh, 80 tanh, 80 tanh")
    assert (str(stage.model.ansatz["u"]), len(stage.terms)) == ("net()", 2)


def test_a_plain_network_of_sines():
    training = {"automatic": False, "activation": "sin", "layers": [1]}
    stage = stage_of(problem({"x": (0, 1)}, "u_xx = u", "u = 7 on boundary", training=training))
    x = np.linspace(0, 1, 5)
    found = Piece(stage.domain, stage.model, np.array([3.0, 0.5, 2.0, -1.0])).values([jet("u", "xx")], {"x": x})
    assert found[0] == pytest.approx(-18 * np.sin(3 * x + 0.5))


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        (problem(STRIP, "u_tt = 9*u_xx", "u = sin(4*pi*x) at t = 0", "u_t = 0 at t = 0", "u = 0 on boundary"), (4, 12)),
        (problem(STRIP, "u_t + 40*u_x = 0", "u = sin(2*pi*x) at t = 0", "periodic in x"), (2, 80)),
        (problem(SQUARE, "laplace(u) + (6.5*pi)^2*u = 1", "u = 0 on boundary"), (6.5, 6.5)),
    ],
)
def test_frequencies_follow_the_dispersion_relation(stated, expected):
    assert list(stage_of(stated).scales.frequencies.values()) == pytest.approx([math.pi * k for k in expected])


def test_a_field_that_no_value_is_given_for_takes_its_size_from_its_source():
    beam = problem({"x": (0, 4)}, "2e6*u_xxxx = 5000", "u = 0 on boundary", "u_x = 0 on boundary")
    sag = 5000 * 4**4 / (384 * 2e6)
    assert sag < stage_of(beam).scales.sizes["u"] < 30 * sag


@pytest.mark.parametrize(
    "source", ["exp(-((x - 0.31)^2 + (y - 0.7)^2)/1e-10)", "1 if (x - 0.31)^2 + (y - 0.7)^2 < 1e-10 else 0"]
)
def test_points_reach_a_source_that_even_sampling_would_miss(source):
    heated = problem(SQUARE, f"laplace(u) = ({source})", "u = 0 on boundary")
    points = stage_of(heated).terms[0].draw(2048, np.random.default_rng(1))
    assert (evaluate(heated.parse(source), points) > 0.1).sum() > 20
    even = heated.domain.sample(Place(), 2048, np.random.default_rng(1))
    assert not (evaluate(heated.parse(source), even) > 0.1).any()


def test_a_corners_inputs_have_no_branch_cut_inside_a_region_with_a_square_hole():
    shapes = {"hole": {"box": [[0.4, 0.4], [0.6, 0.6]]}}
    stage = stage_of(problem(SQUARE, "laplace(u) = 1", "u = 0 on boundary", shapes=shapes, region="domain - hole"))
    assert len(stage.singularities) == 4
    angle = np.linspace(0, 2 * np.pi, 4000)
    circle = {"x": 0.5 + 0.3 * np.cos(angle), "y": 0.5 + 0.3 * np.sin(angle)}
    for feature in stage.model.heads[0].features:
        assert np.abs(np.diff(evaluate(feature, circle))).max() < 0.01


def test_an_open_outlet_gets_a_condition_and_a_closed_box_does_not():
    def conditions(*stated):
        flow = Problem(
            fields=["u", "v", "p"],
            domain=SQUARE,
            equations=["p_x = laplace(u)", "p_y = laplace(v)", "u_x + v_y = 0"],
            conditions=stated,
        )
        return [one.text for one in Survey(flow, flow.domain).conditions if one.text not in stated]

    open_end = ("u = y*(1 - y) on boundary where x < 1", "v = 0 on boundary where x < 1", "p = 0 at x = 1")
    assert conditions(*open_end) == ["v_x = 0 at x = 1 (assumed)"]
    assert conditions("u = y*(1 - y) on boundary", "v = 0 on boundary") == []


def test_windows_are_refused_where_the_future_needs_more_than_the_present():
    delayed = problem({"t": (0, 5)}, "u_t = -u(t = t - 1)", "u = 1 at t = 0", training={"windows": 3})
    with pytest.raises(InputError, match="cannot be marched"):
        choose_recipe(delayed)


def test_planning_leaves_jax_in_float32():
    untrained(problem({"x": (0, 1)}, "u_x = u", "u = 1 at x = 0"), "u", x=0.5)
    assert not jax.config.jax_enable_x64

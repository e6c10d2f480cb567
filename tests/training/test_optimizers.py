"""The optimisers' steps against dense linear algebra and a plainly written training loop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import cwpinn
from cwpinn.plan.recipe import choose_recipe
from cwpinn.plan.sizes import Size
from cwpinn.plan.stage import plan_stage
from cwpinn.plan.survey import Survey
from cwpinn.training import normal_equations
from cwpinn.training.adam import staircase
from cwpinn.training.normal_equations import NormalEquations
from cwpinn.training.objective import residuals
from cwpinn.training.trainer import Trainer

POISSON = {
    "fields": ["u"],
    "domain": {"x": (0, 1)},
    "equations": ["u_xx - u^3 = -sin(3*x)^3 - 9*sin(3*x)"],
    "conditions": ["u = 0 at x = 0", "u_x = 3*cos(3) at x = 1"],
    "exact": {"u": "sin(3*x)"},
}


def trainer_of(points, **training):
    problem = cwpinn.Problem(**POISSON, training=training)
    recipe, survey = choose_recipe(problem), Survey(problem, problem.domain)
    return Trainer(plan_stage(survey, recipe, survey.foresee()), recipe, (0,), Size(1.0, points, 4))


@pytest.mark.parametrize(("points", "kept"), [(200, 2**27), (200, 0), (4, 2**27)], ids=["primal", "streamed", "dual"])
def test_the_damped_step_solves_the_dense_normal_equations(points, kept, monkeypatch):
    monkeypatch.setattr(normal_equations, "MOST_KEPT", kept)
    with jax.enable_x64(True):
        trainer = trainer_of(points, layers=[5, 5])
        theta, groups = trainer.state.theta, trainer.objective.groups(trainer.state.cloud.points, np.ones(1))
        rows = residuals(groups, theta)
        jacobian = (
            np.array([residuals(groups, theta + h) - residuals(groups, theta - h) for h in 1e-6 * np.eye(len(theta))]).T
            / 2e-6
        )
        step = NormalEquations(groups, theta).corrector(0.01)(np.zeros_like(theta), rows)
    expected = -np.linalg.solve(jacobian.T @ jacobian + 0.01 * np.eye(len(theta)), jacobian.T @ rows)
    assert step == pytest.approx(expected, abs=1e-6 * np.abs(expected).max())


def test_adam_follows_a_loop_written_with_nested_autodiff():
    rate = {"initial": 0.01, "decay": 0.5, "every": 10}
    training = {"automatic": False, "precision": "float64", "weights": {"conditions": 7}, "learning_rate": rate}
    with jax.enable_x64(True):
        trainer = trainer_of(32, method="uniform", layers=[6], **training)
        theta, points = jnp.asarray(trainer.state.theta), trainer.state.cloud.points[:, 0]

        def u(theta, x):
            (w, b), (v, c) = trainer.stage.model.heads[0].network.unpack(theta)
            return (v @ jnp.tanh(w * x + b) + c)[0, 0]

        @jax.jit
        @jax.grad
        def gradient(theta):
            def residual(x):
                return (
                    jax.grad(jax.grad(u, 1), 1)(theta, x) - u(theta, x) ** 3 + jnp.sin(3 * x) ** 3 + 9 * jnp.sin(3 * x)
                )

            ends = u(theta, 0.0) ** 2 + (jax.grad(u, 1)(theta, 1.0) - 3 * np.cos(3)) ** 2
            return jnp.mean(jax.vmap(residual)(points) ** 2) + 7 * ends

        adam = optax.adam(lambda step: 0.01 * 0.5 ** (step // 10))
        memory = adam.init(theta)
        for _ in range(25):
            change, memory = adam.update(gradient(theta), memory)
            theta += change
        trainer.advance(25)
    assert trainer.state.theta == pytest.approx(np.asarray(theta), abs=1e-8)


def test_the_learning_rate_stops_at_its_floor():
    rate = staircase(cwpinn.problem.settings.LearningRate(5e-3, 0.7, 1000, 1e-5))
    assert [float(rate(step)) for step in (999, 1000, 17_999, 18_000)] == pytest.approx(
        [5e-3, 3.5e-3, 5e-3 * 0.7**17, 1e-5]
    )


def test_growth_keeps_the_fields():
    with jax.enable_x64(True):
        trainer = trainer_of(64)
        trainer.advance(3)
        points = trainer.state.cloud.points
        before, size = trainer.magnitude(points), len(trainer.state.theta)
        trainer.resize(Size(1.5, 256, 4))
        assert len(trainer.state.theta) > 1.5 * size and len(trainer.state.cloud.points) == 256
        assert trainer.magnitude(points) == pytest.approx(before, abs=1e-12)


@pytest.mark.parametrize(
    ("training", "error"),
    [
        ({"optimizer": "adam", "steps": 3000}, 1e-2),
        ({"optimizer": "adam", "steps": 3000, "method": "cwp-fix", "precision": "float64"}, 1e-2),
        ({"optimizer": "lbfgs", "steps": 400}, 1e-3),
        ({"steps": 30, "precision": "float32"}, 1e-4),
        *(({"steps": 30, "method": method}, 1e-6) for method in ("cw", "rba", "sa", "la", "uniform", "rad", "r3")),
    ],
    ids=str,
)
def test_each_optimizer_and_method_solves_a_problem(training, error):
    solution = cwpinn.solve(cwpinn.Problem(**POISSON, training=training))
    assert (solution.status, solution.result["steps"]) == ("finished", training["steps"])
    assert solution.error["u"]["rel_l2"] < error
    assert 0.1 < solution.estimated_error["u"] / solution.error["u"]["rel_l2"] < 10


def test_a_diverging_adam_run_ends_with_its_cause():
    keys = POISSON | {"equations": ["u_xx = exp(exp(u))"], "exact": {}}
    solution = cwpinn.solve(cwpinn.Problem(**keys, training={"optimizer": "adam", "steps": 500, "learning_rate": 1e4}))
    assert solution.status == "not_converged" and "learning_rate" in solution.result["message"]
    assert np.isfinite(solution(x=0.5)["u"])

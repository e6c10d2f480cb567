"""scimba's JAX back end: a `Projector`, with post-processing and a boundary residual."""

from functools import cache, partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import scimba_jax
from cases import HISTORY, LAPLACE, LEARNING_RATE, PRECISIONS, At, Case, Record, Term, Tick
from scimba_jax.domains.meshless_domains.domains_1d import Segment1D
from scimba_jax.domains.meshless_domains.domains_2d import Disk2D
from scimba_jax.domains.meshless_domains.domains_nd import HypercubeND
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_jax.nonlinear_approximation.integration.monte_carlo_time import UniformTimeSampler
from scimba_jax.nonlinear_approximation.model_class.funcparam_matrix import ParamFieldFunction, ParamVecFunction
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.abstract_residuals import BoundaryResidual, InteriorResidual

OPTIMIZERS = {
    "adam": {"optimizer": "Adam", "learning_rate": LEARNING_RATE},
    "lbfgs": {"optimizer": "L-BFGS", "memory_size": HISTORY},
    # Its default line search tries ten lengths at every step, and this one seldom more than two.
    "gauss-newton": {"optimizer": "ENG", "linesearch": "armijo", "adaptive_matrix_regularization": True},
}


class Given:
    """Points drawn beforehand. scimba's sampler is slow to compile for the twenty faces of a ten-dimensional box."""

    def __init__(self, samples: dict[str, tuple]) -> None:
        self.build_sample_func = lambda *counts: lambda key: (key, samples)


def terms(case: Case, u: Any) -> Term:
    """Each operator acts on all the fields at once, and scimba evaluates a shared result once."""
    is_system = len(case.fields) > 1

    @cache
    def applied(*operators: str) -> Any:
        if not operators:
            return u
        inner, last = applied(*operators[:-1]), operators[-1]
        if last == LAPLACE:  # of a system's velocity, as in scimba's own Navier-Stokes residual
            return (ParamFieldFunction.cat(inner.components()[:-1]) if is_system else inner).laplacian("x")
        # `partial_derivative` is faster than the `gradient` of scimba's own Burgers residual.
        return inner.d_t() if last == "t" else inner.partial_derivative("x", case.space.index(last))

    return lambda field, *how: applied(*how).component(case.fields.index(field)) if is_system else applied(*how)


def build(case: Case, key: jax.Array, **optimizer: Any) -> Projector:
    times, bounds = case.domain.get("t"), [case.domain[name] for name in case.space]
    kind = {"model_type": "t_x" if times else "x"}
    if times:
        domain = Segment1D(*bounds, is_main_domain=True)
    else:
        domain = Disk2D([0.0, 0.0], 1.0, True) if case.is_disk else HypercubeND(bounds, is_main_domain=True)

    def named(*arguments: jax.Array) -> At:
        """From (t, x), (x,) or (x, normal)."""
        x = arguments[1 if times else 0]
        return {name: x[n : n + 1] for n, name in enumerate(case.space)} | ({"t": arguments[0]} if times else {})

    def ansatz(net: jax.Array, *arguments: jax.Array) -> jax.Array:
        return jnp.hstack(case.ansatz(jnp, named(*arguments), jnp.split(net, len(net)))) if case.ansatz else net

    def right_side(formula: Any) -> dict[str, Any]:
        return kind | {"time_domain": times, "f_rhs": lambda *arguments: jnp.hstack(formula(jnp, named(*arguments)))}

    class Equations(InteriorResidual):
        def construct_residual(self, u: Any) -> Any:
            return ParamVecFunction.cat(case.left_sides(terms(case, u)))

    class Boundary(BoundaryResidual):
        def construct_residual(self, u: Any) -> Any:
            return u[: case.held]

    model, size = AbstractPhysicalModel(main_domain=domain, time_domain=times), len(case.fields)
    model.physical_residuals[domain.get_label()] = Equations(domain=domain, size=size, **right_side(case.right_sides))
    if case.held:
        model.add_on_every_boundary(Boundary, size=case.held, **right_side(case.boundary))
    network = MLP(len(case.domain), size, hidden_sizes=case.layers, key=key)
    variable = (network, "vec", size) if size > 1 else (network, "scalar", None)
    space = ApproximationSpace({"x": len(case.space)}, [variable], post_processing=ansatz, **kind)
    weights = {label: [1.0] * residual.size for label, residual in model.physical_residuals.items()}
    if times:
        sampler = TensorizedSampler([UniformTimeSampler(times), DomainSampler(domain)], bc=False, ic=False, **kind)
    else:
        inside, edge = map(jnp.asarray, case.draw())
        sampler = Given({domain.get_label(): (inside,)} | dict.fromkeys(model.boundaries, (edge, 0 * edge)))
    return Projector(model, space, sampler, weights=weights, **optimizer)


def steps(case: Case, optimizer: str, tick: Tick) -> None:
    scimba_jax.set_default_dtype(getattr(jnp, PRECISIONS[optimizer]))
    key, network_key = jax.random.split(jax.random.PRNGKey(0))
    projector = build(case, network_key, **OPTIMIZERS[optimizer])
    sizes = (case.steps_per_tick, case.points)
    for step in count(case.steps_per_tick, case.steps_per_tick):
        _, projector = projector.project_scan(key, projector.space, *sizes, resample=False)  # the same key and points
        jax.block_until_ready(projector.space)
        tick(step, projector.best_loss["total"].item)


def race(case: Case, seed: int, deadline: float, record: Record, adaptive: bool) -> None:
    key, network_key = jax.random.split(jax.random.PRNGKey(seed))
    projector = build(case, network_key, **(OPTIMIZERS["gauss-newton"] if adaptive else {"optimizer": "ENG"}))
    predict = jax.jit(lambda space, x, t: projector.evaluator.evaluate_variables(space, t[:, None], x[:, None]))
    # The step of `project`, on fresh points each time. `project` itself offers no view of the iterates.
    one_step = projector.build_one_step_optim(case.points)
    space, optimizer = projector.space, projector.optimizer
    for step in count(1):
        _, space, key, optimizer = jax.block_until_ready(one_step(space, key, optimizer))
        record(step, partial(predict, space))

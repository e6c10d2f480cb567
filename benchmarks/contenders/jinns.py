"""jinns: `jinns.solve` under `jax.jit`, with an output transform and a boundary condition."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count, pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import jinns
import optax
from cases import HISTORY, LAPLACE, LEARNING_RATE, PRECISIONS, At, Case, Record, Term, Tick
from jinns.data._AbstractDataGenerator import AbstractDataGenerator
from jinns.solver import GetJinnsVariableName

warnings.filterwarnings("ignore", "Missing boundary condition|Initial condition wasn't provided")  # they are built in


def named(case: Case, point: jax.Array) -> At:
    """jinns puts time first."""
    return dict(zip(sorted(case.domain, key=lambda name: name != "t"), point, strict=True))


def reverse_terms(case: Case, u: Callable, point: jax.Array) -> Term:
    """By `grad` and `laplacian_rev`, as in the equations that jinns ships."""

    def laplacian(f: Callable, point: jax.Array) -> jax.Array:
        if "t" in case.domain:  # there is one coordinate of space
            return jax.grad(lambda point: jax.grad(f)(point)[1])(point)[1]
        return jinns.loss.laplacian_rev(point, lambda point, _: f(point), None, eq_type="PDEStatio")

    @cache
    def function(field: str, *laplacians: str) -> Callable:
        if laplacians:
            return partial(laplacian, function(field, *laplacians[1:]))
        return lambda point: u(point)[case.fields.index(field)]

    gradient = cache(lambda field: named(case, jax.grad(function(field))(point)))
    return cache(
        lambda field, *how: gradient(field)[how[0]] if how and how[0] != LAPLACE else function(field, *how)(point)
    )


def forward_terms(case: Case, u: Callable, point: jax.Array) -> Term:
    """By nested `jvp`: one pass gives every field's value, slopes in space and Laplacian."""
    axes = named(case, jnp.eye(len(point)))

    def jets(f: Callable, point: jax.Array) -> dict[tuple[str, ...], jax.Array]:
        def along(axis: jax.Array) -> tuple:
            (value, slope), (_, bend) = jax.jvp(lambda point: jax.jvp(f, (point,), (axis,)), (point,), (axis,))
            return value, slope, bend

        value, slopes, bends = jax.vmap(along, out_axes=(None, 0, 0))(jnp.stack([axes[name] for name in case.space]))
        return {(): value, (LAPLACE,): bends.sum(axis=0)} | {(name,): slopes[n] for n, name in enumerate(case.space)}

    found = jets(u, point)

    def vector(*how: str) -> jax.Array:
        if how == (LAPLACE, LAPLACE):
            return jets(lambda point: jets(u, point)[LAPLACE,], point)[LAPLACE,]
        return jax.jvp(u, (point,), (axes["t"],))[1] if how == ("t",) else found[how]

    return lambda field, *how: vector(*how)[case.fields.index(field)]


def build(case: Case, terms: Callable[..., Term], key: jax.Array) -> tuple[Any, Any]:
    kind = "PDENonStatio" if "t" in case.domain else "PDEStatio"

    class Equation(getattr(jinns.loss, kind)):
        def equation(self, point: jax.Array, u: Any, params: Any) -> jax.Array:
            term = terms(case, lambda point: u(point, params), point)
            return jnp.stack(case.residuals(jnp, named(case, point), term))

    class Boundary(jinns.loss.BoundaryConditionAbstract):  # all of it as one facet
        def equation_u(self, facets: jax.Array, u: Any, params: Any) -> tuple:
            return (u(facets[:, 0], params)[: case.held],)

        def equation_f(self, facets: jax.Array, params: Any, gridify: bool = False) -> tuple:
            return (jnp.stack(case.boundary(jnp, named(case, facets[:, 0]))),)

    def transform(point: jax.Array, net: jax.Array, params: Any) -> jax.Array:
        return jnp.stack(case.ansatz(jnp, named(case, point), jnp.atleast_1d(net)))

    parts = [part for sizes in pairwise(case.sizes) for part in [(eqx.nn.Linear, *sizes), (jnp.tanh,)]]
    u, network = jinns.nn.PINN_MLP.create(
        key=key, eqx_list=tuple(parts[:-1]), eq_type=kind, output_transform=case.ansatz and transform
    )
    params = jinns.parameters.Params(nn_params=network, eq_params={})
    loss = getattr(jinns.loss, f"Loss{kind}")(
        u=u,
        dynamic_loss=Equation(Tmax=1),
        boundary_condition=Boundary() if case.held else None,
        loss_weights=getattr(jinns.loss, f"LossWeights{kind}")(dyn_loss=1.0, boundary_loss=1.0 if case.held else None),
        params=params,
    )
    return loss, params


class Given(AbstractDataGenerator):
    """Points drawn beforehand. jinns's own generators know no disk, and no boundary in ten dimensions."""

    batch: Any
    rar_parameters: None = None

    def get_batch(self) -> tuple:
        return self, self.batch


def sample(case: Case, key: jax.Array, **options: Any) -> Any:
    if "t" not in case.domain:
        inside, edge = map(jnp.asarray, case.draw())
        border = edge[..., None] if case.held else None
        return Given(jinns.data.PDEStatioBatch(domain_batch=inside, border_batch=border))
    (low, high), (start, end) = case.domain.values()
    box = {"dim": 1, "min_pts": (low,), "max_pts": (high,), "tmin": start, "tmax": end}
    return jinns.data.CubicMeshPDENonStatio(key=key, n=case.points, nb=None, ni=None, **box, **options)


def callback_loss(params: Any, batch: Any, loss: Any) -> jax.Array:
    return loss.evaluate(params, batch)[0]


def solver_arguments(optimizer: str) -> dict[str, Any]:
    if optimizer == "adam":
        return {"optimizer": optax.adam(LEARNING_RATE)}
    if optimizer == "gauss-newton":  # with its default line search, less the prints
        return {"optimizer": jinns.optimizers.vanilla_ngd(linesearch=optax.scale_by_backtracking_linesearch(15))}
    variables = {"value": "train_loss_value", "grad": "grads", "batch": "batch", "loss": "loss"}
    extra = {name: GetJinnsVariableName(variable) for name, variable in variables.items()} | {"value_fn": callback_loss}
    return {"optimizer": optax.lbfgs(memory_size=HISTORY), "extra_optax_args_and_kwargs": extra}


def train(loss: Any, params: Any, data: Any, optimizer: str, steps: int, key: jax.Array) -> Iterator[tuple]:
    """Yield (step, parameters, loss) after each call of jinns's own compiled loop, which takes `steps` steps."""
    arguments = solver_arguments(optimizer)

    @jax.jit
    def advance(params: Any, data: Any, state: Any, key: jax.Array) -> tuple:
        carried = {"init_params": params, "data": data, "opt_state": state, "key": key}
        out = jinns.solve(n_iter=steps, loss=loss, verbose=False, ahead_of_time=False, **arguments, **carried)
        # The loop ends early at a NaN, and leaves zeros in the rest of its history.
        return (out[0], out[3], out[5], jax.random.split(key)[0]), jnp.where(out[1][-1] > 0, out[1][-1], jnp.nan)

    # Python scalars would come back with another type, and cost a second compilation.
    carry = (params, data, arguments["optimizer"].init(params), key)
    carry = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), carry)
    for step in count(steps, steps):
        carry, value = jax.block_until_ready(advance(*carry))
        yield step, carry[0], value


def steps(case: Case, optimizer: str, tick: Tick, autodiff: str) -> None:
    jax.config.update("jax_enable_x64", PRECISIONS[optimizer] == "float64")
    keys = jax.random.split(jax.random.PRNGKey(0), 3)
    loss, params = build(case, forward_terms if autodiff == "forward" else reverse_terms, keys[0])
    for step, _, value in train(loss, params, sample(case, keys[1]), optimizer, case.steps_per_tick, keys[2]):
        tick(step, value.item)


def race(case: Case, seed: int, deadline: float, record: Record, adaptive: bool) -> None:
    jax.config.update("jax_enable_x64", True)
    keys = jax.random.split(jax.random.PRNGKey(seed), 3)
    loss, initial = build(case, forward_terms, keys[0])  # which is the faster under the natural gradient
    refinement = jinns.data.RARParameters(update_every=1, novelty_proportion=0.1, method="D", k=2.0, c=0.0)
    data = sample(case, keys[1], rar_parameters=refinement if adaptive else None)
    predict = jax.jit(lambda params, x, t: jax.vmap(loss.u, (0, None))(jnp.stack([t, x], axis=1), params))
    for step, params, _ in train(loss, initial, data, "gauss-newton", 4, keys[2]):
        record(step, partial(predict, params))

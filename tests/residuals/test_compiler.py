"""The compiler against nested autodiff of a forward pass that shares only the layout of the weights with it."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cwpinn
from cwpinn.model.model import NET, Head, Model
from cwpinn.model.network import Layer, Network
from cwpinn.problem.symbols import symbol
from cwpinn.residuals.batch import Batch, values_at
from cwpinn.residuals.compiler import Compiled, Placed
from cwpinn.training.normal_equations import NormalEquations
from cwpinn.training.objective import Group, jacobian_blocks, residuals

PROBLEM = cwpinn.Problem(
    fields=["u", "v", "a(x, y)"],
    domain={"x": (0, 1), "y": (0, 2), "t": (0, 1)},
    unknowns={"k": {"guess": 1}, "m": {"guess": 1}},
    equations=["u = k", "v = m", "a = 1"],
    training={"allow_ill_posed": True},
)
SKIPPING = Network(3, (Layer(4, "sin", (0,)), Layer(3, "tanh", (0, 1)), Layer(2, "linear", (1, 2))))
PLAIN = Network.plain(2, (3,), 1)
FUNCTIONS = {"sin": jnp.sin, "tanh": jnp.tanh, "linear": lambda z: z, "": lambda z: z}


def model_with(**ansatz):
    def parsed(*texts):
        return tuple(PROBLEM.parse(text, ("net",)).xreplace({symbol("net"): NET}) for text in texts)

    heads = (
        Head(SKIPPING, parsed("2*x - 1", "sin(y + x)", "t"), ("u", "v")),
        Head(PLAIN, parsed("x", "y^2/4"), ("a",)),
    )
    formulas = dict.fromkeys(PROBLEM.fields, NET) | dict(zip(ansatz, parsed(*ansatz.values()), strict=True))
    return Model(heads, PROBLEM.fields, formulas, dict(zip("km", parsed("exp(net)", "3*net"), strict=True)))


BARE = model_with()
DRESSED = model_with(u="t*net + x*y", v="x*net^2", a="exp(net)")


def forward(network, theta, *inputs):
    read = [jnp.stack(jnp.broadcast_arrays(*inputs), axis=-1)]
    for layer, (*weights, bias) in zip(network.layers, network.unpack(theta), strict=True):
        z = jnp.concatenate([read[source] for source in layer.sources], axis=-1) @ jnp.hstack(weights).T
        read.append(FUNCTIONS[layer.activation](z + bias[:, 0]))
    return read[-1]


class Truth:
    """The fields of BARE or DRESSED and their derivatives, at points that broadcast."""

    def __init__(self, model, theta, points):
        self.model, self.theta, self.points = model, theta, points
        self.k, self.m = jnp.exp(theta[-2]), 3 * theta[-1]
        self.x, self.y, self.t = (points[name] for name in "xyt")

    def value(self, field, x, y, t):
        if field == "a":
            net = forward(PLAIN, self.theta[SKIPPING.size : -2], x, y**2 / 4)[..., 0]
        else:
            net = forward(SKIPPING, self.theta[: SKIPPING.size], 2 * x - 1, jnp.sin(y + x), t)[..., "uv".index(field)]
        return net if self.model is BARE else {"u": t * net + x * y, "v": x * net**2, "a": jnp.exp(net)}[field]

    def __call__(self, name, **moves):
        field, _, orders = name.partition("_")

        def along(function, order):
            return lambda p: jax.jvp(lambda one: function(p | {order: one}), [p[order]], [jnp.ones_like(p[order])])[1]

        points = {name: jnp.asarray(value, float) for name, value in (self.points | moves).items()}
        return functools.reduce(along, orders, lambda p: self.value(field, **p))(points)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def quickly_compiled(function):
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def draw(model, count, seed=0):
    rng = np.random.default_rng(seed)
    points = {name: rng.uniform(*bounds, count) for name, bounds in PROBLEM.domain.bounds.items()}
    return rng.normal(0, 0.6, model.size), points


def compiled_from(model, texts):
    return Compiled([PROBLEM.parse(text) for text in texts], model, PROBLEM.domain)


def dense_jacobian(groups, theta):
    return np.hstack([np.vstack(panels) for panels in jacobian_blocks(groups, theta)])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11 * np.abs(expected).max())


def assert_agrees(model, formulas):
    """`formulas` maps each text to the same thing as a function of a Truth."""
    theta, points = draw(model, 3)
    weights = np.random.default_rng(1).uniform(0.5, 2, (len(formulas), 3))

    def twice(theta):
        values = jnp.stack([jnp.broadcast_to(f(Truth(model, theta, points)), (3,)) for f in formulas.values()])
        return values, values

    slopes, values = quickly_compiled(jax.jacfwd(twice, has_aux=True))(theta)
    compiled = compiled_from(model, formulas)
    assert_close(values_at(compiled, model, theta, points), values)
    assert_close(quickly_compiled(lambda w, p: Placed(compiled, model, p, jnp).values(w))(theta, points), values)

    groups = [Group("", compiled, model, points, weights)]
    rows, jacobian = residuals(groups, theta), dense_jacobian(groups, theta)
    padding = groups[0].by_block(rows).ravel() == 0
    assert_close(rows, (np.sqrt(weights) * values).ravel())
    assert_close(jacobian[:, ~padding].T, (np.sqrt(weights)[..., None] * slopes).reshape(-1, model.size))
    assert not jacobian[:, padding].any()


def random_equation(rng, order):
    """A sum of products of derivatives, one of which has this order."""

    def factor(order):
        field = rng.choice(list(PROBLEM.fields), p=[0.4, 0.4, 0.2])
        name = f"{field}_{''.join(rng.choice(PROBLEM.fields[field], order))}".rstrip("_")
        return rng.choice(["", "", "sin"]), name

    terms = [
        (round(rng.uniform(-2, 2), 2), rng.choice(["1", "1", "x", "t", "k", "m"]), factors)
        for factors in ([factor(order)], [factor(rng.integers(order + 1))], [factor(1), factor(0)])
    ]
    text = " + ".join(
        f"({number})*{scale}*" + "*".join(f"{function}({name})" for function, name in factors)
        for number, scale, factors in terms
    )

    def formula(f):
        return sum(
            number * getattr(f, scale, 1) * math.prod(FUNCTIONS[function](f(name)) for function, name in factors)
            for number, scale, factors in terms
        )

    return text, formula


@pytest.mark.parametrize("seed, orders", list(enumerate([(1, 2), (2, 2), (3,), (3,), (4,), (4,)])))
def test_random_systems(seed, orders):
    rng = np.random.default_rng(seed)
    assert_agrees(DRESSED if seed % 2 else BARE, dict(random_equation(rng, order) for order in orders))


def test_derivatives_that_travel_as_one_sum():
    def formula(f):
        return f("a") * jnp.sin(f("u_t") - 0.3 * f("u_xx") + 2 * f("u_xy")) + f("a_xxyy") - 5 * f("a_yyy")

    assert_agrees(BARE, {"a*sin(u_t - 0.3*u_xx + 2*u_xy) + a_xxyy - 5*a_yyy": formula})


def test_outputs_of_one_network_that_need_different_sums():
    formulas = {"u_x + u_t": lambda f: f("u_x") + f("u_t"), "v_x - v_t": lambda f: f("v_x") - f("v_t")}
    assert_agrees(BARE, formulas)


@pytest.mark.parametrize(
    "text, formula",
    [
        ("u_t + u_x + sign(u_x)", lambda f: f("u_t") + f("u_x") + jnp.sign(f("u_x"))),
        ("u_t + (1 if u_x^2 > 0 else 2)", lambda f: f("u_t") + 1),
    ],
)
def test_a_derivative_that_picks_a_branch_keeps_its_own_channel(text, formula):
    assert_agrees(BARE, {text: formula})


def test_expressions_that_read_no_network():
    assert_agrees(BARE, {"k*x + m^2": lambda f: f.k * f.x + f.m**2, "2": lambda f: 2.0})


def gauss(lower, upper):
    """Nodes and weights [16, ...]: another rule than the compiler's, and as exact."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    return lower + (upper - lower) * (nodes[:, None] + 1) / 2, (upper - lower) * weights[:, None] / 2


def test_fields_at_other_points():
    formulas = {
        "u*v(x = 1) + (k*u_x)(t = t/2, y = x)": lambda f: f("u") * f("v", x=1) + f.k * f("u_x", t=f.t / 2, y=f.x),
        "diff(a(x = x^2), x)": lambda f: 2 * f.x * f("a_x", x=f.x**2),
    }
    assert_agrees(DRESSED, formulas)


def test_integrals_with_a_kernel_and_a_moving_limit():
    def formula(f):
        s, weights = gauss(0, f.t)
        return f("a") * (weights * jnp.exp(f.m * (s - f.t)) * f("u", t=s) ** 2).sum(axis=0)

    assert_agrees(DRESSED, {"a*integral(exp(m*(s - t))*u(t = s)^2, s, 0, t)": formula})


def test_integrals_over_the_region_and_within_each_other():
    def over(f, top):
        (x, across), (y, up) = gauss(0, 1), gauss(0, 1)
        x, y = x[:, None], top * y[None]
        return (across[:, None] * top * up[None] * f("a", x=x, y=y) ** 2).sum(axis=(0, 1))

    formulas = {
        "u*integral(a^2)": lambda f: f("u") * over(f, 2),
        "integral(integral(a^2, x), y, 0, t)": lambda f: over(f, f.t),
    }
    assert_agrees(BARE, formulas)


def test_rows_and_jacobian_stay_in_step_over_several_chunks_and_groups():
    theta, points = draw(BARE, 2100)
    compiled = compiled_from(BARE, ["a_x*k", "a^2"])
    truth = jax.jit(lambda theta: Truth(BARE, theta, points)("a") ** 2)
    assert_close(Batch(compiled, BARE, points).values(theta)[1], truth(theta))

    few = {name: values[:3] for name, values in points.items()}
    groups = [Group("", compiled, BARE, points, points["t"]), Group("", compiled, BARE, few, np.array(7.0))]
    step = np.random.default_rng(2).normal(0, 1e-6, BARE.size)
    change = (residuals(groups, theta + step) - residuals(groups, theta - step)) / 2
    np.testing.assert_allclose(NormalEquations(groups, theta).push_forward(step), change, atol=1e-13)

"""The benchmark problems, each written once in a form that every contender reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy import pi

LEARNING_RATE = 1e-3
HISTORY = 50  # of L-BFGS
PRECISIONS = {"adam": "float32", "lbfgs": "float64", "gauss-newton": "float64"}
LAPLACE = "laplace"
NU = 0.01 / pi
REYNOLDS = 40

At = dict[str, Any]  # each coordinate's values
Term = Callable[..., Any]  # (field, *operators): a coordinate to differentiate by, or LAPLACE, applied in turn
Predict = Callable[[np.ndarray, np.ndarray], Any]  # x (n,), t (n,) -> n values of u
Tick = Callable[[int, Callable[[], float]], None]  # takes the number of finished steps, and a way to get the loss
Record = Callable[[int, Predict], None]  # takes that number and the solution at that step


@dataclass(frozen=True)
class Case:
    """The loss is the sum of the mean squares of each equation and each boundary value.

    A formula's argument `m` is the contender's array library, or SymPy.
    """

    domain: dict[str, tuple[float, float]]  # with `t` last
    left_sides: Callable[[Term], list]
    right_sides: Callable[[Any, At], list] = lambda m, at: [0.0]
    fields: tuple[str, ...] = ("u",)
    is_disk: bool = False  # the unit disk, and not the whole box
    boundary: Callable[[Any, At], list] = lambda m, at: []  # values of the first fields, held by loss terms
    ansatz: Callable[[Any, At, Sequence], Sequence] | None = None  # the fields from the network's outputs
    built_in: tuple[str, ...] = ()  # the conditions that the ansatz meets
    layers: tuple[int, ...] = (50,) * 4
    points: int = 2000
    boundary_points: int = 400
    steps_per_tick: int = 20  # how many steps a peer takes between two looks at the clock
    exact: Predict | None = None

    @property
    def space(self) -> list[str]:
        return [name for name in self.domain if name != "t"]

    @property
    def sizes(self) -> list[int]:
        return [len(self.domain), *self.layers, len(self.fields)]

    @property
    def held(self) -> int:
        """How many fields have boundary values."""
        return len(self.boundary(np, dict.fromkeys(self.domain, 0.0)))

    def sized_for(self, optimizer: str) -> "Case":
        if optimizer == "gauss-newton":
            return replace(self, layers=(20,) * 3, points=3000, steps_per_tick=1)
        return replace(self, steps_per_tick=max(8, self.steps_per_tick // 3)) if optimizer == "lbfgs" else self

    def columns(self, points: Any) -> At:
        """Each coordinate (n, 1) of points (n, coordinates)."""
        return {name: points[:, number : number + 1] for number, name in enumerate(self.domain)}

    def residuals(self, m: Any, at: At, term: Term) -> list:
        return [left - right for left, right in zip(self.left_sides(term), self.right_sides(m, at), strict=True)]

    def terms_by_gradient(self, fields: Sequence, gradient: Callable[[Any], Sequence]) -> Term:
        """Every term from a function that gives the derivatives by all coordinates. No gradient is taken twice."""

        @cache
        def slopes(*key: str) -> At:
            return dict(zip(self.domain, gradient(term(*key)), strict=True))

        @cache
        def term(field: str, *operators: str) -> Any:
            if not operators:
                return fields[self.fields.index(field)]
            *inner, last = field, *operators
            return sum(term(*inner, name, name) for name in self.space) if last == LAPLACE else slopes(*inner)[last]

        return term

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Even points (n, coordinates) inside and on the boundary, for a peer that takes them as arrays."""
        rng, count = np.random.default_rng(0), self.boundary_points
        inside, edge = rng.random((self.points, len(self.domain))), rng.random((count, len(self.domain)))
        if self.is_disk:
            inside, edge = (
                radius * np.hstack([np.cos(2 * pi * turn), np.sin(2 * pi * turn)])
                for radius, turn in [(inside[:, :1] ** 0.5, inside[:, 1:]), (1, edge[:, 1:])]
            )
            return inside, edge
        edge[np.arange(count), rng.integers(len(self.space), size=count)] = rng.integers(2, size=count)
        lower, upper = np.transpose(list(self.domain.values()))
        return lower + inside * (upper - lower), lower + edge * (upper - lower)


def cole_hopf(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Burgers' solution at x (n,), t (n,): the Cole-Hopf integral by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(200)
    y = x[:, None] - np.sqrt(4 * NU * t)[:, None] * nodes
    kernel = weights * np.exp(-np.cos(pi * y) / (2 * pi * NU))
    return -(np.sin(pi * y) * kernel).sum(axis=1) / kernel.sum(axis=1)


def navier_stokes(d: Term) -> list:
    momentum = [
        d("u") * d(field, "x") + d("v") * d(field, "y") + d("p", along) - 1 / REYNOLDS * d(field, LAPLACE)
        for field, along in [("u", "x"), ("v", "y")]
    ]
    return [*momentum, d("u", "x") + d("v", "y")]


def kovasznay(m: Any, at: At) -> list:
    rate = REYNOLDS / 2 - (REYNOLDS**2 / 4 + 4 * pi**2) ** 0.5
    wake, angle = m.exp(rate * at["x"]), 2 * m.pi * at["y"]
    return [1 - wake * m.cos(angle), rate / (2 * pi) * wake * m.sin(angle)]


CASES = {
    # The paper's two problems, on its networks.
    "heat": Case(
        domain={"x": (0.0, 1.0), "t": (0.0, 1.0)},
        left_sides=lambda d: [d("u", "t") - 1 / (400 * pi**2) * d("u", LAPLACE)],
        ansatz=lambda m, at, net: [at["t"] * at["x"] * (1 - at["x"]) * net[0] + m.sin(20 * m.pi * at["x"])],
        built_in=("u = sin(20*pi*x) at t = 0", "u = 0 on boundary"),
        layers=(80,) * 4,
        points=1000,
        steps_per_tick=100,
        exact=lambda x, t: np.exp(-t) * np.sin(20 * pi * x),
    ),
    "burgers": Case(
        domain={"x": (-1.0, 1.0), "t": (0.0, 1.0)},
        left_sides=lambda d: [d("u", "t") + d("u") * d("u", "x") - NU * d("u", LAPLACE)],
        ansatz=lambda m, at, net: [at["t"] * (1 - at["x"] * at["x"]) * net[0] - m.sin(m.pi * at["x"])],
        built_in=("u = -sin(pi*x) at t = 0", "u = 0 on boundary"),
        layers=(20,) * 7,
        points=10_000,
        exact=cole_hopf,
    ),
    "navier-stokes": Case(
        domain={"x": (-0.5, 1.0), "y": (-0.5, 1.5)},
        fields=("u", "v", "p"),
        left_sides=navier_stokes,
        right_sides=lambda m, at: [0.0] * 3,
        boundary=kovasznay,
    ),
    "plate": Case(  # clamped, under an even load
        domain={"x": (-1.0, 1.0), "y": (-1.0, 1.0)},
        left_sides=lambda d: [d("u", LAPLACE, LAPLACE)],
        right_sides=lambda m, at: [10.0],
        ansatz=lambda m, at, net: [((1 - at["x"] ** 2) * (1 - at["y"] ** 2)) ** 2 * net[0]],
        built_in=("u = 0 on boundary", "dn(u) = 0 on boundary"),
        steps_per_tick=5,
    ),
    "poisson-10d": Case(
        domain={f"x{number}": (0.0, 1.0) for number in range(10)},
        left_sides=lambda d: [d("u", LAPLACE)],
        right_sides=lambda m, at: [-4 * sum(m.sin(2 * x) for x in at.values()) / 10],
        boundary=lambda m, at: [sum(m.sin(2 * x) for x in at.values()) / 10],
        steps_per_tick=8,
    ),
    "disk": Case(
        domain={"x": (-1.0, 1.0), "y": (-1.0, 1.0)},
        is_disk=True,
        left_sides=lambda d: [d("u", LAPLACE)],
        right_sides=lambda m, at: [-25 * m.sin(4 * at["x"]) * m.cos(3 * at["y"])],
        boundary=lambda m, at: [m.sin(4 * at["x"]) * m.cos(3 * at["y"])],
        steps_per_tick=40,
    ),
}

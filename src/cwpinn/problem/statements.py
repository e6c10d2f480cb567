"""The parts of a problem once it is understood: all real, with parameters and operators expanded."""

from dataclasses import dataclass, field, replace

import numpy as np
import sympy

from cwpinn.geometry import Place, Points


@dataclass(frozen=True)
class Interface:
    """A surface `level = 0` in space where an equation's coefficients jump.

    The weak form of the equation holds if `flux`, written with the normal symbols, is the same on both sides.
    """

    level: sympy.Expr
    flux: sympy.Expr


@dataclass(frozen=True)
class Equation:
    """`residual = 0` in the whole region."""

    text: str
    residual: sympy.Expr  # left side minus right side
    interfaces: tuple[Interface, ...] = ()


@dataclass(frozen=True)
class Condition:
    """`residual = 0` at a place. With no free coordinate, the place fixes every coordinate that is not varied."""

    text: str
    residual: sympy.Expr
    place: Place


@dataclass(frozen=True)
class Unknown:
    """A constant to find. It stands in expressions as `symbol(name)`."""

    guess: float
    lower: float = -np.inf
    upper: float = np.inf


@dataclass(frozen=True)
class Measurement:
    """One measured column, without its gaps."""

    name: str
    expression: sympy.Expr  # what was measured: a field's value, or an expression such as a flux
    points: Points  # [N] for every coordinate
    values: np.ndarray  # [N]
    noise: np.ndarray | None = None  # [N] standard deviations, where the user gave them

    @property
    def noise_level(self) -> float | None:
        """The one standard deviation that would give the rows the same total weight."""
        return None if self.noise is None else float(np.mean(self.noise**-2.0) ** -0.5)

    def thinned(self, most: int) -> "Measurement":
        """At most so many of its rows, always the same ones, from all over the table."""
        if len(self.values) <= most:
            return self
        rows = np.random.default_rng(0).choice(len(self.values), most, replace=False)
        points = {name: column[rows] for name, column in self.points.items()}
        return replace(
            self, points=points, values=self.values[rows], noise=None if self.noise is None else self.noise[rows]
        )


@dataclass(frozen=True)
class Truth:
    """A known answer. It reports the error, and nothing that trains, stops or chooses may read it."""

    exact: dict[str, sympy.Expr] = field(default_factory=dict)  # by real field
    reference: tuple[Measurement, ...] = ()  # one per real field

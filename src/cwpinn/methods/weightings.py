"""How much each point counts. A weighting is a pure update of a state, whose `weights` give the loss `sum(w * r^2)`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from cwpinn.methods.convolution import Array, smoothed, updated_weights

State = dict[str, Any]


class Magnitudes(NamedTuple):
    """The size of the residuals: at the points [N], and at their neighbours [M, N], of which some are inside."""

    own: Array
    around: Array = None
    inside: Array = None


@dataclass(frozen=True)
class Weighting:
    """Uniform weights, and the base of the others."""

    neighbours: int = 0

    def init(self, count: int, rng: np.random.Generator) -> State:
        return {"weights": np.full(count, 1 / count)}

    def update(self, state: State, found: Magnitudes) -> State:
        return state


@dataclass(frozen=True)
class Convolution(Weighting):
    """CW: Eqs. 20 and 22."""

    eta: float = 1e-3
    power: float = 1.0

    def update(self, state: State, found: Magnitudes) -> State:
        smooth = smoothed(found.own**self.power, found.around**self.power, found.inside)
        return {"weights": updated_weights(state["weights"], smooth, self.eta)}


@dataclass(frozen=True)
class ResidualAttention(Weighting):
    """RBA (Anagnostopoulos et al.): Eq. 21 from zero, with the loss `mean(lambda^power * r^2)`.

    Its authors have both forms: `lambda` up to 10 in `mean(lambda * r^2)`, and up to 1 in `mean((lambda * r)^2)`.
    """

    eta: float = 1e-3
    power: float = 1.0

    def init(self, count: int, rng: np.random.Generator) -> State:
        return super().init(count, rng) | {"attention": np.zeros(count)}

    def update(self, state: State, found: Magnitudes) -> State:
        bound = 10.0 if self.power == 1 else 1.0
        attention = (1 - self.eta) * state["attention"] + self.eta * bound * found.own / (found.own.max() + 1e-37)
        return {"weights": attention**self.power / len(attention), "attention": attention}


@dataclass(frozen=True)
class _Ascent(Weighting, ABC):
    """Weights with parameters of their own, which Adam moves to raise the loss."""

    rate: ClassVar[float]
    steps: int = 1  # of training, that one update stands for

    @abstractmethod
    def first(self, count: int, rng: np.random.Generator) -> Any: ...

    @abstractmethod
    def weights(self, parameters: Any, squares: Array) -> Array: ...

    def init(self, count: int, rng: np.random.Generator) -> State:
        parameters = self.first(count, rng)
        return super().init(count, rng) | {"parameters": parameters, "adam": optax.adam(self.rate).init(parameters)}

    def update(self, state: State, found: Magnitudes) -> State:
        squares = found.own**2
        descent = jax.grad(lambda parameters: -jnp.sum(self.weights(parameters, squares) * squares))
        change, adam = optax.adam(self.rate * self.steps).update(descent(state["parameters"]), state["adam"])
        parameters = optax.apply_updates(state["parameters"], change)
        # Ascent raises them without bound, until the equations drown the conditions and the data.
        weights = self.weights(parameters, squares)
        return {"weights": weights / weights.sum(), "parameters": parameters, "adam": adam}


@dataclass(frozen=True)
class SelfAdaptive(_Ascent):
    """SA (McClenny and Braga-Neto): the loss `mean((lambda * r)^2)`, from uniform random lambdas."""

    rate = 5e-3

    def first(self, count: int, rng: np.random.Generator) -> Array:
        return rng.random(count)

    def weights(self, parameters: Array, squares: Array) -> Array:
        return parameters**2 / len(squares)


@dataclass(frozen=True)
class LossAttention(_Ascent):
    """LA (Song et al.), a reconstruction: a network without activations maps squared errors to weights near 1."""

    rate = 1e-3
    hidden = 8

    def first(self, count: int, rng: np.random.Generator) -> list[Array]:
        into, out_of = rng.normal(0, 0.01, (2, self.hidden, count)) / np.sqrt(count)
        return [into, np.zeros(self.hidden), out_of, np.ones(count)]

    def weights(self, parameters: list[Array], squares: Array) -> Array:
        into, hidden_bias, out_of, bias = parameters
        with jax.default_matmul_precision("highest"):
            return jnp.abs((into @ squares / len(squares) + hidden_bias) @ out_of + bias) / len(squares)

"""Adam or SOAP, with many steps in one compiled call."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from cwpinn.geometry import Points
from cwpinn.methods.convolution import ball_offsets
from cwpinn.methods.weightings import Magnitudes, Weighting
from cwpinn.plan.recipe import Recipe
from cwpinn.problem.settings import LearningRate
from cwpinn.training.loops import Loop
from cwpinn.training.objective import Objective
from cwpinn.training.optimizer import State
from cwpinn.training.soap import scale_by_soap

SPARE_OFFSETS = 4096


def staircase(rate: LearningRate) -> optax.Schedule:
    return lambda step: jnp.maximum(rate.floor, rate.initial * rate.decay ** (step // rate.every))


def _length(values: jax.Array) -> jax.Array:
    return jnp.abs(values[0]) if len(values) == 1 else jnp.linalg.norm(values, axis=0)


class Adam:
    """SOAP is Adam too, in other coordinates."""

    longest_run: ClassVar[int] = 100

    def __init__(self, objective: Objective, weighting: Weighting, radii: np.ndarray, recipe: Recipe) -> None:
        self._objective, self._radii = objective, radii
        self._weighting = weighting if recipe.weighs_each_step else Weighting()
        direction = scale_by_soap(objective.model) if recipe.optimizer == "soap" else optax.scale_by_adam()
        self._adam = optax.chain(direction, optax.scale_by_learning_rate(staircase(recipe.learning_rate)))
        self._compiled = Loop(self._steps)

    def init(self, theta: np.ndarray, loss: float = np.inf) -> Any:
        """Optax's state, and a factor on the learning rate."""
        return self._adam.init(theta), np.ones((), theta.dtype)

    def cautious(self, memory: Any) -> Any:
        return memory[0], memory[1] / 4

    def run(self, objective: Objective, state: State, steps: int, rng: np.random.Generator) -> tuple[State, float]:
        # Drawing random numbers would cost as much as a pass through the network. So the offsets of the neighbours
        # are drawn once per call, and each step deals them out from another random start.
        count = self._weighting.neighbours * len(state.cloud.points) + SPARE_OFFSETS
        offsets = (ball_offsets((count,), len(self._radii), rng) * self._radii).T.astype(state.theta.dtype, order="C")
        starts = rng.choice(SPARE_OFFSETS, self.longest_run, replace=False).astype(np.int32)
        carry = (state.theta, state.memory, state.weights, np.zeros((), state.theta.dtype))
        cloud = map(objective.named, state.cloud)
        *arrays, loss = self._compiled(carry, *cloud, objective.operands, offsets, starts, steps)
        return State(*arrays, state.cloud), float(loss)  # type: ignore[call-arg]

    def _around(self, theta: jax.Array, points: Points, centres: Points, offsets: jax.Array) -> tuple[Any, Any]:
        objective = self._objective

        def one(shifts: jax.Array) -> tuple[jax.Array, jax.Array]:
            drawn = {name: centres[name] + shift for name, shift in zip(objective.domain.names, shifts, strict=True)}
            inside = objective.domain.contains(drawn, jnp)
            safe: dict[str, Any] = {name: jnp.where(inside, drawn[name], points[name]) for name in drawn}
            return _length(objective.traced_equations(theta, safe, forward=True)), inside

        # One pass per neighbour stays in the cache, where one pass over them all would not.
        by_neighbour = offsets.reshape(len(offsets), self._weighting.neighbours, -1).swapaxes(0, 1)
        return jax.lax.scan(lambda _, shifts: (None, one(shifts)), None, by_neighbour, unroll=4)[1]

    def _steps(
        self, carry: Any, points: Points, centres: Points, others: Any, offsets: Any, starts: Any, steps: Any
    ) -> Any:
        objective, devices = self._objective, self._objective.equations.devices

        def step(number: jax.Array, carry: Any) -> Any:
            theta, (memory, caution), weights, _ = carry
            (values, rest), pull_back = jax.vjp(
                lambda theta: (objective.traced_equations(theta, points), objective.traced_others(theta, others)), theta
            )
            found = Magnitudes(_length(values))
            if self._weighting.neighbours:
                dealt = jax.lax.dynamic_slice_in_dim(offsets, starts[number], offsets.shape[1] - SPARE_OFFSETS, axis=1)
                found = Magnitudes(found.own, *self._around(theta, points, centres, dealt))
            weights = devices.shared(self._weighting.update(weights, found), len(found.own))  # its sums are global
            weighted = objective.factor * weights["weights"] * values  # Eq. 9, with no gradient through the weights
            (gradient,) = pull_back((2 * weighted, jnp.ones_like(rest)))
            change, memory = self._adam.update(gradient, memory)
            return theta + caution * change, (memory, caution), weights, jnp.sum(weighted * values) + rest

        return devices.whole(jax.lax.fori_loop(0, steps, step, carry))

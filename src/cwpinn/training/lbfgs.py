"""L-BFGS with a line search. Its memory starts empty in each call, since a move changes the loss."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from cwpinn.geometry import Points
from cwpinn.training.loops import Loop
from cwpinn.training.objective import Objective
from cwpinn.training.optimizer import State


class Lbfgs:
    longest_run: ClassVar[int] = 200

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._compiled = Loop(self._steps)

    def init(self, theta: np.ndarray, loss: float = np.inf) -> Any:
        return ()

    def cautious(self, memory: Any) -> Any:
        return memory

    def run(self, objective: Objective, state: State, steps: int, rng: np.random.Generator) -> tuple[State, float]:
        points, weights = objective.named(state.cloud.points), state.weights["weights"]
        theta, loss = self._compiled(state.theta, points, weights, objective.operands, steps)
        return state._replace(theta=theta), float(loss)

    def _steps(self, theta: jax.Array, points: Points, weights: jax.Array, others: Any, steps: Any) -> Any:
        objective, lbfgs = self._objective, optax.lbfgs(memory_size=50)

        def loss(theta: jax.Array) -> jax.Array:
            equations = jnp.sum(weights * objective.traced_equations(theta, points) ** 2)
            return objective.factor * equations + objective.traced_others(theta, others)

        def step(_: jax.Array, carry: Any) -> Any:
            theta, memory = carry
            value, gradient = optax.value_and_grad_from_state(loss)(theta, state=memory)
            change, memory = lbfgs.update(gradient, memory, theta, value=value, grad=gradient, value_fn=loss)
            return theta + change, memory

        theta, memory = jax.lax.fori_loop(0, steps, step, (theta, lbfgs.init(theta)))
        return objective.equations.devices.whole((theta, optax.tree.get(memory, "value")))

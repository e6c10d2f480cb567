"""What the training loop asks of an optimiser."""

from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from cwpinn.methods.samplers import Cloud
from cwpinn.methods.weightings import State as Weights
from cwpinn.training.objective import Objective


class State(NamedTuple):
    """All the arrays that change in training. With the count of steps, they decide the rest of the run."""

    theta: np.ndarray
    memory: Any  # the optimiser's own
    weights: Weights
    cloud: Cloud


class Optimizer(Protocol):
    longest_run: ClassVar[int]  # steps in one call

    def init(self, theta: np.ndarray, loss: float = np.inf) -> Any:
        """Its first memory. The loss is given after a warm start."""

    def cautious(self, memory: Any) -> Any:
        """The memory with which to try again after a NaN."""

    def run(self, objective: Objective, state: State, steps: int, rng: np.random.Generator) -> tuple[State, float]:
        """The state after so many steps, and the last loss."""

"""Levenberg-Marquardt steps, bent along the residuals' curvature."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from cwpinn.training.normal_equations import Corrector, NormalEquations
from cwpinn.training.objective import Objective, Rows, residuals, square
from cwpinn.training.optimizer import State

CORRECTIONS = 6  # of one step, at most
TRIES = 12
FIRST_DAMPING = 1e-2
WARM = 3e-3  # the first damping after a warm start, over the loss
LEAST_DAMPING = 1e-3  # times the rounding error of the normal equations
UP = 3.0
DOWN = (1.5, 10.0)  # after a good step; it doubles with each further one


class GaussNewton:
    """Its memory is the damping, and the factor by which a good step lowers it."""

    longest_run: ClassVar[int] = 3

    def init(self, theta: np.ndarray, loss: float = np.inf) -> Any:
        return np.array([min(FIRST_DAMPING, WARM * loss), 4.0])

    def cautious(self, memory: Any) -> Any:
        return np.array([100 * memory[0], DOWN[0]])

    def run(self, objective: Objective, state: State, steps: int, rng: np.random.Generator) -> tuple[State, float]:
        groups = objective.groups(state.cloud.points, state.weights["weights"])
        theta, (damping, down) = state.theta, state.memory.tolist()
        rows = residuals(groups, theta)
        for _ in range(steps if square(rows) < np.inf else 0):
            equations = NormalEquations(groups, theta)
            damping = max(damping, LEAST_DAMPING * float(np.finfo(theta.dtype).eps) * equations.largest)
            for attempt in range(TRIES):
                trial, trial_rows = _curved_step(groups, theta, rows, equations.corrector(damping))
                if square(trial_rows) < square(rows):
                    theta, rows = trial, trial_rows
                    damping, down = (damping, DOWN[0]) if attempt else (damping / down, min(2 * down, DOWN[1]))
                    break
                damping = min(damping * UP * 2**attempt, 1e4 * equations.largest)
        return state._replace(theta=theta, memory=np.array([damping, down])), square(rows)


def _curved_step(
    groups: Sequence[Rows], theta: np.ndarray, rows: np.ndarray, correct: Corrector
) -> tuple[np.ndarray, np.ndarray]:
    """The best parameters found with one factorisation, and their residuals.

    The first correction is geodesic acceleration. Each further one follows the curvature to a higher order, for the
    price of a forward pass, and Anderson's mixing makes them converge where they would not.
    """
    best, previous = (theta, rows), np.inf
    steps: list[np.ndarray] = []
    images: list[np.ndarray] = []
    step = correct(np.zeros_like(theta), rows)
    while np.isfinite(step).all():
        trial = theta + step
        trial_rows = residuals(groups, trial)
        loss = square(trial_rows)
        if loss < square(best[1]):
            best = (trial, trial_rows)
        if not loss < 0.9 * previous or len(steps) == CORRECTIONS:
            break
        previous = loss
        steps.append(step)
        images.append(step := correct(step, trial_rows))
        if len(steps) > 1 and np.isfinite(step).all():
            gaps = np.array(images) - np.array(steps)
            mix = np.linalg.lstsq((gaps[:-1] - gaps[-1]).T, -gaps[-1], rcond=None)[0]
            step = step + mix @ (np.array(images[:-1]) - step)
    return best

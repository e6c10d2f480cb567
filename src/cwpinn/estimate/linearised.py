"""How wrong a model is, with no reference: solve the linearised error equation at points it was not trained on.

If r is the residual of the model u, its error e satisfies L e = r, with L the equations and conditions linearised at u.
That is solved by least squares among the changes that the network can make, with almost no damping.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from cwpinn.geometry import Place, Points
from cwpinn.plan.memory import FEWEST_CHECKED
from cwpinn.plan.terms import START, given, state_of
from cwpinn.plan.unknowns import value_and_slope
from cwpinn.problem import Problem
from cwpinn.problem.symbols import jet
from cwpinn.residuals.batch import Batch, chunk_size, count_of
from cwpinn.residuals.compiler import Compiled
from cwpinn.training.normal_equations import MOST_KEPT, NormalEquations
from cwpinn.training.objective import Group, residuals, square
from cwpinn.training.trainer import CHECK, Trainer

NORM_POINTS = 8192
MOST_POINTS = 32768
LARGE = 4096  # parameters, beyond which the error equation is solved on few rows, in residual space
FEW_ROWS = 2048
SAFETY = 1.5
DAMPING = 1e-18  # relative to the normal equations
HUGE = 1e300  # stands for infinity, which JSON lacks

Change = Callable[[Sequence[sympy.Expr], Points], np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """Mean squares over the window, by field: of the error, of the part made in this window, and of the field."""

    errors: dict[str, float]
    own_errors: dict[str, float]
    squares: dict[str, float]
    spreads: dict[str, float]  # the root mean square distance from the field's offset
    constants: dict[str, float]  # the error of each unknown
    residual: float  # the root of the loss at the fresh points
    correction: np.ndarray  # the change of the parameters that would remove the error
    doubt: str = ""  # "none" or "many", if the problem seems to have so many solutions


def linear_change(batch: Batch, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The derivative of the batch's values along `step`, by central differences."""
    length = 1e-5 / (np.linalg.norm(step) or 1.0)
    return (batch.values(theta + length * step) - batch.values(theta - length * step)) / (2 * length)


def finite(value: float) -> float:
    return float(np.nan_to_num(value, nan=HUGE, posinf=HUGE))


class ErrorEquation:
    """The loss of a trainer at fresh points, linearised. It needs float64 to be enabled."""

    def __init__(self, problem: Problem, trainer: Trainer) -> None:
        self.problem, self.stage, self.theta = problem, trainer.stage, trainer.state.theta.astype(float)
        self.groups = _fresh_groups(trainer)
        self.rows = residuals(self.groups, self.theta)
        self.equations = NormalEquations(self.groups, self.theta)
        for power in range(12):
            self._correct = self.equations.corrector(DAMPING * 100**power * self.equations.largest)
            self.step = self.solve(self.rows)
            if np.isfinite(self.step).all():
                break
        domain, model = self.stage.domain, self.stage.model
        points = domain.sample(Place(), NORM_POINTS if len(domain.names) > 1 else 1024, trainer.rng(CHECK))
        self._fields = Batch(Compiled([jet(name) for name in problem.fields], model, domain), model, points)

    def solve(self, rows: np.ndarray) -> np.ndarray:
        return self._correct(np.zeros_like(self.theta), rows)

    def _mean_squares(self, values: np.ndarray) -> dict[str, float]:
        with np.errstate(all="ignore"):
            return {
                name: finite(np.var(row) if name in self.problem.free_constants else np.mean(row**2))
                for name, row in zip(self.problem.fields, values, strict=True)
            }

    def effect(self, step: np.ndarray) -> dict[str, float]:
        """The mean square by which a change of the parameters changes each field."""
        return self._mean_squares(linear_change(self._fields, self.theta, step))

    def estimate(self, factor: float, inherited: Change | None = None) -> Estimate:
        """`factor` multiplies the mean square of the error that is made in this window."""
        model, values = self.stage.model, self._fields.values(self.theta)
        total, made = self.step, self.effect(self.step)
        both = made
        if inherited:
            total = self.solve(residuals([self._shifted(group, inherited) for group in self.groups], self.theta))
            both = self.effect(total)
        slopes = value_and_slope(model, self.theta)
        changes = dict(zip(slopes, self.step[model.starts[-1] :], strict=True))
        offsets = np.array([[offset] for offset in self.stage.scales.offsets.values()])
        return Estimate(
            {name: finite(SAFETY**2 * (both[name] + (factor - 1) * made[name])) for name in made},
            {name: finite(SAFETY**2 * factor * made[name]) for name in made},
            self._mean_squares(values),
            {name: square**0.5 for name, square in self._mean_squares(values - offsets).items()},
            {
                name: finite(SAFETY * math.sqrt(factor) * abs(slope * changes[name]))
                for name, (_, slope) in slopes.items()
            },
            finite(square(self.rows) ** 0.5),
            total,
        )

    def _shifted(self, group: Group, inherited: Change) -> Group:
        if group.name != START:
            return group
        changes = inherited(state_of(self.problem), group.points)
        names = [given(number).name for number in range(len(changes))]
        shifted = {name: group.points[name] + row for name, row in zip(names, changes, strict=True)}
        return replace(group, points=group.points | shifted)


def _fresh_groups(trainer: Trainer) -> list:
    """Most of the points are even. The rest lie near those of training, and where the residual is largest."""
    rng, objective = trainer.rng(CHECK, trainer.step), replace(trainer.objective, equations=trainer.compiled(2)[0])
    count = min(2 * max(trainer.size.points, 128), MOST_POINTS)
    others = trainer.other_groups(2 * trainer.size.boundary_points, rng, finer=2)
    if objective.model.size > LARGE and trainer.recipe.optimizer != "gauss-newton":
        rows = int(np.clip(MOST_KEPT // objective.model.size, FEWEST_CHECKED, FEW_ROWS))
        count = min(count, max(rows // 8, rows // len(objective.equations.local)))
        others = [_thinned(group, rows // 8, rng) for group in others]
    near = rng.permutation(trainer.neighbours(1, rng)[0][0])[: count // 4].astype(float)
    candidates = objective.draw(4 * count, rng)
    size = chunk_size(objective.equations, count // 2)
    worst = candidates[
        np.argsort(objective.magnitude(trainer.state.theta.astype(float), candidates, size))[-count // 32 :]
    ]
    points = np.vstack([near, worst, objective.draw(count - len(near) - len(worst), rng)])
    return replace(objective, others=tuple(others)).groups(points, np.full(1, 1 / count), size)


def _thinned(group: Group, most: int, rng: np.random.Generator) -> Group:
    count = count_of(group.points)
    chosen = rng.permutation(count)[:most]
    weights = np.broadcast_to(group.weights, (count,))[chosen] * count / len(chosen)
    return replace(group, points={name: row[chosen] for name, row in group.points.items()}, weights=weights)

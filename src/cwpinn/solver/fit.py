"""One window's training: when to check the error, which model to keep, and when to grow."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import jax
import numpy as np
import sympy

from cwpinn.estimate.forward import estimate_error
from cwpinn.estimate.linearised import Estimate, finite, linear_change
from cwpinn.geometry import Domain, Points
from cwpinn.plan.memory import fits_in_memory
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.scales import Scales
from cwpinn.plan.sizes import MOST_GROWN, Size, first_size, grown
from cwpinn.plan.stage import plan_stage
from cwpinn.plan.survey import Survey
from cwpinn.plan.unknowns import value_and_slope
from cwpinn.problem import Problem
from cwpinn.residuals.batch import Batch
from cwpinn.solution.piece import Piece
from cwpinn.solver.warm import Guess
from cwpinn.training.trainer import Trainer

CHECK_EVERY = {"gauss-newton": 15, "lbfgs": 1000, "adam": 2000, "soap": 2000}  # steps, at first
FIRST_AMPLIFICATION = 10.0  # of the root of the loss into the error, until a check tells
PATIENCE = 3  # checks
PROGRESS = 1.6  # the least fall of the residual over so many checks
OVERFIT = 3.0  # the residual at fresh points over that in training, from which points are lacking


@dataclass(frozen=True)
class Check:
    step: int
    error: float  # made in this window, relative
    residual: float  # at fresh points
    loss: float


def relative_errors(
    errors: Mapping[str, float], squares: Mapping[str, float], sizes: Mapping[str, float], problem: Problem
) -> dict[str, float]:
    """From mean squares. A field that cannot be told from zero is judged against the size its couplings give it."""
    zero = {name for name, error in errors.items() if squares[name] <= min(100 * error, (1e-3 * sizes[name]) ** 2)}
    if problem.unknowns and zero >= problem.fields.keys():  # which any value of the unknowns would allow
        zero = set()
    return {
        name: math.sqrt(error / ((sizes[name] ** 2 if name in zero else squares[name]) or 1e-300))
        for name, error in errors.items()
    }


class Fit:
    def __init__(
        self,
        problem: Problem,
        domain: Domain,
        recipe: Recipe,
        tolerance: float,
        seed: tuple[int, ...],
        earlier: "Fit | None",
        scales: Scales | None = None,
        size: Size | None = None,
        guess: Guess | None = None,
    ) -> None:
        self.problem, self.domain, self.tolerance, self.earlier = problem, domain, tolerance, earlier
        survey = Survey(problem, domain, earlier.values if earlier else None)
        stage = plan_stage(survey, recipe, scales or survey.foresee())
        size = size or first_size(stage, recipe)
        guessed = guess and guess.size(stage, size, recipe)
        self.trainer = Trainer(stage, recipe, seed, guessed or size)
        self.amplification = FIRST_AMPLIFICATION
        self.warm = bool(guessed)
        if guess and guessed:
            guess.give_to(self.trainer)
            self.amplification = min(guess.amplification, FIRST_AMPLIFICATION)
        self.checks: list[Check] = []  # since the loss last changed its form
        self.fruitless = 0  # growths in a row that brought nothing
        self.before_growth = math.inf
        self.estimate: Estimate | None = None  # of `piece`, the best model so far
        self.error = math.inf
        self.piece, self.widening = self.latest, self.trainer.size.widening
        self.prepare()

    def prepare(self) -> None:
        """For subclasses."""

    @property
    def latest(self) -> Piece:
        return Piece(self.domain, self.trainer.stage.model, self.trainer.state.theta)

    def values(self, expressions: Sequence[sympy.Expr], points: Points) -> np.ndarray:
        return self.piece.values(expressions, points)

    def correction(self, expressions: Sequence[sympy.Expr], points: Points) -> np.ndarray:
        """What the expressions would gain if the estimated error were removed."""
        assert self.estimate
        batch = Batch(self.piece.compiled(expressions), self.piece.model, points)
        return linear_change(batch, self.piece.theta.astype(float), self.estimate.correction)

    def reopen(self) -> None:
        """Start again from the window before, which has changed."""
        self.trainer.redraw()
        self.checks, self.error = [], math.inf

    @property
    def interval(self) -> int:
        return CHECK_EVERY[self.trainer.recipe.optimizer]

    def check_is_due(self, aim: float) -> bool:
        """After a while, or as soon as the fall of the loss suggests that the aim is met."""
        trainer, interval = self.trainer, self.interval
        if not self.checks:
            return trainer.step % interval == 0 or trainer.loss < (aim / self.amplification) ** 2
        last = self.checks[-1]
        since, hoped = trainer.step - last.step, last.error * math.sqrt(trainer.loss / (last.loss or 1e-300))
        return since >= max(interval, (last.step - self.checks[0].step) / 8) or (hoped < aim and 3 * since >= interval)

    def measure(self) -> Estimate:
        return estimate_error(self.problem, self.trainer, self.earlier.correction if self.earlier else None)

    def check(self, keep_latest: bool = False) -> None:
        """Estimate the error, and keep the model if it is the best so far."""
        with jax.enable_x64(True):
            estimate, latest = self.measure(), self.latest
        # A solution that has died away need not be followed to ever smaller sizes.
        squares = {name: max(square, 1e-2 * self._peak(name)) for name, square in estimate.squares.items()}
        errors = relative_errors(estimate.own_errors, squares, self.trainer.stage.scales.sizes, self.problem)
        error = finite(max([*errors.values(), *constant_errors(latest, estimate)]))
        self.checks.append(Check(self.trainer.step, error, estimate.residual, self.trainer.loss))
        # Large estimates say only that a model is wrong, so among such models the latest is kept.
        if keep_latest or error <= self.error or self.error > 0.1:
            self.estimate, self.error = estimate, error
            self.piece, self.widening = latest, self.trainer.size.widening

    def _peak(self, name: str) -> float:
        """The field's largest mean square in the earlier windows."""
        peak, fit = 0.0, self.earlier
        while fit and fit.estimate:
            peak, fit = max(peak, fit.estimate.squares[name]), fit.earlier
        return peak

    def meets(self, aim: float) -> bool:
        return self.error <= aim

    @property
    def gaining(self) -> bool:
        return len(self.checks) > 1 and 3 * self.checks[-1].residual < self.checks[-2].residual

    def _progress(self, measure: Callable[[Check], float]) -> float:
        """The factor by which it fell in the last quarter of the steps, or the last few checks if they span more."""
        recent = max(PATIENCE, sum(4 * check.step > 3 * self.trainer.step for check in self.checks))
        values = [measure(check) for check in self.checks]
        return min(values[:-recent], default=math.inf) / (min(values[-recent:], default=1.0) or 1e-300)

    @property
    def stalled(self) -> bool:
        return self._progress(lambda check: check.residual) < PROGRESS

    def grow(self) -> bool:
        """Add points if the fit is much worse between them than at them, and units if it stalls even at them.

        False if that is no use.
        """
        trainer, best = self.trainer, min(self.checks[-PATIENCE:], key=lambda check: check.residual)
        self.fruitless = self.fruitless + 1 if best.residual > 0.8 * self.before_growth else 0
        self.before_growth = min(best.residual, self.before_growth)
        overfits, saturated = (
            best.residual**2 > OVERFIT**2 * best.loss,
            self._progress(lambda check: check.loss) < PROGRESS**2,
        )
        size = grown(trainer.base, trainer.size, denser=overfits, wider=saturated or not overfits)
        too_large = trainer.base.widened(size.widening).model.size > MOST_GROWN[trainer.recipe.hardware.accelerated]
        too_large = too_large or not fits_in_memory(trainer.base, trainer.recipe, size)
        patience = 1 if self.estimate and self.estimate.doubt else 3
        if not trainer.recipe.grow or self.fruitless >= patience or too_large or self.error < 1e-14:
            return False
        trainer.resize(size)
        self.checks = []
        return True

    def record(self) -> dict[str, Any]:
        """All that `restore` needs, beside the arguments that built this fit."""
        trainer, time = self.trainer, self.domain.time
        return {
            "window": list(self.domain.bounds[time]) if time else None,
            "seed": list(trainer.seed),
            "scales": asdict(trainer.base.scales),
            "size": asdict(trainer.size),
            "step": trainer.step,
            "setbacks": trainer.setbacks,
            "warm": self.warm,
            "data_factors": trainer.data_factors,
            "state": [np.asarray(leaf) for leaf in jax.tree.leaves(trainer.state)],
            "checks": np.array([astuple(check) for check in self.checks]),
            "numbers": np.array([trainer.loss, trainer.prior, self.fruitless, self.before_growth, self.error]),
            "widening": self.widening,
            "theta": self.piece.theta,
            "estimate": self.estimate and asdict(self.estimate),
        }

    def restore(self, record: Mapping[str, Any]) -> None:
        trainer = self.trainer
        trainer.step, trainer.data_factors, self.widening = record["step"], record["data_factors"], record["widening"]
        trainer.loss, trainer.prior, self.fruitless, self.before_growth, self.error = record["numbers"].tolist()
        trainer.state = jax.tree.unflatten(jax.tree.structure(trainer.state), record["state"])
        trainer.setbacks, self.warm = record["setbacks"], bool(record["warm"])
        trainer.redraw()
        self.checks = [Check(int(step), *rest) for step, *rest in record["checks"].tolist()]
        self.piece = Piece(self.domain, trainer.base.widened(self.widening).model, record["theta"])
        self.estimate = record["estimate"] and Estimate(**record["estimate"])


def constant_errors(piece: Piece, estimate: Estimate) -> list[float]:
    """Relative to each unknown, or to a small part of its scale if it is nearly zero."""
    found = value_and_slope(piece.model, piece.theta)
    return [
        estimate.constants[name] / (max(abs(value), 1e-3 * abs(slope)) or 1e-300)
        for name, (value, slope) in found.items()
    ]

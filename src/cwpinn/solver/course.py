"""Where a run stands, and the decisions of its first lap: when to begin a window again, and how long the next is."""

import math
from dataclasses import dataclass, replace

from cwpinn.estimate.forward import MANY
from cwpinn.plan.scales import Scales
from cwpinn.solver.fit import Fit

FITS = 3e-3  # a window is short enough if it gets to this error within TRIAL steps
TRIAL = 45
LOST = 0.03  # an error from which a model is no start for a better one
MOST_RESCALINGS, MOST_HALVINGS, MOST_RESTARTS = 3, 10, 6


@dataclass
class Course:
    target: float  # for the error made in the windows
    length: float  # of the next new window
    later_length: float  # what the second window tries
    steps: int = 0
    lap: int = 0
    cursor: int = 0  # the window in hand
    arrived: int = 0  # its own step when this visit began
    attempts: int = 0  # windows begun, kept or not
    halvings: int = 0
    before_halving: float = math.inf  # the error
    rescalings: int = 0
    restarts: int = 0
    idle: int = 0  # visits in a row that could do no more
    outcome: str = ""  # "converged", "finished", "stalled" or "diverged"

    def rescale(self, fit: Fit) -> Scales | None:
        """Other scales to begin again with, if the first fit shows a field far from the size that was foreseen."""
        estimate, scales = fit.estimate, fit.trainer.base.scales
        if not estimate or self.rescalings >= MOST_RESCALINGS or fit.trainer.step > TRIAL:
            return None
        measured = {}
        for name, spread in estimate.spreads.items():
            larger = 20 * scales.sizes[name] < spread < 1e100
            smaller = 10 * math.sqrt(estimate.own_errors[name]) < spread < scales.sizes[name] / 100
            if (larger or smaller) and name not in fit.problem.training.scales:
                measured[name] = spread
        self.rescalings += bool(measured)
        return replace(scales, sizes=scales.sizes | measured) if measured else None

    def halve(self, fit: Fit, length: float) -> bool:
        """Whether to try a window of half this length."""
        trying = fit.trainer.step < TRIAL or fit.gaining or fit.trainer.size.widening > 1
        # If the last halving brought little, the trouble is not the window's length.
        no_use = 0.3 * self.before_halving < fit.error < 0.05
        if fit.error < FITS or trying or no_use:
            return False
        self.before_halving = fit.error
        return self.shorten(length)

    def shorten(self, length: float) -> bool:
        """False if that has been tried often enough."""
        if self.halvings >= MOST_HALVINGS:
            return False
        self.length, self.halvings, self.rescalings = length / 2, self.halvings + 1, 0
        return True

    def restart(self, fit: Fit) -> Scales | None:
        """The scales for a fresh start, by turns a bolder one, if the fit is lost and a larger network was no help."""
        lost = fit.stalled and fit.error > LOST and fit.checks[-1].residual > fit.before_growth / 3
        if not lost or (fit.estimate and fit.estimate.doubt == MANY) or self.restarts >= MOST_RESTARTS:
            return None
        self.restarts, self.rescalings = self.restarts + 1, 0
        scales, factor = fit.trainer.base.scales, 4.0 if self.restarts % 2 else 0.25
        return replace(scales, sizes={name: factor * size for name, size in scales.sizes.items()})

    def accept(self, fit: Fit, length: float) -> None:
        """Set the next window's length, from how this one went."""
        if self.halvings:
            self.length = length
        elif fit.earlier:
            self.length = length * (1.5 if 2 * fit.trainer.step <= TRIAL else 1)
        else:
            self.length = self.later_length
        self.halvings, self.rescalings, self.before_halving = 0, 0, math.inf

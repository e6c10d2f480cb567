"""A run: its windows of time, and the laps over them that bring the whole error within the tolerance.

The first lap lays the windows out, halving one that will not fit. Each later lap asks more of every window. So a
whole solution exists early, and no decision depends on the clock. A steady problem is one window.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cwpinn.plan.recipe import Recipe
from cwpinn.plan.scales import Scales
from cwpinn.plan.sizes import Size
from cwpinn.plan.survey import Survey
from cwpinn.plan.switches import switching_positions
from cwpinn.plan.windows import can_march, window_lengths
from cwpinn.problem import Problem, all_residuals
from cwpinn.solver.course import FITS, Course
from cwpinn.solver.data_fit import DataFit
from cwpinn.solver.fit import Fit, constant_errors, relative_errors
from cwpinn.solver.warm import Guess, WarmStart
from cwpinn.training.objective import UndefinedError

ROUGH = 1e-4  # the first lap's aim, unless the tolerance is looser
VISIT = 60  # steps in a window in the first lap; later laps allow more
MOST_WINDOWS = 2000
EAGER = 9  # steps


class March:
    def __init__(
        self,
        problem: Problem,
        recipe: Recipe,
        tolerance: float,
        seed: int,
        record: Mapping[str, Any] | None = None,
        warm: WarmStart | None = None,
    ) -> None:
        self.warm = warm
        self.problem, self.recipe, self.tolerance, self.seed = problem, recipe, tolerance, seed
        self.time = problem.domain.time
        self.start, self.end = problem.domain.bounds[self.time] if self.time else (0.0, 1.0)
        self.adapts = recipe.windows is None and can_march(problem)
        # A window ends where a source switches, so that each has a smooth solution.
        self._events = (
            switching_positions(all_residuals(problem), self.time or "", problem.domain) if self.adapts else []
        )
        self.fits: list[Fit] = []
        if record:
            self._restore(record)
            return
        equal = [(self.end - self.start) / (recipe.windows or 1)] * 2
        first, later = window_lengths(Survey(problem, problem.domain)) if self.adapts else equal
        self.course = Course(max(tolerance, ROUGH), first, later)
        self._begin(self.start)

    def record(self) -> dict[str, Any]:
        return {"course": asdict(self.course), "fits": [fit.record() for fit in self.fits]}

    def _restore(self, record: Mapping[str, Any]) -> None:
        self.course = Course(**record["course"])
        for stored in record["fits"]:
            self._append(stored["window"], tuple(stored["seed"]), Scales(**stored["scales"]), Size(**stored["size"]))
            self.fits[-1].restore(stored)
        if self.course.outcome:  # it may have a tighter tolerance now, or more steps
            self.course = replace(self.course, outcome="", idle=0)
            if self.recipe.steps is None and self.complete:
                self._after_lap()

    @property
    def fit(self) -> Fit:
        return self.fits[self.course.cursor]

    def bounds(self, fit: Fit) -> tuple[float, float]:
        return fit.domain.bounds[self.time] if self.time else (self.start, self.end)

    def _length(self, fit: Fit) -> float:
        return float(np.ptp(self.bounds(fit)))

    @property
    def alone(self) -> bool:
        """Whether the window in hand is the whole problem."""
        return self.bounds(self.fit) == (self.start, self.end)

    @property
    def complete(self) -> bool:
        return self.bounds(self.fits[-1])[1] == self.end and self.fits[-1].estimate is not None

    def errors(self) -> dict[str, float]:
        """The estimated relative L2 error of each field over the whole domain. A complex field counts whole too."""
        fields, lengths = self.problem.fields, [self._length(fit) for fit in self.fits]
        if not self.complete:
            return dict.fromkeys([*fields, *self.problem.complex], math.inf)
        errors, squares = (
            {
                name: float(np.average([getattr(fit.estimate, key)[name] for fit in self.fits], weights=lengths))
                for name in fields
            }
            for key in ("errors", "squares")
        )
        sizes = self.sizes()
        for table in (errors, squares, sizes):
            table |= {name: table[f"{name}_re"] + table[f"{name}_im"] for name in self.problem.complex}
        return relative_errors(errors, squares, sizes, self.problem)

    def sizes(self) -> dict[str, float]:
        return {name: max(fit.trainer.base.scales.sizes[name] for fit in self.fits) for name in self.problem.fields}

    @property
    def error(self) -> float:
        constants = constant_errors(self.fit.piece, self.fit.estimate) if self.fit.estimate else ()
        return max([*self.errors().values(), *constants])

    @property
    def converged(self) -> bool:
        return self.fit.meets(self.tolerance) if self.problem.data else self.error <= self.tolerance

    def advance(self) -> bool:
        """A few steps of training, and whatever they lead to. True if the error was checked."""
        course, fit, fixed = self.course, self.fit, self.recipe.steps
        # Fixed steps are shared equally among the windows.
        allowed = sys.maxsize if fixed is None else math.ceil(fixed * len(self.fits) / (self.recipe.windows or 1))
        if course.steps >= allowed:
            fit.check(keep_latest=True)
            if self.complete:
                course.outcome = "finished"
            else:
                self._begin_next()
            return True
        before = fit.trainer.step
        # A warm start may need a single step.
        fit.trainer.advance(1 if fit.warm and before < EAGER and fixed is None else allowed - course.steps)
        course.steps += fit.trainer.step - before
        if fit.trainer.diverged:
            if self.adapts and course.lap == 0 and course.shorten(self._length(fit)):
                self._begin(self.bounds(self.fits.pop())[0])
            else:
                course.outcome = "diverged"
            return False
        if fixed is not None or fit.trainer.step == before or not fit.check_is_due(self._aim()):
            return False
        fit.check()
        if fit is self.fits[-1] and self.converged:
            course.outcome = "converged"
        elif not (course.lap == 0 and self._began_again()) and self._visit_is_over():
            self._move_on()
        return True

    def _aim(self) -> float:
        share = 1 if self.alone else math.sqrt(self._length(self.fit) / (self.end - self.start)) / 2
        return self.course.target * share

    def _begin(self, start: float, scales: Scales | None = None) -> None:
        """A new last window."""
        course = self.course
        stop = next(when for when in (*self._events, self.end) if when > start)
        count = max(1, math.ceil((stop - start) / course.length - 0.25))
        # Where the earlier solution has proved a bad start, the run goes its own way.
        warm = None if course.halvings or course.restarts else self.warm
        end = warm.end_of(start, stop) if warm and self.adapts else None
        if end is None:
            end = stop if count == 1 else start + (stop - start) / count
        self._append((start, end), (self.seed, course.attempts), scales, guess=warm.guess(start, end) if warm else None)
        course.attempts, course.cursor, course.arrived = course.attempts + 1, len(self.fits) - 1, 0

    def _begin_next(self) -> None:
        try:
            self._begin(self.bounds(self.fits[-1])[1])
        except UndefinedError:
            self.course.outcome = "diverged"

    def _append(
        self,
        window: Sequence[float],
        seed: tuple[int, ...],
        scales: Scales | None,
        size: Size | None = None,
        guess: Guess | None = None,
    ) -> None:
        problem, earlier = self.problem, self.fits[-1] if self.fits else None
        domain = problem.domain.restricted(self.time, *window) if self.time else problem.domain
        kind = DataFit if problem.data else Fit
        self.fits.append(kind(problem, domain, self.recipe, self.tolerance, seed, earlier, scales, size, guess))

    def _began_again(self) -> bool:
        course, fit = self.course, self.fit
        if fit.meets(self._aim()):
            return False
        scales = course.rescale(fit) if self.recipe.grow else None
        if not scales and self.recipe.grow and not self.adapts and not self.problem.data:
            scales = course.restart(fit)
        if not scales and not (self.adapts and course.halve(fit, self._length(fit))):
            return False
        self._begin(self.bounds(self.fits.pop())[0], scales)
        return True

    def _visit_is_over(self) -> bool:
        fit, course = self.fit, self.course
        if fit.meets(self._aim()):
            course.idle = 0
            return True
        if fit.stalled and not fit.grow():
            course.idle += 1
            return True
        spent = fit.trainer.step - course.arrived >= VISIT * (1 + course.lap)
        return spent and not self.alone and (course.lap > 0 or fit.error < FITS)

    def _move_on(self) -> None:
        course, fit = self.course, self.fit
        if self.bounds(fit)[1] == self.end:
            self._after_lap()
        elif course.cursor + 1 < len(self.fits):
            self._visit(course.cursor + 1)
        elif fit.error > 0.3 or self._blows_up() or len(self.fits) >= max(MOST_WINDOWS, self.recipe.windows or 0):
            course.outcome = "stalled"
        else:
            course.accept(fit, course.length if self.bounds(fit)[1] in self._events else self._length(fit))
            self._begin_next()

    def _blows_up(self) -> bool:
        first, last = self.fits[0].trainer.base.scales, self.fit.trainer.base.scales
        grown = any(size > 1e5 * (first.sizes[name] + abs(first.offsets[name])) for name, size in last.sizes.items())
        return grown and self._length(self.fit) < 1e-5 * (self.bounds(self.fit)[0] - self.start)

    def _after_lap(self) -> None:
        course, error = self.course, self.error
        if self.converged:
            course.outcome = "converged"
        elif course.idle >= len(self.fits):
            course.outcome = "stalled"
        else:
            lower = min(course.target, error) * min(0.5, max(0.01, 0.5 * self.tolerance / error))
            course.target, course.lap = self.tolerance if self.alone else lower, course.lap + 1
            self._visit(0)

    def _visit(self, number: int) -> None:
        self.course.cursor = number
        self.course.arrived = self.fit.trainer.step
        if number:
            self.fit.reopen()

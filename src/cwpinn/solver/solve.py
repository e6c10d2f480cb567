"""The one loop: train, estimate, report and save, until the run ends."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cwpinn.devices import job
from cwpinn.devices.allocator import reusing_memory
from cwpinn.devices.threads import lapack_on_one_core
from cwpinn.errors import InputError
from cwpinn.plan.recipe import choose_recipe
from cwpinn.problem import Problem
from cwpinn.solution import store
from cwpinn.solution.errors import true_errors
from cwpinn.solution.solution import Solution
from cwpinn.solver.march import March
from cwpinn.solver.resume import earlier_run, fingerprint, march_from
from cwpinn.solver.verdict import plan_of, result_of
from cwpinn.solver.warm import WarmStart

DEFAULT_TIME_LIMIT = 600.0
CHECKPOINT_EVERY = 5.0  # seconds
HISTORY = ("step", "seconds", "loss", "estimate")


@dataclass(frozen=True)
class Report:
    """What `progress` is given: once before the first step, then after every few."""

    step: int
    seconds: float
    loss: float  # infinite before the first step
    estimate: float  # of the whole error once every window has one, else of this window's; infinite if there is none
    window: tuple[float, float] | None  # the range of time in hand, if the run marches
    plan: dict[str, str]
    solution: Callable[[], Solution]  # the solution as it stood at this report


def solve(
    problem: Problem,
    *,
    tolerance: float = 1e-4,
    time_limit: float | None = None,
    seed: int = 0,
    start: Solution | None = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[Report], object] | None = None,
    stop: threading.Event | None = None,
) -> Solution:
    """Train until the estimated relative L2 error is within `tolerance`, or `training.steps` are taken.

    `time_limit` is in wall seconds: 600 by default, and none for a run of fixed steps. With `out`, the run is saved in
    that folder every few seconds and at its end, and `resume` goes on from there. Setting `stop` interrupts the run.
    `start` is the solution of a nearby problem, to begin from.
    """
    began = time.monotonic()
    _check_options(problem, tolerance, time_limit, seed, resume and out is None)
    warm = None if start is None else WarmStart(start, problem)
    if time_limit is None:
        time_limit = DEFAULT_TIME_LIMIT if problem.training.steps is None else math.inf
    folder = None if out is None else Path(out)
    with job.watching_peers(), lapack_on_one_core(), reusing_memory():
        hardware = job.find_hardware()
        with job.all_or_none():
            recipe = choose_recipe(problem, hardware)
            if folder:
                store.claim_for_run(folder, overwrite or resume)
            record = earlier_run(folder, problem, seed, overwrite) if folder and resume else None
        options = [problem.training.steps, tolerance, int(seed), bool(record), bool(warm)]
        job.require_agreement(lambda: store.digest([fingerprint(problem), options]).encode())
        march = march_from(record, folder, problem, recipe, tolerance, seed, warm)
        with jax.enable_x64(march.recipe.precision == "float64"):
            run = _Run(march, folder if job.is_first() else None, began, record)
            return run.conclude(run.train(began + time_limit, progress, stop or threading.Event()))


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError("the solver takes a Problem. To read one from a file, call cwpinn.load_problem first.")


def _check_options(problem: Problem, tolerance: float, time_limit: float | None, seed: int, lost: bool) -> None:
    require_problem(problem)
    if not 0 < tolerance < 1:
        raise InputError(f"the tolerance is a relative error between 0 and 1, not {tolerance}.")
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"the time limit must be a positive number of seconds, not {time_limit}.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number of at least 0, not {seed}.")
    if lost:
        raise InputError("to resume a run, name its folder with `out`.")


class _Run:
    def __init__(self, march: March, folder: Path | None, began: float, record: dict[str, Any] | None) -> None:
        self.march, self.folder, self.began = march, folder, began
        self.history: list[list[float]] = record["history"].tolist() if record else []
        self.earlier_seconds = self.history[-1][1] if self.history else 0.0
        self.fingerprint = fingerprint(march.problem) if folder else ""

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.began

    def train(self, deadline: float, progress: Callable[[Report], object] | None, stop: threading.Event) -> str:
        march, saved, rounds = self.march, time.monotonic(), [0.0]
        while True:
            if progress:
                progress(self._report())
            if march.course.outcome:
                return "not_converged" if march.course.outcome in ("stalled", "diverged") else march.course.outcome
            now = time.monotonic()
            # Leave time for one more round, a last check and the true error.
            late = now + (1.6 * max(rounds[-8:]) + 0.3) * bool(self.history) > deadline
            job.require_agreement(march.fit.trainer.state.theta.tobytes)
            stopped, late = job.anyone(stop.is_set(), late)
            if stopped or late:
                return "interrupted" if stopped else "not_converged"
            if self.folder and now - saved > CHECKPOINT_EVERY:
                self._save(self._solution(result_of(march, "running", self.seconds)))
                saved = now
            fit = march.fit
            checked = march.advance()
            rounds.append(min(time.monotonic() - now, 3 * max(rounds[-8:]) + 0.2))
            estimate = (fit.checks[-1].error if fit.checks else fit.error) if checked else math.nan
            self.history.append([march.course.steps, self.seconds, fit.trainer.loss, estimate])

    def conclude(self, status: str) -> Solution:
        march = self.march
        state = self._state()  # from before the last check, which an unbroken run would not have made here
        if not march.course.outcome and (not march.fit.checks or march.fit.checks[-1].step < march.fit.trainer.step):
            march.fit.check(keep_latest=march.recipe.steps is not None)
            if status == "not_converged" and march.recipe.steps is None and march.converged:
                status = "converged"
        solution = self._solution(result_of(march, status, self.seconds))
        solution = replace(
            solution, result=solution.result | {"error": true_errors(solution), "seconds": round(self.seconds, 2)}
        )
        if self.folder:
            store.write(self.folder, solution, state)
        return solution

    def _state(self) -> dict[str, Any]:
        history = np.reshape(self.history, (-1, len(HISTORY)))
        return self.march.record() | {"history": history, "fingerprint": self.fingerprint, "seed": self.march.seed}

    def _save(self, solution: Solution) -> None:
        assert self.folder
        store.write(self.folder, solution, self._state())

    def _snapshot(self, latest: bool) -> Callable[[dict[str, Any]], Solution]:
        march, rows = self.march, len(self.history)
        pieces = tuple(fit.latest if latest and fit is march.fit else fit.piece for fit in march.fits)
        states = [fit.trainer.state for fit in march.fits]

        def build(result: dict[str, Any]) -> Solution:
            history = dict(zip(HISTORY, np.reshape(self.history[:rows], (-1, len(HISTORY))).T, strict=True))
            points = dict(
                zip(march.problem.domain.names, np.vstack([one.cloud.points for one in states]).T, strict=True)
            )
            weights = np.concatenate([one.weights["weights"] for one in states]) / len(states)
            return Solution(march.problem, pieces, result, history, points, weights)

        return build

    def _solution(self, result: dict[str, Any]) -> Solution:
        return self._snapshot(latest=self.march.fit.estimate is None)(result)

    def _report(self) -> Report:
        march, fit, build = self.march, self.march.fit, self._snapshot(latest=True)
        window = None if march.alone else march.bounds(fit)
        estimate = march.error if march.complete else fit.error
        return Report(
            march.course.steps,
            self.seconds,
            fit.trainer.loss,
            estimate,
            window,
            plan_of(march),
            lambda: build({"status": "running"}),
        )

"""The process that one contender runs in. It takes its job as JSON and answers in JSON lines."""

import contextlib
import importlib
import json
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial

import numpy as np
from cases import CASES, Case, Predict

ROUND_SECONDS = 0.4


class Finished(BaseException):
    """Leaves a library's training loop from inside its callback."""


def answer(value: object) -> None:
    print(json.dumps(value), file=sys.__stdout__, flush=True)


def time_steps(steps: Callable[..., None], problem: str, optimizer: str, check: bool) -> None:
    """Answer once warm, then after each round. Each time, sleep until a line of input says whether to go on."""
    case = CASES[problem].sized_for(optimizer)
    if check:
        from manufactured import manufactured, tiny

        case = tiny(manufactured(case) if optimizer == "adam" else case)
    ticks, first_step, start = 0, 0, time.perf_counter()

    def tick(step: int, loss: Callable[[], float]) -> None:
        nonlocal ticks, first_step, start
        ticks, elapsed = ticks + 1, time.perf_counter() - start
        # The first two ticks hold the compilation and the warming up.
        if ticks == 1 or (ticks > 2 and elapsed < ROUND_SECONDS and not check):
            return
        if not np.isfinite(value := float(loss())):  # some loops then return at once, which would look fast
            raise FloatingPointError("the loss is not finite")
        answer({"ms": 1000 * elapsed / (step - first_step), "loss": value})
        if sys.stdin.readline() != "round\n":
            raise Finished
        first_step, start = step, time.perf_counter()

    try:
        steps(case, optimizer, tick)
        answer({"note": "failed: it stopped training"})
    except Finished:
        pass
    except Exception as error:
        traceback.print_exc()
        answer({"note": f"failed: {type(error).__name__}"})


def trace_error(race: Callable[..., None], case: Case, seed: int, launched: float, seconds: float) -> None:
    """Answer [seconds since launch, step, relative L2 error] for each snapshot, evaluated after the run."""
    snapshots = []

    def record(step: int, predict: Predict) -> None:
        elapsed = time.time() - launched
        if elapsed > seconds:
            raise Finished
        snapshots.append((elapsed, step, predict))

    with contextlib.suppress(Finished):
        race(case, seed, launched + seconds, record)

    x, t = (axis.ravel() for axis in np.meshgrid(np.linspace(*case.domain["x"], 256), np.arange(100) / 100))
    exact = case.exact(x, t)

    def error(predict: Predict) -> float | None:
        value = np.linalg.norm(np.ravel(predict(x, t)) - exact) / np.linalg.norm(exact)
        return float(value) if np.isfinite(value) else None

    answer([[round(elapsed, 3), step, error(predict)] for elapsed, step, predict in snapshots])


def main(library: str, options: dict, problem: str = "", race: dict | None = None) -> None:
    """Run one race, or else time each cell that a line of input names."""
    module = importlib.import_module(f"contenders.{library}")
    if race:
        trace_error(partial(module.race, **options), CASES[problem].sized_for("gauss-newton"), **race)
        return
    for line in sys.stdin:
        time_steps(partial(module.steps, **options), **json.loads(line))


if __name__ == "__main__":
    with contextlib.redirect_stdout(None):  # the libraries print their progress
        main(**json.loads(sys.argv[1]))

"""What scaling.py runs in its fresh processes."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import write_columns

import cwpinn

WARM_UP, TIMED = 3, 6  # steps, at least: a report may cover many
FLOW = {"x": (-0.5, 1), "y": (-0.5, 1.5)}  # the ranges of problems/kovasznay.toml
ROD = """
fields = ["u"]
domain = { x = [0, 1], t = [0, 1] }
equations = ["u_t = k*u_xx"]
conditions = ["u = sin(pi*x) + sin(2*pi*x)/2 at t = 0", "u = 0 on boundary"]
unknowns = { k = { guess = 0.3, min = 0 } }
"""


def write_inverse_problem(file: str, rows: int) -> None:
    """A cooling rod with k = 0.1, measured at scattered points with a noise of 0.01 that the problem does not state."""
    rng, data = np.random.default_rng(0), Path(file).with_suffix(".csv")
    x, t = rng.random((2, rows))
    u = sum(np.exp(-0.1 * (n * np.pi) ** 2 * t) * np.sin(n * np.pi * x) / n for n in (1, 2))
    write_columns(data, x=x, t=t, u=rng.normal(u, 0.01))
    Path(file).write_text(f'{ROD}data = [{{ file = "{data.name}" }}]\n')


def _scattered(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {name: rng.uniform(*ends, count) for name, ends in FLOW.items()}


def write_points(file: str, count: int) -> None:
    write_columns(file, **_scattered(count))


def _timed(job: Callable[[], object]) -> dict:
    began = time.perf_counter()
    job()
    return {"seconds": time.perf_counter() - began}


def step(file: str, optimizer: str, points: int) -> dict:
    """A large run ends before its points first move. The last check of the error counts only in the memory."""
    training = {"optimizer": optimizer, "method": "cwp", "points": points, "steps": 10_000}
    stop, marks = threading.Event(), []

    def note(report: cwpinn.Report) -> None:
        if report.step >= WARM_UP:
            marks.append((report.step, report.seconds))
            if report.step >= marks[0][0] + TIMED:
                stop.set()

    solution = cwpinn.solve(cwpinn.load_problem(file, {"training": training}), progress=note, stop=stop)
    steps, seconds = np.subtract(marks[-1], marks[0])
    return {"seconds": seconds / steps, "steps": int(steps), "plan": solution.result["plan"]}


def read(file: str) -> dict:
    load_problem = cwpinn.load_problem  # imported on first use
    return _timed(lambda: load_problem(file))


def evaluate(folder: str, count: int) -> dict:
    solution, points = cwpinn.load(folder), _scattered(count)
    return _timed(lambda: solution(**points))


def export(folder: str, file: str, count: int) -> dict:
    solution, axes = cwpinn.load(folder), {name: np.linspace(*ends, math.isqrt(count)) for name, ends in FLOW.items()}
    return _timed(lambda: solution.export(file, **axes))

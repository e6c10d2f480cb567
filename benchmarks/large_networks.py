"""Race the optimisers on a network of 50,000 parameters, which is too large for the dense normal equations."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from harness import HERE, RESULTS, print_table, save

import cwpinn
from cwpinn.model.taylor import compiled
from cwpinn.residuals.traced import traced_values
from cwpinn.solution.errors import true_errors
from cwpinn.training import trainer
from cwpinn.training.gauss_newton import GaussNewton
from cwpinn.training.objective import Objective
from cwpinn.training.optimizer import State

PROBLEMS = ("disk_robin", "kdv_soliton")
SIZES = {"layers": [128] * 4, "points": 1024, "steps": 10**9}
OPTIMIZERS = {
    "SOAP": "soap",
    "Gauss-Newton, matrix-free": "gauss-newton",
    "Gauss-Newton, in residual space": "gauss-newton",
    "Adam": "adam",
}
ITERATIONS = 50  # of conjugate gradients, in one step
LOG = RESULTS / "large_networks.json"


class MatrixFree(GaussNewton):
    """Levenberg-Marquardt by conjugate gradients on products with the Jacobian, each solve begun from the last."""

    longest_run = 1
    _step: Any = None

    def run(self, objective: Objective, state: State, steps: int, rng: np.random.Generator) -> tuple[State, float]:
        def step(theta: jax.Array, last: jax.Array, damping: float, points: Any, weights: Any) -> Any:
            def rows(theta: jax.Array) -> jax.Array:
                parts = [jnp.sqrt(objective.factor * weights) * objective.traced_equations(theta, points)]
                for one in objective.others:
                    parts.append(one.factors * traced_values(one.compiled, one.model, theta, one.points))
                return jnp.concatenate([part.ravel() for part in parts])

            now, forward = jax.linearize(rows, theta)
            backward = jax.linear_transpose(forward, theta)
            change, _ = jax.scipy.sparse.linalg.cg(
                lambda v: backward(forward(v))[0] + damping * v, -backward(now)[0], 0.9 * last, maxiter=ITERATIONS
            )
            return change, now @ now, jnp.sum(rows(theta + change) ** 2)

        if self._step is None:
            self._step, self._last = compiled(step), np.zeros_like(state.theta)
        damping, points = state.memory[0], objective.named(state.cloud.points)
        change, before, after = jax.device_get(
            self._step(state.theta, self._last, damping, points, state.weights["weights"])
        )
        good = after < before
        self._last = change * good
        memory = np.array([damping / 2 if good else damping * 4, 0])
        return state._replace(theta=state.theta + self._last, memory=memory), float(min(before, after))


class OutOfTime(Exception):
    pass


def race(file: Path, name: str, seconds: float) -> dict:
    """The last model within the time, which runs from the call and so includes compilation."""
    training = {f"training.{key}": value for key, value in (SIZES | {"optimizer": OPTIMIZERS[name]}).items()}
    problem, reports, began = cwpinn.load_problem(file, training), [], time.monotonic()

    def progress(report: cwpinn.Report) -> None:
        if time.monotonic() - began > seconds:
            raise OutOfTime
        reports[:] = [report]

    try:
        with mock.patch.object(trainer, "GaussNewton", MatrixFree if "matrix-free" in name else GaussNewton):
            cwpinn.solve(problem, progress=progress)
    except OutOfTime:
        pass
    error = max(one["rel_l2"] for one in true_errors(reports[0].solution(), 10_000).values())
    return {"error": error, "steps": reports[0].step, "seconds": seconds, "cores": len(os.sched_getaffinity(0))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--problems", nargs="+", default=PROBLEMS, help="files of problems/ that have an `exact`")
    parser.add_argument("--optimizers", nargs="*", default=OPTIMIZERS, choices=OPTIMIZERS, help="none: only print")
    arguments = parser.parse_args()
    results = json.loads(LOG.read_text()) if LOG.exists() else {}
    for problem in arguments.problems:
        for name in arguments.optimizers:
            results.setdefault(name, {})[problem] = race(HERE / "problems" / f"{problem}.toml", name, arguments.seconds)
            save(LOG, results)
    cell = "{error:.1e} after {steps} steps".format_map
    rows = [
        [name, *(cell(runs[one]) if one in runs else "" for one in arguments.problems)]
        for name, runs in results.items()
    ]
    print_table(["Optimiser", *arguments.problems], rows)


if __name__ == "__main__":
    main()

"""Find the run to go on with, and make sure that it is the same run, and whole."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cwpinn.errors import InputError
from cwpinn.plan.recipe import Recipe
from cwpinn.problem import Problem
from cwpinn.solution import store
from cwpinn.solver.march import March
from cwpinn.solver.warm import WarmStart
from cwpinn.training.objective import UndefinedError

Record = dict[str, Any]
DAMAGED = "the state of its run is damaged, or comes from another version of cwpinn"


def fingerprint(problem: Problem) -> dict[str, str]:
    """By key, of all that steers training, except the number of steps, which a resumed run may raise."""
    entries = {key: value for key, value in store.entries_of(problem).items() if key not in ("exact", "name")}
    entries |= {f"training.{key.lower()}": value for key, value in entries.pop("training", {}).items()}
    entries["training.steps"] = problem.training.steps is None
    # The stored state holds these in their order.
    entries["domain"] = [entries["domain"], problem.domain.names]
    entries["unknowns"] = [entries.get("unknowns", {}), list(problem.unknowns)]
    return {key: store.digest(value) for key, value in entries.items()}


def earlier_run(folder: Path, problem: Problem, seed: int, overwrite: bool) -> Record | None:
    """None if the run died before its first checkpoint, or if the folder holds something else that may be replaced."""
    if not any((folder / name).exists() for name in (store.ARCHIVE, store.RESULT)):
        return None
    try:
        return _same_run(folder, problem, seed)
    except InputError:
        if overwrite:
            return None
        raise


def _same_run(folder: Path, problem: Problem, seed: int) -> Record:
    solution, record = store.read(folder)
    instead = "Replace it (--overwrite), or choose another folder (--out)."
    if not record:
        raise InputError(f"{folder} holds a solution without the state of its run, so it cannot be resumed. {instead}")
    with store.distrusting(folder, DAMAGED):
        store.require(record["history"].shape[1:] == (len(solution.history),))
        changed = sorted({key for key, _ in record["fingerprint"].items() ^ fingerprint(problem).items()})
        earlier_seed, steps = int(record["seed"]), int(record["course"]["steps"])
    if changed:
        raise InputError(f"{folder} holds a run of another problem: it differs in {', '.join(changed)}. {instead}")
    if earlier_seed != seed:
        raise InputError(f"{folder} holds a run with seed {earlier_seed}. Resume it with --seed {earlier_seed}.")
    if problem.training.steps is not None and steps > problem.training.steps:
        raise InputError(f"{folder} holds a run that has taken {steps} steps, more than training.steps. {instead}")
    return record


def march_from(
    record: Record | None,
    folder: Path | None,
    problem: Problem,
    recipe: Recipe,
    tolerance: float,
    seed: int,
    warm: WarmStart | None,
) -> March:
    """A new run, or the recorded one, whose faults show here and not in the middle of training."""

    def built(precision: str) -> March:
        with jax.enable_x64(precision == "float64"):
            return March(problem, replace(recipe, precision=precision), tolerance, seed, record, warm)

    free = recipe.automatic and problem.training.precision is None
    if not record or not folder:
        try:
            return built(recipe.precision)
        except UndefinedError:  # the problem's own formulas may overflow in float32
            if not free or recipe.precision == "float64":
                raise
            return built("float64")
    with store.distrusting(folder, DAMAGED):
        for stored in record["fits"]:
            # What restoring allocates follows these sizes, so they must not exceed what the archive really holds.
            largest = max(leaf.size for leaf in stored["state"])
            store.require(stored["size"]["points"] <= largest and stored["size"]["widening"] <= largest**0.5)
        march = built("float64" if free and record["fits"][0]["theta"].dtype == np.float64 else recipe.precision)
        store.require(0 <= march.course.cursor < len(march.fits))
        store.require(all(_has_type(getattr(march.course, one.name), one.type) for one in fields(march.course)))
        for fit in march.fits:
            trainer, state = fit.trainer, fit.trainer.state
            cloud = (trainer.size.points, len(problem.domain.names))
            store.require(_has_type(trainer.step, int) and trainer.step >= 0)
            store.require(state.theta.shape == (trainer.stage.model.size,))
            store.require(fit.piece.theta.shape == (fit.piece.model.size,))
            store.require(_shapes(state.memory) == _shapes(trainer.optimizer.init(state.theta)))
            store.require(_shapes(state.weights) == _shapes(trainer.method.weighting.init(cloud[0], trainer.rng(0))))
            store.require(_shapes(state.cloud) == [cloud] * len(state.cloud))
    return march


def _has_type(value: Any, kind: Any) -> bool:
    return kind not in (int, float, str) or isinstance(value, int | float if kind is float else kind)


def _shapes(tree: Any) -> list[tuple[int, ...]]:
    return [np.shape(leaf) for leaf in jax.tree.leaves(tree)]

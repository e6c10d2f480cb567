"""Refuse a run that the machine's memory cannot hold, before anything large is allocated."""

import numpy as np

from cwpinn.errors import InputError
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.sizes import Size
from cwpinn.plan.stage import Stage
from cwpinn.problem.symbols import jets_in

SHARE = 0.8  # of a device's memory
MOST_ACTIVATIONS = {False: 2**25, True: 2**28}  # numbers that one backward pass keeps, without and with an accelerator
FEWEST_CHECKED = 64  # rows of each term, whose Jacobian in float64 the error estimate keeps
COPIES = {"adam": 8, "soap": 24, "lbfgs": 110}  # of the parameters


def bytes_needed(stage: Stage, recipe: Recipe, size: Size) -> float:
    """Roughly, at the peak."""
    model = stage.widened(size.widening).model
    channels = 1 + len({one.orders for expression in stage.terms[0].expressions for one in jets_in(expression)})
    points = size.points + size.boundary_points * (len(stage.terms) - 1)
    inputs = sum(head.network.inputs for head in model.heads)
    numbers: float = points * (channels * inputs + (3 * recipe.neighbours + 12) * len(stage.domain.names))
    if recipe.optimizer == "gauss-newton":
        rows = points * len(stage.terms[0].expressions)
        numbers += model.size * (
            4 * min(rows, model.size) + 2 * min(rows, 16384 if recipe.hardware.accelerated else 1024)
        )
    else:
        units = sum(layer.width for head in model.heads for layer in head.network.layers)
        kept = min(points * channels * units / recipe.hardware.devices, MOST_ACTIVATIONS[recipe.hardware.accelerated])
        checked = 2 * FEWEST_CHECKED * sum(len(term.expressions) for term in stage.terms)
        numbers += 1.5 * kept + model.size * (COPIES[recipe.optimizer] + checked)
    return numbers * np.dtype(recipe.precision).itemsize


def fits_in_memory(stage: Stage, recipe: Recipe, size: Size) -> bool:
    return bytes_needed(stage, recipe, size) <= SHARE * recipe.hardware.memory


def require_memory(stage: Stage, recipe: Recipe, size: Size) -> None:
    if not fits_in_memory(stage, recipe, size):
        raise InputError(
            f"training: {size.points} points and {stage.model.size} parameters with {recipe.optimizer} need about "
            f"{bytes_needed(stage, recipe, size) / 2**30:.0f} GiB, and this machine has "
            f"{recipe.hardware.memory / 2**30:.0f} GiB for each device. Use fewer points or smaller layers."
        )

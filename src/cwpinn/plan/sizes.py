"""How many points a stage starts with, and how it grows."""

import math
from dataclasses import dataclass

from cwpinn.plan.recipe import MOST_DENSE, Recipe
from cwpinn.plan.stage import Stage

MOST_REFINEMENT = 8
ROWS = 2.5  # residuals per parameter
MOST_ROWS = 8.0  # per parameter, beyond which more points are no help
FEWEST_ROWS = 2048
WIDER = 1.3
MOST_GROWN = {False: MOST_DENSE, True: 20_000}  # parameters, without and with an accelerator
ACCELERATED = 1.7  # the first widening on an accelerator, which small networks would leave idle
BATCH = 2048  # the most points for an optimiser with a learning rate, which gains more from steps
BOUNDARY = {1: 64, 2: 256, 3: 1024}  # points for each condition, by the number of coordinates


@dataclass(frozen=True)
class Size:
    widening: float  # of the stage's networks
    points: int
    boundary_points: int  # for each condition
    refinement: int = 1  # of the rules for integrals


def _whole_chunks(count: float) -> int:
    chunk = 256 if count <= 512 else 1024
    return chunk * max(1, math.ceil(count / chunk - 0.2))


def _points_for(stage: Stage) -> int:
    equations, parameters = len(stage.terms[0].expressions), stage.model.size
    if len(stage.domain.names) == 1:
        return _whole_chunks(parameters / equations**0.5)
    return _whole_chunks(max(ROWS * parameters / equations**0.5, FEWEST_ROWS / equations))


def first_size(stage: Stage, recipe: Recipe) -> Size:
    boundary = BOUNDARY[min(len(stage.domain.names), 3)]
    accelerated = recipe.hardware.accelerated
    # Measurements limit a fit long before its size does, and its statistics need a small network.
    free = not recipe.layers and len(stage.domain.names) > 1 and all(term.kind != "data" for term in stage.terms)
    widening = ACCELERATED if accelerated and free else 1.0
    points = min(_points_for(stage.widened(widening)), BATCH if recipe.has_rate and not accelerated else 16384)
    return Size(widening, recipe.points or points, recipe.boundary_points or boundary)


def widenings() -> list[float]:
    """All that growth can lead to."""
    return [first * WIDER**growths for growths in range(24) for first in (1.0, ACCELERATED)]


def grown(stage: Stage, size: Size, denser: bool, wider: bool) -> Size:
    rows = size.points * len(stage.terms[0].expressions)
    crowded = rows > MOST_ROWS * stage.widened(size.widening).model.size
    widening, more = size.widening * (WIDER if wider or crowded else 1), 2 if denser else 1
    points = max(size.points * (1 if crowded else more), _points_for(stage.widened(widening)))
    return Size(
        widening, points, min(size.boundary_points * more, points), min(size.refinement * more, MOST_REFINEMENT)
    )

"""Begin from the solution of a nearby problem: its windows, its networks and its points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import Domain
from cwpinn.model.model import NET, Model
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.sizes import MOST_ROWS, Size, widenings
from cwpinn.plan.stage import Stage
from cwpinn.problem import Problem
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import partial
from cwpinn.solution.piece import Piece
from cwpinn.solution.solution import Solution
from cwpinn.training.trainer import Trainer

NEAR = 0.1  # of a window's length: how far its ends may have moved


@dataclass(frozen=True)
class Guess:
    """For one window."""

    piece: Piece
    points: np.ndarray  # [N, coordinates], as shares of the window's ranges
    weights: np.ndarray  # [N]
    amplification: float  # of the root of the loss into the estimated error, at the last check

    def size(self, stage: Stage, first: Size, recipe: Recipe) -> Size | None:
        """None if the plan now wants another network. Sizes that the user has stated are kept."""
        allowed = widenings() if recipe.grow or not recipe.layers else [first.widening]
        widening = next((one for one in allowed if _alike(stage.widened(one).model, self.piece.model)), 0)
        if not widening:
            return None
        # Rounded, since points on a shared end count in both windows.
        earlier = 256 * round(min(len(self.points), 2 * MOST_ROWS * self.piece.model.size) / 256)
        points = recipe.points or max(first.points, earlier)
        boundary = recipe.boundary_points or first.boundary_points * (points // first.points)
        return replace(first, widening=widening, points=points, boundary_points=boundary)

    def give_to(self, trainer: Trainer) -> None:
        domain, points = trainer.stage.domain, trainer.state.cloud.points.copy()
        lows, highs = np.array(list(domain.bounds.values())).T
        moved = (lows + self.points * (highs - lows))[: len(points)]
        inside = np.flatnonzero(domain.contains(trainer.objective.named(moved)))
        weights = np.ones(len(points))
        points[inside], weights[inside] = moved[inside], self.weights[inside]
        trainer.begin_at(_carried(self.piece, trainer.stage.model, domain), points, weights / weights.sum())


def _alike(model: Model, other: Model) -> bool:
    return [(head.network, head.fields) for head in model.heads] == [
        (head.network, head.fields) for head in other.heads
    ]


def _carried(piece: Piece, model: Model, domain: Domain) -> np.ndarray:
    """A piece's parameters, for a model with the same networks. Unknowns with another guess start at that guess."""
    theta = np.zeros(model.size)
    kept = model.size if list(model.constants.items()) == list(piece.model.constants.items()) else model.starts[-1]
    theta[:kept] = piece.theta[:kept]
    # Each problem has its own scales, so an output is stretched to add what it did before.
    for head, start in zip(model.heads, model.starts, strict=False):
        gains = [_reach(piece.model, name, piece.domain) / _reach(model, name, domain) for name in head.fields]
        for array in head.network.unpack(theta[start:])[-1]:
            array *= np.array(gains)[:, None]
    return theta


def extrapolated(before: Solution, latest: Solution, ratio: float) -> Solution:
    """A start that carries on the change from one solution to the next, `ratio` times as far."""
    pairs = list(zip(before.pieces, latest.pieces, strict=False))
    if len(before.pieces) != len(latest.pieces) or not all(_alike(old.model, new.model) for old, new in pairs):
        return latest
    changes = ((new, new.theta - _carried(old, new.model, new.domain)) for old, new in pairs)
    return replace(latest, pieces=tuple(replace(new, theta=new.theta + ratio * change) for new, change in changes))


def _reach(model: Model, name: str, domain: Domain) -> float:
    """How far a unit of the network's output moves the field."""
    shares = np.random.default_rng(0).random((len(domain.names), 64))
    points = {
        key: low + row * (high - low) for (key, (low, high)), row in zip(domain.bounds.items(), shares, strict=True)
    }
    slopes = np.abs(evaluate(partial(model.ansatz[name], NET), points | {NET.name: np.zeros(1)}))
    return float(np.nan_to_num(slopes, posinf=0.0).mean()) or 1.0


class WarmStart:
    """Positions correspond by their share of each range, so the domain may have changed too."""

    def __init__(self, earlier: Solution, problem: Problem) -> None:
        if not isinstance(earlier, Solution):
            raise InputError("`start` takes a Solution. To read one from a folder, call cwpinn.load first.")
        if earlier.problem.fields != problem.fields or earlier.problem.domain.names != problem.domain.names:
            raise InputError("a run can start only from a solution with the same fields and coordinates, in one order.")
        self._earlier, self._time = earlier, problem.domain.time
        self._windows = np.array([[0.0, 1.0]])
        if time := self._time:
            spans = [piece.domain.bounds[time] for piece in earlier.pieces]
            self._windows = np.interp(spans, earlier.problem.domain.bounds[time], problem.domain.bounds[time])

    def _number(self, start: float) -> int | None:
        near = np.abs(self._windows[:, 0] - start) <= NEAR * np.ptp(self._windows, axis=1)
        return int(near.argmax()) if near.any() else None

    def end_of(self, start: float, latest: float) -> float | None:
        """Where the window that began here ended, if one did."""
        if (number := self._number(start)) is None:
            return None
        end = float(self._windows[number, 1])
        return end if latest - end > NEAR * (end - start) else latest

    def guess(self, start: float, end: float) -> Guess | None:
        earlier, number = self._earlier, self._number(start)
        if number is None or abs(self._windows[number, 1] - end) > NEAR * (end - start) or not earlier.points:
            return None
        piece = earlier.pieces[number]
        lows, highs = np.array(list(piece.domain.bounds.values())).T
        shares = (np.column_stack([earlier.points[name] for name in piece.domain.names]) - lows) / (highs - lows)
        here = ((shares >= 0) & (shares <= 1)).all(axis=1)
        with np.errstate(all="ignore"):
            ratios = earlier.history["estimate"] / np.sqrt(earlier.history["loss"])
        weights = earlier.weights[here] / (earlier.weights[here].mean() or 1.0)
        return Guess(piece, shares[here], weights, float([math.inf, *ratios[np.isfinite(ratios)]][-1]))

"""The `[training]` table with every gap filled: by the paper's constants, or by the solver's own defaults."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

from cwpinn.devices.hardware import Hardware
from cwpinn.errors import InputError
from cwpinn.plan.windows import can_march
from cwpinn.problem import Problem
from cwpinn.problem.settings import LearningRate

WITH_RATE = ("adam", "soap")
MOST_DENSE = 8000  # stated weights, up to which Gauss-Newton is the default


@dataclass(frozen=True)
class Recipe:
    automatic: bool
    optimizer: str
    precision: str
    weights: dict[str, float]  # the factor on each kind of term
    hardware: Hardware
    method: str = "cwp"
    neighbours: int = 4
    radius: float = 0.01  # in the problem's own units, or as a share of each range if `automatic`
    eta: float = 1e-3
    move_every: int = 200
    power: float = 1.0
    refresh: float = 0.0  # the share of the points that is drawn anew at each move
    wait: int = 0  # steps before the first move
    steps: int | None = None
    points: int | None = None
    boundary_points: int | None = None
    layers: tuple[int, ...] | None = None
    scale_inputs: bool = False  # to [-1, 1]
    activation: str = "tanh"
    initial_weights: str = "lecun"
    learning_rate: LearningRate = LearningRate()
    built_in: bool = False
    grow: bool = False
    tunes_data: bool = False  # whether there is data, and the solver chooses its factor
    windows: int | None = 1

    @property
    def has_rate(self) -> bool:
        """Whether it takes many cheap steps, of a length that the learning rate sets."""
        return self.optimizer in WITH_RATE

    @property
    def weighs_each_step(self) -> bool:
        """As in the paper. The other optimisers learn the curvature of a loss that holds still between moves."""
        return self.optimizer == "adam"


CONDITIONS = 10.0  # the factor on scaled conditions, which are few beside the equations
_PAPER = {"points": 1000, "boundary_points": 300, "layers": (80, 80, 80, 80)}
# These optimisers take hundreds of steps where Adam takes tens of thousands, so the weights and points move faster.
_BY_OPTIMIZER: dict[str, dict[str, Any]] = {
    "gauss-newton": {"eta": 0.02, "move_every": 3, "wait": 9, "radius": 0.02, "refresh": 0.25},
    "lbfgs": {"eta": 3e-3, "move_every": 100, "radius": 0.02, "refresh": 0.1},
    "adam": {"refresh": 0.05, "learning_rate": LearningRate(3e-3, 0.9, 1000, 1e-5)},
    "soap": {
        "eta": 2e-3,
        "move_every": 50,
        "radius": 0.02,
        "refresh": 0.25,
        "learning_rate": LearningRate(3e-3, 0.8, 500, 1e-6),
    },
}


def choose_recipe(problem: Problem, hardware: Hardware | None = None) -> Recipe:
    training, hardware = problem.training, hardware or Hardware()
    if (training.windows or 1) > 1 and not can_march(problem):
        raise InputError(
            "training.windows: this problem cannot be marched through time. That needs initial conditions only, "
            "and no data, unknowns, delays or integrals over time."
        )
    large = sum(before * after for before, after in pairwise(training.layers or ())) > MOST_DENSE
    optimizer = training.optimizer or ("adam" if not training.automatic else "soap" if large else "gauss-newton")
    held = CONDITIONS if training.automatic else 1.0
    weights = {"equations": 1.0, "conditions": held, "data": 1.0} | training.weights
    weights["start"] = weights["conditions"]
    recipe = Recipe(
        training.automatic, optimizer, "float32" if optimizer in WITH_RATE else "float64", weights, hardware
    )
    if training.automatic:
        adapts = optimizer == "gauss-newton" and training.steps is None
        recipe = replace(
            recipe,
            scale_inputs=True,
            built_in=True,
            grow=adapts,
            tunes_data=bool(problem.data) and optimizer == "gauss-newton" and "data" not in training.weights,
            windows=None if adapts else 1,
            **_BY_OPTIMIZER[optimizer],
        )
    else:
        recipe = replace(recipe, **_PAPER)  # type: ignore[arg-type]
    stated = {field.name: getattr(training, field.name, None) for field in fields(Recipe) if field.name != "weights"}
    return replace(recipe, **{name: value for name, value in stated.items() if value is not None})

"""The `[training]` table. `None` leaves the choice to the solver."""

from dataclasses import dataclass, field

import sympy

METHODS = ("cwp", "cwp-fix", "cw", "rba", "sa", "la", "uniform", "rad", "r3")
OPTIMIZERS = ("gauss-newton", "adam", "soap", "lbfgs")
ACTIVATIONS = ("tanh", "sin")
INITIAL_WEIGHTS = ("lecun", "glorot", "pytorch")


@dataclass(frozen=True)
class LearningRate:
    """The staircase `max(floor, initial * decay ** (step // every))`."""

    initial: float = 1e-3
    decay: float = 1.0
    every: int = 1000
    floor: float = 0.0


@dataclass(frozen=True)
class Training:
    automatic: bool = True
    allow_ill_posed: bool = False
    method: str | None = None
    neighbours: int | None = None
    radius: float | None = None
    eta: float | None = None
    move_every: int | None = None
    power: float | None = None
    refresh: float | None = None
    optimizer: str | None = None
    precision: str | None = None
    steps: int | None = None
    points: int | None = None
    boundary_points: int | None = None
    layers: tuple[int, ...] | None = None
    scale_inputs: bool | None = None
    activation: str | None = None
    initial_weights: str | None = None
    learning_rate: LearningRate | None = None
    weights: dict[str, float] = field(default_factory=dict)  # "equations", "conditions", "data"
    ansatz: dict[str, sympy.Expr] = field(default_factory=dict)  # by field, in coordinates and `symbol("net")`
    built_in: bool | None = None  # derive an ansatz from the conditions
    scales: dict[str, float] = field(default_factory=dict)  # by field: its size
    frequencies: dict[str, float] = field(default_factory=dict)  # by coordinate: the highest angular frequency
    windows: int | None = None  # march through this many equal windows of time
    grow: bool | None = None

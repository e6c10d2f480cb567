"""The five problems with their variants, and how one run of one of them is set up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cwpinn import InputError, Problem, load_problem
from cwpinn.paper import answers

PROBLEMS = Path(__file__).parent / "problems"
PAPER_METHODS = ("cwp", "cwp-fix", "cw", "rba", "sa", "la")
DEFAULT = "default"  # the solver with no [training] table
LABELS = {"cwp": "CWP", "cwp-fix": "CWP-fix", "cw": "CW", "rba": "RBA", "sa": "SA", "la": "LA"}
LABELS |= {"uniform": "Uniform", "rad": "RAD", "r3": "R3", DEFAULT: "Default solver"}


@dataclass(frozen=True)
class Experiment:
    title: str
    file: str
    short_steps: int
    formula: Callable[..., answers.Arrays] | None = None  # the wake has measurements instead
    grid: dict[str, np.ndarray] = field(default_factory=dict)  # of its pictures
    changes: dict[str, Any] = field(default_factory=dict)  # to the file
    rba_power: int = 1  # which of its authors' two forms
    methods: tuple[str, ...] = PAPER_METHODS
    time_limit: float = 60.0  # of the default solver
    settable: tuple[str, ...] = ("training.",)  # the keys that leave the true solution what it is


def _even(count: int) -> np.ndarray:
    return np.linspace(0, 1, count)


_HEAT = Experiment("Heat, 1,000 points", "heat", 2000, answers.heat, {"t": _even(51), "x": _even(401)}, rba_power=2)
_KLEIN_GORDON = Experiment(
    "Klein-Gordon, as printed",
    "klein_gordon",
    1000,
    answers.klein_gordon,
    {"t": np.array([0.25, 0.5, 0.75]), "y": _even(81), "x": _even(81)},
    settable=("training.", "domain.x", "domain.y"),
)
_POISSON = Experiment(
    "Inverse Poisson, noise 0.01",
    "poisson",
    2000,
    answers.poisson,
    {"y": _even(101), "x": _even(101)},
    settable=("training.", "data.0.noise"),
)
_AROUND_THE_SHOCK = (1 + np.sinh(np.linspace(-4, 4, 401)) / np.sinh(4)) / 2

EXPERIMENTS = {
    "heat": _HEAT,
    "heat-500": replace(_HEAT, title="Heat, 500 points", changes={"training.points": 500}),
    "klein-gordon": _KLEIN_GORDON,
    "klein-gordon-velocity": replace(
        _KLEIN_GORDON,
        title="Klein-Gordon, with the initial velocity",
        changes={
            "conditions": ["u = x + y at t = 0", "u_t = x*y at t = 0", "u = g on boundary"],
            "training.allow_ill_posed": False,
        },
    ),
    "burgers": Experiment("Burgers", "burgers", 500, answers.burgers, {"t": _even(101), "x": _AROUND_THE_SHOCK}),
    "wake": Experiment(
        "Cylinder wake",
        "wake",
        200,
        methods=("cwp", "rba", "sa", "la"),
        time_limit=300.0,
        settable=("training.", "data.0.noise"),
    ),
    "poisson": _POISSON,
    "poisson-noisy": replace(_POISSON, title="Inverse Poisson, noise 0.1", changes={"data.0.columns.u": "u_noisy"}),
}


@dataclass(frozen=True)
class Run:
    name: str  # of the experiment
    method: str
    seed: int
    out: Path
    short: bool = False
    overrides: Mapping[str, Any] = field(default_factory=dict)
    data: Path | None = None

    def __str__(self) -> str:
        return f"{self.name}, {self.method}, seed {self.seed}"

    @property
    def experiment(self) -> Experiment:
        return EXPERIMENTS[self.name]

    @property
    def folder(self) -> Path:
        return self.out / "runs" / self.name / f"{self.method}-{self.seed}"

    def problem(self) -> Problem:
        experiment, changes = self.experiment, dict(self.experiment.changes)
        for key in self.overrides:
            if key.lower() == "training.method":
                raise InputError("--set training.method: choose the methods with --method.")
            if not key.startswith(experiment.settable):
                allowed = ", ".join(one + "*" * one.endswith(".") for one in experiment.settable)
                raise InputError(f"--set {key}: '{self.name}' is tested on a fixed answer, and takes only {allowed}.")
        if not experiment.formula:
            changes["data.0.file"] = str(answers.wake_files(self.data)[0])
        problem = load_problem(PROBLEMS / f"{experiment.file}.toml", changes)
        if self.method == DEFAULT:
            training = {"training": {"allow_ill_posed": True} if problem.training.allow_ill_posed else None}
            problem = problem.with_entries(training)
            return problem.with_entries(self.overrides) if self.overrides else problem
        shortened = {"training.steps": experiment.short_steps} if self.short else {}
        form = {"training.power": experiment.rba_power} if self.method == "rba" else {}
        return problem.with_entries({"training.method": self.method, **form, **shortened, **self.overrides})

    def answer(self, problem: Problem) -> answers.Answer:
        if self.experiment.formula:
            return answers.from_formula(self.experiment.formula, problem, self.experiment.grid)
        return answers.from_probes(answers.wake_files(self.data)[1], problem)

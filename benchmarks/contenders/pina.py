"""PINA: a `Trainer` of a physics-informed solver, with `fast_grad`, and the ansatz inside the model."""

import logging
import warnings
from typing import Any

import lightning
import torch
from cases import HISTORY, LEARNING_RATE, PRECISIONS, Case, Tick
from pina import Condition, LabelTensor, Trainer
from pina.domain import CartesianDomain
from pina.equation import Equation
from pina.model import FeedForward
from pina.operator import fast_grad
from pina.optim import TorchOptimizer
from pina.problem import SpatialProblem
from pina.solver import PhysicsInformedSingleModelSolver
from pina.weighting import ScalarWeighting

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="lightning")


def build(case: Case, optimizer: TorchOptimizer) -> PhysicsInformedSingleModelSolver:
    names = list(case.domain)
    inside, edge = (LabelTensor(torch.tensor(points, dtype=torch.get_default_dtype()), names) for points in case.draw())

    def equations(points: LabelTensor, fields: LabelTensor) -> torch.Tensor:
        def gradient(y: torch.Tensor) -> tuple:
            return fast_grad(LabelTensor(y, ["y"]), points, ["y"], names).tensor.split(1, dim=1)

        # `fast_laplacian` takes the same gradients, but would not share the first with the other terms.
        term = case.terms_by_gradient(fields.tensor.split(1, dim=1), gradient)
        return torch.hstack(case.residuals(torch, case.columns(points.tensor.detach()), term))

    def boundary(points: LabelTensor, fields: LabelTensor) -> torch.Tensor:
        return fields.tensor[:, : case.held] - torch.hstack(case.boundary(torch, case.columns(points.tensor.detach())))

    class Problem(SpatialProblem):
        input_variables, output_variables = names, list(case.fields)
        spatial_domain = CartesianDomain({name: list(bounds) for name, bounds in case.domain.items()})
        conditions = {"equations": Condition(input=inside, equation=Equation(equations))}
        if case.held:
            conditions["boundary"] = Condition(input=edge, equation=Equation(boundary))

    class Model(FeedForward):
        def forward(self, points: LabelTensor) -> torch.Tensor:
            points = points.tensor
            net = super().forward(points)
            return torch.hstack(case.ansatz(torch, case.columns(points), net.split(1, dim=1))) if case.ansatz else net

    model = Model(len(names), len(case.fields), layers=list(case.layers))
    weighting = ScalarWeighting({"equations": len(case.fields), "boundary": case.held})  # it averages over columns too
    return PhysicsInformedSingleModelSolver(Problem(), model, optimizer=optimizer, weighting=weighting)


def steps(case: Case, optimizer: str, tick: Tick) -> None:
    class Clock(lightning.Callback):
        def on_train_batch_end(self, trainer: Trainer, solver: Any, outputs: dict, *_: Any) -> None:
            if optimizer == "lbfgs":
                tick(chosen.instance.state_dict()["state"][0]["n_iter"], outputs["loss"].item)
            elif trainer.global_step % case.steps_per_tick == 0:
                tick(trainer.global_step, outputs["loss"].item)

    torch.set_default_dtype(getattr(torch, PRECISIONS[optimizer]))
    torch.manual_seed(0)
    if optimizer == "adam":
        chosen = TorchOptimizer(torch.optim.Adam, lr=LEARNING_RATE)
    else:
        search = {"line_search_fn": "strong_wolfe", "tolerance_change": 0}
        chosen = TorchOptimizer(torch.optim.LBFGS, max_iter=case.steps_per_tick, history_size=HISTORY, **search)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    precision = PRECISIONS[optimizer].removeprefix("float") + "-true"
    solver = build(case, chosen)
    Trainer(solver, max_epochs=-1, accelerator="cpu", precision=precision, callbacks=[Clock()], **quiet).train()

"""scimba's PyTorch back end: `PinnsElliptic`, to which time is one more coordinate."""

from itertools import count
from typing import Any

import torch
from cases import LEARNING_RATE, Case, Tick
from scimba_torch.approximation_space.nn_space import NNxSpace
from scimba_torch.domain.meshless_domain.domain_2d import Disk2D
from scimba_torch.domain.meshless_domain.domain_nd import HypercubeND
from scimba_torch.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_torch.integration.monte_carlo_parameters import UniformParametricSampler
from scimba_torch.neural_nets.coordinates_based_nets.mlp import GenericMLP
from scimba_torch.numerical_solvers.elliptic_pde.pinns import PinnsElliptic
from scimba_torch.physical_models.elliptic_pde.abstract_elliptic_pde import StrongFormEllipticPDE


def steps(case: Case, optimizer: str, tick: Tick) -> None:
    def values(formula: Any, x: Any) -> tuple:
        points = x.x.detach()
        return tuple(value + torch.zeros(len(points), 1) for value in formula(torch, case.columns(points)))

    def ansatz(net: torch.Tensor, x: Any, mu: Any) -> torch.Tensor:
        return torch.hstack(case.ansatz(torch, case.columns(x.x), net.split(1, dim=1))) if case.ansatz else net

    class Equations(StrongFormEllipticPDE):
        def operator(self, w: Any, x: Any, mu: Any) -> tuple:
            return tuple(case.left_sides(case.terms_by_gradient(w.w.split(1, dim=1), lambda y: self.grad(y, x))))

        def rhs(self, w: Any, x: Any, mu: Any) -> tuple:
            return values(case.right_sides, x)

        def bc_operator(self, w: Any, x: Any, n: Any, mu: Any) -> tuple:
            return w.w.split(1, dim=1)[: case.held]

        def bc_rhs(self, w: Any, x: Any, n: Any, mu: Any) -> tuple:
            return values(case.boundary, x)

    torch.set_default_dtype(torch.float32)
    torch.manual_seed(0)
    bounds = list(case.domain.values())
    domain = Disk2D((0.0, 0.0), 1.0, is_main_domain=True) if case.is_disk else HypercubeND(bounds, is_main_domain=True)
    sampler = TensorizedSampler([DomainSampler(domain), UniformParametricSampler([])])
    network = {"layer_sizes": list(case.layers), "last_layer_has_bias": True, "post_processing": ansatz}
    space = NNxSpace(len(case.fields), 0, GenericMLP, domain, sampler, **network)
    solver = PinnsElliptic(
        Equations(space, bc_residual_size=case.held),
        bc_type="weak" if case.held else "strong",
        bc_weight=1.0,
        one_loss_by_equation=True,
        optimizers={"name": optimizer, "optimizer_args": {"lr": LEARNING_RATE}},
    )
    sizes = {"epochs": case.steps_per_tick, "n_collocation": case.points, "n_bc_collocation": case.boundary_points}
    for step in count(case.steps_per_tick, case.steps_per_tick):
        solver.solve(silent=True, **sizes)
        tick(step, lambda: solver.best_loss)

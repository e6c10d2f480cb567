"""DeepXDE: `Model.train`, with `dde.grad`, an output transform and `PointSetBC`."""

import copy
import os
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from cases import HISTORY, LAPLACE, LEARNING_RATE, PRECISIONS, Case, Record, Term, Tick

NEVER = 10**9
ADAM_SHARE = 0.25  # of the race's time; the 15,000 steps of DeepXDE's Burgers example would leave L-BFGS none


def load(backend: str, precision: str, autodiff: str, seed: int) -> ModuleType:
    os.environ["DDE_BACKEND"] = backend  # read on import
    import deepxde as dde

    dde.config.set_default_float(precision)
    dde.config.set_default_autodiff(autodiff)
    dde.config.set_random_seed(seed)
    return dde


def terms(dde: ModuleType, case: Case, inputs: Any, outputs: Any) -> Term:
    """DeepXDE keeps each derivative that it has taken. With JAX each is a pair: the values, and their function."""
    paired, names = isinstance(outputs, tuple), list(case.domain)

    def apply(operator: str, y: Any, component: int) -> Any:
        if operator != LAPLACE:
            return dde.grad.jacobian(y, inputs, i=component, j=names.index(operator))
        parts = [dde.grad.hessian(y, inputs, component=component, i=j, j=j) for j in range(len(case.space))]
        return (sum(part[0] for part in parts), lambda x: sum(part[1](x) for part in parts)) if paired else sum(parts)

    def term(field: str, *operators: str) -> Any:
        y, component = outputs, case.fields.index(field)
        for operator in operators:
            y, component = apply(operator, y, component), 0
        return (y[0] if paired else y)[:, component : component + 1]

    return term


def build(dde: ModuleType, case: Case) -> Any:
    m = dde.backend.jax.numpy if dde.backend.backend_name == "jax" else dde.backend.torch

    def pde(inputs: Any, outputs: Any) -> list:
        return case.residuals(m, case.columns(inputs), terms(dde, case, inputs, outputs))

    def transform(inputs: Any, net: Any) -> Any:
        return m.hstack(case.ansatz(m, case.columns(inputs), [net[:, n : n + 1] for n in range(len(case.fields))]))

    if "t" in case.domain:
        x, t = case.domain.values()
        geometry = dde.geometry.GeometryXTime(dde.geometry.Interval(*x), dde.geometry.TimeDomain(*t))
    else:
        box = dde.geometry.Hypercube(*zip(*case.domain.values(), strict=True))
        geometry = dde.geometry.Disk([0, 0], 1) if case.is_disk else box
    # With `DirichletBC`, the boundary's points would be added to those of the equations.
    edge = case.draw()[1]
    conditions = [dde.icbc.PointSetBC(edge, value, n) for n, value in enumerate(case.boundary(np, case.columns(edge)))]
    network = dde.nn.FNN(case.sizes, "tanh", "Glorot normal")
    if case.ansatz:
        network.apply_output_transform(transform)
    model = dde.Model(dde.data.PDE(geometry, pde, conditions, num_domain=case.points), network)
    model.compile("adam", lr=LEARNING_RATE, verbose=0)
    return model


def use_lbfgs(dde: ModuleType, model: Any, every: int, **options: int) -> None:
    """Its loop then turns once in `every` iterations, not in 1,000. L-BFGS keeps its history."""
    dde.optimizers.set_LBFGS_options(maxiter=NEVER, **options)
    dde.optimizers.LBFGS_options.update(iter_per_step=every, fun_per_step=every * 5 // 4)
    model.compile("L-BFGS", verbose=0)


def train(dde: ModuleType, model: Any, every: int, call: Callable[[int], None]) -> None:
    """Train with no logging and no test evaluation, calling back after `every` turns of DeepXDE's loop."""

    class Every(dde.callbacks.Callback):
        def on_epoch_end(self) -> None:
            if model.train_state.step % every == 0:
                call(model.train_state.step)

    model.train(iterations=NEVER, display_every=NEVER, callbacks=[Every()], verbose=0)


def steps(case: Case, optimizer: str, tick: Tick, backend: str, autodiff: str) -> None:
    dde = load(backend, PRECISIONS[optimizer], autodiff, seed=0)
    model = build(dde, case)
    model._test = lambda verbose: None  # which would follow every turn of L-BFGS

    def finish_and_tick(step: int) -> None:
        if backend == "jax":
            dde.backend.jax.block_until_ready(model.params)
        tick(step, lambda: model._outputs_losses(True, model.data.train_x, None, None)[1].sum())

    if optimizer == "lbfgs":
        use_lbfgs(dde, model, case.steps_per_tick, maxcor=HISTORY)
    train(dde, model, case.steps_per_tick if optimizer == "adam" else 1, finish_and_tick)


def race(case: Case, seed: int, deadline: float, record: Record) -> None:
    dde = load("pytorch", "float64", "reverse", seed)  # its JAX back end has no L-BFGS
    model = build(dde, case)
    switch = time.time() + ADAM_SHARE * (deadline - time.time())

    def keep(step: int) -> None:
        network = copy.deepcopy(model.net)
        record(step, lambda x, t: network(dde.backend.as_tensor(np.stack([x, t], axis=1))).detach().numpy())

    def keep_until_switch(step: int) -> None:
        keep(step)
        model.stop_training = time.time() > switch

    train(dde, model, 100, keep_until_switch)
    use_lbfgs(dde, model, 100)
    train(dde, model, 1, keep)

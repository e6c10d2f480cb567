"""cwpinn, through its public API."""

import time
from typing import Any

import sympy
from cases import LAPLACE, LEARNING_RATE, PRECISIONS, Case, Record, Tick

import cwpinn

# The paper's moves under Adam. The other optimisers take far fewer steps, and get the moves of the solver's defaults.
MOVES = {
    "adam": {"move_every": 200},
    "lbfgs": {"move_every": 100, "eta": 3e-3, "refresh": 0.1},
    "gauss-newton": {"move_every": 3, "eta": 0.02, "refresh": 0.25},
}


def term(text: str, *operators: str) -> sympy.Symbol:
    for operator in operators:
        text = f"laplace({text})" if operator == LAPLACE else f"diff({text}, {operator})"
    return sympy.Symbol(text)


def symbols(case: Case) -> dict[str, sympy.Symbol]:
    return {name: sympy.Symbol(name) for name in case.domain}


def state(case: Case, training: dict) -> cwpinn.Problem:
    sides = zip(case.left_sides(term), case.right_sides(sympy, symbols(case)), strict=True)
    values = zip(case.fields, case.boundary(sympy, symbols(case)), strict=False)
    disk = {"shapes": {"disk": {"center": [0, 0], "radius": 1}}, "region": "disk"}
    return cwpinn.Problem(
        fields=list(case.fields),
        domain=case.domain,
        equations=[f"{left} = {right}" for left, right in sides],
        conditions=[*case.built_in, *(f"{field} = {value} on boundary" for field, value in values)],
        training=training,
        **(disk if case.is_disk else {}),
    )


def steps(case: Case, optimizer: str, tick: Tick, method: str) -> None:
    training = MOVES[optimizer] | {
        "automatic": False,
        "method": method,
        "optimizer": optimizer,
        "precision": PRECISIONS[optimizer],
        "steps": 10**7,  # more than the rounds take
        "points": case.points,
        "boundary_points": case.boundary_points,
        "layers": list(case.layers),
        "learning_rate": {"initial": LEARNING_RATE, "decay": 0.8, "every": 2000},
    }
    if case.ansatz:
        formulas = case.ansatz(sympy, symbols(case), [sympy.Symbol("net")] * len(case.fields))
        training["ansatz"] = dict(zip(case.fields, map(str, formulas), strict=True))

    def progress(report: Any) -> None:
        if report.step % training["move_every"] == 0:  # so that a round pays its full share of the moves
            tick(report.step, lambda: report.loss)

    cwpinn.solve(state(case, training), seed=0, progress=progress)


def race(case: Case, seed: int, deadline: float, record: Record, **training: str) -> None:
    step = 0

    def keep(solution: Any) -> None:
        record(step, lambda x, t: solution(x=x, t=t)["u"])

    def progress(report: Any) -> None:
        nonlocal step
        step = report.step
        keep(report.solution())

    problem = state(case, training)
    keep(cwpinn.solve(problem, tolerance=1e-12, time_limit=deadline - time.time(), seed=seed, progress=progress))

"""The estimate for a problem without data, and the signs that it has no solution, or many."""

import math
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from cwpinn.estimate.linearised import Change, ErrorEquation, Estimate
from cwpinn.geometry import Domain
from cwpinn.plan.terms import state_of
from cwpinn.plan.windows import can_march
from cwpinn.problem import Problem
from cwpinn.training.objective import Group, square
from cwpinn.training.trainer import CHECK, Trainer

NONE, MANY = "none", "many"
CLOSE = 0.03  # an estimate below which the model is near enough to a solution for its linearisation to tell
SENSITIVE = 5e3  # an amplification from which the floor counts in full
MOST_AMPLIFICATION = 1e5  # of a residual into an error, beyond which the problem is taken to leave the solution open


def estimate_error(problem: Problem, trainer: Trainer, inherited: Change | None) -> Estimate:
    """`inherited` gives the correction to the state that the window before handed over."""
    equation = ErrorEquation(problem, trainer)
    # What the network cannot remove of the residual is taken to do as much harm, for its size, as what it can.
    # A few wild residuals are easily removed and would hide that, so the share is also taken without them.
    rows, removed = equation.rows, equation.equations.push_forward(equation.step)
    tame = np.abs(rows) <= np.quantile(np.abs(rows), 0.97)
    shares = (square(rows[part]) / max(square(removed[part]), 1e-300) for part in (slice(None), tame))
    estimate = equation.estimate(max(1.0, *shares), inherited)

    sizes = {name: max(size, estimate.spreads[name]) for name, size in trainer.stage.scales.sizes.items()}
    wholes = {name: max(estimate.squares[name], size**2) for name, size in sizes.items()}
    if any(estimate.own_errors[name] > CLOSE**2 * wholes[name] for name in sizes):
        return estimate
    # An evolution always has a solution for a while. If it is stiff, rounding alone leaves a smooth remainder.
    evolves = {one.field for one in state_of(problem)} == problem.fields.keys() and can_march(problem)
    if (
        not evolves
        and estimate.residual > 1e-11
        and _smooth_share(equation.groups[0], rows + removed, trainer.stage.domain) > 0.5
    ):
        return replace(estimate, errors=wholes, own_errors=wholes, doubt=NONE)
    slacks = equation.equations.slacks(4, trainer.rng(CHECK, trainer.step))
    effects = [equation.effect(slack) for slack in slacks]
    gains = {name: math.sqrt(sum(one[name] for one in effects) / 4) / size for name, size in sizes.items()}
    free = (np.abs(slack[trainer.stage.model.starts[-1] :]).max(initial=0.0) for slack in slacks)
    if max([*gains.values(), *free]) > MOST_AMPLIFICATION:
        return replace(estimate, errors=wholes, own_errors=wholes, doubt=MANY)
    # Where errors grow this much, as ahead of a front that invades an unstable state, the solve above sees only part
    # of them. The residual times the amplification is then a floor.
    floors = {name: min(1.0, gain / SENSITIVE) ** 4 * (gain * sizes[name] / 2) ** 2 for name, gain in gains.items()}
    more = {name: max(0.0, floors[name] * square(rows[tame]) - own) for name, own in estimate.own_errors.items()}
    return replace(
        estimate,
        errors={name: error + more[name] for name, error in estimate.errors.items()},
        own_errors={name: error + more[name] for name, error in estimate.own_errors.items()},
    )


def _smooth_share(interior: Group, left: np.ndarray, domain: Domain) -> float:
    """How much of what is `left` of the residual lies in the equations, and is a polynomial of low degree.

    What a network merely cannot resolve oscillates. A smooth remainder means that no change of the fields can remove
    it: the linearised problem is singular, and a small residual says nothing of the error.
    """
    units = [2 * (interior.points[name] - low) / (high - low) - 1 for name, (low, high) in domain.bounds.items()]
    degree = max(1, (10, 6, 4, 2, 2, 2)[len(units) - 1] if len(units) <= 6 else 1)
    powers = combinations_with_replacement([*range(len(units)), -1], degree)
    chebyshev = [np.polynomial.chebyshev.chebvander(unit, degree).T for unit in units]
    basis = np.array([math.prod(rows[chosen.count(k)] for k, rows in enumerate(chebyshev)) for chosen in powers])
    by_equation = left[: interior.factors.size].reshape(interior.factors.shape)
    fitted = np.linalg.lstsq(basis @ basis.T, np.nan_to_num(basis @ by_equation.T), rcond=1e-12)[0].T @ basis
    return square(fitted.reshape(-1)) / max(square(left), 1e-300)

"""The estimate for a problem with measurements, whose residuals are noise and need not vanish."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cwpinn.estimate.linearised import LARGE, ErrorEquation, Estimate, finite
from cwpinn.estimate.statistics import Posterior, inseparable, likeliest_multiple, misfit
from cwpinn.plan.unknowns import value_and_slope
from cwpinn.problem import Problem
from cwpinn.problem.statements import Measurement
from cwpinn.training.normal_equations import NormalEquations
from cwpinn.training.objective import Group, residuals, square
from cwpinn.training.trainer import CHECK, Trainer

LEAST_NOISE = 0.1  # of the tolerance
SAMPLES = 6  # of the posterior, for the fields' uncertainty


@dataclass(frozen=True)
class Evidence:
    noise: list[float]  # by column, in its own units: the stated level, or else the one that the residuals show
    deviations: dict[str, float]  # the standard deviation of each unknown
    inseparable: list[str]
    misfits: list[str]
    unit: float  # what one of chi-square adds to the loss
    physics: float  # the loss of the equations and conditions at fresh points
    data: float
    determined: float  # how many parameters are settled by other things than the prior
    multiples: list[float]  # by which the data asks to multiply the factor on each term of slopes


def weigh_evidence(
    problem: Problem, measured: Sequence[Measurement], trainer: Trainer, tolerance: float, believed: Sequence[float]
) -> tuple[Estimate, Evidence]:
    """In the estimate, `own_errors` is the change still to come, and `errors` adds the uncertainty from the noise.

    `believed` is the noise of each column so far. It stands where the fields could meet every value, whatever it is.
    """
    equation = ErrorEquation(problem, trainer)
    estimate, theta, columns = equation.estimate(1.0), equation.theta, len(measured)
    kinds = list(zip((term.kind for term in trainer.stage.terms), equation.groups, strict=False))
    physics = [group for kind, group in kinds if kind not in ("data", "slopes")]
    sides = [group for kind, group in kinds if kind == "slopes"]
    data, terms = trainer.other_groups(0, trainer.rng(CHECK), kind="data"), trainer.stage.terms[-columns:]
    posterior = Posterior.of(equation.equations.dense()) if len(theta) <= LARGE else None

    noise, misfits, units, data_loss = [], [], [], 0.0
    for measurement, term, group, before in zip(measured, terms, data, believed, strict=True):
        gaps, count = group.batch.values(theta)[0] * term.sizes[0], len(measurement.values)
        data_loss += square(group.factors[0] * gaps / term.sizes[0])
        if measurement.noise_level is None:
            fitted = 0.0  # at most one row for each parameter, which is nothing beside very many
            if posterior and count < 20 * len(theta):
                fitted = posterior.leverage(NormalEquations([group], theta).dense())
            shown = math.sqrt(square(gaps) / max(count - fitted, 0.05 * count))
            noise.append(max(shown, before) if trainer.prior and count - fitted < 1 else shown)
        else:
            noise.append(measurement.noise_level)
        # The prior is weighed against at least this much noise, and would otherwise seem to leave no freedom.
        assumed = max(noise[-1] / term.sizes[0], LEAST_NOISE * tolerance if trainer.prior else 0.0)
        units.append(np.sum(np.broadcast_to(group.weights, (count,))) * assumed**2)
        floor = 10 * max(tolerance, 1e-4) * math.sqrt(np.mean(measurement.values**2))
        misfits.append(misfit(measurement, gaps, problem.domain, floor))
    unit = max(float(np.sum(units)) / sum(len(one.values) for one in measured), 1e-300)

    evidence = Evidence(
        list(map(finite, noise)),
        {},
        [],
        list(filter(None, misfits)),
        finite(unit),
        finite(square(residuals(physics, theta))),
        finite(data_loss),
        posterior.well_determined(trainer.prior) if posterior else 0.0,
        [_multiple([*data, side], equation, posterior, unit) if posterior else 1.0 for side in sides],
    )
    if not posterior:
        return estimate, evidence
    rng = trainer.rng(CHECK, trainer.step)
    effects = [equation.effect(posterior.sample(unit, rng)) for _ in range(SAMPLES)]
    errors = {name: finite(own + np.mean([one[name] for one in effects])) for name, own in estimate.own_errors.items()}
    covariance, slopes = unit * posterior.inverse(len(problem.unknowns)), value_and_slope(trainer.stage.model, theta)
    spreads = np.sqrt(covariance.diagonal())
    return replace(estimate, errors=errors), replace(
        evidence,
        deviations={
            name: finite(abs(slope) * spread)
            for (name, (_, slope)), spread in zip(slopes.items(), spreads, strict=True)
        },
        inseparable=[name for name, flag in zip(slopes, inseparable(covariance), strict=True) if flag],
    )


def _multiple(groups: Sequence[Group], equation: ErrorEquation, posterior: Posterior, unit: float) -> float:
    """For the last group's factor, given the data in the others."""
    rows = np.vstack([group.dense_jacobian(equation.theta) for group in groups])
    means = (residuals(groups, equation.theta) + rows @ equation.step) / math.sqrt(unit)
    return likeliest_multiple(means, posterior.covariance(rows), len(rows) - groups[-1].factors.size)

"""The plan and the outcome of a run, in words and as `result.json`."""

import math
from typing import Any

from cwpinn.estimate.evidence import Evidence
from cwpinn.estimate.forward import MANY, NONE
from cwpinn.plan.unknowns import value_and_slope
from cwpinn.residuals.batch import count_of
from cwpinn.solver.data_fit import DataFit
from cwpinn.solver.fit import Fit
from cwpinn.solver.march import March

STRAINED = 0.02


def plan_of(march: March) -> dict[str, str]:
    """What was chosen for the window in hand, under the keys of `[training]` that override it."""
    recipe, trainer = march.recipe, march.fit.trainer
    stage, scales = trainer.stage, trainer.stage.scales
    method = recipe.method
    if method.startswith("cw"):
        method += (
            f" (neighbours {recipe.neighbours}, radius {recipe.radius:g}, eta {recipe.eta:g}, power {recipe.power:g}"
        )
        method += f", move_every {recipe.move_every}, refresh {recipe.refresh:g})"
    rate = recipe.learning_rate
    plan = {
        "optimizer": f"{recipe.optimizer}, {recipe.precision}",
        "learning_rate": f"{rate.initial:g}, times {rate.decay:g} every {rate.every}" * recipe.has_rate,
        "method": method,
        "layers": "; ".join(f"{', '.join(head.fields)}: {head.network}" for head in stage.model.heads)
        + f" ({stage.model.size} parameters{', may grow' * recipe.grow})",
        "points": str(trainer.size.points),
        "boundary_points": ", ".join(
            f"{count_of(group.points)} for '{group.name}'" for group in trainer.objective.others
        ),
        "weights": ", ".join(
            f"{kind} {recipe.weights[kind]:g}"
            for kind in dict.fromkeys(term.kind for term in stage.terms)
            if kind in recipe.weights
        ),
        "built_in": "; ".join(stage.built_in),
        "ansatz": "; ".join(
            f"{name} = {march.problem.text(one)}" for name, one in march.problem.training.ansatz.items()
        ),
        "singularities": "; ".join(stage.singularities),
        "start": ""
        if not march.warm
        else "warm"
        if march.fit.warm
        else "cold, since the earlier solution did not suit",
        "devices": recipe.hardware.description * (recipe.hardware.accelerated or recipe.hardware.devices > 1),
    }
    if recipe.automatic:
        plan["scales"] = ", ".join(
            f"{name} {scales.offsets[name] + 0.0:.3g} ± {size:.3g}" for name, size in scales.sizes.items()
        )
        plan["frequencies"] = ", ".join(f"{name} {value:.3g}" for name, value in scales.frequencies.items() if value)
    if march.adapts or not march.alone:
        count = len(march.fits) + math.ceil((march.end - march.bounds(march.fits[-1])[1]) / march.course.length - 1e-9)
        plan["windows"] = (
            f"{count}{', more if needed' * (march.adapts and not march.course.lap and not march.course.outcome)}"
        )
    return {key: text for key, text in plan.items() if text}


def result_of(march: March, status: str, seconds: float) -> dict[str, Any]:
    problem, fit = march.problem, march.fit
    evidence = fit.evidence if isinstance(fit, DataFit) else None
    doubts = _doubts(evidence, ended=status == "converged" or bool(march.course.outcome)) if evidence else []
    if isinstance(fit, DataFit) and fit.trial:
        doubts.append(f"So far it has used a sample of {fit.counts.sum()} of the {fit.total} measured values.")
    # Constants that were fitted by a model that is wrong mean nothing, and stated noise is a claim that can fail.
    tested = problem.unknowns or any(one.noise is not None for one in problem.data)
    refuted = bool(status == "converged" and evidence and evidence.misfits and tested)
    return {
        "status": "not_converged" if refuted else status,
        "message": " ".join([*([] if refuted else [_message(march, status)]), *doubts]),
        "steps": march.course.steps,
        "seconds": round(seconds, 2),
        "tolerance": march.tolerance,
        "seed": march.seed,
        "estimated_error": {name: _number(error) for name, error in march.errors().items()},
        "error": {},
        "unknowns": _unknowns(fit, evidence),
        "noise": dict(zip((one.name for one in problem.data), evidence.noise if evidence else (), strict=False)),
        "scales": march.sizes(),
        "plan": plan_of(march),
        "warnings": [
            *problem.warnings,
            *doubts,
            *["A NaN was undone, and training went on with care."] * bool(fit.trainer.setbacks),
        ],
    }


def _unknowns(fit: Fit, evidence: Evidence | None) -> dict[str, dict[str, Any]]:
    """Without data, `std` is the estimated error of the constant."""
    deviations = evidence.deviations if evidence else fit.estimate.constants if fit.estimate else {}
    found = {}
    for name, (value, _) in value_and_slope(fit.piece.model, fit.piece.theta).items():
        identifiable = not evidence or name not in evidence.inseparable
        deviation = max(deviations.get(name, math.inf), 0.0 if identifiable else abs(value))
        found[name] = {"value": _number(value), "std": _number(deviation), "identifiable": identifiable}
    return found


def _doubts(evidence: Evidence, ended: bool) -> list[str]:
    doubts = []
    if evidence.misfits and ended:
        doubts.append(
            f"The model does not fit the data: {'; '.join(evidence.misfits)}. "
            "Check the equations, the conditions, the bounds of the unknowns and the noise."
        )
    if evidence.physics > STRAINED**2 and ended:
        doubts.append(f"To follow the data, the equations are broken by {evidence.physics**0.5:.0%} of their terms.")
    if names := ", ".join(evidence.inseparable):
        what = f"tell {names} apart" if len(evidence.inseparable) > 1 else f"determine {names}"
        doubts.append(f"The data cannot {what}: not identifiable. Fix one unknown, or measure something else.")
    return doubts


def _number(value: float) -> float | None:
    return float(value) if abs(value) < 1e100 else None


def _message(march: March, status: str) -> str:
    error, outcome = march.error, march.course.outcome
    known = f"The estimated error is {error:.1e}" if error < 1e100 else "The error is not known"
    if status in ("running", "interrupted"):
        return f"{status.capitalize()} at step {march.course.steps}. {known}. Resume the run to go on."
    if status == "converged" and march.problem.data:
        return f"The fit has settled. {known}, mostly from the noise."
    if status == "converged":
        return f"Converged. {known}, within the tolerance of {march.tolerance:g}."
    if status == "finished":
        return f"Took all {march.course.steps} steps. {known}."
    if outcome == "diverged":
        return (
            f"The loss kept turning to NaN at step {march.course.steps}, and the last finite state is kept. Lower "
            "training.learning_rate, or look for a root, a logarithm or a division that the fields can leave undefined."
        )
    doubt = march.fit.estimate.doubt if march.fit.estimate else ""
    if doubt == MANY:
        return (
            "The fields or the unknowns can change without changing the residual, so the problem may have many "
            "solutions. Add a condition, such as a value at a point or a normalisation."
        )
    if doubt == NONE:
        return (
            "Part of the residual cannot be removed by any change of the fields, so the problem may have no solution. "
            "Look for a resonance, or for fluxes that do not balance the sources."
        )
    start, stop = march.bounds(march.fits[-1])
    if outcome == "stalled" and stop < march.end:
        return (
            f"Could not get past {march.time} = {start:.6g}. The solution may blow up or form a discontinuity there: "
            "check the equations, or end the time range sooner."
        )
    if outcome == "stalled" and march.problem.data:
        return f"The fit did not settle. {known}. Try other guesses, or bounds, for the unknowns."
    if outcome == "stalled":
        advice = (
            "The problem may have no solution, or many: check the equations and the conditions."
            if error > 0.01
            else "Ask for a looser tolerance, or try another seed or larger training.layers."
        )
        return f"Stalled. {known}, above the tolerance of {march.tolerance:g}. {advice}"
    reached = f" at {march.time} = {stop:.6g} of {march.end:.6g}" * (stop < march.end)
    return f"Met the time limit{reached}. {known}. Resume the run, or allow more time or a looser tolerance."

"""What can be known of a solution's form beforehand: the conditions to build in, and where it is not smooth."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy

from cwpinn.model.model import NET, Model
from cwpinn.plan import corners, features
from cwpinn.plan.ansatz import Advice, build_in
from cwpinn.plan.boundary_layers import boundary_layers
from cwpinn.plan.features import Singularity
from cwpinn.plan.onsets import find_onsets, rate_clashes
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.scales import Scales
from cwpinn.plan.survey import Survey
from cwpinn.plan.unknowns import free_form
from cwpinn.plan.windows import FIRST_PERIODS, periods_in
from cwpinn.problem.functions import exponential
from cwpinn.problem.symbols import symbol


@dataclass(frozen=True)
class Structure:
    model: Model  # without its networks
    singularities: tuple[Singularity, ...] = ()


def find_structure(survey: Survey, recipe: Recipe, scales: Scales) -> Structure:
    problem, domain = survey.problem, survey.domain
    advice = {name: Advice() for name in problem.fields}

    def formula(name: str) -> sympy.Expr:
        if name in problem.training.ansatz:
            return problem.training.ansatz[name].xreplace({symbol("net"): NET})
        found = None
        if recipe.built_in:
            found = build_in(name, survey, scales, advice[name])
        if found is None:
            found = scales.offsets[name] + scales.sizes[name] * NET if recipe.automatic else NET
        return found

    def model() -> Model:
        constants = {name: free_form(unknown) for name, unknown in problem.unknowns.items()}
        return Model((), problem.fields, {name: formula(name) for name in problem.fields}, constants)

    def leave_out(clashes: Iterable[corners.Clash]) -> list[corners.Clash]:
        """Built in, conditions that clash would leave the network a singular function to learn."""
        clashes = list(clashes)
        for clash in clashes:
            for name in clash.fields:
                advice[name].left_out |= {coordinate for coordinate, _ in clash.faces}
        return clashes

    if not recipe.automatic:
        return Structure(model())
    layers, onsets = boundary_layers(problem, domain, scales.offsets), list(find_onsets(problem, scales))
    for one in advice.values():
        one.factors |= {face: 1 - exponential(-depth) for face, depth in layers.items()}
        if domain.time and periods_in(domain, scales) > 2 * FIRST_PERIODS:
            one.left_out.add(domain.time)
    for onset in onsets:
        advice[onset.field].left_out.add(domain.time or "")
        if onset.face and onset.order == 0:
            advice[onset.field].factors[onset.face] = onset.step(domain)
    clashes = leave_out(corners.value_clashes(problem, domain, scales))

    # Milder clashes show only once the conditions are built in.
    draft = model()
    milder = leave_out(corners.slope_clashes(problem, draft, domain, scales, survey.equations))
    for name in problem.fields:
        advice[name].carried = rate_clashes(problem, name, draft, domain, scales)
    revised = milder or any(one.carried != 0 for one in advice.values())
    singularities = (
        *(features.joint(level, domain) for level in survey.joints),
        *features.holes(domain),
        *corners.reentrant_corners(problem, domain),
        *corners.condition_changes(problem, domain),
        *(clash.singularity(problem, domain) for clash in {one.faces: one for one in milder + clashes}.values()),
        *(onset.singularity(domain) for onset in onsets),
        *(focus.singularity() for focus in survey.foci),
        *(features.boundary_layer(face[0], depth) for face, depth in layers.items()),
        *features.echoes(problem),
        *features.events(problem, domain),
    )
    return Structure(model() if revised else draft, singularities)

"""Everything that is chosen for one window of time, or for a whole steady problem: the model and the scaled terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from cwpinn.geometry import Domain
from cwpinn.model.model import Model
from cwpinn.plan import terms as make
from cwpinn.plan.ansatz import holds
from cwpinn.plan.foci import Focused
from cwpinn.plan.heads import choose_heads, wraps_by_construction
from cwpinn.plan.networks import first_weights
from cwpinn.plan.open_sides import slope_terms
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.scales import Scales, residual_size
from cwpinn.plan.structure import find_structure
from cwpinn.plan.survey import Survey
from cwpinn.plan.terms import Term


@dataclass(frozen=True)
class Stage:
    domain: Domain
    model: Model
    terms: tuple[Term, ...]  # the equations first
    scales: Scales
    built_in: tuple[str, ...]  # the conditions that hold by construction
    singularities: tuple[str, ...] = ()
    input_frequencies: tuple[tuple[float, ...], ...] = ()  # by head; none for the paper's plain networks
    initial_weights: str = "lecun"  # of those

    def widened(self, factor: float) -> "Stage":
        heads = tuple(replace(head, network=head.network.widened(factor)) for head in self.model.heads)
        return replace(self, model=replace(self.model, heads=heads))

    def first_parameters(self, rng: np.random.Generator) -> np.ndarray:
        weights = [
            first_weights(head.network, self.input_frequencies[number], rng)
            if self.input_frequencies
            else head.network.plain_weights(self.initial_weights, rng)
            for number, head in enumerate(self.model.heads)
        ]
        return np.concatenate([*weights, np.zeros(len(self.model.constants))])


def plan_stage(survey: Survey, recipe: Recipe, scales: Scales) -> Stage:
    problem, domain = survey.problem, survey.domain
    structure = find_structure(survey, recipe, scales)
    singularities = structure.singularities
    heads = choose_heads(problem, domain, recipe, scales, singularities)
    model = replace(structure.model, heads=tuple(heads))

    held = [one for one in survey.conditions if holds(one, model, domain, scales)]
    terms = [make.equation_term(problem, domain)]
    terms += make.condition_terms((one for one in survey.conditions if one not in held), domain)
    built_in = list(dict.fromkeys(one.text for one in held))
    if wraps_by_construction(problem, recipe):
        built_in += [f"{name} periodic in {', '.join(along)}" for name, along in problem.periodic.items()]
    else:
        terms += make.periodic_terms(problem, domain)
    stage = Stage(domain, model, (*terms, *survey.others), scales, tuple(built_in))
    if not recipe.automatic:
        return replace(stage, initial_weights=recipe.initial_weights)

    attractors = [one.attractor for one in singularities if one.attractor is not None]
    relief = math.prod(one.relief for one in singularities)
    return replace(
        stage,
        terms=(
            *(_focused(_scaled(term, survey, scales, relief), attractors, domain) for term in terms),
            *(_scaled(term, survey, scales, relief) for term in (*slope_terms(problem, recipe), *survey.others)),
        ),
        singularities=tuple(dict.fromkeys(one.description for one in singularities)),
        input_frequencies=tuple(heads.values()),
    )


def _scaled(term: Term, survey: Survey, scales: Scales, relief: sympy.Expr) -> Term:
    factor = relief if term.kind == "equations" else 1
    sizes = tuple(residual_size(probe, scales, scales.rates(survey.domain)) for probe in survey.probes([term]))
    scaled = tuple(factor * one / size for one, size in zip(term.expressions, sizes, strict=True))
    return replace(term, expressions=scaled, sizes=sizes)


def _focused(term: Term, inners: Sequence[sympy.Expr], domain: Domain) -> Term:
    """Along a named part of the boundary, points could slide on to another part, so they stay even."""
    if not inners or not term.place or not set(term.place.parts) <= {"boundary"}:
        return term
    return replace(term, draw=Focused(inners, term.place, domain))

"""Boundary layers: where a linear equation's solutions decay from a wall far faster than the region is wide."""

from collections.abc import Mapping

import numpy as np
import sympy

from cwpinn.geometry import Domain
from cwpinn.plan.frequencies import characteristic_roots
from cwpinn.plan.probe import Probe
from cwpinn.plan.terms import Face, face_place
from cwpinn.plan.unknowns import guesses
from cwpinn.problem import Problem
from cwpinn.problem.symbols import jets_in, partial, symbol

THIN = 40  # the range over the layer's width


def boundary_layers(problem: Problem, domain: Domain, offsets: Mapping[str, float]) -> dict[Face, sympy.Expr]:
    """By face: the distance from it, in widths of its layer."""
    residuals = [equation.residual for equation in problem.equations]
    if not domain.is_box or any(jets_in(partial(one, jet)) for one in residuals for jet in jets_in(one)):
        return {}
    layers = {}
    for face in ((name, side) for name in domain.space for side in (0, 1)):
        name, inward = face[0], 1 - 2 * face[1]
        place = face_place(face, domain)
        points = domain.sample(place, 4, np.random.default_rng(0))
        probes = [Probe(one, points, domain, guesses(problem)) for one in residuals]
        roots = characteristic_roots(probes, offsets, name, dict.fromkeys(domain.names, 0.0), domain)
        rates = -inward * np.concatenate([[], *roots]).real
        rates = rates[rates * np.ptp(domain.bounds[name]) > THIN]
        if rates.size and name not in (one for along in problem.periodic.values() for one in along):
            layers[face] = float(rates.max()) * inward * (symbol(name) - place.fixed[0][1])
    return layers

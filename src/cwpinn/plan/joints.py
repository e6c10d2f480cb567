"""Where materials meet, the networks may bend. So every equation's flux must be the same on both sides there."""

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place, Points
from cwpinn.plan.switches import smooth_branches
from cwpinn.plan.terms import Term
from cwpinn.problem import Problem
from cwpinn.problem.jumps import smooth_flux, unsigned
from cwpinn.problem.numeric import Program
from cwpinn.problem.symbols import At, derivative, jet, jets_in, normal, partial, symbol


def joint_terms(problem: Problem, domain: Domain) -> dict[sympy.Expr, Term]:
    """By level function, for each joint that crosses the region."""
    stated: dict[sympy.Expr, dict[int, sympy.Expr]] = {}
    for number, equation in enumerate(problem.equations):
        for interface in equation.interfaces:
            for level in smooth_branches(interface.level, domain):
                stated.setdefault(unsigned(level), {})[number] = interface.flux
    terms = {}
    for level, fluxes in stated.items():
        on_joint = _Joint(level, domain)
        if on_joint(64, np.random.default_rng(0))[domain.names[0]].size:
            through = [
                fluxes.get(k, smooth_flux(one.residual, level, domain)) for k, one in enumerate(problem.equations)
            ]
            continuous = [one for one in (*through, *_lower_slopes(problem)) if one != 0]
            jumps = tuple(_side(one, domain, 1) - _side(one, domain, -1) for one in continuous)
            terms[level] = Term("conditions", "flux through a joint", jumps, on_joint)
    return terms


def _lower_slopes(problem: Problem) -> list[sympy.Expr]:
    """In an equation of order three or more, the normal derivatives below the flux are continuous too."""
    space, slopes = problem.domain.space, []
    jets = [one for equation in problem.equations for one in jets_in(equation.residual)]
    for name in problem.fields:
        order = max((sum(map(one.orders.count, space)) for one in jets if one.field == name), default=0)
        slope: sympy.Expr = jet(name)
        for _ in range(order - 2):
            slope = sum(derivative(slope, along, problem.fields) * normal(along) for along in space)
            slopes.append(slope)
    return slopes


def _gap(domain: Domain) -> float:
    """How far off the joint each side is read: well beyond rounding, wherever the domain lies."""
    bounds = np.array([domain.bounds[name] for name in domain.space])
    return float(1e-11 * np.ptp(bounds, axis=1).max() + 1e-14 * np.abs(bounds).max())


def _side(flux: sympy.Expr, domain: Domain, sign: int) -> sympy.Expr:
    gap = sign * _gap(domain)
    return At(flux, *(item for name in domain.space for item in (symbol(name), symbol(name) + gap * normal(name))))


class _Joint:
    """Draws points on `level = 0`, by Newton's steps from points of the region, with the surface's normals."""

    def __init__(self, level: sympy.Expr, domain: Domain) -> None:
        self._domain = domain
        self._program = Program([level, *(partial(level, symbol(name)) for name in domain.space)])

    def __call__(self, count: int, rng: np.random.Generator) -> Points:
        domain = self._domain
        points = domain.sample(Place(), 8 * count, rng)
        with np.errstate(all="ignore"):
            for _ in range(30):
                level, *gradient = np.broadcast_arrays(*self._program(points))
                steepness = np.linalg.norm(gradient, axis=0)
                normals = {name: slope / steepness for name, slope in zip(domain.space, gradient, strict=True)}
                points |= {name: points[name] - level / steepness * normals[name] for name in domain.space}
        gap = _gap(domain)
        keep = np.abs(level) < 0.2 * gap * steepness
        for sign in (1, -1):  # a joint that lies along the boundary is none
            keep &= domain.contains(
                points | {name: points[name] + sign * 1e3 * gap * normals[name] for name in normals}
            )
        chosen = rng.permutation(np.flatnonzero(keep))
        if len(domain.names) == 1:  # a few single points, each once
            chosen = chosen[np.unique(np.round(points[domain.space[0]][chosen] / (1e3 * gap)), return_index=True)[1]]
        elif chosen.size:
            chosen = np.resize(chosen, count)
        return {name: row[chosen] for name, row in (points | {normal(n).name: normals[n] for n in normals}).items()}

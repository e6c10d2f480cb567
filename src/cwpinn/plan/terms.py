"""A problem, or one window of its time, as groups of expressions that must vanish at some points."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import Domain, Place, Points
from cwpinn.problem import Problem, all_residuals, orders
from cwpinn.problem.statements import Condition, Measurement
from cwpinn.problem.symbols import At, Jet, RegionIntegral, jet, jets_in, normal, symbol

Face = tuple[str, int]  # a coordinate, and 0 for its lower bound or 1 for its upper
Draw = Callable[[int, np.random.Generator], Points]
Values = Callable[[Sequence[sympy.Expr], Points], np.ndarray]  # [expressions, N]
START = "the end of the window before"
ROW_WEIGHTS = "weight()"  # a column of the points, with a mean of one


@dataclass(frozen=True)
class Term:
    kind: str  # "equations", "conditions", "start" (of a later window), "slopes" (on open sides), or "data"
    name: str
    expressions: tuple[sympy.Expr, ...]
    draw: Draw  # its points may carry further columns, which the expressions read by name
    place: Place | None = None  # that it draws from, if that is all it does
    sizes: tuple[float, ...] = (1.0,)  # what the expressions were divided by


def given(number: int = 0) -> sympy.Symbol:
    """A column of numbers that comes with the points."""
    return symbol(f"given({number})")


def face_place(face: Face, domain: Domain) -> Place:
    return Place(fixed=((face[0], domain.bounds[face[0]][face[1]]),))


def fields_named_on(face: Place, problem: Problem) -> set[str] | None:
    """By conditions that hold on some of this face. None if the region does not reach it."""
    domain, rng, named = problem.domain, np.random.default_rng(0), set()
    ((name, bound),) = face.fixed
    try:
        domain.sample(face, 1, rng)
    except InputError:
        return None
    for condition in problem.conditions:
        points = domain.sample(condition.place, 512, rng)
        on_face = np.abs(points[name] - bound) < 1e-9 * np.ptp(domain.bounds[name])
        if len(condition.place.fixed) <= 1 and on_face.any():
            named |= {one.field for one in jets_in(condition.residual)}
    return named


def equation_term(problem: Problem, domain: Domain) -> Term:
    residuals = tuple(equation.residual for equation in problem.equations)
    return Term("equations", "equations", residuals, partial(domain.sample, Place()), Place())


def conditions_within(conditions: Sequence[Condition], problem: Problem, domain: Domain) -> list[Condition]:
    """The conditions that have points in this window of time."""

    def present(place: Place) -> bool:
        if any(not domain.bounds[name][0] <= value <= domain.bounds[name][1] for name, value in place.fixed):
            return False
        try:
            return place.where is None or bool(domain.sample(place, 1, np.random.default_rng(0)))
        except InputError:
            return False

    whole = domain.bounds == problem.domain.bounds
    return [condition for condition in conditions if whole or present(condition.place)]


def condition_terms(conditions: Iterable[Condition], domain: Domain) -> list[Term]:
    """One term per place, so that its conditions share a pass through the network."""
    by_place: dict[Place, list[Condition]] = {}
    for condition in conditions:
        by_place.setdefault(condition.place, []).append(condition)
    return [
        Term(
            "conditions",
            "; ".join(dict.fromkeys(condition.text for condition in group)),
            tuple(condition.residual for condition in group),
            partial(domain.sample, place),
            place,
        )
        for place, group in by_place.items()
    ]


def periodic_terms(problem: Problem, domain: Domain) -> list[Term]:
    """Periodicity as residuals: every derivative below the equations' order agrees at the two ends."""
    terms = []
    for name, coordinates in problem.periodic.items():
        for coordinate in coordinates:
            lower, upper = domain.bounds[coordinate]
            order = orders(problem)[name].get(coordinate, 0)
            jets = [jet(name, [coordinate] * k) for k in range(order or 1)]
            # Where the material changes at the seam, it is the flux that wraps around, and not the slope.
            across = {normal(other): sympy.Integer(other == coordinate) for other in domain.space}
            fluxes = (one.flux.xreplace(across) for equation in problem.equations for one in equation.interfaces)
            jets[-1] = next((flux for flux in fluxes if order > 1 and flux.has(jets[-1])), jets[-1])
            gaps = tuple(one - At(one, symbol(coordinate), sympy.Float(upper)) for one in jets)
            draw = partial(domain.sample, Place(fixed=((coordinate, lower),)))
            terms.append(Term("conditions", f"{name} periodic in {coordinate}", gaps, draw))
    return terms


def gauge_terms(problem: Problem, domain: Domain) -> list[Term]:
    """A pressure that nothing fixes could change freely with time. Its mean over the region is held at zero."""
    if len(domain.space) in (0, len(domain.names)):
        return []
    jets = [one for one in jets_in(all_residuals(problem)) if set(one.orders).isdisjoint(domain.space)]
    fixed = {one.field for one in jets} | {one.field for column in problem.data for one in jets_in(column.expression)}
    space, count = tuple(map(symbol, domain.space)), 24 ** min(2, len(domain.names) - len(domain.space))
    return [
        Term(
            "conditions",
            f"the mean of {name} is zero (assumed)",
            (RegionIntegral(jet(name), *space),),
            lambda _, rng: domain.sample(Place(), count, rng),
        )
        for name in problem.free_constants
        if name not in fixed and problem.fields[name] == domain.names
    ]


def state_of(problem: Problem) -> list[Jet]:
    """What one window of time hands to the next."""
    time = problem.domain.time or ""
    return [jet(name, [time] * k) for name, highest in orders(problem).items() for k in range(highest.get(time, 0))]


def start_term(problem: Problem, domain: Domain, earlier: Values) -> Term:
    """The state at the start of a window equals what the window before ended with."""
    time, state = domain.time or "", state_of(problem)

    def draw(count: int, rng: np.random.Generator) -> Points:
        points = domain.sample(Place(fixed=((time, domain.bounds[time][0]),)), count, rng)
        return points | {given(number).name: row for number, row in enumerate(earlier(state, points))}

    return Term("start", START, tuple(one - given(number) for number, one in enumerate(state)), draw)


def data_term(measurement: Measurement) -> Term:
    points = measurement.points | {given().name: measurement.values}
    if measurement.noise is not None:
        points[ROW_WEIGHTS] = measurement.noise**-2 / np.mean(measurement.noise**-2)
    return Term("data", measurement.name, (measurement.expression - given(),), lambda count, rng: points)

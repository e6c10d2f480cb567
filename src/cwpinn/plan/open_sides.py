"""Where data stands in for a condition, a field's values on that side are unknown too, and may vary little."""

import numpy as np

from cwpinn.geometry import Domain, Place, Points
from cwpinn.plan.recipe import Recipe
from cwpinn.plan.terms import Term, face_place, fields_named_on, given
from cwpinn.plan.unknowns import is_underdetermined
from cwpinn.problem import Problem, orders
from cwpinn.problem.symbols import jet, jets_in, normal

POINTS = {2: 96, 3: 384}  # by the number of the field's coordinates
MOST_MEASURED = 1000  # values, beyond which the data needs no help on the sides


def slope_terms(problem: Problem, recipe: Recipe) -> list[Term]:
    """For each field that has open sides, its derivative in a random direction along them."""
    scarce = sum(len(one.values) for one in problem.data) <= MOST_MEASURED
    if not (recipe.tunes_data and scarce and is_underdetermined(problem)):
        return []
    sides = {name: _open_sides(name, problem) for name, inputs in problem.fields.items() if len(inputs) > 1}
    return [_slope_term(name, places, problem) for name, places in sides.items() if places]


def _open_sides(name: str, problem: Problem) -> list[Place]:
    """Those on which the equations would take a condition on the field, and none names it."""
    domain, highest, time = problem.domain, orders(problem)[name], problem.domain.time
    across = [x for x in domain.space if highest.get(x, 0) > 1 and x not in problem.periodic.get(name, ())]
    faces = [(x, side) for x in across for side in (0, 1)] if domain.is_box else []
    if time and highest.get(time) and time not in problem.periodic.get(name, ()):
        faces.append((time, 0))
    places = [face_place(face, domain) for face in faces]
    places = [place for place in places if name not in (fields_named_on(place, problem) or ())]
    lateral = (one for one in problem.conditions if time not in dict(one.place.fixed))
    named = {one.field for condition in lateral for one in jets_in(condition.residual)}
    if not domain.is_box and across == list(domain.space) and name not in named:
        places.append(Place(parts=("boundary",)))
    return places


def _slope_term(name: str, places: list[Place], problem: Problem) -> Term:
    inputs, rng = problem.fields[name], np.random.default_rng(0)
    count = -(-POINTS[min(len(inputs), 3)] // len(places))
    parts = [_with_tangents(place, inputs, count, problem.domain, rng) for place in places]
    points = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
    slope = sum(given(number) * jet(name, [x]) for number, x in enumerate(inputs))
    return Term("slopes", f"{name} varies little where it has no condition", (slope,), lambda count, rng: points)


def _with_tangents(
    place: Place, inputs: tuple[str, ...], count: int, domain: Domain, rng: np.random.Generator
) -> Points:
    """The `given` columns are a direction along the place, of length one when every range is scaled to one."""
    points, spans = domain.sample(place, count, rng), np.array([[np.ptp(domain.bounds[x])] for x in inputs])
    count = len(points[inputs[0]])
    normals = spans * [points.get(normal(x).name, np.full(count, x in dict(place.fixed))) for x in inputs]
    tangents = rng.standard_normal(normals.shape)
    tangents -= normals * np.sum(normals * tangents, axis=0) / np.sum(normals**2, axis=0)
    tangents *= spans / np.linalg.norm(tangents, axis=0)
    return {x: points[x] for x in domain.names} | {given(number).name: row for number, row in enumerate(tangents)}

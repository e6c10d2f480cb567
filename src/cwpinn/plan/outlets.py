"""A flow's outlet, where users often give no velocity, needs a condition all the same. It gets the usual one."""

from cwpinn.plan.terms import face_place, fields_named_on
from cwpinn.problem import Problem
from cwpinn.problem.statements import Condition
from cwpinn.problem.symbols import jet, jets_in


def outlet_conditions(problem: Problem) -> list[Condition]:
    """On a face where nothing is said of the velocity, it does not change across the face.

    Where the pressure is given there, that stands for the condition on the velocity's normal component.
    """
    domain, conditions = problem.domain, []
    by_equation = [jets_in(equation.residual) for equation in problem.equations]
    viscous = {one.field for jets in by_equation for one in jets if sum(map(one.orders.count, domain.space)) == 2}
    divergences = [jets for jets in by_equation if all(one.field in viscous and len(one.orders) <= 1 for one in jets)]
    if problem.data or len(domain.space) < 2 or len(divergences) != 1:
        return []
    along = {one.orders[0]: one.field for one in divergences[0] if one.orders}
    pressures = problem.fields.keys() - viscous
    for face in ((name, side) for name in domain.space for side in (0, 1) if along.keys() == set(domain.space)):
        place, name = face_place(face, domain), face[0]
        named = fields_named_on(place, problem)
        if named is not None and not named & {*along.values()} and name not in problem.periodic.get(along[name], ()):
            where = f"at {name} = {place.fixed[0][1]:g}"
            free = [field for field in along.values() if field != along[name] or not named & pressures]
            conditions += [
                Condition(f"{field}_{name} = 0 {where} (assumed)", jet(field, [name]), place) for field in free
            ]
    return conditions

"""Compare the conditions that each coordinate has with those that the equations need."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cwpinn.errors import InputError
from cwpinn.geometry import Domain, Place
from cwpinn.problem.findings import Finding
from cwpinn.problem.functions import number
from cwpinn.problem.symbols import free_names, jets_in, symbol
from cwpinn.problem.systems import System, systems

if TYPE_CHECKING:
    from cwpinn.problem.model import Problem


def missing_conditions(problem: "Problem") -> Iterator[Finding]:
    domain = problem.domain
    guesses = {symbol(name): number(unknown.guess or 1.0) for name, unknown in problem.unknowns.items()}
    residuals = [equation.residual.xreplace(guesses) for equation in problem.equations]
    short, every = set(), {}
    for name in (name for name in domain.names if name not in domain.vary):
        for system in systems(residuals, problem.fields, name):
            tally = every[system] = _Tally(system, problem)
            if all(condition.place.fixed or condition.place.parts for condition in tally.conditions):
                findings = list(tally.along(name))  # values given over a patch of the region stand in, as data does
                if findings:
                    short.add(system)
                yield from findings
            else:
                short.add(system)
    for system, tally in every.items():
        if system not in short and len(system.fields) == 1:
            yield from tally.open_boundary()
            yield from tally.direction_of_time()


class _Tally:
    """One system of equations, and the conditions on its fields."""

    def __init__(self, system: System, problem: "Problem") -> None:
        self.system, self.problem, self.domain = system, problem, problem.domain
        self.label = ", ".join(system.fields)
        self.inputs = {name for field in system.fields for name in problem.fields[field]} - set(self.domain.vary)
        self.space = [name for name in self.domain.space if name in self.inputs]
        self.conditions = [
            condition
            for condition in problem.conditions
            if any(one.field in system.fields for one in jets_in(condition.residual))
        ]

    def along(self, name: str) -> Iterator[Finding]:
        needed, values = self.system.order(name), self._stations(name)
        wrapped = [field for field in self.system.fields if name in self.problem.periodic.get(field, ())]
        if len(wrapped) == len(self.system.fields):
            return
        highest = self.system.signature(name).max(axis=0)
        given = len(values) + int(sum(max(highest[self.system.fields.index(field)], 1) for field in wrapped))
        counts = f"the equations for {self.label} are of order {needed} in {name}, and {given} condition(s) fix {name}"
        if name in self.space and not self.domain.is_box and given:
            return
        if given < needed:
            yield self._shortfall(name, values, given, f"conditions: {counts}.")
        elif len(self.inputs) == 1 and len(self.system.fields) == len(self.problem.fields):
            unknowns = len(self.problem.unknowns)
            if given + len(self.problem.conditions) - len(self.conditions) < needed + unknowns:
                yield Finding(f"conditions: {counts}. Each unknown needs one more, such as a norm, or data.", False)
            elif given > needed + unknowns and self.system.leading_sign(name, self.domain):
                yield Finding(f"conditions: {counts}. With more conditions than that, there may be no solution.", False)
        elif name == self.domain.time and needed and given < highest.sum() and len(self.inputs) > 1:
            yield Finding(
                f"conditions: {self.label} have {given} initial condition(s). Check that none is missing.", False
            )

    def _stations(self, name: str) -> list[float]:
        """The value of the coordinate at each condition that holds across all the other coordinates."""
        values = []
        for condition in self.conditions:
            place, fixed = condition.place, dict(condition.place.fixed)
            spanned = (free_names(condition.residual, self.problem.fields) & self.inputs) - {name}
            if spanned & fixed.keys():
                continue
            if name in fixed and not (place.parts and spanned & set(self.space)):
                values.append(fixed[name])
            elif place.parts and name in self.space:
                values += [end for end in self.domain.bounds[name] if self._touches(place, name, end)]
            elif name not in free_names(condition.residual, self.problem.fields):  # an integral over it
                values.append(self.domain.bounds[name][0])
        return values

    def _touches(self, place: Place, name: str, end: float) -> bool:
        whole = place.where is None or not self.domain.is_box
        return whole or _measure(self.domain, Place((*place.fixed, (name, end)), (), place.where)) > 0

    def _shortfall(self, name: str, values: list[float], given: int, counts: str) -> Finding:
        lower, upper = self.domain.bounds[name]
        if not self.system.leading_sign(name, self.domain):
            return Finding(
                f"{counts} That is enough only where the equation is singular or degenerate, or the flow leaves.", False
            )
        orders = [max(len(one.orders) for one in jets_in(residual)) for residual in self.system.residuals]
        if given and name in self.space and len(self.space) > 1 and len(orders) > 1 and min(orders) < 2:
            # With a constraint such as incompressibility, an outlet is commonly left open.
            return Finding(f"{counts} The solution near an open side may not be unique.", False)
        field = self.system.fields[0]
        if name == self.domain.time:
            stated = {one for c in self.conditions if name in dict(c.place.fixed) for one in jets_in(c.residual)}
            wanted = [
                field + "_" * bool(order) + name * order
                for field, top in zip(self.system.fields, self.system.signature(name).max(axis=0), strict=True)
                for order in range(int(max(top, 0)))
                if not any(one.field == field and one.orders == (name,) * order for one in stated)
            ]
            return Finding(
                f"{counts} Add the initial value of {' and '.join(wanted) or field} at {name} = {lower:g}.", True
            )
        ends = " or ".join(f"{name} = {end:g}" for end in (lower, upper) if end not in values)
        advice = f"There is none at {ends}." if ends and self.domain.is_box else "Add one on the boundary."
        return Finding(f"{counts} {advice}", True)

    def _diffusion_sign(self) -> int:
        """The sign that the second derivatives in every direction of space share; 0 if there is none."""
        signs = {self.system.order(name) == 2 and self.system.leading_sign(name, self.domain) for name in self.space}
        return int(signs.pop()) if len(signs) == 1 else 0

    def open_boundary(self) -> Iterator[Finding]:
        """A second-order equation in space needs a condition on all of the boundary."""
        domain, field = self.domain, self.system.fields[0]
        if len(self.inputs) < 2 or self.space != list(domain.space) or not self.space:
            return
        lateral = [c for c in self.conditions if domain.time not in dict(c.place.fixed)]
        pointwise = all(free_names(c.residual, self.problem.fields) >= set(self.space) for c in lateral)
        if not pointwise and len(self.space) == 1:
            return  # an integral stands in for an end
        places = [c.place for c in lateral if len(c.place.fixed) + bool(c.place.parts) == 1]
        wrapped = [name for name in self.problem.periodic.get(field, ()) if name in self.space]
        faces = [Place(((name, end),)) for name in wrapped for end in domain.bounds[name]]
        covered = sum(_measure(domain, place) for place in {*places, *faces})
        covered /= domain.measure(Place(parts=("boundary",)))
        exact = len(self.space) <= 2 and not any(place.where for place in places)
        if covered < (0.995 if exact else 0.9) and self._diffusion_sign():
            # Two conditions on one part, or one that reads elsewhere, may make up for the open part.
            plain = pointwise and len(set(places)) == len(places) and all(map(domain.has_normals, places))
            yield Finding(
                f"conditions: about {1 - covered:.0%} of the boundary has no condition on {field}. "
                f"An insulated or free side needs dn({field}) = 0.",
                plain and len(self.space) > 1,
            )

    def direction_of_time(self) -> Iterator[Finding]:
        time = self.domain.time
        if time is None or time not in self.inputs or not self.space or self.system.order(time) != 1:
            return
        forward = -self._diffusion_sign() * self.system.leading_sign(time, self.domain)
        mixed = any(time in one.orders and len(one.orders) > 1 for one in jets_in(self.system.residuals[0]))
        values = self._stations(time)
        if forward and not mixed and values and self.domain.bounds[time][forward < 0] not in values:
            yield Finding(
                f"The equation diffuses {self.label} backwards from its condition in {time}, which magnifies every "
                "error. Check the sign of the second derivative.",
                False,
            )


def _measure(domain: Domain, place: Place) -> float:
    try:
        return domain.measure(place)
    except InputError:  # the place is empty
        return 0.0

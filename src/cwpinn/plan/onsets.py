"""Where an initial value clashes with a boundary condition, or has a jump or a kink, diffusion starts a thin layer.

The layer is a function of distance / sqrt(time). Given that function, a network need not resolve it.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place
from cwpinn.model.model import Model
from cwpinn.plan.ansatz import all_prescribed, faces_of, on_face
from cwpinn.plan.features import Singularity
from cwpinn.plan.probe import Probe, rms
from cwpinn.plan.scales import Scales
from cwpinn.plan.switches import switching_positions
from cwpinn.plan.terms import Face, face_place
from cwpinn.plan.unknowns import guesses
from cwpinn.problem import Problem
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.symbols import Nonlocal, derivative, jet, jets_in, partial, symbol


@dataclass(frozen=True)
class Onset:
    field: str
    coordinate: str
    position: float
    diffusivity: float
    order: int  # of the derivative that clashes
    whole: Domain  # of the problem, which begins when the layer does
    periodic: bool = False

    @property
    def face(self) -> Face | None:
        bounds = self.whole.bounds[self.coordinate]
        return (self.coordinate, bounds.index(self.position)) if self.position in bounds and not self.periodic else None

    def _variables(self, window: Domain) -> tuple[sympy.Expr, sympy.Expr, float]:
        """The distance in depths, the age from 0 to 1, and the layer's depth at the end of the window."""
        time, length = window.time or "", float(np.ptp(window.bounds[self.coordinate]))
        start, end = self.whole.bounds[time][0], window.bounds[time][1]
        distance = (symbol(self.coordinate) - self.position) * (1 - 2 * self.face[1] if self.face else 1)
        if self.periodic:
            distance = sympy.sin(distance * (math.pi / length)) * (length / math.pi)
        depth = 2 * math.sqrt(self.diffusivity * (end - start))
        return distance / depth, (symbol(time) - start) / (end - start) + 1e-24, depth

    def step(self, window: Domain) -> sympy.Expr:
        """The solution that starts as a jump from -1 to 1."""
        distance, age, _ = self._variables(window)
        return sympy.erf(distance / sympy.sqrt(age))

    def ramp(self, window: Domain) -> sympy.Expr:
        """The solution that starts at zero, and rises on the wall at a rate of one."""
        distance, age, depth = self._variables(window)
        bell, tail = sympy.exp(-(distance**2) / age), sympy.erfc(distance / sympy.sqrt(age))
        shape = (age + 2 * distance**2) * tail - 2 * distance * sympy.sqrt(age / math.pi) * bell
        return depth**2 / (4 * self.diffusivity) * shape

    def singularity(self, window: Domain) -> Singularity:
        distance, age, depth = self._variables(window)
        bell, step = sympy.exp(-(distance**2) / age), self.step(window)
        kink = distance * step + sympy.sqrt(age / math.pi) * bell  # the solution that starts as abs(distance)
        thinness = min(1.0, 2 * depth / float(np.ptp(window.bounds[self.coordinate])))
        features = [kink - distance if self.face else kink * thinness, sympy.sqrt(age) * bell]
        features += [step**2 if self.periodic else step, bell] if self.order == 0 else []
        nearness = distance**2 + age
        relief = (nearness / (nearness + 0.1)) ** (1 - self.order / 2)
        description = f"a layer of {self.field} from {self.coordinate} = {self.position:g}"
        return Singularity(description, tuple(features), relief, wraps=self.coordinate if self.periodic else None)


def find_onsets(problem: Problem, scales: Scales) -> Iterator[Onset]:
    domain = problem.domain
    for name in problem.fields if domain.time else ():
        initial = all_prescribed(name, problem.conditions, domain).get(((domain.time or "", 0), 0))
        for coordinate in domain.space if initial is not None else ():
            clashes = dict(sorted(_clashes(problem, name, initial, coordinate, scales.sizes[name]), reverse=True))
            for at, order in clashes.items():
                if diffusivity := _diffusion(problem, name, coordinate, at, scales.offsets)[0]:
                    periodic = coordinate in problem.periodic.get(name, ())
                    yield Onset(name, coordinate, at, diffusivity, order, domain, periodic)


def rate_clashes(problem: Problem, name: str, model: Model, window: Domain, scales: Scales) -> sympy.Expr:
    """Where a wall's value starts to change at another rate than the equation asks, the layer's size is known.

    Returns the sum of such layers, for the ansatz to carry, so that both conditions can stay built in.
    """
    domain, time, layers = problem.domain, problem.domain.time, sympy.S.Zero
    if not time or not domain.is_box or window.bounds[time][0] != domain.bounds[time][0] or len(domain.space) > 1:
        return layers
    for face in ((coordinate, side) for coordinate in domain.space for side in (0, 1)):
        at = domain.bounds[face[0]][face[1]]
        diffusivity, residual = _diffusion(problem, name, face[0], at, scales.offsets)
        if diffusivity and not residual.has(Nonlocal):
            rate = model.substitute(residual / partial(residual, jet(name, [time])))
            gap = on_face(on_face(rate, face, domain), (time, 0), domain)
            known = gap.free_symbols <= set(map(symbol, domain.vary))
            negligible = 1e-6 * scales.sizes[name] / np.ptp(domain.bounds[time])
            if known and rms(evaluate(gap, domain.sample(Place(), 8, np.random.default_rng(0)))) > negligible:
                layers += gap * Onset(name, face[0], at, diffusivity, 2, domain).ramp(window)
    return layers


def _diffusion(
    problem: Problem, name: str, coordinate: str, at: float, offsets: Mapping[str, float]
) -> tuple[float, sympy.Expr]:
    """The diffusivity of a field along a coordinate at the start, and the equation that gives it; or zeros."""
    domain, time = problem.domain, problem.domain.time or ""
    points = Domain(domain.bounds, time).sample(
        Place(((time, domain.bounds[time][0]), (coordinate, at))), 16, np.random.default_rng(0)
    )
    for equation in problem.equations:
        probe = Probe(equation.residual, points, domain, guesses(problem))
        slopes = probe.slopes_at_rest(offsets)
        own = {one.orders: float(np.median(slope)) for one, slope in slopes if one.field == name}
        if own.get((time,)) and (time, time) not in own and max(map(len, own)) == 2:
            diffusivity = -own.get((coordinate,) * 2, 0.0) / own[(time,)]
            return diffusivity if 0 < diffusivity < math.inf else 0.0, equation.residual
    return 0.0, sympy.S.Zero


def _clashes(
    problem: Problem, name: str, initial: sympy.Expr, coordinate: str, size: float
) -> Iterator[tuple[float, int]]:
    """Each position along the coordinate where the initial value does not fit, and the order of the misfit."""
    domain = problem.domain
    box, (lower, upper) = Domain(domain.bounds, domain.time, domain.vary), domain.bounds[coordinate]
    start = face_place((domain.time or "", 0), domain).fixed

    def differs(gap: sympy.Expr, position: float, scale: float) -> bool:
        points = box.sample(Place(fixed=(*start, (coordinate, position))), 32, np.random.default_rng(0))
        return rms(evaluate(gap, points | guesses(problem))) > 1e-6 * scale

    def jumps(left: float, right: float) -> Iterator[tuple[float, int]]:
        for order, value in enumerate((initial, derivative(initial, coordinate, {}))):
            gap = value.xreplace({symbol(coordinate): left}) - value.xreplace({symbol(coordinate): right})
            if differs(sympy.S.One * gap, right, size / (upper - lower) ** order):
                yield float(f"{right:.9g}"), order

    for position in switching_positions(initial, coordinate, box):
        yield from jumps(position - 1e-12 * (upper - lower), position + 1e-12 * (upper - lower))
    if coordinate in problem.periodic.get(name, ()):
        yield from jumps(upper, lower)
    for condition in problem.conditions:
        for face in faces_of(condition.place, domain):
            misfit = _misfit(condition.residual, face, name, initial, domain) if face[0] == coordinate else None
            if misfit and differs(misfit[0], (lower, upper)[face[1]], size / (upper - lower) ** misfit[1]):
                yield (lower, upper)[face[1]], misfit[1]


def _misfit(
    residual: sympy.Expr, face: Face, name: str, initial: sympy.Expr, domain: Domain
) -> tuple[sympy.Expr, int] | None:
    """A boundary condition applied to the initial value, per unit of its highest derivative, and that one's order."""
    residual = on_face(residual, face, domain)
    jets = sorted(jets_in(residual), key=lambda one: len(one.orders))
    if not jets or residual.has(Nonlocal) or any(one.field != name or one.orders not in ((), face[:1]) for one in jets):
        return None
    values = {one: derivative(initial, face[0], {}) if one.orders else initial for one in jets}
    return (residual / partial(residual, jets[-1])).xreplace(values), len(jets[-1].orders)

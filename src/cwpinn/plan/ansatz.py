"""Conditions that hold by construction: a field is `blend + vanishing * net`.

The blend is the transfinite (Coons-Hermite) interpolant of the values and normal derivatives given on whole faces of
the box. It reads the conditions on their faces only, and `vanishing` is zero there to the same order.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy

from cwpinn.geometry import Domain, Place
from cwpinn.model.model import NET, Model
from cwpinn.plan.scales import Scales
from cwpinn.plan.survey import Survey
from cwpinn.plan.terms import Face, face_place
from cwpinn.problem import orders
from cwpinn.problem.numeric import evaluate
from cwpinn.problem.statements import Condition
from cwpinn.problem.symbols import STAIRS, Jet, Nonlocal, Tabulated, derivative, jets_in, normal, partial, symbol

Prescribed = dict[tuple[Face, int], sympy.Expr]  # by face and order of the derivative across it

KINKED = (sympy.Piecewise, sympy.Abs, sympy.Min, sympy.Max, sympy.Mod, sympy.atan2, Tabulated, *STAIRS)
MOST_NODES = 600  # in a blend; a larger one costs more than residuals do


@dataclass
class Advice:
    """What is known of a field's layers and singularities, as it bears on its ansatz."""

    left_out: set[str] = field(default_factory=set)  # coordinates whose conditions should stay residuals
    factors: dict[Face, sympy.Expr] = field(default_factory=dict)  # that vanish on a face as the field does
    carried: sympy.Expr = sympy.S.Zero  # a known singular part, which is zero at the start


def faces_of(place: Place, domain: Domain) -> dict[Face, bool]:
    """The faces of the box that a place touches, and whether it covers each. Empty if it is no such place."""
    faces = [(name, side) for name in domain.names for side in (0, 1) if domain.is_box or name == domain.time]
    if place.parts in (("boundary",), ("domain",)) and not place.fixed:
        faces = [face for face in faces if face[0] in domain.space]
    else:
        faces = [face for face in faces if not place.parts and face_place(face, domain).fixed == place.fixed]
    if place.where is None:
        return dict.fromkeys(faces, True)
    rng = np.random.default_rng(0)
    masks = {face: np.asarray(place.where(domain.sample(face_place(face, domain), 4096, rng))) for face in faces}
    return {face: bool(mask.all()) for face, mask in masks.items() if mask.any()}


def on_face(expression: sympy.Expr, face: Face, domain: Domain) -> sympy.Expr:
    normals = {normal(name): sympy.Integer((2 * face[1] - 1) * (name == face[0])) for name in domain.space}
    return expression.xreplace(normals | {symbol(face[0]): sympy.Float(domain.bounds[face[0]][face[1]])})


def prescribed(name: str, condition: Condition, domain: Domain) -> Prescribed:
    """What a condition says that the field, or a derivative of it across a face, equals on that whole face."""
    found: Prescribed = {}
    if condition.residual.has(Nonlocal):
        return found
    coordinates = set(map(symbol, domain.names))
    for face, whole in faces_of(condition.place, domain).items():
        residual = on_face(condition.residual, face, domain)
        jets = jets_in(residual)
        if whole and len(jets) == 1 and jets[0].field == name and set(jets[0].orders) <= {face[0]}:
            slope = partial(residual, jets[0])
            value = -residual.xreplace({jets[0]: sympy.S.Zero}) / slope
            if slope.is_number and value.free_symbols <= coordinates:
                found[face, len(jets[0].orders)] = value
    return found


def all_prescribed(name: str, conditions: Sequence[Condition], domain: Domain) -> Prescribed:
    return {key: value for one in conditions for key, value in prescribed(name, one, domain).items()}


def build_in(name: str, survey: Survey, scales: Scales, advice: Advice) -> sympy.Expr | None:
    """The field in terms of NET, with as many conditions built in as can be. None if that is none."""
    problem, domain, arguments = survey.problem, survey.domain, survey.problem.fields[name]
    periodic = [along for along in problem.periodic.get(name, ()) if orders(problem)[name][along]]

    def carried(face: Face, order: int) -> sympy.Expr | int:
        return 0 if face[0] == domain.time else on_face(_across(advice.carried, face[0], order), face, domain)

    usable = {
        (face, order): value - carried(face, order)
        for condition in survey.conditions
        for (face, order), value in prescribed(name, condition, domain).items()
        if face[0] not in (*advice.left_out, *periodic)
        and not value.has(*KINKED)
        and {face[0], *map(str, value.free_symbols)} <= set(arguments)
    }
    # A derivative can be built in only on top of all the lower ones.
    usable = {key: value for key, value in usable.items() if all((key[0], k) in usable for k in range(key[1]))}
    for wanted in _fallbacks(usable, domain.time):
        blend = _blend(wanted, domain)
        if blend is not None and _sound(blend, wanted, domain, periodic, scales.magnitude(name)):
            return advice.carried + blend + scales.sizes[name] * _vanishing(wanted, domain, advice.factors) * NET
    return None


def holds(condition: Condition, model: Model, domain: Domain, scales: Scales) -> bool:
    """Whether the ansatz, derived or the user's, meets a condition whatever the networks give."""
    jets = jets_in(condition.residual)
    if not jets or condition.residual.has(Nonlocal):
        return False
    rng, rates = np.random.default_rng(0), scales.rates(domain)
    points = domain.sample(condition.place, 512, rng)

    def size(one: Jet) -> float:
        return math.prod(rates[name] for name in one.orders)

    def tried(expression: sympy.Expr, values: dict[str, np.ndarray]) -> np.ndarray:
        return np.abs(evaluate(expression, points | values | dict.fromkeys(model.constants, np.array(0.37))))

    through = model.substitute(condition.residual)
    count = len(points[domain.names[0]])
    outputs = {one.name: rng.uniform(0.5, 1, count) * size(one) for one in jets_in(through)}
    fields = {one.name: np.array(scales.offsets[one.field] * (not one.orders)) for one in jets}
    scale = sum(
        tried(partial(condition.residual, one), fields) * scales.magnitude(one.field) * size(one) for one in jets
    )
    return bool(np.all(np.isfinite(scale) & (tried(through, outputs) <= 1e-10 * scale)))


def _fallbacks(usable: Prescribed, time: str | None) -> Iterator[Prescribed]:
    if usable:
        yield usable
    for keep_time in (False, True):
        part = {key: value for key, value in usable.items() if (key[0][0] == time) == keep_time}
        if part and len(part) < len(usable):
            yield part


def _unit(name: str, domain: Domain) -> sympy.Expr:
    lower, upper = domain.bounds[name]
    return (symbol(name) - lower) / (upper - lower)


def _across(expression: sympy.Expr, name: str, order: int) -> sympy.Expr:
    return _across(derivative(expression, name, {}), name, order - 1) if order else expression


def _blend(wanted: Prescribed, domain: Domain) -> sympy.Expr | None:
    blend = sympy.S.Zero
    for name in sorted({face[0] for face, _ in wanted}, key=lambda name: (name != domain.time, name)):
        keys = [key for key in wanted if key[0][0] == name]
        powers = range(len(keys))
        rows = [[sympy.ff(p, order) * face[1] ** max(p - order, 0) for p in powers] for face, order in keys]
        hermite, length = sympy.Matrix(rows).inv(), float(np.ptp(domain.bounds[name]))
        blend += sympy.Add(
            *(
                (wanted[face, order] - on_face(_across(blend, name, order), face, domain))
                * (length**order * sum(hermite[p, column] * _unit(name, domain) ** p for p in powers))
                for column, (face, order) in enumerate(keys)
            )
        )
        if sum(1 for _ in sympy.preorder_traversal(blend)) > MOST_NODES:
            return None
    return blend


def _vanishing(wanted: Prescribed, domain: Domain, special: Mapping[Face, sympy.Expr]) -> sympy.Expr:
    factors = []
    for face, order in wanted:
        name, side = face
        distance = 1 - _unit(name, domain) if side else _unit(name, domain)
        if face in special:
            factors.append(special[face])
        else:
            factors.append(2 * distance if ((name, 1 - side), order) in wanted else distance)
    return sympy.Mul(*factors)


def _sound(blend: sympy.Expr, wanted: Prescribed, domain: Domain, periodic: Sequence[str], size: float) -> bool:
    """Whether the blend meets every condition, wraps around where it must, and is smooth up to the faces."""
    box, rng = Domain(domain.bounds, domain.time, domain.vary), np.random.default_rng(0)

    def small(gap: sympy.Expr, face: Face, order: int, bound: float) -> bool:
        values = evaluate(gap, box.sample(face_place(face, box), 64, rng))
        return bool(np.all(np.abs(values) * np.ptp(box.bounds[face[0]]) ** order <= bound * size))

    def wrap_gap(name: str, order: int) -> sympy.Expr:
        return _across(blend, name, order) - on_face(_across(blend, name, order), (name, 1), box)

    used = [one.name for one in blend.free_symbols]
    return (
        all(small(_across(blend, face[0], k) - value, face, k, 1e-11) for (face, k), value in wanted.items())
        and all(small(wrap_gap(name, k), (name, 0), k, 1e-11 * 100**k) for name in periodic for k in range(4))
        and all(small(_across(blend, name, 2), (name, side), 2, 1e8) for name in used for side in (0, 1))
    )

"""A problem: read from the keys of a problem file, understood symbolically, and checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from cwpinn.errors import InputError, suggest, within
from cwpinn.geometry import Place
from cwpinn.problem import entries, jumps, limits, storage, syntax
from cwpinn.problem.checks import check, free_constants
from cwpinn.problem.complexes import parts
from cwpinn.problem.conditions import History, Periodic, read_condition, residuals
from cwpinn.problem.declarations import Entries, declare, read_unknown, section
from cwpinn.problem.functions import number
from cwpinn.problem.inputs import plain_entries
from cwpinn.problem.measurements import SOURCE_KEYS, is_missing, measurable, read_measurements
from cwpinn.problem.parser import Parser
from cwpinn.problem.printing import to_text
from cwpinn.problem.reach import Follower
from cwpinn.problem.statements import Condition, Equation, Measurement, Truth
from cwpinn.problem.symbols import Jet, Nonlocal, jet, jets_in, moved, normal
from cwpinn.problem.training import read_training


class Problem:
    """Takes the keys of a problem file. All that it holds is real: a complex `psi` is `psi_re` and `psi_im`."""

    def __init__(self, **keys: Any) -> None:
        self._read(keys, Path.cwd())

    @classmethod
    def from_entries(cls, keys: Mapping[str, Any], folder: Path | None, overrides: Mapping[str, Any]) -> "Problem":
        """Paths are relative to `folder`. Without one, no file may be named."""
        problem = cls.__new__(cls)
        before = plain_entries(keys) if overrides else keys
        problem._read(storage.overridden(before, overrides), folder)
        for name in problem._unused if overrides else ():
            if name not in (known := section(dict(before), "parameters")):  # a new, unused name is a misspelling
                raise InputError(f"parameters.{name}: nothing in the problem uses it. {suggest(name, known)}")
        return problem

    def with_entries(self, changes: Mapping[str, Any]) -> "Problem":
        """A copy with the values at these dotted keys replaced. `None` removes an entry."""
        return self.from_entries(self._entries, self._folder, changes)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON values and the arrays they refer to, which need no other file. The `reference` is left out."""
        kept = {key: value for key, value in (self._entries | self._inlined).items() if key != "reference"}
        return storage.pack(kept | {"shapes": self.domain.stored_shapes()})

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Problem":
        return cls.from_entries(storage.unpack(stored, arrays), None, {})

    def parse(self, text: str, variables: tuple[str, ...] = ()) -> sympy.Expr:
        """A real expression in this problem's names, and in further plain `variables` such as `net`."""
        with within(entries.shown(text)), limits.symbolic_work():
            expression = Parser(self._scope, variables).real(entries.text(text))
            if not expression.has(Nonlocal):
                return expression
            points = self._follower.sample(Place())
            absent = [*variables, *(normal(name).name for name in self.domain.space)]
            points |= dict.fromkeys(absent, 0 * points[self.domain.names[0]])
            return self._follower.followed(expression, points, check=False)

    def text(self, expression: sympy.Basic) -> str:
        """`to_text`, safe from this problem's own names, such as a parameter called `u_t`."""
        return to_text(expression, self._scope.kinds)

    def __repr__(self) -> str:
        return f"<Problem '{self.name}': {', '.join(self.fields)} in {', '.join(self.domain.names)}>"

    def _read(self, keys: Mapping[str, Any], folder: Path | None) -> None:
        given = self._entries = plain_entries(keys)
        self._folder = folder
        with within("name"):
            self.name = entries.text(given.get("name", "problem"))
        self._scope, self.complex, parameters = declare(given, folder)
        self._inlined: Entries = {"parameters": parameters, "data": []}
        self.domain, self.fields = self._scope.domain, self._scope.fields
        parser = Parser(self._scope)
        self.unknowns = {}
        for name, value in section(given, "unknowns").items():
            with within(f"unknowns.{name}"):
                self.unknowns[name] = read_unknown(value, parser)
        self._read_conditions(parser)
        self.equations = tuple(one for text in _texts(given, "equations") for one in self._equations(text, parser))
        self.training = read_training(given.get("training", {}), parser)
        exact = self._exact(parser)
        used = {name for name, _ in self._scope.built}
        for name in sorted(self._scope.parameters.keys() - used):
            with limits.symbolic_work():
                parser.name(name)
        self.data = self._data(parser)
        self._unused = sorted(self._scope.parameters.keys() - used - {one.name for one in self.data})
        self.truth = Truth(exact, self._reference(parser))
        with limits.symbolic_work():
            self.warnings = tuple(dict.fromkeys([*self._scope.warnings, *check(self)]))
        self.free_constants = free_constants(self)

    def _read_conditions(self, parser: Parser) -> None:
        self.periodic: dict[str, tuple[str, ...]] = {}
        conditions: list[Condition] = []
        histories: dict[str, History] = {}
        for text in _texts(self._entries, "conditions"):
            with within(f"conditions: {entries.shown(text)}"), limits.symbolic_work():
                read = read_condition(text, parser)
            if isinstance(read, Periodic):
                for field in read.fields:
                    wrapped = (*self.periodic.get(field, ()), *read.coordinates)
                    if names := tuple(name for name in self.fields[field] if name in wrapped):
                        self.periodic[field] = names
            elif isinstance(read, History):
                histories[text] = read
            else:
                conditions += read
        past: dict[str, sympy.Expr] = {}
        for text, history in histories.items():
            if twice := past.keys() & history.values.keys():
                raise InputError(f"conditions: {entries.shown(text)}: {min(twice)} already has a history.")
            past |= history.values
            conditions += self._starts(text, history, conditions)
        self._follower = Follower(self.domain, self.fields, self.unknowns, self.periodic, past)
        self.conditions = tuple(map(self._followed, conditions))

    def _starts(self, text: str, history: History, stated: list[Condition]) -> list[Condition]:
        """A history ends in the initial value, unless it stops short of the start and another condition gives one."""
        time = str(self.domain.time)
        start = self.domain.bounds[time][0]
        given = {
            one for condition in stated if (time, start) in condition.place.fixed for one in jets_in(condition.residual)
        }
        return [
            Condition(text, jet(field) - moved(value, {time: number(start)}, self.fields), Place(((time, start),)))
            for field, value in history.values.items()
            if history.includes_start or jet(field) not in given
        ]

    def _followed(self, condition: Condition) -> Condition:
        with within(f"conditions: {entries.shown(condition.text)}"), limits.symbolic_work():
            residual = self._follower.followed(condition.residual, self._follower.sample(condition.place))
        return Condition(condition.text, residual, condition.place)

    def _equations(self, text: str, parser: Parser) -> list[Equation]:
        equations = []
        with within(f"equations: {entries.shown(text)}"), limits.symbolic_work():
            for label, sharp in residuals(syntax.tokenize(text), parser).items():
                self._refuse_normals(sharp)
                interfaces, outside = jumps.interfaces(sharp, self.domain, self.fields)
                if outside:
                    self._scope.warnings.append(
                        f"In {entries.shown(text)} a coefficient jumps outside the derivative, which keeps the slope "
                        "continuous. For a continuous flux, as between two materials, write diff(k*u_x, x)."
                    )
                residual = self._scope.gauge.checked(jumps.pointwise(sharp, self.fields))
                if not residual.has(Jet):
                    raise InputError("it holds no field. A relation between unknowns belongs under `conditions`.")
                residual = self._follower.followed(residual, self._follower.sample(Place()))
                equations.append(Equation(text + label, residual, interfaces))
        return equations

    def _refuse_normals(self, expression: sympy.Expr) -> None:
        if expression.has(*map(normal, self.domain.space)):
            raise InputError("dn() and normal() exist only in a condition on the boundary.")

    def _exact(self, parser: Parser) -> dict[str, sympy.Expr]:
        exact: dict[str, sympy.Expr] = {}
        fields = self._scope.names_of("a field")
        for name, value in section(self._entries, "exact").items():
            with within(f"exact.{name}"), limits.symbolic_work():
                if name not in fields:
                    raise InputError(f"'{name}' is not a field. {suggest(name, fields)}")
                text = entries.formula(value)
                if name in self.complex:
                    split = (jumps.pointwise(part, self.fields) for part in parts(parser.expression(text)))
                    exact |= dict(zip((f"{name}_re", f"{name}_im"), split, strict=True))
                else:
                    exact[name] = parser.real(text)
                if not all(
                    one.free_symbols <= {self._scope.values[n] for n in self.domain.names} and not one.has(Nonlocal)
                    for one in exact.values()
                ):
                    raise InputError("it may hold coordinates and parameters, and no field, unknown or integral.")
        return exact

    def _data(self, parser: Parser) -> tuple[Measurement, ...]:
        data = []
        for position, entry in enumerate(self._entries.get("data", []), 1):
            with within(f"data (entry {position})"), limits.symbolic_work():
                entry = entries.keyed(entry, (*SOURCE_KEYS, "noise"))
                measurements, inlined = read_measurements(entry, measurable(parser), parser, self._folder)
                self._inlined["data"].append(inlined)
                for one in measurements:
                    self._refuse_normals(one.expression)
                    expression = self._follower.measured(one)
                    data.append(Measurement(one.name, expression, one.points, one.values, one.noise))
        return tuple(data)

    def _reference(self, parser: Parser) -> tuple[Measurement, ...]:
        if "reference" not in self._entries:
            return ()
        with within("reference"):
            entry = entries.keyed(self._entries["reference"], SOURCE_KEYS)
            if is_missing(entry, self._folder):
                source = f" Source: {entry['source']}" if "source" in entry else ""
                self._scope.warnings.append(
                    f"The reference {entry['file']} does not exist, so it reports no error.{source}"
                )
                return ()
            fields = {name: value for name, value in measurable(parser).items() if name not in self._scope.parameters}
            return tuple(read_measurements(entry, fields, parser, self._folder)[0])


def _texts(given: Entries, key: str) -> list[str]:
    with within(key):
        if len(given[key]) > limits.STATEMENTS:
            raise InputError(f"there are more than {limits.STATEMENTS}, which is the limit.")
        return [entries.text(item) for item in given[key]]

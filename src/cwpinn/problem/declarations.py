"""Read the entries that introduce names: the domain, fields, parameters, unknowns and shapes."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from cwpinn.errors import InputError, suggest, within
from cwpinn.geometry import SLACK, Domain
from cwpinn.problem import entries, limits
from cwpinn.problem.measurements import SOURCE_KEYS, locate, read_source
from cwpinn.problem.parser import Parser
from cwpinn.problem.scope import Scope
from cwpinn.problem.statements import Unknown
from cwpinn.problem.symbols import jet, symbol
from cwpinn.problem.tabulated import Interpolant

Entries = dict[str, Any]
_FIELD = re.compile(r"([^()]*)(?:\(([^()]*)\)\s*)?")


def section(given: Entries, key: str) -> Entries:
    with within(key):
        return entries.named(given.get(key, {}))


def field_arguments(given: Entries) -> dict[str, tuple[str, ...]]:
    """Each declared field and its coordinates, as written."""
    coordinates, varied = list(section(given, "domain")), list(section(given, "vary"))
    fields = {}
    with within("fields"):
        for written in entries.listed(given.get("fields", [])):
            if not (match := _FIELD.fullmatch(entries.text(written))):
                raise InputError(f"{entries.shown(written)} is neither a name nor of the form a(x, y).")
            name = match[1].strip()
            arguments = coordinates if match[2] is None else [one.strip() for one in match[2].split(",")]
            for argument in arguments:
                if argument not in (*coordinates, *varied):
                    raise InputError(
                        f"in {written}, '{argument}' is not a coordinate. {suggest(argument, coordinates)}"
                    )
            if name in fields:
                raise InputError(f"'{name}' is listed twice.")
            fields[name] = tuple(dict.fromkeys([*arguments, *varied]))
    return fields


def declare(given: Entries, folder: Path | None) -> tuple[Scope, tuple[str, ...], Entries]:
    """The scope with its domain, the complex fields, and `parameters` with the tables read."""
    scope = Scope()
    for key, kind in (("domain", "a coordinate"), ("vary", "a varied parameter"), ("unknowns", "an unknown")):
        for name in section(given, key):
            with within(key):
                scope.declare(name, kind, symbol(name))
    scope.coordinates = (*given["domain"], *section(given, "vary"))
    complex_fields = _declare_fields(given, scope)
    parameters = section(given, "parameters")
    for name in parameters:
        with within("parameters"):
            scope.declare(name, "a parameter")
    inlined: Entries = {}
    for name, value in parameters.items():
        with within(f"parameters.{name}"):
            if isinstance(value, dict):
                columns = _table(name, value, scope, folder)
                scope.parameters[name] = Interpolant(name, columns)
                inlined[name] = {"table": columns, "columns": list(columns)}
            else:
                scope.parameters[name] = inlined[name] = entries.formula(value)
    scope.domain = _domain(given, Parser(scope), folder)
    for name, definition in scope.parameters.items():
        if isinstance(definition, Interpolant):
            with within(f"parameters.{name}"):
                _check_coverage(definition, scope.domain)
    return scope, complex_fields, inlined


def _declare_fields(given: Entries, scope: Scope) -> tuple[str, ...]:
    fields = field_arguments(given)
    if len(fields) > limits.FIELDS or len(scope.coordinates) > limits.COORDINATES:
        raise InputError(f"the limit is {limits.FIELDS} fields and {limits.COORDINATES} coordinates.")
    with within("complex"):
        marked = [entries.text(name) for name in entries.listed(given.get("complex", []))]
        for name in marked:
            if name not in fields:
                raise InputError(f"'{name}' is not a field. {suggest(name, fields)}")
    with within("fields"):
        for name, arguments in fields.items():
            if name in marked:
                scope.declare(name, "a field", jet(f"{name}_re") + sympy.I * jet(f"{name}_im"))
            for part in (f"{name}_re", f"{name}_im") if name in marked else (name,):
                scope.declare(part, "a field", jet(part))
                scope.fields[part] = tuple(one for one in scope.coordinates if one in arguments)
    return tuple(name for name in fields if name in marked)


def _table(name: str, value: Entries, scope: Scope, folder: Path | None) -> dict[str, np.ndarray]:
    """The parameter's column, and those of its arguments."""
    value = entries.keyed(value, SOURCE_KEYS)
    named = value["columns"] if isinstance(value.get("columns"), list | dict) else ()
    arguments = [other for other in scope.kinds if other in named and other != name]
    if not set(arguments) - set(scope.coordinates):
        columns = read_source(value, folder, coordinates=scope.coordinates, quantities=[name, *scope.fields])
        arguments = [other for other in scope.coordinates if other in columns]
        points = np.array([columns[other] for other in arguments])
        # Where the coordinates tell the rows apart, a field's column is a measurement that shares the file.
        if not columns.keys() & scope.fields.keys() or (arguments and np.unique(points, axis=1).shape == points.shape):
            return {other: column for other, column in columns.items() if other not in scope.fields}
        arguments = [other for other in columns if other != name]
    return read_source(value, folder, coordinates=arguments, quantities=[name])


def _check_coverage(table: Interpolant, domain: Domain) -> None:
    for name, axis in zip(table.arguments, table.axes, strict=True):
        lower, upper = domain.bounds.get(name, axis[[0, -1]])
        if max(axis[0] - lower, upper - axis[-1]) > SLACK * (upper - lower):
            raise InputError(
                f"the table covers {name} from {axis[0]:g} to {axis[-1]:g}, and the domain runs from {lower:g} to "
                f"{upper:g}. Extend the table, or narrow the domain."
            )


def _domain(given: Entries, parser: Parser, folder: Path | None) -> Domain:
    bounds = {}
    for key in ("domain", "vary"):
        for name, ends in section(given, key).items():
            with within(f"{key}.{name}"):
                if not isinstance(ends, list) or len(ends) != 2:
                    raise InputError(
                        f"a range is [lower, upper], not {entries.shown(ends)}. A decimal is written with a point."
                    )
                lower, upper = (parser.constant(entries.formula(end)) for end in ends)
                if not (lower < upper and math.isfinite(upper - lower)):
                    raise InputError(f"the lower bound, {lower:g}, must be below the upper, {upper:g}.")
                bounds[name] = (lower, upper)
    time = given.get("time", "t" if "t" in given["domain"] else None)
    with within("time"):
        if time is not None and entries.text(time) not in given["domain"]:
            raise InputError(f"'{time}' is not in the domain. {suggest(time, given['domain'])}")
    shapes = {}
    for name, shape in section(given, "shapes").items():
        with within(f"shapes.{name}"):
            shapes[name] = {
                key.lower(): locate(item, folder)
                if key.lower() == "mesh" and isinstance(item, str)
                else _numbers(item, parser)
                for key, item in entries.named(shape).items()
            }
    with within("region"):
        region = entries.text(given["region"]) if "region" in given else None
    return Domain(bounds, time, tuple(section(given, "vary")), shapes, region)


def _numbers(value: Any, parser: Parser) -> Any:
    """Nested lists and tables, with each expression replaced by its value."""
    if isinstance(value, list):
        return [_numbers(item, parser) for item in value]
    if isinstance(value, dict):
        return {key: _numbers(item, parser) for key, item in value.items()}
    return parser.constant(value) if isinstance(value, str) else value


def read_unknown(value: Any, parser: Parser) -> Unknown:
    table = entries.keyed(value if isinstance(value, dict) else {"guess": value}, ("guess", "min", "max"))
    if "guess" not in table:
        raise InputError("it needs a `guess`, which also sets its scale.")
    open_ends = {"min": -math.inf, "max": math.inf}
    read = open_ends | {
        key: parser.constant(entries.formula(item)) for key, item in table.items() if item != open_ends.get(key)
    }
    if not read["min"] < read["max"] or not read["min"] <= read["guess"] <= read["max"]:
        raise InputError(f"the guess, {read['guess']:g}, must lie between min {read['min']:g} and max {read['max']:g}.")
    return Unknown(read["guess"], read["min"], read["max"])

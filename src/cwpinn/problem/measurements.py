"""Read `[[data]]` and `reference`: columns of a table, each measuring a field or an expression of fields."""

from pathlib import Path
from typing import Any

import numpy as np
import sympy

from cwpinn.errors import InputError, suggest, within
from cwpinn.problem import entries
from cwpinn.problem.complexes import parts
from cwpinn.problem.jumps import pointwise
from cwpinn.problem.parser import Parser
from cwpinn.problem.statements import Measurement
from cwpinn.problem.symbols import Jet, free_names
from cwpinn.tables import read_table

Columns = dict[str, np.ndarray]
SOURCE_KEYS = ("file", "table", "columns", "source")
_SMALLEST_RELATIVE = 0.01  # of the column's RMS: a relative noise must not vanish where a value crosses zero


def locate(file: Any, folder: Path | None) -> Path:
    if folder is None:
        raise InputError("a stored problem holds its own data, and may not name a file.")
    return folder / entries.text(file)


def is_missing(entry: dict[str, Any], folder: Path | None) -> bool:
    try:
        return "file" in entry and not locate(entry["file"], folder).exists()
    except OSError:
        return True


def read_source(entry: dict[str, Any], folder: Path | None, **names: Any) -> Columns:
    if ("file" in entry) == ("table" in entry):
        raise InputError("it needs a `file` (or, in Python, a `table`), and not both.")
    if is_missing(entry, folder):
        hint = f" Source: {entry['source']}" if "source" in entry else " Paths are relative to the problem file."
        raise InputError(f"the file {locate(entry['file'], folder)} does not exist.{hint}")
    if isinstance(entry.get("table"), str):
        raise InputError("`table` takes arrays or a data frame. Give a path as `file`.")
    source = locate(entry["file"], folder) if "file" in entry else entry["table"]
    return read_table(source, entry.get("columns"), **names)


def read_measurements(
    entry: dict[str, Any], quantities: dict[str, sympy.Expr], parser: Parser, folder: Path | None
) -> tuple[list[Measurement], dict[str, Any]]:
    """The measured columns, and an equal entry that needs no file."""
    scope, noise = parser.scope, entry.get("noise", {})
    specifications = noise.values() if isinstance(noise, dict) else entries.listed(noise)
    extra = list(dict.fromkeys(one for one in specifications if _names_column(one)))
    columns = read_source(entry, folder, coordinates=scope.coordinates, quantities=list(quantities), extra=extra)
    names = [name for name in columns if name in quantities]
    if not names:
        raise InputError(f"no column measures anything. Name one of {', '.join(quantities)} in `columns`.")
    noises = _per_column(noise, names, entry.get("columns"))
    measurements = []
    for name in names:
        with within(f"column '{name}'"):
            measurements += _column(name, quantities[name], columns, noises.get(name), parser)
    return measurements, {"table": columns, "noise": noises}


def _per_column(noise: Any, names: list[str], listing: Any) -> dict[str, Any]:
    if isinstance(noise, list):
        if not isinstance(listing, list) or len(noise) != len(names):
            raise InputError(f"noise: give one value for each column by name, as in {{ {names[0]} = 0.1 }}.")
        return dict(zip(sorted(names, key=listing.index), noise, strict=True))
    if not isinstance(noise, dict):
        return dict.fromkeys(names, noise)
    for name in noise:
        if name not in names:
            raise InputError(f"noise: '{name}' is not a measured column. {suggest(name, names)}")
    return noise


def _column(name: str, quantity: sympy.Expr, columns: Columns, noise: Any, parser: Parser) -> list[Measurement]:
    scope = parser.scope
    kept = ~np.isnan(columns[name])
    if not kept.any():
        raise InputError("it holds no numbers.")
    values, needed = columns[name][kept], free_names(quantity, scope.fields)
    if missing := [one for one in scope.coordinates if one in needed and one not in columns]:
        raise InputError(f"it depends on {', '.join(missing)}, for which the table has no column.")
    points = {
        one: columns[one][kept] if one in columns else np.full(len(values), scope.domain.bounds[one][0])
        for one in scope.coordinates
    }
    with within("noise"):
        deviations = None if noise is None else _deviations(noise, values, columns, kept)
    re, im = (pointwise(part, scope.fields) for part in parts(quantity))
    if im == 0:
        if values.imag.any():
            raise InputError("it holds complex numbers. List the field under `complex`.")
        return [Measurement(name, re, points, values.real, deviations)]
    return [
        Measurement(f"{name}_re", re, points, values.real, deviations),
        Measurement(f"{name}_im", im, points, values.imag, deviations),
    ]


def _number(text: str) -> float | None:
    try:
        return float(text.strip().removesuffix("%"))
    except ValueError:
        return None


def _names_column(noise: Any) -> bool:
    return isinstance(noise, str) and _number(noise.replace(",", ".")) is None


def _deviations(noise: Any, values: np.ndarray, columns: Columns, kept: np.ndarray) -> np.ndarray:
    if _names_column(noise):
        deviations = columns[noise][kept].real
    elif (level := _number(entries.formula(noise))) is None:
        raise InputError(f"{entries.shown(noise)} is not a real number. A decimal is written with a point.")
    elif str(noise).strip().endswith("%"):
        sizes = np.abs(values)
        deviations = level / 100 * np.maximum(sizes, _SMALLEST_RELATIVE * np.sqrt(np.mean(sizes**2)))
    else:
        deviations = np.full(len(values), level)
    if not (np.isfinite(deviations) & (deviations > 0)).all():
        raise InputError("a standard deviation must be a positive number in every measured row.")
    return deviations


def measurable(parser: Parser) -> dict[str, sympy.Expr]:
    """What a column may measure: the fields, and the parameters that depend on fields or unknowns."""
    scope = parser.scope
    unknowns = [scope.values[name] for name in scope.names_of("an unknown")]
    fields = {name: scope.values[name] for name in scope.names_of("a field")}
    built = {name: value for (name, variables), value in scope.built.items() if not variables}
    return fields | {name: value for name, value in built.items() if value.has(Jet, *unknowns)}

"""Bring what Python callers pass, such as SymPy equations and data frames, to the form of a problem file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from cwpinn.errors import InputError, within
from cwpinn.problem import entries, limits
from cwpinn.problem.declarations import Entries, field_arguments

KEYS = (
    *("name", "fields", "complex", "domain", "time", "vary", "parameters", "equations", "conditions"),
    *("shapes", "region", "unknowns", "data", "exact", "reference", "training"),
)


def plain_entries(keys: Mapping[str, Any]) -> Entries:
    """The entries as a file would give them, with its keys in lower case."""
    given = entries.keyed({str(key): value for key, value in keys.items() if value is not None}, KEYS)
    names = entries.plain({key: given[key] for key in ("fields", "domain", "vary") if key in given}, {})
    for key in ("fields", "domain"):
        if not names.get(key):
            raise InputError(f"`{key}` is missing or empty. In a file, it must stand above the first [table].")
    for key, table in given.items():
        for stray in ("equations", "conditions") if isinstance(table, dict) else ():
            if isinstance(table.get(stray), list):
                raise InputError(f"`{stray}` stands under [{key}]. In a file, move it above the first [table].")
    for key in ("equations", "conditions", "data"):
        items = given.get(key, ())
        given[key] = list(items) if isinstance(items, list | tuple) else [items]
    for key in ("equations", "conditions"):
        given[key] = [_statement(item) for item in given[key]]
    given["data"] = [_source(item) for item in given["data"]]
    if "reference" in given:
        given["reference"] = _source(given["reference"])
    fields = field_arguments(names)
    for key, value in given.items():
        with within(key), limits.symbolic_work():
            given[key] = entries.plain(value, fields)
    for key in ("equations", "conditions"):
        given[key] = [" ".join(item) if _is_pair(item) else item for item in given[key]]
    return given


def _statement(item: Any) -> Any:
    """A SymPy expression means `= 0`, alone or paired with its place."""
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], sympy.Basic):
        return [_statement(item[0]), item[1]]
    return sympy.Eq(item, 0, evaluate=False) if isinstance(item, sympy.Expr) else item


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and all(isinstance(part, str) for part in item)


def _source(item: Any) -> Any:
    """A path or a table that stands alone, as an entry."""
    if isinstance(item, str | Path):
        return {"file": item}
    is_entry = isinstance(item, dict) and not all(
        np.iterable(one) and not isinstance(one, str) for one in item.values()
    )
    return item if is_entry or (isinstance(item, dict) and "table" in item) else {"table": item}

"""The solution on a grid: xarray, NetCDF and CSV."""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import SLACK, Points
from cwpinn.output.files import write
from cwpinn.output.views import Survey, checked
from cwpinn.problem.symbols import jet
from cwpinn.solution.solution import Solution
from cwpinn.tables import write_csv

if TYPE_CHECKING:
    import xarray

USUAL_NODES, MOST_NODES = 600_000, 3 * 10**7
SIDES = (1001, 201)  # nodes along each coordinate of a line, and at most along those of any other grid


def grid_axes(solution: Solution, given: Mapping[str, Any]) -> Points:
    """A row for each coordinate, or a number where the user gave one."""
    survey, domain = Survey(solution, {}), solution.problem.domain
    axes = checked(domain, given)
    free = [name for name in domain.names if name not in axes]
    room = USUAL_NODES / math.prod(row.size for row in axes.values())
    even = SIDES[0] if len(free) == 1 else min(SIDES[1], max(2, int(room ** (1 / max(len(free), 1)))))
    least = even if even < 11 else even - (even - 1) % 10  # so that the nodes are round numbers
    for name in free:
        follow = len(free) <= 2 or name == domain.time
        axes[name] = survey.side(name, least) if follow else np.linspace(*domain.bounds[name], least)
    if (nodes := math.prod(row.size for row in axes.values())) > MOST_NODES:
        raise InputError(f"the grid has {nodes:.3g} nodes, above the limit of {MOST_NODES:.0e}. Fix some coordinates.")
    return {name: axes[name] for name in domain.names}


def _on_grid(solution: Solution, axes: Points) -> tuple[Points, Points]:
    """Coordinates that broadcast, and the real fields, with one dimension for each of `axes` that is a row."""
    rows = {name: row for name, row in axes.items() if row.ndim}
    points = axes | dict(zip(rows, np.meshgrid(*rows.values(), indexing="ij", sparse=True), strict=True))
    fields = solution.problem.fields
    return points, dict(zip(fields, solution.values([jet(name) for name in fields], points), strict=True))


def to_xarray(solution: Solution, given: Mapping[str, Any]) -> "xarray.Dataset":
    import xarray

    axes, problem, result = grid_axes(solution, given), solution.problem, solution.result
    dimensions, variables = [name for name, row in axes.items() if row.ndim], {}
    for field, values in _on_grid(solution, axes)[1].items():
        ignored = tuple(k for k, name in enumerate(dimensions) if name not in problem.fields[field])
        estimate = result.get("estimated_error", {}).get(field)
        variables[field] = (
            [name for name in dimensions if name in problem.fields[field]],
            np.fmax.reduce(values, ignored),  # the same all along these, but for NaN outside the region
            {} if estimate is None else {"estimated_error": estimate},
        )
    found = {name: one for name, one in result.get("unknowns", {}).items() if one["value"] is not None}
    variables |= {n: ([], one["value"], {} if one["std"] is None else {"std": one["std"]}) for n, one in found.items()}
    about = {"title": problem.name, "equations": "\n".join(one.text for one in problem.equations)}
    return xarray.Dataset(variables, axes, about | {key: result[key] for key in ("status", "message") if key in result})


def write_netcdf(solution: Solution, path: Path, given: Mapping[str, Any]) -> list[Path]:
    return [write(path, functools.partial(to_xarray(solution, given).to_netcdf, engine="h5netcdf"))]


def write_table(solution: Solution, path: Path, given: Mapping[str, Any]) -> list[Path]:
    """A row for each node in the region."""
    points, fields = _on_grid(solution, grid_axes(solution, given))
    inside = solution.problem.domain.contains(points, slack=SLACK)
    table = {name: np.broadcast_to(array, inside.shape)[inside] for name, array in (points | fields).items()}

    def save(partial: Path) -> None:
        with partial.open("w", encoding="utf-8", newline="") as stream:
            write_csv(stream, table)

    return [write(path, save)]

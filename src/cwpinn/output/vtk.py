"""Files for ParaView: the cells of a grid that lie in the region, once for each step of a series."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cwpinn.errors import InputError
from cwpinn.geometry import SLACK, Domain, Points
from cwpinn.output.files import write, write_bytes
from cwpinn.output.grids import grid_axes
from cwpinn.output.views import Survey, checked
from cwpinn.solution.solution import Solution

STEPS, MOST_STEPS = 21, 101
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]  # in VTK's order
CELLS: dict[int, tuple[str, list[Any]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", SQUARE),
    3: ("hexahedron", [(*corner, z) for z in (0, 1) for corner in SQUARE]),
}


def write_vtk(solution: Solution, path: Path, given: Mapping[str, Any]) -> list[Path]:
    """A series runs over time, or else a varied parameter. `path` holds its last step, and a .pvd lists them all."""
    import meshio

    survey, domain = Survey(solution, {}), solution.problem.domain
    chosen = checked(domain, given)
    free = [name for name in survey.order if name not in chosen or chosen[name].ndim]
    space = [name for name in free if name in domain.space][:3] or free[:1]
    if not space:
        raise InputError("a VTK file needs a coordinate that is not fixed.")
    series = next((name for name in free if name not in (*domain.space, *space)), None)
    if rows := [name for name in free if name in chosen and name not in (*space, series)]:
        raise InputError(f"a VTK file has three axes and one series, so {rows[0]} must be one number.")
    held = {name: np.asarray(value) for name, value in survey.anchor.items() if name not in space} | chosen
    if series and series not in chosen:
        held[series] = np.array(survey.levels(series, len(survey.side(series, STEPS, MOST_STEPS))))
    axes = grid_axes(solution, held)
    points = axes | ({series: axes[series][0]} if series else {})
    nodes, cells = _mesh(domain, space, points)
    positions = np.pad(np.column_stack(list(nodes.values())), [(0, 0), (0, 3 - len(space))])

    def step(target: Path, /, **level: float) -> Path:
        values = solution(**points | nodes | level)
        mesh = meshio.Mesh(positions, cells, {name: values[name] for name in solution.problem.fields})
        # Compressing makes a file a third the size and the export three times as slow, which only a series repays.
        return write(target, functools.partial(mesh.write, file_format="vtu", compression="zlib" if series else None))

    if not series:
        return [step(path)]
    root, steps = ElementTree.Element("VTKFile", type="Collection", version="0.1"), []
    collection = ElementTree.SubElement(root, "Collection")
    for number, level in enumerate(axes[series].tolist()):
        steps.append(step(path.with_stem(f"{path.stem}_{number:03}"), **{series: level}))
        ElementTree.SubElement(collection, "DataSet", timestep=repr(level), file=steps[-1].name)
    index = write_bytes(path.with_suffix(".pvd"), ElementTree.tostring(root, "utf-8", xml_declaration=True))
    return [write_bytes(path, steps[-1].read_bytes()), index, *steps]


def _mesh(domain: Domain, space: list[str], axes: Points) -> tuple[Points, dict[str, np.ndarray]]:
    """The nodes [N] and, by kind, the cells [C, corners] that have every corner in the region."""
    grid = np.meshgrid(*(axes[name] for name in space), indexing="ij")
    nodes = {name: array.reshape(-1) for name, array in zip(space, grid, strict=True)}
    kind, corners = CELLS[len(space)]
    numbers = np.arange(grid[0].size).reshape(grid[0].shape)
    cells = np.stack([numbers[tuple(slice(k, k - 1 or None) for k in one)].reshape(-1) for one in corners], axis=1)
    cells = cells[domain.contains(axes | nodes, slack=SLACK)[cells].all(axis=1)]
    if not cells.size:
        raise InputError("no cell of the grid lies in the region. Give finer rows of coordinates.")
    used, renumbered = np.unique(cells, return_inverse=True)
    return {name: row[used] for name, row in nodes.items()}, {kind: renumbered.reshape(cells.shape)}

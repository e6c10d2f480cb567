"""Shapes from their tables in a problem file, checked."""

import keyword
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cwpinn.errors import InputError, suggest
from cwpinn.geometry.cells import normals
from cwpinn.geometry.mesh import read_mesh, require_closed
from cwpinn.geometry.planar import cross
from cwpinn.geometry.shapes import Ball, Box, Polytope, Shape

KEYS = ("box", "center", "radius", "polygon", "mesh")


def read_shape(name: str, table: Any, domain: Box) -> tuple[Shape, dict[str, Any]]:
    """The shape, and a table of plain lists that gives it again."""
    if name in ("domain", "boundary") or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError("this name is reserved, or is not a single word. Choose another.")
    keys = set(table) if isinstance(table, Mapping) else set()
    for key in sorted(keys - set(KEYS)):
        raise InputError(f"unknown key '{key}'. {suggest(key, KEYS)}")
    d = len(domain.lower)
    if keys == {"box"}:
        corners = table["box"]
        if d == 1 and isinstance(corners, list | tuple):
            corners = [np.ravel(corner) for corner in corners]
        corners = _numbers(corners, (2, d), f"box must be [lower, upper], two corners of {d} coordinates each")
        if not (corners[0] < corners[1]).all():
            raise InputError("box must be [lower, upper], with the first corner below the second in every coordinate.")
        return Box(*_snapped(corners, domain, 1e-12)), {"box": corners.tolist()}
    if keys == {"center", "radius"}:
        center = [table["center"]] if np.isscalar(table["center"]) else table["center"]
        center = _numbers(center, (d,), f"center must have {d} coordinates, one for each of space")
        radius = float(_numbers(table["radius"], (), "radius must be one number"))
        if radius <= 0:
            raise InputError(f"radius must be positive, not {radius:g}.")
        ball = Ball(center, radius)
        return ball if d > 1 else Box(ball.lower, ball.upper), {"center": center.tolist(), "radius": radius}
    if keys == {"polygon"}:
        if d != 2:
            raise InputError(f"a polygon needs two space coordinates, but the domain has {d}.")
        vertices = _numbers(table["polygon"], (-1, 2), "polygon must be a list of [x, y] vertices")
        return _polygon(vertices, domain), {"polygon": vertices.tolist()}
    if keys == {"mesh"}:
        if d not in (2, 3):
            raise InputError(f"a mesh needs two or three space coordinates, but the domain has {d}.")
        stored = read_mesh(Path(table["mesh"]), d) if isinstance(table["mesh"], str | Path) else table["mesh"]
        return _mesh(stored, domain), {"mesh": stored}
    raise InputError("a shape is one of { box }, { center, radius }, { polygon } and { mesh }.")


def _numbers(value: Any, shape: tuple[int, ...], rule: str) -> np.ndarray:
    """`value` as a finite array of `shape`, in which -1 is any length."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{rule}.") from None
    if array.ndim != len(shape) or any(want not in (-1, have) for want, have in zip(shape, array.shape, strict=True)):
        raise InputError(f"{rule}.")
    if not np.isfinite(array).all():
        raise InputError(f"{rule}, and every number must be finite.")
    return array


def _snapped(points: np.ndarray, domain: Box, tolerance: float) -> np.ndarray:
    """Put `points` [N, d] that miss a face of the domain only by rounding on it."""
    for face in (domain.lower, domain.upper):
        points = np.where(np.abs(points - face) <= tolerance * (domain.upper - domain.lower), face, points)
    return points


def _polygon(vertices: np.ndarray, domain: Box) -> Polytope:
    scale = domain.upper - domain.lower
    vertices = _snapped(vertices, domain, 1e-12)
    vertices = vertices[np.abs((vertices - np.roll(vertices, 1, axis=0)) / scale).max(axis=1) > 1e-12]
    facets = np.stack([vertices, np.roll(vertices, -1, axis=0)], axis=1)
    start, edge = (vertices - domain.lower) / scale, (facets[:, 1] - facets[:, 0]) / scale
    for i in range(len(vertices) - 2):
        others = slice(i + 2, len(vertices) - (i == 0))
        meeting = np.stack(cross(start[i], edge[i], start[others], edge[others]))
        for j in np.flatnonzero((np.abs(meeting - 0.5) <= 0.5).all(axis=0)):
            first, second = (f"{a.tolist()} to {b.tolist()}" for a, b in (facets[i], facets[others][j]))
            raise InputError(f"the polygon crosses itself: edge {first} meets {second}. List the vertices in order.")
    if len(vertices) < 3 or abs(np.linalg.det(np.stack([start - start[0], edge], axis=1)).sum()) < 1e-15:
        raise InputError("the polygon has no area. It needs three or more vertices that are not in line.")
    return Polytope(facets)


def _mesh(stored: Any, domain: Box) -> Polytope:
    d, rule = len(domain.lower), "mesh must be the path of a file, or the points, facets and groups of a saved mesh"
    if not isinstance(stored, Mapping) or not isinstance(stored.get("groups"), Mapping):
        raise InputError(f"{rule}.")

    def indices(value: Any, shape: tuple[int, ...], count: int) -> np.ndarray:
        array = _numbers(value, shape, rule)
        if not np.isin(array, np.arange(count)).all():
            raise InputError(f"{rule}; this one refers to entries that it lacks.")
        return array.astype(int)

    points = _snapped(_numbers(stored.get("points"), (-1, d), rule), domain, 2e-7)  # STL has single precision
    corners = indices(stored.get("facets"), (-1, d), len(points))
    require_closed(corners)
    facets = points[corners]
    proper = np.linalg.norm(normals((facets[:, 1:] - facets[:, :1]) / (domain.upper - domain.lower)), axis=1) > 1e-15
    if not proper.any() or np.linalg.matrix_rank((points - points[0]) / (domain.upper - domain.lower)) < d:
        raise InputError("the mesh encloses nothing at the scale of the domain. Check its units.")
    groups = {
        name: np.isin(np.arange(len(facets)), indices(members, (-1,), len(facets)))[proper]
        for name, members in stored["groups"].items()
    }
    return Polytope(facets[proper], is_mesh=True, groups=groups)

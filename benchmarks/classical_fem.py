"""The classical side of classical.py. Each job climbs a ladder of refinements, to the first that is accurate enough."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
import skfem
from scipy.optimize import least_squares
from skfem.models import laplace, mass

Formula = Callable[[np.ndarray], np.ndarray]  # of points [dimensions, ...]
MOST_NODES = 7 * 10**7  # of a tensor grid, which then takes about 3 GiB


def _climb(rung: Callable[[int], dict], sizes: Iterable[int], enough: Callable[[dict], bool]) -> dict:
    for size in sizes:
        began = time.perf_counter()
        if enough(found := rung(size)):
            break
    return found | {"last_seconds": time.perf_counter() - began, "status": "met" if enough(found) else "not met"}


def _load(basis: skfem.Basis, source: Formula) -> np.ndarray:
    return skfem.LinearForm(lambda v, w: source(w.x) * v).assemble(basis)


def _error(basis: skfem.Basis, u: np.ndarray, exact: Formula) -> float:
    truth = exact(np.asarray(basis.global_coordinates()))
    return float(np.sqrt(np.sum(basis.dx * (basis.interpolate(u) - truth) ** 2) / np.sum(basis.dx * truth**2)))


def disk(tolerance: float) -> dict:
    """problems/disk_source.toml"""

    def exact(p: np.ndarray) -> np.ndarray:
        x, y = p
        return (1 - x**2 - y**2) * np.exp(x) * np.cos(3 * y)

    def source(p: np.ndarray) -> np.ndarray:
        x, y = p
        return 8 * exact(p) + 4 * np.exp(x) * ((1 + x) * np.cos(3 * y) - 3 * y * np.sin(3 * y))

    def rung(refinements: int) -> dict:
        basis = skfem.Basis(skfem.MeshTri2.init_circle(refinements), skfem.ElementTriP4(), intorder=10)
        u = skfem.solve(*skfem.condense(laplace.assemble(basis), _load(basis, source), D=basis.get_dofs()))
        return {"method": f"quartic triangles with curved edges, {len(u):,} nodes", "error": _error(basis, u, exact)}

    return _climb(rung, range(1, 7), lambda found: found["error"] <= tolerance)


def inverse(file: str, best: list[float], deviations: list[float]) -> dict:
    """classical.py's INVERSE. It is accurate enough within a fifth of a deviation of the `best` fit, as cwpinn is."""
    *places, measured = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)

    def modes(p: np.ndarray, first: float, second: float) -> np.ndarray:
        x, y = np.pi * p
        return first * np.sin(x) * np.sin(y) + second * np.sin(2 * x) * np.sin(3 * y)

    def rung(cells: int) -> dict:
        edges = np.linspace(0, 1, cells + 1)
        basis = skfem.Basis(skfem.MeshTri.init_tensor(edges, edges), skfem.ElementTriP4(), intorder=10)
        free, u = basis.complement_dofs(basis.get_dofs()), basis.zeros()
        matrices = [form.assemble(basis)[free][:, free].tocsc() for form in (laplace, mass)]
        load, probes = _load(basis, lambda p: modes(p, 30, 70))[free], basis.probes(np.array(places)).tocsc()[:, free]

        @functools.lru_cache(1)
        def solved(k: float, c: float) -> tuple[np.ndarray, np.ndarray]:
            """The field, and from the same factorisation its derivatives by the constants."""
            factors = scipy.sparse.linalg.splu(k * matrices[0] + c * matrices[1])
            field = factors.solve(load)
            return field, -factors.solve(np.column_stack([matrix @ field for matrix in matrices]))

        fit = least_squares(
            lambda p: probes @ solved(*p)[0] - measured, [1, 5], lambda p: probes @ solved(*p)[1], (0, np.inf)
        )
        u[free] = solved(*fit.x)[0]
        error = _error(basis, u, lambda p: modes(p, 30 / (np.pi**2 + 20), 70 / (6.5 * np.pi**2 + 20)))
        method = f"quartic triangles, {len(u):,} nodes, in SciPy's least squares"
        return {"method": method, "error": error, "constants": fit.x.tolist()}

    def enough(found: dict) -> bool:
        return bool(np.all(np.abs(np.subtract(found["constants"], best)) <= np.multiply(deviations, 0.2)))

    return _climb(rung, (2, 4, 8, 16, 32), enough)


def _hill(square: np.ndarray) -> np.ndarray:
    """The solution of classical.py's cubes, from the square of the distance to the origin."""
    return 1 / (1 + square)


def _hill_source(square: np.ndarray, dimensions: int) -> np.ndarray:
    return (2 * dimensions - 8 * square * (u := _hill(square))) * u * u


def cube(dimensions: int, tolerance: float) -> dict:
    """With the highest order that scikit-fem has for nodal elements."""
    kind, element, degree, name = {
        2: (skfem.MeshTri, skfem.ElementTriP4(), 4, "quartic triangles"),
        3: (skfem.MeshHex, skfem.ElementHex2(), 2, "triquadratic bricks"),
    }[dimensions]

    def exact(p: np.ndarray) -> np.ndarray:
        return _hill(np.sum(p**2, axis=0))

    def rung(cells: int) -> dict:
        mesh = kind.init_tensor(*[np.linspace(0, 1, cells + 1)] * dimensions)
        basis = skfem.Basis(mesh, element, intorder=2 * degree + 2)
        load = _load(basis, lambda p: _hill_source(np.sum(p**2, axis=0), dimensions))
        u = skfem.solve(*skfem.condense(laplace.assemble(basis), load, exact(basis.doflocs), D=basis.get_dofs()))
        return {"method": f"{name}, {len(u):,} nodes", "error": _error(basis, u, exact)}

    return _climb(rung, (1, 2, 3, 4, 6, 8, 12, 16), lambda found: found["error"] <= tolerance)


def tensor(dimensions: int, tolerance: float) -> dict:
    """One element of high degree along each axis, solved by diagonalising its one-dimensional matrices.

    That needs a box, and an operator that is a sum of one-dimensional ones. The source and the boundary values are
    arbitrary. The cost grows as (degree + 1)^dimensions.
    """
    points = np.random.default_rng(0).random((dimensions, 2000))

    def rung(degree: int) -> dict:
        nodes = (1 - np.cos(np.pi * np.arange(degree + 1) / degree)) / 2
        line = skfem.Basis(skfem.MeshLine(), skfem.ElementLinePp(degree))
        to_nodal = np.linalg.inv(_shape_functions(degree, nodes))
        stiffness, masses = ((to_nodal.T @ form.assemble(line).toarray() @ to_nodal)[1:-1] for form in (laplace, mass))
        values, vectors = scipy.linalg.eigh(stiffness[:, 1:-1], masses[:, 1:-1])

        def along(array: np.ndarray, matrix: np.ndarray) -> np.ndarray:
            """Apply to the first axis, which becomes the last."""
            return np.tensordot(array, matrix, (0, 1))

        square, inside = functools.reduce(np.add.outer, [nodes**2] * dimensions), (slice(1, -1),) * dimensions
        u, right = _hill(square), _hill_source(square, dimensions)
        u[inside] = 0
        lift = u
        for _ in range(dimensions):
            right = along(right, vectors.T @ masses) - along(lift, vectors.T @ stiffness)
            lift = along(lift, vectors.T @ masses)
        weights = right / functools.reduce(np.add.outer, [values] * dimensions)
        u[inside] = functools.reduce(along, [vectors] * dimensions, weights)

        found = _interpolated(u, [_shape_functions(degree, row) @ to_nodal for row in points])
        truth = _hill(np.sum(points**2, axis=0))
        error = float(np.linalg.norm(found - truth) / np.linalg.norm(truth))
        return {"method": f"tensor product of degree {degree}, {u.size:,} nodes", "error": error}

    degrees = itertools.takewhile(lambda degree: (degree + 1) ** dimensions <= MOST_NODES, itertools.count(3))
    return _climb(rung, degrees, lambda found: found["error"] <= tolerance)


def _shape_functions(degree: int, x: np.ndarray) -> np.ndarray:
    """[points, degree + 1]"""
    element = skfem.ElementLinePp(degree)  # a new one, since it remembers its last points
    return np.column_stack([element.lbasis(x[None], k)[0] for k in range(degree + 1)])


def _interpolated(u: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """[points] from the nodal values, and the nodal functions [points, nodes] of each axis."""
    first, second = (
        functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), half)
        for half in (factors[: u.ndim // 2], factors[u.ndim // 2 :])
    )
    return np.sum(first @ u.reshape(first.shape[1], -1) * second, axis=1)

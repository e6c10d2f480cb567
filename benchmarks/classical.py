"""cwpinn beside scikit-fem on a forward problem, an inverse one, and Poisson's equation in 2 to 10 dimensions."""

import sys
import tempfile
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import print_table
from measuring import PROBLEMS, Log, call, cores, parser_with_parts, shown, write_columns
from scipy.optimize import curve_fit

TOLERANCE, TIGHT_TOLERANCE = 1e-4, 1e-6
TRUTH, NOISE, SENSORS = (0.5, 20), 0.01, 200
INVERSE = {
    "fields": ["u"],
    "domain": {"x": [0, 1], "y": [0, 1]},
    "parameters": {"first": "30*sin(pi*x)*sin(pi*y)", "second": "70*sin(2*pi*x)*sin(3*pi*y)"},
    "equations": ["-k*laplace(u) + c*u = first + second"],
    "conditions": ["u = 0 on boundary"],
    "unknowns": {"k": {"guess": 1, "min": 0}, "c": {"guess": 5, "min": 0}},
    "exact": {"u": "first/(pi^2 + 20) + second/(6.5*pi^2 + 20)"},
}

Runs = Iterator[tuple[str, dict]]  # the solver, and what it gave


def forward() -> Runs:
    yield "scikit-fem", call("classical_fem.disk", TIGHT_TOLERANCE)
    entries = tomllib.loads((PROBLEMS / "disk_source.toml").read_text())
    yield "cwpinn", call("classical_cwpinn.solve", entries, TIGHT_TOLERANCE)


def closed_form(points: np.ndarray, k: float, c: float) -> np.ndarray:
    """INVERSE's solution at points [2, N]."""
    x, y = np.pi * points
    modes = ((30, 1, 1), (70, 2, 3))
    return sum(a * np.sin(m * x) * np.sin(n * y) / (k * np.pi**2 * (m**2 + n**2) + c) for a, m, n in modes)


def inverse() -> Runs:
    """No solver can beat the noise, so the mark is the fit of the closed form to the same data."""
    rng = np.random.default_rng(0)
    points = rng.random((2, SENSORS))
    measured = rng.normal(closed_form(points, *TRUTH), NOISE)
    best, covariance = curve_fit(closed_form, points, measured, TRUTH)
    mark = {"best": best.tolist(), "deviations": np.sqrt(covariance.diagonal()).tolist()}
    with tempfile.TemporaryDirectory() as folder:
        write_columns(file := Path(folder, "sensors.csv"), x=points[0], y=points[1], u=measured)
        yield "scikit-fem", call("classical_fem.inverse", file, *mark.values()) | mark
        yield "cwpinn", call("classical_cwpinn.solve", INVERSE | {"data": [{"file": file}]}, TOLERANCE) | mark


def cube(dimensions: int) -> Runs:
    """The solution is no sum or product of one-dimensional terms. scikit-fem has meshes of up to three dimensions."""
    names = [f"x{k + 1}" for k in range(dimensions)]
    entries = {
        "fields": ["u"],
        "domain": dict.fromkeys(names, (0, 1)),
        "parameters": {"s": " + ".join(f"{name}^2" for name in names), "U": "1/(1 + s)"},
        "equations": [f"-laplace(u) = ({2 * dimensions} - 8*s*U)*U^2"],
        "conditions": ["u = U on boundary"],
        "exact": {"u": "U"},
    }
    if dimensions <= 3:
        yield "scikit-fem", call("classical_fem.cube", dimensions, TOLERANCE)
    yield "tensor product", call("classical_fem.tensor", dimensions, TOLERANCE)
    yield "cwpinn", call("classical_cwpinn.solve", entries, TOLERANCE)


PARTS = {"forward": forward, "inverse": inverse} | {f"cube-{d}d": partial(cube, d) for d in (2, 3, 5, 10)}


def report(records: list[dict]) -> None:
    print(f"On {cores(records)}, to a relative L2 error of {TOLERANCE:g}, or {TIGHT_TOLERANCE:g} for `forward`.")
    print("A classical time covers the whole ladder, which the exact solution stops. cwpinn stops by its own estimate.")
    rows = [
        [one["part"], one["solver"], one["method"], f"{one['error']:.1e}", one["status"]]
        + [shown(one.get(key), ".3g") for key in ("wall_seconds", "seconds", "last_seconds")]
        + [f"{one['peak_gib']:.1f}"]
        for part in PARTS
        for one in records
        if one["part"] == part
    ]
    costs = ["Whole process, s", "Without imports, s", "Last rung, s", "Peak GiB"]
    print_table(["Problem", "Solver", "How", "Error", "Status", *costs], rows)
    if fits := [one for one in records if one["part"] == "inverse"]:
        constants = {one["solver"]: one["constants"] for one in fits} | {"The closed form": fits[0]["best"]}
        constants |= {"Its standard deviation": fits[0]["deviations"], "The truth": TRUTH}
        print_table(["Fit", "k", "c"], [[name, *(f"{v:.4f}" for v in values)] for name, values in constants.items()])


def main() -> None:
    log = Log("classical", "part", "solver")
    for part in parser_with_parts(__doc__, PARTS).parse_args().only:
        for solver, found in PARTS[part]():
            log.add({"part": part, "solver": solver} | found)
    if not log.latest():
        sys.exit(f"There are no results in {log.path} yet.")
    report(log.latest())


if __name__ == "__main__":
    main()

"""Whole runs of the default solver, against known answers."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import cwpinn

FURTHER = Path(__file__).parents[2] / "benchmarks/problems"


def bundled(name):
    path = files("cwpinn.examples") / f"{name}.toml"
    return cwpinn.load_problem(str(path) if path.is_file() else FURTHER / f"{name}.toml")


@pytest.mark.parametrize(
    "name",
    [
        "clamped_beam",
        "logistic_growth",
        "steel_slab",
        "two_layer_wall",
        "nonlocal_heat",
        "l_shape",
        "fin",
        "boundary_layer",
        "delay",
        "volterra",
        "hot_edge",
        "quenched_rod",
        "inclusion",
        "sir",
        "robertson",
    ],
)
def test_a_converged_run_is_within_its_tolerance(name):
    solution = cwpinn.solve(bundled(name))
    assert solution.status == "converged"
    assert solution.error and all(error["rel_l2"] < 2e-4 for error in solution.error.values())


def test_an_eigenvalue_is_found_to_the_tolerance():
    solution = cwpinn.solve(bundled("square_well"), tolerance=1e-7)
    assert solution.unknowns["E"]["value"] == pytest.approx(np.pi**2 / 2, rel=2e-7)


def test_many_periods_are_marched_through_and_the_windows_join():
    solution = cwpinn.solve(bundled("long_oscillation").with_entries({"domain.t": [0, 3]}), tolerance=1e-5)
    assert solution.status == "converged" and len(solution.pieces) > 1
    assert solution.error["x"]["rel_l2"] < 2e-5
    joint = solution.pieces[0].domain.bounds["t"][1]
    assert np.ptp(solution.evaluate("x_t", t=[joint - 1e-12, joint + 1e-12])) < 1e-5 * 0.01 * 10 * np.pi


def rescaled(length, size):
    return cwpinn.Problem(
        fields=["T", "q"],
        domain={"z": (0, 2 * length)},
        parameters={"L": length, "A": size, "s": "z/L"},
        equations=["q = -L*T_z*(1 + (T/A)^2)/A^2", "L*A*q_z = 2*sin(s)^3 - 2*sin(s)*cos(s)^2 + sin(s) - sin(s)^3"],
        conditions=["T = 0 at z = 0", "q = -cos(2)*(1 + sin(2)^2)/A at z = 2*L"],
        exact={"T": "A*sin(s)", "q": "-cos(s)*(1 + sin(s)^2)/A"},
    )


@pytest.mark.parametrize(("length", "size"), [(1e-6, 1e6), (1e6, 1e-6), (1e6, 1e6)])
def test_units_change_neither_the_effort_nor_the_error(length, size):
    plain, scaled = (cwpinn.solve(rescaled(*units), tolerance=1e-6) for units in ((1, 1), (length, size)))
    assert scaled.status == "converged" and abs(scaled.result["steps"] - plain.result["steps"]) <= 6
    assert max(error["rel_l2"] for error in scaled.error.values()) < 2e-6


def test_the_seed_alone_decides_a_run_and_the_known_answer_does_not_steer_it():
    problem = bundled("logistic_growth")
    first, lied_to, other = (
        cwpinn.solve(one, seed=seed)(t=np.linspace(0, 20, 50))["N"]
        for one, seed in ((problem, 3), (problem.with_entries({"exact.N": "1 + t"}), 3), (problem, 4))
    )
    assert np.array_equal(first, lied_to) and not np.array_equal(first, other)


def test_a_time_limit_ends_a_run_with_advice():
    solution = cwpinn.solve(bundled("burgers"), tolerance=1e-13, time_limit=1e-3)
    assert solution.status == "not_converged" and "time limit" in solution.result["message"]


def test_a_run_too_large_for_the_memory_is_refused_before_it_starts():
    training = {"optimizer": "gauss-newton", "layers": [2000, 2000], "points": 10**7}
    with pytest.raises(cwpinn.InputError, match="GiB"):
        cwpinn.solve(bundled("burgers").with_entries({"training": training}))


def test_importing_and_solving_change_no_global_jax_setting():
    program = """
import jax
before = dict(jax.config.values)
import cwpinn
cwpinn.solve(cwpinn.Problem(fields=["u"], domain={"t": (0, 1)}, equations=["u_t = u"], conditions=["u = 1 at t = 0"]))
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    subprocess.run([sys.executable, "-c", program], check=True)

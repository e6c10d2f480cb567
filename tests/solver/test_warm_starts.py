"""Starting from a nearby solution, and sweeps. The truth is a closed form."""

import numpy as np
import pandas
import pytest
from typer.testing import CliRunner

import cwpinn
from cwpinn.cli import app

FILE = """
fields = ["u"]
domain = { x = [0, "L"] }
parameters = { k = 2, L = 1, wall = 1 }
equations = ["u_xx = k^2*u"]
conditions = ["u = wall at x = 0", "u_x = 0 at x = L"]
"""
SPRING = {
    "fields": ["u"],
    "domain": {"t": [0, 40]},
    "parameters": {"w": 2},
    "equations": ["u_tt + w^2*u = 0"],
    "conditions": ["u = 1 at t = 0", "u_t = 0 at t = 0"],
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("cwpinn.cli.sweeping.keep_compilations", lambda: None)
    (path := tmp_path / "fin.toml").write_text(FILE)
    return path


def assert_fin(solution, k=2, L=1, wall=1):
    x = np.linspace(0, L, 50)
    assert solution.status == "converged"
    assert solution(x=x)["u"] == pytest.approx(wall * np.cosh(k * (L - x)) / np.cosh(k * L), abs=1e-6 * wall)


@pytest.mark.parametrize("change", [{"k": 2.1}, {"L": 1.05}, {"wall": 1.3}])
def test_a_warm_start_solves_the_new_problem_in_fewer_steps(file, change):
    earlier = cwpinn.solve(cwpinn.load_problem(file), tolerance=1e-7)
    problem = cwpinn.load_problem(file, {f"parameters.{name}": value for name, value in change.items()})
    warm = cwpinn.solve(problem, tolerance=1e-7, start=earlier)
    assert_fin(warm, **change)
    assert warm.result["plan"]["start"] == "warm"
    assert warm.result["steps"] < earlier.result["steps"]


def test_a_start_with_another_network_is_set_aside(file):
    earlier = cwpinn.solve(cwpinn.load_problem(file, {"training.layers": [5]}))
    solution = cwpinn.solve(cwpinn.load_problem(file), tolerance=1e-7, start=earlier)
    assert_fin(solution)
    assert solution.result["plan"]["start"].startswith("cold")


def test_stated_layers_win_over_a_wider_start(file):
    earlier = cwpinn.solve(cwpinn.load_problem(file, {"training.layers": [13]}))
    problem = cwpinn.load_problem(file, {"training.layers": [10], "training.grow": False})
    assert cwpinn.solve(problem, start=earlier).result["plan"]["layers"].startswith("u: 10 tanh")


def test_a_start_with_other_fields_is_refused(file):
    earlier = cwpinn.solve(cwpinn.load_problem(file))
    with pytest.raises(cwpinn.InputError, match="same fields"):
        cwpinn.solve(cwpinn.Problem(**SPRING), start=earlier)


def test_a_sweep_keeps_its_windows_and_takes_fewer_steps():
    values, t = [2, 2.002, 2.004, 2.006], np.linspace(0, 40, 200)
    solutions = list(cwpinn.sweep(cwpinn.Problem(**SPRING), "w", values, tolerance=1e-3))
    for w, solution in zip(values, solutions, strict=True):
        assert solution(t=t)["u"] == pytest.approx(np.cos(w * t), abs=5e-3)
    assert len(solutions[-1].pieces) == len(solutions[0].pieces) > 1
    assert 2 * solutions[-1].result["steps"] < solutions[0].result["steps"]


@pytest.mark.parametrize(("name", "values"), [("kk", [1]), ("k", [1, "1 +"]), ("k", [])])
def test_a_bad_sweep_is_refused_before_any_run(file, name, values):
    with pytest.raises(cwpinn.InputError):
        cwpinn.sweep(cwpinn.load_problem(file), name, values)


def test_the_sweep_command_saves_each_run_and_a_summary(file):
    out = file.parent / "out"
    command = ["sweep", str(file), "k=1:2:3", "--out", str(out), "--tolerance", "1e-7"]
    assert CliRunner().invoke(app, command).exit_code == 0
    table = pandas.read_csv(out / "sweep.csv")
    assert table["k"].tolist() == [1, 1.5, 2]
    for k, folder in zip(table["k"], table["run folder"], strict=True):
        assert_fin(cwpinn.load(out / f"{folder:g}"), k=k)
    assert CliRunner().invoke(app, command).exit_code == 2
    assert CliRunner().invoke(app, [*command, "--resume"]).exit_code == 0
    assert pandas.read_csv(out / "sweep.csv")["step count"].tolist() == table["step count"].tolist()

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import cwpinn
from cwpinn import InputError

EXAMPLES = Path(cwpinn.__file__).parent / "examples"


def heat(**training):
    return cwpinn.Problem(
        fields=["u"],
        domain={"x": (0, 1), "t": (0, 1)},
        equations=["u_t = 0.1*u_xx"],
        conditions=["u = sin(pi*x) at t = 0", "u = 0 at x = 0", "u_x + u = 0 at x = 1"],
        training={"layers": [6], "points": 64, "boundary_points": 16} | training,
    )


def assert_same_end(one, other):
    np.testing.assert_equal([piece.theta for piece in one.pieces], [piece.theta for piece in other.pieces])
    np.testing.assert_equal([one.points, one.weights], [other.points, other.weights])
    assert set(one.history["loss"]) == set(other.history["loss"])
    assert (one.status, one.estimated_error) == (other.status, other.estimated_error)


def interrupted(problem, folder, when, **options):
    stop = threading.Event()
    solution = cwpinn.solve(problem, out=folder, stop=stop, progress=lambda r: when(r) and stop.set(), **options)
    assert solution.status == "interrupted"
    return solution


@pytest.mark.parametrize(
    "training",
    [{"optimizer": "gauss-newton", "steps": 20}, {"optimizer": "adam", "steps": 150, "precision": "float32"}],
    ids=lambda training: training["optimizer"],
)
def test_a_run_that_dies_anywhere_ends_where_an_unbroken_one_does(training, tmp_path, monkeypatch):
    """The folder is copied before each rename in it, which is all that a kill can leave."""
    problem, remains, replace = heat(**training), [], os.replace

    def copy_then_replace(source, target):
        remains.append(shutil.copytree(tmp_path / "run", tmp_path / str(len(remains))))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr("cwpinn.solver.solve.CHECKPOINT_EVERY", -1)
        patch.setattr("os.replace", copy_then_replace)
        unbroken = cwpinn.solve(problem, out=tmp_path / "run")
    assert len(remains) >= 6
    chosen = [0, 1, 4, -3, -1] if training["optimizer"] == "gauss-newton" else [4]
    for folder in (remains[number] for number in chosen):
        assert_same_end(cwpinn.solve(problem, out=folder, resume=True), unbroken)
        assert sorted(path.name for path in folder.iterdir()) == ["result.json", "solution.npz"]


def test_fixed_steps_in_windows_survive_an_interruption(tmp_path):
    problem = heat(steps=12, windows=2)
    interrupted(problem, tmp_path, lambda report: report.step >= 3)
    interrupted(problem, tmp_path, lambda report: report.step >= 9, resume=True)
    assert_same_end(cwpinn.solve(problem, out=tmp_path, resume=True), cwpinn.solve(problem))


def test_a_marching_run_resumes_and_goes_on_to_a_tighter_tolerance(tmp_path):
    problem, t = cwpinn.load_problem(EXAMPLES / "logistic_growth.toml"), np.linspace(0, 20, 201)
    exact = 5000 / (1 + 999 * np.exp(-t))
    part = interrupted(problem, tmp_path, lambda report: report.window and report.window[0] > 0, tolerance=1e-2)
    rough = cwpinn.solve(problem, out=tmp_path, resume=True, tolerance=1e-2)
    assert rough.status == "converged" and rough.result["steps"] > part.result["steps"]
    assert_same_end(cwpinn.solve(problem, out=tmp_path, resume=True, tolerance=1e-2), rough)

    tolerance = rough.estimated_error["N"] / 5
    fine = cwpinn.solve(problem, out=tmp_path, resume=True, tolerance=tolerance)
    assert fine.status == "converged"
    np.testing.assert_equal(fine.history["loss"][: len(rough.history["loss"])], rough.history["loss"])
    assert np.linalg.norm(cwpinn.load(tmp_path)(t=t)["N"] - exact) < 3 * tolerance * np.linalg.norm(exact)


def test_only_the_same_run_is_resumed(tmp_path):
    problem = heat(steps=3, eta=0.1, power=1)
    cwpinn.solve(problem, out=tmp_path)
    before = (tmp_path / "solution.npz").read_bytes()
    for changes, seed, message in [
        ({"equations": ["u_t = u_xx"]}, 0, "differs in equations"),
        ({"training.eta": 0.2}, 0, "differs in training.eta"),
        ({"training.steps": None}, 0, "differs in training.steps"),
        ({"training.steps": 2}, 0, "has taken 3 steps"),
        ({}, 1, "--seed 0"),
    ]:
        with pytest.raises(InputError, match=message):
            cwpinn.solve(problem.with_entries(changes), out=tmp_path, resume=True, seed=seed)
    assert (tmp_path / "solution.npz").read_bytes() == before
    reordered = heat(power=1, eta=0.1, steps=3).with_entries({"name": "other", "exact": {"u": "0"}})
    assert cwpinn.solve(reordered, out=tmp_path, resume=True).result["steps"] == 3
    assert cwpinn.solve(problem, out=tmp_path, resume=True, overwrite=True, seed=1).result["seed"] == 1


def test_a_fit_to_data_resumes_with_the_factors_that_it_had_chosen(tmp_path):
    x, y, noise = np.random.default_rng(0).random((3, 30))
    problem = cwpinn.Problem(
        fields=["u"],
        domain={"x": (0, 1), "y": (0, 1)},
        equations=["laplace(u) = -2"],
        conditions=["u = 0 at x = 0"],
        data=[{"table": {"x": x, "y": y, "u": x * (1 - x) + 0.01 * (noise - 0.5)}}],
        training={"layers": [8], "points": 128, "grow": False},
    )
    unbroken = cwpinn.solve(problem)
    interrupted(problem, tmp_path, lambda report: report.step >= unbroken.result["steps"] - 6)
    assert_same_end(cwpinn.solve(problem, out=tmp_path, resume=True), unbroken)

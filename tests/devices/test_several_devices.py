"""Several devices, and several processes, against the same run on one device."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import cwpinn

WAVE = {
    "fields": ["u", "v"],
    "domain": {"x": [0, 1], "t": [0, 1]},
    "equations": ["u_t = v_x", "v_t = u_x - u^3"],
    "conditions": ["u = sin(pi*x) at t = 0", "v = 0 at t = 0", "u = 0 on boundary"],
}
DECAY = {
    "fields": ["u"],
    "domain": {"t": [0, 1]},
    "unknowns": {"k": {"guess": 1}},
    "equations": ["u_t = -k*u + integral(u, t, 0, t)"],
    "conditions": ["u = 1 at t = 0"],
    "data": [{"table": {"t": [0.2, 0.5, 0.9], "u": [0.7, 0.5, 0.4]}}],
}
SMALL = {"layers": [6, 6], "built_in": False, "precision": "float64", "boundary_points": 10, "points": 101}
ADAM = {"optimizer": "adam", "steps": 30, "move_every": 10, "eta": 0.1}
CASES = {
    "gauss-newton": WAVE | {"training": SMALL | {"steps": 12}},
    "in residual space": WAVE | {"training": SMALL | {"steps": 3, "points": 7, "boundary_points": 4}},
    "an integral and data": DECAY | {"training": SMALL | {"steps": 3}},
    "adam": WAVE | {"training": SMALL | ADAM},
}
SOLVE_ALL = """
import json, sys, cwpinn
for name, keys in json.loads(sys.argv[1]).items():
    cwpinn.solve(cwpinn.Problem(**keys), out=name)
"""
FILE = """
fields = ["u"]
domain = { x = [0, 1], t = [0, 1] }
equations = ["u_t + u*u_x = 0.1*u_xx"]
conditions = ["u = sin(pi*x) at t = 0", "u = 0 on boundary"]
training = { layers = [6, 6], points = 101, precision = "float64", move_every = 5, eta = 0.1, steps = 15 }
"""


def assert_same_run(found, expected):
    np.testing.assert_allclose(found.pieces[0].theta, expected.pieces[0].theta, rtol=0, atol=1e-8)
    np.testing.assert_allclose(found.weights, expected.weights, rtol=1e-6)
    assert found.weights.sum() == pytest.approx(1, abs=1e-12)
    for name, row in expected.points.items():
        np.testing.assert_array_equal(found.points[name], row)


@pytest.fixture(scope="module")
def on_three_devices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    command = [sys.executable, "-c", SOLVE_ALL, json.dumps(CASES)]
    subprocess.run(command, cwd=folder, env=os.environ | {"JAX_NUM_CPU_DEVICES": "3"}, check=True)
    return folder


def test_three_devices_give_the_result_of_one(on_three_devices):
    for name, keys in CASES.items():
        found, expected = cwpinn.load(on_three_devices / name), cwpinn.solve(cwpinn.Problem(**keys))
        assert found.result["plan"]["devices"] == "3 x cpu"
        assert_same_run(found, expected)
        assert found.estimated_error == pytest.approx(expected.estimated_error, rel=0.1)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "problem.toml").write_text(FILE)
    return path


@contextmanager
def job(file, *options, second=()):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "cwpinn", "solve", file, "--out", file.parent / "run", "--no-plots", *options]
    environment = os.environ | {"XDG_CACHE_HOME": str(file.parent / "cache")}
    with ExitStack() as stack:
        processes = []
        for number, more in enumerate(((), second)):
            own = [*command, *more, "--distributed", f"{number}/2@127.0.0.1:{port}"]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            processes.append(stack.enter_context(subprocess.Popen(own, env=environment, text=True, **pipes)))
            stack.callback(processes[-1].kill)
        yield processes


def test_two_processes_give_the_result_of_one_and_only_the_first_speaks(file):
    with job(file, "--json") as processes:
        (first, _), (second, _) = (process.communicate(timeout=120) for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert json.loads(first)["plan"]["devices"] == "2 x cpu, in 2 processes"
    assert not second
    assert_same_run(cwpinn.load(file.parent / "run"), cwpinn.solve(cwpinn.load_problem(file)))


def test_a_killed_process_ends_the_job_and_the_job_resumes(file):
    adam, run = ["--set", "training.optimizer=adam", "--set", "training.learning_rate=1e-4"], file.parent / "run"
    with job(file, *adam, "--set", "training.steps=100000000") as (first, second):
        while not (run / "result.json").exists():
            assert first.poll() is None, first.stderr.read()
            time.sleep(0.05)
        second.kill()
        message = first.communicate(timeout=120)[1]
    assert first.returncode == 1
    assert "another process of the job has ended" in message
    assert "Traceback" not in message

    steps = cwpinn.load(run).result["steps"] + 20
    with job(file, *adam, "--set", f"training.steps={steps}", "--resume") as processes:
        assert [process.wait(timeout=120) for process in processes] == [0, 0]
    changes = {"training.optimizer": "adam", "training.learning_rate": 1e-4, "training.steps": steps}
    assert_same_run(cwpinn.load(run), cwpinn.solve(cwpinn.load_problem(file, changes)))


def test_processes_that_were_given_different_runs_say_so(file):
    with job(file, second=("--set", "equations.0=u_t + u*u_x = 0.2*u_xx")) as processes:
        messages = [process.communicate(timeout=120)[1] for process in processes]
    assert all(process.returncode for process in processes)
    assert "not doing the same run" in messages[0]
    assert not (file.parent / "run").exists()

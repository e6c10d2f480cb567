"""What only a real process shows: signals, pipes, terminals, imports and the cache."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import cwpinn
from cwpinn.devices import cache

pty = pytest.importorskip("pty", reason="needs POSIX signals and terminals")

PROBLEM = """
fields = ["u"]
domain = { t = [0, 1] }
equations = ["u_t = -u"]
conditions = ["u = 1 at t = 0"]
training = { steps = 30, layers = [6], points = 64 }
"""
SOLVE = ("solve", "decay.toml", "--out", "run", "--no-plots")
ENDLESS = ("--set", "training.steps=100000000")


@pytest.fixture(scope="module")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch, cache_home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_COMPILATION_CACHE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "decay.toml").write_text(PROBLEM)


@contextmanager
def started(*arguments, before="", **streams):
    """`before` is Python that runs first in the new process."""
    entry = ["-c", f"{before}\nfrom cwpinn.cli import app; app()"] if before else ["-m", "cwpinn"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen([sys.executable, *entry, *arguments], text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, code):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == code and "Traceback" not in (errors or ""), errors
    return out, errors


def wait_for(process, text):
    assert any(text in line for line in process.stderr)


def test_check_and_help_never_load_jax():
    for arguments, barred in ((["check", "decay.toml"], "jax"), (["--help"], "numpy")):
        with started(*arguments, before=f"import sys; sys.modules['{barred}'] = None") as process:
            assert finish(process, 0)[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run(number, cache_home):
    with started(*SOLVE, *ENDLESS, "--json") as process:
        wait_for(process, "Plan")
        process.send_signal(number)
        out, _ = finish(process, 130)
    assert json.loads(out)["status"] == cwpinn.load("run").status == "interrupted"
    assert any(cache_home.glob("cwpinn/jax/*"))


def test_a_second_ctrl_c_does_not_wait():
    hang = "import cwpinn.cli.solving as c, time\n"
    hang += "c.read_problem = lambda *_: (c.say('busy'), time.sleep(1000))\n"
    with started(*SOLVE, before=hang + "import cwpinn.cli.signals as s; s.ECHO = 0") as process:
        for cue in ("busy", "Ctrl-C again"):
            wait_for(process, cue)
            process.send_signal(signal.SIGINT)
        finish(process, 130)


def test_the_same_command_resumes_after_a_kill_in_the_middle_of_a_save(tmp_path, monkeypatch):
    die = "import itertools, os, cwpinn.solver.solve as s; s.CHECKPOINT_EVERY = -1; calls = itertools.count()\n"
    die += "os.fsync = lambda _: next(calls) == 8 and os.kill(os.getpid(), 9)"
    with started(*SOLVE, before=die) as process:
        finish(process, -signal.SIGKILL)
    assert 0 < cwpinn.load("run").result["steps"] < 30

    # An unusable cache, and a reader of the progress that has gone away, change nothing either.
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "decay.toml" / "cache"))
    with started(*SOLVE, "--resume") as process:
        assert process.stderr.readline().startswith("Plan")
        process.stderr.close()
        assert process.wait(300) == 0
    unbroken = cwpinn.solve(cwpinn.load_problem("decay.toml"))
    np.testing.assert_equal(cwpinn.load("run").pieces[0].theta, unbroken.pieces[0].theta)
    assert sorted(os.listdir("run")) == ["result.json", "solution.npz"]


def test_a_closed_pipe_is_quiet_and_the_cache_can_be_turned_off(tmp_path, monkeypatch):
    cwpinn.solve(cwpinn.load_problem("decay.toml"), out="run")
    np.savetxt("points.csv", np.linspace(0, 1, 20_000), header="t", comments="")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("JAX_ENABLE_COMPILATION_CACHE", "false")
    with started("eval", "run", "points.csv") as process:
        assert process.stdout.readline() == "t,u\n"
        process.stdout.close()
        assert process.stderr.read() == ""
    assert not (tmp_path / "cache").exists()


def test_a_terminal_gets_a_live_line_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with started(*SOLVE, *ENDLESS, stderr=theirs) as process, open(ours, "rb", buffering=0) as terminal:
        os.close(theirs)
        shown = b""
        while b"loss" not in shown:
            shown += terminal.read(4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := terminal.read(4096):
                shown += more
        finish(process, 130)
    assert b" of 100000000" in shown and shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")


def test_the_cache_drops_its_oldest_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for age in range(4):
        (tmp_path / f"{age}-cache").write_bytes(bytes(100))
        os.utime(tmp_path / f"{age}-cache", (1000 - age, 1000 - age))
    cache._trim(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["0-cache", "1-cache", "decay.toml"]

"""Measure a command or a function in a fresh process, and keep the results in a log.

Linux counts a parent's memory in its child's peak, so a script that reports the peak imports nothing large itself.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from harness import HERE, RESULTS

PROBLEMS = HERE / "problems"
CWPINN = Path(sys.executable).with_name("cwpinn")
NOT_CONVERGED = 3  # an exit code that is a result, and no failure


def run(command: list, settings: dict[str, object] | None = None) -> tuple[dict, list[tuple[float, str]]]:
    """The cost of the process, and each line of its standard error with the seconds since the launch.

    Its compilation cache is empty, unless the environment's `settings` name one. Its standard output is thrown away.
    """
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    with tempfile.TemporaryDirectory() as cache:
        launched = time.monotonic()
        own = {"XDG_CACHE_HOME": cache, "LAUNCHED": launched} | (settings or {})
        environment = inherited | {name: str(value) for name, value in own.items()}
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(list(map(str, command)), env=environment, text=True, **streams) as process:
            lines = [(time.monotonic() - launched, line) for line in process.stderr]
            _, status, usage = os.wait4(process.pid, 0)
            cost = {"wall_seconds": time.monotonic() - launched, "peak_gib": usage.ru_maxrss / 2**20}
            process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, NOT_CONVERGED):
        sys.exit("".join(line for _, line in lines) + f"Exit {process.returncode} from {process.args}")
    return cost, lines


def call(function: str, *arguments: object, settings: dict[str, object] | None = None) -> dict:
    """What "module.function" returns, with its `seconds` unless it gives its own, and the cost of its process."""
    with tempfile.NamedTemporaryFile("r") as answer:
        cost, _ = run([sys.executable, __file__, function, json.dumps(arguments, default=str), answer.name], settings)
        return json.load(answer) | cost


def age() -> float:
    """Seconds since `run` launched this process."""
    return time.monotonic() - float(os.environ["LAUNCHED"])


def example(name: str, folder: Path) -> Path:
    run([CWPINN, "example", name, "--out", folder])
    return folder / f"{name}.toml"


def write_columns(path: str | Path, **columns: object) -> None:
    import pandas

    pandas.DataFrame(columns).to_csv(path, index=False)


def worst_error(result: dict) -> float | None:
    """The true relative L2 error of the worst field, from what result.json holds."""
    return max((field["rel_l2"] for field in result["error"].values()), default=None)


def shown(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


class Log:
    """A line for each run. A later run replaces, in the report, an earlier one with the same `keys`."""

    def __init__(self, name: str, *keys: str) -> None:
        self.path, self.keys = RESULTS / f"{name}.jsonl", keys

    def add(self, record: dict) -> None:
        line = json.dumps(record | {"cores": len(os.sched_getaffinity(0))})
        RESULTS.mkdir(exist_ok=True)
        with self.path.open("a") as log:
            print(line, file=log)
        print(line, file=sys.stderr)

    def latest(self) -> list[dict]:
        records = map(json.loads, self.path.read_text().splitlines() if self.path.exists() else [])
        return list({tuple(record[key] for key in self.keys): record for record in records}.values())


def cores(records: Iterable[dict]) -> str:
    return " or ".join(map(str, sorted({record["cores"] for record in records}))) + " core(s)"


def parser_with_parts(description: str, parts: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run (default all)")
    parser.add_argument("--report", dest="only", action="store_const", const=[], help="only show the saved results")
    return parser


def _answer(function: str, arguments: str, path: str) -> None:
    module, name = function.split(".")
    job = getattr(importlib.import_module(module), name)
    began = time.perf_counter()
    found = job(*json.loads(arguments)) or {}
    Path(path).write_text(json.dumps({"seconds": time.perf_counter() - began} | found))


if __name__ == "__main__":
    _answer(*sys.argv[1:])

"""What the benchmark commands share: starting a contender, saving results and printing a table."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results"


class Contender(NamedTuple):
    library: str  # a module in contenders/
    options: dict  # keyword arguments of its `steps` or `race`

    @property
    def is_peer(self) -> bool:
        return self.library != "cwpinn"

    def start(self, peers_python: Path, **job: object) -> subprocess.Popen:
        python = peers_python if self.is_peer else sys.executable
        command = [python, HERE / "worker.py", json.dumps(self._asdict() | job)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def read_answer(name: str, worker: subprocess.Popen) -> object:
    line = worker.stdout.readline()
    if not line:
        sys.exit(f"{name} ended without a result (exit {worker.wait()}).")
    return json.loads(line)


def parser_with_peers(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    default = HERE.parent / ".venv-peers/bin/python"
    parser.add_argument("--peers-python", type=Path, default=default, help="a Python that has requirements.txt")
    return parser


def save(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value) + "\n")


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print()

"""Time one training step of cwpinn and its peers, for each problem and optimiser, without compilation."""

import argparse
import json
import os
import select
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median

from cases import CASES, PRECISIONS
from floors import floor_ms
from harness import RESULTS, Contender, parser_with_peers, print_table, save
from manufactured import known_loss

from cwpinn.problem.settings import METHODS

CORES = len(os.sched_getaffinity(0))
HOPELESS = 3  # times the fastest peer's first round: a contender that is slower still gets no second
LACKING = "has no such optimiser"
JAX_PEERS = {
    "deepxde-jax": Contender("deepxde", {"backend": "jax", "autodiff": "reverse"}),
    "deepxde-jax-forward": Contender("deepxde", {"backend": "jax", "autodiff": "forward"}),
    "jinns": Contender("jinns", {"autodiff": "reverse"}),
    "jinns-forward": Contender("jinns", {"autodiff": "forward"}),
    "scimba-jax": Contender("scimba_jax", {}),
}
TORCH_PEERS = {
    "deepxde-torch": Contender("deepxde", {"backend": "pytorch", "autodiff": "reverse"}),
    "scimba-torch": Contender("scimba_torch", {}),
    "pina": Contender("pina", {}),
}
PEERS = JAX_PEERS | TORCH_PEERS
CONTENDERS = PEERS | {method: Contender("cwpinn", {"method": method}) for method in METHODS}
GROUPS = {"peers": PEERS, "jax": JAX_PEERS, "torch": TORCH_PEERS, "cwpinn": ["uniform", "cwp"], "methods": METHODS}
LEFT_OUT = {
    **dict.fromkeys(product(["deepxde-jax", "deepxde-jax-forward"], ["lbfgs", "gauss-newton"]), LACKING),
    **dict.fromkeys(product(["deepxde-torch", "pina"], ["gauss-newton"]), LACKING),
    **dict.fromkeys(product(["scimba-torch"], ["lbfgs", "gauss-newton"]), "timed on its JAX back end only"),
}

Row = dict  # one contender in one cell: "ms" and "loss" by round, and a "note" if something is amiss


@dataclass
class Worker:
    """A contender's process. It serves every cell, and sleeps while another has its turn."""

    contender: Contender
    peers_python: Path
    limit: float  # seconds that a peer may take to answer
    process: subprocess.Popen | None = None
    in_cell: bool = False

    def ask(self, line: str) -> dict:
        self.process = self.process or self.contender.start(self.peers_python)
        print(line, file=self.process.stdin)
        ready = select.select([self.process.stdout], [], [], self.limit if self.contender.is_peer else None)[0]
        if ready and (answer := self.process.stdout.readline()):
            answer = json.loads(answer)
            self.in_cell = "note" not in answer
            return answer
        self.close()
        return {"note": "failed: its process ended" if ready else f"did not compile and step in {self.limit:g} s"}

    def leave_cell(self) -> None:
        if self.in_cell:
            print("leave", file=self.process.stdin)
        self.in_cell = False

    def close(self) -> None:
        if self.process:
            with self.process:
                self.process.kill()
        self.process, self.in_cell = None, False


def fastest_peer(rows: dict[str, Row]) -> tuple[float, str] | None:
    return min(((median(row["ms"]), name) for name, row in rows.items() if name in PEERS and row["ms"]), default=None)


def run_cell(workers: dict[str, Worker], problem: str, optimizer: str, rounds: int, check: bool) -> dict[str, Row]:
    """The contenders compile side by side, one to a core. Then they take turns, each with the machine to itself."""
    rows = {name: {"ms": [], "loss": []} for name in workers}

    def note(name: str, answer: dict) -> None:
        if "note" in answer:
            rows[name] |= answer
        else:
            rows[name]["loss"].append(answer["loss"])

    def warm_up(name: str) -> None:
        job = json.dumps({"problem": problem, "optimizer": optimizer, "check": check})
        note(name, {"note": LEFT_OUT[name, optimizer]} if (name, optimizer) in LEFT_OUT else workers[name].ask(job))

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(warm_up, workers))
    for number in range(rounds):
        best = fastest_peer(rows)
        for name, row in rows.items():
            if "note" in row or (number and best and min(row["ms"]) > HOPELESS * best[0]):
                continue
            time.sleep(0.05)  # the last contender's threads spin for a moment before they sleep
            note(name, answer := workers[name].ask("round"))
            row["ms"] += [answer["ms"]] if "ms" in answer else []
    for worker in workers.values():
        worker.leave_cell()
    return rows


def fault(problem: str, optimizer: str, name: str, row: Row) -> str:
    """Under Adam the loss is that of a known function. Under the other optimisers it is the case's own, and falls."""
    if "note" in row:
        return "" if (name, optimizer) in LEFT_OUT else row["note"]
    (first, last), known = row["loss"], known_loss(CASES[problem])
    if optimizer == "adam":
        return "" if abs(last / known - 1) < 3e-4 else f"the loss is {last:.5g}, not {known:.5g}"
    return "" if last < first else f"the loss went from {first:.5g} to {last:.5g}"


def report_cell(title: str, cell: dict) -> None:
    best, lines = fastest_peer(cell["rows"]), []
    for name, row in cell["rows"].items():
        figures = [""] * 4
        if row["ms"]:
            ms, floor = median(row["ms"]), cell["floor_ms"].get(name)
            figures = [f"{ms:.2f}", f"{min(row['ms']):.2f} to {max(row['ms']):.2f}"]
            figures += [f"{best[0] / ms:.2f}x" if best else "", f"{floor / ms:.0%}" if floor else ""]
        lines.append([name if name in PEERS else f"cwpinn, {name}", *figures, row.get("note", "")])
    print_table([title, "ms per step", "Range", "Speed / fastest peer", "Share of matrix-multiply rate", "Note"], lines)


def report_summary(cells: dict[str, dict]) -> None:
    lines = []
    for title, cell in cells.items():
        best = fastest_peer(cell["rows"])
        line = [title, best[1], f"{best[0]:.3g}"] if best else [title, "none", ""]
        for method in GROUPS["cwpinn"]:
            times = cell["rows"].get(method, {}).get("ms")
            line += [f"{median(times):.3g}", f"{best[0] / median(times):.1f}x" if best else ""] if times else ["", ""]
        lines.append([*line, str(cell["cores"])])
    print_table(
        ["Problem, optimiser", "Fastest peer", "ms", "Uniform, ms", "Speed", "CWP, ms", "Speed", "Cores"], lines
    )


def parse_arguments() -> argparse.Namespace:
    parser = parser_with_peers(__doc__)
    parser.add_argument("--problems", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--optimizers", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=[*GROUPS, *CONTENDERS],
        default=["peers", "cwpinn"],
        help="names or groups: cwpinn is uniform and cwp, and methods all nine (default: peers cwpinn)",
    )
    parser.add_argument("--rounds", type=int, default=3, help="the figure is their median (default 3)")
    parser.add_argument("--limit", type=float, default=40, help="seconds for a peer to compile and step (default 40)")
    parser.add_argument(
        "--results", type=Path, default=RESULTS / "step.json", help="a cell that is run replaces its own"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--report", action="store_true", help="print the saved results, and run nothing")
    mode.add_argument("--check", action="store_true", help="test at tiny sizes that each states the same problem")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    names = dict.fromkeys(name for chosen in arguments.contenders for name in GROUPS.get(chosen, [chosen]))
    if arguments.check:  # the other methods weight the loss
        names = [name for name in names if name in PEERS or name == "uniform"]
    workers = {name: Worker(CONTENDERS[name], arguments.peers_python, arguments.limit) for name in names}
    chosen = {", ".join(pair): pair for pair in product(arguments.problems, arguments.optimizers)}
    cells = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    faults = 0
    with ExitStack() as stack:
        for worker in workers.values():
            stack.callback(worker.close)
        for title, pair in {} if arguments.report else chosen.items():
            began = time.monotonic()
            rows = run_cell(workers, *pair, 1 if arguments.check else arguments.rounds, arguments.check)
            print(f"{title}: done in {time.monotonic() - began:.0f} s", file=sys.stderr)
            if arguments.check:
                for name, row in rows.items():
                    if why := fault(*pair, name, row):
                        print(f"{title}, {name}: {why}", flush=True)
                        faults += 1
                continue
            floors = {name: floor_ms(*pair, name) for name in rows if name not in PEERS}
            cells[title] = {"cores": CORES, "rows": rows, "floor_ms": floors}
            save(arguments.results, cells)
    if arguments.check:
        print(f"Faults: {faults}." if faults else "Every contender states the same problems.")
        sys.exit(bool(faults))
    cells = {title: cells[title] for title in chosen if title in cells}
    for title, cell in cells.items():
        report_cell(title, cell)
    report_summary(cells)


if __name__ == "__main__":
    main()

"""Time and peak memory against the size of the input, each measured in a fresh process with no compilation cache."""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import HERE, print_table
from measuring import CWPINN, PROBLEMS, Log, call, cores, example, parser_with_parts, run

MOST_GIB = 4
FIT_SECONDS = 150


class Inputs:
    """The files that the measurements need. Each is made when it is first asked for, outside any timing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def solution(self) -> Path:
        """Three fields on a rectangle. Their accuracy does not change the cost of evaluating them."""
        if not (path := self.folder / "flow").exists():
            few_steps = ["--set", "training.steps=1", "--no-plots"]
            run([CWPINN, "solve", PROBLEMS / "kovasznay.toml", "--out", path, *few_steps])
        return path

    def inverse_problem(self, rows: int) -> Path:
        if not (path := self.folder / f"rod_{rows}.toml").exists():
            call("scaling_jobs.write_inverse_problem", path, rows)
        return path

    def fit(self, rows: int) -> Path:
        return self.folder / f"fit_{rows}"


def whole_command(*arguments: object) -> dict:
    cost, _ = run([CWPINN, *arguments])
    return cost | {"seconds": cost["wall_seconds"]}


def step(optimizer: str, inputs: Inputs, points: int) -> dict:
    return call("scaling_jobs.step", example("burgers", inputs.folder), optimizer, points)


def inverse(inputs: Inputs, rows: int) -> dict:
    options = ["--out", inputs.fit(rows), "--time-limit", FIT_SECONDS, "--no-plots", "--overwrite"]
    cost = whole_command("solve", inputs.inverse_problem(rows), *options)
    result = json.loads((inputs.fit(rows) / "result.json").read_text())
    return cost | {"status": result["status"], "steps": result["steps"], "k": result["unknowns"]["k"]}


def report(inputs: Inputs, rows: int) -> dict:
    if not inputs.fit(rows).exists():
        inverse(inputs, rows)
    return whole_command("report", inputs.fit(rows))


def read(inputs: Inputs, rows: int) -> dict:
    return call("scaling_jobs.read", inputs.inverse_problem(rows))


def evaluate(inputs: Inputs, points: int) -> dict:
    return call("scaling_jobs.evaluate", inputs.solution(), points)


def evaluate_file(inputs: Inputs, points: int) -> dict:
    call("scaling_jobs.write_points", file := inputs.folder / "points.csv", points)
    return whole_command("eval", inputs.solution(), file)


def export(suffix: str, inputs: Inputs, points: int) -> dict:
    return call("scaling_jobs.export", inputs.solution(), inputs.folder / f"grid{suffix}", points)


class Part(NamedTuple):
    title: str
    measure: Callable[[Inputs, int], dict]
    sizes: tuple[int, int, int]  # usual, a tenth of large, and large


ROWS, POINTS, NODES = (10**3, 10**5, 10**6), (10**4, 10**6, 10**7), (10**4, 10**5, 10**6)
PARTS = {
    "adam": Part("An Adam step with CWP", partial(step, "adam"), NODES),
    "gauss-newton": Part("A Gauss-Newton step", partial(step, "gauss-newton"), (3000, 10**4, 10**5)),
    "inverse": Part("`cwpinn solve` with data", inverse, ROWS),
    "report": Part("`cwpinn report` with data", report, ROWS),
    "read": Part("Reading a data file", read, ROWS),
    "evaluate": Part("Evaluation in Python", evaluate, POINTS),
    "eval": Part("`cwpinn eval`", evaluate_file, POINTS),
    "csv": Part("Export to .csv", partial(export, ".csv"), NODES),
    "vtu": Part("Export to .vtu", partial(export, ".vtu"), NODES),
    "nc": Part("Export to .nc", partial(export, ".nc"), NODES),
}

Series = dict[str, list[dict]]  # by part, its runs in order of size


def tabulate(series: Series) -> None:
    rows = []
    for name, runs in series.items():
        sizes, times = (", ".join(format(one[key], ".3g") for one in runs) for key in ("size", "seconds"))
        ratio = f"{runs[-1]['seconds'] / runs[-2]['seconds']:.1f}" if len(runs) == 3 else ""
        rows.append([PARTS[name].title, sizes.replace("e+0", "e"), times, ratio, f"{runs[-1]['peak_gib']:.2f}"])
    print_table(["Job", "Sizes", "Seconds", "Ratio of the last two times", "Peak GiB at the largest"], rows)
    for one in series.get("inverse", ()):
        found = f"k = {one['k']['value']:.6f}, standard deviation {one['k']['std'] or float('nan'):.1e}"
        print(f"{one['size']:,} rows: {one['status']} after {one['steps']} steps; {found}. The truth is 0.1.")


def draw(series: Series, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    time, memory = figure.subplots(1, 2, sharex=True)
    for name, runs in series.items():
        sizes, style = [one["size"] for one in runs], {"color": f"C{list(PARTS).index(name)}", "marker": "."}
        time.loglog(sizes, [one["seconds"] for one in runs], label=PARTS[name].title.replace("`", ""), **style)
        memory.loglog(sizes, [one["peak_gib"] for one in runs], **style)
    (left, right), lowest = time.dataLim.intervalx, time.dataLim.ymin
    time.plot([left, right], [lowest, lowest * right / left], "k--", linewidth=0.9, label="Slope one")
    memory.axhline(MOST_GIB, color="k", linestyle=":", label=f"{MOST_GIB} GiB")
    marks = [0.125, 0.25, 0.5, 1, 2, MOST_GIB]
    memory.set_yticks(marks, map(str, marks))
    memory.tick_params("y", which="minor", left=False, labelleft=False)
    for axes, label in ((time, "Seconds"), (memory, "Peak resident memory (GiB)")):
        axes.set(xlabel="Points or rows", ylabel=label)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = parser_with_parts(__doc__, PARTS)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every size, for a trial with its own log")
    arguments = parser.parse_args()
    trial = arguments.scale != 1
    log = Log(f"scaling-{arguments.scale:g}" if trial else "scaling", "part", "size")

    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            for size in (max(10, round(size * arguments.scale)) for size in PARTS[name].sizes):
                log.add({"part": name, "size": size} | PARTS[name].measure(Inputs(Path(folder)), size))

    records = sorted(log.latest(), key=lambda one: one["size"])
    if not records:
        sys.exit(f"There are no results in {log.path} yet.")
    series = {name: runs for name in PARTS if (runs := [one for one in records if one["part"] == name])}
    print(f"On {cores(records)}. A step is timed without compilation, a call with it, and a command as a whole.")
    tabulate(series)
    draw(series, log.path.with_suffix(".png") if trial else HERE.parent / "docs/images/scaling.png")


if __name__ == "__main__":
    main()

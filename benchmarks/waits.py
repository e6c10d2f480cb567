"""What a user waits for: start-up, compilation with and without the cache, and a sweep beside cold solves."""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import print_table
from measuring import CWPINN, PROBLEMS, Log, call, cores, example, parser_with_parts, run, shown, write_columns

import cwpinn

ODE = PROBLEMS / "forced_decay.toml"
INVERSE_ODE = """
fields = ["u"]
domain = { t = [0, 5] }
equations = ["u_t + k*u = sin(t)"]
conditions = ["u = 1 at t = 0"]
unknowns = { k = { guess = 1, min = 0 } }
data = [{ file = "first.csv" }]
"""


class Case(NamedTuple):
    file: Path  # within the working folder, if it is relative
    entries: dict[str, object]
    change: dict[str, object]  # for the third run


CASES = {
    "ode": Case(ODE, {}, {"parameters.k": 1.7}),
    "ode-adam": Case(ODE, {"training.optimizer": "adam", "training.steps": 1000}, {"parameters.k": 1.7}),
    "inverse-ode": Case(Path("inverse.toml"), {}, {"data": [{"file": "second.csv"}]}),
    "navier-stokes": Case(PROBLEMS / "beltrami.toml", {"training.steps": 3}, {"parameters.nu": 0.8}),
}
SWEEPS = {  # by problem, the parameter and its first and last value
    "logistic_growth": ("r", 0.5, 1.5),
    "burgers": ("nu", 0.05, 0.01),
    "kovasznay": ("Re", 20, 60),
}
MILESTONES = {
    "imported": "Imported",
    "read": "Read",
    "planned": "Planned",
    "stepped": "First steps",
    "solved": "Solved",
    "wall_seconds": "Exit",
}


def write_inverse_problem(folder: Path) -> None:
    """With two sets of noisy data, which differ in the constant and in the number of rows."""
    (folder / "inverse.toml").write_text(INVERSE_ODE)
    rng = np.random.default_rng(0)
    for name, k, rows in (("first", 1.5, 100), ("second", 1.7, 120)):
        t = np.linspace(0, 5, rows)
        u = np.exp(-k * t) + (np.exp(-k * t) + k * np.sin(t) - np.cos(t)) / (1 + k**2)
        write_columns(folder / f"{name}.csv", t=t, u=rng.normal(u, 0.01))


def through_command_line(file: Path, entries: dict[str, object], cache: Path) -> dict:
    """The milestones are when their lines appear. No line marks the first steps, so the run's history dates them."""
    # JSON with this separator is TOML.
    sets = [f"--set={key}={json.dumps(value, separators=(',', '='))}" for key, value in entries.items()]
    out, settings = cache / "run", {"XDG_CACHE_HOME": cache}
    check, _ = run([CWPINN, "check", file, *sets], settings)
    cost, lines = run([CWPINN, "solve", file, *sets, "--out", out, "--overwrite", "--json"], settings)
    planned, solved = (next(at for at, line in lines if line.startswith(start)) for start in ("Plan for", "Saved in"))
    solution = cwpinn.load(out)
    stepped = solved - solution.result["seconds"] + solution.history["seconds"][0]
    milestones = {"read": check["wall_seconds"], "planned": planned, "stepped": stepped, "solved": solved}
    return milestones | {key: solution.result[key] for key in ("status", "steps")} | cost


def through_python(file: Path, entries: dict[str, object], cache: Path) -> dict:
    """The library leaves JAX's cache to the user, who turns it on with these variables."""
    jax_cache = {"JAX_COMPILATION_CACHE_DIR": cache / "jax", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    return call("waits_jobs.milestones", file, entries, settings={"XDG_CACHE_HOME": cache} | jax_cache)


INTERFACES = {"command-line": through_command_line, "python": through_python}


def measure_waits(name: str, interface: str, folder: Path, log: Log) -> None:
    file, entries, change = CASES[name]
    runs = {
        "empty cache": entries,
        "again": entries,
        "other data" if "data" in change else "other value": entries | change,
    }
    for label, given in runs.items():
        found = INTERFACES[interface](folder / file, given, folder / f"{name}-{interface}")
        log.add({"case": name, "through": interface, "run": label} | found)


def measure_sweep(name: str, count: int, folder: Path, log: Log) -> None:
    """Each way has one process, so the cold solves share their compilation too."""
    file = own if (own := PROBLEMS / f"{name}.toml").exists() else example(name, folder)
    parameter, first, last = SWEEPS[name]
    values = np.linspace(first, last, count).tolist()
    found = {way: call(f"waits_jobs.{way}", file, parameter, values) for way in ("sweep", "cold")}
    log.add({"problem": name, "parameter": parameter, "values": values} | found)


def tabulate_waits(records: list[dict]) -> None:
    print(f"Seconds from the launch of the process, on {cores(records)}. On the command line, `Read` is the whole of")
    print("`cwpinn check`, and `Exit` includes the pictures. `First steps` is the first report that follows a step.")
    rows = [
        [one["case"], one["through"], one["run"], *(shown(one.get(key), ".2f") for key in MILESTONES)]
        + [f"{one['status']}, {one['steps']} steps"]
        for one in records
    ]
    print_table(["Problem", "Through", "Run", *MILESTONES.values(), "Result"], rows)


def tabulate_sweeps(records: list[dict]) -> None:
    print(f"Totals over the values, on {cores(records)}, without the import. The errors are the worst of any value.")
    rows = []
    for record in records:
        values = record["values"]
        title = f"{record['problem']}, {record['parameter']} from {values[0]:g} to {values[-1]:g}"
        for way in ("sweep", "cold"):
            one = record[way]
            cost = [f"{one['seconds']:.1f}", f"{one['seconds'] / record['cold']['seconds']:.2f}", str(one["steps"])]
            errors = [shown(one[key], ".1e") for key in ("error", "estimate")]
            rows.append([title, way, *cost, *errors, f"{one['converged']} of {len(values)}"])
    print_table(["Problem", "Way", "Seconds", "Share of cold", "Steps", "True error", "Estimate", "Converged"], rows)


def main() -> None:
    parser = parser_with_parts(__doc__, [*CASES, *(f"sweep-{name}" for name in SWEEPS)])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES), help="default both")
    parser.add_argument("--values", type=int, default=20, help="how many in a sweep (default 20)")
    arguments = parser.parse_args()
    waits, sweeps = Log("waits", "case", "through", "run"), Log("sweeps", "problem")

    with tempfile.TemporaryDirectory() as path:
        write_inverse_problem(folder := Path(path))
        for name in arguments.only:
            if name in CASES:
                for interface in arguments.through:
                    measure_waits(name, interface, folder, waits)
            else:
                measure_sweep(name.removeprefix("sweep-"), arguments.values, folder, sweeps)

    if not waits.latest() + sweeps.latest():
        sys.exit(f"There are no results in {waits.path} or {sweeps.path} yet.")
    for log, tabulate in ((waits, tabulate_waits), (sweeps, tabulate_sweeps)):
        if records := log.latest():
            tabulate(records)


if __name__ == "__main__":
    main()

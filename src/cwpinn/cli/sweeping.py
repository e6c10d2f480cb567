"""The `sweep` command."""

import io
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from cwpinn.cli.problems import Assignments, ProblemFile, read_problem
from cwpinn.cli.signals import stop_on_signals
from cwpinn.cli.solving import EXIT_CODES, Overwrite, Resume, Seed, Start, Tolerance, loaded
from cwpinn.cli.terminal import say, warn
from cwpinn.devices.cache import keep_compilations
from cwpinn.errors import InputError

SUMMARY = "sweep.csv"


def sweep(
    file: ProblemFile,
    values: Annotated[
        str, typer.Argument(metavar="NAME=VALUES", help="As in nu=0.1,0.05,0.02, or nu=0.1:0.01:20 for 20 even values.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs, and for sweep.csv.")],
    tolerance: Tolerance = 1e-4,
    time_limit: Annotated[float | None, typer.Option(metavar="S", help="Wall seconds for each value.")] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    start: Start = None,
    assignments: Assignments = None,
) -> None:
    """Solve for each value of a parameter, starting from the solution for the value before.

    Exits as `solve` would for its worst run.
    """
    with stop_on_signals() as stop:
        problem = read_problem(file, assignments)
        name, numbers = _read_values(values)
        if (out / SUMMARY).exists() and b",run folder," not in (out / SUMMARY).read_bytes().partition(b"\n")[0]:
            raise InputError(f"{out / SUMMARY} is not the summary of a sweep. Move it, or choose another folder.")
        for warning in problem.warnings:
            warn(warning)
        keep_compilations()
        from cwpinn.solver.sweep import sweep as solutions

        options = {"tolerance": tolerance, "time_limit": time_limit, "resume": resume, "overwrite": overwrite}
        runs = solutions(problem, name, numbers, out=out, start=loaded(start), seed=seed, stop=stop, **options)
        rows: list[dict[str, Any]] = []
        code = 0
        for number, solution in zip(numbers, runs, strict=False):
            result = solution.result
            say(
                f"{name} = {number:g}: {result['message']}",
                "yellow" if EXIT_CODES[solution.status] else None,
                err=False,
            )
            rows.append({name: number, "run folder": len(rows) + 1, **_figures(result)})
            code = max(code, EXIT_CODES[solution.status])
            _save(out / SUMMARY, rows)
        say(f"Saved in {out}.", err=False)
    raise typer.Exit(code)


def _read_values(text: str) -> tuple[str, list[float]]:
    import numpy as np

    from cwpinn.problem.limits import SWEEP

    name, _, listed = text.partition("=")
    try:
        if ":" not in listed:
            return name.strip(), list(map(float, listed.split(",")))
        first, last, count = listed.split(":")
        ends, length = (float(first), float(last)), int(count)
    except ValueError:
        raise InputError(f"{text}: write NAME=0.1,0.2,0.5 for a list, or NAME=FIRST:LAST:COUNT.") from None
    if not 1 <= length <= SWEEP:
        raise InputError(f"{text}: the count must be from 1 to {SWEEP}.")
    return name.strip(), np.linspace(*ends, length).tolist()


def _figures(result: dict[str, Any]) -> dict[str, Any]:
    figures = {
        "exit code": EXIT_CODES[result["status"]],
        "step count": result["steps"],
        "wall seconds": result["seconds"],
    }
    figures |= {f"estimated error of {name}": error for name, error in result["estimated_error"].items()}
    for name, unknown in result["unknowns"].items():
        figures |= {name: unknown["value"], f"std of {name}": unknown["std"]}
    return {key: math.nan if value is None else value for key, value in figures.items()}


def _save(path: Path, rows: list[dict[str, Any]]) -> None:
    import numpy as np

    from cwpinn.output.files import write_bytes
    from cwpinn.tables.writer import write_csv

    stream = io.StringIO()
    write_csv(stream, {key: np.array([row[key] for row in rows]) for key in rows[0]})
    write_bytes(path, stream.getvalue().encode())

"""The `solve` command."""

import shlex
import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cwpinn.cli.jobs import Distributed, in_job
from cwpinn.cli.problems import Assignments, ProblemFile, read_problem
from cwpinn.cli.progress import findings, shown_progress
from cwpinn.cli.signals import INTERRUPTED, handled_by, stop_on_signals
from cwpinn.cli.terminal import say, warn
from cwpinn.devices.cache import keep_compilations

if TYPE_CHECKING:
    from cwpinn.solution.solution import Solution

# Up to this import the process has only computed, so the processor time that it has used is its age.
PROCESS_START = time.monotonic() - time.process_time()
EXIT_CODES = {"converged": 0, "finished": 0, "not_converged": 3, "interrupted": INTERRUPTED}
EXIT_SECONDS, DRAWING_SECONDS = 0.5, 2.5

Tolerance = Annotated[float, typer.Option(metavar="E", help="The relative L2 error to reach.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the run in DIR, if there is one.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the result in DIR.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of every random draw.")]
Start = Annotated[Path | None, typer.Option(metavar="RUN", help="Begin from this solution of a nearby problem.")]


def solve(
    file: ProblemFile,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.  [default: runs/NAME]")] = None,
    tolerance: Tolerance = 1e-4,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="S", help="Wall seconds for the whole command.  [default: 600; none with training.steps]"),
    ] = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    start: Start = None,
    assignments: Assignments = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print result.json alone on standard output.")] = False,
    no_plots: Annotated[bool, typer.Option("--no-plots", help="Draw no pictures and no report.")] = False,
    distributed: Distributed = None,
) -> None:
    """Solve a problem, and say how far to trust the solution.

    Exits 0 when it converged or took its fixed steps, 2 on bad input, 3 when it did not converge, and 130 when
    interrupted.
    """
    with stop_on_signals() as stop:
        problem, folder = read_problem(file, assignments), out or Path("runs", file.stem)
        keep_compilations()
        from cwpinn.solution.store import result_text
        from cwpinn.solver import solve as solver

        if time_limit is None and problem.training.steps is None:
            time_limit = solver.DEFAULT_TIME_LIMIT
        with in_job(distributed) as speaks, shown_progress(problem) as progress:
            for warning in problem.warnings if speaks else ():
                warn(warning)
            solution = solver.solve(
                problem,
                tolerance=tolerance,
                time_limit=_for_training(time_limit, draws=not no_plots),
                seed=seed,
                start=loaded(start),
                out=folder,
                resume=resume,
                overwrite=overwrite,
                progress=progress if speaks else None,
                stop=stop,
            )
        result, code = solution.result, EXIT_CODES[solution.status]
        if speaks:
            say(result["message"], "yellow" if code else "green", err=as_json)
            say(findings(result), err=as_json)
            say(f"Saved in {folder}, after {result['steps']} steps and {result['seconds']:.1f} s.", err=as_json)
            if as_json:
                say(result_text(result), err=False)
            if not (no_plots or stop.is_set()):
                _draw(solution, folder)
    # Launchers kill a whole job as soon as one process fails, which would cut the first one's drawing short.
    raise typer.Exit(code if speaks else 0)


def loaded(folder: Path | None) -> "Solution | None":
    from cwpinn.solution.store import load

    return None if folder is None else load(folder)


def _draw(solution: "Solution", folder: Path) -> None:
    """The result is saved by now, so neither a failure nor a signal here changes the outcome."""
    try:
        with handled_by(signal.default_int_handler):
            from cwpinn.output import write_results

            say(f"Report: {write_results(solution, folder)[-1]}")
    except (Exception, KeyboardInterrupt) as error:
        warn(f"the report was not drawn ({error!r}). Try again with: cwpinn report {shlex.quote(str(folder))}")


def _for_training(limit: float | None, draws: bool) -> float | None:
    """What start-up, and all that follows training, leave of the limit. The solver refuses a limit that is not one."""
    if limit is None or not limit > 0:
        return limit
    after = min(EXIT_SECONDS + DRAWING_SECONDS * draws, limit / 3)
    return max(PROCESS_START + limit - after - time.monotonic(), 1e-3)

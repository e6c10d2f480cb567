"""The commands on a saved solution: `eval`, `report` and `export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cwpinn.cli.terminal import say, warn
from cwpinn.devices.cache import keep_compilations
from cwpinn.errors import InputError, within

if TYPE_CHECKING:
    from cwpinn.solution.solution import Solution

RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]


def _opened(folder: Path) -> "Solution":
    keep_compilations()
    from cwpinn import load

    solution = load(folder)
    if solution.status not in ("converged", "finished"):
        warn(f"this solution has not converged. {solution.result.get('message', '')}")
    return solution


def evaluate(
    folder: RunFolder,
    file: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="A table with a column for each coordinate.")],
    texts: Annotated[
        list[str] | None,
        typer.Option("--expression", metavar="TEXT", help='A further column, such as "u_x". Repeatable.'),
    ] = None,
) -> None:
    """Print the solution at the given points, as CSV."""
    import numpy as np

    from cwpinn.tables import read_table, write_csv

    solution = _opened(folder)
    problem, names = solution.problem, solution.problem.domain.names
    with within("--expression"):
        expressions = {" ".join(text.split()): problem.parse(text) for text in texts or ()}
    table = read_table(file, coordinates=names)
    if missing := [name for name in names if name not in table]:
        raise InputError(f"{file}: it has no column for {', '.join(missing)}. Its header must name {', '.join(names)}.")
    points = {name: table[name] for name in names}
    found = solution(**points)
    columns = points | {name: found[name] for name in problem.fields}
    if expressions:
        columns |= dict(zip(expressions, solution.values(list(expressions.values()), points), strict=True))
    lost = np.all([np.isnan(found[name]) for name in problem.fields], axis=0)
    if lost.any():
        first = ", ".join(f"{name} = {row[lost.argmax()]:.10g}" for name, row in points.items())
        warn(f"NaN at {lost.sum()} of {len(lost)} points, outside the region that was solved. The first is {first}.")
    write_csv(sys.stdout, columns)
    sys.stdout.flush()  # here, a closed pipe ends the command quietly


def report(folder: RunFolder) -> None:
    """Draw a run's pictures and report.html into its folder."""
    solution = _opened(folder)
    from cwpinn.output import write_results

    say("\n".join(map(str, write_results(solution, folder))), err=False)


def export(
    folder: RunFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .vtu, .nc, .csv, .py or .gif.")],
) -> None:
    """Write a solution in another format, or as an animation."""
    solution = _opened(folder)
    written = [solution.animate(file)] if file.suffix.lower() == ".gif" else solution.export(file)
    say("\n".join(map(str, written)), err=False)

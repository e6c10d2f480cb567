"""The command `paper`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from cwpinn.cli.problems import Assignments, read_assignments
from cwpinn.cli.signals import INTERRUPTED, handled_by
from cwpinn.cli.terminal import say

_EXPERIMENTS = "heat, heat-500, klein-gordon, klein-gordon-velocity, burgers, wake, poisson, poisson-noisy"
_METHODS = "cwp, cwp-fix, cw, rba, sa, la, uniform, rad, r3, or default for the default solver"


def paper(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs, tables and figures.")],
    experiments: Annotated[
        list[str] | None, typer.Argument(metavar="[EXPERIMENT]...", help=f"{_EXPERIMENTS}. All if left out.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help=f"{_METHODS}. Repeatable.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1000, help="Run seeds 0 to N - 1: three, or one with --short.")
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="PATH", help="The folder of the wake's data files.")] = None,
    short: Annotated[bool, typer.Option("--short", help="A first look: few steps, of CWP and uniform.")] = False,
    assignments: Assignments = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Do N runs at a time, each on one core.")] = None,
) -> None:
    """Reproduce the paper's tables and figures. Run it again to resume."""
    from cwpinn.paper.campaign import reproduce

    try:
        with handled_by(signal.default_int_handler):
            failed = reproduce(
                out,
                [name.lower().replace("_", "-") for name in experiments or ()],
                methods=[name.lower() for name in methods or ()],
                seeds=seeds,
                data=data,
                short=short,
                overrides=read_assignments(assignments),
                jobs=jobs,
                say=say,
            )
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from the last checkpoint.")
        raise typer.Exit(INTERRUPTED) from None
    say(str(out / "report.md"), err=False)
    if failed:
        say(f"These runs failed, and the same command tries them again: {'; '.join(map(str, failed))}.", "red")
        raise typer.Exit(1)

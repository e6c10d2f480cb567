"""The command line: a thin layer over the library. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cwpinn.cli import paper
from cwpinn.cli.problems import check, example
from cwpinn.cli.results import evaluate, export, report
from cwpinn.cli.solving import solve
from cwpinn.cli.sweeping import sweep
from cwpinn.cli.terminal import say
from cwpinn.errors import InputError


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # Typer ends quietly on it
        except (InputError, OSError) as error:
            say(f"Error: {error}", "red")
            raise typer.Exit(2) from None


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"cwpinn {version('cwpinn')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Write the equation, get a checked solution. Start with `cwpinn example`."""
    # The imports make a million objects that live to the end. Searching them for cycles takes a third of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


app.command()(solve)
app.command()(sweep)
app.command("eval")(evaluate)
app.command()(check)
app.command()(example)
app.command()(report)
app.command()(export)
app.command()(paper.paper)

"""The commands on problem files: `check` and `example`."""

import shlex
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cwpinn.cli.terminal import aligned, say
from cwpinn.errors import InputError, suggest, within

if TYPE_CHECKING:
    from cwpinn.problem import Problem

EXAMPLES = Path(__file__).parent.parent / "examples"

ProblemFile = Annotated[Path, typer.Argument(metavar="FILE", help="The problem file (TOML).")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Replace any key of the file, as in training.steps=100. Repeatable."
    ),
]


def read_assignments(assignments: list[str] | None) -> dict[str, Any]:
    from cwpinn.problem import parse_override

    with within("--set"):
        return dict(map(parse_override, assignments or ()))


def read_problem(file: Path, assignments: list[str] | None) -> "Problem":
    from cwpinn.problem import load_problem

    return load_problem(file, read_assignments(assignments))


def check(file: ProblemFile, assignments: Assignments = None) -> None:
    """Show a problem as it was understood, and what is wrong with it."""
    from cwpinn.problem import describe

    say(describe(read_problem(file, assignments)), err=False)


def example(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list them.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")] = Path(),
) -> None:
    """Write a bundled problem to start from, or list them."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(EXAMPLES.glob("*.toml"))}
    if name is None:
        say(aligned({name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}), err=False)
        say("Write one with: cwpinn example NAME")
        return
    name = name.removesuffix(".toml")
    if name not in texts:
        raise InputError(f"there is no example '{name}'. {suggest(name, texts)}")
    keys = tomllib.loads(texts[name])
    sources = [*keys.get("data", ()), keys.get("reference", {})]
    names = [f"{name}.toml", *(source["file"] for source in sources if source)]
    files = {out / one: (EXAMPLES / one).read_bytes() for one in names}
    for path, content in files.items():
        if path.is_symlink() or (path.exists() and path.read_bytes() != content):
            raise InputError(f"{path} exists, and differs from the example. Move it, or choose a folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        if not path.exists():
            path.write_bytes(content)
        say(str(path), err=False)
    say(f"Solve it with: cwpinn solve {shlex.quote(str(out / names[0]))}")

"""The errors that users meet, and the wording they share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake in a problem, a data file, a saved solution or an option. The command line exits 2 on it."""


class JobError(RuntimeError):
    """A job of several processes cannot go on. The command line exits 1 on it."""


@contextmanager
def within(entry: str) -> Iterator[None]:
    """Put the name of a file or an entry before the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{entry}: {error}") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near miss of `name`, or else the names that exist."""
    names = sorted(set(known))
    close = [other for other in names if other.lower() == name.lower()] or difflib.get_close_matches(name, names, 1)
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Known: {', '.join(names)}." if names else "None are defined."

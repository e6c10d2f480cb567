"""LAPACK's threads spin for a while after each call, and would take the cores from XLA's. So it mostly gets one."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import scipy.linalg  # noqa: F401  (loads the library that XLA calls too)
from threadpoolctl import ThreadpoolController

_allowed: list[tuple[ThreadpoolController, int]] = []  # what the user's own settings gave it


@contextmanager
def lapack_on_one_core() -> Iterator[None]:
    libraries = ThreadpoolController().select(user_api="blas")
    _allowed.append((libraries, min((one["num_threads"] for one in libraries.info()), default=1)))
    try:
        with libraries.limit(limits=1):
            yield
    finally:
        _allowed.pop()


def lapack_on_all_cores() -> AbstractContextManager[Any]:
    """For one long call inside `lapack_on_one_core`."""
    return _allowed[-1][0].limit(limits=_allowed[-1][1]) if _allowed else nullcontext()

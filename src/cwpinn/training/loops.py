"""Compile a loop of steps once, for every problem that differs only in its numbers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from cwpinn.model.taylor import compiled


@dataclass(frozen=True)
class _Program:
    text: str
    run: Callable[..., Any] = field(compare=False)


@functools.lru_cache(maxsize=8)
def _earliest(program: _Program) -> Callable[..., Any]:
    """Of the equal programs, the one that has been compiled."""
    return program.run


class Loop:
    """A compiled function, for arguments of one shape. The arrays that it closes over become arguments too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._run: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        leaves = jax.tree.leaves(arguments)
        if not self._run:
            closed, shapes = jax.make_jaxpr(self._function, return_shape=True)(*arguments)
            jaxpr, self._numbers, self._results = closed.jaxpr, closed.consts, jax.tree.structure(shapes)
            # Without its unused arguments, the text would not show which of them a program reads.
            run = compiled(lambda numbers, leaves: jaxpr_as_fun(ClosedJaxpr(jaxpr, numbers))(*leaves), keep_unused=True)
            self._run = _earliest(_Program(run.lower(self._numbers, leaves).as_text(), run))
        return jax.tree.unflatten(self._results, jax.device_get(self._run(self._numbers, leaves)))

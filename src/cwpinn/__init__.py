"""Write the equation, get a checked solution."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cwpinn.devices.cache import keep_compilations
    from cwpinn.errors import InputError, JobError
    from cwpinn.methods.own_loop import ConvolutionWeighting
    from cwpinn.problem import Problem, load_problem
    from cwpinn.solution.solution import Solution
    from cwpinn.solution.store import load
    from cwpinn.solver.solve import Report, solve
    from cwpinn.solver.sweep import sweep

__all__ = [
    "ConvolutionWeighting",
    "InputError",
    "JobError",
    "Problem",
    "Report",
    "Solution",
    "keep_compilations",
    "load",
    "load_problem",
    "solve",
    "sweep",
]

# Each name is imported when first used, so that checking a problem never waits for JAX.
_HOMES = {
    "ConvolutionWeighting": "methods.own_loop",
    "InputError": "errors",
    "JobError": "errors",
    "keep_compilations": "devices.cache",
    "Problem": "problem",
    "load_problem": "problem",
    "Solution": "solution.solution",
    "load": "solution.store",
    "Report": "solver.solve",
    "solve": "solver.solve",
    "sweep": "solver.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cwpinn' has no attribute '{name}'")
    return getattr(importlib.import_module(f"cwpinn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

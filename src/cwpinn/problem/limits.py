"""The stated limits on a problem's size. Each is far above real use, and keeps a refusal quick."""

from collections.abc import Iterator
from contextlib import contextmanager

import sympy

from cwpinn.errors import InputError

FILE_BYTES = 1_000_000
CHARACTERS = 100_000  # of one expression
NESTING = 60  # of brackets, calls and parameters within parameters
TERMS = 20_000  # operations and operands of one expression, with parameters and derivatives expanded
FACTORS = 100
ORDER = 8
INTEGRALS = 3  # one inside another
COMPARED = 6  # comparisons inside a comparison, whose branches SymPy multiplies out
BRANCHES = 64  # of one chain of `if ... else`
COORDINATES = 100
FIELDS = 200
STATEMENTS = 1000  # equations, and conditions
SWEEP = 10_000  # values
POINTS = 100_000_000
LAYERS = 100
WEIGHTS = 100_000_000


class Gauge:
    """Measures expressions as trees, remembering their parts, so that checking every step of a build is cheap."""

    def __init__(self) -> None:
        self._measured: dict[sympy.Basic, tuple[int, int]] = {}

    def _measure(self, node: sympy.Basic) -> tuple[int, int]:
        if node not in self._measured:
            if node.is_Mul and len(node.args) > FACTORS:
                raise InputError(f"it holds a product of more than {FACTORS} factors, which is the limit.")
            sizes, depths = zip((0, 0), *map(self._measure, node.args), strict=True)
            self._measured[node] = (1 + sum(sizes), 1 + max(depths))
        return self._measured[node]

    def checked(self, expression: sympy.Basic) -> sympy.Basic:
        size, depth = self._measure(expression)
        if size > TERMS:
            raise InputError(
                f"it expands to more than {TERMS:,} terms, which is the limit. Make a large part a field of its own."
            )
        if depth > NESTING:
            raise too_deep()
        return expression


def too_deep() -> InputError:
    return InputError(f"it is nested more than {NESTING} levels deep, counting parameters, which is the limit.")


@contextmanager
def symbolic_work() -> Iterator[None]:
    """Report what SymPy refuses to build, such as a comparison with an undefined number, as bad input."""
    try:
        yield
    except InputError:
        raise
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError, ArithmeticError, NotImplementedError) as error:
        raise InputError(f"it has no real value ({' '.join(str(error).split())[:100]}).") from None

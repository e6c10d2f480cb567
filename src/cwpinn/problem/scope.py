"""What the names of a problem mean, and the calculus on them."""

import functools
from collections.abc import Callable, Iterable, Sequence

import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import Domain
from cwpinn.problem import limits
from cwpinn.problem.complexes import by_parts
from cwpinn.problem.jumps import AcrossJump, crosses_jump
from cwpinn.problem.symbols import derivative, jets_in
from cwpinn.problem.syntax import KEYWORDS, NAME
from cwpinn.problem.tabulated import Interpolant


class Scope:
    """The declared names. A parameter is kept as its text, and built when an expression first uses it."""

    def __init__(self) -> None:
        self.kinds: dict[str, str] = {}
        self.coordinates: tuple[str, ...] = ()
        self.fields: dict[str, tuple[str, ...]] = {}
        self.values: dict[str, sympy.Expr] = {}  # of every name but the parameters
        self.parameters: dict[str, str | Interpolant] = {}
        self.built: dict[tuple[str, tuple[str, ...]], sympy.Expr] = {}  # by name and variables of integration
        self.warnings: list[str] = []
        self.gauge = limits.Gauge()
        self._domain: Domain | None = None

    @property
    def domain(self) -> Domain:
        if self._domain is None:
            raise InputError("a constant is needed here.")
        return self._domain

    @domain.setter
    def domain(self, domain: Domain) -> None:
        self._domain = domain

    def declare(self, name: str, kind: str, value: sympy.Expr | None = None) -> None:
        if not NAME.fullmatch(name) or name in KEYWORDS or len(name) > 100:
            raise InputError(f"{name[:100]!r} cannot be a name. Use letters, digits and '_', with a letter first.")
        if name in self.kinds:
            raise InputError(f"'{name}' is already the name of {self.kinds[name]}. Rename one of them.")
        self.kinds[name] = kind
        if value is not None:
            self.values[name] = value

    def names_of(self, kind: str) -> list[str]:
        return [name for name, declared in self.kinds.items() if declared == kind]

    def subscripted(self, name: str, over: Callable[[str], Sequence[str]]) -> tuple[str, tuple[str, ...]] | None:
        """The longest declared name that starts `name`, and the variables that its subscript lists.

        `over` gives the variables that a declared name may be differentiated in.
        """
        stems = [stem for stem in self.kinds if name.startswith(f"{stem}_") and over(stem)]
        if not stems:
            return None
        stem = max(stems, key=len)
        readings = _readings(name[len(stem) + 1 :], over(stem)) if len(name) < 500 else []
        if len(readings) > 1:
            first, second = (", ".join(reading) for reading in readings)
            raise InputError(f"the subscript of '{name}' reads both as {first} and as {second}. Use diff().")
        return (stem, readings[0]) if readings else None

    def differentiable_in(self, name: str) -> Sequence[str]:
        return self.coordinates if self.kinds[name] in ("a field", "a parameter") else ()

    def differentiate(self, expression: sympy.Expr, coordinates: Iterable[str]) -> sympy.Expr:
        for order, coordinate in enumerate(coordinates, 1):
            expression = self.gauge.checked(by_parts(functools.partial(self._once, coordinate), expression))
            if max([order, *(len(one.orders) for one in jets_in(expression))]) > limits.ORDER:
                raise InputError(f"it holds a derivative of an order above {limits.ORDER}, which is the limit.")
        return expression

    def _once(self, coordinate: str, expression: sympy.Expr) -> sympy.Expr:
        if crosses_jump(expression, coordinate, self.domain, self.fields):
            return AcrossJump(expression, self.values[coordinate])
        return derivative(expression, coordinate, self.fields)


def _readings(subscript: str, names: Sequence[str]) -> list[tuple[str, ...]]:
    """Up to two ways to spell the subscript in these names, with or without '_' between them."""
    found: dict[int, list[tuple[str, ...]]] = {0: [()]}
    for start in range(len(subscript)):
        for name in names:
            for spelling in (name, f"_{name}") if start else (name,):
                if start in found and subscript.startswith(spelling, start):
                    ways = found.setdefault(start + len(spelling), [])
                    ways += [(*way, name) for way in found[start]][: 2 - len(ways)]
    return found.get(len(subscript), []) if subscript else []

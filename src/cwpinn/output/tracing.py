"""Record array code as NumPy source, by running it on stand-ins.

The expressions, the tables and the regions already run on any array namespace, for JAX's sake. A `Tape` is one more,
so the export repeats their arithmetic without a second implementation. Only numbers and NumPy's names reach the source.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_BINARY = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**", "mod": "%", "and": "&", "or": "|"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

Constants = dict[object, tuple[int, np.ndarray]]  # by content, each array with its number


class Traced:
    """An array in the recorded code. Its last axis is the points; `rows` is the length of its first, if known."""

    __array_ufunc__ = None  # so that NumPy's operators give way to these
    dtype, shape = np.dtype(float), (-1,)

    def __init__(self, tape: "Tape", name: str, rows: int = 0) -> None:
        self.tape, self.name, self.rows = tape, name, rows

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator["Traced"]:
        return (self[row] for row in range(self.rows))

    def __bool__(self) -> bool:
        raise TypeError("recorded code cannot branch on an array")

    def __getitem__(self, index: Any) -> "Traced":
        return self.tape.record("{}[{}]", self, index)

    def __invert__(self) -> "Traced":
        return self.tape.record("~{}", self)

    def __neg__(self) -> "Traced":
        return self.tape.record("-{}", self)

    def reshape(self, shape: Any) -> "Traced":
        return self.tape.record("np.reshape({}, {})", self, shape)

    def astype(self, kind: type[int]) -> "Traced":
        return self.tape.record("{}.astype(int)", self)


for _name, _sign in (_BINARY | _COMPARISONS).items():
    setattr(Traced, f"__{_name}__", lambda a, b, sign=_sign: a.tape.record(f"{{}} {sign} {{}}", a, b))
for _name, _sign in _BINARY.items():
    setattr(Traced, f"__r{_name}__", lambda a, b, sign=_sign: a.tape.record(f"{{}} {sign} {{}}", b, a))


class Tape:
    """An array namespace that writes each operation down. Constant arrays go to `arrays`, which the code calls `A`."""

    finfo = np.finfo

    def __init__(self, arrays: Constants) -> None:
        self.arrays = arrays
        self._recorded: dict[str, Traced] = {}

    def function(self, name: str, result: Any) -> str:
        """The source of a function of `x` [coordinates, N] that does what was recorded."""
        lines = [*(f"{one.name} = {code}" for code, one in self._recorded.items()), f"return {self.source(result)}"]
        last_uses = {used: number for number, line in enumerate(lines) for used in re.findall(r"\bv\d+", line)}
        for used, number in last_uses.items():  # or the search through a fine mesh would hold gigabytes
            if number < len(lines) - 1:
                lines[number] += f"; del {used}"
        return "\n    ".join([f"def {name}(x):", *lines]) + "\n"

    def record(self, form: str, *operands: Any) -> Traced:
        code = form.format(*map(self.source, operands))
        rows = max((one.rows for one in operands if isinstance(one, Traced)), default=0)
        return self._recorded.setdefault(code, Traced(self, f"v{len(self._recorded)}", rows))

    def source(self, value: Any) -> str:
        if isinstance(value, Traced):
            return value.name
        if isinstance(value, list | tuple):
            return f"({''.join(f'{self.source(item)}, ' for item in value)})"
        if isinstance(value, np.ndarray) and value.ndim:
            number, _ = self.arrays.setdefault((value.dtype, value.shape, value.tobytes()), (len(self.arrays), value))
            return f"A[{number}]"
        if value is None or isinstance(value, slice):
            return repr(value)
        number = np.asarray(value).item()
        return f"({number!r})" if np.isfinite(number) else f"float('{number}')"

    def asarray(self, value: Any, dtype: Any = None) -> Any:
        if isinstance(value, Traced):
            return value
        constant = self.record("np.asarray({})", np.asarray(value, dtype))
        constant.rows = len(np.atleast_1d(value))
        return constant

    def result_type(self, *_: Any) -> type:
        return float

    def broadcast_arrays(self, *arrays: Traced) -> tuple[Traced, ...]:
        return arrays

    def stack(self, rows: list[Traced]) -> Traced:
        stacked = self.record("np.stack({})", rows)
        stacked.rows = len(rows)
        return stacked

    def __getattr__(self, name: str) -> Callable[..., Traced]:
        # A function's own name is the one that NumPy 1 has too: arcsin for asin.
        return functools.partial(self.call, f"np.{getattr(np, name).__name__}")

    def call(self, function: str, *operands: Any, axis: int | None = None) -> Traced:
        slots = ["{}"] * len(operands) + ([] if axis is None else [f"axis={axis}"])
        return self.record(f"{function}({', '.join(slots)})", *operands)

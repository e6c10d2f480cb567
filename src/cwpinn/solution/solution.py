"""What `solve` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from cwpinn.errors import InputError, suggest
from cwpinn.geometry import SLACK, Points
from cwpinn.problem import Problem
from cwpinn.problem.symbols import Nonlocal, Quadrature, jet, lift_nonlocal
from cwpinn.residuals.batch import count_of
from cwpinn.residuals.nonlocal_parts import Reach
from cwpinn.solution.piece import Piece

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

BLOCK = 2**18  # points that are copied at a time. Above `LARGE_JOB`, so that each block is read in large chunks.


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    pieces: tuple[Piece, ...]  # in order of time. A run that was cut short may not reach the end.
    result: dict[str, Any] = field(default_factory=dict)  # what result.json holds
    history: dict[str, np.ndarray] = field(default_factory=dict)  # step, seconds, loss, estimate (NaN between checks)
    points: Points = field(default_factory=dict)  # where the collocation points ended
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))  # and their weights

    def __call__(self, **coordinates: ArrayLike) -> dict[str, np.ndarray]:
        """Every field at the points, whose coordinates broadcast. A point outside the region gets NaN."""
        fields = list(self.problem.fields)
        values = dict(zip(fields, self.values([jet(name) for name in fields], coordinates), strict=True))
        return values | {name: values[f"{name}_re"] + 1j * values[f"{name}_im"] for name in self.problem.complex}

    def evaluate(self, expression: str, /, **coordinates: ArrayLike) -> np.ndarray:
        """Any expression of the problem's language at the points: `solution.evaluate("-k*T_x", x=0.1, t=5)`."""
        return self.values([self.problem.parse(expression)], coordinates)[0]

    def values(self, expressions: Sequence[sympy.Expr], coordinates: dict[str, Any]) -> np.ndarray:
        """[expressions, *shape of the points]"""
        points, shape = self._points(coordinates)
        return self._at(expressions, points).reshape(len(expressions), *shape)

    def _at(self, expressions: Sequence[sympy.Expr], points: Points) -> np.ndarray:
        domain = self.problem.domain
        waiting = domain.contains(points, slack=SLACK)
        values = np.full((len(expressions), len(waiting)), np.nan)
        if domain.time and self.pieces[0].domain.bounds != domain.bounds:  # other times may lie in other windows
            expressions, parts = lift_nonlocal(sympy.Tuple(*expressions))
            points = points | {stand_in.name: self._reading(part, points) for stand_in, part in parts.items()}
        for piece in self.pieces:
            here = waiting
            if domain.time and piece.domain.bounds[domain.time][1] < domain.bounds[domain.time][1]:
                here = waiting & (points[domain.time] <= piece.domain.bounds[domain.time][1])
            rows = np.flatnonzero(here)
            for block in np.split(rows, range(BLOCK, len(rows) - BLOCK, BLOCK)) if len(rows) else ():
                clipped = {
                    name: np.clip(row[block], *domain.bounds.get(name, (None, None))) for name, row in points.items()
                }
                for row, found in zip(values, piece.values(expressions, clipped), strict=True):
                    row[block] = found
            waiting = waiting & ~here
        return values

    def _reading(self, part: Nonlocal, points: Points) -> np.ndarray:
        """[N]: an integral, or a field at another point, with each moved point read from its own window."""
        refinement = min(4 * len(self.pieces), 64) if isinstance(part, Quadrature) else 1
        reach = Reach(part, self.pieces[0].model, self.problem.domain, refinement)
        if not reach.is_fixed:
            raise InputError("a solution in several windows of time cannot be read at a position that holds a field.")
        moved, weights = reach(points, {}, count_of(points), np)
        return np.sum(weights * self._at([part.body], moved).reshape(weights.shape), axis=0)

    def _points(self, coordinates: dict[str, Any]) -> tuple[Points, tuple[int, ...]]:
        names = self.problem.domain.names
        for name in coordinates.keys() - set(names):
            raise InputError(f"'{name}' is not a coordinate. {suggest(name, names)}")
        if missing := [name for name in names if name not in coordinates]:
            raise InputError(f"give a value for {', '.join(missing)} too.")
        try:
            arrays = np.broadcast_arrays(*(np.asarray(coordinates[name], dtype=float) for name in names))
        except (TypeError, ValueError) as error:
            raise InputError(f"the coordinates must be numbers whose shapes broadcast: {error}") from None
        return {name: array.reshape(-1) for name, array in zip(names, arrays, strict=True)}, arrays[0].shape

    @property
    def status(self) -> str:
        """`converged`, `finished`, `not_converged` or `interrupted`; `running` while the run goes on."""
        return self.result["status"]

    @property
    def estimated_error(self) -> dict[str, float | None]:
        return self.result["estimated_error"]

    @property
    def error(self) -> dict[str, dict[str, float]]:
        """By field, `rel_l2` and `max` against the problem's `exact` or `reference`."""
        return self.result["error"]

    @property
    def unknowns(self) -> dict[str, dict[str, float]]:
        """By name, `value` and `std`."""
        return self.result["unknowns"]

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        from cwpinn.solution import store

        store.claim(Path(folder), overwrite)
        store.write(Path(folder), self)

    def plot(self, kind: str = "solution", **fixed: float) -> "Figure":
        """`solution`, `error`, `history`, `points` or `data`, with any coordinates held: `solution.plot(t=0.5)`."""
        from cwpinn.output import plot

        return plot(self, kind, **fixed)

    def animate(self, path: str | PathLike[str], **fixed: float) -> Path:
        """Write a GIF over time."""
        from cwpinn.output import animate

        return animate(self, path, **fixed)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one HTML file that needs no other."""
        from cwpinn.output import write_report

        return write_report(self, path)

    def export(self, path: str | PathLike[str], **coordinates: ArrayLike) -> list[Path]:
        """Write .vtu, .nc or .csv, on a grid as in `to_xarray`, or a .py that evaluates with NumPy alone."""
        from cwpinn.output import export

        return export(self, path, **coordinates)

    def to_xarray(self, **coordinates: ArrayLike) -> "xarray.Dataset":
        """The fields on a grid. Each coordinate is a number or a row of numbers, or else evenly spaced."""
        from cwpinn.output.grids import to_xarray

        return to_xarray(self, coordinates)

    def _repr_html_(self) -> str:
        from cwpinn.output.report import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Solution of '{self.problem.name}': {self.result.get('message', 'running')}>"

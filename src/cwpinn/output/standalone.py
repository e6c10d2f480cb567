"""The solution as one Python file that needs only NumPy."""

import base64
import io
import textwrap
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import sympy

from cwpinn.errors import InputError
from cwpinn.geometry import SLACK
from cwpinn.model.model import output_name
from cwpinn.output.files import write_bytes
from cwpinn.output.tracing import Constants, Tape
from cwpinn.problem.numeric import Program
from cwpinn.problem.symbols import Tabulated, jet
from cwpinn.solution.piece import Piece
from cwpinn.solution.solution import Solution


class _Erf(Tabulated):
    """NumPy has no erf, so the exported file brings its own."""

    function = "_erf"

    @classmethod
    def interpolate(cls, arguments: list[Any], xp: Any = np) -> Any:
        return xp.call(cls.function, *arguments)


class _Erfc(_Erf):
    function = "_erfc"


def write_module(solution: Solution, path: Path, given: Mapping[str, Any]) -> list[Path]:
    if given:
        raise InputError("a .py export takes its coordinates when it is called, so none can be given here.")
    problem, domain, result = solution.problem, solution.problem.domain, solution.result
    arrays: Constants = {}
    tape = Tape(arrays)
    functions = [tape.function("_inside", domain.contains(_inputs(tape, domain.names), tape, SLACK))]
    functions += [_window(f"_window_{k}", piece, Tape(arrays)) for k, piece in enumerate(solution.pieces)]
    archive = io.BytesIO()
    np.savez_compressed(archive, *(array for _, array in arrays.values()))
    about = {"name": problem.name} | {key: result.get(key) for key in ("status", "estimated_error", "unknowns")}
    values = {
        "about": about,
        "bounds": domain.bounds,
        "fields": tuple(problem.fields),
        "complex": tuple(problem.complex),
        "time": domain.names.index(domain.time) if domain.time else 0,
        "ends": [piece.domain.bounds[domain.time or domain.names[0]][1] for piece in solution.pieces],
    }
    text = Template(resources.files(__package__).joinpath("standalone.txt").read_text()).substitute(
        {key: ascii(value) for key, value in values.items()},
        functions="\n\n".join(functions),
        windows=", ".join(f"_window_{k}" for k in range(len(solution.pieces))),
        arrays="\n".join(textwrap.wrap(base64.b64encode(archive.getvalue()).decode(), 120)),
    )
    return [write_bytes(path, text.encode())]


def _inputs(tape: Tape, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: tape.record("x[{}]", number) for number, name in enumerate(names)}


def _window(name: str, piece: Piece, tape: Tape) -> str:
    def traced(expressions: Any) -> list[Any]:
        return Program([one.replace(sympy.erf, _Erf).replace(sympy.erfc, _Erfc) for one in expressions])(known, tape)

    model, known = piece.model, _inputs(tape, piece.domain.names)
    known |= dict(zip(model.constants, piece.theta[model.starts[-1] :].tolist(), strict=True))
    for head, start in zip(model.heads, model.starts, strict=False):
        layers = [tape.record("_rows({}, x)", traced(head.features))]
        for layer, (*weights, bias) in zip(head.network.layers, head.network.unpack(piece.theta[start:]), strict=True):
            total = bias
            for matrix, source in zip(weights, layer.sources, strict=True):
                total = tape.record("{} @ {} + {}", matrix, layers[source], total)
            layers.append(total if layer.activation == "linear" else getattr(tape, layer.activation)(total))
        known |= {jet(output_name(field)).name: layers[-1][k] for k, field in enumerate(head.fields)}
    return tape.function(
        name, tape.record("_rows({}, x)", traced(model.substitute(jet(one)) for one in model.arguments))
    )

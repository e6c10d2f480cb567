"""CSV at full precision."""

import csv
from collections.abc import Mapping
from typing import TextIO

import numpy as np
import orjson

BLOCK_ROWS = 4096  # whose text stays in the cache


def write_csv(stream: TextIO, table: Mapping[str, np.ndarray]) -> None:
    """Write (rows,) arrays so that they read back bit for bit. A complex `psi` becomes `psi_re` and `psi_im`."""
    columns: dict[str, np.ndarray] = {}
    for name, values in table.items():
        parts = {f"{name}_re": values.real, f"{name}_im": values.imag} if np.iscomplexobj(values) else {name: values}
        columns |= parts
    # A spreadsheet would run a name that starts like a formula.
    header = ["'" + name if name.startswith(("=", "+", "-", "@")) else name for name in columns]
    csv.writer(stream, lineterminator="\n").writerow(header)
    for start in range(0, max(map(len, columns.values()), default=0), BLOCK_ROWS):
        block = [values[start : start + BLOCK_ROWS] for values in columns.values()]
        stream.write(_lines(np.stack(block, axis=1, dtype=np.float64)))


def _lines(block: np.ndarray) -> str:
    """(rows, columns) as CSV. orjson prints the same digits as `repr` far faster, but `null` for NaN and infinity."""
    text = np.frombuffer(orjson.dumps(block.ravel(), option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
    width = block.shape[1]
    text[np.flatnonzero(text == ord(","))[width - 1 :: width]] = text[-1] = ord("\n")
    lines, not_finite = str(text.data, "ascii"), tuple(block[~np.isfinite(block)].tolist())
    return lines.replace("null", "%r") % not_finite if not_finite else lines

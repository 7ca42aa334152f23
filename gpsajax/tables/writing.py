"""Write predictions as CSV."""

import csv
from collections.abc import Sequence
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_A_TIME = 1 << 16


def write_csv(names: Sequence[str], columns: Sequence[np.ndarray], file: TextIO) -> None:
    """Floats have all their digits, and anything else is written as a label."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, names))
    for start in range(0, len(columns[0]), _ROWS_AT_A_TIME):
        cells = [_cells(column[start : start + _ROWS_AT_A_TIME]) for column in columns]
        writer.writerows(zip(*cells, strict=True))


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f":
        return pc.cast(pa.array(values), pa.string()).to_pylist()
    return [_inert(str(label)) for label in values.tolist()]


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. A sign or a number is harmless."""
    is_harmless = len(text) < 2 or text[1:].replace(".", "", 1).isdigit()
    return "'" * (text.startswith(tuple("=+-@\t\r")) and not is_harmless) + text

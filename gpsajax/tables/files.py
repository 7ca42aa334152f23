"""Open a table in whichever format it is."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpsajax.errors import DataError, GpsajaxError
from gpsajax.signals.columns import real_columns
from gpsajax.tables import binary, spellings
from gpsajax.tables.table import Table
from gpsajax.tables.text import decoded, read_text

MAX_BYTES = 2**31

# By a file's first bytes, so that standard input can be in any format too.
_READERS = {
    b"PAR1": binary.read_parquet,
    b"\x93NUMPY": binary.read_numpy,
    b"MATLAB 5": binary.read_matlab,
    b"MATLAB 7": binary.read_matlab,
    b"\xd0\xcf\x11\xe0": binary.read_spreadsheet,
    b"PK\x03\x04": binary.read_spreadsheet,
}


def read_table(path: Path) -> Table:
    """Read a file, or standard input for the path `-`."""
    source = "standard input" if str(path) == "-" else str(path)
    content = _content(path, source)
    reader = next((read for start, read in _READERS.items() if content.startswith(start)), None)
    if content.startswith(b"PK\x03\x04") and b".npy" in content[:300]:
        reader = binary.read_numpy
    try:
        if reader:
            return reader(content, source)
        text = decoded(content, source)
    except GpsajaxError:
        raise
    except Exception as error:  # Each format's library has errors of its own for a spoilt file.
        raise DataError(f"{source} cannot be read ({error}). Save it again, or as CSV.") from None
    del content
    return _with_complex_columns_split(read_text(text, source))


def _content(path: Path, source: str) -> bytes:
    try:
        size = path.stat().st_size if path.is_file() else 0
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            # A pipe's size is unknown, so it is read only up to the limit.
            content = b"" if size > MAX_BYTES else file.read(size or MAX_BYTES + 1)
    except OSError as error:
        raise DataError(f"{source} cannot be read: {error.strerror}.") from None
    if max(size, len(content)) > MAX_BYTES:
        raise DataError(f"{source} is larger than the limit, 2 GiB. Give a part of it.")
    return content


def _with_complex_columns_split(table: Table) -> Table:
    names: list[str] = []
    cells: list[Any] = []
    for name, column in zip(table.names, table.cells, strict=True):
        opening = column[:50].to_pylist()
        parts = {name: column}
        if any(map(spellings.is_complex, opening)) and all(map(spellings.is_number, opening)):
            numbers = np.array([spellings.to_complex(cell) for cell in column.to_pylist()])
            parts = {k: pa.chunked_array([part]) for k, part in real_columns(name, numbers).items()}
        names += parts
        cells += parts.values()
    return Table(table.source, names, cells, table.notes, table.has_header, table.usual_mark)

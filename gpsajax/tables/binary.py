"""Read tables from Parquet, spreadsheets, and the array files of NumPy and MATLAB."""

import csv
import io
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpsajax.errors import DataError
from gpsajax.signals.columns import real_columns
from gpsajax.tables.table import Table
from gpsajax.tables.text import MAX_COLUMNS, read_text


def read_parquet(content: bytes, source: str) -> Table:
    """The index that pandas may have stored with no name is left out."""
    import pyarrow.parquet

    stored = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    kept = [k for k, name in enumerate(stored.column_names) if not name.startswith("__index_level")]
    names = [stored.column_names[k].strip() for k in kept]
    return Table(source, names, [_numbers_or_text(stored.column(k)) for k in kept])


def read_spreadsheet(content: bytes, source: str) -> Table:
    """The first sheet that holds anything. Its titles and header are found as in a text file."""
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise DataError(f"{source} has no sheet with data. Give a table with at least one row.")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [repr(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
        for row in sheets[0].iter_rows()
    )
    table = read_text(text.getvalue(), source, ",")
    if len(sheets) > 1:
        table.notes.append(f"{source}: only its first sheet, {sheets[0].name!r}, is read.")
    return table


def read_numpy(content: bytes, source: str) -> Table:
    """One array (.npy) or several (.npz). Nothing is unpickled."""
    stored = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(stored, np.ndarray):
        return _of_arrays({"c": stored}, source, has_header=bool(stored.dtype.names))
    return _of_arrays(stored, source)


def read_matlab(content: bytes, source: str) -> Table:
    """A .mat file's variables, and the fields of its structs."""
    from scipy.io import loadmat

    if content.startswith(b"MATLAB 7.3"):
        raise DataError(f"{source} is in MATLAB's format 7.3. Save it with save(..., '-v7').")
    stored = loadmat(io.BytesIO(content), simplify_cells=True)
    arrays: dict[str, Any] = {}
    for name, value in stored.items():
        arrays |= value if isinstance(value, dict) else {name: value}
    return _of_arrays({k: v for k, v in arrays.items() if not k.startswith("__")}, source)


def _of_arrays(arrays: Mapping[str, Any], source: str, *, has_header: bool = True) -> Table:
    """A vector is a column, and a matrix `m` has the columns m1, m2 and so on."""
    columns: list[tuple[str, np.ndarray]] = []
    others = []
    for name, stored in arrays.items():
        array: Any = np.squeeze(stored) if isinstance(stored, np.ndarray) else np.empty(())
        if array.dtype.names and array.ndim == 1:
            columns += [(part, array[part]) for part in array.dtype.names if array[part].ndim == 1]
        elif array.ndim == 1:
            columns.append((name if has_header else f"{name}1", array))
        elif array.ndim == 2:
            if array.shape[1] > min(MAX_COLUMNS, 4 * len(array)):
                raise DataError(
                    f"{source}: an array has {len(array)} rows and {array.shape[1]} columns. "
                    "Save it with one row for each sample."
                )
            columns += [(f"{name}{k + 1}", column) for k, column in enumerate(array.T)]
        else:
            others.append(name)
    rows = max(Counter(len(column) for _, column in columns).items(), default=(0, 0))[0]
    others += [name for name, column in columns if len(column) != rows]
    named = [pair for n, c in columns if len(c) == rows for pair in real_columns(n, c).items()]
    cells = [
        pa.array(c.astype(float) if c.dtype.kind in "biuf" else c.astype(str)) for _, c in named
    ]
    notes = [f"{source}: passed over what is no column of {rows} rows: {', '.join(others)}."]
    return Table(
        source,
        [name for name, _ in named],
        [_numbers_or_text(pa.chunked_array([column])) for column in cells],
        notes * bool(others),
        has_header,
    )


def _numbers_or_text(column: Any) -> Any:
    kind = column.type
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    if any(test(kind) for test in tests):
        return pc.cast(column, pa.float64(), safe=False)
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return pa.chunked_array([pa.repeat(str(kind), len(column))])
    return pc.utf8_trim_whitespace(pc.cast(column, pa.string()).fill_null(""))

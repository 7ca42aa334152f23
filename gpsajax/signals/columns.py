"""Arrays, data frames and dictionaries as named columns of real numbers or of text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpsajax.errors import DataError

Columns = dict[str, np.ndarray]

PARTS = "_re", "_im"  # What a complex column's name gets, as two real columns.


class Indicator(NamedTuple):
    """A signal that is 1 where an input has this value, and 0 elsewhere."""

    input: str
    value: float | str

    @property
    def name(self) -> str:
        """As formulas know it."""
        return f"{self.input}={label_text(self.value)}"


def label_text(value: object) -> str:
    """A category or a class, with no decimal point if it is a whole number."""
    return repr(value).removesuffix(".0") if type(value) is float else str(value)


def real_columns(name: str, column: np.ndarray) -> Columns:
    """The column itself, or the two parts of a complex one."""
    if not np.iscomplexobj(column):
        return {name: column}
    return {name + PARTS[0]: column.real, name + PARTS[1]: column.imag}


def names_of(values: Any) -> list[str] | None:
    """The names of a data frame's or a dictionary's columns, if they are all text."""
    names = list(values if isinstance(values, Mapping) else getattr(values, "columns", [0]))
    return names if all(isinstance(name, str) for name in names) else None


def columns_of(values: Any, stem: str) -> Columns:
    """Columns with no name are called `stem` or, if there are several, stem0, stem1 and so on."""
    if (names := names_of(values)) is not None:
        if len(set(names)) < len(names):
            raise DataError(f"Two columns have the same name, among {names}. Rename one.")
        pairs = [(name, np.asarray(values[name])) for name in names]
    else:
        array = _as_matrix(values)
        own = getattr(values, "name", None)
        names = [f"{stem}{k}" for k in range(array.shape[1])]
        if len(names) == 1:
            names = [own if isinstance(own, str) else stem]
        pairs = list(zip(names, array.T, strict=True))
    return {k: part for name, column in pairs for k, part in real_columns(name, column).items()}


def matched(values: Any, names: Sequence[str], what: str) -> Columns:
    """The named columns of a data frame, in any order, or else an array's, in this order."""
    columns = columns_of(values, "")
    if names_of(values) is None:
        if len(columns) != len(names):
            raise DataError(
                f"The {what} must have the columns {list(names)}, but have {len(columns)}."
            )
        return dict(zip(names, columns.values(), strict=True))
    if missing := [name for name in names if name not in columns]:
        raise DataError(f"The {what} have no column {missing[0]!r}. They need {list(names)}.")
    return {name: columns[name] for name in names}


def is_several(values: Any, *, has_time: bool = True) -> bool:
    """Whether this is a list of recordings or tables, and not a list of rows."""
    if not isinstance(values, list | tuple) or not values:
        return False
    return isinstance(values[0], Mapping) or getattr(values[0], "ndim", 0) >= 2 - has_time


def holds_text(column: np.ndarray) -> bool:
    """Whether its cells are strings."""
    kind = column.dtype.kind
    return kind in "UT" or (kind == "O" and any(isinstance(cell, str) for cell in column))


def as_text(name: str, column: np.ndarray) -> np.ndarray:
    """A column of categories as Python strings."""
    cells = column.tolist()
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>"):
            raise DataError(f"Column {name!r}, row {row + 1} is empty. Fill it, or drop the row.")
    return np.array([cell if isinstance(cell, str) else label_text(cell) for cell in cells], object)


def as_numbers(columns: Columns, rows: int | None = None) -> np.ndarray:
    """Finite float64 `[rows, columns]`."""
    lengths = {len(column) for column in columns.values()} | ({rows} if rows is not None else set())
    if len(lengths) > 1:
        raise DataError(f"The columns must have one length, but have {sorted(lengths)} rows.")
    result = np.empty((max(lengths, default=0), len(columns)))
    for place, (name, column) in enumerate(columns.items()):
        try:
            if column.dtype.kind in "mM":
                raise ValueError("it holds times")
            result[:, place] = column
        except (ValueError, TypeError) as error:
            raise DataError(f"Column {name!r} must hold numbers ({error}).") from None
        if not (is_finite := np.isfinite(result[:, place])).all():
            raise DataError(
                f"Column {name!r}, row {is_finite.argmin() + 1} is NaN or infinite. "
                "Give a finite number."
            )
    return result


def as_weights(weights: Any, rows: int) -> np.ndarray:
    """One for each row."""
    if np.shape(np.asarray(weights)) != (rows,):
        raise DataError(f"There must be one weight for each of the {rows} rows.")
    checked = as_numbers({"weight": np.asarray(weights)})[:, 0]
    if (checked < 0).any():
        raise DataError(f"The weight of row {checked.argmin() + 1} is negative. Give 0 or more.")
    return checked


def _as_matrix(values: Any) -> np.ndarray:
    if hasattr(values, "toarray"):
        raise DataError("The data is a sparse matrix, which is not supported. Give its .toarray().")
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError("The rows must all have the same number of cells.") from None
    if array.ndim not in (1, 2):
        raise DataError(f"Data must be [rows] or [rows, columns], not of shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array

"""Read a table with named columns. Cells are only parsed in the columns that are used."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpsajax.errors import DataError


@dataclass(frozen=True)
class Table:
    """Columns of text, by name. `source` names the table in messages."""

    source: str
    names: list[str]
    cells: list[Sequence[str]]

    @property
    def rows(self) -> int:
        """The number of rows below the header."""
        return len(self.cells[0])

    def numbers(self, names: Sequence[str], rows: int | None = None) -> np.ndarray:
        """The named columns, or their first `rows`, as finite float64 `[rows, len(names)]`."""
        result = np.empty((min(self.rows, self.rows if rows is None else rows), len(names)))
        for place, name in enumerate(names):
            cells = self._column(name)[:rows]
            result[:, place] = [_number(cell) for cell in cells]
            if len(bad := np.flatnonzero(~np.isfinite(result[:, place]))):
                cell = cells[bad[0]]
                found = (
                    f"holds {cell!r}, which is not a finite number" if cell.strip() else "is empty"
                )
                raise DataError(
                    f"{self.source}: column {name!r}, row {bad[0] + 1} {found}. "
                    "Mend the cell, or leave the column out."
                )
        return result

    def default_inputs(self, targets: Sequence[str], *, has_time: bool) -> list[str]:
        """Every other column, but for text, time stamps and row counters.

        In a table with no time, a column that rises evenly may be a grid of settings. It is left
        out only if it counts the rows and is not the only input.
        """
        others = [name for name in self.names if name not in targets and name]
        values = {name: np.array([_number(cell) for cell in self._column(name)]) for name in others}
        numeric = [name for name in others if np.isfinite(values[name]).mean() > 0.5]
        if has_time:
            return [name for name in numeric if not _rises_evenly(values[name])]
        return [name for name in numeric if not _counts_rows(values[name])] or numeric

    def _column(self, name: str) -> Sequence[str]:
        if self.names.count(name) > 1:
            raise DataError(f"{self.source} has two columns named {name!r}. Rename one.")
        if name not in self.names:
            raise DataError(
                f"{self.source} has no column {name!r}. Its columns are: "
                f"{', '.join(map(repr, self.names))}."
            )
        return self.cells[self.names.index(name)]


def read_table(path: Path) -> Table:
    """Read a comma-separated file with one header line."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            lines = list(csv.reader(file))
    except (OSError, UnicodeError, csv.Error) as error:
        raise DataError(f"{path} cannot be read as a UTF-8 CSV file: {error}") from None
    while lines and not any(lines[-1]):
        lines.pop()
    if len(lines) < 2:
        raise DataError(f"{path} needs a header line and at least one row.")
    names = [name.strip() for name in lines[0]]
    if all(np.isfinite(_number(name)) for name in names):
        raise DataError(f"{path} starts with numbers. Add a first line that names the columns.")
    if len(names) == 1 and {";", "\t"} & set(names[0]):
        raise DataError(f"{path} has semicolons or tabs between its cells. Save it with commas.")
    for row, line in enumerate(lines):
        if len(line) != len(names):
            raise DataError(
                f"{path}: row {row} has {len(line)} cell(s), but the header has {len(names)}. "
                "Save it with commas between the cells and no empty rows."
            )
    return Table(str(path), names, list(zip(*lines[1:], strict=True)))


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(np.nan_to_num(values, posinf=0, neginf=0))
    return len(steps) > 1 and steps.min() > 0 and np.ptp(steps) < 0.5 * steps.mean()


def _counts_rows(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))

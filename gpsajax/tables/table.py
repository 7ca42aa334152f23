"""Named columns. Cells are only read as numbers in the columns that are used."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpsajax.errors import DataError
from gpsajax.signals.columns import PARTS, Columns
from gpsajax.tables import spellings

_SAMPLED_CELLS = 400
_MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a")
_NAMES_SHOWN = 40


@dataclass
class Table:
    """Arrow columns of float64 or of trimmed text. `source` names the table in messages.

    `notes` say what was passed over in reading it. `usual_mark` is the decimal mark that the
    file's kind suggests, for numbers that do not show theirs.
    """

    source: str
    names: list[str]
    cells: list[Any]
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    usual_mark: str = "."

    def __post_init__(self) -> None:
        if not self.cells or not self.rows:
            raise DataError(f"{self.source} has no rows of data. Give a table with at least one.")
        self._values: dict[str, np.ndarray] = {}
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(name, []).append(place)

    @property
    def rows(self) -> int:
        """The number of rows below the header."""
        return len(self.cells[0])

    def resolved(self, names: Sequence[str]) -> list[str]:
        """The names, each once, with that of a complex column replaced by its two parts'."""
        parts = [[name + part for part in PARTS] for name in names]
        chosen = (
            pair if name not in self._places and pair[0] in self._places else [name]
            for name, pair in zip(names, parts, strict=True)
        )
        return list(dict.fromkeys(name for group in chosen for name in group))

    def sample(self, name: str) -> list[str]:
        """Cells from all along a column, if they are stored as text."""
        return _sample(self._column(name))

    def is_text(self, name: str) -> bool:
        """Whether most of the column's filled cells are something other than numbers."""
        filled = [cell for cell in self.sample(name) if cell.lower() not in _MISSING]
        return 2 * sum(map(spellings.is_number, filled)) < len(filled)

    def text(self, name: str) -> np.ndarray:
        """A column as Python strings, which equal cells share."""
        coded = pc.cast(self._column(name), pa.string()).fill_null("").dictionary_encode()
        coded = coded.combine_chunks()
        return np.array(coded.dictionary.to_pylist(), object)[coded.indices.to_numpy()]

    def values(self, name: str) -> np.ndarray:
        """A column as float64, which is not finite wherever a cell is bad."""
        if name not in self._values:
            cells = self._column(name)
            is_spelt = cells.type == pa.string()
            self._values[name] = (
                spellings.to_floats(cells, self._mark(name)) if is_spelt else cells.to_numpy()
            )
        return self._values[name]

    def columns(self, names: Sequence[str], texts: Sequence[str] = ()) -> Columns:
        """The named columns, bad cells and all: `texts` as strings, and the others as numbers."""
        return {name: self.text(name) if name in texts else self.values(name) for name in names}

    def checked(
        self, names: Sequence[str], texts: Sequence[str] = (), rows: int | None = None
    ) -> Columns:
        """The same or their first `rows`, but an error names the first bad cell."""
        columns = {name: column[:rows] for name, column in self.columns(names, texts).items()}
        self.refuse_bad_cells(columns, "Mend the cell.")
        return columns

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """The named columns as finite float64 `[rows, len(names)]`."""
        return np.column_stack(list(self.checked(names).values()))

    def refuse_bad_cells(self, columns: Columns, remedy: str) -> None:
        """Raise for the first row of these columns that has one."""
        flags = {name: is_bad(column) for name, column in columns.items()}
        if firsts := [(int(bad.argmax()), name) for name, bad in flags.items() if bad.any()]:
            row, name = min(firsts)
            cell = self._column(name)[row].as_py()
            found = f"holds {str(cell)[:60]!r}, which is not a finite number"
            raise DataError(
                f"{self.source}: column {name!r}, row {row + 1} "
                f"{'is empty' if cell in ('', None) else found}. {remedy}"
            )

    def _column(self, name: str) -> Any:
        places = self._places.get(name, [])
        if len(places) > 1:
            raise DataError(f"{self.source} has two columns named {name!r}. Rename one.")
        if not places:
            listed = ", ".join(map(repr, self.names[:_NAMES_SHOWN]))
            raise DataError(
                f"{self.source} has no column {name!r}. Its columns are: {listed}"
                + (" and more." if len(self.names) > _NAMES_SHOWN else ".")
                + ("" if self.has_header else " It has no header; add one to name them.")
            )
        return self.cells[places[0]]

    @cached_property
    def _proven_marks(self) -> set[str]:
        sample = [cell for column in self.cells[:100] for cell in _sample(column)]
        return set(spellings.proven_marks(sample))

    def _mark(self, name: str) -> str:
        """The decimal mark that the column's cells prove or, failing that, the other columns'."""
        cells = self._column(name)
        marked = _sample(cells)
        if not spellings.proven_marks(marked):
            marked = _sample(cells.filter(pc.match_substring_regex(cells, "[.,]")))
        if votes := Counter(spellings.proven_marks(marked)):
            return votes.most_common(1)[0][0]
        if not (doubtful := next(filter(spellings.is_number, marked), "")):
            return "."
        if len(self._proven_marks) == 1:
            return next(iter(self._proven_marks))
        if not self._proven_marks and self.usual_mark in doubtful:
            return self.usual_mark
        raise DataError(
            f"{self.source}: in column {name!r}, {doubtful!r} may have a decimal mark or a "
            "separator of thousands. Save the numbers with decimal points and no separators."
        )


def is_bad(column: np.ndarray) -> np.ndarray:
    """Which cells are empty or, among numbers, not finite."""
    return column == "" if column.dtype == object else ~np.isfinite(column)


def _sample(cells: Any) -> list[str]:
    """Cells from all along a column of text."""
    if cells.type != pa.string() or not len(cells):
        return []
    return cells[:: -(-len(cells) // _SAMPLED_CELLS)].to_pylist()

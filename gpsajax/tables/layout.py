"""Find the header and the first row of data among the opening rows of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpsajax.tables.spellings import is_number

Row = list[str]

# Not "#N/A" or "#12", which are cells.
COMMENT = r"^(?:#+|%+|//)(?:\s|$)"
_UNIT = re.compile(r"\[.*\]|\(.*\)|-?")


class Layout(NamedTuple):
    """Places count the rows that were given. `doubt` says why the rows cannot be trusted."""

    names: list[str] | None
    first_row: int
    width: int
    numeric: list[int]  # The columns that hold numbers.
    doubt: str = ""

    @property
    def quality(self) -> tuple[bool, bool, bool]:
        """Higher for the separator that the file really has."""
        is_named = bool(self.names)
        filled = len([name for name in self.names if name]) if self.names else self.width
        return is_named and bool(self.numeric), len(self.numeric) >= filled, self.width > 1


def find_layout(rows: Sequence[Row]) -> Layout:
    """The later rows show the table's width and kinds of cell, and the header stands above them."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    plain = [place for place in filled if not re.match(COMMENT, rows[place][0])]
    if not plain:
        return Layout(None, len(rows), 1, [])
    late = [rows[place] for place in plain[len(plain) * 2 // 3 :]]
    width = Counter(map(len, late)).most_common(1)[0][0]
    late = [row for row in late if len(row) == width]
    columns = [[cell for cell in column if cell] for column in zip(*late, strict=True)]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(cells)]
    last_used = max(k for k, cells in enumerate(columns) if cells)

    def is_data(row: Row) -> bool:
        if len(row) != width:
            return False
        cells = [row[k] for k in numeric if row[k]]
        return bool(cells) and all(map(is_number, cells))

    def can_name(row: Row) -> bool:
        is_full = 2 * sum(map(bool, row[: last_used + 1])) > last_used and len(row) > last_used
        return is_full and bool(row[last_used]) and not any(row[width:])

    if not numeric:
        header = next((place for place in plain if can_name(rows[place])), plain[0])
        return Layout(_padded(rows[header], width), header + 1, width, [])
    first = next((place for place in plain if is_data(rows[place])), plain[-1])
    above = [place for place in plain if place < first and can_name(rows[place])]
    wordy = [p for p in above if not any(is_number(rows[p][k]) for k in numeric)]
    start = 0
    if len(wordy) > 1 and all(_UNIT.fullmatch(cell) for cell in rows[wordy[-1]]):
        start = wordy.pop() + 1
    if above:
        header = (wordy or above)[-1]
        doubt = ""
        if header - 1 in wordy:
            doubt = (
                f"both {' '.join(rows[header - 1])[:60]!r} and {' '.join(rows[header])[:60]!r} "
                "could be the header. Keep one row of names, and start any other with '# '"
            )
        return Layout(_padded(rows[header], width), max(start, header + 1), width, numeric, doubt)
    before = next((rows[place] for place in reversed(filled) if place < first), [])
    return _without_plain_header(before, rows[first], Layout(None, first, width, numeric), late)


def _without_plain_header(before: Row, first: Row, layout: Layout, late: list[Row]) -> Layout:
    """NumPy writes its header as a comment, and pandas numbers the columns that have no name."""
    if before and re.match(COMMENT, before[0]):
        names = [re.sub(COMMENT, "", before[0]).strip(), *before[1:]]
        names = names[len(names) > layout.width and not names[0] :]
        return layout._replace(names=names) if len(names) == layout.width else layout
    counted = [cell for cell in first if cell]
    has_fractions = any(re.search("[.,]", row[k]) for row in late for k in layout.numeric[:1])
    if counted == [str(k) for k in range(len(counted))] and counted[1:] and has_fractions:
        doubt = "its first row, 0 and 1, could be names or data. Give it a header of words"
        return layout._replace(
            names=first, first_row=layout.first_row + 1, doubt=doubt * (len(first) == 2)
        )
    if (count := sum(map(bool, before))) > 1:
        return layout._replace(
            doubt=f"the line above the numbers has {count} name(s), but the rows have "
            f"{layout.width} cells. Give each column one name, in quotes if it has the separator, "
            "or start that line with '# '"
        )
    return layout


def _padded(row: Row, width: int) -> Row:
    """NumPy's mark of a comment is no part of the first name."""
    return [row[0].removeprefix("#") or row[0], *row[1:], *[""] * width][:width]

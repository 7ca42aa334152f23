"""Read a table whose cells are split by a separator or by white space."""

import csv
import re
from typing import Any

import ftfy
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpsajax.errors import DataError
from gpsajax.tables.layout import COMMENT, Layout, Row, find_layout
from gpsajax.tables.table import Table

MAX_COLUMNS = 10_000

_SEPARATORS = ",;\t| "
_OPENING_LINES, _OPENING_CHARACTERS = 300, 1 << 22
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg)\b:?", re.IGNORECASE)


def decoded(content: bytes, source: str) -> str:
    """A file's text, with one kind of line end."""
    text = ftfy.guess_bytes(content)[0].removeprefix("\ufeff")
    if "\0" in text or re.match(r'\s*(\[\s*)?\{\s*"|\s*<[?!h]', text):  # Binary, JSON or markup.
        raise DataError(f"{source} is not a table in a known format. Save it as UTF-8 CSV.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(text: str, source: str, separators: str = _SEPARATORS) -> Table:
    """Titles and comments above the header, and empty rows, are passed over with a note."""
    opening = text[:_OPENING_CHARACTERS].splitlines(keepends=True)
    opening = re.findall(r".*\n|.+\Z", "".join(opening[:_OPENING_LINES]))
    if len(text) > _OPENING_CHARACTERS:
        opening = opening[:-1]  # It may be cut.
    readings = {separator: _rows(opening, separator, source) for separator in separators}
    layouts = {separator: find_layout(rows) for separator, (rows, _) in readings.items()}
    separator = _likeliest(layouts, opening)
    layout, (rows, starts) = layouts[separator], readings[separator]
    if layout.doubt:
        raise DataError(f"{source}: {layout.doubt}.")

    body = text[sum(map(len, opening[: starts[layout.first_row]])) :]
    if not body.strip():
        raise DataError(f"{source} has no rows of data. Give a table with at least one.")
    cells, passed_over = _cells(body, separator, layout.width, source)
    above = sum(map(any, rows[: layout.first_row])) - bool(layout.names)
    notes = [f"{source}: passed over {above} line(s) of text above the data."] * (above > 0)
    notes += [f"{source}: passed over {passed_over} empty or comment row(s)."] * (passed_over > 0)
    notes += [f"{source} has no header, so its columns are c1, c2 and so on."] * (not layout.names)
    names = layout.names or [""] * layout.width
    kept = [k for k, name in enumerate(names) if name or pc.any(_is_filled(cells[k])).as_py()]
    names = [" ".join(names[k].splitlines()) or f"c{k + 1}" for k in kept]
    table = Table(
        source, names, [cells[k] for k in kept], notes, bool(layout.names),
        "," if separator == ";" else ".",
    )  # fmt: skip
    _refuse_a_summary(table)
    return table


def _rows(lines: list[str], separator: str, source: str) -> tuple[list[Row], list[int]]:
    """The rows' cells, and the line on which each row starts."""
    lines = [_single_spaced(line) for line in lines] if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, starts = [], [0]
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                raise DataError(f"{source} has over {MAX_COLUMNS} columns, the limit. Keep fewer.")
            rows.append([cell.strip() for cell in row] or [""])
            starts.append(reader.line_num)
    except csv.Error:  # With the wrong separator, a whole line is one cell, and may be too long.
        return [], [0]
    return rows, starts


def _single_spaced(text: str) -> str:
    return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", text))


def _likeliest(layouts: dict[str, Layout], lines: list[str]) -> str:
    """Of the separators under which the header best fits the rows, the one that CleverCSV finds."""
    best = max(layout.quality for layout in layouts.values())
    fitting = [separator for separator, layout in layouts.items() if layout.quality == best]
    if len({layouts[separator].width for separator in fitting}) == 1 and best[1]:
        return fitting[0]
    from clevercsv import Detector

    found = Detector().detect("".join(line[:500] for line in lines[-20:]), delimiters=fitting)
    return found.delimiter if found and found.delimiter else fitting[0]


def _cells(body: str, separator: str, width: int, source: str) -> tuple[list[Any], int]:
    """Each column's trimmed text, and how many rows were empty or comments."""
    body = (_single_spaced(body) if separator == " " else body).rstrip("\n") + "\n"
    skipped: list[str] = []
    ragged: list[Any] = []

    def on_other_width(row: Any) -> str:
        is_blank = not row.text.strip(f' \t"\x1a{separator}') or re.match(COMMENT, row.text)
        (skipped if is_blank else ragged).append(row)
        return "skip" if is_blank else "error"

    names = [str(k) for k in range(width)]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode(errors="replace")),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise DataError(f"{source} cannot be read as a table: {error}") from None
        row = ragged[0]
        raise DataError(
            f"{source}: row {row.number} ({row.text[:60]!r}) has {row.actual_columns} cell(s), "
            f"but the others have {width}. Mend it, or delete it."
        ) from None
    cells = [pc.utf8_trim(column, ' \t\xa0"') for column in parsed.columns]
    is_row = _is_filled(cells[0])
    for column in cells[1:]:
        is_row = pc.or_(is_row, _is_filled(column))
    if any(mark in body for mark in "#%/"):
        # Between separators, a mark by itself is a cell.
        comment = COMMENT if separator == " " else COMMENT + "."
        is_row = pc.and_not(is_row, pc.match_substring_regex(cells[0], comment))
    if '"' in body:
        _refuse_lost_rows(cells, source)
    # In a lone column, an empty line is a missing value.
    if width == 1 or (kept := pc.sum(is_row, min_count=0).as_py()) == len(is_row):
        return cells, len(skipped)
    return [column.filter(is_row) for column in cells], len(skipped) + len(is_row) - kept


def _is_filled(column: Any) -> Any:
    return pc.cast(pc.binary_length(column), pa.bool_())


def _refuse_lost_rows(cells: list[Any], source: str) -> None:
    """A quotation mark that is never closed swallows the rows below it into one cell."""
    for column in cells:
        has_rows = pc.match_substring_regex(column, r"\n[-+]?[0-9][^\n]*[,;\t|][^\n]*(\n|$)")
        if pc.any(has_rows).as_py():
            raise DataError(
                f"{source}: a cell in row {pc.index(has_rows, True).as_py() + 1} holds what look "
                "like later rows. Close its quotation mark."
            )


def _refuse_a_summary(table: Table) -> None:
    for column in table.cells if table.rows > 2 else ():
        last = column[-1].as_py()
        if _SUMMARY.fullmatch(last) and pc.index(column, last).as_py() == table.rows - 1:
            raise DataError(f"{table.source} ends in a row marked {last!r}. Delete that row.")

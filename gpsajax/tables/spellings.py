"""Numbers as people write them: decimal commas, grouped digits, and other minus signs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MINUS, _GAP = "\N{MINUS SIGN}", "[ '\xa0\u2009\u202f\u2019]"
OTHER_MARK = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{_GAP}|[{OTHER_MARK[mark]}])[0-9]{{3}})+"
    digits = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eEdD][-+{_MINUS}]?[0-9]+)?"
    return rf"^[-+{_MINUS}]?(?:{digits}|{grouped}(?:[{mark}][0-9]*)?)$"


_PATTERNS = {mark: re.compile(_pattern(mark)) for mark in OTHER_MARK}
_COMPLEX = re.compile(r"\(?[-+]?[0-9.][-+0-9.eE ]{0,60}[ij]\)?")


def is_number(cell: str) -> bool:
    """In any spelling, complex ones too."""
    return any(pattern.match(cell) for pattern in _PATTERNS.values()) or is_complex(cell)


def is_complex(cell: str) -> bool:
    """Such as 1+2j, (1+2j) or 1+2i."""
    return bool(_COMPLEX.fullmatch(cell))


def to_complex(cell: str) -> complex:
    """NaN if it is no number."""
    with suppress(ValueError):
        return complex(cell.replace(" ", "").replace("i", "j"))
    return complex(np.nan, np.nan)


def proven_marks(cells: Iterable[str]) -> list[str]:
    """The decimal mark of each cell that can be read with only one. 1,234 proves nothing."""
    readings = ([m for m, pattern in _PATTERNS.items() if pattern.match(cell)] for cell in cells)
    return [marks[0] for marks in readings if len(marks) == 1]


def to_floats(cells: Any, mark: str) -> np.ndarray:
    """An Arrow column of trimmed text as float64, with NaN for whatever is no number."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return pc.cast(cells, pa.float64()).to_numpy()
    plain = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[mark].pattern), cells, "nan")
    plain = pc.replace_substring_regex(plain, f"{_GAP}|[{OTHER_MARK[mark]}]", "")
    for written, meant in ((",", "."), (_MINUS, "-"), ("d", "e"), ("D", "e")):
        plain = pc.replace_substring(plain, written, meant)
    return pc.cast(plain, pa.float64()).to_numpy()

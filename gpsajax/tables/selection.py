"""Choose the columns and the rows of tables on which a model is to be fitted."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.signals.columns import PARTS
from gpsajax.signals.dataset import DataKind, Part
from gpsajax.tables import clocks
from gpsajax.tables.spellings import is_number
from gpsajax.tables.table import Table, is_bad

_MOST_DEFAULT_CATEGORIES, _ROWS_FOR_EACH_CATEGORY = 20, 5
_SHORTEST_FRAGMENT = 40
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,]{0,20}\D{0,6}")  # Such as 5%, (1.5) or 3 kg.


@dataclass(frozen=True)
class Selection:
    """The names of the columns in use. `texts` are those that hold categories."""

    inputs: list[str]
    targets: list[str]
    weight: str | None = None
    texts: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        """All of them."""
        return [*self.inputs, *self.targets, *filter(None, [self.weight])]

    def unused(self, table: Table) -> list[str]:
        """The table's other columns."""
        used = set(self.names)
        return [name for name in table.names if name not in used]


def select(
    table: Table,
    kind: DataKind,
    inputs: Sequence[str] | None,
    targets: Sequence[str] | None,
    weight: str | None = None,
) -> Selection:
    """By default the target is the last column, and the inputs are the other usable ones."""
    has_time, last = kind.has_time, table.names[-1]
    is_complex = last.endswith(PARTS[1]) and last.removesuffix(PARTS[1]) + PARTS[0] in table.names
    others = [name for name in table.names if name != weight]
    is_given, targets = bool(targets), table.resolved(targets or others[-2 if is_complex else -1 :])
    others = [name for name in others if name not in targets]
    if kind.has_symbols and len(targets) == 1:
        # The other half of a QAM symbol must never pass for a received signal.
        twins = [
            name
            for name in others
            if name not in (inputs or ()) and _are_twins(table, name, *targets)
        ]
        if len(twins) < len(others):
            others = [name for name in others if name not in twins]
            targets = targets if is_given else [*twins[-1:], *targets]
    if inputs is None:
        inputs = _default_inputs(table, others, has_time, has_categories=kind.has_labels)
    selection = Selection(table.resolved(inputs), targets, weight)
    if both := [name for name in selection.names if selection.names.count(name) > 1]:
        role = "the weight and another column" if both[0] == weight else "an input and a target"
        raise OptionError(f"{both[0]!r} is both {role}. Give it as only one.")
    if not is_given and not kind.has_labels and table.is_text(targets[-1]):
        raise DataError(f"The last column, {last!r}, holds text. Name the target with --target.")
    may_be_text = [] if has_time else [*selection.inputs, *targets * kind.has_labels]
    return Selection(selection.inputs, targets, weight, list(filter(table.is_text, may_be_text)))


def _are_twins(table: Table, name: str, other: str) -> bool:
    """Whether two columns take the same few values."""
    with suppress(DataError):  # An unused column may hold anything.
        first, second = (np.unique(table.values(each)[:10_000].round(4)) for each in (name, other))
        return len(first) <= 16 and np.array_equal(first, second)
    return False


def _default_inputs(
    table: Table, names: list[str], has_time: bool, *, has_categories: bool
) -> list[str]:
    def is_usable(name: str) -> bool:
        if not table.is_text(name):
            return bool(np.isfinite(table.values(name)).mean() > 0.5)
        most = min(_MOST_DEFAULT_CATEGORIES, table.rows // _ROWS_FOR_EACH_CATEGORY)
        cells = table.text(name) if has_categories else np.array([""])
        return 1 < len(set(cells)) <= most and not is_bad(cells).mean() > 0.5

    usable = list(filter(is_usable, names))
    for name in (name for name in names if name not in usable):
        cells = table.sample(name)
        amounts = [cell for cell in cells if _AMOUNT.fullmatch(cell) and not is_number(cell)]
        if 2 * len(amounts) > len(cells):
            table.notes.append(
                f"{table.source}: {name!r} is not used, as it holds text such as {amounts[0]!r}. "
                "To use it, save it as plain numbers."
            )
    inputs = [
        name
        for name in usable
        if table.is_text(name) or not clocks.is_bookkeeping(table, name, has_time=has_time)
    ]
    # A table's formula needs something to read.
    return inputs if inputs or has_time else usable


def parts_of(
    table: Table, selection: Selection, *, has_time: bool, drops_bad_rows: bool
) -> list[Part]:
    """The table's rows. In a series, dropping a row splits the recording there."""
    columns = table.columns(selection.names, selection.texts)
    groups: list[slice | np.ndarray] = [slice(None)]
    if drops_bad_rows:
        is_good = ~np.any([is_bad(column) for column in columns.values()], axis=0)
        groups = _stretches(is_good) if has_time else [is_good]
        kept = sum(np.count_nonzero(is_good[rows]) for rows in groups)
        if not kept:
            raise DataError(f"{table.source} has no row without a bad cell. Use other columns.")
        note = f"{table.source}: dropped {table.rows - is_good.sum()} row(s) with a bad cell"
        if short := is_good.sum() - kept:
            note += f", and {short} in stretches too short to use"
        table.notes.append(note + f"; {len(groups)} recording(s) remain" * has_time + ".")
    else:
        table.refuse_bad_cells(columns, "Mend the cell, or give --drop-bad-rows.")
    return [
        Part(
            {name: columns[name][rows] for name in selection.inputs},
            {name: columns[name][rows] for name in selection.targets},
            columns[selection.weight][rows] if selection.weight else None,
        )
        for rows in groups
    ]


def _stretches(is_good: np.ndarray) -> list[slice | np.ndarray]:
    """A short stretch would shorten the lags that all the others may have."""
    edges = np.flatnonzero(np.diff(is_good, prepend=False, append=False)).tolist()
    spans = list(pairwise(edges))[::2]
    least = min(_SHORTEST_FRAGMENT, max((stop - start for start, stop in spans), default=0) / 2)
    return [slice(start, stop) for start, stop in spans if stop - start >= least]

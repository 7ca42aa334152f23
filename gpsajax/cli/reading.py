"""Read a command's files, and say what was made of them."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from gpsajax.cli.search_flags import SearchFlags
from gpsajax.model.model import Model, load
from gpsajax.model.typed import assigned_names, typed_model
from gpsajax.signals.categories import categories
from gpsajax.signals.columns import Columns
from gpsajax.signals.dataset import DataKind, Dataset, make_dataset
from gpsajax.tables import clocks
from gpsajax.tables.files import read_table
from gpsajax.tables.selection import Selection, parts_of, select
from gpsajax.tables.table import Table
from gpsajax.trees.infix_printer import quote

_NAMES_SHOWN = 60


def read_tables(paths: Sequence[Path | None]) -> list[Table]:
    """Those that are named."""
    tables = [read_table(path) for path in paths if path]
    for table in tables:
        print_notes(table)
    return tables


def print_notes(table: Table) -> None:
    """Each note once."""
    while table.notes:
        print(f"Note: {table.notes.pop(0)}", file=sys.stderr)


def dataset_of(
    kind: DataKind,
    tables: Sequence[Table],
    flags: SearchFlags,
    like: Model | None = None,
    sample_time: float | None = None,
) -> Dataset:
    """The last table is the validation data, if the flags name any. `like` gives the columns."""
    has_time = kind.has_time
    inputs, targets = flags.input, flags.target
    if like:
        inputs, targets = inputs or like.inputs, targets or like.outputs  # type: ignore[assignment]
    selection = select(tables[0], kind, inputs, targets, flags.weight)
    groups = {"Target": selection.targets, "Inputs": selection.inputs}
    groups |= {"Categories": [name for name in selection.texts if name in selection.inputs]}
    groups |= {
        "Weight": [flags.weight or ""] * bool(flags.weight),
        "Not used": selection.unused(tables[0]),
    }
    said = (f"{k}: {_listed(names)}." for k, names in groups.items() if names or k == "Inputs")
    print(*said, file=sys.stderr)

    parts = []
    for table in tables:
        is_validation = flags.validate and table is tables[-1]
        own = selection
        if is_validation and flags.weight not in table.names:
            own = Selection(selection.inputs, selection.targets, None, selection.texts)
        parts.append(parts_of(table, own, has_time=has_time, drops_bad_rows=flags.drop_bad_rows))
        if has_time:
            found = checked_sample_time(table, selection.unused(table))
            sample_time = found if sample_time is None else sample_time
        print_notes(table)
    validation = parts.pop() if flags.validate else []
    training = [part for each in parts for part in each]
    return make_dataset(kind, training, validation, sample_time=sample_time, like=like)


def checked_sample_time(table: Table, unused: list[str]) -> float | None:
    """The step of the table's clock, if it has one. Uneven steps get a note."""
    if not (clock := clocks.time_steps(table, unused)):
        return None
    if note := clocks.unevenness(*clock):
        table.notes.append(f"{table.source}: {note}")
    return clocks.sample_time(clock[1])


def is_model_file(text: str) -> bool:
    """Whether an argument names a file, and is not a formula."""
    # Unlike Path's, these take any text, however long.
    return text.endswith(".json") or (os.path.exists(text) and not os.path.isdir(text))  # noqa: PTH110, PTH112


def model_from(
    text: str, table: Table, targets: Sequence[str] | None, default: str | None = None
) -> Model:
    """A model file, or a formula over the table's columns, whose target by default is the last."""
    if is_model_file(text):
        return load(text)
    targets = targets or assigned_names(text, table.names) or [default or table.names[-1]]
    return typed_model(text, table.names, table.resolved(targets))


def inputs_for(model: Model, table: Table) -> Columns | int:
    """As `Model.predict` takes them."""
    known = categories(model.indicators)
    columns = table.checked(model.inputs, list(known))
    for name, values in known.items():
        if unseen := sorted(set(columns[name]) - set(values)):
            table.notes.append(
                f"{table.source}: {name!r} has {len(unseen)} value(s) that training never met, "
                f"such as {unseen[0]!r}. They count as none of its categories."
            )
    if model.has_time:
        checked_sample_time(table, Selection(list(model.inputs), list(model.outputs)).unused(table))
    print_notes(table)
    return columns or table.rows


def outputs_for(model: Model, table: Table, rows: int | None = None) -> Columns:
    """The measured outputs or labels, or their first `rows`."""
    is_text = bool(model.classes) and (
        isinstance(model.classes[0], str) or table.is_text(model.outputs[0])
    )
    return table.checked(model.outputs, model.outputs * is_text, rows)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return (", ".join(map(quote, names[:_NAMES_SHOWN])) or "none") + more

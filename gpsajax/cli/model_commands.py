"""The commands that use a saved model. They never load JAX."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gpsajax.errors import OptionError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
DataFile = Annotated[Path, Argument(metavar="DATA", help="A CSV file with the model's columns.")]
Warmup = Annotated[
    int | None,
    Option(metavar="N", help="Start from so many measured outputs. Default: as in the search."),
]
Horizon = Annotated[
    int | None, Option(metavar="K", help="Predict K steps ahead, not in a free run.")
]


def predict(
    model: ModelFile, data: DataFile, warmup: Warmup = None, horizon: Horizon = None
) -> None:
    """Write a model's predictions as CSV, one row for each row of the data."""
    from gpsajax.model.file import load
    from gpsajax.signals.table import read_table

    loaded, table = load(model), read_table(data)
    measured = None
    if loaded.task != "equalise":
        if warmup is None:
            warmup = loaded.warmup if set(loaded.outputs) <= set(table.names) else 0
        if warmup >= table.rows:
            raise OptionError(
                f"A warm-up of {warmup} leaves no row to predict. Give a shorter --warmup."
            )
        if warmup > 0:
            print(f"The first {warmup} row(s) are the warm-up, as measured.", file=sys.stderr)
        if needed := loaded.measured_rows_needed(table.rows, warmup, horizon):
            measured = table.numbers(loaded.outputs, needed)
    predicted = loaded.predict(
        table.numbers(loaded.inputs), measured, warmup=warmup, horizon=horizon
    )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    # A spreadsheet would run a name that starts like a formula.
    writer.writerow("'" * name.startswith(tuple("=+-@\t\r")) + name for name in loaded.outputs)
    writer.writerows(predicted.tolist())


def score(
    model: ModelFile,
    data: DataFile,
    warmup: Warmup = None,
    horizon: Horizon = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare a model's predictions with the measured outputs after the warm-up."""
    from gpsajax.model.file import load
    from gpsajax.signals.table import read_table

    loaded, table = load(model), read_table(data)
    inputs, measured = table.numbers(loaded.inputs), table.numbers(loaded.outputs)
    figures = loaded.score(inputs, measured, warmup=warmup, horizon=horizon)
    if as_json:
        print(json.dumps(figures))
        return
    targets = figures.pop("targets", {})
    for name, value in (*figures.items(), *targets.items()):
        print(f"{name}: {_plain(value)}")


def show(
    model: ModelFile,
    paper: Annotated[
        bool, Option("--paper", help="Print only the paper's prefix notation.")
    ] = False,
) -> None:
    """Print a model's formula in full precision, and its front of size against error."""
    from gpsajax.cli import reports
    from gpsajax.model.file import load
    from gpsajax.trees.paper_notation import to_paper

    loaded = load(model)
    if paper:
        print(to_paper(loaded.formula))
        return
    reports.print_front(loaded)
    reports.print_formula(loaded, is_exact=True)
    reports.print_provenance(loaded)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_plain(figure)}" for name, figure in value.items())
    if isinstance(value, list):
        return " to ".join(map(_plain, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)

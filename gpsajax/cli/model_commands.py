"""The commands that use a saved model. Only a Bode plot loads JAX."""

import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gpsajax.errors import OptionError

if TYPE_CHECKING:
    import numpy as np

    from gpsajax.model.model import Model
    from gpsajax.tables.table import Table

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
AnyModel = Annotated[str, Argument(metavar="MODEL", help="A model file, or a formula.")]
_DATA = Argument(metavar="DATA", help="A table with the model's columns; - is standard input.")
Warmup = Annotated[
    int | None,
    Option(metavar="N", help="Start from so many measured outputs. Default: as in the search."),
]
Horizon = Annotated[
    int | None, Option(metavar="K", help="Predict K steps ahead, not in a free run.")
]
Nodes = Annotated[int | None, Option(metavar="N", help="Use the front's entry of this size.")]
Target = Annotated[list[str] | None, Option(metavar="NAME", help="What a typed formula gives.")]


def predict(
    model: AnyModel,
    data: Annotated[Path, _DATA],
    warmup: Warmup = None,
    horizon: Horizon = None,
    past: Annotated[
        Path | None, Option(metavar="FILE", help="Start after these rows of outputs and inputs.")
    ] = None,
    steps: Annotated[
        int | None,
        Option(metavar="N", min=1, max=10**8, help="With no input: the N values after the data."),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Write a classifier's too, before its labels.")
    ] = False,
    nodes: Nodes = None,
    target: Target = None,
) -> None:
    """Write a model's predictions as CSV, one row for each row of the data."""
    from gpsajax.cli import reading
    from gpsajax.signals.columns import label_text
    from gpsajax.tables.writing import write_csv

    table, *before = reading.read_tables([data, past])
    loaded = _picked(reading.model_from(model, table, target, "y"), nodes)
    if sum([bool(past), bool(steps), (warmup, horizon) != (None, None)]) > 1:
        raise OptionError("Give --past, or --steps, or --warmup and --horizon, and not a mixture.")
    if steps and loaded.inputs:
        raise OptionError("This model needs its future inputs. Give them as DATA, with --past.")
    inputs = reading.inputs_for(loaded, table)
    if past or steps:
        earlier = before[0] if past else table
        has_inputs = loaded.inputs and set(loaded.inputs) & set(earlier.names)
        known = reading.outputs_for(loaded, earlier), has_inputs and earlier.checked(loaded.inputs)
        predicted = loaded.stream(known[0], known[1] or None).step(steps or inputs)
    else:
        predicted = _aligned(loaded, table, inputs, warmup, horizon)
    names, columns = list(loaded.outputs), list(predicted.T)
    if probabilities:
        names = [*(f"P({label_text(label)})" for label in loaded.classes), *names]
        columns = [*loaded.probabilities(inputs).T, *columns]
    write_csv(names, columns, sys.stdout)


def score(
    model: AnyModel,
    data: Annotated[list[Path], _DATA],
    warmup: Warmup = None,
    horizon: Horizon = None,
    weight: Annotated[str | None, Option(metavar="NAME", help="A column of weights.")] = None,
    nodes: Nodes = None,
    target: Target = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compare a model's predictions with the measured outputs, pooled over the files."""
    from gpsajax.cli import reading

    tables = reading.read_tables(data)
    loaded = _picked(reading.model_from(model, tables[0], target), nodes)
    figures = loaded.score(
        [reading.inputs_for(loaded, table) for table in tables],
        [reading.outputs_for(loaded, table) for table in tables],
        warmup=warmup,
        horizon=horizon,
        weights=[table.numbers([weight])[:, 0] for table in tables] if weight else None,
    )
    if as_json:
        print(json.dumps(figures))
        return
    targets = figures.pop("targets", {})
    for name, value in (*figures.items(), *targets.items()):
        print(f"{name}: {_plain(value)}")


def show(
    model: ModelFile,
    nodes: Nodes = None,
    paper: Annotated[
        bool, Option("--paper", help="Print only the paper's prefix notation.")
    ] = False,
) -> None:
    """Print a model's formula in full precision, and its front of size against error."""
    from gpsajax.cli import reports
    from gpsajax.model.model import load
    from gpsajax.trees.paper_notation import to_paper

    loaded = _picked(load(model), nodes)
    if paper:
        print(to_paper(loaded.formula))
        return
    reports.print_front(loaded)
    reports.print_formula(loaded, is_exact=True)
    reports.print_provenance(loaded)


def export(
    model: ModelFile,
    to: Annotated[str, Option(metavar="FORMAT", help="c, python, matlab, sympy, latex or dot.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: standard output.")] = None,
    name: Annotated[
        str | None, Option(metavar="NAME", help="Of the function in C or MATLAB. Default: model.")
    ] = None,
    nodes: Nodes = None,
) -> None:
    """Write a model as code, as algebra, or as a graph."""
    from gpsajax.cli import destinations
    from gpsajax.model.exports import is_plain_name
    from gpsajax.model.model import load

    if name is None:
        # MATLAB finds a function by the name of its file.
        name = out.stem if out and to == "matlab" and is_plain_name(out.stem) else "model"
    text = _picked(load(model), nodes).export(to, name)
    if out:
        destinations.require_writable("--out", out, [model])
        destinations.write(out, text.encode())
    else:
        print(text, end="")


def plot(
    model: AnyModel,
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    data: Annotated[Path | None, _DATA] = None,
    kind: Annotated[
        str,
        Option(
            metavar="NAME",
            help="overview, fit, residuals, bode, front, history, tree, symbols or snr.",
        ),
    ] = "overview",
    warmup: Warmup = None,
    horizon: Horizon = None,
    nodes: Nodes = None,
    target: Target = None,
) -> None:
    """Draw how a model fits, its response, its tree, or how its search went."""
    import matplotlib

    from gpsajax.cli import destinations, reading
    from gpsajax.model.model import load

    matplotlib.use("agg")
    from matplotlib import pyplot

    destinations.require_writable("--out", out, [Path(model), *filter(None, [data])])
    if (form := out.suffix[1:].lower()) not in ("png", "svg", "pdf", "jpg", "jpeg", "eps"):
        raise OptionError(f"--out {out} has no picture's ending. Use .png, .svg or .pdf.")
    tables, sides = reading.read_tables([data]), []
    loaded = _picked(reading.model_from(model, tables[0], target) if data else load(model), nodes)
    if data:
        sides = [reading.inputs_for(loaded, tables[0]), reading.outputs_for(loaded, tables[0])]
    figure, picture = loaded.plot(kind, *sides, warmup=warmup, horizon=horizon), io.BytesIO()
    figure.savefig(picture, format=form, dpi=120)
    pyplot.close(figure)
    destinations.write(out, picture.getvalue())


def _picked(model: "Model", nodes: int | None) -> "Model":
    return model if nodes is None else model.pick(nodes)


def _aligned(
    model: "Model", table: "Table", inputs: Any, warmup: int | None, horizon: int | None
) -> "np.ndarray":
    """The predictions, with no more of the measured outputs read than they need."""
    from gpsajax.cli import reading
    from gpsajax.model.prediction import measured_rows_needed

    if model.task != "identify":
        return model.predict(inputs, horizon=horizon)
    if warmup is None:
        warmup = model.warmup if set(model.outputs) <= set(table.names) else 0
    if warmup >= table.rows:
        raise OptionError(
            f"A warm-up of {warmup} leaves no row to predict. Give a shorter --warmup."
        )
    needed = measured_rows_needed(table.rows, warmup, horizon)
    measured = reading.outputs_for(model, table, needed) if needed else None
    if warmup > 0:
        print(f"The first {warmup} row(s) are the warm-up, as measured.", file=sys.stderr)
    return model.predict(inputs, measured, warmup=warmup, horizon=horizon)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_plain(figure)}" for name, figure in value.items())
    if isinstance(value, list):
        return " to ".join(map(_plain, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)

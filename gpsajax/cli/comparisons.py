"""Print a result beside its baselines, on data that the search did not see."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gpsajax.cli.reports import print_table
from gpsajax.errors import DivergenceError
from gpsajax.model.model import Model
from gpsajax.signals.metrics import ErrorCount
from gpsajax.signals.recordings import Recording
from gpsajax.trees.simplify import multiplications

_NOTHING_HELD_OUT = (
    "There are too few rows to hold any out, so the errors above are training errors.\n"
)


def print_fits(models: Mapping[str, Model], held_out: Sequence[Recording]) -> None:
    """Free-run errors on the ends of the recordings."""
    scores = _scores(models, held_out)
    if not scores:
        print(_NOTHING_HELD_OUT)
        return
    rows = []
    for name, figures in scores.items():
        error = f"{math.sqrt(_mean(figures, 'rmse', 2)):.4g}" if figures else "diverged"
        rows.append([name, str(models[name].nodes), error])
    print(f"Free run on the last {sum(r.samples for r in held_out):,} rows, which were held out:")
    print_table(["model", "nodes", "RMSE"], rows)


def error_rate_rows(models: Mapping[str, Model], checks: Sequence[Recording]) -> list[list[str]]:
    """Bit error rates, with their intervals and what each equaliser costs."""
    rows = []
    for name, figures in _scores(models, checks).items():
        model, cells = models[name], ["diverged", ""]
        if figures:
            bits = sum(f["rows"] for f in figures) * (len(model.alphabet) - 1).bit_length()
            count = ErrorCount(round(_mean(figures, "ber") * bits), bits)
            cells = [f"{count.rate:.3g}", "{:.2g} to {:.2g}".format(*count.interval())]
        rows.append([name, *cells, str(model.delay), str(multiplications(model.formula))])
    return rows


def print_error_rates(
    rows: Sequence[Sequence[str]], checks: Sequence[Recording], source: str
) -> None:
    """The table of `error_rate_rows`."""
    if not rows:
        print(_NOTHING_HELD_OUT)
        return
    print(f"Bit error rate on {sum(r.samples for r in checks):,} {source} symbols:")
    print_table(["equaliser", "BER", "95 % interval", "delay", "multiplications"], rows)


def _scores(
    models: Mapping[str, Model], recordings: Sequence[Recording]
) -> dict[str, list[dict[str, Any]]]:
    """Each model's figures on each recording that is long enough; none where it diverged."""
    needed = max(model.warmup + model.delay for model in models.values())
    recordings = [recording for recording in recordings if recording.samples > needed]

    def figures(model: Model) -> list[dict[str, Any]]:
        try:
            return [model.score(*recording) for recording in recordings]
        except DivergenceError:
            return []

    return {name: figures(model) for name, model in models.items()} if recordings else {}


def _mean(figures: Sequence[dict[str, Any]], key: str, power: int = 1) -> float:
    rows = sum(f["rows"] for f in figures)
    return sum(f["rows"] / rows * math.prod([f[key]] * power) for f in figures)

"""An equaliser's error rate beside the plain equalisers', on symbols that are new to all."""

from collections.abc import Mapping, Sequence

from gpsajax.cli.reports import print_table
from gpsajax.errors import DivergenceError
from gpsajax.model.model import Model
from gpsajax.signals.recordings import Recording, total_samples
from gpsajax.trees.simplify import multiplications


def error_rate_rows(models: Mapping[str, Model], checks: Sequence[Recording]) -> list[list[str]]:
    """Bit error rates, with their intervals and what each equaliser costs."""
    rows = []
    for name, model in models.items():
        long_enough = [check for check in checks if check.samples > model.warmup + model.delay]
        if long_enough:
            cost = str(multiplications(model.formula))
            rows.append([name, *_rate_and_interval(model, long_enough), str(model.delay), cost])
    return rows


def print_error_rates(
    rows: Sequence[Sequence[str]], checks: Sequence[Recording], source: str
) -> None:
    """The table of `error_rate_rows`."""
    if not rows:
        print("There are too few rows to hold any out, so the errors above are training errors.\n")
        return
    print(f"Bit error rate on {total_samples(checks):,} {source} symbols:")
    print_table(["equaliser", "BER", "95 % interval", "delay", "multiplications"], rows)


def _rate_and_interval(model: Model, checks: Sequence[Recording]) -> list[str]:
    try:
        figures = model.score([c.inputs for c in checks], [c.targets for c in checks])
    except DivergenceError:
        return ["diverged", ""]
    return [f"{figures['ber']:.3g}", "{:.2g} to {:.2g}".format(*figures["ber_interval"])]

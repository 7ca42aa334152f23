"""`gpsajax equalise`."""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gpsajax.cli.search_flags import SearchFlags, with_search_flags
from gpsajax.errors import OptionError

if TYPE_CHECKING:
    from gpsajax.signals.channels import Channel

_TRAINING_SYMBOLS = 100_000
_FRESH_SYMBOLS = 200_000


@with_search_flags("max_delay", "feedback")
def equalise(
    flags: SearchFlags,
    files: Annotated[
        list[Path] | None, Argument(help="Recordings with the known symbols as the target.")
    ] = None,
    channel: Annotated[
        str | None,
        Option(metavar="NAME", help="Simulate lc1, lc2, nlc, proakis-a, -b, -c or jaeger-haas."),
    ] = None,
    taps: Annotated[
        str | None,
        Option(metavar="LIST", help="Simulate a channel with these taps, such as 1,0.7."),
    ] = None,
    polynomial: Annotated[
        str | None, Option(metavar="LIST", help="After the taps: 1,0.2 is v + 0.2 v^2.")
    ] = None,
    levels: Annotated[int | None, Option(metavar="N", help="PAM levels to send.")] = None,
    snr: Annotated[
        float | None, Option(metavar="DB", help="Of the simulation. Default: 30.")
    ] = None,
    symbols: Annotated[
        int | None, Option(metavar="N", min=20, max=10**7, help="Training symbols to simulate.")
    ] = None,
) -> None:
    """Find an equaliser for a simulated channel or a recorded link. The default budget is 30 s."""
    import numpy as np

    from gpsajax.cli import cluster, comparisons, reading, reports, searching
    from gpsajax.model.records import Link
    from gpsajax.search import fitting
    from gpsajax.signals.dataset import Dataset
    from gpsajax.tasks.equalise import Equalisation, hold_out

    flags = cluster.joined(flags)
    options, link = searching.checked_options(flags, files or ()), None
    if files:
        if any(value is not None for value in (channel, taps, polynomial, levels, snr, symbols)):
            raise OptionError("Give recordings or the options of a simulated channel, not both.")
        tables = reading.read_tables([*files, flags.validate])
        data = reading.dataset_of(Equalisation.data_kind, tables, flags, options.earlier)
        training, checks = hold_out(data.recordings)
        data, source = dataclasses.replace(data, recordings=training), "held-out"
    else:
        if flags.target or flags.input or flags.validate or flags.weight:
            raise OptionError("Columns and --validate need a recording. Name its file.")
        made, rng = _channel(channel, taps, polynomial, levels), np.random.default_rng(options.seed)
        snr = 30.0 if snr is None else snr
        data = Dataset(("x",), ("y",), [made.transmit(symbols or _TRAINING_SYMBOLS, snr, rng)])
        checks, source = [made.transmit(_FRESH_SYMBOLS, snr, rng)], "fresh"
        link = Link(made, snr if snr < np.inf else None)

    fitting.require_same_columns(options.earlier, Equalisation.kind, data)
    task = Equalisation.pose(data, options)
    checks = [check.rows(0, _FRESH_SYMBOLS) for check in checks]
    # The rivals now, so that the budget covers them.
    rival_rows = comparisons.error_rate_rows(task.rivals, checks)
    model = searching.search_and_save(
        task, data, flags, lambda model: dataclasses.replace(model, link=link)
    )
    reports.print_front(model)
    reports.print_formula(model)
    rows = comparisons.error_rate_rows({"this formula": model}, checks) + rival_rows
    comparisons.print_error_rates(rows, checks, source)
    reports.print_provenance(model)


def _channel(
    name: str | None, taps: str | None, polynomial: str | None, levels: int | None
) -> "Channel":
    from gpsajax.signals.channels import Channel, channel_named

    if (name is None) == (taps is None):
        raise OptionError("Give one of: a recording's file, --channel NAME, or --taps LIST.")
    channel = Channel(_numbers("--taps", taps or "")) if name is None else channel_named(name)
    if polynomial is not None:
        channel = dataclasses.replace(channel, polynomial=_numbers("--polynomial", polynomial))
    return channel if levels is None else dataclasses.replace(channel, levels=levels)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.findall(r"[^\s,]+", text)))
    except ValueError:
        raise OptionError(
            f"{option} takes numbers and commas, such as 1,0.7, not {text!r}."
        ) from None

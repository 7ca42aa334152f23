"""`gpsajax equalise`."""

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


@with_search_flags
def equalise(
    flags: SearchFlags,
    files: Annotated[
        list[Path] | None, Argument(help="CSV recordings with the known symbols as the target.")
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
    max_delay: Annotated[
        int | None, Option(metavar="N", help="The longest decision delay.")
    ] = None,
) -> None:
    """Find an equaliser for a simulated channel or a recorded link. The default budget is 30 s."""
    import numpy as np

    from gpsajax.cli import comparisons, reports, searching
    from gpsajax.search import equalisation

    options = flags.options(max_delay=max_delay)
    if files:
        if any(value is not None for value in (channel, taps, polynomial, levels, snr, symbols)):
            raise OptionError("Give recordings or the options of a simulated channel, not both.")
        data = searching.read_data(files, flags)
        if len(data.targets) > 1:
            raise OptionError("An equaliser has one --target: the column of known symbols.")
        training, checks = equalisation.hold_out(data.recordings)
        source = "held-out"
    else:
        if flags.target or flags.input or flags.validate:
            raise OptionError("--target, --input and --validate need a recording. Name its file.")
        searching.check_destinations(flags)
        link, rng = _channel(channel, taps, polynomial, levels), np.random.default_rng(options.seed)
        snr = 30.0 if snr is None else snr
        training = [link.transmit(symbols or _TRAINING_SYMBOLS, snr, rng)]
        checks, source = [link.transmit(_FRESH_SYMBOLS, snr, rng)], "fresh"
        data = searching.Data(["x"], ["y"], training, [])

    problem, rivals = equalisation.equalisation_problem(
        training, data.inputs, data.targets[0], options, data.validation
    )
    rival_rows = comparisons.error_rate_rows(rivals, checks)  # Now, so that the budget covers it.
    model = searching.search_and_save(problem, options, flags, equalisation.DEFAULT_SECONDS)
    reports.print_front(model)
    reports.print_formula(model)
    rows = comparisons.error_rate_rows({"this formula": model}, checks) + rival_rows
    comparisons.print_error_rates(rows, checks, source)
    reports.print_provenance(model)


def _channel(
    name: str | None, taps: str | None, polynomial: str | None, levels: int | None
) -> "Channel":
    from dataclasses import replace

    from gpsajax.signals.channels import Channel, channel_named

    if (name is None) == (taps is None):
        raise OptionError("Give one of: a recording's file, --channel NAME, or --taps LIST.")
    channel = Channel(_numbers("--taps", taps or "")) if name is None else channel_named(name)
    if polynomial is not None:
        channel = replace(channel, polynomial=_numbers("--polynomial", polynomial))
    return channel if levels is None else replace(channel, levels=levels)


def _numbers(option: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.findall(r"[^\s,]+", text)))
    except ValueError:
        raise OptionError(
            f"{option} takes numbers and commas, such as 1,0.7, not {text!r}."
        ) from None

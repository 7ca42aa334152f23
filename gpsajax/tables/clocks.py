"""Recognise time stamps and row counters, which are no inputs."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpsajax.tables.table import Table

_TIME = re.compile(r"(time(_?stamp)?|date(_?time)?|epoch|zeit|t|sec(ond)?s?)(?![a-z0-9])", re.I)
_COUNTER = re.compile(r"(unnamed: ?\d+|index|idx|id|row|sample|no|nr|#|.*[ _]id)\.?$", re.I)
_EPOCH = 3e8  # Seconds since 1970 passed this in 1979.


def is_bookkeeping(table: Table, name: str, *, has_time: bool) -> bool:
    """Whether a column of numbers only says when or which a row is.

    In a table with no time, a column that rises evenly may well be a grid of settings, and `t` a
    law's variable, so it takes more to rule one out.
    """
    values = table.values(name)
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if len(steps) < 2:
        return False
    rises = bool(np.mean(steps >= 0) > 0.99 and values[-1] > values[0])
    if _COUNTER.match(name) and len(np.unique(values)) == len(values):
        return not (values % 1).any()
    if rises and _TIME.match(name) and (has_time or name.lower() != "t"):
        return True
    if has_time:
        usual = np.median(steps)
        return bool(steps.min() > 0 and np.mean(np.abs(steps - usual) < 0.5 * usual) > 0.9)
    return bool((values[0] in (0, 1) and (steps == 1).all()) or (rises and values[0] > _EPOCH))


def time_steps(table: Table, unused: list[str]) -> tuple[str, np.ndarray] | None:
    """The name of the table's clock among these columns, and the steps between its rows."""
    for name in sorted(unused, key=lambda name: not _TIME.match(name)):
        if table.names.count(name) > 1:
            continue
        if table.is_text(name):
            times = _seconds(table.text(name))
        else:
            is_clock = _TIME.match(name) or is_bookkeeping(table, name, has_time=True)
            times = table.values(name) if is_clock else None
        if times is not None and len(times) > 2 and np.isfinite(times).all():
            return name, np.diff(times)
    return None


def sample_time(name: str, steps: np.ndarray) -> float | None:
    """The usual step, unless the clock only counts rows."""
    usual = float(np.median(steps))
    return float(f"{usual:.9g}") if usual > 0 and not _COUNTER.match(name) else None


def unevenness(name: str, steps: np.ndarray) -> str | None:
    """What to tell the user, if the steps differ by more than a clock's rounding or jitter."""
    usual = np.median(steps)
    odd = np.flatnonzero((np.abs(steps - usual) > 0.25 * abs(usual)) | (steps < 0))
    if not len(odd):
        return None
    return (
        f"the time steps in {name!r} are uneven: {len(odd)} differ from the usual {usual:.6g}, "
        f"the first before row {odd[0] + 2} ({steps[odd[0]]:.6g}). Rows are taken as evenly "
        "spaced, so resample the data, or split the file at its gaps."
    )


def _seconds(stamps: np.ndarray) -> np.ndarray | None:
    """ISO 8601 stamps, with or without a zone or a date."""
    has_no_date = re.match(r"\d\d:\d\d", stamps[0])
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            cells = pa.array("1970-01-01 " + stamps if has_no_date else stamps, pa.string())
            ticks = pc.cast(pc.cast(cells, pa.timestamp("ns", zone)), pa.int64()).to_numpy()
            return (ticks - ticks[0]) / 1e9
    return None

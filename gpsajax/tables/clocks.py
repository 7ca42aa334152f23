"""Recognise time stamps and row counters, which are no inputs."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpsajax.errors import DataError
from gpsajax.tables.table import Table

_UNIT = r" ?([(\[/].*|_(s|ms|us|ns|sec|min|h))?$"
_TIME = re.compile(r"(time([ _]?stamp)?|date([ _]?time)?|epoch|zeit|seconds)" + _UNIT, re.I)
_T = re.compile("t" + _UNIT)  # T is more often a temperature.
_COUNTER = re.compile(r"(unnamed: ?\d+|index|idx|id|row|sample|no|nr|#|.*[ _]id)\.?$", re.I)
_EPOCHS = 1e9, 1e12, 1e15, 1e18  # Times since 1970 are 1.2 to 2.2 times one of these.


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
    if _COUNTER.match(name) and len(np.unique(values)) == len(values):
        return not (values % 1).any()
    rises = bool(np.mean(steps > 0) > 0.9)
    if has_time:
        usual = np.median(steps)
        is_even = steps.min() > 0 and np.mean(np.abs(steps - usual) < 0.5 * usual) > 0.9
        return bool(is_even or _TIME.match(name) or (rises and _T.match(name)))
    is_epoch = any(1.2 * unit < values[0] < 2.2 * unit > 20 * np.ptp(values) for unit in _EPOCHS)
    counts = values[0] in (0, 1) and (steps == 1).all()
    return bool(counts or (rises and (is_epoch or _TIME.match(name))))


def time_steps(table: Table, unused: list[str]) -> tuple[str, np.ndarray] | None:
    """The name of the table's clock among these columns, and the steps between its rows."""
    unused = [name for name in unused if not _COUNTER.match(name)]
    for name in sorted(unused, key=lambda name: not (_TIME.match(name) or _T.match(name))):
        times = None
        with suppress(DataError):  # An unused column may hold anything.
            if table.is_text(name):
                times = _seconds(table.text(name))
            elif is_bookkeeping(table, name, has_time=True):
                times = table.values(name)
        if times is not None and len(times) > 2 and np.isfinite(times).all():
            return name, np.diff(times)
    return None


def sample_time(steps: np.ndarray) -> float | None:
    """The usual step."""
    usual = float(np.median(steps))
    return float(f"{usual:.9g}") if usual > 0 else None


def unevenness(name: str, steps: np.ndarray) -> str | None:
    """What to tell the user, if the steps differ by more than a clock's rounding or jitter."""
    usual = np.median(steps)
    if usual < 0:
        return f"{name!r} runs backwards. Rows are taken in their order, so sort them by time."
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

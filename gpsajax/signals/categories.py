"""Turn inputs into the signals that a formula reads: numbers, then indicators of categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.errors import DataError
from gpsajax.signals.columns import Columns, Indicator, as_numbers, as_text, holds_text

MAX_CATEGORIES = 100
_MOST_CODES = 8


def find_indicators(inputs: Columns, *, in_numbers: bool) -> tuple[Indicator, ...]:
    """One for each value of a text column and, `in_numbers`, of one with a few whole numbers.

    Such numbers may be codes or amounts, so a formula gets them both ways.
    """
    found: list[Indicator] = []
    for name, column in inputs.items():
        if holds_text(column):
            values: list[Any] = sorted(set(as_text(name, column)))
            if len(values) > MAX_CATEGORIES:
                raise DataError(
                    f"Column {name!r} has {len(values)} different texts, and the limit for "
                    f"categories is {MAX_CATEGORIES}. Leave it out, or merge the rare ones."
                )
        elif in_numbers and not (as_numbers({name: column}) % 1).any():
            values = np.unique(column.astype(float)).tolist()
            values = values if 2 < len(values) <= _MOST_CODES else []
        else:
            continue
        found += [Indicator(name, value) for value in values]
    return tuple(found)


def categories(indicators: Sequence[Indicator]) -> dict[str, list[str]]:
    """The values of each text input. A category's place among them is its code."""
    values: dict[str, list[str]] = {}
    for name, value in indicators:
        if isinstance(value, str):
            values.setdefault(name, []).append(value)
    return values


def signal_names(inputs: Sequence[str], indicators: Sequence[Indicator]) -> list[str]:
    """What a formula calls its input columns."""
    texts = categories(indicators)
    return [*(name for name in inputs if name not in texts), *(i.name for i in indicators)]


def coded(inputs: Columns, indicators: Sequence[Indicator], rows: int | None) -> np.ndarray:
    """`[rows, inputs]`, with codes for text. A category that training never met is -1."""
    columns = dict(inputs)
    for name, values in categories(indicators).items():
        codes = {value: code for code, value in enumerate(values)}
        columns[name] = np.array([codes.get(cell, -1) for cell in as_text(name, inputs[name])])
    return as_numbers(columns, rows)


def trace_signals(
    m: Any, inputs: Sequence[str], indicators: Sequence[Indicator], values: Sequence[Any]
) -> list[Any]:
    """The signals over any maths namespace, from the value or the code of each input."""
    texts, by_name = categories(indicators), dict(zip(inputs, values, strict=True))
    signals = [by_name[name] for name in inputs if name not in texts]
    for name, value in indicators:
        wanted = texts[name].index(value) if isinstance(value, str) else value
        signals.append(m.where(m.abs(by_name[name] - wanted) > 0, 0.0, 1.0))
    return signals


def signals_of(
    inputs: Columns, indicators: Sequence[Indicator], rows: int | None = None
) -> np.ndarray:
    """`[rows, signals]`."""
    values = coded(inputs, indicators, rows)
    if not indicators:
        return values
    return np.column_stack(trace_signals(np, list(inputs), indicators, list(values.T)))

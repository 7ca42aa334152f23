"""Symbols. An equaliser works on PAM levels, which stand for the user's symbols in rising order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.trees.primitives import PRIMITIVES

_SIZES = PRIMITIVES["decide"].variants
_ROUNDING = 1e-4  # Values that differ by less than this share of the range are one symbol.


def pam_levels(count: int) -> np.ndarray:
    """1 - count, 3 - count, .. count - 1."""
    if count not in _SIZES:
        raise OptionError(f"An alphabet has from {_SIZES[0]} to {_SIZES[-1]} levels, not {count}.")
    return np.arange(1.0 - count, count, 2)


def alphabet_of(symbols: np.ndarray) -> tuple[float, ...]:
    """The distinct values of `[rows, 1]` symbols, rising. I and Q, as two columns, share them."""
    values = np.unique(symbols)
    if len(values):
        values = values[np.r_[True, np.diff(values) > _ROUNDING * np.ptp(values)]]
    if len(values) not in _SIZES:
        raise DataError(
            f"The target has {len(values)} distinct value(s), but symbols must have from "
            f"{_SIZES[0]} to {_SIZES[-1]}. Name the column of known symbols as the target."
        )
    steps = np.diff(values)
    if symbols.shape[1:] == (2,) and np.ptp(steps) > 0.02 * steps.mean():
        raise DataError(
            f"I and Q take the values {np.round(values, 4).tolist()}, which are not evenly "
            "spaced. Give symbols that lie on a square grid, as QPSK's and QAM's do."
        )
    return tuple(values.tolist())


def places_of(symbols: np.ndarray, alphabet: Sequence[float]) -> np.ndarray:
    """Each symbol's place in the alphabet."""
    values = np.array(alphabet)
    places = np.searchsorted((values[1:] + values[:-1]) / 2, symbols)
    if len(unknown := symbols[np.abs(symbols - values[places]) > 2 * _ROUNDING * np.ptp(values)]):
        raise DataError(
            f"The symbol {unknown[0]:g} is not in the model's alphabet, {list(alphabet)}. "
            "Write the symbols as in the training data."
        )
    return places


def trace_symbol(m: Any, value: Any, alphabet: Sequence[float]) -> Any:
    """The symbol for the PAM level nearest to a value, over any maths namespace."""
    symbol = alphabet[0]
    for level, higher in zip(pam_levels(len(alphabet)).tolist(), alphabet[1:], strict=False):
        symbol = m.where(value < level + 1, symbol, higher)
    return symbol

"""Symbols. An equaliser works on PAM levels, which stand for the user's symbols in rising order."""

from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.trees.primitives import PRIMITIVES, call

_SIZES = PRIMITIVES["decide"].variants


def pam_levels(count: int) -> np.ndarray:
    """1 - count, 3 - count, .. count - 1."""
    if count not in _SIZES:
        raise OptionError(f"An alphabet has from {_SIZES[0]} to {_SIZES[-1]} levels, not {count}.")
    return np.arange(1.0 - count, count, 2)


def alphabet_of(symbols: np.ndarray) -> tuple[float, ...]:
    """The distinct symbols, rising."""
    alphabet = np.unique(symbols)
    if len(alphabet) not in _SIZES:
        raise DataError(
            f"The target has {len(alphabet)} distinct value(s), but symbols must have from "
            f"{_SIZES[0]} to {_SIZES[-1]}. Name the column of known symbols as the target."
        )
    return tuple(alphabet.tolist())


def places_of(symbols: np.ndarray, alphabet: Sequence[float]) -> np.ndarray:
    """Each symbol's place in the alphabet."""
    if len(unknown := np.setdiff1d(symbols, alphabet)):
        raise DataError(
            f"The symbol {unknown[0]:g} is not in the model's alphabet, {list(alphabet)}. "
            "Write the symbols as in the training data."
        )
    return np.searchsorted(alphabet, symbols)


def nearest_places(values: np.ndarray, count: int) -> np.ndarray:
    """The place of the PAM level nearest to each finite value."""
    levels = call(PRIMITIVES["decide"], np, [values], count, [], [])[0]
    return (levels.astype(int) + count - 1) // 2

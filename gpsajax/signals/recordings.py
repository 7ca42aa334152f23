"""A stretch of measured signals."""

from typing import NamedTuple

import numpy as np


class Recording(NamedTuple):
    """Float64 arrays `[T, inputs]` and `[T, outputs]`."""

    inputs: np.ndarray
    targets: np.ndarray

    @property
    def samples(self) -> int:
        """T."""
        return len(self.targets)

    def rows(self, start: int, stop: int | None = None) -> "Recording":
        """A part of it."""
        return Recording(self.inputs[start:stop], self.targets[start:stop])


def delayed(signal: np.ndarray, lag: int) -> np.ndarray:
    """The signal `lag` samples later, with zeros before it."""
    shifted = np.zeros_like(signal)
    shifted[lag:] = signal[: max(len(signal) - lag, 0)]
    return shifted

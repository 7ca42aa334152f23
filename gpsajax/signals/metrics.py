"""The figures by which models are judged."""

import math
from typing import NamedTuple

import numpy as np


def fit_figures(
    predicted: np.ndarray, measured: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    """Pooled over the columns of `[rows, outputs]`. A constant target has r2 1 if exact, else 0."""
    error = root_mean_square(predicted - measured, weights)
    centred = measured - measured[0]  # So that a constant leaves exactly 0.
    spread = root_mean_square(centred - np.average(centred, 0, weights), weights)
    size = root_mean_square(measured, weights)
    figures = {
        "rmse": error,
        "r2": 1 - min(error / spread, 1e150) ** 2 if spread else float(error <= 1e-15 * size),
        "mae": float(np.average(np.abs(predicted - measured), 0, weights).mean()),
    }
    if size:
        figures["nmse_db"] = 20 * math.log10(min(max(error / size, 1e-20), 1e300))
    return figures


def root_mean_square(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """With a weight for each row."""
    largest = float(np.abs(values).max())  # Squares of very large or small values do not fit.
    if not largest:
        return 0.0
    return largest * math.sqrt(np.average((values / largest) ** 2, 0, weights).mean())


class ErrorCount(NamedTuple):
    """Wrong decisions among so many."""

    errors: int
    trials: int

    @property
    def rate(self) -> float:
        """The share that is wrong."""
        return self.errors / self.trials

    def interval(self) -> tuple[float, float]:
        """Wilson's 95 % interval. It takes errors as independent, so bursts make it too narrow."""
        spread = 1.959964**2 / self.trials
        centre = (self.rate + spread / 2) / (1 + spread)
        half = math.sqrt(spread * self.rate * (1 - self.rate) + spread**2 / 4) / (1 + spread)
        return (centre - half if self.errors else 0.0), min(centre + half, 1.0)


def symbol_errors(decided: np.ndarray, sent: np.ndarray) -> ErrorCount:
    """Compare places in an alphabet. A row with I and Q is one symbol."""
    is_wrong = (decided != sent).reshape(len(sent), -1).any(axis=1)
    return ErrorCount(int(is_wrong.sum()), len(sent))


def bit_errors(decided: np.ndarray, sent: np.ndarray, levels: int) -> ErrorCount:
    """Compare places in an alphabet, whose bits are Gray-coded."""
    wrong = (decided ^ decided >> 1) ^ (sent ^ sent >> 1)
    return ErrorCount(int(np.bitwise_count(wrong).sum()), sent.size * (levels - 1).bit_length())

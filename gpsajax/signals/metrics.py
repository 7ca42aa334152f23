"""The figures by which models are judged."""

import math
from typing import NamedTuple

import numpy as np


def rmse(predicted: np.ndarray, measured: np.ndarray) -> float:
    """The root-mean-square error over all rows and columns."""
    return _root_mean_square(predicted - measured)


def r_squared(predicted: np.ndarray, measured: np.ndarray) -> float:
    """1 - MSE / variance, pooled over the columns. For a constant target, 1 if exact and else 0."""
    error, spread = rmse(predicted, measured), _root_mean_square(measured - measured.mean(axis=0))
    if not spread:
        return float(not error)
    return 1 - min(error / spread, 1e150) ** 2


def _root_mean_square(values: np.ndarray) -> float:
    largest = float(np.abs(values).max())  # Squares of very large or small values do not fit.
    return largest * math.sqrt(np.mean((values / largest) ** 2)) if largest else 0.0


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
    """Compare places in an alphabet."""
    return ErrorCount(int(np.count_nonzero(decided != sent)), sent.size)


def bit_errors(decided: np.ndarray, sent: np.ndarray, levels: int) -> ErrorCount:
    """Compare places in an alphabet, whose bits are Gray-coded."""
    wrong = (decided ^ decided >> 1) ^ (sent ^ sent >> 1)
    return ErrorCount(int(np.bitwise_count(wrong).sum()), sent.size * (levels - 1).bit_length())

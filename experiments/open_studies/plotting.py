"""The one kind of plot that the studies share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.statistics import mean


def plot_means(axes: Any, x: Sequence[Any], samples: Sequence[np.ndarray], label: str) -> None:
    """The mean of each sample of runs, with its interval."""
    value, low, high, _ = np.array([mean(sample) for sample in samples]).T
    bars = np.maximum([value - low, high - value], 0)
    axes.errorbar(x, value, bars, marker="o", markersize=4, capsize=3, label=label)
    axes.legend(fontsize="small")

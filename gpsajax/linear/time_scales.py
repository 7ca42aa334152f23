"""How slow a system is, and how late it answers."""

from collections.abc import Sequence

import numpy as np

from gpsajax.linear.regression import CONSTANT, LinearRegression, lagged_terms
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Node

_ORDER = 4  # Of the models with which dead times are tried.


def correlation_time(recordings: Sequence[Recording]) -> int:
    """The lag at which the slowest output's autocorrelation first falls below a half."""
    targets = max(recordings, key=lambda recording: recording.samples).targets[: 1 << 18]
    power = np.abs(np.fft.rfft(targets - targets.mean(axis=0), 2 * len(targets), axis=0)) ** 2
    correlation = np.fft.irfft(power, axis=0)[: len(targets)]
    return max(int(np.argmax(correlation < correlation[0] / 2, axis=0).max()), 1)


def dead_times(recordings: Sequence[Recording], longest: int) -> list[int]:
    """For each input, the lag before which it has no effect; 0 unless a later one is much better.

    Each input's few lags slide along in turn, in a small ARX model. Its square slides along too,
    for an input that acts through an even curve.
    """
    inputs, outputs = (signals.shape[1] for signals in recordings[0])
    found = [0] * inputs
    for column in range(inputs):
        fixed = [CONSTANT, *lagged_terms("y", outputs, range(1, _ORDER + 1))]
        for other, start in enumerate(found):
            if other != column:
                fixed += lagged_terms("x", inputs, range(start, start + _ORDER))[other::inputs]
        sliding = lagged_terms("x", inputs, range(longest + _ORDER))[column::inputs]
        sliding = [term for leaf in sliding for term in (leaf, (Node("square"), *leaf))]
        problem = LinearRegression([*fixed, *sliding], recordings, longest + _ORDER)
        subsets = [
            [*range(len(fixed)), *range(len(fixed) + 2 * lag, len(fixed) + 2 * (lag + _ORDER))]
            for lag in range(longest + 1)
        ]
        errors = np.array([sum(problem.solve(s, o)[1] for o in range(outputs)) for s in subsets])
        if errors.min() < errors[0] * min(0.9, np.exp(-40 / problem.rows)):
            found[column] = int(errors.argmin())
    return found

"""Least-squares linear and decision-feedback equalisers: the baselines and seeds of `equalise`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpsajax.linear.regression import CONSTANT, LinearRegression, lagged_terms, weighted_sum
from gpsajax.signals.recordings import Recording, delayed
from gpsajax.trees.formula import Formula, Node


class Equalising(NamedTuple):
    """A formula whose output at time t stands for the symbol sent at t - `delay`."""

    formula: Formula
    delay: int
    error: float  # Mean squared, on the training data, with the right symbols fed back.


def aligned(recording: Recording, delay: int) -> Recording:
    """The recording with each symbol moved to the row where it is to be decided."""
    weights = None if recording.weights is None else delayed(recording.weights, delay)
    return Recording(recording.inputs, delayed(recording.targets, delay), weights)


def equaliser_terms(
    inputs: int, lags: int, levels: int, feedback: int, outputs: int = 1
) -> list[Formula]:
    """A constant, the received lags 0 to `lags`, and `feedback` past decisions."""
    decisions = [
        (Node("decide", n=levels), *y) for y in lagged_terms("y", outputs, range(1, feedback + 1))
    ]
    return [CONSTANT, *lagged_terms("x", inputs, range(lags + 1)), *decisions]


class LinearEqualisers:
    """Equalisers of any span, feedback and delay up to the given ones, from one reduction.

    The recordings' targets are PAM with `levels` levels: one column, or I and Q.
    """

    def __init__(
        self, recordings: Sequence[Recording], levels: int, lags: int, feedback: int, max_delay: int
    ) -> None:
        self._inputs, self._outputs = (side.shape[1] for side in recordings[0])
        self._levels, self._max_delay = levels, max_delay
        forward = equaliser_terms(self._inputs, lags, levels, 0)
        # The symbols at all lags are terms, and can stand as targets.
        self._first_symbol = len(forward)
        symbols = lagged_terms("y", self._outputs, range(max_delay + feedback + 1))
        self._all = LinearRegression(
            [*forward, *symbols], recordings, max(lags, max_delay + feedback)
        )

    @property
    def rows(self) -> int:
        """How many symbols are fitted."""
        return self._all.rows

    def errors(self, lags: int, feedback: int) -> np.ndarray:
        """The training error at each delay."""
        rest = self._all.unexplained(1 + self._inputs * (lags + 1))[:, self._first_symbol :]
        errors = []
        for delay in range(self._max_delay + 1):
            now, before, stop = self._outputs * (delay + np.array([0, 1, 1 + feedback]))
            past, symbol = rest[:, before:stop], rest[:, now:before]
            errors.append(
                np.sum((symbol - past @ np.linalg.lstsq(past, symbol, rcond=1e-9)[0]) ** 2)
            )
        return np.array(errors) / (self.rows * self._outputs)

    def best(self, lags: int, feedback: int) -> Equalising:
        """The equaliser with all these taps, at the delay that leaves the least training error."""
        errors = self.errors(lags, feedback)
        # With feedback the error is flat beyond some delay, and a shorter delay is worth more.
        delay = int(np.argmax(errors <= errors.min() * (1.002 if feedback else 1) + 1e-20))
        terms = equaliser_terms(self._inputs, lags, self._levels, feedback, self._outputs)
        now, before, stop = (
            self._first_symbol + self._outputs * (delay + more) for more in (0, 1, 1 + feedback)
        )
        subset = [*range(len(terms) - (stop - before)), *range(before, stop)]
        trees = (
            weighted_sum(terms, self._all.solve(subset, of_term=symbol)[0])
            for symbol in range(now, before)
        )
        return Equalising(tuple(node for tree in trees for node in tree), delay, errors[delay])

"""Least-squares linear and decision-feedback equalisers: the baselines and seeds of `equalise`."""

from collections.abc import Sequence
from typing import NamedTuple

from gpsajax.signals.least_squares import CONSTANT, LeastSquares, lagged_terms
from gpsajax.signals.recordings import Recording, delayed
from gpsajax.trees.formula import Formula, Node


class Equalising(NamedTuple):
    """A formula whose output at time t stands for the symbol sent at t - `delay`."""

    formula: Formula
    delay: int
    error: float  # Mean squared, on the training data, with the right symbols fed back.


def aligned(recording: Recording, delay: int) -> Recording:
    """The recording with each symbol moved to the row where it is to be decided."""
    return Recording(recording.inputs, delayed(recording.targets, delay))


class LinearEqualisers:
    """Equalisers on the received lags 0 to `lags` and on `feedback` past decisions.

    The recordings' targets are PAM with `levels` levels.
    """

    def __init__(
        self, recordings: Sequence[Recording], levels: int, lags: int, feedback: int, max_delay: int
    ) -> None:
        self._recordings, self._feedback, self._delays = recordings, feedback, range(max_delay + 1)
        self._forward = [
            CONSTANT,
            *lagged_terms("x", recordings[0].inputs.shape[1], range(lags + 1)),
        ]
        self._decisions = [
            (Node("decide", n=levels), *term)
            for term in lagged_terms("y", 1, range(1, feedback + 1))
        ]
        # One reduction serves every delay: the symbols at all lags are both terms and targets.
        symbols = lagged_terms("y", 1, range(max_delay + feedback + 1))
        self._skip = max(lags, max_delay + feedback)
        self._all = LeastSquares([*self._forward, *symbols], recordings, self._skip, symbols)

    def unequalised(self) -> Equalising:
        """The newest received sample alone, with a gain and an offset, at its best delay."""
        columns = range(1, self._recordings[0].inputs.shape[1] + 1)
        choices = [([0, column], delay) for column in columns for delay in self._delays]
        subset, delay = min(choices, key=lambda choice: self._all.solve(*choice)[1])
        return Equalising(self._all.fit(subset, delay), delay, self._all.solve(subset, delay)[1])

    def best(self, *, has_feedback: bool) -> Equalising:
        """The equaliser with all its taps, at the delay that leaves the least training error."""
        count, taps = len(self._forward), self._feedback * has_feedback
        errors = [
            self._all.solve([*range(count), *range(count + d + 1, count + d + 1 + taps)], d)[1]
            for d in self._delays
        ]
        # With feedback the error is flat beyond some delay, and a shorter delay is worth more.
        enough = min(errors) * (1.002 if has_feedback else 1) + 1e-20
        delay = next(d for d in self._delays if errors[d] <= enough)
        problem = self.at(delay, has_feedback=has_feedback)
        return Equalising(problem.fit(range(len(problem.terms))), delay, errors[delay])

    def at(self, delay: int, *, has_feedback: bool) -> LeastSquares:
        """The fitting problem at one delay, from which sparser equalisers can be drawn."""
        terms = [*self._forward, *(self._decisions if has_feedback else [])]
        return LeastSquares(terms, [aligned(r, delay) for r in self._recordings], self._skip)

"""The 1997 paper's test, effect sizes with intervals, and the rule for verdicts."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

HELD, NOT_HELD, UNDECIDED = "held", "not held", "undecided"

# Vargha and Delaney's threshold of a large effect, as a distance from an even chance.
_LARGE_EFFECT = 0.21
_RESAMPLES = 2000


class Effect(NamedTuple):
    """An estimate, its 95 % interval, and the value that would mean no effect."""

    value: float
    low: float
    high: float
    none: float = 0.0

    def __str__(self) -> str:
        return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"

    def is_above(self) -> str:
        """The verdict on a claim that the effect is upwards."""
        return HELD if self.low > self.none else NOT_HELD if self.high < self.none else UNDECIDED

    def is_below(self) -> str:
        """The verdict on a claim that the effect is downwards."""
        return HELD if self.high < self.none else NOT_HELD if self.low > self.none else UNDECIDED

    def is_absent(self) -> str:
        """The verdict on a tie in `superiority`: no difference, and no large one hidden."""
        if self.is_above() != UNDECIDED:
            return NOT_HELD
        return (
            HELD if max(self.high - self.none, self.none - self.low) < _LARGE_EFFECT else UNDECIDED
        )

    def in_words(self, up: str, down: str, unclear: str) -> str:
        """The words that the interval supports."""
        return {HELD: up, NOT_HELD: down, UNDECIDED: unclear}[self.is_above()]


def overall(verdicts: Iterable[str]) -> str:
    """A claim of several parts fails if one does, and holds if all do."""
    found = set(verdicts)
    return next(verdict for verdict in (NOT_HELD, UNDECIDED, HELD) if verdict in found)


def rank_sum(first: np.ndarray, second: np.ndarray) -> Any:
    """The paper's Mann-Whitney statistic T: the sum of the first sample's ranks among both."""
    ranks = stats.rankdata(np.concatenate([first, second], axis=-1), axis=-1)
    return ranks[..., : first.shape[-1]].sum(axis=-1)


def critical_interval(n: int, m: int, alpha: float = 0.05) -> tuple[float, float]:
    """Where T lies if both samples come from one distribution, by the normal approximation."""
    centre, half = (
        n * (n + m + 1) / 2,
        stats.norm.isf(alpha / 2) * np.sqrt(n * m * (n + m + 1) / 12),
    )
    return centre - half, centre + half


def superiority(first: np.ndarray, second: np.ndarray) -> Effect:
    """The chance that a run of the first kind scores above one of the second, ties halved."""
    n, m = len(first), len(second)
    return _bootstrap(lambda a, b: (rank_sum(a, b) - n * (n + 1) / 2) / (n * m), 0.5, first, second)


def mean(sample: np.ndarray) -> Effect:
    """The mean; of paired differences, say."""
    return _bootstrap(lambda a: a.mean(axis=-1), 0.0, sample)


def difference(first: np.ndarray, second: np.ndarray) -> Effect:
    """The first mean less the second."""
    return _bootstrap(lambda a, b: a.mean(axis=-1) - b.mean(axis=-1), 0.0, first, second)


def proportion(successes: np.ndarray) -> Effect:
    """The share of runs that succeed, with Wilson's interval."""
    interval = stats.binomtest(int(successes.sum()), successes.size).proportion_ci(method="wilson")
    return Effect(float(successes.mean()), *interval)


def _bootstrap(statistic: Callable[..., Any], none: float, *samples: np.ndarray) -> Effect:
    """A percentile interval, each sample resampled on its own."""
    if not all(map(len, samples)):
        return Effect(np.nan, np.nan, np.nan, none)
    rng, samples = np.random.default_rng(0), tuple(np.asarray(s, float) for s in samples)
    estimates = statistic(*(rng.choice(sample, (_RESAMPLES, len(sample))) for sample in samples))
    low, high = np.quantile(estimates, [0.025, 0.975])
    return Effect(float(statistic(*samples)), low, high, none)

"""Harder versions of the training data, on which a fragile model shows itself."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpsajax.search.problem import Problem
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula

_FATAL = 1000.0  # Finite, so that there is still a ranking if all diverge.
_RESTARTS, _LONGEST_RESTART = 8, 16_384


def harder_inputs(
    pieces: Sequence[Recording], problem: Problem
) -> Iterator[tuple[list[Recording], float]]:
    """Pieces of the same shapes, each with what diverging on them adds to a log error.

    Diverging on inputs like the training ones rules a model out. On larger ones it is only fined,
    or a far better model would lose to a linear one for want of range that nobody may need.
    """
    if problem.horizon:
        # Whoever fits a few steps ahead of inputs may have a plant that is unstable by itself.
        if not problem.baseline.inputs:
            yield list(pieces), 1.0
        return
    rng, has_time = np.random.default_rng(0), problem.baseline.has_time
    centre = np.concatenate([piece.inputs for piece in pieces]).mean(axis=0)
    if has_time:
        yield [Recording(p.inputs[::-1], p.targets[::-1]) for p in pieces], _FATAL
        yield [Recording(_shuffled(p.inputs, rng), p.targets) for p in pieces], 3.0
    else:
        for _ in range(3):
            yield [Recording(_between(p.inputs, rng), p.targets) for p in pieces], 3.0
    for scale, fine in ((1.2, 1.0), (1.5, 0.5)) if has_time else ((1.05, 0.2), (1.3, 0.05)):
        yield [Recording(centre + scale * (p.inputs - centre), p.targets) for p in pieces], fine


def drift_fines(formulas: Sequence[Formula], samples: int) -> np.ndarray:
    """A filter that grows by itself can follow a record's trend, but never that of the next."""

    def radii(formula: Formula) -> Iterator[float]:
        for place, node in enumerate(formula):
            k = [leaf.gain for leaf in formula[place + 1 : place + 5]]
            if node.kind == "lowpass":
                yield abs(1 - k[0])
            elif node.kind == "biquad":
                yield np.abs(np.roots([1, *k[2:]])).max()

    return np.array([0.5 * (max(radii(f), default=0) > 1 + 0.2 / samples) for f in formulas])


def has_diverged(losses: np.ndarray) -> np.ndarray:
    """Which losses are far above both the first, the linear baseline's, and the scaled target's."""
    return ~(losses < 100 * max(np.nan_to_num(losses[0], posinf=0), 1))


def fragility(clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """How many times further noise raises each loss than it well may: 1 for a sturdy formula."""
    allowed = 4 * np.maximum(clean, noisy.min()) + 1e-300
    return np.maximum(np.minimum(noisy, 1e6) / allowed, 1)


def restarts(recordings: Sequence[Recording], warmup: int) -> list[Recording]:
    """Eight runs on each recording, of up to a quarter of it.

    They start at uneven places, or on a periodic record they could all start in the same state.
    """
    places = np.arange(_RESTARTS) * 0.618034 % 1 * 0.9
    pieces = []
    for recording in recordings:
        length = warmup + min(max(recording.samples // 4, 2), _LONGEST_RESTART)
        starts = np.unique((places * recording.samples).astype(int)).tolist()
        pieces += [recording.rows(s, s + length) for s in starts if s + warmup < recording.samples]
    return pieces


def _shuffled(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    blocks = np.array_split(inputs, _RESTARTS)
    return np.concatenate([blocks[k] for k in rng.permutation(_RESTARTS)])


def _between(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points on the lines between rows, where a pole may hide."""
    return rows + rng.uniform(0, 0.5, (len(rows), 1)) * (rng.permutation(rows) - rows)

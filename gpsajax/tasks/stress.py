"""Harder versions of a training record, on which a fragile dynamic model shows itself."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpsajax.signals.recordings import Recording, joined
from gpsajax.trees.formula import Formula

# What diverging adds to a log error. On inputs like the training ones it rules a model out. On
# larger ones it does not, or a far better model would lose for want of range that nobody may need.
_REVERSED, _SHUFFLED, _AMPLIFIED = 1000.0, 3.0, {1.2: 1.0, 1.5: 0.5}
RUNNING_OFF, _DRIFTING = 1.0, 0.5
_RESTARTS, _LONGEST_RESTART = 8, 16_384


def harder_inputs(pieces: Sequence[Recording]) -> Iterator[tuple[list[Recording], float]]:
    """Pieces of the same shapes, each with its penalty."""
    rng, centre = np.random.default_rng(0), joined(pieces).inputs.mean(axis=0)
    yield [Recording(x[::-1], y[::-1]) for x, y in pieces], _REVERSED
    yield [Recording(_shuffled(x, rng), y) for x, y in pieces], _SHUFFLED
    for scale, penalty in _AMPLIFIED.items():
        yield [Recording(centre + scale * (x - centre), y) for x, y in pieces], penalty


def drift_penalties(formulas: Sequence[Formula], samples: int) -> np.ndarray:
    """A filter that grows by itself can follow a record's trend, but never that of the next."""

    def radii(formula: Formula) -> Iterator[float]:
        for place, node in enumerate(formula):
            k = [leaf.gain for leaf in formula[place + 1 : place + 5]]
            if node.kind == "lowpass":
                yield abs(1 - k[0])
            elif node.kind == "biquad":
                yield np.abs(np.roots([1, *k[2:]])).max()

    return _DRIFTING * np.array([max(radii(f), default=0) > 1 + 0.2 / samples for f in formulas])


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

"""A stretch of measured signals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

# A search sees a few windows, each long against the system's own time.
_WINDOWS, _WINDOW_SAMPLES, _LONGEST_WINDOW = 4, 512, 1 << 15


@dataclass(frozen=True, eq=False)
class Recording:
    """Float64 arrays `[T, inputs]`, `[T, outputs]` and `[T]`. It unpacks as the first two."""

    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.inputs, self.targets))

    @property
    def row_weights(self) -> np.ndarray:
        """The weights, which by default are 1."""
        return np.ones(self.samples) if self.weights is None else self.weights

    @property
    def samples(self) -> int:
        """T."""
        return len(self.targets)

    def rows(self, start: int, stop: int | None = None) -> "Recording":
        """A part of it."""
        weights = None if self.weights is None else self.weights[start:stop]
        return Recording(self.inputs[start:stop], self.targets[start:stop], weights)


def joined(recordings: Sequence[Recording]) -> Recording:
    """One after another."""
    if len(recordings) == 1:
        return recordings[0]
    inputs, targets = map(np.concatenate, zip(*recordings, strict=True))
    if all(recording.weights is None for recording in recordings):
        return Recording(inputs, targets)
    return Recording(inputs, targets, np.concatenate([r.row_weights for r in recordings]))


def delayed(signal: np.ndarray, lag: int) -> np.ndarray:
    """The signal `lag` samples later, with zeros before it."""
    shifted = np.zeros_like(signal)
    shifted[lag:] = signal[: max(len(signal) - lag, 0)]
    return shifted


def spread_pieces(recordings: Sequence[Recording], count: int, length: int) -> list[Recording]:
    """About `count` pieces of `length` samples, spread evenly over long recordings.

    If those would cover half of the data or more, it returns the recordings whole. Of short
    recordings it takes more, to make up the samples. Rows with no weight draw no piece.
    """
    total = total_samples(recordings)
    if 2 * count * length >= total:
        return list(recordings)
    count = -(-count * length // min(length, total // len(recordings)))
    ends = np.cumsum([recording.samples for recording in recordings])
    pieces = []
    centres = (np.arange(count) + 0.5) * total / count
    if any(recording.weights is not None for recording in recordings):
        counted = np.flatnonzero(np.concatenate([r.row_weights for r in recordings]))
        centres = counted[(centres * len(counted) / total).astype(int)] + 0.5
    for centre in centres:
        which = int(np.searchsorted(ends, centre))
        recording = recordings[which]
        start = int(centre - ends[which] + recording.samples - length // 2)
        start = max(min(start, recording.samples - length), 0)
        pieces.append(recording.rows(start, start + length))
    return pieces


def cut_up(recordings: Sequence[Recording], length: int, overlap: int) -> list[Recording]:
    """All the data, in even pieces of at most `length` samples after an `overlap` with the last."""
    pieces = []
    for recording in recordings:
        count = max(-(-(recording.samples - overlap) // length), 1)
        ends = np.linspace(overlap, recording.samples, count + 1).astype(int)
        pieces += [recording.rows(start - overlap, stop) for start, stop in pairwise(ends.tolist())]
    return pieces


def search_pieces(training: Sequence[Recording], warmup: int, time_scale: int) -> list[Recording]:
    """A few windows of a long record. One that they would half cover is all used."""
    length = min(max(_WINDOW_SAMPLES, 20 * time_scale), _LONGEST_WINDOW)
    samples = total_samples(training)
    if 2 * _WINDOWS * (length + warmup) < samples:
        return spread_pieces(training, _WINDOWS, length + warmup)
    # Side by side, windows fill the lanes better than one long one. And a slow state that restarts
    # in each is a poor clock, with which to follow the record's drift.
    left_whole = max(min(20 * time_scale, 2 * _WINDOW_SAMPLES), 3 * warmup)
    return cut_up(training, max(-(-samples // _WINDOWS), left_whole), warmup)


def jittered(recordings: Sequence[Recording], share: float) -> list[Recording]:
    """With white noise on each input, this share of its standard deviation. It always repeats."""
    if not share:
        return list(recordings)
    rng, deviations = np.random.default_rng(0), share * joined(recordings).inputs.std(axis=0)
    return [Recording(rng.normal(r.inputs, deviations), r.targets, r.weights) for r in recordings]


def total_samples(recordings: Sequence[Recording]) -> int:
    """Over all the recordings."""
    return sum(recording.samples for recording in recordings)

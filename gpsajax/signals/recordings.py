"""A stretch of measured signals."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Recording(NamedTuple):
    """Float64 arrays `[T, inputs]` and `[T, outputs]`."""

    inputs: np.ndarray
    targets: np.ndarray

    @property
    def samples(self) -> int:
        """T."""
        return len(self.targets)

    def rows(self, start: int, stop: int | None = None) -> "Recording":
        """A part of it."""
        return Recording(self.inputs[start:stop], self.targets[start:stop])


def delayed(signal: np.ndarray, lag: int) -> np.ndarray:
    """The signal `lag` samples later, with zeros before it."""
    shifted = np.zeros_like(signal)
    shifted[lag:] = signal[: max(len(signal) - lag, 0)]
    return shifted


def spread_pieces(recordings: Sequence[Recording], count: int, length: int) -> list[Recording]:
    """About `count` pieces of `length` samples, spread evenly over long recordings.

    If those would cover half of the data or more, it returns the recordings whole. Of short
    recordings it takes more, to make up the samples.
    """
    total = total_samples(recordings)
    if 2 * count * length >= total:
        return list(recordings)
    count = -(-count * length // min(length, total // len(recordings)))
    ends = np.cumsum([recording.samples for recording in recordings])
    pieces = []
    for centre in (np.arange(count) + 0.5) * total / count:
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


def total_samples(recordings: Sequence[Recording]) -> int:
    """Over all the recordings."""
    return sum(recording.samples for recording in recordings)

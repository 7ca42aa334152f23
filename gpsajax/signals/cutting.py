"""Cut recordings into the evaluator's windows."""

from collections.abc import Sequence

import numpy as np
from jax.typing import DTypeLike

from gpsajax.evaluate.windows import Windows, make_windows
from gpsajax.signals.recordings import Recording


def to_windows(
    pieces: Sequence[Recording], warmup: int, *, is_fed: bool = True, dtype: DTypeLike = np.float32
) -> Windows:
    """One window for each piece, not scored in its warm-up, where `y` may be fed the target."""
    lengths = np.array([piece.samples for piece in pieces])
    samples = bucket(int(lengths.max()))
    inputs, targets = (
        np.stack([np.pad(signal, ((0, samples - len(signal)), (0, 0))) for signal in side])
        for side in zip(*pieces, strict=True)
    )
    weights, fed = np.arange(samples) >= warmup, warmup if is_fed else 0
    return make_windows(inputs, targets, weights=weights, warmups=fed, lengths=lengths, dtype=dtype)


def rows_to_windows(tables: Sequence[Recording], dtype: DTypeLike = np.float32) -> Windows:
    """One window of one sample for each row."""
    inputs, targets = (np.concatenate(side)[:, None] for side in zip(*tables, strict=True))
    rows = np.arange(bucket(len(targets)))
    kept = np.minimum(rows, len(targets) - 1)
    return make_windows(inputs[kept], targets[kept], lengths=rows < len(targets), dtype=dtype)


def bucket(size: int) -> int:
    """Round up to 2^k or 1.5 * 2^k, so that data of a like size shares its compiled code."""
    step = 1 << max((size - 1).bit_length() - 2, 0)
    return -(-size // step) * step

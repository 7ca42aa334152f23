"""Cut recordings into the evaluator's windows."""

from collections.abc import Sequence

import numpy as np
from jax.typing import DTypeLike

from gpsajax.evaluate.windows import Windows, make_windows
from gpsajax.signals.recordings import Recording, joined


def to_windows(
    pieces: Sequence[Recording],
    warmup: int,
    *,
    is_fed: bool = True,
    dtype: DTypeLike = np.float32,
    least: int = 1,
) -> Windows:
    """One window for each piece, not scored in its warm-up, where `y` may be fed the target.

    They are padded to `least` samples or more.
    """
    lengths = np.zeros(bucket(len(pieces)) if len(pieces) > 8 else len(pieces), int)
    lengths[: len(pieces)] = [piece.samples for piece in pieces]
    shape = len(lengths), bucket(max(int(lengths.max()), least))
    inputs, targets = (np.zeros((*shape, side.shape[1])) for side in pieces[0])
    weights = np.zeros(shape)
    for window, piece in enumerate(pieces):
        inputs[window, : piece.samples], targets[window, : piece.samples] = piece
        weights[window, warmup : piece.samples] = piece.row_weights[warmup:]
    fed = warmup if is_fed else 0
    return make_windows(inputs, targets, weights=weights, warmups=fed, lengths=lengths, dtype=dtype)


def rows_to_windows(
    tables: Sequence[Recording], dtype: DTypeLike = np.float32, least: int = 1
) -> Windows:
    """One window of one sample for each row, padded to `least` windows or more."""
    table = joined(tables)
    rows = np.arange(bucket(max(table.samples, least)))
    kept = np.minimum(rows, table.samples - 1)[:, None]
    return make_windows(
        table.inputs[kept],
        table.targets[kept],
        weights=table.row_weights[kept],
        lengths=rows < table.samples,
        dtype=dtype,
    )


def bucket(size: int) -> int:
    """Round up to 2^k or 1.5 * 2^k, so that data of a like size shares its compiled code."""
    step = 1 << max((size - 1).bit_length() - 2, 0)
    return -(-size // step) * step

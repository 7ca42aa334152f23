"""Put a table's rows in an order that depends only on what they hold."""

from collections.abc import Sequence

import numpy as np

from gpsajax.signals.recordings import Recording, joined


def mixed(tables: Sequence[Recording], seed: int) -> tuple[Recording, int]:
    """The distinct rows that have any weight, shuffled, and how many observations they stand for.

    Repeats become weights, so no row is on both sides of a cross-validation. Whole-number weights
    likewise count as repeats.
    """
    table = joined(tables)
    hashes = np.full(table.samples, seed + 1, np.uint64)
    for column in (*table.inputs.T, *table.targets.T):
        hashes ^= (column + 0.0).view(np.uint64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            hashes ^= hashes >> np.uint64(shift)
            hashes *= np.uint64(factor)
    rows = np.flatnonzero(table.row_weights)
    rows = rows[np.argsort(hashes[rows])]
    hashes = hashes[rows]
    firsts = np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]])
    weights, kept = np.add.reduceat(table.row_weights[rows], firsts), rows[firsts]
    observations = len(kept)
    if not (weights % 1).any() and weights.max() < 2**53:
        observations = int(weights.sum() / np.gcd.reduce(weights.astype(np.int64)))
    is_even = weights.min() == weights.max()
    merged = Recording(table.inputs[kept], table.targets[kept], None if is_even else weights)
    return merged, observations

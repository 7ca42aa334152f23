"""Terms for inputs that are the I and Q of one complex signal, whose size drives distortion."""

from collections.abc import Sequence

import numpy as np

from gpsajax.signals.columns import PARTS
from gpsajax.signals.recordings import Recording, joined
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.formula import Formula, Node, product_of, sum_of

_LAGS = 4


def complex_pairs(
    names: Sequence[str], sample: Sequence[Recording], scaling: Scaling
) -> list[tuple[int, int]]:
    """Neighbours that are named as two parts or, beside two targets, that look like them."""
    data = joined(sample)
    means, sizes = (f(data.inputs, axis=0) * scaling.inputs for f in (np.mean, np.std))
    pairs = []
    for i in range(len(names) - 1):
        is_named = names[i].endswith(PARTS[0]) and names[i + 1].endswith(PARTS[1])
        spread = max(abs(means[i]), abs(means[i + 1]), abs(sizes[i] - sizes[i + 1]))
        is_alike = data.targets.shape[1] == 2 and i % 2 == 0 and spread < 0.15 * sizes[i]
        if is_named or is_alike:
            pairs.append((i, i + 1))
    return pairs


def envelope_terms(
    pairs: Sequence[tuple[int, int]],
    lags: Sequence[range],
    dead_times: Sequence[int],
    scaling: Scaling,
) -> tuple[list[Formula], list[Formula]]:
    """Each pair's power and magnitude at its first lags, and a memory polynomial's terms."""
    envelopes: list[Formula] = []
    products: list[Formula] = []
    for i, q in pairs:
        ratio = float(scaling.inputs[q] / scaling.inputs[i])
        for lag in lags[i][dead_times[i] - lags[i][0] :][:_LAGS]:
            parts = (Node("x", 1.0, lag, i),), (Node("x", 1.0, lag, q),)
            power = sum_of([(Node("square"), *parts[0]), (Node("square", ratio**2), *parts[1])])
            own = [power, (Node("sqrt"), *power), (Node("square"), *power)]
            envelopes += own
            products += [product_of([part, envelope]) for envelope in own for part in parts]
    return envelopes, products

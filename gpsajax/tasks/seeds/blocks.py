"""Seeds of the form filters, curve, filters, for the niches that have no past outputs."""

from collections.abc import Sequence

import numpy as np

from gpsajax.linear.regression import term_values
from gpsajax.signals.recordings import Recording
from gpsajax.tasks import terms
from gpsajax.trees.formula import Formula, Node, number, scaled, sum_of

_MOST_INPUTS = 3


def block_seed(
    recording: Recording, lags: Sequence[range], time_scale: int, rng: np.random.Generator
) -> Formula:
    """For each output, a sum over a few inputs, each of which enters at one of its `lags`.

    The filters are random, with speeds near the system's own. A fit does the rest.
    """

    def filtered(signal: Formula) -> Formula:
        for _ in range(rng.choice(3, p=[0.2, 0.35, 0.45])):
            pace = min(np.exp(rng.uniform(-0.5, 2)) / time_scale, 1.5)
            if rng.random() < 0.4:
                signal = terms.lowpass(signal, 1 - np.exp(-pace))
            else:
                signal = terms.biquad(signal, np.exp(-pace * rng.uniform(0.3, 1)), pace)
        return signal

    def path(column: int) -> Formula:
        leaf: Formula = (Node("x", 1.0, int(rng.choice(lags[column])), column),)
        values = term_values(leaf, recording)
        signal = filtered(terms.centred(leaf, values))
        if rng.random() < 0.7:
            slope, offset = 0.5 / (float(values.std()) or 1.0), number(rng.normal(0, 0.3))
            signal = (Node("tanh"), Node("+"), *scaled(signal, slope), *offset)
        signal = filtered(signal)
        # From a gain of 0, a fit's first step finds the size and the sign.
        return signal if signal[0].kind == "+" else scaled(signal, 0.0)

    columns = rng.permutation(len(lags))[:_MOST_INPUTS].tolist()
    means = recording.targets.mean(axis=0)
    return tuple(node for mean in means for node in sum_of([*map(path, columns), number(mean)]))

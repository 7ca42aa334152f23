"""Seeds of a moving mass, whose friction is a curve of its speed.

Screening seldom finds these on a slow record: at a gain of 0, such a term is all but the same as
the linear damping that is there already.
"""

from collections.abc import Sequence

import numpy as np

from gpsajax.linear.regression import CONSTANT, LinearRegression, lagged_terms
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, Node, product_of, sum_of

_SLOPES = 3.0, 30.0  # In standard deviations of the speed.


def friction_seeds(
    recordings: Sequence[Recording], dead_times: Sequence[int], skip: int
) -> list[Formula]:
    """One-step fits of a second-order model with dry friction, soft or sharp, or with drag."""
    forces = [(Node("x", 1.0, lag + 1, column),) for column, lag in enumerate(dead_times)]
    outputs = recordings[0].targets.shape[1]
    spreads = np.concatenate([np.diff(r.targets, axis=0) for r in recordings]).std(axis=0)
    seeds: list[Formula] = [()] * (len(_SLOPES) + 1)
    for output, spread in enumerate(spreads.tolist()):
        past = lagged_terms("y", outputs, [1, 2])[output::outputs]
        unit = 1 / (spread or 1)
        dry = [(Node("tanh"), *_speed(output, slope * unit)) for slope in _SLOPES]
        drag = product_of([_speed(output, unit), (Node("abs"), *_speed(output, unit))])
        for which, curve in enumerate([*dry, drag]):
            terms = [*past, *forces, curve, CONSTANT]
            seeds[which] += LinearRegression(terms, recordings, skip).fit(range(len(terms)), output)
    return seeds


def _speed(output: int, gain: float) -> Formula:
    return sum_of([(Node("y", gain, 1, output),), (Node("y", -gain, 2, output),)])

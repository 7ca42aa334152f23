"""Linear ARX models: the baseline of `identify`, and its first seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtbtrs

from gpsajax.signals.least_squares import CONSTANT, LeastSquares, lagged_terms
from gpsajax.signals.recordings import Recording, delayed
from gpsajax.trees.formula import Formula, largest_n, trees_of


class Linear(NamedTuple):
    """A linear formula, and its mean squared error in a free run on the training data."""

    formula: Formula
    error: float


def arx_models(
    recordings: Sequence[Recording], input_lags: int, output_lags: int, warmup: int, most_terms: int
) -> list[Linear]:
    """Least-squares models with a constant, best first.

    They are the full model of each order, and the greedy choices of up to `most_terms` terms.
    """
    inputs, outputs = (signals.shape[1] for signals in recordings[0])
    terms = [
        CONSTANT,
        *lagged_terms("y", outputs, range(1, output_lags + 1)),
        *lagged_terms("x", inputs, range(input_lags + 1)),
    ]
    problem = LeastSquares(terms, recordings, warmup)
    greedy = [problem.greedy_order(most_terms, output) for output in range(outputs)]
    counts = sorted({*range(1, min(most_terms, 8) + 1), *range(10, most_terms + 1, 3)})
    subsets = [[order[:count] for order in greedy] for count in counts]
    subsets += [
        [[k for k, term in enumerate(terms) if term[0].n <= order]] * outputs
        for order in range(max(input_lags, output_lags) + 1)
    ]
    formulas = {
        tuple(node for o, subset in enumerate(chosen) for node in problem.fit(sorted(subset), o)): 0
        for chosen in subsets
    }
    models = [Linear(formula, _free_run_error(formula, recordings, warmup)) for formula in formulas]
    return sorted(models, key=lambda model: (model.error, len(model.formula)))


def free_run(formula: Formula, recording: Recording, warmup: int) -> np.ndarray:
    """A sum of leaves for each output, run free. That is one banded triangular system."""
    samples, outputs = recording.targets.shape
    bands = np.zeros(((largest_n(formula, "y") + 1) * outputs, samples * outputs), order="F")
    known = np.zeros((samples, outputs))
    for output, tree in enumerate(trees_of(formula)):
        for leaf in tree:
            if leaf.kind == "y":
                band = leaf.n * outputs + output - leaf.column
                first = max(warmup - leaf.n, 0) * outputs + leaf.column
                bands[band, first::outputs] -= leaf.gain
            elif leaf.kind == "x":
                known[:, output] += leaf.gain * delayed(recording.inputs[:, leaf.column], leaf.n)
            elif leaf.kind == "1":
                known[:, output] += leaf.gain
    known[:warmup] = recording.targets[:warmup]
    return dtbtrs(bands, known.reshape(-1, 1), uplo="L", diag="U")[0].reshape(samples, outputs)


def _free_run_error(formula: Formula, recordings: Sequence[Recording], warmup: int) -> float:
    with np.errstate(all="ignore"):
        misses = [(free_run(formula, r, warmup) - r.targets)[warmup:] for r in recordings]
        error = float(np.mean(np.concatenate(misses) ** 2))
    return error if np.isfinite(error) else np.inf

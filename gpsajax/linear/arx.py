"""Linear ARX models: the baseline of `identify`, and its first seeds."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtbtrs

from gpsajax.linear.regression import CONSTANT, LinearRegression, term_values
from gpsajax.signals.recordings import Recording, delayed
from gpsajax.trees.formula import Formula, largest_n, trees_of


def arx_models(
    recordings: Sequence[Recording],
    leaves: Sequence[Formula],
    orders: Sequence[int],
    warmup: int,
    most_terms: int,
    *,
    runs_free: bool = True,
) -> list[Formula]:
    """Least-squares sums of a constant and leaves, the best (run free, or one step on) first.

    They are the full model of each order, which has the leaves of that order and below, and the
    greedy choices of up to `most_terms` terms.
    """
    outputs = range(recordings[0].targets.shape[1])
    problem = LinearRegression([CONSTANT, *leaves], recordings, warmup)
    greedy = problem.greedy_orders(most_terms)
    counts = sorted({*range(1, min(most_terms, 8) + 1), *range(10, most_terms + 1, 3)})
    subsets = [[sorted(order[:count]) for order in greedy] for count in counts]
    for highest in sorted(set(orders)):
        # An input's order counts from its lag 0, and an output's from its lag 1.
        limits = [highest + (leaf[0].kind == "x") for leaf in leaves]
        full = [0, *(k + 1 for k, order in enumerate(orders) if order <= limits[k])]
        if len(full) > 2 * most_terms + 50:
            break
        subsets.append([full] * len(outputs))
    formulas = dict.fromkeys(
        tuple(
            node
            for output in outputs
            for node in problem.fit(problem.needed(chosen[output], output), output)
        )
        for chosen in subsets
    )
    return sorted(formulas, key=lambda f: (_error(f, recordings, warmup, runs_free), len(f)))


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


def _error(
    formula: Formula, recordings: Sequence[Recording], warmup: int, runs_free: bool
) -> float:
    def predicted(recording: Recording) -> np.ndarray:
        if runs_free:
            return free_run(formula, recording, warmup)
        return np.column_stack([term_values(tree, recording) for tree in trees_of(formula)])

    with np.errstate(all="ignore"):
        error = sum(
            float((r.row_weights[warmup:] @ (predicted(r) - r.targets)[warmup:] ** 2).sum())
            for r in recordings
        )
    # Among exact models, size alone should decide.
    rounding = 1e-26 * sum(float(np.sum(r.targets**2)) for r in recordings)
    return max(error, rounding) if np.isfinite(error) else np.inf

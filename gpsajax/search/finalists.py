"""Judge the front on all the data, and choose the model."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.lowering import lower
from gpsajax.model.model import Entry, Model
from gpsajax.search.problem import Problem
from gpsajax.search.recipe import PARSIMONY
from gpsajax.signals.cutting import to_windows
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula
from gpsajax.trees.primitives import PRIMITIVES, call
from gpsajax.trees.simplify import simplify
from gpsajax.trees.tensors import pack

_BATCH = 32


def choose_model(problem: Problem, candidates: Sequence[Formula], backend: str) -> Model:
    """The baseline's model with the best of the candidates, and their front."""
    formulas = sorted(dict.fromkeys(map(simplify, candidates)), key=len)
    vocabulary = _widened(problem)

    def errors(recordings: Sequence[Recording], loss: Loss) -> np.ndarray:
        with jax.enable_x64():
            warmup = problem.baseline.warmup
            windows = to_windows(recordings, warmup, is_fed=problem.is_fed, dtype=np.float64)
            found = []
            # Whole batches, so that the number of candidates compiles nothing.
            for start in range(0, len(formulas), _BATCH):
                batch = formulas[start : start + _BATCH]
                trees = pack((batch * _BATCH)[:_BATCH], vocabulary, problem.max_nodes, np.float64)
                live = (np.arange(_BATCH) < len(batch)).astype(np.int32)
                programs, gains = lower(trees, vocabulary), trees.gains[..., None]
                found.append(losses(programs, gains, windows, loss, live=live, backend=backend))
        return np.concatenate(found)[: len(formulas), 0]

    levels = len(problem.baseline.alphabet)
    loss, power = (Loss(_is_wrong, float(levels)), 1.0) if levels else (SQUARED, 0.5)
    training = errors(problem.training, loss)
    validation = errors(problem.validation, loss) if problem.validation else None
    if levels:
        # A few errors more than were counted, since a count near 0 is mostly luck.
        few = 10 / sum(recording.samples for recording in problem.training)
        judged = np.sqrt((training + few) * (errors(problem.searched, loss) + few))
    else:
        is_stable = np.isfinite(errors([_harder(r) for r in problem.training], loss))
        judged = np.where(is_stable | ~is_stable.any(), training, np.inf)
    if validation is not None:
        judged = validation + (1e-3 * judged if levels else 0)
    scores = np.log(judged + 1e-300) + PARSIMONY * np.array([len(f) for f in formulas])
    chosen = int(np.argmin(scores))

    front, lowest = [], np.inf
    for k in sorted(range(len(formulas)), key=lambda k: (len(formulas[k]), training[k])):
        if training[k] < lowest or k == chosen:
            lowest = min(lowest, training[k])
            checked = (
                None if validation is None or np.isinf(validation[k]) else validation[k] ** power
            )
            front.append(
                Entry(formulas[k], float(training[k] ** power), checked and float(checked))
            )
    return dataclasses.replace(problem.baseline, formula=formulas[chosen], front=tuple(front))


def _widened(problem: Problem) -> Any:
    """Simplifying turns nlN into tanh, a difference into a sum, and Z into a longer lag."""
    vocabulary = problem.vocabulary
    extra = problem.max_nodes * ("Z" in vocabulary.functions)
    return dataclasses.replace(
        vocabulary,
        functions=(*vocabulary.functions, "+", "tanh"),
        input_lags=min(vocabulary.input_lags + extra, 1023),
        output_lags=min(vocabulary.output_lags + extra, 1023),
    )


def _harder(recording: Recording) -> Recording:
    centre = recording.inputs.mean(axis=0)
    return Recording(centre + 1.5 * (recording.inputs - centre), recording.targets)


def _is_wrong(m: Any, output: Any, symbol: Any, levels: Any) -> Any:
    decided = call(PRIMITIVES["decide"], m, [output], levels, [], [])[0]
    return m.minimum(m.abs(decided - symbol), 1.0)

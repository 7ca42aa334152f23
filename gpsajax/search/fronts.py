"""The niches' fronts on the host: merged over islands, and measured on the CPU."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array, lax

from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.front import Front
from gpsajax.learn.refit import Refit
from gpsajax.runtime import sites
from gpsajax.runtime.compile_cache import CachedJit
from gpsajax.search.cohorts import stacked
from gpsajax.signals.recordings import jittered
from gpsajax.tasks.task import Task
from gpsajax.trees.formula import Formula
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.tensors import COLUMN_STEP, Trees, take, unpack


def best_of(fronts: Front) -> Front:
    """From `[islands, niches]` to `[niches]`. Of equals, the first island's is taken."""
    niches, sizes = np.indices(fronts.losses.shape[1:])
    return take(fronts, (np.argmin(fronts.losses, axis=0), niches, sizes))


class Fronts:
    """`windows` has a row for each niche, on the host."""

    def __init__(self, task: Task) -> None:
        self._task, self._site = task, sites.cpu_site(task.backend)
        self._refit = Refit(task.vocabulary, task.max_nodes, self._site.backend)
        with self._site.entered():
            self._plain = self._noisy = task.windows(task.pieces)
            if task.jitter:
                self._noisy = task.windows(jittered(task.pieces, task.jitter))
        self._own = [self._noisy if niche.whitening else self._plain for niche in task.niches]
        self.windows: Windows = stacked(self._own)

    def formulas(self, fronts: Front) -> list[list[tuple[Formula, float]]]:
        """Each niche's undominated formulas, with their log errors by a measure that all share."""
        task, found = self._task, []
        whitening = max(niche.whitening for niche in task.niches)
        columns = max(len(task.scaling.inputs), 1)  # The vocabulary may repeat them.
        for niche in range(len(task.niches)):
            front = take(fronts, niche)
            errors = task.objective.log_error(self._measured(front, self._noisy, 0, whitening))
            trees, errors = front.trees, errors.mean(axis=0)
            kept = np.isfinite(errors)
            is_input = trees.ops == OPCODES["x"]
            numbers: Any = np.where(
                is_input, trees.numbers % (columns * COLUMN_STEP), trees.numbers
            )
            formulas = unpack(take(trees._replace(numbers=numbers), kept))
            found.append(list(zip(formulas, errors[kept].tolist(), strict=True)))
        return found

    def remeasured(self, fronts: Front) -> Front:
        """With the losses that the CPU finds, which are infinite for dominated rows."""
        rows = []
        for k, (niche, windows) in enumerate(zip(self._task.niches, self._own, strict=True)):
            whitening = 0 if self._task.options.scheme else niche.whitening
            rows.append(self._measured(take(fronts, k), windows, whitening, whitening)[0])
        found: Any = np.stack(rows)
        return fronts._replace(losses=found)

    def _measured(self, front: Front, windows: Windows, *whitenings: float) -> np.ndarray:
        with self._site.entered():
            loss = self._task.loss()
            return np.asarray(
                _losses_of(self._refit, front, windows, loss, np.array(whitenings, float))
            )


@CachedJit
def _losses_of(
    refit: Refit, front: Front, windows: Windows, loss: Loss, whitenings: Array
) -> Array:
    trees: Trees = front.trees
    programs, live = lower(trees, refit.vocabulary), front.is_undominated()

    def measured(whitening: Array) -> Array:
        own, gains = dataclasses.replace(loss, whitening=whitening), trees.gains[..., None]
        return losses(programs, gains, windows, own, live=live, backend=refit.backend)[:, 0]

    return lax.map(measured, whitenings)

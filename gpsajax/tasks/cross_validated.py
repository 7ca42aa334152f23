"""The tasks whose finalists are ranked by their cross-validated loss and by stress tests."""

import dataclasses
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from gpsajax.learn.refit import BLOCKS, Refit
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.task import Finalist, Scores, Task
from gpsajax.trees.formula import Formula
from gpsajax.trees.simplify import simplify

StressTests = Iterator[tuple[list[Recording], float]]

_FEWEST_ROWS = 3 * BLOCKS  # To cross-validate on.
_WILDEST = 1e4  # Times the training loss, so that one wild block leaves no formula unranked.
_DIVERGED = 100  # Times the loss of the baseline or of a constant, whichever is the larger.


class CrossValidated(Task):
    @abstractmethod
    def stress_tests(self, pieces: Sequence[Recording]) -> StressTests:
        """Harder pieces of the same shapes, each with what diverging there adds to a log error."""

    def passes(self, refits: bool) -> int:
        is_in_blocks = np.count_nonzero(self.refit_windows.lengths) >= BLOCKS
        return 6 * refits + (2 if is_in_blocks else 2 * BLOCKS)

    def score(self, refit: Refit, finalists: Sequence[Finalist], refits: bool) -> Scores:
        windows, data = self.refit_windows, self.sampled(self.training)
        unfitted = [finalist.formula for finalist in finalists]
        formulas, crossed = list(unfitted), np.full(len(finalists), np.nan)
        crosses = np.count_nonzero(windows.weights) >= _FEWEST_ROWS
        for whitening in {finalist.whitening for finalist in finalists} if refits else ():
            places = [k for k, finalist in enumerate(finalists) if finalist.whitening == whitening]
            loss = self.loss(whitening)
            group = [*map(simplify, refit.refitted([unfitted[k] for k in places], windows, loss))]
            if crosses and not self.objective.needs_gradients:
                crossed[places] = refit.cross_validated(group, windows, loss)
            for k, formula in zip(places, group, strict=True):
                formulas[k] = formula

        training = self.errors(refit, formulas, data)
        starts = [unfitted.index(simplify(start)) for start in self.starts]
        # A refit is on pieces, so on the whole record it may be a little worse than the start was.
        before = self.errors(refit, [unfitted[k] for k in starts], data) if starts else ()
        for k, error in zip(starts, before, strict=True):
            if error < training[k]:
                formulas[k], training[k] = unfitted[k], error
        training[self._hang_on_rounding(refit, formulas, training)] = np.inf
        is_crossed = ~np.isnan(crossed) & np.isfinite(training)
        expected = np.where(is_crossed, np.minimum(crossed, _WILDEST * training), training)
        return Scores(formulas, training, crossed, self.log_errors(refit, formulas, expected))

    def _hang_on_rounding(
        self, refit: Refit, formulas: Sequence[Formula], losses: np.ndarray
    ) -> np.ndarray:
        """Which, like the sine of 1e30, would have another error in any other program.

        One that is far ahead however it is rounded does not: it takes a large offset from an input.
        """
        nudged = [tuple(n._replace(gain=n.gain * (1 + 1e-15)) for n in f) for f in formulas]
        roots = np.sqrt([self.errors(refit, nudged, self.sampled(self.training)), losses])
        is_steady = np.isclose(roots[0], roots[1], rtol=1e-6, atol=1e-9)
        return ~is_steady & ~(roots.max(axis=0) < 0.9 * roots[1, is_steady].min(initial=np.inf))

    def log_errors(
        self, refit: Refit, formulas: Sequence[Formula], expected: np.ndarray
    ) -> np.ndarray:
        """From the losses that are expected on new data, with the penalties for diverging."""
        errors = self.objective.log_error(expected)
        running_free = dataclasses.replace(self, horizon=None)
        for pieces, penalty in self.stress_tests(self.side_by_side(self.sampled(self.training))):
            losses = refit.losses(formulas, running_free.windows(pieces), self.loss())
            bar = _DIVERGED * max(np.nan_to_num(losses[0], posinf=0), 1)
            errors += penalty * ~(losses < bar)
        return errors

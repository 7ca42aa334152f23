"""Model selection: the task scores the finalists, and the best for its size is the model."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gpsajax.learn.refit import Refit
from gpsajax.model.model import Model
from gpsajax.model.records import Entry
from gpsajax.tasks.task import Finalist, Task
from gpsajax.trees.formula import MAX_LAG, Formula
from gpsajax.trees.redundancy import with_squares, without_redundancy
from gpsajax.trees.simplify import simplify

_WORSE_THAN_A_START = 500.0  # In log error: more than any penalty but that for diverging.


class ModelSelection:
    """If it `refits`, the finalists' gains are fitted to all the training data."""

    def __init__(self, task: Task, backend: str, *, refits: bool) -> None:
        self._task, self._refits, vocabulary = task, refits, task.vocabulary
        # Simplifying turns nlN into tanh, a difference into a sum, and Z into a longer lag.
        reach = task.max_nodes * ("Z" in vocabulary.functions)
        vocabulary = dataclasses.replace(
            vocabulary,
            functions=(*vocabulary.functions, "+", "tanh"),
            input_lags=min(vocabulary.input_lags + reach, MAX_LAG),
            output_lags=min(vocabulary.output_lags + reach, MAX_LAG),
        )
        # Least squares closes in on the least of another loss only step by step.
        care = (10, 5e-4) if task.objective.loss == "squared" else (40, 1e-6)
        self._refit = Refit(vocabulary, task.max_nodes, backend, task.objective.learner(*care))
        self._windows = task.refit_windows

    def effort(self, sizes: Sequence[float]) -> float:
        """About how many node evaluations it takes to choose among formulas of these sizes."""
        lanes = sum(size * (size / 2 + 12) for size in sizes)
        # Trimming and the unfitted passes use one lane of each vector, which takes as long as all.
        thin = 8 * (2 * max(sizes[:1], default=0) ** 2 + 8 * sum(sizes))
        return (self._task.passes(self._refits) * lanes + thin) * int(np.sum(self._windows.lengths))

    def choose(self, found: Sequence[Finalist], *, is_hasty: bool = False) -> Model:
        """The best of these, the user's formulas and the baseline, with their front.

        If it `is_hasty`, they keep the gains that they have.
        """
        task = self._task
        given = [task.scaling.to_search_units(task.baseline.formula), *task.starts]
        found = [Finalist(self._plainly(f), w) for f, w in found]
        if found and not is_hasty:
            found.append(found[0]._replace(formula=self._trimmed(found[0].formula)))
        finalists = list(dict.fromkeys([*(Finalist(simplify(f)) for f in given), *found]))
        refit, refits = self._refit, self._refits and not is_hasty
        formulas, training, held_out, errors = task.score(refit, finalists, refits)
        if task.validation:
            held_out = task.errors(refit, formulas, task.sampled(task.validation))
            # The rule's own figure only settles ties, as between equalisers that make no error.
            ties = 1e-3 * np.nan_to_num(errors, posinf=1e3)
            errors = task.objective.log_error(held_out) + ties
        elif task.starts:
            bar = task.errors(refit, task.starts, task.sampled(task.training)).min()
            bar += task.objective.floor
            errors = errors + _WORSE_THAN_A_START * (training > bar * (1 + 1e-9))
        sizes = np.array([len(formula) for formula in formulas])
        chosen = int(np.argmin(errors + task.final_parsimony * sizes))

        def entry(k: int) -> Entry:
            figures = map(task.objective.shown, (training[k], held_out[k]))
            return Entry(simplify(task.scaling.to_user_units(formulas[k])), *figures)

        front: list[Entry] = []
        lowest = np.inf
        for k in sorted(range(len(formulas)), key=lambda k: (sizes[k], k != chosen, training[k])):
            is_new_size = not front or len(front[-1].formula) < sizes[k]
            if k == chosen or (training[k] < lowest and is_new_size):
                front.append(entry(k))
                lowest = min(lowest, training[k])
        source = "cross-validation" * bool(np.isfinite(held_out).any())
        return dataclasses.replace(
            task.baseline,
            formula=entry(chosen).formula,
            front=tuple(front),
            baseline=entry(0),
            held_out="validation data" if task.validation else source,
            metric=task.objective.metric,
        )

    def _plainly(self, formula: Formula) -> Formula:
        formula = simplify(formula)
        return with_squares(formula) if "square" in self._task.vocabulary.functions else formula

    def _trimmed(self, formula: Formula) -> Formula:
        def loss(candidate: Formula) -> float:
            return self._refit.losses([candidate], self._windows, self._task.loss())[0]

        bar = (loss(formula) + self._task.objective.floor) * (1 + 1e-4)
        return without_redundancy(formula, lambda candidate: loss(candidate) < bar)

"""The one rule that picks the model: refit the finalists on all the data, and judge them on it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.evaluate.loss_table import Loss
from gpsajax.model.model import Entry, Model
from gpsajax.search import stress
from gpsajax.search.problem import Problem
from gpsajax.search.recipe import LOSS_FLOOR, whitened, windows_of
from gpsajax.search.shortlist import Finalist
from gpsajax.search.trials import BLOCKS, PLAIN, Trials
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces, total_samples
from gpsajax.trees.formula import MAX_LAG, Formula
from gpsajax.trees.primitives import PRIMITIVES, call
from gpsajax.trees.simplify import simplify

_SAMPLED = 1 << 18  # Of data over twice this long, the finalists see this much, spread evenly.
_FEWEST_TO_CROSS_VALIDATE = 3 * BLOCKS


class Judge:
    """Holds the windows on which finalists are judged. If it `refits`, gains are fitted to them."""

    def __init__(self, problem: Problem, backend: str, *, refits: bool) -> None:
        self._problem, self._refits = problem, refits
        vocabulary = problem.vocabulary
        # Simplifying turns nlN into tanh, a difference into a sum, and Z into a longer lag.
        reach = problem.max_nodes * ("Z" in vocabulary.functions)
        vocabulary = dataclasses.replace(
            vocabulary,
            functions=(*vocabulary.functions, "+", "tanh"),
            input_lags=min(vocabulary.input_lags + reach, MAX_LAG),
            output_lags=min(vocabulary.output_lags + reach, MAX_LAG),
        )
        self._trials = Trials(vocabulary, problem.max_nodes, backend)
        self._training = spread_pieces(problem.training, 2, _SAMPLED // 2)
        self._pieces = self._side_by_side(self._training)

    def effort(self, sizes: Sequence[float]) -> float:
        """About how many node evaluations judging formulas of these sizes takes."""
        if self._problem.baseline.task == "equalise":
            passes = 2 * 8 * self._refits + 4
        else:
            passes = 6 * self._refits + (2 if len(self._pieces) >= BLOCKS else 2 * BLOCKS)
        lanes = sum(size * (size / 2 + 12) for size in sizes)
        return passes * lanes * total_samples(self._training)

    def choose(self, found: Sequence[Finalist]) -> Model:
        """The best of these, the user's formulas and the baseline, with their front."""
        problem = self._problem
        baseline = Finalist(simplify(problem.scaling.to_search_units(problem.baseline.formula)))
        others = [Finalist(simplify(f), w) for f, w in (*map(Finalist, problem.starts), *found)]
        finalists = list(dict.fromkeys([baseline, *others]))
        judge = self._judge_equalisers if problem.baseline.task == "equalise" else self._judge_fits
        formulas, training, held_out, errors = judge(finalists)
        if problem.validation:
            held_out = self._errors(formulas, problem.validation)
            # The rule's own figure only settles ties, as between equalisers that make no error.
            errors = np.log(held_out + LOSS_FLOOR) + 1e-3 * np.nan_to_num(errors, posinf=1e3)
        sizes = np.array([len(formula) for formula in formulas])
        chosen = int(np.argmin(errors + problem.final_parsimony * sizes))

        def entry(k: int) -> Entry:
            figures = (self._in_user_units(error) for error in (training[k], held_out[k]))
            return Entry(simplify(problem.scaling.to_user_units(formulas[k])), *figures)

        front, lowest = [], np.inf
        for k in sorted(range(len(formulas)), key=lambda k: (sizes[k], training[k])):
            if training[k] < lowest or k == chosen:
                front.append(entry(k))
                lowest = min(lowest, training[k])
        return dataclasses.replace(
            problem.baseline,
            formula=entry(chosen).formula,
            front=tuple(front),
            baseline=entry(0),
            held_out="validation data" if problem.validation else "cross-validation",
        )

    def _judge_fits(self, finalists: Sequence[Finalist]) -> tuple[Any, ...]:
        """The formulas, their training and cross-validated errors, and the rule's log errors."""
        problem, trials = self._problem, self._trials
        windows = windows_of(problem, self._pieces)
        formulas, crossed = [f.formula for f in finalists], np.full(len(finalists), np.nan)
        for whitening in {finalist.whitening for finalist in finalists}:
            places = [k for k, finalist in enumerate(finalists) if finalist.whitening == whitening]
            group = [formulas[k] for k in places]
            if self._refits:
                group = [simplify(f) for f in trials.refitted(group, windows, whitened(whitening))]
                if np.count_nonzero(windows.weights) >= _FEWEST_TO_CROSS_VALIDATE:
                    crossed[places] = trials.cross_validated(group, windows, whitened(whitening))
            for k, formula in zip(places, group, strict=True):
                formulas[k] = formula

        training = self._errors(formulas, self._training)
        # One wild block must not leave every formula unranked.
        expected = np.where(np.isnan(crossed), training, np.minimum(crossed, 1e4 * training))
        if problem.baseline.task == "identify":
            restarts = stress.restarts(self._training, problem.baseline.warmup)
            expected = expected + trials.losses(formulas, windows_of(problem, restarts))
            whitening = max(island.whitening for island in problem.islands)
            expected = np.sqrt(expected * trials.losses(formulas, windows, whitened(whitening)))
        errors = np.log(expected + LOSS_FLOOR)
        has_time = problem.baseline.task != "regress"
        for pieces, fine in stress.harder_inputs(self._pieces, has_time=has_time):
            errors += fine * stress.has_diverged(
                trials.losses(formulas, windows_of(problem, pieces))
            )
        return formulas, training, crossed, errors

    def _judge_equalisers(self, finalists: Sequence[Finalist]) -> tuple[Any, ...]:
        problem, formulas = self._problem, [finalist.formula for finalist in finalists]
        noisy = spread_pieces(problem.searched, 2, _SAMPLED // 2)
        if self._refits:
            # Fitted to the clean signal, an equaliser is sharper; to the noisy one, it is safer.
            sources = [self._training] + [noisy] * (problem.searched is not problem.training)
            windows = [windows_of(problem, self._side_by_side(source)) for source in sources]
            formulas[1:] = [
                simplify(f) for w in windows for f in self._trials.refitted(formulas[1:], w, PLAIN)
            ]
        training = self._errors(formulas, self._training)
        # A few errors more than were counted, since a count near 0 is mostly luck.
        few = 10 / total_samples(self._training)
        errors = np.log((training + few) * (self._errors(formulas, noisy) + few)) / 2
        # No saving in size is worth losing to the baseline.
        errors[training > training[0]] = np.inf
        return formulas, training, np.full(len(formulas), np.nan), errors

    def _side_by_side(self, recordings: Sequence[Recording]) -> list[Recording]:
        """A long record in pieces, each long enough that its restart hardly matters."""
        problem = self._problem
        return cut_up(recordings, max(4096, 100 * problem.time_scale), problem.baseline.warmup)

    def _errors(self, formulas: Sequence[Formula], recordings: Sequence[Recording]) -> np.ndarray:
        """The symbol error rate or the mean squared error, with each recording run whole."""
        levels = len(self._problem.baseline.alphabet)
        loss = Loss(is_wrong, float(levels)) if levels else PLAIN
        return self._trials.losses(formulas, windows_of(self._problem, recordings), loss)

    def _in_user_units(self, error: float) -> float | None:
        if not np.isfinite(error):
            return None
        if self._problem.baseline.task == "equalise":
            return float(error)
        scales = self._problem.scaling.targets
        return float(np.sqrt(error) * (scales[0] if len(scales) == 1 else 1))


def is_wrong(m: Any, output: Any, symbol: Any, levels: Any) -> Any:
    """A loss that is 1 for a wrong decision."""
    decided = call(PRIMITIVES["decide"], m, [output], levels, [], [])[0]
    return m.minimum(m.abs(decided - symbol), 1.0)

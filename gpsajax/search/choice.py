"""The one rule that picks the model: refit the finalists on all the data, and judge them on it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpsajax.evaluate.loss_table import Loss, is_wrong_symbol
from gpsajax.model.model import Model
from gpsajax.model.records import Entry
from gpsajax.search import stress
from gpsajax.search.problem import Problem
from gpsajax.search.recipe import learner_for, loss_of, windows_of
from gpsajax.search.shortlist import Finalist
from gpsajax.search.trials import BLOCKS, Trials
from gpsajax.signals.recordings import Recording, jittered, total_samples
from gpsajax.trees.formula import MAX_LAG, Formula
from gpsajax.trees.redundancy import with_squares, without_redundancy
from gpsajax.trees.simplify import simplify

_FEWEST_TO_CROSS_VALIDATE = 3 * BLOCKS
_WORSE_THAN_A_START = 500.0  # In log error: more than any fine, but less than diverging costs.


class _Verdict(NamedTuple):
    formulas: list[Formula]
    training: np.ndarray
    held_out: np.ndarray
    log_errors: np.ndarray  # By the rule.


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
        # Least squares closes in on the least of another loss only step by step.
        care = (10, 5e-4) if problem.objective.loss == "squared" else (40, 1e-6)
        self._trials = Trials(vocabulary, problem.max_nodes, backend, learner_for(problem, *care))
        self._training = problem.judged(problem.training)
        self._pieces = problem.side_by_side(self._training)
        self._windows = windows_of(problem, self._pieces)

    def effort(self, sizes: Sequence[float]) -> float:
        """About how many node evaluations judging formulas of these sizes takes."""
        if self._problem.baseline.task == "equalise":
            passes = 2 * 8 * self._refits + 4
        else:
            is_in_blocks = np.count_nonzero(self._windows.lengths) >= BLOCKS
            passes = 6 * self._refits + (2 if is_in_blocks else 2 * BLOCKS)
        lanes = sum(size * (size / 2 + 12) for size in sizes)
        # Trimming and the unfitted passes use one lane of each vector, which takes as long as all.
        thin = 8 * (2 * max(sizes[:1], default=0) ** 2 + 8 * sum(sizes))
        return (passes * lanes + thin) * int(np.sum(self._windows.lengths))

    def choose(self, found: Sequence[Finalist], *, is_hasty: bool = False) -> Model:
        """The best of these, the user's formulas and the baseline, with their front.

        If it `is_hasty`, they keep the gains that they have.
        """
        problem = self._problem
        given = [problem.scaling.to_search_units(problem.baseline.formula), *problem.starts]
        found = [Finalist(self._plainly(f), w) for f, w in found]
        if found and not is_hasty:
            found.append(found[0]._replace(formula=self._trimmed(found[0].formula)))
        finalists = list(dict.fromkeys([*(Finalist(simplify(f)) for f in given), *found]))
        judge = self._judge_equalisers if problem.baseline.task == "equalise" else self._judge_fits
        formulas, training, held_out, errors = judge(finalists, self._refits and not is_hasty)
        if problem.validation:
            held_out = self._errors(formulas, problem.judged(problem.validation))
            # The rule's own figure only settles ties, as between equalisers that make no error.
            ties = 1e-3 * np.nan_to_num(errors, posinf=1e3)
            errors = problem.objective.log_error(held_out) + ties
        elif problem.starts:
            bar = self._errors(problem.starts, self._training).min() + problem.objective.floor
            errors = errors + _WORSE_THAN_A_START * (training > bar * (1 + 1e-9))
        sizes = np.array([len(formula) for formula in formulas])
        chosen = int(np.argmin(errors + problem.final_parsimony * sizes))

        def entry(k: int) -> Entry:
            figures = map(problem.objective.shown, (training[k], held_out[k]))
            return Entry(simplify(problem.scaling.to_user_units(formulas[k])), *figures)

        front: list[Entry] = []
        lowest = np.inf
        for k in sorted(range(len(formulas)), key=lambda k: (sizes[k], k != chosen, training[k])):
            is_new_size = not front or len(front[-1].formula) < sizes[k]
            if k == chosen or (training[k] < lowest and is_new_size):
                front.append(entry(k))
                lowest = min(lowest, training[k])
        source = "cross-validation" * bool(np.isfinite(held_out).any())
        return dataclasses.replace(
            problem.baseline,
            formula=entry(chosen).formula,
            front=tuple(front),
            baseline=entry(0),
            held_out="validation data" if problem.validation else source,
            metric=problem.objective.metric,
        )

    def _plainly(self, formula: Formula) -> Formula:
        formula = simplify(formula)
        return with_squares(formula) if "square" in self._problem.vocabulary.functions else formula

    def _trimmed(self, formula: Formula) -> Formula:
        def loss(candidate: Formula) -> float:
            return self._trials.losses([candidate], self._windows, loss_of(self._problem))[0]

        bar = (loss(formula) + self._problem.objective.floor) * (1 + 1e-4)
        return without_redundancy(formula, lambda candidate: loss(candidate) < bar)

    def _judge_fits(self, finalists: Sequence[Finalist], refits: bool) -> _Verdict:
        problem, trials, windows = self._problem, self._trials, self._windows
        unfitted = [finalist.formula for finalist in finalists]
        formulas, crossed = list(unfitted), np.full(len(finalists), np.nan)
        crosses = np.count_nonzero(windows.weights) >= _FEWEST_TO_CROSS_VALIDATE
        for whitening in {finalist.whitening for finalist in finalists} if refits else ():
            places = [k for k, finalist in enumerate(finalists) if finalist.whitening == whitening]
            loss = loss_of(problem, whitening)
            group = list(
                map(simplify, trials.refitted([unfitted[k] for k in places], windows, loss))
            )
            if crosses and not problem.objective.needs_gradients:
                crossed[places] = trials.cross_validated(group, windows, loss)
            for k, formula in zip(places, group, strict=True):
                formulas[k] = formula

        training = self._errors(formulas, self._training)
        starts = [unfitted.index(simplify(start)) for start in problem.starts]
        # A refit is on pieces, so on the whole record it may be a little worse than the start was.
        before = self._errors([unfitted[k] for k in starts], self._training) if starts else ()
        for k, error in zip(starts, before, strict=True):
            if error < training[k]:
                formulas[k], training[k] = unfitted[k], error
        training[self._hang_on_rounding(formulas, training)] = np.inf
        # One wild block must not leave every formula unranked.
        is_crossed = ~np.isnan(crossed) & np.isfinite(training)
        expected = np.where(is_crossed, np.minimum(crossed, 1e4 * training), training)
        if problem.baseline.task == "identify" and not problem.horizon:
            restarts = stress.restarts(self._training, problem.baseline.warmup)
            restarted = self._errors(formulas, restarts)
            expected = expected + restarted
            if problem.jitter:
                noisy = self._errors(formulas, jittered(restarts, problem.jitter))
                expected = expected * stress.fragility(restarted, noisy) ** 2
            whitened = loss_of(problem, max(niche.whitening for niche in problem.niches))
            expected = np.sqrt(expected * trials.losses(formulas, windows, whitened))
        errors = problem.objective.log_error(expected)
        return _Verdict(formulas, training, crossed, errors + self._fines(formulas))

    def _hang_on_rounding(self, formulas: Sequence[Formula], losses: np.ndarray) -> np.ndarray:
        """Which, like the sine of 1e30, would have another error in any other program."""
        nudged = [tuple(n._replace(gain=n.gain * (1 + 1e-15)) for n in f) for f in formulas]
        roots = np.sqrt([self._errors(nudged, self._training), losses])
        return ~np.isclose(*roots, rtol=1e-6, atol=1e-9)

    def _fines(self, formulas: Sequence[Formula]) -> np.ndarray:
        problem = self._problem
        fines = stress.drift_fines(formulas, max(r.samples for r in problem.training))
        running_free = dataclasses.replace(problem, horizon=None)
        for pieces, fine in stress.harder_inputs(self._pieces, problem):
            losses = self._trials.losses(
                formulas, windows_of(running_free, pieces), loss_of(problem)
            )
            fines += fine * stress.has_diverged(losses)
        return fines

    def _judge_equalisers(self, finalists: Sequence[Finalist], refits: bool) -> _Verdict:
        problem, formulas = self._problem, [finalist.formula for finalist in finalists]
        noisy = problem.judged(problem.searched)
        if refits:
            # Fitted to the clean signal, an equaliser is sharper; to the noisy one, it is safer.
            sources = [self._training] + [noisy] * (problem.searched is not problem.training)
            windows = [windows_of(problem, problem.side_by_side(source)) for source in sources]
            fitted = (self._trials.refitted(formulas[1:], w, loss_of(problem)) for w in windows)
            formulas = [
                formulas[0],
                *problem.starts,
                *(simplify(f) for each in fitted for f in each),
            ]
        training = self._errors(formulas, self._training)
        # A few errors more than were counted, since a count near 0 is mostly luck.
        few = 10 / total_samples(self._training)
        errors = np.log((training + few) * (self._errors(formulas, noisy) + few)) / 2
        # No saving in size is worth losing to the baseline.
        errors[training > training[0]] = np.inf
        return _Verdict(formulas, training, np.full(len(formulas), np.nan), errors)

    def _errors(self, formulas: Sequence[Formula], recordings: Sequence[Recording]) -> np.ndarray:
        """The symbol error rate or the objective's loss, with each recording run whole."""
        levels = len(self._problem.baseline.alphabet)
        loss = Loss(is_wrong_symbol, float(levels)) if levels else loss_of(self._problem)
        return self._trials.losses(formulas, windows_of(self._problem, recordings), loss)

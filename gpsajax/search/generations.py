"""Run evolution on a problem until its budget ends, and choose the model."""

import dataclasses
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor

from gpsajax.cache import cache_xla_programs
from gpsajax.model.model import Model
from gpsajax.search import checkpoint, recipe
from gpsajax.search.blas import one_blas_thread
from gpsajax.search.budget import Budget
from gpsajax.search.choice import Judge
from gpsajax.search.islands import Islands
from gpsajax.search.journal import Journal
from gpsajax.search.problem import Listener, Problem
from gpsajax.search.shortlist import Finalist, shortlist
from gpsajax.trees.simplify import simplify

_CLOSING_SECONDS = 1.0  # To save, score and print the model.
_REVIEW_SECONDS = 2.0
_QUICK_SECONDS = 1.0  # A choice that takes longer cannot be waited for after an interrupt.
_HASTY_FINALISTS = 8
_USUAL_RATE = 1e10  # Node evaluations a second, until the search has measured its own.


def evolve_model(
    problem: Problem,
    budget: Budget,
    listener: Listener,
    journal: Journal,
    publish: Callable[[Model], None],
) -> Model:
    """Search, and choose among what was found. Meanwhile `publish` gets the best model so far."""
    cache_xla_programs()
    with (
        recipe.precise_on(problem) as backend,
        one_blas_thread(),
        ThreadPoolExecutor(1) as beside,
        ThreadPoolExecutor(len(problem.islands)) as threads,
    ):
        run = _Run(problem, budget, journal, backend, publish)
        rehearsal = beside.submit(run.rehearse)
        reason = run.evolve(listener, threads)
        finalists = run.review(reason)
        rehearsal.result()
        return run.finish(finalists, reason)


class _Run:
    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        journal: Journal,
        backend: str,
        publish: Callable[[Model], None],
    ) -> None:
        if finished := journal.finished:
            promised = problem.scaling.to_search_units(finished.formula)
            problem = dataclasses.replace(problem, starts=[*problem.starts, promised])
        self._problem, self._budget, self._journal = problem, budget, journal
        self._backend, self._publish = backend, publish
        self._judge = Judge(problem, backend, refits=problem.options.scheme is None)
        self._islands = Islands(problem, recipe.evolutions(problem, backend))
        if journal.resumed:
            self._islands.restore(journal.resumed.turn, journal.arrays)
        self._rate, self._reserve, self._stage = 0.0, _CLOSING_SECONDS, 0.0

    def rehearse(self) -> None:
        """Compile the final choice while evolution compiles, so that it takes a known time."""
        problem = self._problem
        with recipe.precise_on(problem):
            self._judge.choose(
                [Finalist(problem.scaling.to_search_units(problem.baseline.formula))]
            )

    def evolve(self, listener: Listener, threads: Executor) -> str:
        """Returns the reason for stopping."""
        islands, budget, journal = self._islands, self._budget, self._journal
        reported = islands.generation if journal.resumed else -1
        reviewed = None  # The time and the evaluations at the last review.
        while not budget.is_abandoned:
            evaluations, now = islands.evaluations, time.monotonic()
            generation = islands.generation if islands.states else -1
            self._stage = budget.stage(
                max(generation, 0), evaluations, self._reserve, journal.first_stage
            )
            if generation > 0 and (not reviewed or now > reviewed[0] + _REVIEW_SECONDS):
                if reviewed:
                    # The best rate so far, since compiling slows the first generations.
                    self._rate = max(self._rate, (evaluations - reviewed[1]) / (now - reviewed[0]))
                self.review()
                reviewed = time.monotonic(), evaluations
            if generation > reported and not budget.is_abandoned:
                reported = generation
                if listener(journal.noted(islands.report(budget))):
                    return "the callback"
            if islands.states and (
                reason := budget.stop_reason(generation, evaluations, self._reserve)
            ):
                return reason
            islands.advance(self._stage, threads)
        raise CancelledError

    def finish(self, finalists: list[Finalist], reason: str) -> Model:
        """Choose the model, with as much care as there is time for."""
        budget = self._budget
        if self._seconds_to_judge(finalists) > _QUICK_SECONDS:
            hasty = self._judge.choose(finalists[:_HASTY_FINALISTS], is_hasty=True)
            self._publish(hasty := self._stamped(hasty, reason, is_refitted=False))
            if budget.interrupted.is_set():
                return hasty
        while (
            finalists[1:]
            and self._seconds_to_judge(finalists) > budget.seconds - budget.elapsed + 1
        ):
            finalists.pop()
        model = self._stamped(self._judge.choose(finalists), reason)
        self._save(model, is_finished=self._stage >= 1)
        return model

    def review(self, reason: str = "") -> list[Finalist]:
        """Publish and save the likeliest finalist, and set time aside for judging them all."""
        problem = self._problem
        finalists = shortlist(problem, self._islands.fronts())
        self._reserve = _CLOSING_SECONDS + min(
            self._seconds_to_judge(finalists), self._budget.seconds / 3
        )
        formula = problem.baseline.formula
        if finalists:
            formula = problem.scaling.to_user_units(finalists[0].formula)
        model = problem.baseline.with_formula(simplify(formula))
        model = self._stamped(model, reason, is_refitted=False)
        self._save(model)
        self._publish(model)
        return finalists

    def _seconds_to_judge(self, finalists: list[Finalist]) -> float:
        effort = self._judge.effort([len(finalist.formula) for finalist in finalists])
        return effort / (self._rate or _USUAL_RATE)

    def _stamped(self, model: Model, reason: str, *, is_refitted: bool = True) -> Model:
        counts = self._islands.generation, self._islands.evaluations
        return self._journal.stamped(model, reason, *counts, self._backend, is_refitted=is_refitted)

    def _save(self, model: Model, *, is_finished: bool = False) -> None:
        islands, journal, folder = self._islands, self._journal, self._problem.options.checkpoint
        if not folder or not islands.states or self._budget.is_abandoned:
            return
        saved = checkpoint.Saved(
            checkpoint.VERSION, journal.identity, self._problem.options.seed, islands.turn,
            islands.generation, islands.evaluations, self._stage, model,
            model if is_finished else journal.finished,
        )  # fmt: skip
        try:
            checkpoint.write(folder, saved, islands.arrays())
        except OSError as error:  # A full disk must not cost the search too.
            warnings.warn(f"The checkpoint was not saved: {error.strerror}.", stacklevel=1)

"""Run evolution on a problem until its budget ends, and choose the model."""

import dataclasses
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor

import msgspec
import numpy as np

from gpsajax.model.file import from_bytes, to_bytes
from gpsajax.model.model import Model
from gpsajax.search import checkpoint, hosts, recipe
from gpsajax.search.blas import one_blas_thread
from gpsajax.search.budget import Budget
from gpsajax.search.choice import Judge
from gpsajax.search.islands import Islands
from gpsajax.search.journal import Journal
from gpsajax.search.problem import Listener, Problem, Report
from gpsajax.search.shortlist import Finalist, shortlist
from gpsajax.trees.simplify import simplify

_CLOSING_SECONDS = 1.0  # To save, score and print the model.
_REVIEW_SECONDS = 2.0
_REVIEW_SHARE = 0.02  # Of the time, at most, so a large front or checkpoint is seen to less often.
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
    """Search, and choose among what was found. Meanwhile `publish` gets the best model so far.

    On several hosts, the first process chooses, and all return its model.
    """
    with (
        recipe.precise_on(problem) as backend,
        one_blas_thread(),
        hosts.watching(),
        ThreadPoolExecutor(1) as beside,
        ThreadPoolExecutor(len(problem.niches)) as threads,
    ):
        run = _Run(problem, budget, journal, backend, publish, threads)
        reports = run.begin()
        rehearsal = beside.submit(run.rehearse) if hosts.is_first() else None
        reason = run.evolve(listener, reports)
        finalists = run.review(reason)
        if not rehearsal:
            return from_bytes(hosts.texts_from_all(b"")[0], "The first process's model")
        rehearsal.result()
        model = run.finish(finalists, reason)
        if hosts.are_several():
            hosts.texts_from_all(to_bytes(model))
        return model


class _Run:
    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        journal: Journal,
        backend: str,
        publish: Callable[[Model], None],
        threads: Executor,
    ) -> None:
        if finished := journal.finished:
            promised = problem.scaling.to_search_units(finished.formula)
            problem = dataclasses.replace(problem, starts=[*problem.starts, promised])
        if journal.resumed:
            options = checkpoint.with_sizes_of(journal.arrays, problem.options)
            problem = dataclasses.replace(problem, options=options)
        self._problem, self._budget, self._journal = problem, budget, journal
        self._backend, self._publish = backend, publish
        self._judge = Judge(problem, backend, refits=problem.options.scheme is None)
        self._islands = Islands(problem, backend, threads)
        if saved := journal.resumed:
            self._islands.restore(saved.turn, saved.evaluations, journal.arrays)
        self._rate, self._reserve, self._stage = 0.0, _CLOSING_SECONDS, 0.0
        self._arrays: list[np.ndarray] = []

    def rehearse(self) -> None:
        """Compile the final choice while evolution compiles, so that it takes a known time."""
        problem = self._problem
        with recipe.precise_on(problem):
            self._judge.choose(
                [Finalist(problem.scaling.to_search_units(problem.baseline.formula))]
            )

    def begin(self) -> list[Report]:
        """The report of generation 0, unless the search was resumed."""
        return [] if self._islands.states else self._islands.populate(self._budget)

    def evolve(self, listener: Listener, reports: list[Report]) -> str:
        """Returns the reason for stopping."""
        islands, budget = self._islands, self._budget
        # The last few durations. Their least is what counts, since compiling may have slowed some.
        rounds, reviews = deque([0.0], maxlen=2), deque([0.0], maxlen=3)
        next_review = 0.0
        reviewed = None  # The time and the evaluations at the last review.
        while not budget.is_abandoned:
            reason, is_due = self._agree(listener, reports, min(rounds), next_review)
            if reason:
                return reason
            if is_due:
                now, share = time.monotonic(), islands.evaluations / islands.devices
                if reviewed:
                    # The best rate so far, since compiling slows the first generations.
                    self._rate = max(self._rate, (share - reviewed[1]) / (now - reviewed[0]))
                self.review()
                reviewed = time.monotonic(), share
                reviews.append(reviewed[0] - now)
                next_review = reviewed[0] + max(_REVIEW_SECONDS, min(reviews) / _REVIEW_SHARE)
            started = time.monotonic()
            reports = islands.advance(self._stage, budget)
            rounds.append(time.monotonic() - started)
        raise CancelledError

    def _agree(
        self, listener: Listener, reports: list[Report], round_seconds: float, next_review: float
    ) -> tuple[str, bool]:
        """Any process's reason to stop, and whether to review. The first one's clock sets that."""
        budget, counts = self._budget, (self._islands.generation, self._islands.evaluations)
        answers = [listener(self._journal.noted(report)) for report in reports]
        reserve = self._reserve + round_seconds
        own = (
            "the callback" if any(answers) else budget.stop_reason(*counts, reserve) or "",
            budget.stage(*counts, reserve, self._journal.first_stage),
            counts[0] > 0 and time.monotonic() > next_review,
        )
        votes = list(map(msgspec.json.decode, hosts.texts_from_all(msgspec.json.encode(own))))
        self._stage = max(stage for _, stage, _ in votes)
        return next((reason for reason, *_ in votes if reason), ""), votes[0][2]

    def finish(self, finalists: list[Finalist], reason: str) -> Model:
        """Choose the model, with as much care as there is time for."""
        budget = self._budget
        if self._seconds_to_judge(finalists) > _QUICK_SECONDS:
            hasty = self._judge.choose(finalists[:_HASTY_FINALISTS], is_hasty=True)
            self._publish(hasty := self._stamped(hasty, reason, is_refitted=False))
            if budget.interrupted.is_set() or reason == "an interrupt":
                return hasty
        spare = max(budget.seconds - budget.elapsed - _CLOSING_SECONDS / 2, _QUICK_SECONDS / 2)
        while finalists[1:] and self._seconds_to_judge(finalists) > spare:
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
        if problem.options.checkpoint:
            self._arrays = self._islands.arrays()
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
        if not folder or self._budget.is_abandoned or not hosts.is_first():
            return
        saved = checkpoint.Saved(
            checkpoint.VERSION, journal.identity, self._problem.options.seed, islands.turn,
            islands.generation, islands.evaluations, self._stage, model,
            model if is_finished else journal.finished,
        )  # fmt: skip
        try:
            checkpoint.write(folder, saved, self._arrays)
        except OSError as error:  # A full disk must not cost the search too.
            warnings.warn(f"The checkpoint was not saved: {error.strerror}.", stacklevel=1)

"""Run evolution on a task until its budget ends, and choose the model."""

import dataclasses
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import nullcontext

import msgspec
import numpy as np

from gpsajax.errors import DeviceError
from gpsajax.model.file import to_bytes
from gpsajax.model.model import Model, from_bytes
from gpsajax.runtime import hosts, sites
from gpsajax.runtime.blas import one_blas_thread
from gpsajax.runtime.sites import Site
from gpsajax.search import checkpoint
from gpsajax.search.budget import Budget
from gpsajax.search.finalists import shortlist
from gpsajax.search.helper import Helper, say_why
from gpsajax.search.islands import ROUND, Islands
from gpsajax.search.journal import Journal
from gpsajax.search.progress import Listener, Report
from gpsajax.search.recipe import POPULATION
from gpsajax.search.selection import ModelSelection
from gpsajax.tasks.task import Finalist, Task
from gpsajax.trees.simplify import simplify

_CLOSING_SECONDS = 1.0  # To save, score and print the model.
_ROUND_SECONDS = 1.0  # Between the meetings of islands, when the clock is the budget.
_REVIEW_SECONDS = 2.0
_REVIEW_SHARE = 0.02  # Of the time, at most, so a large front or checkpoint is seen to less often.
_QUICK_SECONDS = 1.0  # A choice that takes longer cannot be waited for after an interrupt.
_HASTY_FINALISTS = 8
_LARGE = 4096  # Trees in a niche, over all islands. A CPU then takes seconds for each generation.
_USUAL_RATE = 1e10  # Node evaluations a second, until the search has measured its own.


def evolve_model(
    task: Task,
    budget: Budget,
    listener: Listener,
    journal: Journal,
    publish: Callable[[Model], None],
) -> Model:
    """Search, and choose among what was found. Meanwhile `publish` gets the best model so far.

    On several hosts, the first process chooses, and all return its model.
    """
    if finished := journal.finished:
        task = task.starting_from(finished)
    if journal.resumed:
        options = checkpoint.with_sizes_of(journal.arrays, task.options)
        task = dataclasses.replace(task, options=options)
    gpus = sites.accelerator_site() if task.backend == "auto" else None
    latest: list[Model] = []

    def keep(model: Model) -> None:
        latest[:] = [model]
        publish(model)

    options = task.options
    is_large = (options.islands or 1) * (options.population or POPULATION) >= _LARGE
    if is_large and hosts.from_all(np.array([bool(gpus)])).all():
        assert gpus
        try:
            return _search(task, gpus, None, budget, listener, journal, keep)
        except DeviceError as error:
            if hosts.are_several():
                raise
            say_why(error)
        task, gpus = task.starting_from(latest[0]) if latest else task, None
    # What a GPU adds depends on its pace, so a search that has to repeat does without.
    helpers = None if budget.is_counted else gpus
    site = sites.asked_site(options.backend, sites.cpu_site(task.backend))
    return _search(task, site, helpers, budget, listener, journal, publish)


def _search(
    task: Task, site: Site, gpus: Site | None, budget: Budget, listener: Listener,
    journal: Journal, publish: Callable[[Model], None],
) -> Model:  # fmt: skip
    with (
        sites.cpu_site(task.backend).entered(),
        one_blas_thread(),
        hosts.watching(),
        ThreadPoolExecutor(1) as beside,
        Islands(task, site) as islands,
        Helper(task, gpus, budget) if gpus else nullcontext() as helper,
    ):
        run = _Run(task, site, budget, journal, publish, islands, helper)
        reports = run.begin()
        rehearsal = beside.submit(run.rehearse) if hosts.is_first() else None
        reason = run.evolve(listener, reports, rehearsal)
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
        self, task: Task, site: Site, budget: Budget, journal: Journal,
        publish: Callable[[Model], None], islands: Islands, helper: Helper | None,
    ) -> None:  # fmt: skip
        self._task, self._site, self._budget, self._journal = task, site, budget, journal
        self._publish, self._islands, self._helper = publish, islands, helper
        self._home = sites.cpu_site(task.backend)
        self._selection = ModelSelection(
            task, self._home.backend, refits=task.options.scheme is None
        )
        self._rate, self._reserve, self._stage = 0.0, _CLOSING_SECONDS, 0.0
        self._arrays: list[np.ndarray] = []

    def rehearse(self) -> None:
        """Compile the final choice while evolution compiles, so that it takes a known time."""
        task = self._task
        with self._home.entered():
            self._selection.choose([Finalist(task.scaling.to_search_units(task.baseline.formula))])

    def begin(self) -> list[Report]:
        """The report of generation 0, unless the search was resumed."""
        if saved := self._journal.resumed:
            self._islands.restore(saved.turn, saved.evaluations, self._journal.arrays)
            return []
        return self._islands.populate(self._budget)

    def evolve(self, listener: Listener, reports: list[Report], rehearsal: Future | None) -> str:
        """Returns the reason for stopping."""
        islands, budget, helper = self._islands, self._budget, self._helper
        # The last few durations. Their least is what counts, since compiling may have slowed some.
        paces, reviews = deque[float](maxlen=2), deque([0.0], maxlen=3)
        next_review = 0.0
        reviewed = None  # The time and the evaluations at the last review.
        while not budget.is_abandoned:
            pace = min(paces) if len(paces) > 1 else 0.0
            reason, is_due, most = self._agree(listener, reports, pace, next_review)
            if helper:
                helper.swap(islands, self._stage, is_last=bool(reason))
                # The two compilers share a lock, and the CPU's must not wait for the GPU's.
                if paces and not reason and (not rehearsal or rehearsal.done()):
                    helper.start()
            if reason:
                return reason
            if is_due:
                now, share = time.monotonic(), islands.own_evaluations
                if reviewed and self._site == self._home:
                    # The best rate so far, since compiling slows the first generations.
                    self._rate = max(self._rate, (share - reviewed[1]) / (now - reviewed[0]))
                self.review()
                ended = time.monotonic()
                reviews.append(ended - now)
                if paces:  # So generation 1 is published too, which shows that compiling is over.
                    reviewed = ended, share
                    next_review = ended + max(_REVIEW_SECONDS, min(reviews) / _REVIEW_SHARE)
            started = time.monotonic()
            reports = islands.advance(self._stage, budget, most)
            paces.append((time.monotonic() - started) / len(reports))
        raise CancelledError

    def _agree(
        self, listener: Listener, reports: list[Report], pace: float, next_review: float
    ) -> tuple[str, bool, int]:
        """Any process's reason to stop, whether to review, and the next round's generations.

        `pace` is the seconds of a generation, or 0. The first process's clock sets the reviews.
        """
        budget, counts = self._budget, (self._islands.generation, self._islands.evaluations)
        answers = [listener(self._journal.noted(report)) for report in reports]
        timely = int(_ROUND_SECONDS / pace) if pace else 1
        most = ROUND if budget.is_counted else min(max(timely, 1), ROUND)
        reserve = self._reserve + pace * (most if self._islands.count > 1 else 1)
        own = (
            "the callback" if any(answers) else budget.stop_reason(*counts, reserve) or "",
            budget.stage(*counts, reserve, self._journal.first_stage),
            time.monotonic() > next_review,
            most,
        )
        votes = map(msgspec.json.decode, hosts.texts_from_all(msgspec.json.encode(own)))
        reasons, stages, are_due, mosts = zip(*votes, strict=True)
        self._stage = max(stages)
        return next(filter(None, reasons), ""), are_due[0], min(mosts)

    def finish(self, finalists: list[Finalist], reason: str) -> Model:
        """Choose the model, with as much care as there is time for."""
        budget = self._budget
        if self._seconds_to_choose(finalists) > _QUICK_SECONDS:
            hasty = self._selection.choose(finalists[:_HASTY_FINALISTS], is_hasty=True)
            self._publish(hasty := self._stamped(hasty, reason, is_refitted=False))
            if budget.interrupted.is_set() or reason == "an interrupt":
                return hasty
        spare = max(budget.seconds - budget.elapsed - _CLOSING_SECONDS / 2, _QUICK_SECONDS / 2)
        while finalists[1:] and self._seconds_to_choose(finalists) > spare:
            finalists.pop()
        model = self._stamped(self._selection.choose(finalists), reason)
        self._save(model, is_finished=self._stage >= 1)
        return model

    def review(self, reason: str = "") -> list[Finalist]:
        """Publish and save the likeliest finalist, and set time aside for the selection."""
        task = self._task
        finalists = shortlist(task, self._islands.fronts())
        self._reserve = _CLOSING_SECONDS + min(
            self._seconds_to_choose(finalists), self._budget.seconds / 3
        )
        formula = task.baseline.formula
        if finalists:
            formula = task.scaling.to_user_units(finalists[0].formula)
        model = task.baseline.with_formula(simplify(formula))
        model = self._stamped(model, reason, is_refitted=False)
        if task.options.checkpoint:
            self._arrays = self._islands.arrays()
        self._save(model)
        self._publish(model)
        return finalists

    def _seconds_to_choose(self, finalists: list[Finalist]) -> float:
        effort = self._selection.effort([len(finalist.formula) for finalist in finalists])
        return effort / (self._rate or _USUAL_RATE)

    def _stamped(self, model: Model, reason: str, *, is_refitted: bool = True) -> Model:
        counts = self._islands.generation, self._islands.evaluations
        backend = self._site.backend + " and cuda" * bool(self._helper and self._helper.evaluations)
        return self._journal.stamped(model, reason, *counts, backend, is_refitted=is_refitted)

    def _save(self, model: Model, *, is_finished: bool = False) -> None:
        islands, journal, folder = self._islands, self._journal, self._task.options.checkpoint
        if not folder or self._budget.is_abandoned or not hosts.is_first():
            return
        saved = checkpoint.Saved(
            checkpoint.VERSION, journal.identity, self._task.options.seed, islands.turn,
            islands.generation, islands.evaluations, self._stage, model,
            model if is_finished else journal.finished,
        )  # fmt: skip
        try:
            checkpoint.write(folder, saved, self._arrays)
        except OSError as error:  # A full disk must not cost the search too.
            warnings.warn(f"The checkpoint was not saved: {error.strerror}.", stacklevel=1)

"""Search in a thread, so that the clock and Ctrl-C count even while JAX compiles."""

import dataclasses
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from gpsajax.model.model import Model
from gpsajax.runtime import hosts
from gpsajax.search.budget import Budget
from gpsajax.search.journal import Journal
from gpsajax.search.progress import Listener
from gpsajax.search.run import evolve_model
from gpsajax.tasks.task import Task
from gpsajax.trees.simplify import simplify

_GRACE_SECONDS = 2.0  # For the final choice, after an interrupt or the time limit.

Publish = Callable[[Model], None]


def search(task: Task, budget: Budget, listener: Listener = lambda _: None) -> Model:
    """The best model found. If the budget ends before the first generation, it is the baseline."""
    journal, earlier = Journal(task, budget), task.options.earlier
    fallback = task.baseline.with_formula(simplify(task.baseline.formula))
    if earlier:
        fallback = dataclasses.replace(task.baseline, formula=earlier.formula, delay=earlier.delay)
    fallback = journal.stamped(fallback, "")
    if saved := journal.resumed:
        is_spent = budget.counted_share(saved.generations, saved.evaluations) >= 1
        if is_spent and saved.finished == saved.latest:
            return saved.latest
        fallback = saved.latest

    def work(publish: Publish) -> Model:
        return evolve_model(task, budget, listener, journal, publish)

    return supervise(work, fallback, budget)


def supervise(work: Callable[[Publish], Model], fallback: Model, budget: Budget) -> Model:
    """The work's result or, if that comes too late, the last model that it published.

    Compiling cannot be interrupted, so in that case the thread lives on until it has compiled.
    On several hosts it is always waited for, or the others would be left in a collective.
    """
    result: Future[Model] = Future()
    latest, has_partners = fallback, hosts.are_several()

    def publish(model: Model) -> None:
        nonlocal latest
        latest = model

    def run() -> None:
        try:
            result.set_result(work(publish))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, name="gpsajax search").start()
    interrupted_at = math.inf
    while not result.done():
        try:
            wait([result], timeout=0.02)
            if budget.interrupted.is_set():
                interrupted_at = min(interrupted_at, budget.elapsed)
            # Until a generation is made, the search is compiling, and will not finish soon.
            is_under_way = _generations(latest) > _generations(fallback)
            grace = _GRACE_SECONDS if is_under_way else -0.3
            grace += math.inf if has_partners else 0
            if not result.done() and budget.elapsed > min(interrupted_at, budget.seconds) + grace:
                budget.is_abandoned = True
                return _cut_short(latest, budget)
        except KeyboardInterrupt:
            budget.interrupted.set()
    return result.result()


def _generations(model: Model) -> int:
    return model.provenance.generations if model.provenance else 0


def _cut_short(model: Model, budget: Budget) -> Model:
    assert model.provenance
    reason = "an interrupt" if budget.interrupted.is_set() else "the time limit"
    provenance = dataclasses.replace(model.provenance, stopped_by=reason, seconds=budget.elapsed)
    return dataclasses.replace(model, provenance=provenance)

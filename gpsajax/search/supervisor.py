"""Search in a thread, so that the clock and Ctrl-C count even while JAX compiles."""

import dataclasses
import threading
from concurrent.futures import Future, wait

import gpsajax
from gpsajax.model.model import Model, Provenance
from gpsajax.search.budget import Budget
from gpsajax.search.problem import Listener, Problem, Report
from gpsajax.trees.simplify import simplify


class _Abandoned(Exception):
    """Ends a search for which nobody waits any more."""


def search(problem: Problem, budget: Budget, listener: Listener = lambda _: None) -> Model:
    """The best model found. If the budget ends before the first generation, it is the baseline.

    Compiling cannot be interrupted, so in that case the thread lives on until it has compiled.
    """
    result: Future[Model] = Future()
    has_generation, is_abandoned = threading.Event(), threading.Event()

    def relay(report: Report) -> None:
        if is_abandoned.is_set():
            raise _Abandoned
        if report.generation:
            has_generation.set()
        listener(report)

    def work() -> None:
        try:
            from gpsajax.search.generations import evolve_model

            result.set_result(evolve_model(problem, budget, relay))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=work, name="gpsajax search").start()
    while not result.done():
        try:
            wait([result], timeout=0.02)
            is_interrupted = budget.interrupted.is_set()
            if (
                is_interrupted or budget.elapsed > budget.seconds - 0.3
            ) and not has_generation.is_set():
                is_abandoned.set()
                return _baseline(
                    problem, budget, "an interrupt" if is_interrupted else "the time limit"
                )
        except KeyboardInterrupt:
            budget.interrupted.set()
    return result.result()


def _baseline(problem: Problem, budget: Budget, reason: str) -> Model:
    provenance = Provenance(
        budget.options.seed, 0, 0, budget.elapsed, reason, "none", gpsajax.__version__
    )
    model = problem.baseline.with_formula(simplify(problem.baseline.formula))
    return dataclasses.replace(model, provenance=provenance)

"""Run evolution on a problem until its budget ends, and choose the model."""

import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import jax

import gpsajax
from gpsajax.cache import cache_xla_programs
from gpsajax.evaluate.backends import choose_backend
from gpsajax.model.model import Model, Provenance
from gpsajax.search import recipe
from gpsajax.search.budget import Budget
from gpsajax.search.choice import Judge
from gpsajax.search.islands import Islands
from gpsajax.search.problem import Listener, Problem
from gpsajax.search.shortlist import Finalist, shortlist

_CLOSING_SECONDS = 1.0  # To save, score and print the model.
_REVIEW_SECONDS = 2.0


def evolve_model(problem: Problem, budget: Budget, listener: Listener) -> Model:
    """Search, and choose among what was found."""
    cache_xla_programs()
    options = budget.options
    with _precise_on(options.backend), ThreadPoolExecutor(1) as beside:
        backend = choose_backend(options.backend).name
        judge = Judge(problem, backend, refits=options.scheme is None)
        rehearsal = beside.submit(_rehearse, judge, problem, backend)
        islands = Islands(problem, recipe.evolutions(problem, options, backend), options.seed)
        reason = _evolve(islands, problem, judge, budget, listener)
        rehearsal.result()
        model = judge.choose(shortlist(problem, islands.fronts()))
    counts = islands.generation, islands.evaluations
    provenance = Provenance(
        options.seed, *counts, budget.elapsed, reason, backend, gpsajax.__version__
    )
    return dataclasses.replace(model, provenance=provenance)


@contextmanager
def _precise_on(backend: str) -> Iterator[None]:
    """JAX keeps both settings for each thread."""
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0] if backend == "cpu" else None):
        yield


def _rehearse(judge: Judge, problem: Problem, backend: str) -> None:
    """Compile the final choice while evolution compiles, so that it later takes a known time."""
    with _precise_on(backend):
        judge.choose([Finalist(problem.scaling.to_search_units(problem.baseline.formula), 0.5)])


def _evolve(
    islands: Islands, problem: Problem, judge: Judge, budget: Budget, listener: Listener
) -> str:
    """Returns the reason for stopping."""
    reserve, reported, done, rate = _CLOSING_SECONDS, -1, 0.0, 1.0
    reviewed = None  # The time and the evaluations when the reserve was last worked out.
    while True:
        islands.advance(done)
        evaluations, now = islands.evaluations, time.monotonic()
        if islands.is_populated and islands.generation > reported:
            listener(islands.report(budget))
            reported = islands.generation
        if islands.steps and (not reviewed or now > reviewed[0] + _REVIEW_SECONDS):
            sizes = [len(finalist.formula) for finalist in shortlist(problem, islands.fronts())]
            if reviewed:
                # The best rate so far, since compiling slows the first generations.
                rate = max(rate, (evaluations - reviewed[1]) / (now - reviewed[0]))
                reserve = _CLOSING_SECONDS + min(judge.effort(sizes) / rate, budget.seconds / 3)
            reviewed = time.monotonic(), evaluations
        generation = islands.generation if islands.is_populated else -1
        if reason := budget.stop_reason(generation, evaluations, reserve):
            return reason
        done = budget.stage(islands.generation, evaluations, reserve)

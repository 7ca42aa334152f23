"""Run evolution on a problem until its budget ends."""

import dataclasses
import time

import jax
import numpy as np

import gpsajax
from gpsajax.cache import cache_xla_programs
from gpsajax.evaluate.backends import choose_backend
from gpsajax.evolve.evolution import State
from gpsajax.model.model import Model, Provenance
from gpsajax.search import recipe
from gpsajax.search.budget import Budget
from gpsajax.search.finalists import choose_model
from gpsajax.search.problem import Listener, Problem, Report
from gpsajax.signals.cutting import to_windows
from gpsajax.signals.recordings import spread_pieces
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.formula import inline_constants
from gpsajax.trees.tensors import pack


def evolve_model(problem: Problem, budget: Budget, listener: Listener) -> Model:
    """Search, and choose among what was found."""
    cache_xla_programs()
    with jax.default_device(jax.devices("cpu")[0] if budget.options.backend == "cpu" else None):
        return _evolve(problem, budget, listener, choose_backend(budget.options.backend).name)


def _evolve(problem: Problem, budget: Budget, listener: Listener, backend: str) -> Model:
    options, task = budget.options, problem.baseline.task
    scaling = Scaling.of(problem.searched)
    if task == "equalise":
        scaling = scaling._replace(targets=np.ones(1))
    pieces = spread_pieces(problem.searched, recipe.WINDOWS, recipe.WINDOW_SAMPLES[task])
    windows = to_windows(
        [scaling.apply(p) for p in pieces], problem.baseline.warmup, is_fed=problem.is_fed
    )
    evolution = recipe.evolution_for(problem, options, backend)

    given = [*problem.starts, problem.baseline.formula]
    choose_model(problem, given, backend)  # Compiles, so that the real choice takes a known time.
    started = time.monotonic()
    choose_model(problem, (given * 2)[:2], backend)
    reserve = 1.5 + 12 * (time.monotonic() - started)

    count = max(evolution.population // 2, 1)
    spread = np.unique(np.linspace(0, len(problem.seeds) - 1, count).astype(int))
    seeds = [*problem.starts, *(problem.seeds[k] for k in spread)]
    seeds = [scaling.to_search_units(seed) for seed in (seeds * count)[:count]]
    first_key, key = jax.random.split(jax.random.key(options.seed))
    state = evolution.init(first_key, windows, pack(seeds, problem.vocabulary, problem.max_nodes))

    while True:
        report = _report(state, budget)
        listener(report)
        if reason := budget.stop_reason(report.generation, report.evaluations, reserve):
            break
        state, _ = evolution.step(jax.random.fold_in(key, report.generation), state, windows)

    constants = np.asarray(state.constants).tolist()
    found = [scaling.to_user_units(inline_constants(f, constants)) for f in state.front.formulas()]
    model = choose_model(problem, [*given, *found], backend)
    provenance = Provenance(
        options.seed, *report[:2], budget.elapsed, reason, backend, gpsajax.__version__
    )
    return dataclasses.replace(model, provenance=provenance)


def _report(state: State, budget: Budget) -> Report:
    population = jax.device_get(state.population)
    generation, evaluations = int(state.generation), int(state.evaluations.value())
    structures = {row.tobytes() for row in np.concatenate(population.trees[:2], axis=1)}
    return Report(
        generation,
        evaluations,
        budget.elapsed,
        float(population.losses.min()),
        float(np.median(population.losses)),
        float(population.fab.mean()),
        float(np.count_nonzero(population.trees.ops) / len(population.losses)),
        len(structures) / len(population.losses),
        max(budget.shares(generation, evaluations).values()),
    )

"""What one generation of annealing with feedback costs, and where its time goes."""

import resource
from collections import Counter
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import gpsajax as gp
from benchmarks.timing import median_seconds, operation_times, origins
from benchmarks.workloads import INPUTS, random_formulas, random_vocabulary
from gpsajax.cache import cache_xla_programs
from gpsajax.evolve.evolution import Population, State
from gpsajax.evolve.front import Front
from gpsajax.trees.primitives import CONSTANTS
from gpsajax.trees.tensors import take

STEPS = 10

_WINDOW, _DISTINCT_TREES = 100, 256
_SCOPES = {"learning": "evaluation", "jit(lower)": "lowering", "variation": "variation"}


def measure(population: int, samples: int, nodes: int, chains: int, runs: int) -> dict[str, Any]:
    """The parents have `nodes` nodes, which is also the limit. Keeping the front is selection."""
    cache_xla_programs()
    rng, vocabulary = np.random.default_rng(0), random_vocabulary(has_feedback=True)
    distinct = gp.pack(random_formulas(rng, [nodes] * _DISTINCT_TREES, vocabulary), vocabulary)
    trees, ones = take(distinct, np.arange(population) % _DISTINCT_TREES), jnp.ones(population)
    state = State(
        Population(trees, ones, ones, ones.astype(jnp.int32)),
        Front.of(trees, ones), jnp.array(CONSTANTS), jnp.int32(0), gp.Count.of(0),
    )  # fmt: skip
    shape = samples // _WINDOW, _WINDOW
    windows = gp.make_windows(*(rng.random((*shape, n), np.float32) for n in (INPUTS, 1)))
    learner = gp.Annealing(gp.fast_schedule(STEPS), chains)
    evolution = gp.Evolution(vocabulary, learner, population, nodes)

    def generation(keys: jax.Array, state: State, windows: gp.Windows) -> State:
        return jax.vmap(lambda key: evolution.step(key, state, windows)[0])(keys)

    arguments = jax.random.split(jax.random.key(0), runs), state, windows
    compiled = jax.jit(generation).lower(*arguments).compile()
    with operation_times() as times:
        evaluations = int(compiled(*arguments).evaluations.value().sum())
    seconds = median_seconds(partial(compiled, *arguments), patience=0.3, is_warm=True)
    device_bytes = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    peak = device_bytes or 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    parts: Counter[str] = Counter()
    nests = origins(compiled)
    for name, nanoseconds in times.items():
        scopes = (part for scope, part in _SCOPES.items() if scope in nests.get(name, ""))
        parts[next(scopes, "selection")] += nanoseconds
    shares = {part: nanoseconds / parts.total() for part, nanoseconds in parts.items()}
    drawing = population * runs * _seconds_to_draw(distinct, vocabulary, chains) / seconds
    shares["random numbers"] = min(drawing, shares["evaluation"])
    shares["evaluation"] -= shares["random numbers"]
    return {"seconds": seconds, "mib": peak / 2**20, "evaluations": evaluations, "shares": shares}


def _seconds_to_draw(trees: gp.Trees, vocabulary: gp.Vocabulary, chains: int) -> float:
    """For one tree. The kernel does its own drawing, which is most of its work on one sample."""
    gains = jnp.repeat(trees.gains[..., None], chains, axis=2)
    one_sample = gp.make_windows(np.ones((1, INPUTS)), np.ones(1))
    steps = 20 * STEPS  # Enough to dwarf the dispatch.
    run = partial(
        gp.anneal, jax.random.key(0), gp.lower(trees, vocabulary), gains, one_sample,
        gp.fast_schedule(steps),
    )  # fmt: skip
    return median_seconds(run, patience=0.1) / len(gains) * STEPS / steps

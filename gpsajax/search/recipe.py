"""The settings of evolution for a problem."""

import jax

from gpsajax.evolve import variation
from gpsajax.evolve.evolution import Evolution
from gpsajax.evolve.sampling import Palette
from gpsajax.evolve.selection import SteadyState, Tournament
from gpsajax.learn.annealing_rules import Rules, fast_schedule, sparse_steps
from gpsajax.learn.learners import Annealing
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Problem

WINDOWS = 4
WINDOW_SAMPLES = {"identify": 512, "equalise": 4096}
PARSIMONY = 0.005

_VARIATION = variation.Variation(
    (
        variation.term_mutation,
        variation.crossover,
        variation.subtree_mutation,
        variation.point_mutation,
        variation.hoist_mutation,
        variation.gain_mutation,
    ),
    (0.35, 0.15, 0.05, 0.1, 0.15, 0.2),
)


def evolution_for(problem: Problem, options: SearchOptions, backend: str) -> Evolution:
    """A steady-state search whose children anneal from their parents' gains."""
    on_cpu = backend == "cpu" or jax.default_backend() == "cpu"
    population = options.population or (64 if on_cpu else 2048)
    schedule = fast_schedule(120, temperature=1e-6)._replace(scales=jax.numpy.full(120, 0.3))
    return Evolution(
        problem.vocabulary,
        Annealing(schedule, chains=4, rules=Rules(sparse_steps)),
        population=population,
        max_nodes=problem.max_nodes,
        scheme=options.scheme or "lamarckian",
        palette=Palette({"+": 2.0, "*": 3.0, "/": 0.5, "decide": 0.0}),
        variation=_VARIATION,
        selection=Tournament(3),
        replacement=SteadyState(max(population // 2, 1)),
        parsimony=PARSIMONY,
        backend=backend,
    )

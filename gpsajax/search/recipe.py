"""The settings of evolution on each niche of a task."""

import dataclasses
from typing import Any

import numpy as np

from gpsajax.evaluate.tuned.host import power_of_two
from gpsajax.evolve import gentle_mutations, variation
from gpsajax.evolve.evolution import Evolution
from gpsajax.evolve.grafts import Operator
from gpsajax.evolve.sampling import Palette, Stock
from gpsajax.evolve.screening import Screened
from gpsajax.evolve.selection import SteadyState, Tournament
from gpsajax.learn.annealing_rules import fast_schedule
from gpsajax.learn.learners import Annealing
from gpsajax.tasks import terms
from gpsajax.tasks.task import Niche, Task
from gpsajax.trees.formula import Formula
from gpsajax.trees.tensors import Trees, pack, padded

_LEAST_TREES = 1024  # Seeds and terms are padded to that, so that their number compiles nothing.
# Many small generations beat a few large ones, so a GPU is filled with more islands instead.
POPULATION, _ANNEALED_POPULATION = 48, 64
_ITERATIONS, _TOLERANCE = 40, 1e-3  # Of a child's fit. Most stall, and stop, within a few.
_TOURNAMENT, _FROM_FRONT = 3.0, 0.3  # The front's parents keep small formulas breeding.
_FIRST_STRICTNESS, _STRICTEST, _EASING_SHARE = 5.0, 0.06, 0.75  # See `eased`.
# How often a node is drawn, against 1 for the others. Decisions come only from seeds and terms.
_WEIGHTS = {"+": 3.0, "*": 3.0, "decide": 0.0, "y": 3.0}
_RATES: dict[Operator, float] = {
    Screened(): 0.58,
    gentle_mutations.wrap_mutation: 0.12,
    gentle_mutations.unwrap_mutation: 0.08,
    gentle_mutations.factor_mutation: 0.05,
    gentle_mutations.lag_mutation: 0.06,
    variation.crossover: 0.04,
    variation.point_mutation: 0.04,
    variation.gain_mutation: 0.03,
}


def evolutions(task: Task, backend: str) -> list[Evolution]:
    """One for each niche. They differ only in traced settings, so they share compiled code."""
    options = task.options
    common = Evolution(
        task.vocabulary,
        max_nodes=task.max_nodes,
        loss=dataclasses.replace(task.loss(), whitening=None),
        parsimony=task.parsimony,
        backend=backend,
    )
    if options.scheme:
        schedule = fast_schedule(100, temperature=options.temperature or 0.01, scale=0.3)
        learner = Annealing(schedule, chains=8)
        population = options.population or _ANNEALED_POPULATION
        common = dataclasses.replace(
            common, learner=learner, population=population, scheme=options.scheme
        )
        return [dataclasses.replace(common, palette=_palette(task, niche)) for niche in task.niches]

    population = options.population or POPULATION
    rates = {
        op: rate
        for op, rate in _RATES.items()
        if "+" in task.vocabulary.functions or op != Screened()
    }
    common = dataclasses.replace(
        common,
        learner=task.objective.learner(_ITERATIONS, _TOLERANCE),
        population=population,
        variation=variation.Variation(tuple(rates), tuple(rates.values())),
        selection=Tournament(_TOURNAMENT),
        replacement=SteadyState(max(population // 2, 1)),
        loss_floor=task.objective.floor,
        merging=task.parsimony,
        from_front=_FROM_FRONT,
    )
    parts = terms.factors(task), terms.wrappers(task)
    packed = [_packed(task, weighted) for weighted in parts]

    def of(niche: Niche) -> Evolution:
        weights = (_weights(w, niche, len(t.ops)) for t, w in zip(packed, parts, strict=True))
        palette = _palette(task, niche, *map(Stock, packed, weights))
        return dataclasses.replace(common, palette=palette, loss=task.loss(niche.whitening))

    return list(map(of, task.niches))


def eased(evolution: Evolution, final: np.ndarray, done: float) -> Evolution:
    """The settings when this share of the budget is used, given the final parsimony.

    Size costs more at first, so that small terms do not crowd round a poor core.
    """
    first = np.maximum(np.minimum(_FIRST_STRICTNESS * final, _STRICTEST), final)
    parsimony = final * (first / final) ** max(1 - done / _EASING_SHARE, 0)
    merging = None if evolution.merging is None else parsimony
    return dataclasses.replace(evolution, parsimony=parsimony, merging=merging)


def seeds_of(task: Task, population: int) -> list[Trees]:
    """For each niche: the user's formulas, then an even choice of its own, then padding."""

    def chosen(niche: Niche) -> list[Formula]:
        given = [*task.starts, *task.inherited, *niche.sure_seeds]
        count = min(max(population * 7 // 8 - len(given), 1), len(niche.seeds))
        spread = np.unique(np.linspace(0, len(niche.seeds) - 1, count).astype(int))
        return [*given, *(niche.seeds[k] for k in spread)][:population]

    seeds = [chosen(niche) for niche in task.niches]
    rows = min(_bucket(max(map(len, seeds))), population)
    return [
        padded(pack(formulas, task.vocabulary, task.max_nodes, np.float64), rows)
        for formulas in seeds
    ]


def _palette(
    task: Task, niche: Niche, factors: Stock | None = None, wrappers: Stock | None = None
) -> Palette:
    # Every niche names the same kinds, so that their palettes have one shape.
    weights = dict.fromkeys(task.vocabulary.functions, 1.0) | _WEIGHTS
    return Palette(
        {kind: weight * (kind not in niche.without) for kind, weight in weights.items()},
        factors,
        wrappers,
    )


def _packed(task: Task, parts: terms.Weighted) -> Trees:
    trees = pack(
        [formula for formula, _ in parts],
        task.vocabulary,
        terms.LARGEST_PART,
        np.float64,
        trees=1,
    )
    return padded(trees, _bucket(len(parts)))


def _bucket(trees: int) -> int:
    return max(power_of_two(trees), _LEAST_TREES)


def _weights(parts: terms.Weighted, niche: Niche, rows: int) -> Any:
    weights = [w * all(node.kind not in niche.without for node in formula) for formula, w in parts]
    return np.pad(np.array(weights, np.float32), (0, rows - len(parts)))

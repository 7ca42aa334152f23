"""The settings of evolution on each niche of a problem."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gpsajax.evaluate.loss_table import LOSSES, Loss
from gpsajax.evaluate.tuned.host import power_of_two
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve import gentle_mutations, variation
from gpsajax.evolve.evolution import Evolution
from gpsajax.evolve.grafts import Operator
from gpsajax.evolve.sampling import Palette, Stock
from gpsajax.evolve.screening import Screened
from gpsajax.evolve.selection import SteadyState, Tournament
from gpsajax.learn.annealing_rules import fast_schedule
from gpsajax.learn.descent import Descent
from gpsajax.learn.learners import Annealing, Learner
from gpsajax.learn.least_squares import LeastSquares
from gpsajax.search import sites, stock
from gpsajax.search.problem import Niche, Problem
from gpsajax.signals.cutting import rows_to_windows, to_windows
from gpsajax.signals.recordings import Recording, cut_up
from gpsajax.trees.formula import Formula
from gpsajax.trees.tensors import Trees, pack

# The tuned back ends skip padding, so small data is padded to one shape, which compiles once.
_LEAST_ROWS, _LEAST_SAMPLES, _LEAST_TREES = 2048, 512, 1024
# Many small generations beat a few large ones, so a GPU is filled with more islands instead.
_POPULATION, _ANNEALED_POPULATION = 48, 64
_FIRST_STRICTNESS, _STRICTEST, _EASING_SHARE = 5.0, 0.06, 0.75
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


def loss_of(problem: Problem, whitening: float = 0.0) -> Loss:
    """The objective's loss, of e[t] - whitening e[t-1]."""
    loss = problem.objective.loss
    function = LOSSES[loss].function if isinstance(loss, str) else loss
    return Loss(function, problem.objective.parameter, whitening)


def learner_for(problem: Problem, iterations: int, tolerance: float) -> Learner:
    """Least squares, unless the loss leaves only gradient descent."""
    if problem.objective.needs_gradients:
        return Descent(min(2 * iterations, 200))
    return LeastSquares(iterations, tolerance)


def windows_of(problem: Problem, pieces: Sequence[Recording]) -> Windows:
    """Pieces of the problem's data, as its task runs them, in float64."""
    model, pads = problem.baseline, not sites.needs_jax(problem)
    if not model.has_time:
        columns = np.arange(problem.vocabulary.inputs) % pieces[0].inputs.shape[1]
        wide = [dataclasses.replace(piece, inputs=piece.inputs[:, columns]) for piece in pieces]
        return rows_to_windows(wide, np.float64, _LEAST_ROWS * pads)
    if (problem.horizon or 0) > 1:
        pieces = cut_up(pieces, problem.horizon or 0, model.warmup)
    least = _LEAST_SAMPLES if pads and len(pieces) <= 8 else 1
    is_fed = model.task != "equalise"
    windows = to_windows(pieces, model.warmup, is_fed=is_fed, dtype=np.float64, least=least)
    return windows._replace(warmups=windows.lengths) if problem.horizon == 1 else windows


def evolutions(problem: Problem, backend: str) -> list[Evolution]:
    """One for each niche. They differ only in traced settings, so they share compiled code."""
    options = problem.options
    common = Evolution(
        problem.vocabulary,
        max_nodes=problem.max_nodes,
        loss=dataclasses.replace(loss_of(problem), whitening=None),
        parsimony=problem.parsimony,
        backend=backend,
    )
    if options.scheme:
        schedule = fast_schedule(100, temperature=options.temperature or 0.01, scale=0.3)
        learner = Annealing(schedule, chains=8)
        population = options.population or _ANNEALED_POPULATION
        common = dataclasses.replace(
            common, learner=learner, population=population, scheme=options.scheme
        )
        return [
            dataclasses.replace(common, palette=_palette(problem, niche))
            for niche in problem.niches
        ]

    population = options.population or _POPULATION
    rates = {
        op: rate
        for op, rate in _RATES.items()
        if "+" in problem.vocabulary.functions or op != Screened()
    }
    common = dataclasses.replace(
        common,
        learner=learner_for(problem, iterations=40, tolerance=1e-3),
        population=population,
        variation=variation.Variation(tuple(rates), tuple(rates.values())),
        selection=Tournament(3.0),
        replacement=SteadyState(max(population // 2, 1)),
        loss_floor=problem.objective.floor,
        merging=problem.parsimony,
        from_front=0.3,
    )
    parts = stock.factors(problem), stock.wrappers(problem)
    packed = [_packed(problem, weighted) for weighted in parts]
    return [
        dataclasses.replace(
            common,
            palette=_palette(
                problem,
                niche,
                *(
                    Stock(t, _weights(w, niche, len(t.ops)))
                    for t, w in zip(packed, parts, strict=True)
                ),
            ),
            loss=loss_of(problem, niche.whitening),
        )
        for niche in problem.niches
    ]


def eased(evolution: Evolution, final: np.ndarray, done: float) -> Evolution:
    """The settings when this share of the budget is used, given the final parsimony.

    Size costs more at first, so that small terms do not crowd round a poor core.
    """
    first = np.maximum(np.minimum(_FIRST_STRICTNESS * final, _STRICTEST), final)
    parsimony = final * (first / final) ** max(1 - done / _EASING_SHARE, 0)
    merging = None if evolution.merging is None else parsimony
    return dataclasses.replace(evolution, parsimony=parsimony, merging=merging)


def seeds_of(problem: Problem, population: int) -> list[Trees]:
    """For each niche: the user's formulas, then an even choice of its own, then padding."""

    def chosen(niche: Niche) -> list[Formula]:
        given = [*problem.starts, *problem.inherited, *niche.sure_seeds]
        count = min(max(population * 7 // 8 - len(given), 1), len(niche.seeds))
        spread = np.unique(np.linspace(0, len(niche.seeds) - 1, count).astype(int))
        return [*given, *(niche.seeds[k] for k in spread)][:population]

    seeds = [chosen(niche) for niche in problem.niches]
    rows = min(_bucket(max(map(len, seeds))), population)
    return [
        padded(pack(formulas, problem.vocabulary, problem.max_nodes, np.float64), rows)
        for formulas in seeds
    ]


def padded(trees: Trees, rows: int) -> Trees:
    """With empty rows added, so that the number of trees compiles nothing."""
    return jax.tree.map(lambda f: np.pad(f, ((0, rows - len(f)), (0, 0))), trees)


def _palette(
    problem: Problem, niche: Niche, factors: Stock | None = None, wrappers: Stock | None = None
) -> Palette:
    # Every niche names the same kinds, so that their palettes have one shape.
    weights = dict.fromkeys(problem.vocabulary.functions, 1.0) | {
        "+": 3.0,
        "*": 3.0,
        "decide": 0.0,
        "y": 3.0,
    }
    return Palette(
        {kind: weight * (kind not in niche.without) for kind, weight in weights.items()},
        factors,
        wrappers,
    )


def _packed(problem: Problem, parts: stock.Weighted) -> Trees:
    trees = pack(
        [formula for formula, _ in parts],
        problem.vocabulary,
        stock.LARGEST_PART,
        np.float64,
        trees=1,
    )
    return padded(trees, _bucket(len(parts)))


def _bucket(trees: int) -> int:
    return max(power_of_two(trees), _LEAST_TREES)


def _weights(parts: stock.Weighted, niche: Niche, rows: int) -> Any:
    weights = [w * all(node.kind not in niche.without for node in formula) for formula, w in parts]
    return np.pad(np.array(weights, np.float32), (0, rows - len(parts)))

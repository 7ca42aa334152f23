"""Set up the search for a formula of a table with no time."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model
from gpsajax.search import problem as problems
from gpsajax.search import stock
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Island, Problem, usable
from gpsajax.signals.least_squares import CONSTANT, LeastSquares, lagged_terms
from gpsajax.signals.narx import polynomial_models
from gpsajax.signals.recordings import Recording
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.formula import MAX_NODES
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

DEFAULT_SECONDS = 60.0

_OPERATORS = (
    "+",
    "*",
    "/",
    "tanh",
    "sin",
    "cos",
    "exp",
    "log",
    "sqrt",
    "abs",
    "square",
    "min",
    "max",
)
_NODES_FOR_EACH_OUTPUT = 40
_SEARCHED_ROWS = 2048


def regression_problem(
    tables: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> Problem:
    """The rows are shuffled, so that any run of them is a fair sample."""
    if not inputs:
        raise DataError("There is no input column. Name one with --input.")
    starts = problems.starting_formulas(options, inputs, outputs)
    default = Vocabulary(_OPERATORS, len(inputs), len(outputs), constants=0)
    vocabulary = problems.vocabulary_for(dataclasses.replace(options, lags=0), default, starts)
    if options.lags or any(PRIMITIVES[name].states for name in vocabulary.functions):
        raise OptionError("A table has no time, so no lags, delays or filters. Use `identify`.")
    default_nodes = min(_NODES_FOR_EACH_OUTPUT * len(outputs), MAX_NODES // 2)
    max_nodes = problems.size_limit(options, default_nodes, starts, len(outputs))

    scaling = Scaling.of(tables)
    table = scaling.apply(Recording(*map(np.concatenate, zip(*tables, strict=True))))
    order = np.random.default_rng([options.seed, 3]).permutation(table.samples)
    table = Recording(table.inputs[order], table.targets[order])

    terms = lagged_terms("x", len(inputs), [0])
    fit = LeastSquares([CONSTANT, *terms], [table], 0)
    most = min((max_nodes // len(outputs) + 1) // 2, max(table.samples - 1, 1))
    orders = [fit.greedy_order(most, output) for output in range(len(outputs))]
    linear = [
        tuple(
            node
            for output, order in enumerate(orders)
            for node in fit.fit(sorted(order[:count]), output)
        )
        for count in range(most, 0, -1)
    ]
    linear = usable([*linear, stock.number(0) * len(outputs)], vocabulary, max_nodes)
    useful = list(
        dict.fromkeys([*(k - 1 for order in orders for k in order if k), *range(len(terms))])
    )
    curved = polynomial_models(
        [terms[k] for k in useful], [table.rows(0, 4 * _SEARCHED_ROWS)], 0, max_nodes
    )
    seeds = [*linear, *usable(curved, vocabulary, max_nodes)]
    return Problem(
        Model("regress", tuple(inputs), tuple(outputs), scaling.to_user_units(linear[0])),
        scaling,
        [table],
        [table],
        [scaling.apply(recording) for recording in validation],
        [table.rows(0, _SEARCHED_ROWS)],
        vocabulary,
        max_nodes,
        [scaling.to_search_units(start) for start in starts],
        [
            Island(seeds, ("sin", "cos", "min", "max", "abs")),
            Island(seeds, ("tanh", "min", "max", "abs")),
            Island(linear[-4:], ("tanh", "min", "max", "abs")),
            Island(linear, ("sin", "cos")),
        ],
        [(terms[k], 1 / (1 + place / 10)) for place, k in enumerate(useful)],
        *problems.size_penalties([table], 6, (0.003, 0.04), (0.005, 0.1)),
    )

"""Set up the search for a formula of a table with no time: an amount, or a class."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model
from gpsajax.search import objective as objectives
from gpsajax.search import problem as problems
from gpsajax.search import stock
from gpsajax.search.options import SearchOptions
from gpsajax.search.power_seeds import power_laws
from gpsajax.search.problem import Niche, Problem, usable
from gpsajax.signals.least_squares import CONSTANT, LeastSquares, lagged_terms
from gpsajax.signals.mixing import mixed
from gpsajax.signals.narx import polynomial_models
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import MAX_NODES, Formula
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

MAX_SIGNALS = 1024

_CLASS_OPERATORS = ("+", "*", "/", "tanh", "abs", "square", "min", "max")
_OPERATORS = (*_CLASS_OPERATORS, "sin", "cos", "exp", "log", "sqrt")
_NODES_FOR_EACH_OUTPUT = 40
_SEARCHED_ROWS = 2048
_LEAST_COLUMNS = 16
_BASELINE_WORK = 2e9  # Rows times columns squared.


def regression_problem(
    tables: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> Problem:
    """Four niches with different functions."""
    table, observations = mixed(tables, options.seed)
    problem, linear, seeds = _problem(table, inputs, outputs, options, validation, _OPERATORS)
    parsimony, final_parsimony = problems.size_penalties(
        observations, 6, (0.003, 0.04), (0.005, 0.1)
    )
    laws = usable(power_laws(problem.pieces[0]), problem.vocabulary, problem.max_nodes)
    niches = [
        Niche(seeds, ("sin", "cos", "min", "max", "abs"), sure_seeds=laws),
        Niche(seeds, ("tanh", "min", "max", "abs"), sure_seeds=laws),
        Niche(linear[-4:], ("tanh", "min", "max", "abs")),
        Niche(linear, ("sin", "cos")),
    ]
    return dataclasses.replace(
        problem, niches=niches, parsimony=parsimony, final_parsimony=final_parsimony
    )


def classification_problem(
    tables: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> Problem:
    """The targets are 1 or -1, and each tree gives the log-odds of 1."""
    objectives.require_own_loss_is_unset(options, "A classifier")
    table, observations = mixed(tables, options.seed)
    problem, linear, seeds = _problem(table, inputs, outputs, options, validation, _CLASS_OPERATORS)
    # A term is two nodes, and describing it takes a signal and a gain of the data's precision.
    nats = (math.log(len(inputs)) + math.log(observations) / 2) / 2
    penalty = min(max(2 * nats / observations, 0.001), 0.1) / len(outputs)
    niches = [
        Niche(seeds, ("/", "tanh", "min", "max", "abs")),
        Niche(linear, ("/", "tanh")),
        Niche(linear[-4:], ("/", "tanh", "min", "max")),
        Niche(seeds),
    ]
    # Categories soon make many signals, so narrow tables share the code of wider ones.
    width = max(problem.vocabulary.inputs, 2 * _LEAST_COLUMNS)
    return dataclasses.replace(
        problem,
        vocabulary=dataclasses.replace(problem.vocabulary, inputs=width),
        objective=objectives.class_objective(observations),
        niches=niches,
        parsimony=0.4 * penalty,
        final_parsimony=penalty,
    )


def _problem(
    table: Recording,
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording],
    operators: tuple[str, ...],
) -> tuple[Problem, list[Formula], list[Formula]]:
    """The problem but for its niches and penalties, its linear seeds, and all of its seeds."""
    if not 0 < len(inputs) <= MAX_SIGNALS:
        raise DataError(
            f"There are {len(inputs)} input columns, categories counted, and there must be from 1 "
            f"to {MAX_SIGNALS}. Name them with --input."
        )
    starts = problems.starting_formulas(options, inputs, outputs)
    default = Vocabulary(operators, len(inputs), len(outputs), constants=0)
    vocabulary = problems.vocabulary_for(dataclasses.replace(options, lags=0), default, starts)
    has_states = any(PRIMITIVES[name].states for name in vocabulary.functions)
    if options.lags or options.horizon or has_states:
        raise OptionError("A table has no time, so no lags, delays or filters. Use `identify`.")
    default_nodes = min(_NODES_FOR_EACH_OUTPUT * len(outputs), MAX_NODES // 2)
    max_nodes = problems.size_limit(options, default_nodes, starts, len(outputs))

    scaling = objectives.scaling_for([table], options)
    table = scaling.apply(table)
    terms = lagged_terms("x", len(inputs), [0])
    terms = [terms[k] for k in np.flatnonzero(np.ptp(table.inputs, axis=0))] or terms
    sample = table.rows(0, max(int(_BASELINE_WORK / (len(terms) + 60) ** 2), _SEARCHED_ROWS))
    fit = LeastSquares([CONSTANT, *terms], [sample], 0)
    most = min((max_nodes // len(outputs) + 1) // 2, table.samples)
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
    pieces = [table.rows(0, _SEARCHED_ROWS)]
    # Tables of a like width share their compiled code, with columns repeated to fill it.
    width = max(1 << (len(inputs) - 1).bit_length(), _LEAST_COLUMNS)
    problem = Problem(
        options,
        objectives.fitting_objective(options, scaling, pieces, linear[0]),
        Model("regress", tuple(inputs), tuple(outputs), scaling.to_user_units(linear[0])),
        scaling,
        [table],
        [table],
        [scaling.apply(recording) for recording in validation],
        pieces,
        dataclasses.replace(vocabulary, inputs=width),
        max_nodes,
        [scaling.to_search_units(start) for start in starts],
        leaves=[(terms[k], 1 / (1 + place / 10)) for place, k in enumerate(useful)],
    )
    return problem, linear, [*linear, *usable(curved, vocabulary, max_nodes)]

"""Set up the search for a dynamic model."""

from collections.abc import Sequence

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Problem, starting_formulas, usable, vocabulary_for
from gpsajax.signals.arx import arx_models
from gpsajax.signals.least_squares import lagged_terms
from gpsajax.signals.narx import polynomial_models
from gpsajax.signals.recordings import Recording, spread_pieces
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.formula import Node
from gpsajax.trees.vocabulary import Vocabulary

DEFAULT_SECONDS = 60.0

_OPERATORS = ("+", "*", "/", "tanh", "abs", "square")
_MAX_NODES = 48
_LAGS = 10
_HELD_OUT_SHARE = 0.2
_FEWEST_ROWS_TO_HOLD_OUT = 100


def hold_out(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Split the end off each recording that is long enough to spare it."""
    cuts = [
        round(r.samples * (1 - _HELD_OUT_SHARE * (r.samples >= _FEWEST_ROWS_TO_HOLD_OUT)))
        for r in recordings
    ]
    pairs = list(zip(recordings, cuts, strict=True))
    return [r.rows(0, cut) for r, cut in pairs], [
        r.rows(cut) for r, cut in pairs if cut < r.samples
    ]


def identification_problem(
    recordings: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> tuple[Problem, Model]:
    """The problem, and the best linear model of any size, against which to judge the result."""
    shortest = min(recording.samples for recording in (*recordings, *validation))
    starts = starting_formulas(options, inputs, outputs)
    lags = max(min(_LAGS, shortest // 10), 1) if options.lags is None else options.lags
    default = Vocabulary(_OPERATORS, len(inputs), len(outputs), lags, lags, constants=0)
    vocabulary = vocabulary_for(options, default, starts)
    warmup = max(vocabulary.input_lags, vocabulary.output_lags)
    if shortest < warmup + 2:
        raise DataError(
            f"A recording has only {shortest} row(s), and lags up to {warmup} need {warmup + 2}. "
            "Give more rows, or lower --lags."
        )
    max_nodes = options.max_nodes or max([_MAX_NODES * len(outputs), *map(len, starts)])
    if max_nodes < len(outputs):
        raise OptionError(f"{len(outputs)} targets need --max-nodes of {len(outputs)} or more.")

    scaling = Scaling.of(recordings)
    most_terms = (max_nodes // len(outputs) + 1) // 2
    linear = arx_models([scaling.apply(r) for r in recordings], lags, lags, warmup, most_terms)
    formulas = [scaling.to_user_units(model.formula) for model in linear]
    seeds = usable([*formulas, (Node("1", 0.0),) * len(outputs)], vocabulary, max_nodes)
    baseline = Model("identify", tuple(inputs), tuple(outputs), seeds[0], warmup)

    terms = lagged_terms("y", len(outputs), range(1, lags + 1))
    terms = sorted([*terms, *lagged_terms("x", len(inputs), range(lags + 1))], key=lambda t: t[0].n)
    pieces = [scaling.apply(piece) for piece in spread_pieces(recordings, 8, 1024 + warmup)]
    curved = map(scaling.to_user_units, polynomial_models(terms, pieces, warmup, max_nodes))
    seeds += usable(list(curved), vocabulary, max_nodes)
    problem = Problem(
        baseline, recordings, recordings, validation, vocabulary, max_nodes, starts, seeds
    )
    return problem, baseline.with_formula(formulas[0])

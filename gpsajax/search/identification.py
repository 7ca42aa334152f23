"""Set up the search for a dynamic model."""

from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError
from gpsajax.model.model import Model
from gpsajax.search import problem as problems
from gpsajax.search import stock
from gpsajax.search.block_seeds import block_seed
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import FILTERS, Island, Problem, usable
from gpsajax.signals.arx import arx_models
from gpsajax.signals.narx import polynomial_models
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces, total_samples
from gpsajax.signals.scaling import Scaling
from gpsajax.signals.time_scales import correlation_time, dead_times
from gpsajax.trees.formula import MAX_NODES, Formula, Node
from gpsajax.trees.vocabulary import Vocabulary

DEFAULT_SECONDS = 60.0
WHITENING = 0.8

_OPERATORS = ("+", "*", "/", "tanh", "sqrt", "abs", "square", "min", "max", *FILTERS)
_NODES_FOR_EACH_OUTPUT = 100
_LAGS, _LONGEST_DEAD_TIME, _WARMUP = 20, 100, 50
_MOST_LEAVES, _MOST_INPUTS_FOR_DEAD_TIMES = 200, 8
_WINDOWS, _WINDOW_SAMPLES = 4, 512


def identification_problem(
    recordings: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> Problem:
    """Find the lags and the windows, and seed five islands."""
    scaling = Scaling.of(recordings)
    training = [scaling.apply(recording) for recording in recordings]
    shortest = min(r.samples for r in (*recordings, *validation))
    starts = problems.starting_formulas(options, inputs, outputs)
    input_lags, late, output_lags = _lags(training, options.lags, shortest)
    longest = max((lags[-1] for lags in input_lags), default=0)
    default = Vocabulary(_OPERATORS, len(inputs), len(outputs), longest, output_lags, constants=0)
    vocabulary = problems.vocabulary_for(options, default, starts)
    warmup = max(vocabulary.input_lags, vocabulary.output_lags, min(_WARMUP, shortest // 20))
    if shortest < warmup + 2:
        raise DataError(
            f"A recording has only {shortest} row(s), and lags up to {warmup} need {warmup + 2}. "
            "Give more rows, or lower --lags."
        )
    default_nodes = min(_NODES_FOR_EACH_OUTPUT * len(outputs), MAX_NODES // 2)
    max_nodes = problems.size_limit(options, default_nodes, starts, len(outputs))

    # Each leaf, with how many samples it lies behind the newest one of its signal.
    ages = {
        Node("y", 1.0, n, o): n - 1 for n in range(1, output_lags + 1) for o in range(len(outputs))
    }
    ages |= {Node("x", 1.0, n, i): n - lags[0] for i, lags in enumerate(input_lags) for n in lags}
    ages = dict(sorted(ages.items(), key=lambda item: item[1]))
    terms: list[Formula] = [(leaf,) for leaf in ages]
    sample = spread_pieces(training, 8, 4096 + warmup)
    linear = arx_models(
        sample, terms, list(ages.values()), warmup, (max_nodes // len(outputs) + 1) // 2
    )
    linear = usable([*linear, stock.number(0) * len(outputs)], vocabulary, max_nodes)
    curved = polynomial_models(terms, spread_pieces(training, 8, 1024 + warmup), warmup, max_nodes)
    with_feedback = [*linear, *usable(curved, vocabulary, max_nodes)]

    time_scale, rng = correlation_time(training), np.random.default_rng([options.seed, 2])
    islands = [
        Island(with_feedback, FILTERS, WHITENING),
        Island(with_feedback, (), WHITENING),
        Island(with_feedback),
    ]
    first_lags = [lags[: dead - lags[0] + 3] for lags, dead in zip(input_lags, late, strict=True)]
    for _ in range(2 * bool(inputs)):
        blocks = [
            block_seed(sample[0].rows(0, 4096), first_lags, time_scale, rng) for _ in range(42)
        ]
        islands.append(Island(usable(blocks, vocabulary, max_nodes), ("y",)))
    return Problem(
        Model("identify", tuple(inputs), tuple(outputs), scaling.to_user_units(linear[0]), warmup),
        scaling,
        training,
        training,
        [scaling.apply(recording) for recording in validation],
        _pieces(training, warmup, time_scale),
        vocabulary,
        max_nodes,
        [scaling.to_search_units(start) for start in starts],
        islands,
        [((leaf,), _lag_weight(leaf, late)) for leaf in ages],
        # A slow system's samples repeat each other, so each is weaker evidence.
        *problems.size_penalties(training, max(20, 3 * time_scale), (0.01, 0.06), (0.005, 0.1)),
        time_scale,
    )


def _lags(
    training: Sequence[Recording], limit: int | None, shortest: int
) -> tuple[list[range], list[int], int]:
    """The lags of each input, the dead time of each, and the longest lag of an output."""
    inputs, outputs = (signals.shape[1] for signals in training[0])
    span, reach = min(limit or 0, _LAGS), min(limit or 0, shortest // 4)
    if limit is None:
        room = total_samples(training) // 15, shortest // 4, _MOST_LEAVES // (inputs + outputs)
        span, reach = max(min(_LAGS, *room), 1), min(_LONGEST_DEAD_TIME, shortest // 8)
    late = [0] * inputs
    if inputs <= _MOST_INPUTS_FOR_DEAD_TIMES:
        late = dead_times(spread_pieces(training, 4, 1024 + reach), reach)
    # A high-order system only seems late, so a short dead time rules no lag out.
    firsts = [0 if dead_time <= span // 2 else dead_time - 2 for dead_time in late]
    if limit is None:
        return [range(first, first + span + 1) for first in firsts], late, span
    if limit <= 2 * _LAGS:
        return [range(limit + 1)] * len(late), late, span
    return [range(first, min(first + 2 * _LAGS, limit) + 1) for first in firsts], late, span


def _lag_weight(leaf: Node, late: Sequence[int]) -> float:
    """The likeliest lags are the newest outputs, and the inputs just after their dead time."""
    distance = (
        leaf.n - 1 if leaf.kind == "y" else max(abs(leaf.n - late[leaf.column] - 1.5) - 1.5, 0)
    )
    return 1 / (1 + distance) ** 1.5


def _pieces(training: Sequence[Recording], warmup: int, time_scale: int) -> list[Recording]:
    """A few windows of a long record. One that they would half cover is used whole."""
    length, samples = max(_WINDOW_SAMPLES, 20 * time_scale), total_samples(training)
    if 2 * _WINDOWS * (length + warmup) < samples:
        return spread_pieces(training, _WINDOWS, length + warmup)
    # Side by side, windows fill the lanes better than one long one.
    return cut_up(training, max(-(-samples // _WINDOWS), 2 * _WINDOW_SAMPLES), warmup)

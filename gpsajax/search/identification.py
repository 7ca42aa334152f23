"""Set up the search for a dynamic model."""

from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model
from gpsajax.search import objective as objectives
from gpsajax.search import problem as problems
from gpsajax.search import stock
from gpsajax.search.block_seeds import block_seed
from gpsajax.search.envelopes import complex_pairs, envelope_terms
from gpsajax.search.friction_seeds import friction_seeds
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import FILTERS, Niche, Problem, usable
from gpsajax.signals.arx import arx_models
from gpsajax.signals.narx import greedy_models, polynomial_models
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces, total_samples
from gpsajax.signals.time_scales import correlation_time, dead_times
from gpsajax.trees.formula import MAX_NODES, Formula, Node
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

WHITENING = 0.8
MAX_COLUMNS = 200

_OPERATORS = ("+", "*", "/", "tanh", "sqrt", "abs", "square", "min", "max")
_NODES_FOR_EACH_OUTPUT = 100
_LAGS, _LONGEST_DEAD_TIME, _WARMUP = 20, 100, 50
_MOST_LEAVES, _MOST_INPUTS_FOR_DEAD_TIMES = 200, 8
_WINDOWS, _WINDOW_SAMPLES, _LONGEST_WINDOW = 4, 512, 1 << 15
_FORECAST_HORIZON = 5
# A slow system hardly feels a little white noise on its input. But it ruins a formula that leans on
# the input's fine detail, as one can where a controller made the input from the output.
_SLOW, _JITTER = 100, 0.02


def identification_problem(
    recordings: Sequence[Recording],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> Problem:
    """Find the lags and the windows, and seed the niches."""
    if not inputs and (not options.feedback or options.lags == 0):
        raise OptionError("With no input, a model has only its past outputs. Allow feedback.")
    if len(inputs) + len(outputs) > MAX_COLUMNS:
        raise DataError(f"A dynamic model has at most {MAX_COLUMNS} columns. Use fewer inputs.")
    scaling, horizon = objectives.scaling_for(recordings, options), horizon_for(options, inputs)
    training = [scaling.apply(recording) for recording in recordings]
    shortest = min(r.samples for r in (*recordings, *validation))
    starts = problems.starting_formulas(options, inputs, outputs)
    input_lags, late, output_lags = _lags(training, options.lags, shortest)
    longest = max((lags[-1] for lags in input_lags), default=0)
    output_lags *= options.feedback
    operators = _OPERATORS + FILTERS * (options.feedback and not horizon)
    default = Vocabulary(operators, len(inputs), len(outputs), longest, output_lags, constants=0)
    vocabulary = problems.vocabulary_for(options, default, starts)
    has_states = any(PRIMITIVES[name].states for name in vocabulary.functions)
    if has_states and (horizon or 0) > 1:
        raise OptionError("Filters and delays cannot settle in short runs. Give --horizon 1.")
    settling = min(_WARMUP, shortest // 20) * (not horizon)
    warmup = max(vocabulary.input_lags, vocabulary.output_lags, settling)
    if shortest < warmup + 2:
        raise DataError(
            f"A recording has only {shortest} sample(s), and lags up to {warmup} need "
            f"{warmup + 2}. Give more rows, or lower --lags."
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
    most = (max_nodes // len(outputs) + 1) // 2
    linear = arx_models(sample, terms, list(ages.values()), warmup, most, runs_free=not horizon)
    linear = usable([*linear, stock.number(0) * len(outputs)], vocabulary, max_nodes)
    curved = polynomial_models(terms, spread_pieces(training, 8, 1024 + warmup), warmup, max_nodes)
    with_feedback = [*linear, *usable(curved, vocabulary, max_nodes)]

    time_scale, rng = correlation_time(training), np.random.default_rng([options.seed, 2])
    whitening = WHITENING * (options.loss == "squared" and not horizon)
    pairs = complex_pairs(inputs, sample, scaling)
    envelopes, products = envelope_terms(pairs, input_lags, late, scaling)
    moving = usable(friction_seeds(sample, late, warmup), vocabulary, max_nodes)
    niches = [
        Niche(with_feedback, FILTERS, whitening, moving),
        Niche(with_feedback, (), whitening),
        Niche(with_feedback, sure_seeds=moving),
    ]
    if products:
        forward = [term for term in terms if term[0].kind == "x"]
        seeds = greedy_models([*forward, *products], sample, warmup, max_nodes)
        niches[1:] = [Niche(usable(seeds, vocabulary, max_nodes), kinds) for kinds in ((), ("y",))]
    first_lags = [lags[: dead - lags[0] + 3] for lags, dead in zip(input_lags, late, strict=True)]
    for _ in range(2 * bool(inputs and has_states and not products)):
        blocks = [
            block_seed(sample[0].rows(0, 4096), first_lags, time_scale, rng) for _ in range(42)
        ]
        niches.append(Niche(usable(blocks, vocabulary, max_nodes), ("y",)))
    pieces = search_pieces(training, warmup, 1 if horizon else time_scale)
    manner = {None: "free-run {}", 1: "{} 1 step ahead"}.get(
        horizon, f"{{}} 1 to {horizon} steps ahead"
    )
    leaves = [(term, _lag_weight(term[-1], late)) for term in (*terms, *envelopes)]
    # A slow system's samples repeat each other, so each is weaker evidence.
    evidence = max(25, time_scale * (not horizon))
    scored = sum(int(np.count_nonzero(recording.row_weights)) for recording in training)
    return Problem(
        options,
        objectives.fitting_objective(options, scaling, pieces, linear[0], warmup, manner),
        Model("identify", tuple(inputs), tuple(outputs), scaling.to_user_units(linear[0]), warmup),
        scaling,
        training,
        training,
        [scaling.apply(recording) for recording in validation],
        pieces,
        vocabulary,
        max_nodes,
        [scaling.to_search_units(start) for start in starts],
        niches,
        leaves,
        *problems.size_penalties(scored, evidence, (0.01, 0.04), (0.005, 0.15)),
        time_scale,
        horizon,
        _JITTER * (time_scale >= _SLOW and not horizon),
    )


def horizon_for(options: SearchOptions, inputs: Sequence[str]) -> int | None:
    """With no input to steer it, a free run soon parts from the data, however good the model."""
    return options.horizon or (None if inputs else _FORECAST_HORIZON)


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
    if reach and inputs <= _MOST_INPUTS_FOR_DEAD_TIMES:
        late = dead_times(spread_pieces(training, 4, 1024 + reach), reach)
    # A high-order system only seems late, so a short dead time rules no lag out.
    firsts = [0 if dead_time <= span // 2 else max(dead_time - 2, 0) for dead_time in late]
    if limit is None:
        return [range(first, first + span + 1) for first in firsts], late, span
    if limit <= 2 * _LAGS:
        return [range(limit + 1)] * len(late), late, limit
    # With no input, all the leaves can go to past outputs, as a long season needs.
    output_lags = 2 * _LAGS if inputs else min(limit, 2 * _MOST_LEAVES // outputs)
    return [range(first, min(first + 2 * _LAGS, limit) + 1) for first in firsts], late, output_lags


def _lag_weight(leaf: Node, late: Sequence[int]) -> float:
    """The likeliest lags are the newest outputs, and the inputs just after their dead time."""
    distance = (
        leaf.n - 1 if leaf.kind == "y" else max(abs(leaf.n - late[leaf.column] - 1.5) - 1.5, 0)
    )
    return 1 / (1 + distance) ** 1.5


def search_pieces(training: Sequence[Recording], warmup: int, time_scale: int) -> list[Recording]:
    """A few windows of a long record. One that they would half cover is all used."""
    length = min(max(_WINDOW_SAMPLES, 20 * time_scale), _LONGEST_WINDOW)
    samples = total_samples(training)
    if 2 * _WINDOWS * (length + warmup) < samples:
        return spread_pieces(training, _WINDOWS, length + warmup)
    # Side by side, windows fill the lanes better than one long one. And a slow state that restarts
    # in each is a poor clock, with which to follow the record's drift.
    left_whole = max(min(20 * time_scale, 2 * _WINDOW_SAMPLES), 3 * warmup)
    return cut_up(training, max(-(-samples // _WINDOWS), left_whole), warmup)

"""Set up the search for an equaliser."""

from collections.abc import Sequence

import numpy as np

from gpsajax.errors import DataError
from gpsajax.model.model import Model
from gpsajax.model.simulation import simulate
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Problem, starting_formulas, usable, vocabulary_for
from gpsajax.signals import alphabets
from gpsajax.signals.linear_equalisers import Equalising, LinearEqualisers, aligned
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, Node, scaled
from gpsajax.trees.vocabulary import Vocabulary

DEFAULT_SECONDS = 30.0

_OPERATORS = ("+", "*", "tanh", "square", "decide")
_MAX_NODES = 48
_LAGS = 10
_FEEDBACK = 4
# With levels 2 apart, this mean squared error gives about one wrong symbol in two hundred.
_COUNTABLE_ERROR = 0.14


def equalisation_problem(
    recordings: Sequence[Recording],
    inputs: Sequence[str],
    output: str,
    options: SearchOptions,
    validation: Sequence[Recording] = (),
) -> tuple[Problem, dict[str, Model]]:
    """The problem, and by name the plain equalisers against which to judge the result."""
    alphabet = alphabets.alphabet_of(np.concatenate([r.targets for r in recordings]))
    shortest = min(recording.samples for recording in (*recordings, *validation))
    starts = starting_formulas(options, inputs, [output])
    lags = min(_LAGS, shortest // 20) if options.lags is None else options.lags
    feedback = min(_FEEDBACK, lags)
    max_delay = lags if options.max_delay is None else options.max_delay
    default = Vocabulary(_OPERATORS, len(inputs), 1, lags, feedback, constants=0)
    vocabulary = vocabulary_for(options, default, starts)
    warmup = max(vocabulary.input_lags, max_delay + vocabulary.output_lags)
    if not inputs or shortest < warmup + max_delay + 2:
        raise DataError(
            f"An equaliser needs a received column, and {warmup + max_delay + 2} rows for these "
            "lags and delays. Give more data, or lower --lags and --max-delay."
        )

    def as_levels(recording: Recording) -> Recording:
        places = alphabets.places_of(recording.targets, alphabet)
        return Recording(recording.inputs, alphabets.pam_levels(len(alphabet))[places])

    def as_model(equaliser: Equalising) -> Model:
        formula, delay, _ = equaliser
        return Model("equalise", tuple(inputs), (output,), formula, warmup, delay, alphabet)

    training = [as_levels(recording) for recording in recordings]
    plain = LinearEqualisers(training, len(alphabet), lags, feedback, max_delay)
    linear, fed_back = plain.best(has_feedback=False), plain.best(has_feedback=True)
    has_feedback = "decide" in vocabulary.functions
    best = fed_back if has_feedback else linear
    max_nodes = options.max_nodes or max([_MAX_NODES, *map(len, starts)])
    delay = _delay_of(starts[0], training, max_delay, warmup) if starts else best.delay
    noisy = _with_countable_errors(training, best, options.seed)
    hardened = LinearEqualisers(noisy, len(alphabet), lags, feedback, max_delay)
    fallbacks, seeds = (
        usable(_seeds(source, delay, len(alphabet), max_nodes), vocabulary, max_nodes)
        for source in (plain, hardened)
    )

    training = [aligned(recording, delay) for recording in training]
    problem = Problem(
        as_model(Equalising(fallbacks[0], delay, best.error)),
        training,
        [aligned(recording, delay) for recording in noisy],
        [aligned(as_levels(recording), delay) for recording in validation],
        vocabulary,
        max_nodes,
        starts,
        seeds,
    )
    rivals = {"no equaliser": plain.unequalised(), "linear": linear, "decision feedback": fed_back}
    return problem, {name: as_model(equaliser) for name, equaliser in rivals.items()}


def _seeds(plain: LinearEqualisers, delay: int, levels: int, max_nodes: int) -> list[Formula]:
    """Sparse equalisers of every size, the richest first."""
    seeds: list[Formula] = []
    for has_feedback in (True, False):
        problem = plain.at(delay, has_feedback=has_feedback)
        order = problem.greedy_order((max_nodes + 1) // 2)
        seeds += [problem.fit(sorted(order[:count])) for count in range(len(order), 0, -1)]
    if levels == 2:
        # Under tanh, a sample that is far on the right side costs nothing, as in an error count.
        seeds += [(Node("tanh"), *scaled(_with_soft_decisions(seed), 4.0)) for seed in seeds]
    return seeds


def _with_soft_decisions(formula: Formula) -> Formula:
    """Feed the output back as it is, for an output that already saturates at the levels."""
    return tuple(
        node._replace(gain=before.gain) if before.kind == "decide" else node
        for before, node in zip((Node(""), *formula), formula, strict=False)
        if node.kind != "decide"
    )


def _delay_of(formula: Formula, recordings: Sequence[Recording], most: int, warmup: int) -> int:
    """The delay at which a user's formula comes nearest to the symbols."""
    soft = simulate(formula, recordings[0].inputs)[warmup:]
    misses = [
        np.mean((soft - aligned(recordings[0], d).targets[warmup:]) ** 2) for d in range(most + 1)
    ]
    return int(np.argmin(misses))


def _with_countable_errors(
    recordings: Sequence[Recording], equaliser: Equalising, seed: int
) -> Sequence[Recording]:
    """Add noise to a signal on which a plain equaliser makes few errors or none.

    Otherwise the search would learn those few by heart, and could not tell a wide margin from a
    narrow one.
    """
    noise_gain = sum(node.gain**2 for node in equaliser.formula if node.kind == "x")
    if equaliser.error >= _COUNTABLE_ERROR or not noise_gain:
        return recordings
    deviation = np.sqrt((_COUNTABLE_ERROR - equaliser.error) / noise_gain)
    rng = np.random.default_rng([seed, 1])
    return [Recording(rng.normal(r.inputs, deviation), r.targets) for r in recordings]

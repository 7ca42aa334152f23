"""A dynamic model of measured signals."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.learn.refit import Refit
from gpsajax.linear.arx import arx_models
from gpsajax.linear.narx import greedy_models, polynomial_models
from gpsajax.linear.time_scales import correlation_time, dead_times
from gpsajax.model.model import Model
from gpsajax.signals.dataset import DataKind, Dataset
from gpsajax.signals.recordings import (
    Recording,
    jittered,
    search_pieces,
    spread_pieces,
    total_samples,
)
from gpsajax.tasks import limits, stress
from gpsajax.tasks.cross_validated import CrossValidated, StressTests
from gpsajax.tasks.limits import SizePenalty, usable
from gpsajax.tasks.objective import fitting_objective
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.seeds.blocks import block_seed
from gpsajax.tasks.seeds.envelopes import complex_pairs, envelope_terms
from gpsajax.tasks.seeds.friction import friction_seeds
from gpsajax.tasks.task import FILTERS, Niche
from gpsajax.trees.formula import MAX_NODES, Formula, Node, number
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

MAX_COLUMNS = 200

_OPERATORS = ("+", "*", "/", "tanh", "sqrt", "abs", "square", "min", "max")
_NODES_FOR_EACH_OUTPUT = 100
_PENALTY = SizePenalty(25, (0.01, 0.04), (0.005, 0.15))
_LAGS, _LONGEST_DEAD_TIME, _WARMUP = 20, 100, 50
_MOST_LEAVES, _MOST_INPUTS_FOR_DEAD_TIMES = 200, 8  # Or posing alone would take seconds.
_BLOCK_SEEDS = 42  # The seeds' share of the default population.
_WHITENING = 0.8  # Two niches fit e[t] - 0.8 e[t-1], in which drift weighs less.
_FORECAST_HORIZON = 5
# A slow system hardly feels a little white noise on its input. But it ruins a formula that leans on
# the input's fine detail, as one can where a controller made the input from the output.
_SLOW, _JITTER = 100, 0.02


class Identification(CrossValidated):
    kind, data_kind = "identify", DataKind(has_time=True)

    @classmethod
    def pose(cls, data: Dataset, options: SearchOptions) -> Self:
        recordings, inputs, outputs = data.recordings, tuple(data.inputs), tuple(data.outputs)
        if not inputs and (not options.feedback or options.lags == 0):
            raise OptionError("With no input, a model has only its past outputs. Allow feedback.")
        if len(inputs) + len(outputs) > MAX_COLUMNS:
            raise DataError(f"A dynamic model has at most {MAX_COLUMNS} columns. Use fewer inputs.")
        scaling, horizon = cls.scaling_of(recordings, options), _horizon(options, inputs)
        training = [scaling.apply(recording) for recording in recordings]
        shortest = min(r.samples for r in (*recordings, *data.validation))
        starts = limits.starting_formulas(options, inputs, outputs)
        input_lags, late, output_lags = _lags(training, options.lags, shortest)
        longest = max((lags[-1] for lags in input_lags), default=0)
        output_lags *= options.feedback
        operators = _OPERATORS + FILTERS * (options.feedback and not horizon)
        default = Vocabulary(
            operators, len(inputs), len(outputs), longest, output_lags, constants=0
        )
        vocabulary = limits.vocabulary_for(options, default, starts)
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
        max_nodes = limits.size_limit(options, default_nodes, starts, len(outputs))

        # Each leaf, with how many samples it lies behind the newest one of its signal.
        ages = {
            Node("y", 1.0, n, o): n - 1
            for n in range(1, output_lags + 1)
            for o in range(len(outputs))
        }
        ages |= {
            Node("x", 1.0, n, i): n - lags[0] for i, lags in enumerate(input_lags) for n in lags
        }
        ages = dict(sorted(ages.items(), key=lambda item: item[1]))
        terms: list[Formula] = [(leaf,) for leaf in ages]
        sample = spread_pieces(training, 8, 4096 + warmup)
        most = (max_nodes // len(outputs) + 1) // 2
        linear = arx_models(sample, terms, list(ages.values()), warmup, most, runs_free=not horizon)
        linear = usable([*linear, number(0) * len(outputs)], vocabulary, max_nodes)
        curved = polynomial_models(
            terms, spread_pieces(training, 8, 1024 + warmup), warmup, max_nodes
        )
        with_feedback = [*linear, *usable(curved, vocabulary, max_nodes)]

        time_scale, rng = correlation_time(training), np.random.default_rng([options.seed, 2])
        whitening = _WHITENING * (options.loss == "squared" and not horizon)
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
            niches[1:] = [
                Niche(usable(seeds, vocabulary, max_nodes), kinds) for kinds in ((), ("y",))
            ]
        first_lags = [
            lags[: dead - lags[0] + 3] for lags, dead in zip(input_lags, late, strict=True)
        ]
        for _ in range(2 * bool(inputs and has_states and not products)):
            blocks = [
                block_seed(sample[0].rows(0, 4096), first_lags, time_scale, rng)
                for _ in range(_BLOCK_SEEDS)
            ]
            niches.append(Niche(usable(blocks, vocabulary, max_nodes), ("y",)))
        pieces = search_pieces(training, warmup, 1 if horizon else time_scale)
        manner = {None: "free-run {}", 1: "{} 1 step ahead"}.get(
            horizon, f"{{}} 1 to {horizon} steps ahead"
        )
        leaves = [(term, _lag_weight(term[-1], late)) for term in (*terms, *envelopes)]
        # A slow system's samples repeat each other, so each is weaker evidence.
        evidence = max(_PENALTY.evidence, time_scale * (not horizon))
        scored = sum(int(np.count_nonzero(recording.row_weights)) for recording in training)
        return cls(
            options=options, scaling=scaling, training=training, pieces=pieces, niches=niches,
            vocabulary=vocabulary, max_nodes=max_nodes, leaves=leaves, horizon=horizon,
            objective=fitting_objective(options, scaling, pieces, linear[0], warmup, manner),
            baseline=Model(cls.kind, inputs, outputs, scaling.to_user_units(linear[0]), warmup),
            validation=[scaling.apply(recording) for recording in data.validation],
            starts=[scaling.to_search_units(start) for start in starts],
            time_scale=time_scale, jitter=_JITTER * (time_scale >= _SLOW and not horizon),
            **_PENALTY._replace(evidence=evidence).at(scored),
        )  # fmt: skip

    @classmethod
    def tuning_horizon(cls, model: Model, options: SearchOptions) -> int | None:
        """Filters and delays would not settle in short runs, so they are fitted one step ahead."""
        horizon = _horizon(options, model.inputs)
        return 1 if horizon and any(PRIMITIVES[n.kind].states for n in model.formula) else horizon

    def changes(self, leaf: Formula) -> list[Formula]:
        """A signal's change over one sample, which two free gains would find hard to make."""
        before = leaf[0]._replace(gain=-1.0, n=leaf[0].n + 1)
        return [(Node("+"), *leaf, before)] * (len(leaf) == 1)

    def stress_tests(self, pieces: Sequence[Recording]) -> StressTests:
        if not self.horizon:
            yield from stress.harder_inputs(pieces)
        # Whoever fits a few steps ahead of inputs may have a plant that is unstable by itself.
        elif not self.baseline.inputs:
            yield list(pieces), stress.RUNNING_OFF

    def log_errors(
        self, refit: Refit, formulas: Sequence[Formula], expected: np.ndarray
    ) -> np.ndarray:
        """A free run is also judged by its restarts, and by its whitened residual."""
        if not self.horizon:
            restarts = stress.restarts(self.sampled(self.training), self.baseline.warmup)
            restarted = self.errors(refit, formulas, restarts)
            expected = expected + restarted
            if self.jitter:
                noisy = self.errors(refit, formulas, jittered(restarts, self.jitter))
                expected = expected * stress.fragility(restarted, noisy) ** 2
            whitened = self.loss(max(niche.whitening for niche in self.niches))
            expected = np.sqrt(expected * refit.losses(formulas, self.refit_windows, whitened))
        drifting = stress.drift_penalties(formulas, max(r.samples for r in self.training))
        return super().log_errors(refit, formulas, expected) + drifting


def _horizon(options: SearchOptions, inputs: Sequence[str]) -> int | None:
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


TASK = Identification

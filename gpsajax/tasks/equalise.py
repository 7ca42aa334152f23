"""An equaliser, which decides the symbols that were sent."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.evaluate.loss_table import Loss, is_wrong_symbol
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.refit import Refit
from gpsajax.linear.equalisers import Equalising, LinearEqualisers, aligned, equaliser_terms
from gpsajax.linear.regression import LinearRegression, lagged_terms
from gpsajax.model.model import Model
from gpsajax.model.simulation import simulate
from gpsajax.signals import alphabets
from gpsajax.signals.dataset import DataKind, Dataset
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces, total_samples
from gpsajax.signals.scaling import Scaling
from gpsajax.tasks import limits
from gpsajax.tasks.limits import SizePenalty, usable
from gpsajax.tasks.objective import Objective, require_own_loss_is_unset
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.task import FILTERS, Finalist, Niche, Scores, Task
from gpsajax.trees.formula import Formula, Node, scaled, trees_of
from gpsajax.trees.simplify import simplify
from gpsajax.trees.vocabulary import Vocabulary

_OPERATORS = ("+", "*", "tanh", "square", "decide")
_NODES_FOR_EACH_OUTPUT = 128
_PENALTY = SizePenalty(20, (0.001, 0.04), (0.003, 0.1))
_MOST_SYMBOLS = 1 << 18  # Of over twice as many, this many are used.
_SPANS, _FEEDBACK = (10, 20, 40, 80, 128), 12
_WINDOWS, _WINDOW_SAMPLES = 4, 4096
_HELD_OUT_SHARE, _FEWEST_ROWS_TO_HOLD_OUT = 0.2, 500
# With levels 2 apart, this mean squared error gives about one wrong symbol in two hundred.
_COUNTABLE_ERROR = 0.14
_FEW_ERRORS = 10  # Added to each count, since one near 0 is mostly luck.


def hold_out(recordings: Sequence[Recording]) -> tuple[list[Recording], list[Recording]]:
    """Split the end off each recording that is long enough to spare it."""
    ends = [
        (r, round(r.samples * (1 - _HELD_OUT_SHARE)))
        for r in recordings
        if r.samples >= _FEWEST_ROWS_TO_HOLD_OUT
    ]
    short = [r for r in recordings if r.samples < _FEWEST_ROWS_TO_HOLD_OUT]
    return [*(r.rows(0, end) for r, end in ends), *short], [r.rows(end) for r, end in ends]


def _as_levels(recording: Recording, alphabet: Sequence[float]) -> Recording:
    """With the PAM level that stands for each symbol."""
    places = alphabets.places_of(recording.targets, alphabet)
    return dataclasses.replace(recording, targets=alphabets.pam_levels(len(alphabet))[places])


@dataclass(frozen=True, kw_only=True)
class Equalisation(Task):
    """The outputs are one column of PAM symbols, or the I and the Q of QAM symbols.

    The targets are their PAM levels, each in the row where it is to be decided.
    """

    kind, data_kind, default_seconds = "equalise", DataKind(has_time=True, has_symbols=True), 30.0

    searched: Sequence[Recording] = ()  # The training data, or a noisier copy of it.

    @classmethod
    def pose(cls, data: Dataset, options: SearchOptions) -> Self:
        recordings, inputs, outputs = data.recordings, tuple(data.inputs), tuple(data.outputs)
        require_own_loss_is_unset(options, "An equaliser")
        if len(outputs) > 2 or options.horizon:
            raise OptionError(
                "An equaliser has no horizon, and one --target: the symbols, or their I and Q."
            )
        alphabet = alphabets.alphabet_of(np.concatenate([r.targets for r in recordings]))
        levels, shortest = len(alphabet), min(r.samples for r in (*recordings, *data.validation))
        needed = 2 * ((options.lags or 0) + (options.max_delay or 0)) + 8
        if not inputs or shortest < needed:
            raise DataError(
                f"An equaliser needs a received column and, for these lags and delays, {needed} "
                "rows. Give more data, or lower --lags and --max-delay."
            )
        recordings = spread_pieces(recordings, 2, _MOST_SYMBOLS // 2)
        scaling = cls.scaling_of(recordings, options)

        def prepared(recording: Recording) -> Recording:
            return scaling.apply(_as_levels(recording, alphabet))

        training = [prepared(recording) for recording in recordings]
        lags, max_delay = _span(training, levels, options, shortest)
        feedback = min(_FEEDBACK, lags) * options.feedback
        starts = [
            scaling.to_search_units(f) for f in limits.starting_formulas(options, inputs, outputs)
        ]
        operators = _OPERATORS + FILTERS * options.feedback
        default = Vocabulary(operators, len(inputs), len(outputs), lags, feedback, constants=0)
        vocabulary = limits.vocabulary_for(options, default, starts)
        max_nodes = limits.size_limit(
            options, _NODES_FOR_EACH_OUTPUT * len(outputs), starts, len(outputs)
        )

        plain = LinearEqualisers(training, levels, lags, feedback, max_delay)
        rivals = {"no equaliser": plain.best(0, 0), "linear": plain.best(lags, 0)}
        best = rivals["linear"]
        if feedback:
            rivals["decision feedback"] = plain.best(lags, feedback)
            best = rivals["decision feedback"] if "decide" in vocabulary.functions else best
        delay = _delay_of(starts[0], training[0], max_delay) if starts else best.delay
        delay = options.earlier.delay if options.earlier else delay
        warmup = max(vocabulary.input_lags, delay + vocabulary.output_lags)

        def as_model(formula: Formula, delay: int) -> Model:
            formula = scaling.to_user_units(formula)
            return Model(cls.kind, inputs, outputs, formula, warmup, delay, alphabet)

        training = [aligned(recording, delay) for recording in training]
        searched = _with_countable_errors(training, best, options.seed)
        terms = equaliser_terms(len(inputs), lags, levels, feedback, len(outputs))
        terms = usable(terms, vocabulary, 2)
        fallbacks = usable(
            _sparse_equalisers(terms, training, warmup, max_nodes), vocabulary, max_nodes
        )
        hard = _sparse_equalisers(terms, searched, warmup, max_nodes)
        soft = [
            tuple(node for tree in trees_of(seed) for node in _with_soft_decisions(tree, levels))
            for seed in hard
        ]
        past = lagged_terms("y", len(outputs), range(1, feedback + 1))
        return cls(
            options=options, scaling=scaling, training=training, searched=searched, starts=starts,
            vocabulary=vocabulary, max_nodes=max_nodes, pieces=_pieces(searched, warmup),
            objective=Objective("symbol error rate" + " of I and of Q" * (len(outputs) == 2)),
            baseline=as_model(fallbacks[0], delay), leaves=_leaves(best.formula, terms, past),
            validation=[aligned(prepared(recording), delay) for recording in data.validation],
            niches=[Niche(usable(seeds, vocabulary, max_nodes)) for seeds in (hard, soft)],
            rivals={name: as_model(*rival[:2]) for name, rival in rivals.items()},
            **_PENALTY.at(total_samples(training)),
        )  # fmt: skip

    @classmethod
    def pose_tuning(cls, model: Model, data: Dataset, options: SearchOptions) -> Self:
        require_own_loss_is_unset(options, "This model")
        levels = [aligned(_as_levels(r, model.alphabet), model.delay) for r in data.recordings]
        return super().pose_tuning(model, dataclasses.replace(data, recordings=levels), options)

    @classmethod
    def scaling_of(cls, recordings: Sequence[Recording], options: SearchOptions) -> Scaling:
        return Scaling.of(recordings)._replace(targets=np.ones(recordings[0].targets.shape[1]))

    def windows(self, pieces: Sequence[Recording], **_: bool) -> Windows:
        return super().windows(pieces, is_fed=False)

    def errors(
        self, refit: Refit, formulas: Sequence[Formula], recordings: Sequence[Recording]
    ) -> np.ndarray:
        wrong = Loss(is_wrong_symbol, float(len(self.baseline.alphabet)))
        return refit.losses(formulas, self.windows(recordings), wrong)

    def passes(self, refits: bool) -> int:
        return 2 * 8 * refits + 4

    def score(self, refit: Refit, finalists: Sequence[Finalist], refits: bool) -> Scores:
        formulas = [finalist.formula for finalist in finalists]
        clean, noisy = self.sampled(self.training), self.sampled(self.searched)
        if refits:
            # Fitted to the clean signal, an equaliser is sharper; to the noisy one, it is safer.
            sources = [clean] + [noisy] * (self.searched is not self.training)
            windows = [self.windows(self.side_by_side(source)) for source in sources]
            fitted = [f for w in windows for f in refit.refitted(formulas[1:], w, self.loss())]
            formulas = [formulas[0], *self.starts, *map(simplify, fitted)]
        training, few = self.errors(refit, formulas, clean), _FEW_ERRORS / total_samples(clean)
        errors = np.log((training + few) * (self.errors(refit, formulas, noisy) + few)) / 2
        # No saving in size is worth losing to the baseline.
        errors[training > training[0]] = np.inf
        return Scores(formulas, training, np.full(len(formulas), np.nan), errors)


def _span(
    training: Sequence[Recording], levels: int, options: SearchOptions, shortest: int
) -> tuple[int, int]:
    """The fewest lags that do about as well as any, and the longest delay to try with them."""
    inputs = training[0].inputs.shape[1]
    most = min(total_samples(training) // (25 * inputs), shortest // 8, 512 // inputs)
    spans = (
        [span for span in _SPANS if span <= most] or [most]
        if options.lags is None
        else [options.lags]
    )
    max_delay = (
        min(max(spans[-1], most), _SPANS[-1]) if options.max_delay is None else options.max_delay
    )
    feedback = min(_FEEDBACK, spans[0]) * options.feedback
    sample = spread_pieces(training, 2, 8192 + spans[-1] + max_delay)
    plain = LinearEqualisers(sample, levels, spans[-1], feedback, max_delay)
    errors = np.array([plain.errors(span, feedback) for span in spans]) + 1e-4
    # More taps always fit the training symbols better, by about their share of them.
    expected = errors.min(axis=1) * np.exp(2 * inputs * np.array(spans) / plain.rows)
    chosen = int(np.argmax(expected <= 1.02 * expected.min()))
    return spans[chosen], min(max_delay, int(errors[chosen].argmin()) + spans[chosen])


def _sparse_equalisers(
    terms: Sequence[Formula], recordings: Sequence[Recording], skip: int, max_nodes: int
) -> list[Formula]:
    """Greedy choices of taps, of every size, the richest first."""
    fit, outputs = LinearRegression(terms, recordings, skip), recordings[0].targets.shape[1]
    return fit.nested_sums(fit.greedy_orders((max_nodes // outputs + 1) // 2))


def _with_soft_decisions(formula: Formula, levels: int) -> Formula:
    """Feed the output back as it is, so that a doubtful decision does less harm.

    With two levels it goes through tanh, under which a sample far on the right side costs nothing.
    """
    soft = tuple(
        node._replace(gain=before.gain) if before.kind == "decide" else node
        for before, node in zip((Node(""), *formula), formula, strict=False)
        if node.kind != "decide"
    )
    return (Node("tanh"), *scaled(soft, 4.0)) if levels == 2 else soft


def _leaves(
    equaliser: Formula, terms: Sequence[Formula], soft: Sequence[Formula]
) -> list[tuple[Formula, float]]:
    """Samples with large taps are the likeliest to be worth a curve."""
    by_size = sorted(equaliser, key=lambda node: abs(node.gain))
    taps = {(node.n, node.column): abs(node.gain) for node in by_size if node.kind == "x"}
    largest = max(taps.values()) or 1.0
    received = [
        (term, 0.02 + taps[term[0].n, term[0].column] / largest)
        for term in terms
        if term[0].kind == "x"
    ]
    fed_back = [*soft, *(term for term in terms if term[0].kind == "decide")]
    return [*received, *((term, 0.4 / term[-1].n) for term in fed_back)]


def _pieces(recordings: Sequence[Recording], warmup: int) -> list[Recording]:
    samples = total_samples(recordings)
    if samples > 2 * _WINDOWS * _WINDOW_SAMPLES:
        return spread_pieces(recordings, _WINDOWS, _WINDOW_SAMPLES)
    return cut_up(recordings, max(-(-samples // _WINDOWS), 256), warmup)


def _delay_of(formula: Formula, recording: Recording, most: int) -> int:
    """The delay at which a user's formula comes nearest to the symbols."""
    soft = simulate(formula, recording.inputs)
    misses = [
        np.mean((soft - aligned(recording, delay).targets)[most:] ** 2) for delay in range(most + 1)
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
    noise_gain /= recordings[0].targets.shape[1]
    if equaliser.error >= _COUNTABLE_ERROR or not noise_gain:
        return recordings
    deviation = np.sqrt((_COUNTABLE_ERROR - equaliser.error) / noise_gain)
    rng = np.random.default_rng([seed, 1])
    return [dataclasses.replace(r, inputs=rng.normal(r.inputs, deviation)) for r in recordings]


TASK = Equalisation

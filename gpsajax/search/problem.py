"""A task's data and starting points, as the search takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpsajax.errors import FormulaError, OptionError
from gpsajax.model.model import Model
from gpsajax.search.objective import Objective
from gpsajax.search.options import SearchOptions
from gpsajax.signals.recordings import Recording, cut_up, spread_pieces
from gpsajax.signals.scaling import Scaling
from gpsajax.trees.formula import Formula
from gpsajax.trees.vocabulary import Vocabulary

FILTERS = ("lowpass", "biquad")

_JUDGED_ROWS = 1 << 18  # Of data over twice this long, the finalists see this much, spread evenly.
_LONGEST_PIECE = 1 << 16


class Niche(NamedTuple):
    """A sub-population: its seeds, the kinds of node that it does without, and its residual."""

    seeds: Sequence[Formula]
    without: tuple[str, ...] = ()
    whitening: float = 0.0
    sure_seeds: Sequence[Formula] = ()  # Of the other seeds, there may be room for only some.


@dataclass(frozen=True)
class Problem:
    """But for the baseline, everything is scaled. An equaliser's targets are aligned PAM levels."""

    options: SearchOptions
    objective: Objective
    baseline: Model  # Linear. It comes back if there is no time to search.
    scaling: Scaling
    training: Sequence[Recording]
    searched: Sequence[Recording]  # The training data, or a harder copy of it.
    validation: Sequence[Recording]
    pieces: Sequence[Recording]  # The part of `searched` on which evolution runs.
    vocabulary: Vocabulary
    max_nodes: int
    starts: Sequence[Formula]  # The user's own.
    niches: Sequence[Niche] = ()
    leaves: Sequence[tuple[Formula, float]] = ()  # The signals that new terms read, and how often.
    parsimony: float = 0.0  # See `size_penalties`.
    final_parsimony: float = 0.0
    time_scale: int = 1  # See `correlation_time`.
    horizon: int | None = None  # Runs last so many samples, and then restart from the data.
    jitter: float = (
        0.0  # Of the inputs, for the niches that whiten and for ranking. See `jittered`.
    )
    rivals: dict[str, Model] = field(default_factory=dict)  # Plain models to compare with.

    @property
    def inherited(self) -> list[Formula]:
        """The front of the search from which this one goes on."""
        front = self.options.earlier.front if self.options.earlier else ()
        formulas = [self.scaling.to_search_units(entry.formula) for entry in front]
        return usable(formulas, self.vocabulary, self.max_nodes)

    def judged(self, recordings: Sequence[Recording]) -> list[Recording]:
        """As much of the data as time and memory allow the finalists to see."""
        # Short runs repeat their warm-ups, and wide rows take more room.
        repeats = (
            1 + self.baseline.warmup / self.horizon if self.horizon and self.horizon > 1 else 1
        )
        cost = repeats * max(self.vocabulary.inputs / 32, 1)
        return spread_pieces(recordings, 2, int(_JUDGED_ROWS / cost) // 2 + self.baseline.warmup)

    def side_by_side(self, recordings: Sequence[Recording]) -> list[Recording]:
        """A long record in pieces, each long enough that its restart hardly matters."""
        length = min(max(4096, 100 * self.time_scale), _LONGEST_PIECE)
        return cut_up(recordings, length, self.baseline.warmup)


class Report(NamedTuple):
    """One generation. Losses are those of the scaled search windows."""

    generation: int
    evaluations: int
    seconds: float
    best_loss: float
    median_loss: float
    fab: float  # The mean fitness at birth.
    size: float  # The mean number of nodes.
    diversity: float  # The share of the structures that are distinct.
    done: float  # The share of the budget that is used.


Listener = Callable[[Report], Any]  # A true result ends the search.


def usable(formulas: Sequence[Formula], vocabulary: Vocabulary, max_nodes: int) -> list[Formula]:
    """Those that the search is allowed to return, each once."""
    return [
        formula
        for formula in dict.fromkeys(formulas)
        if len(formula) <= max_nodes and all(map(vocabulary.holds, formula))
    ]


def starting_formulas(
    options: SearchOptions, inputs: Sequence[str], outputs: Sequence[str]
) -> list[Formula]:
    """Read the user's starting formulas."""
    typed = [Model.from_text(text, inputs, outputs).formula for text in options.start]
    return [options.earlier.formula, *typed] if options.earlier else typed


def size_limit(
    options: SearchOptions, default: int, starts: Sequence[Formula], outputs: int
) -> int:
    """The most nodes that a formula may have."""
    largest = max(map(len, starts), default=0)
    if options.max_nodes is None:
        return max(default, largest)
    if largest > options.max_nodes:
        raise FormulaError(
            f"A starting formula has {largest} nodes, but --max-nodes is {options.max_nodes}. "
            "Raise the limit, or shorten the formula."
        )
    if options.max_nodes < outputs:
        raise OptionError(f"{outputs} targets need --max-nodes of {outputs} or more.")
    return options.max_nodes


def vocabulary_for(
    options: SearchOptions, default: Vocabulary, starts: Sequence[Formula]
) -> Vocabulary:
    """The recipe's vocabulary, widened for the starting formulas where no option fixes it."""
    needed = Vocabulary.covering(starts, default.inputs, default.outputs)
    functions = options.operators or (*default.functions, *needed.functions)
    widens = options.lags is None
    vocabulary = Vocabulary(
        functions,
        default.inputs,
        default.outputs,
        max(default.input_lags, needed.input_lags * widens),
        max(default.output_lags, needed.output_lags * widens) * options.feedback,
        max(3 * ("psh" in functions), needed.stack_entries),
        default.constants,
    )
    for formula in starts:
        vocabulary.check(formula)
    return vocabulary


def size_penalties(
    samples: int,
    evidence: float,
    search: tuple[float, float],
    choice: tuple[float, float],
) -> tuple[float, float]:
    """What a node must take off log(loss) to earn its place: `evidence` over the number of samples.

    The search and the final choice each have their own bounds on it.
    """
    share = evidence / samples
    return min(max(share, search[0]), search[1]), min(max(share, choice[0]), choice[1])

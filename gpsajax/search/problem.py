"""A task's data and starting points, as the search takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpsajax.errors import FormulaError
from gpsajax.model.model import Model
from gpsajax.search.options import SearchOptions
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula
from gpsajax.trees.vocabulary import Vocabulary


@dataclass(frozen=True)
class Problem:
    """Everything is in the user's units, but an equaliser's targets are aligned PAM levels."""

    baseline: Model  # What comes back if there is no time to search.
    training: Sequence[Recording]
    searched: Sequence[Recording]  # The training data, or a harder copy of it.
    validation: Sequence[Recording]
    vocabulary: Vocabulary
    max_nodes: int
    starts: Sequence[Formula]  # The user's own.
    seeds: Sequence[Formula]  # Best first.

    @property
    def is_fed(self) -> bool:
        """Whether `y` is the measured output during a warm-up."""
        return self.baseline.task != "equalise"


class Report(NamedTuple):
    """One generation. Losses are mean squared errors on the scaled search windows."""

    generation: int
    evaluations: int
    seconds: float
    best_loss: float
    median_loss: float
    fab: float  # The population's mean fitness at birth.
    size: float  # Its mean number of nodes.
    diversity: float  # The share of its structures that are distinct.
    done: float  # The share of the budget that is used.


Listener = Callable[[Report], None]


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
    starts = [Model.from_text(text, inputs, outputs).formula for text in options.start]
    for formula in starts:
        if options.max_nodes is not None and len(formula) > options.max_nodes:
            raise FormulaError(
                f"A starting formula has {len(formula)} nodes, but --max-nodes is "
                f"{options.max_nodes}. Raise the limit, or shorten the formula."
            )
    return starts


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
        max(default.output_lags, needed.output_lags * widens),
        max(3 * ("psh" in functions), needed.stack_entries),
        default.constants,
    )
    for formula in starts:
        vocabulary.check(formula)
    return vocabulary

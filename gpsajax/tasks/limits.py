"""What a search may return: its nodes, its size, and what each node must earn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpsajax.errors import FormulaError, OptionError
from gpsajax.model.model import Model
from gpsajax.tasks.options import SearchOptions
from gpsajax.trees.formula import Formula
from gpsajax.trees.vocabulary import Vocabulary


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


class SizePenalty(NamedTuple):
    """A node must take `evidence` / samples off log(loss) to earn its place, within bounds."""

    evidence: float
    in_search: tuple[float, float]
    in_selection: tuple[float, float]

    def at(self, samples: int) -> dict[str, Any]:
        """The fields of a `Task`."""
        bounded = (min(max(self.evidence / samples, low), high) for low, high in self[1:])
        return dict(zip(("parsimony", "final_parsimony"), bounded, strict=True))

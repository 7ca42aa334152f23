"""The nodes that a population may use. It is static: a new vocabulary compiles anew."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpsajax.errors import FormulaError, OptionError
from gpsajax.trees.formula import MAX_LAG, Formula, Node, largest_n, validate
from gpsajax.trees.primitives import CONSTANTS, FUNCTIONS, PAPER_FUNCTIONS


@dataclass(frozen=True)
class Vocabulary:
    """Functions by name, and the ranges of the leaves.

    The leaves are `1`, x0 to x`input_lags` of each input, y1 to y`output_lags` of each output,
    and the first `stack_entries` of stkN and the first `constants` of cN.
    """

    functions: tuple[str, ...] = PAPER_FUNCTIONS
    inputs: int = 1
    outputs: int = 1
    input_lags: int = 0
    output_lags: int = 0
    stack_entries: int = 0
    constants: int = len(CONSTANTS)

    def __post_init__(self) -> None:
        for name in self.functions:
            if name not in FUNCTIONS:
                raise OptionError(
                    f"There is no operator {name!r}. Use some of: {' '.join(FUNCTIONS)}"
                )
        if not self.functions or self.inputs < 0 or self.outputs < 1:
            raise OptionError("A vocabulary needs at least one operator and one output.")
        for name in ("input_lags", "output_lags", "stack_entries", "constants"):
            if not 0 <= getattr(self, name) <= MAX_LAG:
                raise OptionError(f"{name} must be from 0 to {MAX_LAG}, not {getattr(self, name)}.")
        # One order, so that equal sets share their compiled code.
        object.__setattr__(self, "functions", tuple(f for f in FUNCTIONS if f in self.functions))

    @classmethod
    def covering(
        cls, formulas: Sequence[Formula], inputs: int = 1, outputs: int = 1
    ) -> "Vocabulary":
        """A small vocabulary that holds all of `formulas`."""
        nodes = [node for formula in formulas for node in formula]
        return cls(
            ("+", *(node.kind for node in nodes if node.kind in FUNCTIONS)),
            inputs,
            outputs,
            input_lags=largest_n(nodes, "x"),
            output_lags=largest_n(nodes, "y"),
            stack_entries=largest_n(nodes, "stk") + any(node.kind == "stk" for node in nodes),
            constants=max(largest_n(nodes, "c") + 1, len(CONSTANTS)),
        )

    def leaf_ranges(self) -> dict[str, tuple[int, range]]:
        """For each kind of leaf, its number of columns and the values of its N."""
        return {
            "x": (self.inputs, range(self.input_lags + 1)),
            "y": (self.outputs, range(1, self.output_lags + 1)),
            "stk": (1, range(self.stack_entries)),
            "c": (1, range(self.constants)),
            "1": (1, range(1)),
        }

    def holds(self, node: Node) -> bool:
        """Whether trees of this vocabulary may have this node."""
        if leaves := self.leaf_ranges().get(node.kind):
            return node.column < leaves[0] and node.n in leaves[1]
        return node.kind == "k" or node.kind in self.functions

    def check(self, formula: Formula, trees: int | None = None) -> Formula:
        """Return the formula, or raise `FormulaError` unless it is valid in this vocabulary."""
        for node in validate(formula, self.outputs, trees):
            if not self.holds(node):
                what = f"operator '{node.kind}'"
                if node.kind not in FUNCTIONS:
                    what = f"leaf {node.kind}{node.n} (column {node.column})"
                raise FormulaError(
                    f"The formula uses the {what}, which is not allowed here. "
                    "Widen the operators, the lags or the inputs."
                )
        return formula

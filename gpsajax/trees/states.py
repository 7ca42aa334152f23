"""Give a formula's inner states names and equations of their own."""

from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

from gpsajax.trees.formula import Formula, Node, fold, scaled, sum_of
from gpsajax.trees.primitives import PRIMITIVES


class Unfolded(NamedTuple):
    """Trees that read state k as the input after the last real one, plus k."""

    states: list[Formula]  # Each reads the present of earlier states only.
    outputs: list[Formula]

    def names(self, taken: Sequence[str]) -> list[str]:
        """s1, s2 and so on, but for those that are taken."""
        free = (name for number in count(1) if (name := f"s{number}") not in taken)
        return list(islice(free, len(self.states)))


def named_filters(formula: Formula, inputs: int) -> Unfolded:
    """Each filter, and each delay of an expression, becomes a state, and keeps its node."""
    states: list[Formula] = []

    def visit(_: int, node: Node, children: list[Formula]) -> Formula:
        below = tuple(descendant for child in children for descendant in child)
        if not PRIMITIVES[node.kind].states or node.kind == "psh":
            return (node, *below)
        states.append((node._replace(gain=1.0), *below))
        return (Node("x", node.gain, 0, inputs + len(states) - 1),)

    return Unfolded(states, fold(formula, visit))


def difference_equations(formula: Formula, inputs: int) -> Unfolded:
    """The same, with every node that has a memory written out in lags of the states."""
    pushes = sum(node.kind == "psh" for node in formula)
    states: list[Formula] = []
    push_columns: list[int] = []

    def visit(_: int, node: Node, children: list[Formula]) -> Formula:
        if not PRIMITIVES[node.kind].states:
            return (node, *(descendant for child in children for descendant in child))
        column, signal = inputs + len(states), children[-1]
        k = [child[0].gain for child in children[:-1]]

        def lags(gains: dict[int, float]) -> list[Formula]:
            return [(Node("x", gain, lag, column),) for lag, gain in gains.items() if gain]

        if node.kind == "lowpass":
            terms, result = [*lags({1: 1 - k[0]}), scaled(signal, k[0])], {0: 1.0}
        elif node.kind == "biquad":
            terms, result = [*lags({1: -k[2], 2: -k[3]}), signal], {0: 1.0, 1: k[0], 2: k[1]}
        else:
            terms, result = [signal], {int(node.kind == "Z"): 1.0}
            push_columns.extend([column] * (node.kind == "psh"))
        states.append(sum_of(terms))
        return sum_of(lags({lag: gain * node.gain for lag, gain in result.items()}))

    def off_the_stack(node: Node) -> Node:
        if node.kind != "stk":
            return node
        if not pushes:
            return Node("1", 0.0)
        ago, below = divmod(node.n, pushes)
        return Node("x", node.gain, ago + 1, push_columns[-1 - below])

    outputs = fold(formula, visit)
    return Unfolded(*([tuple(map(off_the_stack, t)) for t in part] for part in (states, outputs)))

"""A formula on the host: nodes in prefix order, one tree after another for several outputs."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpsajax.errors import FormulaError
from gpsajax.trees.primitives import PRIMITIVES

MAX_NODES = 1023
MAX_LAG = 1023
MAX_CHARACTERS = 100_000


class Node(NamedTuple):
    """`n` is the N of xN, nlN and the like. `column` says which input or output."""

    kind: str
    gain: float = 1.0
    n: int = 0
    column: int = 0


Formula = tuple[Node, ...]


def fold[T](formula: Sequence[Node], visit: Callable[[int, Node, list[T]], T]) -> list[T]:
    """Reduce each tree, in left-to-right post-order, by `visit(position, node, children)`."""
    open_nodes: list[tuple[int, list[T]]] = []
    results: list[T] = []
    for position in range(len(formula)):
        open_nodes.append((position, []))
        while open_nodes:
            at, children = open_nodes[-1]
            if len(children) < PRIMITIVES[formula[at].kind].arity:
                break
            open_nodes.pop()
            (open_nodes[-1][1] if open_nodes else results).append(visit(at, formula[at], children))
    if open_nodes:
        at, children = open_nodes[-1]
        row = PRIMITIVES[formula[at].kind]
        raise FormulaError(
            f"'{row.name}' (node {at + 1}) takes {row.arity} argument(s) but has {len(children)}. "
            "Add what is missing."
        )
    return results


def subtree_sizes(formula: Sequence[Node]) -> list[int]:
    """The number of nodes under each node, itself included."""
    sizes = [0] * len(formula)

    def measure(position: int, _: Node, children: list[int]) -> int:
        sizes[position] = 1 + sum(children)
        return sizes[position]

    fold(formula, measure)
    return sizes


def trees_of(formula: Formula) -> list[Formula]:
    """The tree of each output."""
    roots: list[int] = fold(formula, lambda position, *_: position)
    return [formula[start:stop] for start, stop in pairwise([*roots, len(formula)])]


def number(value: float) -> Formula:
    """A constant."""
    return (Node("1", float(value)),)


def scaled(tree: Formula, factor: float) -> Formula:
    """One tree, times a number."""
    return (tree[0]._replace(gain=tree[0].gain * factor), *tree[1:])


def sum_of(terms: Sequence[Formula]) -> Formula:
    """The tree that adds `terms` from left to right."""
    if not terms:
        return (Node("1", 0.0),)
    return (*[Node("+")] * (len(terms) - 1), *(node for term in terms for node in term))


def product_of(factors: Sequence[Formula]) -> Formula:
    """The tree that multiplies `factors`."""
    return (*[Node("*")] * (len(factors) - 1), *(node for factor in factors for node in factor))


def inline_constants(formula: Formula, constants: Sequence[float]) -> Formula:
    """Turn each cN into a `1` whose gain holds the table's entry."""
    if any(node.kind == "c" and node.n >= len(constants) for node in formula):
        raise FormulaError(f"The constant table has only the entries C0 to C{len(constants) - 1}.")
    return tuple(
        Node("1", node.gain * float(constants[node.n])) if node.kind == "c" else node
        for node in formula
    )


def largest_n(formula: Sequence[Node], *kinds: str) -> int:
    """The largest N among the nodes of these kinds, or 0."""
    return max((node.n for node in formula if node.kind in kinds), default=0)


def check_length(text: str) -> None:
    """Refuse a formula's text before any time is spent on reading it."""
    if len(text) > MAX_CHARACTERS:
        raise FormulaError(f"The formula is longer than the limit, {MAX_CHARACTERS} characters.")


def validate(formula: Sequence[Node], outputs: int = 1, trees: int | None = None) -> Formula:
    """Return the formula, or raise `FormulaError`. By default it has a tree for each output."""
    trees = trees or outputs
    if len(formula) > MAX_NODES:
        raise FormulaError(f"The formula has {len(formula)} nodes; the limit is {MAX_NODES}.")
    for node in formula:
        _validate_node(node, outputs)
    roots = fold(formula, _validate_children)
    if len(roots) != trees:
        raise FormulaError(
            f"The nodes make {len(roots)} tree(s), not {trees}. "
            "Check the number of arguments of each function."
        )
    if "k" in roots:
        raise FormulaError("A coefficient leaf cannot stand alone; use the node '1'.")
    return tuple(formula)


def _validate_node(node: Node, outputs: int) -> None:
    row = PRIMITIVES[node.kind]
    if not math.isfinite(node.gain):
        raise FormulaError(f"The gain of a '{node.kind}' node is {node.gain}; it must be finite.")
    if node.kind == "y" and node.n < 1:
        raise FormulaError("An output can only be read from the past: use a lag of 1 or more.")
    is_numbered = node.kind in ("x", "y", "c", "stk")
    span = range(MAX_LAG + 1) if is_numbered else row.variants or range(1)
    if node.n not in span:
        raise FormulaError(f"'{node.kind}' takes an N from {span[0]} to {span[-1]}, not {node.n}.")
    columns = {"x": math.inf, "y": outputs}.get(node.kind, 1)
    if not 0 <= node.column < columns:
        raise FormulaError(f"A '{node.kind}' node names column {node.column}, which is not there.")


def _validate_children(_: int, node: Node, kinds: list[str]) -> str:
    wanted = PRIMITIVES[node.kind].coefficients
    if [kind == "k" for kind in kinds] != [child < wanted for child in range(len(kinds))]:
        raise FormulaError(
            f"'{node.kind}' takes {wanted} coefficient leaves (K), before its other arguments."
        )
    return node.kind

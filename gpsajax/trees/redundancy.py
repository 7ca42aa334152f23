"""Remove the subexpressions that make no difference."""

from collections import Counter
from collections.abc import Callable, Iterator

from gpsajax.trees.formula import Formula, Node, fold, product_of, scaled, subtree_sizes
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.simplify import simplify


def without_redundancy(formula: Formula, is_as_good: Callable[[Formula], bool]) -> Formula:
    """Shrink a formula with no cN until no single cut leaves one that `is_as_good`.

    A cut puts 0, 1 or one of a node's operands in its place. Algebra is tried between cuts.
    """
    while True:
        if is_as_good(simple := simplify(formula)):
            formula = simple
        size, at = len(formula), 0
        while at < len(formula):
            smaller = next(filter(is_as_good, _cuts(formula, at)), None)
            formula, at = (smaller, at) if smaller else (formula, at + 1)
        if len(formula) == size:
            return formula


def with_squares(formula: Formula) -> Formula:
    """Write each factor that a product has twice as a square. The formula must be simplified."""

    def visit(_: int, node: Node, children: list[list[Formula]]) -> list[Formula]:
        """The node's factors, of which only the first may have a gain."""
        if node.kind != "*":
            return [(node, *(below for child in children for below in _squared(child)))]
        left, right = children
        gain = node.gain * left[0][0].gain * right[0][0].gain
        first, *rest = [(tree[0]._replace(gain=1.0), *tree[1:]) for tree in (*left, *right)]
        return [scaled(first, gain), *rest]

    if any(node.kind == "psh" for node in formula):
        return formula
    return tuple(node for factors in fold(formula, visit) for node in _squared(factors))


def _squared(factors: list[Formula]) -> Formula:
    first = factors[0]
    counts = Counter([(first[0]._replace(gain=1.0), *first[1:]), *factors[1:]])
    kept = [
        factor
        for tree, count in counts.items()
        for factor in [tree] * (count % 2) + [(Node("square"), *tree)] * (count // 2)
    ]
    return scaled(product_of(kept), first[0].gain)


def _cuts(formula: Formula, at: int) -> Iterator[Formula]:
    node = formula[at]
    row = PRIMITIVES[node.kind]
    if not row.operands:
        return
    sizes = subtree_sizes(formula)
    first, end = at + 1 + row.coefficients, at + sizes[at]
    second = first + sizes[first]
    replacements = [(Node("1", 0.0),), (Node("1"),), formula[first:second]]
    if row.operands == 2:
        replacements.append(scaled(formula[second:end], -1.0 if node.kind == "-" else 1.0))
    for tree in replacements:
        yield (*formula[:at], *scaled(tree, node.gain), *formula[end:])

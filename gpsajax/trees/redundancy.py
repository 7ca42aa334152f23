"""Remove the subexpressions that make no difference."""

from collections.abc import Callable, Iterator

from gpsajax.trees.formula import Formula, Node, scaled, subtree_sizes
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

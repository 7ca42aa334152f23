"""Rewrite a formula as people write one: gains folded into coefficients, and like terms merged.

The result is never larger, and has the same values, to rounding, wherever the original is finite.
"""

import math
from collections.abc import Callable

import numpy as np

from gpsajax.trees.formula import MAX_LAG, Formula, Node, fold, scaled, sum_of
from gpsajax.trees.primitives import PRIMITIVES, call

# A sum, as each term's tree, with gain 1 at its root, and its coefficient.
Terms = list[tuple[Formula, float]]

_ONE: Formula = (Node("1"),)
_FACTORS = {"*2": 2.0, "/2": 0.5}
# What a function does to a factor on its argument, where the factor can be taken out.
_FACTOR_RULES: dict[str, Callable[[float], float]] = {
    "Z": lambda factor: factor,
    "lowpass": lambda factor: factor,
    "biquad": lambda factor: factor,
    "abs": abs,
    "square": lambda factor: factor * factor,
    "sign": np.sign,
}


def simplify(formula: Formula) -> Formula:
    """The simplified formula. It must hold no cN: see `inline_constants`."""
    # The first pass brings each coefficient to its node, from where the second can take it inside.
    return _simplified(_simplified(formula))


def _simplified(formula: Formula) -> Formula:
    kinds = {node.kind for node in formula}
    has_stack = {"psh", "stk"} <= kinds

    def visit(_: int, node: Node, children: list[Terms]) -> Terms:
        if node.kind in ("psh", "stk") and not has_stack:
            return _times(children[0], node.gain) if children else []
        if node.kind == "k":
            return [((node,), 1.0)]
        inside = abs(node.gain) if node.kind in ("min", "max") and node.gain else 1.0
        children = [_times(child, inside) for child in children]
        return _times(_operation(node._replace(gain=1.0), children), node.gain / inside)

    simplified = tuple(node for terms in fold(formula, visit) for node in _tree(terms))
    is_usable = len(simplified) <= len(formula) and all(math.isfinite(n.gain) for n in simplified)
    return simplified if is_usable else formula


def multiplications(formula: Formula) -> int:
    """The multiplications and divisions that one sample takes, outside functions such as tanh."""
    by_gains = sum(
        node.kind == "k" or (abs(node.gain) != 1 and node.kind != "1") for node in formula
    )
    return by_gains + sum(node.kind in ("*", "/", "*2", "/2", "square") for node in formula)


def _operation(node: Node, children: list[Terms]) -> Terms:
    row = PRIMITIVES[node.kind]
    numbers = [_number(child) for child in children]
    if node.kind in ("+", "-"):
        return _sum(children[0], _times(children[1], -1.0 if node.kind == "-" else 1.0))
    if node.kind in _FACTORS:
        return _times(children[0], _FACTORS[node.kind])
    if node.kind == "nl":
        return _operation(Node("tanh"), [_times(children[0], (node.n + 1) / 2)])
    if children and not row.states and None not in numbers:
        with np.errstate(all="ignore"):
            value = call(row, np, [np.float64(n) for n in numbers], node.n, [], [])[0]
        if np.isfinite(value):
            return _times([(_ONE, 1.0)], float(value))
    if node.kind == "*" and numbers[0] is not None:
        return _times(children[1], numbers[0])
    if node.kind in ("*", "/") and numbers[1] is not None and (numbers[1] or node.kind == "*"):
        return _times(children[0], numbers[1] if node.kind == "*" else 1 / numbers[1])
    if node.kind in ("*", "/") and numbers[1] != 0:
        (left, above), (right, below) = map(_factored, children)
        if node.kind == "*" and _is_reciprocal(left) and not _pushes((*left, *right)):
            left, right = right, left
        if node.kind == "*" and _is_reciprocal(right):
            return [((Node("/"), *left, *right[2:]), above * below * right[1].gain)]
        if below:
            return [((node, *left, *right), above * below if node.kind == "*" else above / below)]
    if node.kind == "sqrt":
        size = abs(_factored(children[0])[1]) or 1.0
        inside = [(tree, coefficient / size) for tree, coefficient in children[0]]
        return [((node, *_tree(inside)), math.sqrt(size))]
    if node.kind in _FACTOR_RULES:
        operand, factor = _factored(children[-1])
        leaf = operand[0]
        if node.kind == "Z" and leaf.kind in ("x", "y") and leaf.n < MAX_LAG:
            return [((leaf._replace(n=leaf.n + 1),), factor)]
        coefficients = [_tree(child)[0] for child in children[:-1]]
        return [((node, *coefficients, *operand), float(_FACTOR_RULES[node.kind](factor)))]
    return [((node, *(below for child in children for below in _tree(child))), 1.0)]


def _is_reciprocal(tree: Formula) -> bool:
    return tree[0].kind == "/" and tree[1].kind == "1"


def _pushes(tree: Formula) -> bool:
    """Such a tree can be neither dropped nor merged, since that would shift the stack."""
    return any(node.kind == "psh" for node in tree)


def _times(terms: Terms, factor: float) -> Terms:
    products = [(tree, coefficient * factor) for tree, coefficient in terms]
    return [(tree, coefficient) for tree, coefficient in products if coefficient or _pushes(tree)]


def _sum(left: Terms, right: Terms) -> Terms:
    total = list(left)
    places = {tree: place for place, (tree, _) in enumerate(left)}
    for tree, coefficient in right:
        if tree in places and not _pushes(tree):
            total[places[tree]] = tree, total[places[tree]][1] + coefficient
        else:
            total.append((tree, coefficient))
    return _times(total, 1.0)


def _number(terms: Terms) -> float | None:
    return sum(c for _, c in terms) if all(tree == _ONE for tree, _ in terms) else None


def _factored(terms: Terms) -> tuple[Formula, float]:
    """A tree and its factor. A sum's largest coefficient comes out, and so becomes 1."""
    if len(terms) == 1:
        return terms[0]
    factor = max((coefficient for _, coefficient in terms), key=abs, default=1.0) or 1.0
    return _tree([(tree, coefficient / factor) for tree, coefficient in terms]), factor


def _tree(terms: Terms) -> Formula:
    def place(term: tuple[Formula, float]) -> tuple[bool, bool, bool, int, int]:
        """Past outputs, inputs, other terms as they came (pushes keep their order), a constant."""
        root = term[0][0]
        signal = root if root.kind in ("x", "y") else Node("")
        return root.kind == "1", not signal.kind, signal.kind == "x", signal.column, signal.n

    def with_coefficient(tree: Formula, coefficient: float) -> Formula:
        if tree[0].kind == "/" and tree[1].kind == "1":
            return (tree[0], *scaled(tree[1:], coefficient))
        return scaled(tree, coefficient)

    return sum_of([with_coefficient(*term) for term in sorted(terms, key=place)])

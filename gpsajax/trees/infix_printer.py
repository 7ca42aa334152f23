"""Write a formula as infix text with the user's names: `0.8*y[t-1] + u[t]`."""

import keyword
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from gpsajax.trees.formula import Formula, Node, fold, inline_constants
from gpsajax.trees.primitives import CONSTANTS, PRIMITIVES

CALL_NAMES = {"Z": "delay", "psh": "push"}
_SUM, _PRODUCT, _ATOM = range(3)


class _Text(NamedTuple):
    """The sign is held apart, so that a sum can show `a - b` for `a + -b`."""

    body: str
    binding: int
    is_negative: bool = False

    def alone(self) -> str:
        return f"-{self.body}" if self.is_negative else self.body

    def at_least(self, binding: int) -> str:
        return self.alone() if self.binding >= binding else f"({self.alone()})"


def quote(name: str) -> str:
    """A column's name as a formula spells it: bare if that is unambiguous, else in quotes."""
    # The parser is Python's, which normalises bare names.
    is_bare = name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    return name if is_bare and not keyword.iskeyword(name) else repr(name)


def to_infix(
    formula: Formula,
    inputs: Sequence[str] = ("x",),
    outputs: Sequence[str] = ("y",),
    *,
    digits: int | None = None,
    has_time: bool = True,
    constants: Sequence[float] = CONSTANTS,
) -> list[str]:
    """One expression for each output. Numbers are exact unless `digits` rounds them."""

    def number(value: float) -> str:
        return repr(float(value)).removesuffix(".0") if digits is None else f"{value:.{digits}g}"

    def write(_: int, node: Node, children: list[_Text]) -> _Text:
        size, is_negative = abs(node.gain), node.gain < 0
        if node.kind in ("1", "k"):
            return _Text(number(size), _ATOM, is_negative)
        if node.kind in ("x", "y"):
            name = quote((inputs if node.kind == "x" else outputs)[node.column])
            text = _Text(f"{name}[t-{node.n}]" if node.n else name + "[t]" * has_time, _ATOM)
        else:
            text = _operation(node, children)
        if number(node.gain) == "1":
            return text
        if text.binding == _SUM:
            text = _Text(f"({text.alone()})", _ATOM)
        body = text.body if number(size) == "1" else f"{number(size)}*{text.body}"
        return _Text(body, _PRODUCT, is_negative != text.is_negative)

    return [text.alone() for text in fold(inline_constants(formula, constants), write)]


def _operation(node: Node, children: list[_Text]) -> _Text:
    if node.kind == "stk":
        return _Text(f"stack({node.n})", _ATOM)
    if node.kind in ("*2", "/2", "+1", "-1"):
        return _operation(Node(node.kind[0]), [*children, _Text(node.kind[1], _ATOM)])
    if node.kind in ("+", "-"):
        left, right = children
        sign = "-" if (node.kind == "-") != right.is_negative else "+"
        body = right.body if right.binding > _SUM else f"({right.body})"
        return _Text(f"{left.alone()} {sign} {body}", _SUM)
    if node.kind in ("*", "/"):
        left, right = (child._replace(is_negative=False) for child in children)
        body = f"{left.at_least(_PRODUCT)}{node.kind}{right.at_least(_ATOM)}"
        return _Text(body, _PRODUCT, children[0].is_negative != children[1].is_negative)
    row = PRIMITIVES[node.kind]
    name = f"{row.name}{node.n}" if row.variants else CALL_NAMES.get(row.name, row.name)
    arguments = [*children[row.coefficients :], *children[: row.coefficients]]
    return _Text(f"{name}({', '.join(child.alone() for child in arguments)})", _ATOM)

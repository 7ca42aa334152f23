"""The 1997 paper's prefix notation, with gains in brackets: `([0.5] + ([2.0] X0 [-1.4] Y1))`.

`X3_1` is input 1, three samples ago; `X3` is input 0. Outputs are numbered in the same way.
"""

import re

from gpsajax.errors import FormulaError
from gpsajax.trees.formula import Formula, Node, check_length, fold, subtree_sizes, validate
from gpsajax.trees.primitives import PRIMITIVES

_TOKEN = re.compile(r"[()]|(?:\[(?P<gain>[^\[\]]*)\]\s*)?(?P<name>[^\s()\[\]]+)|\S")
_NUMBERED_KINDS = (
    "x",
    "y",
    "c",
    "stk",
    *(name for name, row in PRIMITIVES.items() if row.variants),
)
_NUMBERED = re.compile(f"({'|'.join(_NUMBERED_KINDS)})([0-9]{{1,9}})(?:_([0-9]{{1,9}}))?")


def to_paper(formula: Formula) -> str:
    """Write a formula in full precision, one line for each output."""

    def write(_: int, node: Node, children: list[str]) -> str:
        name = node.kind.upper() if len(node.kind) == 1 else node.kind
        if node.kind in _NUMBERED_KINDS:
            name += f"{node.n}_{node.column}" if node.column else str(node.n)
        head = f"[{float(node.gain)!r}] {name}"
        return f"({head} ({' '.join(children)}))" if children else head

    return "\n".join(fold(formula, write))


def parse_paper(text: str, outputs: int = 1) -> Formula:
    """Read the paper's notation. Case is free, and a missing gain is 1."""
    check_length(text)
    nodes: list[Node] = []
    opened: list[int] = []
    groups: set[tuple[int, int]] = set()
    for token in _TOKEN.finditer(text):
        if token["name"]:
            nodes.append(_node(token["name"], token["gain"]))
        elif token[0] == "(":
            opened.append(len(nodes))
        elif token[0] == ")" and opened:
            groups.add((opened.pop(), len(nodes)))
        else:
            raise FormulaError(f"Unexpected '{token[0]}' at character {token.start() + 1}.")
    if opened:
        raise FormulaError("A '(' is never closed. Add the missing ')'.")
    formula = validate(nodes, outputs)
    _check_groups(formula, groups)
    return formula


def _node(name: str, gain_text: str | None) -> Node:
    try:
        gain = 1.0 if gain_text is None else float(gain_text)
    except ValueError:
        raise FormulaError(f"The gain [{gain_text}] is not a number.") from None
    plain = {kind.lower(): kind for kind in PRIMITIVES if kind not in _NUMBERED_KINDS}
    if name.lower() in plain:
        return Node(plain[name.lower()], gain)
    if numbered := _NUMBERED.fullmatch(name.lower()):
        return Node(numbered[1], gain, int(numbered[2]), int(numbered[3] or 0))
    known = [*plain.values(), *(f"{kind}N" for kind in _NUMBERED_KINDS)]
    raise FormulaError(f"There is no node {name!r}. Use one of: {' '.join(known)}")


def _check_groups(formula: Formula, groups: set[tuple[int, int]]) -> None:
    """Arities alone fix the tree, so parentheses that disagree with them mark a slip."""
    sizes = subtree_sizes(formula)
    for start, end in sorted(groups):
        at = start
        while at < end:
            last, at = at, at + sizes[at]
        if at > end:
            raise FormulaError(
                f"A ')' closes before '{formula[last].kind}' (node {last + 1}) has all its "
                "arguments. Check the parentheses."
            )

"""One sample of a formula, worked out over any maths namespace: text, symbols or arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gpsajax.trees.formula import Formula, Node, fold, largest_n
from gpsajax.trees.primitives import PRIMITIVES, call


class Line(NamedTuple):
    """A delay line: the past of an input ("x"), an output ("y") or an inner state ("s")."""

    kind: str
    number: int


class Sample(NamedTuple):
    """The outputs, and for each line that is read, its length and the value that enters it."""

    outputs: list[Any]
    lengths: dict[Line, int]
    newest: dict[Line, Any]


def trace_sample(
    formula: Formula,
    m: Any,
    read: Callable[[Line, int], Any],
    number: Callable[[float], Any],
    keep: Callable[[Any], Any] = lambda value: value,
) -> Sample:
    """`read(line, lag)` gives a signal, and `number` a constant. `keep` may name a value."""
    pushes = sum(node.kind == "psh" for node in formula)
    lengths: dict[Line, int] = {}
    newest: dict[Line, Any] = {}
    # Pushes take the first state lines, in the order in which they happen.
    push_lines, other_lines = iter(range(pushes)), iter(range(pushes, 4 * len(formula)))

    def past(line: Line, lag: int) -> Any:
        if lag:
            lengths[line] = max(lengths.get(line, 0), lag)
        return read(line, lag)

    def visit(_: int, node: Node, children: list[Any]) -> Any:
        row = PRIMITIVES[node.kind]
        if node.kind in ("1", "k"):
            return number(node.gain)
        if node.kind == "stk" and not pushes:
            return number(0 * node.gain)
        if node.kind == "stk":
            ago, below = divmod(node.n, pushes)
            value = past(Line("s", pushes - 1 - below), ago + 1)
        elif node.kind in ("x", "y"):
            value = past(Line(node.kind, node.column), node.n)
        elif node.kind == "psh":
            value = newest[Line("s", next(push_lines))] = keep(children[0])
        else:
            lines = [Line("s", next(other_lines)) for _ in range(row.states)]
            is_operator = not row.name.isidentifier()
            operands = [c if is_operator else keep(c) for c in children[row.coefficients :]]
            held = [past(line, 1) for line in lines]
            value, states = call(row, m, operands, node.n, children[: row.coefficients], held)
            newest.update(zip(lines, map(keep, states), strict=True))
        value = value if node.gain == 1 else node.gain * value
        return keep(value) if children else value

    outputs = [keep(value) for value in fold(formula, visit)]
    for line in lengths:
        if line.kind != "s":
            newest[line] = outputs[line.number] if line.kind == "y" else read(line, 0)
    lines = sorted(lengths)
    return Sample(outputs, {k: lengths[k] for k in lines}, {k: newest[k] for k in lines})


def memory(formula: Formula) -> int:
    """The longest lag at which the formula reads a measured signal."""
    return largest_n(formula, "x", "y")

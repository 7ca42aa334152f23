"""The primitive table: the one definition of every node kind.

A row's arithmetic is a function over a maths namespace `m`, whose functions have NumPy's names.
Each back end and each export calls it with a namespace and values of its own, so it must not
branch on its arguments: use `m.where`.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from gpsajax.errors import FormulaError


class Primitive(NamedTuple):
    """One node kind.

    `apply` takes `m`, the operands, the node's N if it has variants, its coefficients and its
    states. It returns the result, or `(result, *new_states)` if it has states. States start at 0.
    Only a node with one operand can have variants, coefficients or states.

    `scaling` says which gains are redundant: a "sum"'s own gain does what its operands' can, and a
    "product"'s operands' gains do what its own can.
    """

    name: str
    operands: int = 0
    apply: Callable[..., Any] | None = None
    variants: range = range(0)
    coefficients: int = 0
    states: int = 0
    scaling: Literal["sum", "product", "other"] = "other"

    @property
    def arity(self) -> int:
        """The number of children: coefficient leaves first, then the operands."""
        return self.coefficients + self.operands


def _decide(m: Any, signal: Any, levels: Any) -> Any:
    """The nearest of the PAM levels 1 - N, 3 - N, .. N - 1."""
    place = m.floor((signal + levels) * 0.5)
    return m.minimum(m.maximum(place, 0.0), levels - 1) * 2 - (levels - 1)


def _lowpass(m: Any, signal: Any, rate: Any, level: Any) -> tuple[Any, Any]:
    level = level + rate * (signal - level)
    return level, level


def _biquad(
    m: Any, signal: Any, b1: Any, b2: Any, a1: Any, a2: Any, near: Any, far: Any
) -> tuple[Any, Any, Any]:
    """Transposed direct form II. The node's gain stands in for b0."""
    result = signal + near
    return result, b1 * signal - a1 * result + far, b2 * signal - a2 * result


TABLE = [
    Primitive("padding"),
    Primitive("1"),
    Primitive("c"),
    Primitive("x"),
    Primitive("y"),
    Primitive("stk"),
    Primitive("k"),  # A coefficient of its parent. Its value is its gain.
    Primitive("+", 2, lambda m, a, b: a + b, scaling="sum"),
    Primitive("-", 2, lambda m, a, b: a - b, scaling="sum"),
    Primitive("*", 2, lambda m, a, b: a * b, scaling="product"),
    Primitive("/", 2, lambda m, a, b: a / b, scaling="product"),
    Primitive("*2", 1, lambda m, a: a * 2, scaling="product"),
    Primitive("/2", 1, lambda m, a: a * 0.5, scaling="product"),
    Primitive("+1", 1, lambda m, a: a + 1),
    Primitive("-1", 1, lambda m, a: a - 1),
    Primitive("nl", 1, lambda m, a, n: m.tanh((n + 1) * 0.5 * a), variants=range(10)),
    Primitive("Z", 1, lambda m, a, held: (held, a), states=1, scaling="product"),
    Primitive(
        "psh", 1, lambda m, a, _: (a, a), states=1, scaling="product"
    ),  # `stk` reads this state's past.
    Primitive("tanh", 1, lambda m, a: m.tanh(a)),
    Primitive("sin", 1, lambda m, a: m.sin(a)),
    Primitive("cos", 1, lambda m, a: m.cos(a)),
    Primitive("exp", 1, lambda m, a: m.exp(a)),
    Primitive("log", 1, lambda m, a: m.log(a)),
    Primitive("sqrt", 1, lambda m, a: m.sqrt(a), scaling="product"),
    Primitive("abs", 1, lambda m, a: m.abs(a), scaling="product"),
    Primitive("square", 1, lambda m, a: a * a, scaling="product"),
    Primitive("sign", 1, lambda m, a: m.sign(a), scaling="product"),
    Primitive("min", 2, lambda m, a, b: m.minimum(a, b), scaling="sum"),
    Primitive("max", 2, lambda m, a, b: m.maximum(a, b), scaling="sum"),
    Primitive("decide", 1, _decide, variants=range(2, 17), scaling="product"),
    Primitive("lowpass", 1, _lowpass, coefficients=1, states=1, scaling="product"),
    Primitive("biquad", 1, _biquad, coefficients=4, states=2, scaling="product"),
]


class _Rows(dict[str, Primitive]):
    def __missing__(self, name: str) -> Primitive:
        raise FormulaError(
            f"There is no node {name!r}. If it is an operator of your own, define it first with "
            "gpsajax.define_operator."
        )


PRIMITIVES = _Rows((row.name, row) for row in TABLE[1:])
OPCODES = {row.name: opcode for opcode, row in enumerate(TABLE)}
FUNCTIONS = [row.name for row in TABLE if row.operands]
BUILT_IN = frozenset(OPCODES)
PAPER_FUNCTIONS = ("+", "-", "*", "/", "*2", "/2", "+1", "-1", "nl", "Z", "psh")
CONSTANTS = (-1.0, 0.1, 0.2, 0.5, 2.0, 5.0, 10.0)


def set_row(row: Primitive) -> None:
    """Add a function to the table, or replace the one of that name."""
    if row.name not in OPCODES:
        OPCODES[row.name] = len(TABLE)
        TABLE.append(row)
        FUNCTIONS.append(row.name)
    TABLE[OPCODES[row.name]] = PRIMITIVES[row.name] = row


def call(
    row: Primitive, m: Any, operands: list[Any], n: Any, coefficients: list[Any], states: list[Any]
) -> tuple[Any, list[Any]]:
    """Apply a function's row. Returns its result and its new states."""
    assert row.apply is not None
    result = row.apply(m, *operands, *([n] if row.variants else []), *coefficients, *states)
    return (result[0], list(result[1:])) if row.states else (result, [])

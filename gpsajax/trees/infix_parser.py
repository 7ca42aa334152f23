"""Read infix text with the user's names. Python's parser reads it; nothing is ever run."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpsajax.errors import FormulaError
from gpsajax.trees.formula import MAX_NODES, Formula, Node, check_length, scaled, validate
from gpsajax.trees.infix_printer import CALL_NAMES, quote
from gpsajax.trees.primitives import FUNCTIONS, PRIMITIVES

MAX_POWER = 16

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_QUOTED_OR_CARET = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\^""")


def function_nodes() -> dict[str, Node]:
    """The functions, by the names with which a formula calls them."""
    return {
        f"{name}{n}" if PRIMITIVES[name].variants else CALL_NAMES.get(name, name): Node(name, n=n)
        for name in FUNCTIONS
        if name.isidentifier()
        for n in PRIMITIVES[name].variants or [0]
    }


def parse_infix(
    text: str, inputs: Sequence[str] = ("x",), outputs: Sequence[str] = ("y",)
) -> Formula:
    """Read one expression, or `name[t] = expression` for each output, split by lines or `;`.

    A number that multiplies something becomes its gain, and is no node. So does a minus sign.
    An equation for a name that is no column defines an inner signal, for the lines after it.
    """
    check_length(text)
    source = _QUOTED_OR_CARET.sub(lambda match: match[1] or "**", text)
    source = "\n".join(line.strip() for line in source.split("\n"))
    reader = _Reader(list(inputs), list(outputs))
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(source).body
        trees = [reader.tree(expression) for expression in reader.in_output_order(statements)]
    except FormulaError:
        raise
    except SyntaxError as error:
        raise FormulaError(
            f"The formula cannot be read at character {error.offset}: {error.msg}. "
            'Write it like 0.8*y[t-1] + tanh("flow rate"[t]).'
        ) from None
    except (RecursionError, MemoryError):
        raise FormulaError("The formula is nested too deeply. Simplify it.") from None
    except (ValueError, OverflowError) as error:
        raise FormulaError(f"The formula cannot be read: {error}.") from None
    return validate([node for tree in trees for node in tree], len(outputs))


def _is_number(tree: Formula) -> bool:
    return len(tree) == 1 and tree[0].kind == "1"


@dataclass
class _Reader:
    inputs: list[str]
    outputs: list[str]
    inner: dict[str, Formula] = field(default_factory=dict)
    functions: dict[str, Node] = field(default_factory=function_nodes)

    def in_output_order(self, statements: list[ast.stmt]) -> list[ast.expr]:
        found: list[tuple[int, ast.expr]] = []
        for statement in statements:
            match statement:
                case ast.Expr(value):
                    found.append((len(found), value))
                case ast.Assign([target], value):
                    name, lag = _name_and_lag(target)
                    if lag or name in self.inputs or name in self.inner:
                        raise FormulaError("Only an output at time t can stand left of '='.")
                    if name in self.outputs:
                        found.append((self.outputs.index(name), value))
                    elif statement is statements[-1]:
                        raise self.unknown(name)
                    else:
                        self.inner[name] = self.tree(value)
                case _:
                    raise FormulaError("A formula is an expression, or `name[t] = expression`.")
        if sorted(column for column, _ in found) != [*range(len(self.outputs))]:
            raise FormulaError(f"Give one expression for each of: {', '.join(self.outputs)}.")
        return [value for _, value in sorted(found, key=lambda pair: pair[0])]

    def tree(self, expression: ast.expr) -> Formula:
        tree: Formula
        match expression:
            case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
                tree = (Node("1", float(value)),)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                tree = scaled(self.tree(operand), -1.0 if isinstance(sign, ast.USub) else 1.0)
            case ast.BinOp(base, ast.Pow(), exponent):
                tree = _power(self.tree(base), self.tree(exponent))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                tree = _arithmetic(_OPERATORS[type(operator)], self.tree(left), self.tree(right))
            case ast.Call(ast.Name("stack"), [ast.Constant(int(entry))], []):
                tree = (Node("stk", n=entry),)
            case ast.Call(ast.Name(name), arguments, []):
                tree = self.call(name, [self.tree(argument) for argument in arguments])
            case _:
                tree = self.signal(*_name_and_lag(expression))
        if len(tree) > MAX_NODES:
            raise FormulaError(f"The formula has more nodes than the limit, {MAX_NODES}.")
        return tree

    def signal(self, name: str, lag: int) -> Formula:
        if name in self.inner:
            return (*[Node("Z")] * min(lag, MAX_NODES), *self.inner[name])
        for kind, names in (("y", self.outputs), ("x", self.inputs)):
            if name in names:
                return (Node(kind, n=lag, column=names.index(name)),)
        raise self.unknown(name)

    def unknown(self, name: str) -> FormulaError:
        known = ", ".join(map(quote, [*self.inputs, *self.outputs]))
        return FormulaError(f"There is no column {name!r}. The columns are: {known}.")

    def call(self, name: str, arguments: list[Formula]) -> Formula:
        if name not in self.functions:
            known = dict.fromkeys(re.sub(r"\d+$", "N", call) for call in [*self.functions, "stack"])
            raise FormulaError(
                f"There is no function {name}() with these arguments. Use: {' '.join(known)}"
            )
        row = PRIMITIVES[self.functions[name].kind]
        if len(arguments) != row.arity:
            raise FormulaError(f"{name}() takes {row.arity} argument(s), not {len(arguments)}.")
        operands, numbers = arguments[: row.operands], arguments[row.operands :]
        if not all(map(_is_number, numbers)):
            raise FormulaError(f"The last {len(numbers)} argument(s) of {name}() must be numbers.")
        leaves = [Node("k", number[0].gain) for number in numbers]
        return (self.functions[name], *leaves, *(node for operand in operands for node in operand))


def _name_and_lag(expression: ast.expr) -> tuple[str, int]:
    match expression:
        case ast.Subscript(column, ast.Name("t")):
            lag = 0
        case ast.Subscript(column, ast.BinOp(ast.Name("t"), ast.Sub(), ast.Constant(int(lag)))):
            pass
        case ast.Subscript():
            raise FormulaError(
                f"In {ast.unparse(expression)}, the time must be [t] or [t-N], with a whole N."
            )
        case _:
            column, lag = expression, 0
    match column:
        case ast.Name(name) | ast.Constant(str(name)):
            return name, int(lag)
    raise FormulaError(
        f"A formula cannot hold {ast.unparse(expression)}. "
        "Use numbers, columns, + - * / ** and functions."
    )


def _arithmetic(kind: str, left: Formula, right: Formula) -> Formula:
    if kind == "-":
        return (Node("+"), *left, *scaled(right, -1.0))
    if kind == "*" and _is_number(left):
        return scaled(right, left[0].gain)
    if kind == "*" and _is_number(right):
        return scaled(left, right[0].gain)
    if kind == "/" and _is_number(right) and right[0].gain:
        return (left[0]._replace(gain=left[0].gain / right[0].gain), *left[1:])
    return (Node(kind), *left, *right)


def _power(base: Formula, exponent: Formula) -> Formula:
    power = exponent[0].gain
    if not _is_number(exponent) or power not in (0.5, *range(1, MAX_POWER + 1)):
        raise FormulaError(f"A power must be 0.5 or a whole number from 1 to {MAX_POWER}.")
    if power == 0.5:
        return (Node("sqrt"), *base)
    if power == 1:
        return base
    even = (Node("square"), *_power(base, (Node("1", power // 2),)))
    if power % 2 and any(node.kind == "psh" for node in base):
        raise FormulaError("An odd power would repeat push(); write the product out instead.")
    return (Node("*"), *even, *base) if power % 2 else even

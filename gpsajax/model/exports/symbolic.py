"""A model's difference equations in SymPy."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import sympy

from gpsajax.model.description import Description
from gpsajax.model.sample import Line, trace_sample
from gpsajax.trees.states import difference_equations

# Left to evaluate, SymPy tries to prove which argument is the larger, which can take minutes.
_MATHS = SimpleNamespace(
    **{name: getattr(sympy, name) for name in ("sqrt", "tanh", "exp", "log", "sin", "cos")},
    floor=partial(sympy.floor, evaluate=False),
    sign=partial(sympy.sign, evaluate=False),
    abs=partial(sympy.Abs, evaluate=False),
    minimum=partial(sympy.Min, evaluate=False),
    maximum=partial(sympy.Max, evaluate=False),
    where=lambda condition, yes, no: sympy.Piecewise((yes, condition), (no, True)),
)

Signal = Callable[[str, int], Any]  # From a name and a lag.


def equations_over(model: Description, signal: Signal) -> list[tuple[Any, Any]]:
    """The two sides of each state's equation, and then of each result's."""
    signals, results = model.signals, model.results
    unfolded = difference_equations(model.formula, len(signals))
    states = unfolded.names([*signals, *results])
    names = {"x": [*signals, *states], "y": results}

    def read(line: Line, lag: int) -> Any:
        return signal(names[line.kind][line.number], lag)

    nodes = tuple(node for tree in (*unfolded.outputs, *unfolded.states) for node in tree)
    # A sum stays whole under its gain, as in the formula.
    with sympy.core.parameters.distribute(False):
        values = trace_sample(nodes, _MATHS, read, sympy.Float).outputs
    sides = [(signal(name, 0), v) for name, v in zip([*results, *states], values, strict=True)]
    return sides[len(results) :] + sides[: len(results)]


def sympy_equations(model: Description) -> list[Any]:
    """A signal in time is a function of `t`, and a table's column a symbol."""

    def signal(name: str, lag: int) -> Any:
        if model.has_time:
            return sympy.Function(name)(sympy.Symbol("t") - lag)
        return sympy.Symbol(name)

    return [sympy.Eq(*sides, evaluate=False) for sides in equations_over(model, signal)]


def source(model: Description, name: str) -> str:
    """A Python script that builds the list `equations`."""
    variables: dict[str, str] = {}

    def signal(column: str, lag: int) -> Any:
        variable = variables.setdefault(column, f"v{len(variables)}")
        time = f"(t - {lag})" if lag else "(t)"
        return sympy.Symbol(variable + time * model.has_time)

    printer = _ExactPrinter()
    equations = [
        f"    Eq({printer.doprint(left)}, {printer.doprint(right)}, evaluate=False),"
        for left, right in equations_over(model, signal)
    ]
    kind = "Function" if model.has_time else "Symbol"
    lines = ["from sympy import *", "", *["t = Symbol('t')"] * model.has_time]
    lines += [f"{variable} = {kind}({str(column)!a})" for column, variable in variables.items()]
    return "\n".join([*lines, "", "equations = [", *equations, "]", ""])


class _ExactPrinter(sympy.StrPrinter):
    def _print_Float(self, number: Any) -> str:
        return repr(float(number))

    def _print_Max(self, node: Any) -> str:
        return f"{type(node).__name__}({self.stringify(node.args, ', ')}, evaluate=False)"

    _print_Min = _print_Max

"""Translate a user's JAX function of numbers into a function over a maths namespace.

The function is traced once. Its few steps can then be replayed by every back end and export.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from gpsajax.errors import OptionError

# A truth value is a function that picks one of two numbers, since that is all a namespace offers.
Picker = Callable[[Any, Any], Any]

_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_ARITHMETIC |= {"div": operator.truediv}
_FAR = 3e38  # Stands for infinity, which the exports cannot all spell.
_NAMESAKES = ("abs", "sqrt", "tanh", "exp", "log", "sin", "cos", "floor", "sign")
_UNCHANGED = ("copy", "copy_p", "broadcast_in_dim", "reduce_sum", "squeeze", "stop_gradient")


def _comparing(holds: Callable[[Any, Any], Any]) -> Callable[..., Picker]:
    return lambda m, a, b: lambda yes, no: m.where(holds(a, b), yes, no)


def _equal(m: Any, a: Any, b: Any) -> Picker:
    return lambda yes, no: m.where(a <= b, m.where(a >= b, yes, no), no)


def _namesake(name: str) -> Callable[..., Any]:
    return lambda m, a: getattr(m, name)(a)


_STEPS: dict[str, Callable[..., Any]] = {
    **{name: _namesake(name) for name in _NAMESAKES},
    **{name: _comparing(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "neg": lambda m, a: -a,
    "square": lambda m, a: a * a,
    "min": lambda m, a, b: m.minimum(a, b),
    "max": lambda m, a, b: m.maximum(a, b),
    "clamp": lambda m, low, a, high: m.minimum(m.maximum(a, low), high),
    "ceil": lambda m, a: -m.floor(-a),
    "rsqrt": lambda m, a: 1 / m.sqrt(a),
    "tan": lambda m, a: m.sin(a) / m.cos(a),
    "sinh": lambda m, a: (m.exp(a) - m.exp(-a)) * 0.5,
    "cosh": lambda m, a: (m.exp(a) + m.exp(-a)) * 0.5,
    "asinh": lambda m, a: m.sign(a) * m.log(m.abs(a) + m.sqrt(a * a + 1)),
    "log1p": lambda m, a: m.log(1 + a),
    "expm1": lambda m, a: m.exp(a) - 1,
    "logistic": lambda m, a: 1 / (1 + m.exp(-a)),
    "pow": lambda m, a, b: m.exp(b * m.log(a)),
    "eq": _equal,
    "ne": lambda m, a, b: lambda yes, no: _equal(m, a, b)(no, yes),
    "not": lambda m, p: lambda yes, no: p(no, yes),
    "and": lambda m, p, q: lambda yes, no: p(q(yes, no), no),
    "or": lambda m, p, q: lambda yes, no: p(yes, q(yes, no)),
    "select_n": lambda m, p, no, yes: p(yes, no),
}


@dataclass(frozen=True)
class Translation:
    """Each step makes a value: a number, or an operation on earlier ones, by their places.

    The arguments are the first values.
    """

    steps: tuple[float | tuple[str, tuple[int, ...]], ...]
    result: int

    def __call__(self, m: Any, *arguments: Any) -> Any:
        """Replay the steps."""
        values = list(arguments)

        def typed(value: Any) -> Any:
            """A namespace's functions cannot tell the type of a bare number."""
            return arguments[0] * 0 + value if type(value) is float else value

        for step in self.steps:
            if isinstance(step, float):
                values.append(step)
                continue
            name, operands = step[0], [values[place] for place in step[1]]
            if name in _ARITHMETIC:
                values.append(_ARITHMETIC[name](*operands))
            else:
                values.append(_STEPS[name](m, *map(typed, operands)))
        return typed(values[self.result])


def translate(function: Callable[..., Any], arguments: int) -> Translation:
    """Raise `OptionError` unless the function is made of steps that every namespace has."""
    import jax

    name = getattr(function, "__name__", "The function")
    try:
        with jax.enable_x64():
            traced = jax.make_jaxpr(function)(*[jax.numpy.float64(1)] * arguments)
    except (TypeError, ValueError, IndexError) as error:
        raise OptionError(
            f"{name} must be a JAX function of {arguments} number(s), written with jax.numpy and "
            f"with no `if` on them. Tracing it gave: {str(error).splitlines()[0]}"
        ) from None
    if [(value.shape, value.dtype.kind) for value in traced.out_avals] != [((), "f")]:
        raise OptionError(f"{name} must return one real number for one sample.")
    writer = _Writer(name, arguments)
    result = writer.follow(traced, list(range(arguments)))[0]
    return Translation(tuple(writer.steps), result)


class _Writer:
    def __init__(self, name: str, arguments: int) -> None:
        self._name, self._arguments = name, arguments
        self.steps: list[Any] = []

    def follow(self, traced: Any, arguments: list[int]) -> list[int]:
        """Append the steps of a closed jaxpr, and return the places of its results."""
        jaxpr = traced.jaxpr
        places = dict(zip(jaxpr.invars, arguments, strict=True))
        places |= zip(jaxpr.constvars, map(self._number, traced.consts), strict=True)

        def place(atom: Any) -> int:
            return self._number(atom.val) if hasattr(atom, "val") else places[atom]

        for equation in jaxpr.eqns:
            results = self._equation(equation, [place(atom) for atom in equation.invars])
            places |= zip(equation.outvars, results, strict=True)
        return [place(atom) for atom in jaxpr.outvars]

    def _equation(self, equation: Any, operands: list[int]) -> list[int]:
        name, settings = equation.primitive.name, equation.params
        if any(result.aval.shape for result in equation.outvars):
            raise self._refusal("an array")
        if name in ("jit", "pjit", "custom_jvp_call", "custom_vjp_call"):
            return self.follow(settings.get("jaxpr") or settings["call_jaxpr"], operands)
        if name == "convert_element_type":
            before, after = equation.invars[0].aval.dtype.kind, settings["new_dtype"].kind
            if before == "b" != after:
                return [self._add("select_n", operands[0], self._number(0), self._number(1))]
            if after not in ("f", before):
                raise self._refusal("a whole number")
        if name in (*_UNCHANGED, "convert_element_type"):
            return operands
        if name == "integer_pow":
            return [self._power(operands[0], settings["y"])]
        if name == "pow" and (exponent := self._known(operands[1])) in range(-16, 17):
            return [self._power(operands[0], int(exponent))]
        if name not in (*_STEPS, *_ARITHMETIC):
            raise self._refusal(name)
        return [self._add(name, *operands)]

    def _power(self, base: int, exponent: int) -> int:
        factors = [base] * abs(exponent) or [self._number(1)]
        power = reduce(lambda a, b: self._add("mul", a, b), factors)
        return self._add("div", self._number(1), power) if exponent < 0 else power

    def _known(self, place: int) -> Any:
        return self.steps[place - self._arguments] if place >= self._arguments else None

    def _number(self, value: Any) -> int:
        if getattr(value, "shape", ()) or math.isnan(value):
            raise self._refusal("an array or NaN")
        self.steps.append(math.copysign(_FAR, value) if math.isinf(value) else float(value))
        return self._arguments + len(self.steps) - 1

    def _add(self, name: str, *operands: int) -> int:
        self.steps.append((name, operands))
        return self._arguments + len(self.steps) - 1

    def _refusal(self, what: str) -> OptionError:
        return OptionError(
            f"{self._name} uses {what}, which the back ends lack. Write it with arithmetic, "
            f"powers, comparisons, where, minimum, maximum and: {' '.join(_NAMESAKES)}."
        )

"""A maths namespace whose values are source code, for writing a formula in another language."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpsajax.model.sample import Line, trace_sample
from gpsajax.trees.formula import Formula


def _operator(sign: str, *, is_reflected: bool = False) -> Callable[["Code", Any], "Code"]:
    def method(self: "Code", other: Any) -> "Code":
        a, b = (other, self) if is_reflected else (self, other)
        return Code(f"({_spell(a)} {sign} {_spell(b)})")

    return method


@dataclass(frozen=True)
class Code:
    """An expression. Only numbers and our own names go into it, never a user's text."""

    text: str

    __add__, __radd__ = _operator("+"), _operator("+", is_reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", is_reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", is_reflected=True)
    __lt__, __le__, __gt__, __ge__ = (
        _operator("<"),
        _operator("<="),
        _operator(">"),
        _operator(">="),
    )

    def __neg__(self) -> "Code":
        return Code(f"(- {self.text})")


def _spell(value: Any) -> str:
    return value.text if isinstance(value, Code) else repr(float(value))


class Dialect(NamedTuple):
    """How a language spells things. Each is a format string.

    `call` takes a function's name and its arguments, unless `functions` has a form for it.
    """

    call: str
    functions: Mapping[str, str]
    number: str = "{}"


# NumPy's floats, because Python's raise where they should overflow.
NUMPY = Dialect("np.{}({})", {"where": "({1} if {0} else {2})"}, "np.float64({})")


class Namespace:
    """Its functions write calls in a dialect."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def __getattr__(self, name: str) -> Callable[..., Code]:
        def function(*arguments: Any) -> Code:
            texts = [_spell(argument) for argument in arguments]
            if form := self._dialect.functions.get(name):
                return Code(form.format(*texts))
            return Code(self._dialect.call.format(name, ", ".join(texts)))

        return function


class Listing(NamedTuple):
    """One sample as straight-line code, over a flat state vector.

    A line of length n that starts at k holds its values of 1 to n samples ago in k to k + n - 1.
    """

    assignments: list[tuple[str, str]]
    outputs: list[str]
    lines: dict[Line, range]
    newest: dict[Line, str]

    @property
    def state_size(self) -> int:
        """The length of the state vector."""
        return sum(map(len, self.lines.values()))

    @property
    def fed_places(self) -> dict[int, int]:
        """For each output whose past is read, where the state holds its last value."""
        return {line.number: span[0] for line, span in self.lines.items() if line.kind == "y"}


def line_lengths(formula: Formula) -> dict[Line, int]:
    """How far back the formula reads each of its delay lines."""

    def blank(*_: Any) -> Code:
        return Code("")

    return trace_sample(formula, Namespace(NUMPY), blank, blank, blank).lengths


def listing(
    formula: Formula, dialect: Dialect, state: Callable[[int], str], input_: Callable[[int], str]
) -> Listing:
    """Write a formula, given the spellings of a state's entry and of an input."""
    m = Namespace(dialect)

    def number(value: float) -> Code:
        return Code(dialect.number.format(_spell(value)))

    lines, start = {}, 0
    for line, length in line_lengths(formula).items():
        lines[line], start = range(start, start + length), start + length

    def read(line: Line, lag: int) -> Code:
        return Code(state(lines[line][lag - 1]) if lag else input_(line.number))

    names: dict[str, str] = {}

    def keep(value: Code) -> Code:
        if value.text.isidentifier():
            return value
        return Code(names.setdefault(value.text, f"v{len(names)}"))

    sample = trace_sample(formula, m, read, number, keep)
    return Listing(
        [(name, text) for text, name in names.items()],
        [value.text for value in sample.outputs],
        lines,
        {line: value.text for line, value in sample.newest.items()},
    )

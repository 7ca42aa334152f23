"""A finished formula, with its names and what the search found beside it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np

from gpsajax.errors import DataError, FormulaError, OptionError
from gpsajax.model import prediction, scoring
from gpsajax.model.records import Entry, Link, Provenance
from gpsajax.model.sample import memory
from gpsajax.model.stream import Stream
from gpsajax.signals import alphabets, categories
from gpsajax.signals.columns import Indicator
from gpsajax.signals.dataset import Label, result_names
from gpsajax.trees.formula import MAX_LAG, Formula, inline_constants, validate
from gpsajax.trees.infix_parser import parse_infix
from gpsajax.trees.infix_printer import quote, to_infix
from gpsajax.trees.paper_notation import parse_paper
from gpsajax.trees.primitives import CONSTANTS, PRIMITIVES
from gpsajax.trees.states import named_filters

Task = Literal["identify", "equalise", "regress", "classify"]


@dataclass(frozen=True)
class Model:
    """One tree for each of the `results`, which read the `signals`, in the user's units.

    An equaliser's formula gives the PAM level of the symbol sent `delay` rows earlier, and the
    levels stand for the entries of `alphabet`. `warmup` is the default for `predict` and `score`.
    """

    task: Task
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    formula: Formula
    warmup: int = 0
    delay: int = 0
    alphabet: tuple[float, ...] = ()
    front: tuple[Entry, ...] = ()
    baseline: Entry | None = None  # The best linear formula.
    held_out: str = ""  # Where the entries' held-out errors come from.
    provenance: Provenance | None = None
    metric: str = ""  # What the entries' errors are.
    indicators: tuple[Indicator, ...] = ()
    classes: tuple[Label, ...] = ()
    sample_time: float | None = None
    link: Link | None = None

    def __post_init__(self) -> None:
        self._check_names()
        signals, results = len(self.signals), len(self.results)
        for formula in (self.formula, *(e.formula for e in (*self.front, self.baseline) if e)):
            for node in validate(formula, results):
                if node.kind == "c" or (node.kind == "x" and node.column >= signals):
                    raise FormulaError(
                        "The formula reads an input or a constant that the model lacks."
                    )
            if not self.has_time and has_memory(formula):
                raise FormulaError("A table has no time, so its formula has no lags or filters.")
        if self.warmup < 0 or not 0 <= self.delay <= MAX_LAG * (self.task == "equalise"):
            raise OptionError(
                f"The warm-up cannot be negative, and only an equaliser has a delay, to {MAX_LAG}."
            )
        if self.sample_time is not None and not 0 < self.sample_time < math.inf:
            raise OptionError(f"The sample time must be above 0, not {self.sample_time}.")
        if (self.task == "equalise" or self.alphabet) and (
            self.task != "equalise"
            or alphabets.alphabet_of(np.array(self.alphabet)) != self.alphabet
        ):
            raise DataError("An equaliser alone has an alphabet, of distinct numbers that rise.")

    def _check_names(self) -> None:
        for names in ([*self.inputs, *self.outputs], [*self.signals, *self.outputs]):
            if not self.outputs or len(set(names)) < len(names):
                raise DataError(
                    f"A model needs an output, and a name of its own for each of {names}."
                )
        if not {indicator.input for indicator in self.indicators} <= set(self.inputs):
            raise DataError("An indicator names an input that the model lacks.")
        is_classifier = len(set(self.classes)) == len(self.classes) > 1 == len(self.outputs)
        if not is_classifier if self.task == "classify" else self.classes:
            raise DataError("A classifier alone has classes: two or more, of one output.")

    @classmethod
    def from_text(
        cls,
        text: str,
        inputs: Sequence[str] = ("x",),
        outputs: Sequence[str] = ("y",),
        task: Literal["identify", "regress"] = "identify",
    ) -> "Model":
        """A model from infix text, or from the paper's notation if it starts with a gain."""
        if text.lstrip("( \t\n").startswith("["):
            formula = inline_constants(parse_paper(text, len(outputs)), CONSTANTS)
        else:
            formula = parse_infix(text, inputs, outputs)
        return cls(task, tuple(inputs), tuple(outputs), formula, memory(formula))

    @property
    def nodes(self) -> int:
        """The formula's size. Gains are not nodes."""
        return len(self.formula)

    @property
    def has_time(self) -> bool:
        """Whether its rows are samples in order, and not those of a table."""
        return self.task in ("identify", "equalise")

    @property
    def signals(self) -> list[str]:
        """What the formula reads: the inputs that are numbers, then the indicators."""
        return categories.signal_names(self.inputs, self.indicators)

    @property
    def results(self) -> list[str]:
        """What its trees give: the outputs, or the log-odds of the classes."""
        return result_names(self.outputs, self.classes)

    def expressions(self, digits: int | None = None) -> list[str]:
        """One whole expression for each result; exact, unless `digits` rounds the numbers."""
        return to_infix(
            self.formula, self.signals, self.results, digits=digits, has_time=self.has_time
        )

    def equations(self, digits: int | None = None) -> list[str]:
        """`name[t] = ...` for each filter's state, and then for each result."""
        signals, results = self.signals, self.results
        unfolded = named_filters(self.formula, len(signals))
        states = unfolded.names([*signals, *results])
        nodes = tuple(node for tree in (*unfolded.states, *unfolded.outputs) for node in tree)
        texts = to_infix(nodes, [*signals, *states], results, digits=digits, has_time=self.has_time)
        return [
            f"{quote(name)}{'[t]' * self.has_time} = {text}"
            for name, text in zip([*states, *results], texts, strict=True)
        ]

    def __str__(self) -> str:
        return "\n".join(self.equations())

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str:
        return f"$$\n{self.to_latex()}$$"

    def with_formula(self, formula: Formula) -> "Model":
        """The same model with another formula."""
        return dataclasses.replace(self, formula=formula)

    def pick(self, nodes: int) -> "Model":
        """The same model with the entry of its front that has this size."""
        formulas = {len(f): f for f in (*(entry.formula for entry in self.front), self.formula)}
        if nodes not in formulas:
            raise OptionError(f"No entry has {nodes} nodes. The sizes are {sorted(formulas)}.")
        return self.with_formula(formulas[nodes])

    def predict(
        self,
        inputs: Any,
        measured: Any = None,
        *,
        warmup: int | None = None,
        horizon: int | None = None,
    ) -> np.ndarray:
        """One row `[outputs]` for each row of `inputs`, which for a model with none is a count.

        A dynamic model copies the first `warmup` measured outputs and then runs free; with none it
        starts at rest. With a `horizon` K, it predicts K steps ahead of the measured outputs.
        An equaliser gives its decisions, in the rows of their symbols, and reads no measured one.
        A classifier gives labels.
        """
        return prediction.predict(self, inputs, measured, warmup, horizon)

    def values(self, inputs: Any) -> np.ndarray:
        """The formula's own values from rest, before any decision: `[rows, results]`."""
        return prediction.values(self, inputs)

    def probabilities(self, inputs: Any) -> np.ndarray:
        """A classifier's `[rows, classes]`."""
        return prediction.probabilities(self, inputs)

    def stream(self, past_outputs: Any = None, past_inputs: Any = None) -> Stream:
        """A run that takes its samples in pieces. It starts at rest, or after the given past."""
        return Stream(self, past_outputs, past_inputs)

    def score(
        self,
        inputs: Any,
        measured: Any,
        *,
        warmup: int | None = None,
        horizon: int | None = None,
        weights: Any = None,
    ) -> dict[str, Any]:
        """The figures of `predict` on the rows after the warm-up, pooled over lists of recordings.

        An equaliser's last `delay` rows are left out too, since their samples are yet to come.
        """
        return scoring.score(self, inputs, measured, weights, warmup, horizon)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, replacing an older one only when the new one is whole."""
        from gpsajax.model.file import save

        save(self, path)

    def export(self, to: str, name: str = "model") -> str:
        """The text for c, python, matlab, sympy, latex or dot. `name` names a function in code."""
        from gpsajax.model.exports import export

        return export(self, to, name)

    def to_latex(self, digits: int = 5) -> str:
        """The difference equations, rounded."""
        from gpsajax.model.exports.latex import latex_source

        return latex_source(self, digits)

    def to_sympy(self) -> Any:
        """The result's SymPy expression, or a list for several. See `to_sympy_equations`."""
        expressions = [each.rhs for each in self.to_sympy_equations()[-len(self.results) :]]
        return expressions[0] if len(expressions) == 1 else expressions

    def to_sympy_equations(self) -> list[Any]:
        """A difference equation for each inner state, s1(t) and so on, and then for each result."""
        from gpsajax.model.exports.symbolic import sympy_equations

        return sympy_equations(self)

    def to_jax(self, *, decides: bool = True) -> Callable[..., Any]:
        """`f(inputs, measured=None)`, as `predict` but in JAX. Without `decides`, as `values`."""
        from gpsajax.model.exports.jax_function import jax_function

        return jax_function(self, decides=decides)

    def linearise(
        self, inputs: Any = 0.0, outputs: Any = None, sample_time: float | None = None
    ) -> Any:
        """A `scipy.signal.dlti` for small changes about constant inputs and outputs.

        With no `outputs`, they are those at which the model comes to rest.
        """
        from gpsajax.model.linearisation import linearise

        return linearise(self, inputs, outputs, sample_time)

    def plot(
        self, kind: str = "overview", inputs: Any = None, measured: Any = None, **options: Any
    ) -> Any:
        """A Matplotlib figure. `options` are the `warmup` and the `horizon` of `predict`."""
        from gpsajax.model.plots import figure_of

        return figure_of(self, kind, inputs, measured, **options)


def has_memory(formula: Formula) -> bool:
    """Whether it reads anything but the present inputs."""
    is_stateful = any(PRIMITIVES[node.kind].states or node.kind == "stk" for node in formula)
    return is_stateful or memory(formula) > 0

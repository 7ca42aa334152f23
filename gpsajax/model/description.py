"""A model as plain data: all that predicting, the exports, the plots and the file are given."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from gpsajax.errors import DataError, FormulaError, OptionError
from gpsajax.model.records import Entry, Link, Provenance
from gpsajax.model.sample import memory
from gpsajax.signals import alphabets, categories
from gpsajax.signals.columns import Indicator
from gpsajax.signals.dataset import Label, result_names
from gpsajax.trees.formula import MAX_LAG, Formula, inline_constants, validate
from gpsajax.trees.infix_parser import parse_infix
from gpsajax.trees.infix_printer import quote, to_infix
from gpsajax.trees.paper_notation import parse_paper
from gpsajax.trees.primitives import CONSTANTS, PRIMITIVES
from gpsajax.trees.states import named_filters

Kind = Literal["identify", "equalise", "regress", "classify"]  # Named after a task that makes it.


@dataclass(frozen=True)
class Description:
    """See `Model`."""

    task: Kind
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
    ) -> Self:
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

    def with_formula(self, formula: Formula) -> Self:
        """The same model with another formula."""
        return dataclasses.replace(self, formula=formula)

    def pick(self, nodes: int) -> Self:
        """The same model with the entry of its front that has this size."""
        formulas = {len(f): f for f in (*(entry.formula for entry in self.front), self.formula)}
        if nodes not in formulas:
            raise OptionError(f"No entry has {nodes} nodes. The sizes are {sorted(formulas)}.")
        return self.with_formula(formulas[nodes])


def has_memory(formula: Formula) -> bool:
    """Whether it reads anything but the present inputs."""
    is_stateful = any(PRIMITIVES[node.kind].states or node.kind == "stk" for node in formula)
    return is_stateful or memory(formula) > 0

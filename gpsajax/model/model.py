"""A finished formula, with its names and what the search found beside it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpsajax.errors import DataError, FormulaError, OptionError
from gpsajax.model.sample import memory
from gpsajax.model.simulation import simulate
from gpsajax.signals import alphabets, metrics
from gpsajax.trees.formula import MAX_LAG, Formula, inline_constants, validate
from gpsajax.trees.infix_parser import parse_infix
from gpsajax.trees.infix_printer import quote, to_infix
from gpsajax.trees.paper_notation import parse_paper
from gpsajax.trees.primitives import CONSTANTS

Task = Literal["identify", "equalise", "regress"]


@dataclass(frozen=True)
class Entry:
    """A formula with its errors: RMSEs, or an equaliser's symbol error rates.

    With several outputs, each one's error is relative to its size. None is unknown or diverged.
    """

    formula: Formula
    training_error: float | None
    held_out_error: float | None = None


@dataclass(frozen=True)
class Provenance:
    """How the search went."""

    seed: int
    generations: int
    evaluations: int
    seconds: float
    stopped_by: str
    backend: str
    version: str


@dataclass(frozen=True)
class Model:
    """One tree for each output, in the user's units.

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

    def __post_init__(self) -> None:
        names = [*self.inputs, *self.outputs]
        if not self.outputs or len(set(names)) < len(names):
            raise DataError(f"A model needs an output, and a name of its own for each of {names}.")
        for formula in (self.formula, *(e.formula for e in (*self.front, self.baseline) if e)):
            for node in validate(formula, len(self.outputs)):
                if node.kind == "c" or (node.kind == "x" and node.column >= len(self.inputs)):
                    raise FormulaError(
                        "The formula reads an input or a constant that the model lacks."
                    )
        if self.warmup < 0 or not 0 <= self.delay <= MAX_LAG:
            raise OptionError(f"The warm-up cannot be negative, and the delay is 0 to {MAX_LAG}.")
        if (
            self.task == "equalise"
            and alphabets.alphabet_of(np.array(self.alphabet)) != self.alphabet
        ):
            raise DataError("An equaliser's alphabet must be distinct numbers in rising order.")

    @classmethod
    def from_text(
        cls, text: str, inputs: Sequence[str] = ("x",), outputs: Sequence[str] = ("y",)
    ) -> "Model":
        """A dynamic model from infix text, or the paper's notation if it starts with a gain."""
        if text.lstrip("( \t\n").startswith("["):
            formula = inline_constants(parse_paper(text, len(outputs)), CONSTANTS)
        else:
            formula = parse_infix(text, inputs, outputs)
        return cls("identify", tuple(inputs), tuple(outputs), formula, memory(formula))

    @property
    def nodes(self) -> int:
        """The formula's size. Gains are not nodes."""
        return len(self.formula)

    def expressions(self, digits: int | None = None) -> list[str]:
        """The right-hand sides of `equations`."""
        has_time = self.task != "regress"
        return to_infix(self.formula, self.inputs, self.outputs, digits=digits, has_time=has_time)

    def equations(self, digits: int | None = None) -> list[str]:
        """`name[t] = ...` for each output; exact, unless `digits` rounds the numbers."""
        now, texts = "" if self.task == "regress" else "[t]", self.expressions(digits)
        return [
            f"{quote(name)}{now} = {text}" for name, text in zip(self.outputs, texts, strict=True)
        ]

    def __str__(self) -> str:
        return "\n".join(self.equations())

    def with_formula(self, formula: Formula) -> "Model":
        """The same model with another formula, such as an entry of its front."""
        return dataclasses.replace(self, formula=formula)

    def predict(
        self,
        inputs: ArrayLike,
        measured: ArrayLike | None = None,
        *,
        warmup: int | None = None,
        horizon: int | None = None,
    ) -> np.ndarray:
        """One row `[outputs]` for each row of `inputs`.

        A dynamic model copies the first `warmup` measured outputs and then runs free; with none it
        starts at rest. With a `horizon` K, it predicts K steps ahead of the measured outputs.
        An equaliser gives its decisions, in the rows of their symbols, and reads no measured one.
        """
        x = _matrix(inputs, self.inputs, "inputs")
        if self.task == "equalise":
            if horizon is not None:
                raise OptionError("An equaliser feeds back its own output, so it has no horizon.")
            return np.array(self.alphabet)[self._decided_places(x)]
        y = np.empty((0, len(self.outputs))) if measured is None else measured
        y = _matrix(y, self.outputs, "measured outputs")
        warmup = min(self.warmup, len(y)) if warmup is None else warmup
        if len(y) < (needed := self.measured_rows_needed(len(x), warmup, horizon)):
            raise DataError(f"This needs the first {needed} measured outputs, but has {len(y)}.")
        return simulate(self.formula, x, y, warmup, horizon)

    @staticmethod
    def measured_rows_needed(rows: int, warmup: int, horizon: int | None) -> int:
        """How many measured outputs a dynamic model reads to predict so many rows."""
        if warmup < 0 or (horizon is not None and horizon < 1):
            raise OptionError("The warm-up must be 0 or more, and the horizon 1 or more.")
        return max(min(warmup, rows), 0 if horizon is None else rows - horizon)

    def score(
        self,
        inputs: ArrayLike,
        measured: ArrayLike,
        *,
        warmup: int | None = None,
        horizon: int | None = None,
    ) -> dict[str, Any]:
        """The figures of `predict` on the rows after the warm-up.

        An equaliser's last `delay` rows are left out too, since their samples are yet to come.
        """
        y = _matrix(measured, self.outputs, "measured outputs")
        warmup = self.warmup if warmup is None else warmup
        if not 0 <= warmup < len(y) - self.delay:
            raise OptionError(
                f"A warm-up of {warmup} leaves none of the {len(y)} rows to score. "
                f"Give one from 0 to {max(len(y) - self.delay - 1, 0)}, or more rows."
            )
        predicted = self.predict(inputs, y, warmup=warmup, horizon=horizon)
        if len(predicted) != len(y):
            raise DataError(f"There are {len(predicted)} rows of inputs but {len(y)} of outputs.")
        scored = slice(warmup, len(y) - self.delay)
        predicted, y = predicted[scored], y[scored]
        figures: dict[str, Any] = {"nodes": self.nodes, "rows": len(y), "mode": self._mode(horizon)}
        if self.task == "equalise":
            decided, sent = (alphabets.places_of(side, self.alphabet) for side in (predicted, y))
            bits = metrics.bit_errors(decided, sent, len(self.alphabet))
            symbols = metrics.symbol_errors(decided, sent)
            interval = list(bits.interval())
            return figures | {
                "ber": bits.rate,
                "ber_interval": interval,
                "ser": symbols.rate,
                "delay": self.delay,
            }
        figures |= _fit_figures(predicted, y)
        if len(self.outputs) > 1:
            columns = zip(self.outputs, predicted.T, y.T, strict=True)
            figures["targets"] = {name: _fit_figures(*pair) for name, *pair in columns}
        return figures

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, replacing an older one only when the new one is whole."""
        from gpsajax.model.file import save

        save(self, path)

    def _decided_places(self, inputs: np.ndarray) -> np.ndarray:
        soft = simulate(self.formula, np.pad(inputs, ((0, self.delay), (0, 0)), mode="edge"))
        return alphabets.nearest_places(soft[self.delay :], len(self.alphabet))

    def _mode(self, horizon: int | None) -> str:
        if self.task == "regress":
            return "row by row"
        return "free run" if horizon is None else f"{horizon} step{'s' * (horizon > 1)} ahead"


def _fit_figures(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    return {"rmse": metrics.rmse(predicted, measured), "r2": metrics.r_squared(predicted, measured)}


def _matrix(values: Any, names: Sequence[str], what: str) -> np.ndarray:
    if hasattr(values, "columns"):  # A data frame's columns may be in any order.
        if missing := [name for name in names if name not in values.columns]:
            raise DataError(f"The {what} have no column {missing[0]!r}. They need {list(names)}.")
        values = values[list(names)]
    if np.iscomplexobj(values):
        raise DataError(f"The {what} are complex. Give real and imaginary parts as two columns.")
    array = np.asarray(values, float)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or array.shape[1] != len(names):
        raise DataError(f"The {what} must have the columns {list(names)}, not shape {array.shape}.")
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise DataError(f"Column {names[column]!r}, row {row + 1} is not a finite number.")
    return array

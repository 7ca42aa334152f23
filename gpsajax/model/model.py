"""A finished formula, and all that can be done with it. Large libraries load on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from gpsajax.model import exports, file, prediction, scoring
from gpsajax.model.description import Description
from gpsajax.model.stream import Stream


@dataclass(frozen=True)
class Model(Description):
    """One tree for each of the `results`, which read the `signals`, in the user's units.

    An equaliser's formula gives the PAM level of the symbol sent `delay` rows earlier, and the
    levels stand for the entries of `alphabet`. `warmup` is the default for `predict` and `score`.
    """

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_latex_(self) -> str:
        return f"$$\n{self.to_latex()}$$"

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
        file.save(self, path)

    def export(self, to: str, name: str = "model") -> str:
        """The text for c, python, matlab, sympy, latex or dot. `name` names a function in code."""
        return exports.export(self, to, name)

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


def load(path: str | PathLike[str]) -> Model:
    """Read a model file."""
    return from_bytes(file.read(path), path)


def from_bytes(content: bytes, source: object) -> Model:
    """The model in a file's content. `source` names it in messages."""
    return Model(**vars(file.decoded(content, source)))

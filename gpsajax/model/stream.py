"""Run a model on samples as they arrive."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model import prediction
from gpsajax.model.description import Description
from gpsajax.model.simulation import simulator_of


class Stream:
    """Keeps a model's state, so that a signal in pieces gives what it gives whole.

    The past outputs and inputs end just before the first sample, and need not be equally long.
    An equaliser's decisions come `delay` samples after their symbols.
    """

    def __init__(
        self, model: Description, past_outputs: Any = None, past_inputs: Any = None
    ) -> None:
        self.model, self.rows = model, 0
        self.state = np.zeros(simulator_of(model.formula).state_size)
        y = self._measured(past_outputs)
        x = np.empty((0, len(model.signals)))
        if past_inputs is not None:
            x = prediction.signals_from(model, past_inputs)
        rows = max(len(x), len(y))
        x, y = (np.pad(side, ((rows - len(side), 0), (0, 0))) for side in (x, y))
        simulator_of(model.formula).run(self.state, x, y[: 0 if past_outputs is None else rows])

    def step(self, inputs: Any = None, measured: Any = None) -> np.ndarray:
        """The outputs `[rows, outputs]` for one sample or for many.

        A model with no input takes a count, by default 1. The first rows, as many as `measured`
        has, are a warm-up that copies them.
        """
        model = self.model
        if inputs is None and model.inputs:
            raise DataError(f"A step needs the inputs {list(model.inputs)}.")
        x = prediction.signals_from(model, 1 if inputs is None else _as_rows(inputs, model.inputs))
        state = self.state.copy()  # So that an error leaves the stream as it was.
        values = simulator_of(model.formula).run(state, x, self._measured(measured), self.rows)
        self.state, self.rows = state, self.rows + len(x)
        return prediction.decided(model, values)

    def _measured(self, outputs: Any) -> np.ndarray:
        model = self.model
        if outputs is None:
            return np.empty((0, len(model.results)))
        if model.task != "identify":
            raise OptionError("Only a dynamic model reads measured outputs. Leave them out.")
        return prediction.outputs_from(model, _as_rows(outputs, model.outputs))


def _as_rows(values: Any, names: Sequence[str]) -> Any:
    """A lone number is one sample, and so is a flat list if the model has several columns."""
    if not names or hasattr(values, "columns"):
        return values
    # A dictionary, or one row of a data frame.
    if isinstance(values, Mapping) or (hasattr(values, "keys") and names[0] in values):
        return {name: np.atleast_1d(value) for name, value in values.items()}
    array = np.asarray(values)
    width = len(names) // (1 + np.iscomplexobj(array))
    return array.reshape(1, -1) if array.ndim == 0 or (array.ndim == 1 and width > 1) else array

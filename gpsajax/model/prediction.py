"""From a model's inputs to its outputs, symbols or labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model.description import Description
from gpsajax.model.simulation import simulate
from gpsajax.signals import alphabets, categories
from gpsajax.signals.columns import as_numbers, matched


def signals_from(model: Description, inputs: Any) -> np.ndarray:
    """`[rows, signals]`."""
    if not model.inputs:
        return np.empty((inputs if isinstance(inputs, int | np.integer) else len(inputs), 0))
    return categories.signals_of(matched(inputs, model.inputs, "inputs"), model.indicators)


def outputs_from(model: Description, measured: Any) -> np.ndarray:
    """`[rows, outputs]`, with no rows for None."""
    if measured is None:
        return np.empty((0, len(model.outputs)))
    return as_numbers(matched(measured, model.outputs, "measured outputs"))


def measured_rows_needed(rows: int, warmup: int, horizon: int | None) -> int:
    """How many measured outputs a dynamic model reads to predict so many rows."""
    if warmup < 0 or (horizon is not None and horizon < 1):
        raise OptionError("The warm-up must be 0 or more, and the horizon 1 or more.")
    return max(min(warmup, rows), 0 if horizon is None else rows - horizon)


def predict(
    model: Description, inputs: Any, measured: Any, warmup: int | None, horizon: int | None
) -> np.ndarray:
    """See `Model.predict`."""
    if horizon is not None and model.task != "identify":
        raise OptionError("Only a dynamic model reads measured outputs, so only it has a horizon.")
    if model.task != "identify":
        return decided(model, values(model, inputs))
    y = outputs_from(model, measured)
    x = signals_from(model, len(y) if inputs is None and not model.inputs else inputs)
    warmup = min(model.warmup, len(y)) if warmup is None else warmup
    if len(y) < (needed := measured_rows_needed(len(x), warmup, horizon)):
        raise DataError(f"This needs the first {needed} measured outputs, but has {len(y)}.")
    return simulate(model.formula, x, y, warmup, horizon)


def values(model: Description, inputs: Any) -> np.ndarray:
    """See `Model.values`. An equaliser's last sample is held, so that every row gets a value."""
    signals = signals_from(model, inputs)
    if model.delay and len(signals):
        signals = np.pad(signals, ((0, model.delay), (0, 0)), mode="edge")
    return simulate(model.formula, signals)[model.delay :]


def decided(model: Description, formula_values: np.ndarray) -> np.ndarray:
    """The outputs, symbols or labels for the formula's values."""
    if not (model.alphabet or model.classes):
        return formula_values
    decisions = np.column_stack(trace_decisions(model, np, list(formula_values.T)))
    return np.array(model.classes)[decisions.astype(int)] if model.classes else decisions


def trace_decisions(model: Description, m: Any, results: Sequence[Any]) -> list[Any]:
    """The same over any maths namespace, with a class's place in the place of its label."""
    if model.alphabet:
        return [alphabets.trace_symbol(m, value, model.alphabet) for value in results]
    if not model.classes:
        return list(results)
    best, *others = [0.0, *results] if len(results) == 1 else results
    place = 0.0
    for number, value in enumerate(others, 1):
        place, best = m.where(value > best, float(number), place), m.maximum(value, best)
    return [place]


def probabilities(model: Description, inputs: Any) -> np.ndarray:
    """Each class's chance against the rest, scaled so that they sum to 1."""
    if not model.classes:
        raise OptionError("Only a classifier has probabilities.")
    odds = values(model, inputs)
    odds = np.column_stack([-odds, odds]) if odds.shape[1] == 1 else odds
    # The small last term keeps the order of classes that are each all but certain.
    logs = -np.logaddexp(0, -odds) + 1e-12 * odds
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)

"""Compare a model's predictions with what was measured."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.model import prediction
from gpsajax.model.description import Description
from gpsajax.model.simulation import simulate
from gpsajax.signals import alphabets, metrics
from gpsajax.signals.columns import as_weights, is_several, matched
from gpsajax.signals.dataset import class_places
from gpsajax.signals.recordings import Recording

Compared = tuple[np.ndarray, np.ndarray, np.ndarray]


def score(
    model: Description, inputs: Any, measured: Any, weights: Any = None,
    warmup: int | None = None, horizon: int | None = None,
) -> dict[str, Any]:  # fmt: skip
    """See `Model.score`."""
    parts = [(inputs, measured, weights)]
    if is_several(measured, has_time=model.has_time):
        sides = [[None] * len(measured) if side is None else side for side in parts[0]]
        if len({len(side) for side in sides}) > 1:
            raise DataError("Give as many recordings of the inputs and weights as of the outputs.")
        parts = list(zip(*sides, strict=True))
    if model.alphabet and weights is not None:
        raise OptionError("An equaliser's errors are counted, so they take no weights.")
    return _figures(model, [compared(model, *part, warmup, horizon) for part in parts], horizon)


def scored_figures(
    model: Description, recordings: Sequence[Recording], horizon: int | None = None
) -> dict[str, Any]:
    """The same for recordings as a dataset holds them: signals, and classes as 1 or -1."""
    if not model.classes:
        plain = dataclasses.replace(model, inputs=tuple(model.signals), indicators=())
        scored = [
            compared(plain, r.inputs, r.targets, r.weights, None, horizon) for r in recordings
        ]
        return _figures(model, scored, horizon)

    def places(values: np.ndarray) -> np.ndarray:
        return np.column_stack(prediction.trace_decisions(model, np, list(values.T)))

    scored = [
        (places(simulate(model.formula, each.inputs)), places(each.targets), each.row_weights)
        for each in recordings
    ]
    return _figures(model, scored, None)


def _figures(model: Description, scored: Sequence[Compared], horizon: int | None) -> dict[str, Any]:
    predicted, y, shares = map(np.concatenate, zip(*scored, strict=True))
    if not shares.any():
        raise DataError("The scored rows' weights are all zero. Give one a weight above 0.")
    predicted, y, shares = (side[shares > 0] for side in (predicted, y, shares / shares.max()))

    figures: dict[str, Any] = {"nodes": model.nodes, "rows": len(y), "mode": mode(model, horizon)}
    if model.classes:
        return figures | {"accuracy": float(np.average((predicted == y)[:, 0], weights=shares))}
    if model.alphabet:
        decided, sent = (alphabets.places_of(side, model.alphabet) for side in (predicted, y))
        bits = metrics.bit_errors(decided, sent, len(model.alphabet))
        return figures | {
            "ber": bits.rate,
            "ber_interval": list(bits.interval()),
            "ser": metrics.symbol_errors(decided, sent).rate,
            "delay": model.delay,
        }
    figures |= metrics.fit_figures(predicted, y, shares)
    if len(model.outputs) > 1:
        figures["targets"] = {
            name: metrics.fit_figures(predicted[:, [k]], y[:, [k]], shares)
            for k, name in enumerate(model.outputs)
        }
    return figures


def compared(
    model: Description,
    inputs: Any,
    measured: Any,
    weights: Any,
    warmup: int | None,
    horizon: int | None,
) -> Compared:
    """The scored rows' predictions, measurements and weights. Labels are places among classes."""
    if model.classes:
        ((name, labels),) = matched(measured, model.outputs, "labels").items()
        y = class_places(name, labels, model.classes)[:, None]
        if (y < 0).all():
            raise DataError(f"No label in {name!r} is one of the classes, {list(model.classes)}.")
    else:
        y = prediction.outputs_from(model, measured)
    warmup = model.warmup if warmup is None else warmup
    if not 0 <= warmup < len(y) - model.delay:
        raise OptionError(
            f"A warm-up of {warmup} leaves none of the {len(y)} rows to score. "
            f"Give one from 0 to {max(len(y) - model.delay - 1, 0)}, or more rows."
        )
    inputs = inputs if model.inputs else len(y)
    predicted = prediction.predict(model, inputs, y, warmup, horizon)
    if len(predicted) != len(y):
        raise DataError(f"There are {len(predicted)} rows of inputs but {len(y)} of outputs.")
    if model.classes:
        predicted = class_places("", predicted[:, 0], model.classes)[:, None]
    shares = np.ones(len(y)) if weights is None else as_weights(weights, len(y))
    scored = slice(warmup, len(y) - model.delay)
    return predicted[scored], y[scored], shares[scored]


def mode(model: Description, horizon: int | None) -> str:
    """How the predictions are made, in words."""
    if not model.has_time:
        return "row by row"
    return "free run" if horizon is None else f"{horizon} step{'s' * (horizon > 1)} ahead"

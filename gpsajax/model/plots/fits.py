"""Measured against predicted, and what is left over."""

from typing import Any

import numpy as np

from gpsajax.model.plots.scene import Scene, literal, thinned
from gpsajax.model.prediction import signals_from
from gpsajax.model.scoring import mode
from gpsajax.signals.columns import label_text
from gpsajax.signals.metrics import fit_figures

_LAGS, _MOST_INPUTS, _CLOSE_UP = 40, 4, 300


def draw_fit(figure: Any, scene: Scene) -> None:
    """Both over time, or for a table one against the other, or for classes their confusion."""
    model, (predicted, measured) = scene.model, scene.compared
    if model.classes:
        _draw_confusion(figure.subplots(), scene)
        return
    is_long = model.has_time and len(measured) > 4 * _CLOSE_UP
    grid = figure.subplots(
        len(model.outputs), 1 + is_long, squeeze=False, width_ratios=[3, 2][: 1 + is_long]
    )
    for name, row, ours, theirs in zip(model.outputs, grid, predicted.T, measured.T, strict=True):
        figures, axes = fit_figures(ours[:, None], theirs[:, None]), row[0]
        axes.set_title(
            f"{mode(model, scene.horizon)}: RMSE {figures['rmse']:.4g}, R² {figures['r2']:.5f}"
        )
        if not model.has_time:
            axes.axline((theirs[0], theirs[0]), slope=1, color="0.6", linewidth=1)
            axes.plot(thinned(theirs), thinned(ours), ".", markersize=4)
            axes.set(xlabel=f"measured {literal(name)}", ylabel="predicted")
            continue
        time, unit = _time(scene)
        for each, rows in zip(row, (slice(None), slice(-_CLOSE_UP, None)), strict=False):
            each.plot(time[rows], theirs[rows], color="0.65", linewidth=2, label="measured")
            each.plot(time[rows], ours[rows], linewidth=0.8, label="predicted")
            each.set_xlabel(unit)
        axes.set_ylabel(literal(name))
        axes.legend(loc="upper right", ncols=2)
        if is_long:
            row[1].set_title(f"the last {_CLOSE_UP} samples")


def draw_residuals(figure: Any, scene: Scene) -> None:
    """The residuals, and their correlation with their own past and with the inputs'."""
    model, (predicted, measured) = scene.model, scene.compared
    residuals, names = measured - predicted, list(map(literal, model.outputs))
    left, right = figure.subplots(1, 2)
    left.set_ylabel("measured - predicted")
    if not model.has_time:
        left.plot(thinned(predicted), thinned(residuals), ".", markersize=4, label=names)
        left.set(xlabel="predicted", title="Residuals")
        right.hist(residuals, bins=30, label=names)
        right.set(xlabel="residual", ylabel="rows", title="Their spread")
        if len(names) > 1:
            left.legend()
        return
    time, unit = _time(scene)
    left.plot(time, residuals, linewidth=0.7, label=names)
    left.set(xlabel=unit, title="Residuals")
    if len(names) > 1:
        left.legend(loc="upper right")
    inputs = signals_from(model, scene.inputs if model.inputs else 0)[scene.first_row :]
    for name, residual in zip(names, residuals.T, strict=True):
        pasts = {"its own past": residual} | dict(zip(model.signals, inputs.T, strict=True))
        for other, past in list(pasts.items())[: 1 + _MOST_INPUTS]:
            label = f"{name} " * (len(names) > 1) + f"with {literal(other)}"
            right.plot(_correlation(residual, past), ".-", markersize=4, linewidth=0.8, label=label)
    bound = 1.96 / np.sqrt(len(residuals))
    right.axhspan(-bound, bound, color="0.85")
    right.set(xlabel="lag", title="Correlation (grey: 95 % of white noise)")
    right.legend(fontsize="small")


def _correlation(residual: np.ndarray, past: np.ndarray) -> list[float]:
    a, b = ((side - side.mean()) / (side.std() or 1) for side in (residual, past))
    return [a[lag:] @ b[: len(b) - lag] / len(a) for lag in range(min(_LAGS + 1, len(a)))]


def _time(scene: Scene) -> tuple[np.ndarray, str]:
    rows, period = scene.first_row + np.arange(len(scene.compared[0])), scene.model.sample_time
    return (rows * period, "time") if period else (rows, "sample")


def _draw_confusion(axes: Any, scene: Scene) -> None:
    predicted, measured = (side[:, 0] for side in scene.compared)
    names = [literal(label_text(label)) for label in scene.model.classes]
    counts = np.zeros((len(names) + (measured < 0).any(), len(names)), int)
    np.add.at(counts, (measured, predicted), 1)
    axes.imshow(counts, cmap="Blues", aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        axes.text(column, row, count, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(counts)), [*names, "(other)"][: len(counts)])
    accuracy = np.mean(predicted == measured)
    axes.set(xlabel="predicted", ylabel="measured", title=f"Accuracy {accuracy:.1%}")

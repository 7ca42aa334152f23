"""What an equaliser does to its symbols, and how it bears noise."""

from typing import Any

import numpy as np

from gpsajax.errors import DivergenceError
from gpsajax.linear.equalisers import LinearEqualisers
from gpsajax.model import prediction, scoring
from gpsajax.model.description import Description
from gpsajax.model.plots.scene import Scene, thinned
from gpsajax.signals import alphabets
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import largest_n

_SYMBOLS, _RIVAL_SYMBOLS = 200_000, 20_000
_SNRS = range(4, 37, 2)


def draw_symbols(figure: Any, scene: Scene) -> None:
    """Before and after: histograms for each symbol that was sent, or a constellation for QAM."""
    model, data = scene.model, _recording(scene)
    scored = slice(scene.first_row, data.samples - model.delay)
    places = alphabets.places_of(data.targets, model.alphabet)[scored]
    symbols = places @ (len(model.alphabet) + 1) ** np.arange(places.shape[1])
    # The channel may be late, so the received samples are those most like the symbols.
    late = [data.inputs[lag:][scored] for lag in range(model.delay + 1)]
    received = max(late, key=lambda rows: np.abs((places - places.mean()).T @ rows).sum())
    sides = {"Received": received, "Equalised": prediction.values(model, data.inputs)[scored]}
    for axes, (title, values) in zip(figure.subplots(1, 2), sides.items(), strict=True):
        axes.set_title(f"{title}, by the symbol sent")
        groups = [values[symbols == symbol] for symbol in np.unique(symbols)]
        if places.shape[1] == 2 <= values.shape[1]:
            for group in groups:
                axes.plot(*thinned(group)[:2000, :2].T, ".", markersize=1.5)
            axes.set(xlabel="I", ylabel="Q", aspect="equal")
            continue
        edges = np.histogram_bin_edges(values[:, 0], 120)
        for group in groups:
            axes.hist(group[:, 0], edges, histtype="stepfilled", alpha=0.6, log=True)
        axes.set(xlabel="value", ylabel="symbols")
        if title == "Equalised":
            for threshold in alphabets.pam_levels(len(model.alphabet))[1:] - 1:
                axes.axvline(threshold, color="0.3", linewidth=0.8, linestyle="--")


def draw_error_rates(figure: Any, scene: Scene) -> None:
    """On the model's own channel or, given data, with white noise added to that.

    The formula stays as it is, while the plain equalisers are fitted anew at each SNR.
    """
    model, rng = scene.model, np.random.default_rng(0)
    is_simulated = scene.measured is None and model.link
    data = _recording(scene).rows(0, _SYMBOLS)
    curves: dict[str, list[float]] = {}
    for snr in _SNRS:
        if model.link and is_simulated:
            noisy, training = (
                model.link.channel.transmit(count, snr, rng) for count in (_SYMBOLS, _RIVAL_SYMBOLS)
            )
        else:
            deviations = data.inputs.std(axis=0) * 10 ** (-snr / 20)
            noisy = Recording(rng.normal(data.inputs, deviations), data.targets)
            training = noisy.rows(0, _RIVAL_SYMBOLS)
        for name, each in {"this formula": model, **_rivals(model, training)}.items():
            curves.setdefault(name, []).append(_error_rate(each, noisy))
        if not any(rates[-1] > 0 for rates in curves.values()):
            break
    axes = figure.subplots()
    for name, rates in curves.items():
        axes.plot(_SNRS[: len(rates)], [rate or np.nan for rate in rates], "o-", label=name)
    axes.set(yscale="log", ylim=(0.3 / noisy.targets.size, 1), ylabel="bit error rate")
    axes.set_xlabel(
        "SNR, dB" if is_simulated else "received power over that of the added noise, dB"
    )
    axes.set_title(f"{noisy.samples:,} symbols for each point; points with no error are left out")
    axes.grid(color="0.92")
    axes.legend()


def _recording(scene: Scene) -> Recording:
    model, link = scene.model, scene.model.link
    if link and scene.measured is None:
        snr = np.inf if link.snr is None else link.snr
        return link.channel.transmit(_RIVAL_SYMBOLS, snr, np.random.default_rng(0))
    _ = scene.compared  # It checks the data.
    inputs = prediction.signals_from(model, scene.inputs)
    return Recording(inputs, prediction.outputs_from(model, scene.measured))


def _rivals(model: Description, training: Recording) -> dict[str, Description]:
    """With as long a reach as the formula has."""
    levels, room = len(model.alphabet), training.samples // 8
    places = alphabets.places_of(training.targets, model.alphabet)
    lags, feedback = min(max(largest_n(model.formula, "x"), 10), room), min(10, room)
    sent = Recording(training.inputs, alphabets.pam_levels(levels)[places])
    plain = LinearEqualisers([sent], levels, lags, feedback, lags)
    found = {"linear": plain.best(lags, 0), "decision feedback": plain.best(lags, feedback)}
    fields = model.task, model.inputs, model.outputs
    return {
        name: Description(*fields, rival.formula, model.warmup, rival.delay, model.alphabet)
        for name, rival in found.items()
    }


def _error_rate(model: Description, data: Recording) -> float:
    try:
        return scoring.score(model, *data)["ber"]
    except DivergenceError:
        return 0.5

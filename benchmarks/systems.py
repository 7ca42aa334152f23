"""Generated systems whose truth is known."""

from typing import NamedTuple

import numpy as np

from gpsajax.model.model import Model
from gpsajax.signals.recordings import Recording

ROWS, WARMUP, NOISE = 1500, 50, 0.05  # The noise is a share of the output's standard deviation.

_RESONATOR = "Resonator of order 8"
_FORMULAS = {
    "Linear": "1.2*y[t-1] - 0.5*y[t-2] + 0.4*u[t-1] + 0.2*u[t-2]",
    "Hammerstein, tanh": "0.8*y[t-1] + 0.6*tanh(1.7*u[t-1])",
    "Hammerstein, square": "0.7*y[t-1] - 0.2*y[t-2] + u[t-1] + 0.4*square(u[t-1])",
    "Wiener": "2*tanh(1.5*lowpass(u[t-1], 0.3))",
    "Bilinear": "0.5*y[t-1] + u[t-1] + 0.25*u[t-1]*y[t-1]",
    "Rational": "0.8*y[t-1]/(1 + 0.6*square(y[t-2])) + u[t-1]",
    "Dead time": "0.8*y[t-1] + 0.5*u[t-31]",
    "Saturated input": "0.75*y[t-1] + min(u[t-2], 0.4)",
    "Saturated state": "min(0.9*y[t-1] + 0.5*u[t-1], 0.8)",
    "Two inputs": "0.6*y[t-1] + 0.5*u[t-3] + 0.3*v[t] + 0.4*u[t-1]*v[t-1]",
    "Duffing": "1.3*y[t-1] - 0.7*y[t-2] - 0.08*y[t-1]*square(y[t-1]) + 0.3*u[t-1]",
    "Friction": "0.95*y[t-1] - 0.1*y[t-1]*abs(y[t-1]) + 0.3*u[t-1]",
}
SYSTEMS = (*_FORMULAS, _RESONATOR)


class Generated(NamedTuple):
    """Only the training outputs have noise."""

    truth: Model
    training: Recording
    clean: Recording
    test: Recording


def generate(name: str, *, is_noisy: bool, seed: int) -> Generated:
    """Two records of one system, driven by coloured noise."""
    text = _resonator() if name == _RESONATOR else _FORMULAS[name]
    truth = Model.from_text(text, ["u", "v"] if "v[" in text else ["u"])
    rng = np.random.default_rng([seed, SYSTEMS.index(name)])

    def record() -> Recording:
        white = rng.uniform(-1, 1, (ROWS + 201, len(truth.inputs)))
        inputs = white[1:] + 0.6 * white[:-1]
        return Recording(inputs, truth.predict(inputs)).rows(200)

    clean, test = record(), record()
    noise = is_noisy * NOISE * clean.targets.std() * rng.normal(size=clean.targets.shape)
    return Generated(truth, Recording(clean.inputs, clean.targets + noise), clean, test)


def _resonator() -> str:
    """Four lightly damped modes."""
    poles = 0.97 * np.exp(1j * np.array([0.35, 0.9, 1.5, 2.3]))
    denominator = np.poly([*poles, *poles.conj()]).real.tolist()
    terms = [f"{-a!r}*y[t-{lag}]" for lag, a in enumerate(denominator) if lag]
    return " + ".join([*terms, "0.3*u[t-1]", "0.2*u[t-2]"])

"""A dynamic model's frequency response."""

from typing import Any

import numpy as np

from gpsajax.errors import OptionError
from gpsajax.model import prediction
from gpsajax.model.plots.scene import Scene, literal


def draw_bode(figure: Any, scene: Scene) -> None:
    """Linearised at the data's means or, with no data, where it rests with no input."""
    from gpsajax.model.linearisation import linearise

    model = scene.model
    if not model.inputs:
        raise OptionError("A model with no input has no frequency response. Plot another kind.")
    if scene.inputs is None:
        system, point = linearise(model, 0.0, None, None), "inputs of 0"
    else:
        outputs = prediction.outputs_from(model, scene.measured)
        means = prediction.signals_from(model, scene.inputs).mean(axis=0)
        system = linearise(model, means, outputs.mean(axis=0) if len(outputs) else None, None)
        point = "the data's means"
    cycles = np.geomspace(2e-4, 0.4999, 600)
    identity = np.eye(len(system.A))
    # From the state space itself, since polynomials of a high order lose their digits.
    response = np.array(
        [
            system.C @ np.linalg.solve(z * identity - system.A, system.B) + system.D
            for z in np.exp(2j * np.pi * cycles)
        ]
    )
    gain, phase = figure.subplots(2, sharex=True)
    for output, source in zip(*np.nonzero(np.abs(response).max(axis=0)), strict=True):
        path, frequencies = response[:, output, source], cycles / system.dt
        label = f"{literal(model.signals[source])} to {literal(model.outputs[output])}"
        gain.semilogx(frequencies, 20 * np.log10(np.abs(path) + 1e-300), label=label)
        phase.semilogx(frequencies, np.degrees(np.unwrap(np.angle(path))))
    gain.set(ylabel="gain, dB", title=f"Linearised at {point}")
    unit = "unit of time" if model.sample_time else "sample"
    phase.set(ylabel="phase, degrees", xlabel=f"cycles for each {unit}")
    for axes in (gain, phase):
        axes.grid(which="both", color="0.92")
    if gain.lines:
        gain.legend()

"""Identify a driven pendulum from two recordings, and run the exported C. It needs `cc`."""

import ctypes
import subprocess

import numpy as np
from scipy.integrate import odeint

import gpsajax as gp
from examples.arguments import folder_and_haste

SAMPLE_TIME = 0.2


def record(samples: int, largest_torque: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A torque that changes every few samples, and the angle with a sensor's noise, from rest."""

    def slopes(state: np.ndarray, _: float, torque: float) -> list[float]:
        return [state[1], torque - 0.8 * state[1] - 4 * np.sin(state[0])]

    rng = np.random.default_rng(seed)
    torques = np.repeat(rng.uniform(-largest_torque, largest_torque, samples // 4), 4)
    states = [np.zeros(2)]
    for torque in torques[:-1]:
        states.append(odeint(slopes, states[-1], [0, SAMPLE_TIME], (torque,))[-1])
    return torques, np.array(states)[:, 0] + rng.normal(0, 0.003, samples)


def main() -> None:
    """Fit, test on a third recording, and hold the C to the Python."""
    folder, is_quick = folder_and_haste(__doc__)
    samples = 400 if is_quick else 2000
    torques, angles = zip(record(samples, 1.0, 0), record(samples, 2.2, 1), strict=True)
    identifier = gp.SystemIdentifier(
        generations=6 if is_quick else 300, sample_time=SAMPLE_TIME, random_state=0
    )
    model = identifier.fit(list(torques), list(angles)).model_
    print(*model.equations(digits=4), sep="\n")

    torque, angle = record(samples, 2.0, 2)
    print(f"R² on a third recording: {identifier.score(torque, angle):.5f}")
    model.plot("overview", torque, angle).savefig(folder / "pendulum.png")

    (folder / "pendulum.c").write_text(model.export("c", "pendulum"))
    library = folder / "pendulum.so"
    command = ["cc", "-std=c99", "-O2", "-shared", "-fPIC", "pendulum.c", "-o", str(library), "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    code = ctypes.CDLL(str(library))
    state = ctypes.create_string_buffer(ctypes.c_size_t.in_dll(code, "pendulum_state_size").value)
    code.pendulum_init(state)
    output, outputs = ctypes.c_double(), []
    for value in torque:
        code.pendulum_step(state, ctypes.byref(ctypes.c_double(value)), ctypes.byref(output))
        outputs.append(output.value)
    print(f"C differs from predict by: {np.abs(outputs - identifier.predict(torque)).max():.1e}")


if __name__ == "__main__":
    main()

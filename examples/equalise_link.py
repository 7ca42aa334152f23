"""Equalise a recorded PAM4 link whose amplifier saturates, and plot its error rate."""

import numpy as np
from scipy.signal import lfilter

import gpsajax as gp
from examples.arguments import folder_and_haste


def record(symbols: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The volts that were received, and the symbols from 0 to 3 that were sent."""
    rng = np.random.default_rng(seed)
    sent = rng.integers(4, size=symbols)
    smeared = lfilter([0, 0.15, 1, 0.45, -0.1], 1, sent - 1.5)
    return 0.4 * np.tanh(0.4 * smeared) + rng.normal(0, 0.02, symbols), sent


def main() -> None:
    """Fit on one recording, and test on another."""
    folder, is_quick = folder_and_haste(__doc__)
    equaliser = gp.Equaliser(generations=3 if is_quick else 40, random_state=0)
    model = equaliser.fit(*record(2400 if is_quick else 30_000, 0)).model_
    print(*model.equations(digits=4), sep="\n")

    received, sent = record(10_000 if is_quick else 200_000, 1)
    figures = model.score(received, sent)
    print(f"Decision delay: {figures['delay']}")
    print(f"Bit error rate: {figures['ber']:.2g}")
    assert model.baseline
    plain = model.with_formula(model.baseline.formula)
    print(f"With linear decision feedback: {plain.score(received, sent)['ber']:.2g}")
    model.plot("snr", received, sent).savefig(folder / "error_rate.png")


if __name__ == "__main__":
    main()

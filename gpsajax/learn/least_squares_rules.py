"""The rules of Levenberg-Marquardt that JAX and the kernel share."""

from typing import Any

import numpy as np

# Tried side by side, as shares of the matrix's diagonal. Every other iteration shifts the ladder
# by half a rung, so that a narrow valley finds the damping that it needs.
DAMPINGS = 10.0 ** np.arange(-13, 2, 2)
SHIFT = 10.0


def resistance(m: Any, loss: Any, gain: Any) -> Any:
    """What is added to a gain's entry of JᵀJ to scale its damping.

    Without it, a gain with almost no effect would take a wild step however strong the damping.
    """
    size = m.abs(gain) + 1
    return 0.01 * loss / (size * size)


def goes_on(old: Any, new: Any, tolerance: Any, bar: Any) -> Any:
    """Whether the loss still falls, and fast enough to pass the bar in a few more iterations."""
    ratio = new / old
    pace = ratio * ratio
    return (ratio < 1 - tolerance) & (new * pace * pace * pace < bar)

"""The steps of finite differences, as rules that JAX and the kernels share."""

from typing import Any

import numpy as np

# By precision: the first step, relative to the gain; the move of the scaled output that a step
# should make, large against rounding and small against curvature; and the largest step.
_SIZES = {"float32": (5e-4, 1e-3, 3e-2), "float64": (1e-9, 1e-7, 1e-4)}


def first_step(m: Any, gain: Any) -> Any:
    """A step for a gain whose effect is not yet known."""
    return _exact(gain, (m.abs(gain) + 0.1) * _SIZES[gain.dtype.name][0])


def next_step(m: Any, gain: Any, step: Any, mean_square: Any) -> Any:
    """A better step, given the mean square by which the last one moved the residuals."""
    _, move, largest = _SIZES[gain.dtype.name]
    size, least = m.abs(gain) + 0.1, 16 * float(np.finfo(gain.dtype).eps)
    wanted = step * move / (m.sqrt(mean_square) + 1e-3 * move)
    return _exact(gain, m.minimum(m.maximum(wanted, size * least), size * largest))


def _exact(gain: Any, step: Any) -> Any:
    return (gain + step) - gain

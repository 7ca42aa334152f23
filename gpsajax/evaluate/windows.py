"""All data, as the evaluator sees it: W stretches of T samples."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from numpy.typing import ArrayLike

from gpsajax.errors import DataError
from gpsajax.trees.tensors import require_precision


class Windows(NamedTuple):
    """Each window starts at rest: inputs, outputs and states before its first sample are 0.

    One recording is W = 1, and a table with no time is T = 1.
    """

    inputs: Array  # [W, T, inputs]
    targets: Array  # [W, T, outputs]
    weights: Array  # [W, T]; 0 for samples that are run but not scored.
    warmups: Array  # [W]; for this many samples, `y` is fed the target and not the tree's output.
    lengths: Array  # [W]; later samples are padding, where even a blow-up is ignored.

    @property
    def samples(self) -> Array:
        """The number of samples, padding not counted."""
        return jnp.sum(self.lengths, axis=-1, dtype=jnp.int32)


def make_windows(
    inputs: ArrayLike,
    targets: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    warmups: ArrayLike = 0,
    lengths: ArrayLike | None = None,
    dtype: DTypeLike = np.float32,
) -> Windows:
    """Check data and put it on the device.

    `inputs` and `targets` are `[T]`, `[T, columns]` or `[W, T, columns]`. By default every sample
    after the warm-up has weight 1.
    """
    require_precision(dtype)
    x, y = _as_windows(inputs, "inputs", dtype), _as_windows(targets, "targets", dtype)
    if x.shape[:2] != y.shape[:2] or not y.size:
        raise DataError(
            f"Inputs {x.shape} and targets {y.shape} must have the same windows and samples."
        )
    count, samples = y.shape[:2]
    warm = np.broadcast_to(warmups, count).astype(np.int32)
    length = np.broadcast_to(samples if lengths is None else lengths, count).astype(np.int32)
    if (warm < 0).any() or (length < 0).any() or (length > samples).any():
        raise DataError(f"Warm-ups and lengths must be from 0 to the {samples} samples.")
    time = np.arange(samples)
    weight = time >= warm[:, None] if weights is None else weights
    weight = (np.broadcast_to(weight, (count, samples)) * (time < length[:, None])).astype(dtype)
    if not (np.isfinite(weight).all() and (weight >= 0).all() and weight.any()):
        raise DataError("Weights must be finite and not negative, and some sample must be scored.")
    return Windows(*jax.device_put((x, y, weight, warm, length)))


def _as_windows(values: ArrayLike, name: str, dtype: DTypeLike) -> np.ndarray:
    if np.iscomplexobj(values):
        raise DataError(f"The {name} are complex. Give real and imaginary parts as two columns.")
    with np.errstate(over="ignore"):
        array = np.asarray(values, dtype)
    if not 1 <= array.ndim <= 3:
        raise DataError(f"The {name} must be [T], [T, columns] or [W, T, columns].")
    if not np.isfinite(array).all():
        raise DataError(f"The {name} hold a value that is not finite in {np.dtype(dtype)}.")
    return np.expand_dims(array, ((0, 2), 0, ())[array.ndim - 1])

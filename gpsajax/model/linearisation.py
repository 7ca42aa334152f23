"""The linear system that a model is, for small changes about an operating point."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.signal import dlti

from gpsajax.errors import OptionError
from gpsajax.model.description import Description
from gpsajax.model.exports.jax_function import resting_state, stepped

_SETTLING_STEPS, _NEWTON_STEPS = 2000, 60


def linearise(model: Description, inputs: Any, outputs: Any, sample_time: float | None) -> Any:
    """See `Model.linearise`. The states are the delay lines, so they need not be minimal."""
    u = _point(inputs, model.signals, "inputs")
    y = None if outputs is None else _point(outputs, model.results, "outputs")
    period = model.sample_time or 1.0 if sample_time is None else sample_time
    if not 0 < period < np.inf:
        raise OptionError(f"The sample time must be above 0, not {period}.")
    with jax.enable_x64():
        rest, unflatten = ravel_pytree(resting_state(model.formula, np.float64))

        def advance(state: jax.Array, now: jax.Array, fed: Any = None) -> tuple[Any, Any]:
            following, results = stepped(model.formula, unflatten(state), list(now), fed)
            return ravel_pytree(following)[0].astype(float), jnp.stack(results)

        state = _equilibrium(lambda state: advance(state, jnp.asarray(u), y)[0], rest.astype(float))
        (a, b), (c, d) = jax.device_get(jax.jit(jax.jacfwd(advance, (0, 1)))(state, u))
    if not all(np.isfinite(matrix).all() for matrix in (a, b, c, d)):
        raise OptionError("The formula has no finite slope at this point. Choose another.")
    # SciPy needs at least one state and one input, so what is lacking is filled with zeros.
    states, width = max(len(a), 1), max(len(u), 1)
    shapes = (states, states), (states, width), (len(d), states), (len(d), width)
    matrices = (
        np.pad(m, [(0, more) for more in np.subtract(shape, m.shape)])
        for m, shape in zip((a, b, c, d), shapes, strict=True)
    )
    return dlti(*matrices, dt=period)


def _point(values: Any, names: list[str], what: str) -> np.ndarray:
    try:
        listed = [values[name] for name in names] if hasattr(values, "keys") else values
        point = np.broadcast_to(np.asarray(listed, float), len(names))
        if np.isfinite(point).all():
            return point
    except (KeyError, TypeError, ValueError):
        pass
    raise OptionError(f"The operating point's {what} must be a finite number for each of {names}.")


def _equilibrium(advance: Any, rest: jax.Array) -> np.ndarray:
    """Newton's method, from where a run settles or else from rest."""
    if not len(rest):
        return np.asarray(rest)
    settled = jax.lax.fori_loop(0, _SETTLING_STEPS, lambda _, state: advance(state), rest)
    linearised = jax.jit(lambda state: (advance(state), jax.jacfwd(advance)(state)))
    for state in map(np.asarray, (settled, rest)):
        for _ in range(_NEWTON_STEPS):
            following, slopes = jax.device_get(linearised(state))
            if not np.isfinite(following).all():
                break
            if np.abs(following - state).max() <= 1e-12 * np.abs(state).max() < np.inf:
                return state
            slopes = np.nan_to_num(slopes, posinf=0, neginf=0) - np.eye(len(state))
            state = state - np.linalg.lstsq(slopes, following - state)[0]
    raise OptionError(
        "The model does not come to rest at this operating point. Give its outputs too, or "
        "other inputs."
    )

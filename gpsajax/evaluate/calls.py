"""The two calls through which all learning runs. Both work under `jit` and `vmap`."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from gpsajax.errors import OptionError
from gpsajax.evaluate import reference
from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.machine import Programs, signal_rows
from gpsajax.evaluate.tuned import kernels
from gpsajax.evaluate.windows import Windows
from gpsajax.trees.tensors import require_precision


@partial(jax.jit, static_argnames="backend")
def losses(
    programs: Programs,
    gains: Array,
    windows: Windows,
    loss: Loss = SQUARED,
    *,
    live: Array | None = None,
    backend: str = "auto",
) -> Array:
    """The weighted mean loss `[P, C]` of each of the gain vectors `[P, L, C]` of each tree.

    It is infinite where an output was not finite at any sample, and beyond the first `live[P]`
    gain vectors of a tree, which the tuned back ends skip. The precision is that of `gains`.
    """
    live = live_lanes(programs, gains, live)
    rows = signal_rows(windows, programs.vocabulary, gains.dtype)
    if host := tuned_host(backend):
        result = kernels.losses(host, programs, gains, rows, loss, live)
    else:
        result = reference.losses(programs, gains, rows, loss)
    return jnp.where(is_live(live, gains) & jnp.isfinite(result), result, jnp.inf)


@partial(jax.jit, static_argnames="backend")
def outputs(
    programs: Programs,
    gains: Array,
    windows: Windows,
    *,
    live: Array | None = None,
    backend: str = "auto",
) -> Array:
    """The trees' outputs `[P, C, W, T, outputs]`.

    They are NaN in the windows' padding, and beyond the first `live[P]` gain vectors of a tree.
    """
    live = live_lanes(programs, gains, live)
    rows = signal_rows(windows, programs.vocabulary, gains.dtype)
    if host := tuned_host(backend):
        result = kernels.outputs(host, programs, gains, rows, live)
    else:
        result = reference.outputs(programs, gains, rows)
    is_sample = jnp.arange(result.shape[3]) < windows.lengths[:, None]
    return jnp.where(
        (is_live(live, gains)[:, :, None, None] & is_sample)[..., None], result, jnp.nan
    )


def live_lanes(programs: Programs, gains: Array, live: Array | None) -> Array:
    """Check the gains against the programs, and count the gain vectors to run for each tree."""
    require_precision(gains.dtype)
    if gains.ndim != 3 or gains.shape[:2] != programs.factors.shape or not gains.size:
        raise OptionError(
            f"Gains must be [P, L, C] with [P, L] = {list(programs.factors.shape)}, "
            f"not {list(gains.shape)}. For a tree's own gains, pass trees.gains[..., None]."
        )
    chains = gains.shape[2]
    wanted = chains if live is None else jnp.minimum(live, chains)
    return jnp.where(programs.nodes > 0, wanted, 0).astype(jnp.int32)


def is_live(live: Array, gains: Array) -> Array:
    """`[P, C]`: which gain vectors are run."""
    return jnp.arange(gains.shape[2]) < live[:, None]

"""The two calls through which all learning runs. Both work under `jit` and `vmap`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import chex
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
    live = live_lanes(programs, gains, windows, live)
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
    live = live_lanes(programs, gains, windows, live)
    rows = signal_rows(windows, programs.vocabulary, gains.dtype)
    if host := tuned_host(backend):
        result = kernels.outputs(host, programs, gains, rows, live)
    else:
        result = reference.outputs(programs, gains, rows)
    is_sample = jnp.arange(result.shape[3]) < windows.lengths[:, None]
    return jnp.where(
        (is_live(live, gains)[:, :, None, None] & is_sample)[..., None], result, jnp.nan
    )


@contextmanager
def shapes_of(rule: str) -> Iterator[None]:
    """What chex finds wrong with a caller's arrays becomes an error that states the rule."""
    try:
        yield
    except AssertionError as error:
        raise OptionError(f"{rule} {error}") from None


def live_lanes(programs: Programs, gains: Array, windows: Windows, live: Array | None) -> Array:
    """Check the shapes of a call, and count the gain vectors to run for each tree."""
    require_precision(gains.dtype)
    with shapes_of("Gains must be [P, L, C]. For a tree's own, pass trees.gains[..., None]."):
        chex.assert_shape(gains, (*programs.factors.shape, None))
        chex.assert_scalar_positive(gains.size)
    with shapes_of("Windows must be [W, T, columns], [W, T] and [W], and `live` [P]."):
        chex.assert_rank(list(windows), [3, 3, 2, 1, 1])
        chex.assert_equal_shape_prefix(windows[:3], 2)
        chex.assert_equal_shape_prefix(windows, 1)
        chex.assert_is_broadcastable(jnp.shape(0 if live is None else live), gains.shape[:1])
    chains = gains.shape[2]
    wanted = chains if live is None else jnp.minimum(live, chains)
    return jnp.where(programs.nodes > 0, wanted, 0).astype(jnp.int32)


def is_live(live: Array, gains: Array) -> Array:
    """`[P, C]`: which gain vectors are run."""
    return jnp.arange(gains.shape[2]) < live[:, None]

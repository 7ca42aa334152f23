"""The normal equations with some gains eliminated, from which edits of a tree are priced."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import sequential_vmap

from gpsajax.evaluate.algebra import inverse_factor, unit_diagonal
from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.calls import live_lanes
from gpsajax.evaluate.elimination_rules import RIDGE, added_by_losing
from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs, signal_rows
from gpsajax.evaluate.normal_equations import NormalEquations, normal_equations
from gpsajax.evaluate.tuned.elimination import eliminate_in_kernel
from gpsajax.evaluate.windows import Windows
from gpsajax.trees.tensors import require_precision


class Eliminated(NamedTuple):
    """In float64, with each gain scaled so that JᵀJ has a unit diagonal. The vectors are `[P, F]`.

    The first gains are probes, and the others follow whatever changes so as to keep the loss least.
    """

    loss: Array  # [P]; infinite for a tree that blew up or is not live.
    lost: Array  # [P]; the follower with the highest bonus less log(1 + `added_by_losing`).
    scales: Array  # A scaled gain's unit; 0 for a gain with no effect, and beyond a tree's count.
    pulls: Array  # What is left of a probe's entry of Jᵀr.
    diagonal: Array  # What is left of a probe's entry of JᵀJ; for a follower, the inverse's entry.
    column: Array  # For the followers, the inverse's column of the one that is `lost`.


def eliminate(
    programs: Programs, gains: Array, free: Array, counts: Array, probes: int, bonuses: Array,
    windows: Windows, loss: Loss, is_live: Array, backend: str,
) -> Eliminated:  # fmt: skip
    """Like `normal_equations`, but a tuned back end keeps the matrix inside its kernel.

    `bonuses` is `[P, F]`, and minus infinity for a gain that must not be lost.
    """
    require_precision(np.float64)
    if host := tuned_host(backend):
        rows = signal_rows(windows, programs.vocabulary, gains.dtype)
        live = live_lanes(programs, gains[..., None], windows, is_live)
        arguments = programs, gains, free, counts, probes, bonuses, rows, loss, live
        total, lost, *vectors = eliminate_in_kernel(host, *arguments)
        has_run = (live > 0) & jnp.isfinite(total)
    else:
        # Under `vmap`, `normal_equations` could not know how many Jacobians it holds at once.
        linearise = sequential_vmap(
            lambda *a: normal_equations(*a[1:], is_live=a[0], backend=backend)
        )
        equations = linearise(is_live, programs, gains, free, counts, windows, loss)
        own = jnp.take_along_axis(gains, free, axis=1)
        total, lost, *vectors = jax.vmap(partial(_by_cholesky, probes))(equations, own, bonuses)
        has_run = jnp.isfinite(total)
    is_used = has_run[:, None] & (jnp.arange(free.shape[1]) < counts[:, None])
    is_follower = is_used & (jnp.arange(free.shape[1]) >= probes)
    return Eliminated(
        jnp.where(has_run, total, jnp.inf),
        jnp.where(has_run, lost, probes),
        jnp.where(is_used, vectors[0], 0),
        jnp.where(is_used & ~is_follower, vectors[1], 0),
        jnp.where(is_used, vectors[2], 1),
        jnp.where(is_follower, vectors[3], 0),
    )


def scaled_gains(gains: Array, scales: Array) -> Array:
    """In the units of `Eliminated`."""
    return jnp.where(scales > 0, gains / scales, 0)


def _by_cholesky(
    probes: int, equations: NormalEquations, gains: Array, bonuses: Array
) -> Eliminated:
    matrix, scales = unit_diagonal(equations.matrix)
    gradient = equations.gradient * scales
    factor = inverse_factor(matrix[probes:, probes:] + RIDGE * jnp.eye(len(gains) - probes))
    shared, inverse = factor @ matrix[probes:, :probes], jnp.sum(factor**2, axis=0)
    pulls = gradient[:probes] - (factor @ gradient[probes:]) @ shared
    added = added_by_losing(scaled_gains(gains, scales)[probes:], inverse, equations.loss)
    merits = bonuses[probes:] - jnp.log1p(added)
    lost = jnp.argmax(jnp.where(jnp.isnan(merits), -jnp.inf, merits)).astype(jnp.int32)
    return Eliminated(
        equations.loss,
        probes + lost,
        scales,
        jnp.pad(pulls, (0, len(inverse))),
        jnp.concatenate([1 - jnp.sum(shared**2, axis=0), inverse]),
        jnp.pad(factor[:, lost] @ factor, (probes, 0)),
    )

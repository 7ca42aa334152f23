"""The third call through which learning runs: the normal equations of Gauss-Newton."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gpsajax.errors import OptionError
from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.calls import live_lanes, outputs
from gpsajax.evaluate.differences import first_step
from gpsajax.evaluate.loss_table import SQUARED, Loss, residual
from gpsajax.evaluate.machine import Programs, ring_cells, signal_rows
from gpsajax.evaluate.tuned.gram import gram_matrices
from gpsajax.evaluate.windows import Windows
from gpsajax.trees.tensors import require_precision

_BATCH_NUMBERS = 1 << 26  # Of the Jacobians and rings that the `jax` back end holds at once.


class NormalEquations(NamedTuple):
    """In float64, for the weighted residuals r whose sum of squares is the loss."""

    matrix: Array  # JᵀJ, [P, F, F]; zero beyond a tree's count of free gains.
    gradient: Array  # Jᵀr, [P, F]
    loss: Array  # rᵀr, [P]; infinite, with the rest zero, for a tree that blew up or is not live.


@partial(jax.jit, static_argnames="backend")
def normal_equations(
    programs: Programs,
    gains: Array,
    free: Array,
    counts: Array,
    windows: Windows,
    loss: Loss = SQUARED,
    *,
    steps: Array | None = None,
    is_live: Array | None = None,
    backend: str = "auto",
) -> NormalEquations:
    """Linearise the free run in the first `counts[P]` of the gains at the positions `free[P, F]`.

    `gains` is `[P, L]`. The slopes are forward differences, over `steps[P, F]`.
    """
    require_precision(np.float64)
    live = live_lanes(programs, gains[..., None], windows, is_live)
    width = free.shape[1]
    if width > gains.shape[1]:
        raise OptionError(f"There are {width} free gains, but only {gains.shape[1]} nodes.")
    free, counts = jnp.clip(free, 0, gains.shape[1] - 1), jnp.clip(counts, 0, width)
    if steps is None:
        steps = first_step(jnp, jnp.take_along_axis(gains, free, axis=1))
    if host := tuned_host(backend):
        rows = signal_rows(windows, programs.vocabulary, gains.dtype)
        gram = gram_matrices(host, programs, gains, steps, free, counts, rows, loss, live)
    else:
        one = partial(_gram_from_outputs, windows, loss, backend)
        rings = len(windows.lengths) * ring_cells(programs.vocabulary, gains.shape[1])
        each = (width + 1) * (windows.targets.size + rings)
        batch = min(len(gains), max(_BATCH_NUMBERS // each, 1))
        trees = programs, gains, steps, free, (counts + 1) * live
        gram = lax.map(lambda tree: one(*tree), trees, batch_size=batch)

    column = jnp.arange(width + 1)
    has_run = (live > 0) & jnp.isfinite(gram[:, 0, 0])
    is_used = (column <= counts[:, None]) & has_run[:, None]
    scale = 1 / jnp.concatenate([jnp.ones_like(steps[:, :1]), steps], axis=1).astype(np.float64)
    gram = jnp.where(column[:, None] >= column, gram, gram.mT) * scale[:, None] * scale[..., None]
    gram = jnp.where(is_used[:, None] & is_used[..., None], gram, 0)
    return NormalEquations(
        gram[:, 1:, 1:], gram[:, 1:, 0], jnp.where(has_run, gram[:, 0, 0], jnp.inf)
    )


def _gram_from_outputs(
    windows: Windows, loss: Loss, backend: str, program: Programs, gains: Array, steps: Array,
    free: Array, lanes: Array,
) -> Array:  # fmt: skip
    moves = (jnp.arange(len(gains))[:, None] == free) * steps
    moved = gains[:, None] + jnp.pad(moves, ((0, 0), (1, 0)))
    programs = jax.tree.map(lambda field: field[None], program)
    values = outputs(programs, moved[None], windows, live=lanes[None], backend=backend)[0]
    targets = windows.targets.astype(values.dtype)
    if loss.whitening is not None:
        last_errors = jnp.pad((values - targets)[:, :, :-1], ((0, 0), (0, 0), (1, 0), (0, 0)))
        values -= loss.whitening * last_errors
    errors = residual(jnp, loss.function, values, targets, loss.parameter)
    is_sample = (jnp.arange(errors.shape[2]) < windows.lengths[:, None])[..., None]
    weights = windows.weights[..., None] * is_sample
    root = jnp.sqrt(weights / (weights.sum() * errors.shape[-1]))
    residuals = jnp.where(is_sample, errors * root, 0).reshape(len(errors), -1).astype(np.float64)
    changes = residuals[1:] - residuals[0]
    columns = jnp.concatenate([residuals[:1], jnp.where(jnp.isfinite(changes), changes, 0)])
    return columns @ columns.T

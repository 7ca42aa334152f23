"""Refit, measure and cross-validate a short list of formulas, in whole batches of one shape."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.normal_equations import normal_equations
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.learners import Learner, Lesson
from gpsajax.learn.least_squares import LeastSquares, free_gains, trial_gains
from gpsajax.runtime.compile_cache import CachedJit
from gpsajax.settings import pytree, static
from gpsajax.trees.formula import Formula
from gpsajax.trees.tensors import Trees, pack, padded, unpack
from gpsajax.trees.vocabulary import Vocabulary

BLOCKS = 8

_BATCH = 40
_DAMPINGS = np.array([1e-9, 1e-6, 1e-3, 1.0])
_STRONGER_DAMPINGS = np.array([1e-4, 1e-1, 1e2, 1e5])  # On other losses, Gauss-Newton overshoots.

PLAIN = dataclasses.replace(SQUARED, whitening=0.0)


@pytree
class Refit:
    """Everything is in float64."""

    vocabulary: Vocabulary = static()
    capacity: int = static()
    backend: str = static()
    learner: Learner = LeastSquares(iterations=10, tolerance=5e-4)

    def losses(
        self, formulas: Sequence[Formula], windows: Windows, loss: Loss = PLAIN
    ) -> np.ndarray:
        """Each formula's loss."""
        return self._run(_losses, formulas, windows, loss)

    def refitted(self, formulas: Sequence[Formula], windows: Windows, loss: Loss) -> list[Formula]:
        """The formulas with their gains fitted to these windows."""
        if not formulas:
            return []
        return unpack(self._run(_refitted, formulas, windows, loss))

    def cross_validated(
        self, formulas: Sequence[Formula], windows: Windows, loss: Loss
    ) -> np.ndarray:
        """The loss, unwhitened, on each eighth of the data, after a refit on the other seven.

        The formulas must fit the whole, so that one Levenberg-Marquardt step is refit enough.
        """
        return self._run(_cross_validated, formulas, _blocks(windows), loss)

    def _run(self, function: Callable[..., Any], formulas: Sequence[Formula], *more: Any) -> Any:
        results = []
        for start in range(0, max(len(formulas), 1), _BATCH):
            trees = padded(
                pack(formulas[start : start + _BATCH], self.vocabulary, self.capacity, np.float64),
                _BATCH,
            )
            results.append(function(self, trees, *more))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(formulas)], *results)


def _blocks(windows: Windows) -> Windows:
    """`[BLOCKS, W', T]`: runs of many windows, or else copies that each score a stretch of time."""
    host = jax.device_get(windows)
    count = int(np.count_nonzero(host.lengths))
    if count >= BLOCKS:
        rows = np.arange(BLOCKS)[:, None] * count // BLOCKS
        rows = rows + np.arange(-(-len(host.lengths) // BLOCKS))
        is_own = rows < (np.arange(BLOCKS)[:, None] + 1) * count // BLOCKS
        blocks = jax.tree.map(lambda field: field[np.minimum(rows, count - 1)], host)
        return blocks._replace(
            weights=blocks.weights * is_own[..., None], lengths=blocks.lengths * is_own
        )
    is_scored = host.weights > 0
    block = (np.cumsum(is_scored).reshape(is_scored.shape) - 1) * BLOCKS // is_scored.sum()
    blocks = jax.tree.map(lambda field: np.stack([field] * BLOCKS), host)
    return blocks._replace(weights=blocks.weights * (block == np.arange(BLOCKS)[:, None, None]))


@CachedJit
def _losses(refit: Refit, trees: Trees, windows: Windows, loss: Loss) -> Array:
    programs = lower(trees, refit.vocabulary)
    return losses(programs, trees.gains[..., None], windows, loss, backend=refit.backend)[:, 0]


@CachedJit
def _refitted(refit: Refit, trees: Trees, windows: Windows, loss: Loss) -> Trees:
    programs, everyone = lower(trees, refit.vocabulary), jnp.ones(len(trees.ops), bool)
    lesson = Lesson(trees, programs, windows, loss, everyone, jnp.inf * everyone, refit.backend)
    return trees._replace(gains=refit.learner(jax.random.key(0), lesson).gains)


@partial(CachedJit, is_hot=True)
def _cross_validated(refit: Refit, trees: Trees, blocks: Windows, loss: Loss) -> Array:
    vocabulary, backend = refit.vocabulary, refit.backend
    programs, (free, counts) = lower(trees, vocabulary), jax.vmap(free_gains)(trees)
    shares = blocks.weights.sum(axis=(1, 2)) / blocks.weights.sum()
    linearise = partial(
        normal_equations, programs, trees.gains, free, counts, loss=loss, backend=backend
    )
    others = (1 - jnp.eye(BLOCKS)) * shares
    each = jax.vmap(linearise)(blocks)
    each = each._replace(loss=jnp.where(shares[:, None] > 0, each.loss, 0))
    left_out = jax.tree.map(lambda field: jnp.tensordot(others, field, 1), each)
    dampings = _DAMPINGS if loss.function is SQUARED.function else _STRONGER_DAMPINGS
    by_tree = jax.vmap(trial_gains, (0, 0, 0, None))
    gains = jax.vmap(by_tree, (0, None, None, None), 2)(
        left_out, trees.gains, free, jnp.asarray(dampings)
    )
    gains = gains.reshape(*trees.gains.shape, -1)

    def errors(loss: Loss) -> Array:
        """`[P, block scored, block left out, damping]`, weighted by the scored block's share."""
        each = jax.vmap(partial(losses, programs, gains, loss=loss, backend=backend), out_axes=1)(
            blocks
        )
        return jnp.where(shares[:, None] > 0, each * shares[:, None], 0).reshape(
            len(gains), BLOCKS, BLOCKS, -1
        )

    # The damping is the best for the seven blocks, as in any iteration; the eighth has no say.
    is_left_out = jnp.eye(BLOCKS, dtype=bool)[..., None]
    best = jnp.where(is_left_out, 0, errors(loss)).sum(axis=1).argmin(axis=2)
    held_out = jnp.where(is_left_out, errors(dataclasses.replace(loss, whitening=0.0)), 0).sum(
        axis=1
    )
    return jnp.take_along_axis(held_out, best[..., None], axis=2).sum(axis=(1, 2))

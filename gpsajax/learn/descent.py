"""Gradient descent on the gains, for any differentiable loss."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.evaluate.calls import losses
from gpsajax.learn.learners import Learned, Lesson
from gpsajax.settings import pytree, static
from gpsajax.trees.tensors import choose


@pytree
class Descent:
    """Each tree keeps the best point that an optax optimiser visits in `steps` steps.

    The default is Adam, with a `rate` that falls to 0. Only the `jax` back end has gradients, so
    this learner uses it whichever back end the lesson names.
    """

    steps: int = static(100)
    rate: ArrayLike = 0.1
    optimiser: Any = static(None)

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """See `Learner`."""
        import optax

        live, start = lesson.is_live.astype(jnp.int32), lesson.trees.gains
        optimiser = self.optimiser or optax.adam(
            optax.cosine_decay_schedule(self.rate, max(self.steps, 1))
        )

        def total(gains: Array) -> tuple[Array, Array]:
            each = losses(
                lesson.programs, gains[..., None], lesson.windows, lesson.loss,
                live=live, backend="jax",
            )[:, 0]  # fmt: skip
            return jnp.where(jnp.isfinite(each), each, 0).sum(), each

        def step(state: Any, _: None) -> tuple[Any, Array]:
            gains, memory, best = state
            slopes, each = jax.grad(total, has_aux=True)(gains)
            slopes = jnp.where(jnp.isfinite(slopes) & (lesson.trees.ops != 0), slopes, 0)
            moves, memory = jax.vmap(optimiser.update)(slopes, memory, gains)
            best = choose(each < best[1], (gains, each), best)
            return ((gains + moves).astype(gains.dtype), memory, best), each

        first = start, jax.vmap(optimiser.init)(start), (start, jnp.full_like(start[:, 0], jnp.inf))
        (*_, (gains, lowest)), visited = lax.scan(step, first, length=self.steps + 1)
        # A gradient costs about two more passes.
        return Learned(gains, lowest, visited[0], live * 3 * (self.steps + 1))

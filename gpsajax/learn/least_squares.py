"""Levenberg-Marquardt on the free-run error, for every tree at once."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.evaluate.algebra import damped_step
from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.calls import live_lanes, losses
from gpsajax.evaluate.differences import first_step, next_step
from gpsajax.evaluate.normal_equations import NormalEquations, normal_equations
from gpsajax.learn.learners import Learned, Lesson
from gpsajax.learn.least_squares_kernel import fit_in_kernel
from gpsajax.learn.least_squares_rules import DAMPINGS, SHIFT, goes_on, resistance
from gpsajax.settings import pytree
from gpsajax.trees.free_parameters import is_free, positions
from gpsajax.trees.tensors import Trees, choose, require_precision


def free_gains(tree: Trees) -> tuple[Array, Array]:
    """The positions of one individual's free gains, and their count.

    There is room for two nodes in three, which only a tree of little but filters exceeds.
    """
    return positions(is_free(tree), min(tree.capacity, 2 * tree.capacity // 3 + 4))


def trial_gains(equations: NormalEquations, gains: Array, free: Array, dampings: Array) -> Array:
    """One tree's gains after a step with each of the dampings, `[L, dampings]`."""
    diagonal = jnp.diagonal(equations.matrix) + resistance(jnp, equations.loss, gains[free])
    steps = jax.vmap(damped_step, (None, None, 0), 1)(*equations[:2], dampings[:, None] * diagonal)
    return jnp.repeat(gains[:, None], len(dampings), axis=1).at[free].add(steps.astype(gains.dtype))


@pytree
class LeastSquares:
    """A learner that sums in float64, so it needs `jax.enable_x64`.

    A loss that is not the squared one must not be negative: its roots are the residuals.
    A fit ends after `iterations`, when one lowers the loss by less than the share `tolerance`, or
    when it is too slow to reach the tree's bar.
    """

    iterations: ArrayLike = 12
    tolerance: ArrayLike = 0.003

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """See `Learner`."""
        require_precision(jnp.float64)
        gains = lesson.trees.gains
        live = live_lanes(lesson.programs, gains[..., None], lesson.windows, lesson.is_live)
        free, counts = jax.vmap(free_gains)(lesson.trees)
        if host := tuned_host(lesson.backend):
            limits = self.iterations, self.tolerance
            fitted = fit_in_kernel(host, lesson, free, counts, live, *limits)
        else:
            fitted = self._fit_by_steps(lesson, free, counts, live > 0)
        worst = jnp.full_like(fitted.losses, jnp.inf)
        fitted = fitted._replace(gains=jnp.where(lesson.trees.ops != 0, fitted.gains, gains))
        return choose(live > 0, fitted, Learned(gains, worst, worst, 0 * live))

    def _fit_by_steps(self, lesson: Lesson, free: Array, counts: Array, is_live: Array) -> Learned:
        programs, windows, backend = lesson.programs, lesson.windows, lesson.backend
        start, dtype = lesson.trees.gains, lesson.trees.gains.dtype

        def iterate(state: Any) -> Any:
            iteration, is_going, steps, (gains, loss, first_loss, passes) = state
            equations = normal_equations(
                programs, gains, free, counts, windows, lesson.loss,
                steps=steps, is_live=is_going, backend=backend,
            )  # fmt: skip
            first_loss = jnp.where(iteration == 0, equations.loss.astype(dtype), first_loss)
            loss = jnp.where(iteration == 0, first_loss, loss)
            tries = (
                is_going
                & (counts > 0)
                & (loss > 0)
                & (loss < jnp.inf)
                & (iteration < self.iterations)
            )

            dampings = jnp.where(iteration % 2, SHIFT, 1) * DAMPINGS
            trials = jax.vmap(trial_gains, (0, 0, 0, None))(equations, gains, free, dampings)
            live = tries * jnp.int32(len(DAMPINGS))
            tried = losses(programs, trials, windows, lesson.loss, live=live, backend=backend)

            new, best = jnp.minimum(tried.min(axis=1), loss), tried.argmin(axis=1)
            gains = choose(
                new < loss, jnp.take_along_axis(trials, best[:, None, None], 2)[..., 0], gains
            )
            moved = (jnp.diagonal(equations.matrix, axis1=1, axis2=2) * steps**2).astype(dtype)
            steps = next_step(jnp, jnp.take_along_axis(gains, free, axis=1), steps, moved)
            learned = Learned(gains, new, first_loss, passes + is_going * (counts + 1) + live)
            is_going = tries & goes_on(loss, new, self.tolerance, lesson.bars)
            return iteration + 1, is_going & (iteration + 1 < self.iterations), steps, learned

        steps = first_step(jnp, jnp.take_along_axis(start, free, axis=1))
        unknown = Learned(start, start[:, 0], start[:, 0], 0 * counts)
        return lax.while_loop(lambda state: state[1].any(), iterate, (0, is_live, steps, unknown))[
            -1
        ]

"""Selection by the error on each case, which keeps specialists that a mean would lose."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evolve import sampling
from gpsajax.evolve.population import Population
from gpsajax.evolve.selection import Selection
from gpsajax.settings import pytree


@pytree
class Lexicase(Selection):
    """La Cava's semi-dynamic epsilon-lexicase selection.

    For each parent, the cases come in a random order. Each keeps only those that are near the best
    of the remaining ones: within `epsilon` times the population's median absolute deviation.
    """

    epsilon: ArrayLike = 1.0

    sees_errors = True

    def parents(self, key: Array, population: Population, count: int) -> Array:
        """See `Selection`."""
        if population.errors is None:
            raise OptionError("Lexicase selection needs each case's error. Tell losses of [P, K].")
        errors = population.errors.T
        finite = jnp.where(jnp.isfinite(errors), errors, jnp.nan)
        deviations = jnp.abs(finite - jnp.nanmedian(finite, axis=1, keepdims=True))
        margins = self.epsilon * jnp.nan_to_num(jnp.nanmedian(deviations, axis=1))

        def pick(key: Array) -> Array:
            order_key, luck_key = jax.random.split(key)
            order = jnp.argsort(sampling.uniform(order_key, margins.shape))

            def narrow(state: Any) -> Any:
                turn, is_left = state
                own = errors[order[turn]]
                bar = jnp.where(is_left, own, jnp.inf).min() + margins[order[turn]]
                return turn + 1, is_left & (own <= bar)

            start = 0, jnp.ones(len(population.losses), bool)
            _, is_left = lax.while_loop(
                lambda s: (s[0] < len(order)) & (s[1].sum() > 1), narrow, start
            )
            return sampling.weighted_index(luck_key, is_left)

        return lax.map(pick, jax.random.split(key, 2 * count), batch_size=256).reshape(count, 2)

"""Selection by several objectives at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gpsajax.evolve.population import Population
from gpsajax.evolve.selection import Selection, Tournament
from gpsajax.settings import pytree, static


def loss_and_size(population: Population) -> Array:
    """The default objectives."""
    return jnp.stack([population.losses, population.trees.nodes], axis=1)


@pytree
class NSGA2(Selection):
    """Deb's NSGA-II: individuals rank by their front, and within one by their crowding distance.

    `objectives(population)` gives `[P, M]` numbers to minimise, by default the loss and the size.
    Parents win tournaments of two. For Deb's survival too, use `SteadyState(children=population)`.
    Time and memory grow as the square of the population.
    """

    objectives: Callable[[Population], Array] = static(loss_and_size)
    sees_errors: bool = static(False)

    def __call__(self, luck: Array) -> Array:
        """See `Selection`."""
        return Tournament(2)(luck)

    def scores(self, pool: Population) -> Array:
        """See `Selection`."""
        values = jnp.asarray(self.objectives(pool), float)
        # One that blew up must not lead a front by its size.
        values = jnp.where(jnp.isfinite(values).all(axis=1, keepdims=True), values, jnp.inf)
        fronts = _fronts(values)
        distances = jax.vmap(_gaps, (1, None))(values, fronts).sum(axis=0)
        return jnp.argsort(jnp.lexsort((-distances, fronts))).astype(pool.losses.dtype)


def _fronts(values: Array) -> Array:
    """The longest chain of individuals above each, in which one dominates the next."""
    is_no_worse = (values[:, None] <= values).all(axis=2)
    dominates = is_no_worse & ~is_no_worse.T

    def deepen(state: Any) -> Any:
        return jnp.where(dominates, state[0][:, None] + 1, 0).max(axis=0), state[0]

    top = jnp.zeros(len(values), jnp.int32)
    return lax.while_loop(lambda state: (state[0] != state[1]).any(), deepen, (top, top - 1))[0]


def _gaps(values: Array, fronts: Array) -> Array:
    """Between each one's neighbours on its front, over that front's range. Ends get infinity."""
    order = jnp.lexsort((values, fronts))
    values, fronts = values[order], fronts[order]
    first, stop = (jnp.searchsorted(fronts, fronts, side) for side in ("left", "right"))
    gaps = (jnp.roll(values, -1) - jnp.roll(values, 1)) / (values[stop - 1] - values[first])
    is_end = (jnp.arange(len(order)) == first) | (jnp.arange(len(order)) == stop - 1)
    return jnp.zeros_like(values).at[order].set(jnp.where(is_end, jnp.inf, jnp.nan_to_num(gaps)))

"""The best individual of each size that a search has met."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.trees.formula import Formula
from gpsajax.trees.tensors import Trees, choose, take, unpack


class Front(NamedTuple):
    """Row n holds the best individual of n + 1 nodes; its loss is infinite if there is none."""

    trees: Trees  # [L, L]
    losses: Array  # [L]

    @classmethod
    def of(cls, trees: Trees, losses: Array) -> "Front":
        """The best of each size among `[P, L]` trees."""
        by_size = jnp.where(trees.nodes == jnp.arange(trees.capacity)[:, None] + 1, losses, jnp.inf)
        return cls(take(trees, jnp.argmin(by_size, axis=1)), jnp.min(by_size, axis=1))

    def merged(self, other: "Front") -> "Front":
        """The better of each size."""
        return choose(other.losses < self.losses, other, self)

    def best(self) -> tuple[Trees, Array]:
        """The individual with the lowest loss, the smallest of equals, and that loss."""
        return take(self, jnp.argmin(self.losses))

    def bars(self) -> Array:
        """For each size, the lowest loss of that size or less."""
        return jax.lax.cummin(self.losses)

    def is_undominated(self) -> Array:
        """Which rows beat every smaller one."""
        return self.losses < jnp.roll(self.bars(), 1).at[0].set(jnp.inf)

    def formulas(self) -> list[Formula]:
        """The undominated rows on the host, smallest first."""
        return unpack(take(jax.device_get(self.trees), np.asarray(self.is_undominated())))

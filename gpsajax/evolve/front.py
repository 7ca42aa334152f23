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

    def formulas(self) -> list[Formula]:
        """The undominated rows on the host, smallest first."""
        host = jax.device_get(self)
        smaller = np.minimum.accumulate(np.concatenate([[np.inf], host.losses[:-1]]))
        return unpack(take(host.trees, host.losses < smaller))

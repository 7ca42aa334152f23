"""Individuals with their losses, and the figures that describe them as a whole."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from gpsajax.evolve.counts import Count
from gpsajax.learn.draws import derive
from gpsajax.trees.tensors import Trees


def fitness(loss: Any) -> Any:
    """The papers' fitness, 1 / (1 + loss). It is for reports: it cannot tell tiny losses apart."""
    return 1 / (1 + loss)


class Population(NamedTuple):
    """Individuals, with the gains that they have learned.

    `errors` has a column for each case or objective, if those were told or the selection sees them.
    """

    trees: Trees
    losses: Array
    birth_losses: Array
    passes: Array  # The gain vectors that each ran over the data, at birth and in learning.
    errors: Array | None = None

    @property
    def fit(self) -> Array:
        """Fitness after learning."""
        return fitness(self.losses)

    @property
    def fab(self) -> Array:
        """Fitness at birth."""
        return fitness(self.birth_losses)


class Census(NamedTuple):
    """One generation in figures.

    They are the lowest loss so far, the median loss, the mean fitness at birth, the mean size, the
    share of the structures that are distinct, and the node evaluations so far.
    """

    best_loss: Any
    median_loss: Any
    fab: Any
    size: Any
    diversity: Any
    evaluations: Count


def structure_hashes(trees: Trees) -> Array:
    """Equal for trees that differ only in their gains."""
    ops, numbers = (field.astype(jnp.uint32) for field in trees[:2])
    slots = jnp.arange(trees.capacity, dtype=jnp.uint32)
    return derive(derive(numbers, ops), slots).sum(axis=-1, dtype=jnp.uint32)

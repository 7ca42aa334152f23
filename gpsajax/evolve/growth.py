"""Grow random trees."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from gpsajax.evolve import sampling
from gpsajax.evolve.sampling import Palette
from gpsajax.settings import pytree
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.tensors import Trees, table_column
from gpsajax.trees.vocabulary import Vocabulary

MAX_DEPTH = 30


@pytree
class Ramped:
    """Ramped half-and-half: a depth is drawn, and the tree is full to it or stops at random."""

    shallowest: ArrayLike = 1
    deepest: ArrayLike = 4

    def __call__(self, key: Array) -> Array:
        """The chance of a function at each depth, for one tree."""
        along, half = sampling.uniform(key, (2,))
        limit = self.shallowest + jnp.floor(
            along * (jnp.subtract(self.deepest, self.shallowest) + 1)
        )
        depth = jnp.arange(MAX_DEPTH)
        return jnp.where((half < 0.5) | (depth == 0), 1.0, 0.6) * (depth < limit)


@pytree
class Percentage:
    """The 1995 paper's growth: an operand at depth d is an expression with chance p^d."""

    percentage: ArrayLike = 80.0

    def __call__(self, key: Array) -> Array:
        """The chance of a function at each depth."""
        return jnp.divide(self.percentage, 100) ** jnp.arange(MAX_DEPTH)


def grow(
    key: Array,
    vocabulary: Vocabulary,
    palette: Palette,
    branching: Array,
    capacity: int,
    *,
    trees: int = 1,
    dtype: DTypeLike = jnp.float32,
) -> Trees:
    """One individual of `trees` trees, with random gains.

    A node at depth d is a function with chance `branching[d]`, if there is room for its children.
    """
    leaf_key, function_key, luck_key, gain_key = jax.random.split(key, 4)
    shape = (capacity,)
    leaves = sampling.random_leaves(leaf_key, vocabulary, palette, shape)
    functions = sampling.random_functions(function_key, vocabulary, palette, shape)
    operands, coefficients = (table_column(f, functions[0]) for f in ("operands", "coefficients"))

    def place(state: Any, drawn: Any) -> tuple[Any, Array]:
        # Bit d of `open_depths` says that an operand is still due at depth d. A first operand is
        # placed before any other at its depth is due, so it needs no bit.
        depth, open_depths, coefficients_due, finished = state
        slot, luck, operands, coefficients = drawn
        is_done, is_coefficient = finished == trees, coefficients_due > 0
        needed = slot + 1 + lax.population_count(open_depths) + operands + coefficients
        is_function = (luck < branching[depth]) & (depth < MAX_DEPTH - 1)
        is_function &= (needed <= capacity * (finished + 1) // trees) & ~is_coefficient & ~is_done
        is_leaf = ~(is_function | is_coefficient | is_done)

        next_open = jnp.maximum(31 - lax.clz(open_depths), 0)
        toggled = jnp.where(is_function, (operands - 1) << (depth + 1), (1 << next_open) & -2)
        state = (
            jnp.where(is_leaf, next_open, depth + is_function),
            open_depths ^ toggled * (is_function | is_leaf),
            coefficients_due - is_coefficient + is_function * coefficients,
            finished + (is_leaf & (open_depths == 0)),
        )
        return state, jnp.stack([is_function, is_leaf, is_coefficient])

    slots = jnp.arange(capacity, dtype=jnp.int32)
    drawn = slots, sampling.uniform(luck_key, shape), operands, coefficients
    is_function, is_leaf, is_coefficient = lax.scan(place, (jnp.int32(0),) * 4, drawn)[1].T
    ops = (
        is_function * functions[0] + is_leaf * leaves[0] + is_coefficient * jnp.int32(OPCODES["k"])
    )
    numbers = is_function * functions[1] + is_leaf * leaves[1]
    gains = jnp.where(ops != 0, sampling.random_gains(gain_key, shape, dtype), 0)
    return Trees(ops, numbers, gains, _sizes(ops))


def _sizes(ops: Array) -> Array:
    """A subtree ends where the count of children still due first falls below its start."""
    change = table_column("arity", ops) - 1
    due, slot = jnp.cumsum(change), jnp.arange(len(ops), dtype=jnp.int32)

    def size(at: Array) -> Array:
        return (
            jnp.min(jnp.where((slot >= at) & (due < due[at] - change[at]), slot, len(ops))) - at + 1
        )

    # In batches, so that a large capacity does not need its square in memory.
    return lax.map(size, slot, batch_size=32 if len(ops) > 64 else len(ops)) * (ops != 0)

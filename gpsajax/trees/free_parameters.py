"""Who is whose parent in one individual, and which of its gains matter."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gpsajax.trees.formula import Formula, subtree_sizes
from gpsajax.trees.primitives import OPCODES, TABLE
from gpsajax.trees.tensors import Trees, table_column


def parents(tree: Trees) -> Array:
    """For each operand, its parent's position. It is -1 for roots, coefficients and padding."""
    slot, operands = jnp.arange(tree.capacity, dtype=jnp.int32), table_column("operands", tree.ops)
    first = slot + 1 + table_column("coefficients", tree.ops)
    second = first + jnp.take(tree.sizes, first, mode="clip")
    children = jnp.where(
        jnp.stack([operands > 0, operands > 1]), jnp.stack([first, second]), len(slot)
    )
    return jnp.full_like(slot, -1).at[children].set(jnp.stack([slot, slot]), mode="drop")


def has_scaling(ops: Array, scaling: str) -> Array:
    """See `Primitive`."""
    return jnp.take(np.array([row.scaling == scaling for row in TABLE]), ops, mode="clip")


def is_free(tree: Trees) -> Array:
    """The gains that a fit should move, so that none repeats another's effect.

    That is one for each term of a sum, one for each product, and those on both sides of a curve.
    """
    slot, parent = jnp.arange(tree.capacity, dtype=jnp.int32), parents(tree)
    is_sum, is_product = has_scaling(tree.ops, "sum"), has_scaling(tree.ops, "product")
    is_factor = (parent >= 0) & is_product[parent]
    # A sum that is a factor holds its first term still, however many sums deep that lies.
    follows_a_sum = (slot > 0) & jnp.roll(is_sum, 1)
    is_held = is_factor[lax.cummax(jnp.where(follows_a_sum, 0, slot))]
    return (tree.ops != 0) & ((tree.ops == OPCODES["k"]) | ~(is_sum | is_held))


def free_flags(formula: Formula) -> np.ndarray:
    """`is_free` for a formula on the host."""
    fields = [OPCODES[node.kind] for node in formula], subtree_sizes(formula)
    ops, sizes = (np.array(field, np.int32) for field in fields)
    return np.asarray(jax.jit(is_free)(Trees(ops, ops, ops, sizes)))  # type: ignore[arg-type]


def positions(flags: Array, most: int) -> tuple[Array, Array]:
    """Where the first `most` true flags are, padded with 0, and how many that is."""
    rank = jnp.cumsum(flags, dtype=jnp.int32)
    slot = jnp.arange(len(flags), dtype=jnp.int32)
    found = jnp.zeros(most, jnp.int32).at[jnp.where(flags, rank - 1, most)].set(slot, mode="drop")
    return found, jnp.minimum(rank[-1], most)

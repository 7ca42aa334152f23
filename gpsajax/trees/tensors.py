"""Trees as padded tensors in prefix order."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from gpsajax.errors import FormulaError, OptionError
from gpsajax.trees.formula import MAX_LAG, MAX_NODES, Formula, Node, subtree_sizes
from gpsajax.trees.primitives import OPCODES, TABLE
from gpsajax.trees.vocabulary import Vocabulary

COLUMN_STEP = MAX_LAG + 1


class Trees(NamedTuple):
    """Each field is `[..., L]`, and zero in the padding.

    An individual with several outputs holds one tree for each, back to back.
    """

    ops: Array  # Rows of the primitive table.
    numbers: Array  # column * COLUMN_STEP + N
    gains: Array
    sizes: Array  # Of the subtree under each node.

    @property
    def capacity(self) -> int:
        """The number of slots, L."""
        return self.ops.shape[-1]

    @property
    def nodes(self) -> Array:
        """The size of each individual."""
        return jnp.sum(self.ops != 0, axis=-1, dtype=jnp.int32)


def table_column(field: str, ops: Array) -> Array:
    """Look up a whole-number field of the primitive table for each opcode."""
    column = np.array([getattr(row, field) for row in TABLE], np.int32)
    return jnp.take(column, ops, mode="clip")


def take[PyTree](batch: PyTree, which: Array | np.ndarray | int | slice | tuple) -> PyTree:
    """Index the first axes of every leaf."""
    return jax.tree.map(lambda leaf: leaf[which], batch)


def choose[PyTree](flag: Array, chosen: PyTree, otherwise: PyTree) -> PyTree:
    """`jnp.where` over every leaf, with `flag` on the leading axes."""

    def where(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(flag, range(jnp.ndim(flag), jnp.ndim(a))), a, b)

    return jax.tree.map(where, chosen, otherwise)


def pack(
    formulas: Sequence[Formula],
    vocabulary: Vocabulary,
    capacity: int | None = None,
    dtype: DTypeLike = np.float32,
    *,
    trees: int | None = None,
) -> Trees:
    """Check formulas and pad them to `[len(formulas), capacity]`. See `validate` for `trees`."""
    capacity = capacity or max(map(len, formulas))
    if capacity > MAX_NODES:
        raise FormulaError(f"Trees can have at most {MAX_NODES} nodes, not {capacity}.")
    require_precision(dtype)
    ops, numbers, sizes = np.zeros((3, len(formulas), capacity), np.int32)
    gains = np.zeros((len(formulas), capacity), dtype)
    for row, formula in enumerate(formulas):
        if len(formula) > capacity:
            raise FormulaError(
                f"A formula has {len(formula)} nodes, but the limit is {capacity}. Raise the limit."
            )
        live = row, slice(len(vocabulary.check(formula, trees)))
        ops[live] = [OPCODES[node.kind] for node in formula]
        numbers[live] = [node.column * COLUMN_STEP + node.n for node in formula]
        gains[live] = [node.gain for node in formula]
        sizes[live] = subtree_sizes(formula)
    return Trees(*jax.device_put((ops, numbers, gains, sizes)))


def padded(trees: Trees, rows: int) -> Trees:
    """With empty rows added, so that the number of trees compiles nothing."""
    return jax.tree.map(lambda f: np.pad(f, ((0, rows - len(f)), (0, 0))), trees)


def unpack(trees: Trees) -> list[Formula]:
    """The formulas of `[P, L]` trees, or of one `[L]` tree."""
    rows = zip(*(np.atleast_2d(np.asarray(field)).tolist() for field in trees[:3]), strict=True)
    return [
        tuple(
            Node(TABLE[op].name, gain, number % COLUMN_STEP, number // COLUMN_STEP)
            for op, number, gain in zip(*row, strict=True)
            if op
        )
        for row in rows
    ]


def require_precision(dtype: DTypeLike) -> None:
    """Refuse a float type that the back ends lack, or that JAX would narrow in silence."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise OptionError(f"Use float32 or float64, not {np.dtype(dtype)}.")
    if jax.dtypes.canonicalize_dtype(dtype) != np.dtype(dtype):
        raise OptionError("float64 needs the whole computation inside `with jax.enable_x64():`.")

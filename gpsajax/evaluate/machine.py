"""The machine that every back end implements: its instructions, its memory and its data.

It has an accumulator, and runs one instruction for each function node, leaves being operands.
An instruction is four words:

    word    opcode | first child << 10 | second child << 20; children are positions in the gains
    load    0, or the leaf to load into the accumulator: a signal if > 0, the cell ~load if < 0
    spill   0, or the cell that keeps the accumulator's value before that load
    extra   the second operand (a signal or a cell, by the opcode), a state's cell, or the node's N

The first child is the one in the accumulator. An instruction multiplies each operand by its gain,
and leaves the node's result, before its own gain, in the accumulator.

Cells lie in a ring that turns by one for each sample, so what was written to cell c is in cell
c + d after d samples. That one rule serves past outputs, the stack, and the nodes' states.

Signals lie in rows of columns, one row for each sample, and are addressed from the oldest row
that a lag can reach.
"""

import jax.numpy as jnp
from jax import Array

from gpsajax.errors import DataError
from gpsajax.evaluate.windows import Windows
from gpsajax.settings import pytree, static
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.vocabulary import Vocabulary

FIELD_BITS = 10
FIELD_MASK = (1 << FIELD_BITS) - 1

# An opcode is FORMS * (1 + the function's place in the vocabulary) + flags. 0 only loads.
SECOND_IS_CELL, IS_SWAPPED, FORMS = 1, 2, 4

WEIGHT, IS_WARMUP, ONE, TARGETS = range(4)  # Columns. The inputs follow the targets.


@pytree
class Programs:
    """A lowered population. Outputs run last to first, the order of `stops` and `roots`."""

    code: Array  # [P, L, 4]
    factors: Array  # [P, L]; multiplies each gain, and so carries the constant table.
    nodes: Array  # [P]; 0 if the tree is outside the vocabulary, which gives the worst loss.
    ring_mask: Array  # [P]; the ring's length, a power of two, less one.
    remembered: Array  # [P]; this many cells, from 0 on, start at 0.
    output_cells: Array  # [P]; output o is written to cell o * output_cells.
    stops: Array  # [P, outputs]; the end of each output's instructions.
    roots: Array  # [P, outputs]
    vocabulary: Vocabulary = static()


def row_width(vocabulary: Vocabulary) -> int:
    """The number of columns in a row of signals."""
    return TARGETS + vocabulary.outputs + vocabulary.inputs


def ring_cells(vocabulary: Vocabulary, capacity: int) -> int:
    """The longest ring that a tree can need."""
    has_states = any(PRIMITIVES[name].states for name in vocabulary.functions)
    # A state costs a node two cells at most; a spill costs one cell and three nodes or more.
    working = 2 * capacity + vocabulary.stack_entries if has_states else capacity // 3
    return 1 << (vocabulary.outputs * (vocabulary.output_lags + 1) + working - 1).bit_length()


def signal_rows(windows: Windows, vocabulary: Vocabulary, dtype: jnp.dtype) -> Array:
    """`[W, input_lags + T, columns]`. Weights are scaled to sum to 1, and are -1 in the padding."""
    columns = windows.inputs.shape[-1], windows.targets.shape[-1]
    if columns != (vocabulary.inputs, vocabulary.outputs):
        raise DataError(
            f"The data has {columns[0]} input(s) and {columns[1]} target(s), but the vocabulary "
            f"has {vocabulary.inputs} and {vocabulary.outputs}."
        )
    time = jnp.arange(windows.weights.shape[1], dtype=jnp.int32)
    is_sample = time < windows.lengths[:, None]
    weights = jnp.where(is_sample, windows.weights, 0)
    weights = jnp.where(is_sample, weights / (weights.sum() * vocabulary.outputs), -1)
    own = jnp.stack([weights, time < windows.warmups[:, None], jnp.ones_like(weights)], axis=-1)
    rows = jnp.concatenate([own, windows.targets, windows.inputs], axis=-1, dtype=dtype)
    return jnp.pad(rows, ((0, 0), (vocabulary.input_lags, 0), (0, 0)))

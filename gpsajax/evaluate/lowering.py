"""Turn trees into programs for the machine, with no loop over nodes.

Nodes run in reverse prefix order, so the last child's result is spilled while the first child is
worked out, and spills nest like a stack.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evaluate import machine
from gpsajax.evaluate.machine import Programs
from gpsajax.trees.primitives import CONSTANTS, OPCODES, PRIMITIVES, TABLE
from gpsajax.trees.tensors import COLUMN_STEP, Trees, table_column
from gpsajax.trees.vocabulary import Vocabulary


@partial(jax.jit, static_argnames="vocabulary")
def lower(trees: Trees, vocabulary: Vocabulary, constants: ArrayLike | None = None) -> Programs:
    """Lower `[P, L]` trees. Gains stay outside, so one program serves every gain vector."""
    table = jnp.asarray(CONSTANTS if constants is None else constants, trees.gains.dtype)
    if table.size < vocabulary.constants:
        raise OptionError(
            f"The vocabulary has {vocabulary.constants} constants, but the table has {table.size}."
        )
    return jax.vmap(lambda tree: _lower_one(tree, vocabulary, table))(trees)


def _lower_one(tree: Trees, vocabulary: Vocabulary, constants: Array) -> Programs:
    capacity = tree.capacity
    slot = jnp.arange(capacity, dtype=jnp.int32)
    at = partial(jnp.take, mode="clip")
    operands = table_column("operands", tree.ops)
    is_function, is_binary = operands > 0, operands == 2

    starts = [jnp.int32(0)]
    for _ in range(vocabulary.outputs - 1):
        starts.append(jnp.minimum(starts[-1] + tree.sizes[starts[-1]], capacity - 1))
    roots = jnp.stack(starts[::-1])
    is_root = (slot[:, None] == roots).any(axis=1)

    memory = _Memory(tree, vocabulary)
    source, factors = _leaves(tree, vocabulary, constants, memory)

    # A root that is a leaf becomes an instruction that only loads itself.
    left = jnp.where(is_function, slot + 1 + table_column("coefficients", tree.ops), slot)
    left = jnp.minimum(left, capacity - 1)
    right = jnp.minimum(left + at(tree.sizes, left), capacity - 1)
    left_source, right_source = at(source, left), at(source, right)
    is_swapped = is_binary & (left_source != 0) & (right_source == 0)
    unspills = is_binary & (left_source == 0) & (right_source == 0)
    emits = is_function | is_root
    load = jnp.where(emits & ~is_swapped, left_source, 0)

    # Values that wait, the accumulator's among them, when each instruction starts.
    change = (load != 0).astype(jnp.int32) - unspills - is_root
    waiting = lax.cumsum(change, reverse=True) - change
    spill = jnp.where((load != 0) & (waiting > 0), memory.cells + waiting - 1, 0)
    second = jnp.where(is_swapped, left_source, right_source)
    second = jnp.where(unspills, ~(memory.cells + waiting - 2), second)

    flags = is_swapped * machine.IS_SWAPPED + (is_binary & (second < 0)) * machine.SECOND_IS_CELL
    opcode = at(_opcodes(vocabulary), tree.ops) + flags
    first_child, second_child = (
        jnp.where(is_swapped, right, left),
        jnp.where(is_swapped, left, right),
    )
    word = opcode | first_child << machine.FIELD_BITS | second_child << 2 * machine.FIELD_BITS
    extra = jnp.where(table_column("states", tree.ops) > 0, memory.state, tree.numbers)
    extra = jnp.where(is_binary, jnp.where(second < 0, ~second, second), extra)

    stop = lax.cumsum(emits.astype(jnp.int32), reverse=True)
    words = jnp.stack([word, load, spill, extra], axis=-1, dtype=jnp.int32)
    code = jnp.zeros_like(words).at[jnp.where(emits, stop - 1, capacity)].set(words, mode="drop")

    cells = jnp.maximum(memory.cells, jnp.max(spill) + 1).astype(jnp.int32)
    ring = jnp.minimum(1 << (32 - lax.clz(cells - 1)), machine.ring_cells(vocabulary, capacity))
    is_runnable = _is_in_vocabulary(tree, vocabulary)
    return Programs(
        code * is_runnable,
        factors,
        tree.nodes * is_runnable,
        ring - 1,
        jnp.minimum(memory.remembered, ring).astype(jnp.int32),
        memory.output_cells,
        at(stop, roots) * is_runnable,
        roots,
        vocabulary,
    )


class _Memory:
    """One tree's ring: the outputs' pasts, then the pushes', then other states, then spills."""

    def __init__(self, tree: Trees, vocabulary: Vocabulary) -> None:
        entry = tree.numbers % COLUMN_STEP
        self.output_cells = 1 + jnp.max(entry * (tree.ops == OPCODES["y"]))
        self.cells = vocabulary.outputs * self.output_cells
        self.state = self.stacked = jnp.zeros_like(tree.ops)
        self.has_stack = jnp.bool(False)
        if "psh" in vocabulary.functions:
            self._place_pushes(tree, entry)
        if any(PRIMITIVES[name].states for name in vocabulary.functions if name != "psh"):
            self._place_states(tree)
        self.remembered = jnp.where(self.cells > vocabulary.outputs, self.cells, 0)

    def _place_pushes(self, tree: Trees, entry: Array) -> None:
        """With K pushes a sample, entry N is push K - 1 - N % K, made 1 + N // K samples ago."""
        is_push = (tree.ops == OPCODES["psh"]).astype(jnp.int32)
        pushes = is_push.sum()
        divisor = jnp.maximum(pushes, 1)
        line = 2 + jnp.max(entry * (tree.ops == OPCODES["stk"])) // divisor

        # In post-order, a push follows those that end before it starts, and those inside it.
        last = jnp.arange(tree.capacity) + tree.sizes - 1
        ending = jnp.zeros_like(is_push).at[last].add(is_push, mode="drop")
        started = jnp.cumsum(is_push)
        rank = jnp.cumsum(ending) - ending + jnp.take(started, last, mode="clip") - started

        self.state = self.cells + rank * line
        self.stacked = self.cells + (pushes - 1 - entry % divisor) * line + 1 + entry // divisor
        self.has_stack = pushes > 0
        self.cells += pushes * line

    def _place_states(self, tree: Trees) -> None:
        """State j is written to cell j of its node, and found in cell j + 1 a sample later."""
        states = table_column("states", tree.ops) * (tree.ops != OPCODES["psh"])
        cells = states + (states > 0)
        self.state = jnp.where(states > 0, self.cells + jnp.cumsum(cells) - cells, self.state)
        self.cells += cells.sum()


def _leaves(
    tree: Trees, vocabulary: Vocabulary, constants: Array, memory: _Memory
) -> tuple[Array, Array]:
    """Where each leaf is read from (0 for other nodes), and the factor on each gain."""
    column, entry = jnp.divmod(tree.numbers, COLUMN_STEP)
    is_x, is_y, is_stack, is_constant, is_one = (
        tree.ops == OPCODES[kind] for kind in ("x", "y", "stk", "c", "1")
    )
    width = machine.row_width(vocabulary)
    now = vocabulary.input_lags * width
    source = jnp.where(is_one | is_constant | is_stack, now + machine.ONE, 0)
    source = jnp.where(is_stack & memory.has_stack, ~memory.stacked, source)
    source = jnp.where(is_y, ~(column * memory.output_cells + entry), source)
    input_column = machine.TARGETS + vocabulary.outputs + column
    source = jnp.where(is_x, now - entry * width + input_column, source)

    factors = jnp.where(is_stack & ~memory.has_stack, 0, jnp.ones_like(tree.gains))
    if vocabulary.constants:
        factors = jnp.where(is_constant, jnp.take(constants, entry, mode="clip"), factors)
    return source, factors


def _opcodes(vocabulary: Vocabulary) -> np.ndarray:
    opcodes = np.zeros(len(TABLE), np.int32)
    for place, name in enumerate(vocabulary.functions):
        opcodes[OPCODES[name]] = machine.FORMS * (place + 1)
    return opcodes


def _is_in_vocabulary(tree: Trees, vocabulary: Vocabulary) -> Array:
    """The kernels check no address, so a tree that could read outside its data must not run."""
    column, entry = jnp.divmod(tree.numbers, COLUMN_STEP)
    is_known = jnp.take(_opcodes(vocabulary), tree.ops, mode="clip") > 0
    is_known |= (tree.ops == 0) | (tree.ops == OPCODES["k"])
    for kind, (columns, entries) in vocabulary.leaf_ranges().items():
        in_range = (column >= 0) & (column < columns)
        in_range &= (entry >= entries.start) & (entry < entries.stop)
        is_known |= (tree.ops == OPCODES[kind]) & in_range
    return is_known.all()

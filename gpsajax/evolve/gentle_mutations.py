"""Mutations that leave a child near its mother, so that a local fit can finish the job."""

import jax
import jax.numpy as jnp
from jax import Array

from gpsajax.evolve import sampling
from gpsajax.evolve.grafts import Context, Graft, widen, wrapped
from gpsajax.trees.free_parameters import parents
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.tensors import COLUMN_STEP, Trees, choose

_AT_A_ROOT = 0.25


def wrap_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A subtree goes inside one of the palette's wrappers, times the gain of its last leaf."""
    cut_key, frame_key = jax.random.split(key)
    cut = random_cut(cut_key, mother, _AT_A_ROOT)
    frame = sampling.from_stock(frame_key, context.palette.wrappers, mother.gains.dtype)
    hole = frame.nodes - 1
    graft, fits = wrapped(_times(mother, cut, frame.gains[hole]), cut, frame, hole)
    return choose(fits, graft, Graft(cut, mother, cut))


def unwrap_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A function gives way to one of its operands, which takes over its gain."""
    parent = parents(mother)
    return lifted(mother, sampling.random_node(key, mother, parent >= 0), parent)


def factor_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A small subtree becomes one of the palette's factors, and keeps its gain."""
    cut_key, factor_key = jax.random.split(key)
    cut = sampling.random_node(cut_key, mother, mother.sizes <= 4)
    factor = sampling.from_stock(factor_key, context.palette.factors, mother.gains.dtype)
    graft = Graft(cut, widen(_times(factor, 0, mother.gains[cut]), mother.capacity), 0 * cut)
    return choose(factor.nodes <= mother.capacity, graft, Graft(cut, mother, cut))


def lag_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """The lags in a subtree move by one: a lone leaf's, or those of all the inputs under a node."""
    cut_key, way_key = jax.random.split(key)
    cut, slot = sampling.random_node(cut_key, mother), jnp.arange(mother.capacity)
    way = jnp.where(sampling.uniform(way_key) < 0.5, -1, 1).astype(jnp.int32)
    lag, vocabulary = mother.numbers % COLUMN_STEP + way, context.vocabulary
    moves = (mother.ops == OPCODES["x"]) & (lag >= 0) & (lag <= vocabulary.input_lags)
    moves |= (
        (mother.ops == OPCODES["y"]) & (lag >= 1) & (lag <= vocabulary.output_lags) & (slot == cut)
    )
    return Graft(cut, mother._replace(numbers=mother.numbers + way * moves), cut)


def random_cut(key: Array, tree: Trees, at_a_root: float) -> Array:
    """A random node, but with this chance a root, where a change acts on the whole output."""
    choice_key, node_key = jax.random.split(key)
    is_anywhere = sampling.uniform(choice_key) >= at_a_root
    return sampling.random_node(node_key, tree, is_anywhere | (parents(tree) < 0))


def lifted(tree: Trees, operand: Array, parent: Array) -> Graft:
    """Plan to put an operand in its parent's place, with the gain that it had through it."""
    above = parent[operand]
    is_subtracted = (tree.ops[above] == OPCODES["-"]) & (operand > above + 1)
    factor = jnp.where(is_subtracted, -tree.gains[above], tree.gains[above])
    graft = Graft(above, _times(tree, operand, factor), operand)
    return choose(above >= 0, graft, Graft(operand, tree, operand))


def _times(tree: Trees, node: Array | int, factor: Array) -> Trees:
    return tree._replace(gains=tree.gains * jnp.where(jnp.arange(tree.capacity) == node, factor, 1))

"""The classic variation operators. Each only plans a graft, so a child costs one splice."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evolve import sampling
from gpsajax.evolve.grafts import Context, Graft, Operator, widen
from gpsajax.evolve.growth import Ramped, grow
from gpsajax.learn.draws import cauchy
from gpsajax.settings import pytree, static
from gpsajax.trees.primitives import PRIMITIVES
from gpsajax.trees.splice import splice
from gpsajax.trees.tensors import Trees, table_column

_BRANCH_NODES = 15
_BRANCH_DEPTHS = Ramped(0, 3)


def crossover(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """One of the father's subtrees that fits replaces one of the mother's, gains and all."""
    cut_key, root_key = jax.random.split(key)
    cut = sampling.random_node(cut_key, mother)
    room = mother.capacity - mother.nodes + mother.sizes[cut]
    return Graft(cut, father, sampling.random_node(root_key, father, father.sizes <= room))


def reproduction(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A copy of the mother."""
    return Graft(jnp.int32(0), mother, jnp.int32(0))


def subtree_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A new random subtree replaces one of the mother's."""
    cut_key, depth_key, grow_key = jax.random.split(key, 3)
    branch = grow(
        grow_key, context.vocabulary, context.palette, _BRANCH_DEPTHS(depth_key),
        min(_BRANCH_NODES, mother.capacity), dtype=mother.gains.dtype,
    )  # fmt: skip
    return Graft(
        sampling.random_node(cut_key, mother), widen(branch, mother.capacity), jnp.int32(0)
    )


def point_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """One node becomes another with the same children, and keeps its gain."""
    vocabulary, palette = context.vocabulary, context.palette
    cut_key, leaf_key, function_key = jax.random.split(key, 3)
    cut = sampling.random_node(cut_key, mother)
    shape = jnp.stack([table_column(f, mother.ops[cut]) for f in ("operands", "coefficients")])
    rows = [PRIMITIVES[name] for name in vocabulary.functions]
    is_alike = (shape == np.array([[row.operands, row.coefficients] for row in rows])).all(axis=1)
    is_alike &= palette.of(list(vocabulary.functions)) > 0
    function = sampling.random_functions(function_key, vocabulary, palette, (), is_alike)
    leaf = sampling.random_leaves(leaf_key, vocabulary, palette, ())
    changes = (jnp.arange(mother.capacity) == cut) & ((shape[0] == 0) | is_alike.any())
    ops, numbers = (
        jnp.where(changes, jnp.where(shape[0] == 0, as_leaf, as_function), old)
        for as_leaf, as_function, old in zip(leaf, function, mother, strict=False)
    )
    return Graft(cut, mother._replace(ops=ops, numbers=numbers), cut)


def hoist_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """A subtree gives way to one of its own subtrees, so the tree shrinks."""
    cut_key, root_key = jax.random.split(key)
    cut, slot = sampling.random_node(cut_key, mother, mother.sizes > 1), jnp.arange(mother.capacity)
    is_inside = (slot > cut) & (slot < cut + mother.sizes[cut])
    return Graft(cut, mother, sampling.random_node(root_key, mother, is_inside))


def gain_mutation(key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
    """One gain, a coefficient's perhaps, takes a Cauchy step."""
    node_key, step_key = jax.random.split(key)
    node = sampling.weighted_index(node_key, mother.ops != 0)
    step = 0.25 * cauchy(sampling.uniform(step_key) + 2.0**-24).astype(mother.gains.dtype)
    gains = mother.gains + jnp.where(jnp.arange(mother.capacity) == node, step, 0)
    return Graft(node, mother._replace(gains=gains), node)


@pytree
class _Static:
    """An operator that is no pytree."""

    operator: Operator = static()

    def __call__(self, *arguments: Any) -> Graft:
        return self.operator(*arguments)


@pytree
class Variation:
    """Each child comes from one of the `operators`, drawn in proportion to `rates`.

    An operator is a function, or a pytree whose numbers are then traced.
    """

    operators: tuple[Operator, ...] = (
        crossover, subtree_mutation, point_mutation, hoist_mutation, gain_mutation,
    )  # fmt: skip
    rates: tuple[ArrayLike, ...] = (0.6, 0.1, 0.1, 0.05, 0.15)

    def __post_init__(self) -> None:
        held = (_Static(op) if jax.tree_util.all_leaves([op]) else op for op in self.operators)
        object.__setattr__(self, "operators", tuple(held))

    def __call__(
        self, key: Array, mother: Trees, father: Trees, context: Context
    ) -> tuple[Trees, Array]:
        """One child, and its graft's cost. If the graft would not fit, the child is a copy."""
        if len(self.rates) != len(self.operators):
            raise OptionError(f"Give one rate for each of the {len(self.operators)} operators.")
        choice_key, *keys = jax.random.split(key, len(self.operators) + 1)
        which = sampling.weighted_index(choice_key, jnp.array(self.rates))
        grafts = [
            operator(
                keys[k],
                mother,
                father,
                dataclasses.replace(context, is_chosen=(which == k) & context.is_chosen),
            )
            for k, operator in enumerate(self.operators)
        ]
        grafts = [g._replace(shifts=jnp.zeros_like(mother.gains) + g.shifts) for g in grafts]
        graft = jax.tree.map(lambda *fields: jax.lax.select_n(which, *fields), *grafts)
        shifted = mother._replace(gains=mother.gains + graft.shifts)
        return splice(shifted, *graft[:3])[0], graft.cost

"""Random nodes of a vocabulary, and random positions in a tree."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from gpsajax.errors import OptionError
from gpsajax.settings import pytree
from gpsajax.trees.primitives import OPCODES, PRIMITIVES
from gpsajax.trees.tensors import COLUMN_STEP, Trees, take
from gpsajax.trees.vocabulary import Vocabulary

_LEAF_SHARES = {"x": 6.0, "y": 3.0, "stk": 1.0, "c": 1.0, "1": 1.0}
_LONGEST_SCAN = 256  # Among more weights than this, bisection is quicker.


class Stock(NamedTuple):
    """Small ready-made trees `[M, S]`, and how often each is drawn."""

    trees: Trees
    weights: Array


@pytree
class Palette:
    """What new parts are drawn from.

    `weights` says how often each kind of node is, by name; a function that is not named has 1.
    New terms are products of `factors`. A subtree can take the place of a wrapper's last leaf.
    """

    weights: dict[str, ArrayLike] | None = None
    factors: Stock | None = None
    wrappers: Stock | None = None

    def of(self, kinds: list[str]) -> Array:
        """The weights of these kinds."""
        given = self.weights or {}
        return jnp.array([given.get(k, _LEAF_SHARES.get(k, 1.0)) for k in kinds], jnp.float32)


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """float32 numbers in [0, 1), whatever JAX's default precision."""
    return jax.random.uniform(key, shape, jnp.float32)


def weighted_index(key: Array, weights: Array, shape: tuple[int, ...] = ()) -> Array:
    """Indices drawn in proportion to `weights`; 0 if all are 0."""
    bounds = jnp.cumsum(weights, dtype=jnp.float32)
    luck = uniform(key, shape) * bounds[-1]
    if len(bounds) > _LONGEST_SCAN:
        found = jnp.searchsorted(bounds, luck, side="right", method="scan_unrolled")
        return jnp.minimum(found, jnp.argmax(bounds)).astype(jnp.int32)
    below = bounds <= luck[..., None]
    return jnp.sum(below & (bounds < bounds[-1]), axis=-1, dtype=jnp.int32)


def random_gains(key: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """The gains of new nodes: uniform in (-1.5, 1.5)."""
    return (uniform(key, shape) * 3 - 1.5).astype(dtype)


def random_leaves(
    key: Array, vocabulary: Vocabulary, palette: Palette, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """Opcodes and numbers. A kind is drawn by its weight, and its column and N evenly."""
    ranges = {kind: span for kind, span in vocabulary.leaf_ranges().items() if span[0] and span[1]}
    kind_key, column_key, entry_key = jax.random.split(key, 3)
    table = [
        [OPCODES[kind], n, len(entries), entries.start] for kind, (n, entries) in ranges.items()
    ]
    kinds = weighted_index(kind_key, palette.of(list(ranges)), shape)
    ops, columns, entries, first = jnp.unstack(jnp.array(table, jnp.int32)[kinds], axis=-1)
    return ops, _below(column_key, columns) * COLUMN_STEP + first + _below(entry_key, entries)


def random_functions(
    key: Array,
    vocabulary: Vocabulary,
    palette: Palette,
    shape: tuple[int, ...],
    is_allowed: ArrayLike = True,
) -> tuple[Array, Array]:
    """Opcodes and numbers, from those of the vocabulary's functions that are allowed."""
    kind_key, variant_key = jax.random.split(key)
    names = list(vocabulary.functions)
    spans = {name: PRIMITIVES[name].variants for name in names}
    table = [[OPCODES[name], len(span), span.start] for name, span in spans.items()]
    kinds = weighted_index(kind_key, palette.of(names) * is_allowed, shape)
    ops, variants, first = jnp.unstack(jnp.array(table, jnp.int32)[kinds], axis=-1)
    return ops, first + _below(variant_key, variants)


def from_stock(key: Array, stock: Stock | None, dtype: DTypeLike) -> Trees:
    """One of its trees."""
    if stock is None:
        raise OptionError("This operator needs a palette with factors and wrappers.")
    tree = take(stock.trees, weighted_index(key, stock.weights))
    return tree._replace(gains=tree.gains.astype(dtype))


def random_node(key: Array, tree: Trees, among: ArrayLike = True) -> Array:
    """The position of a node that can be cut: coefficient leaves stay with their parent."""
    return weighted_index(key, (tree.ops != 0) & (tree.ops != OPCODES["k"]) & among)


def _below(key: Array, counts: Array) -> Array:
    return (uniform(key, counts.shape) * counts).astype(jnp.int32)

"""Random frames that change nothing until their new term's gain leaves 0."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.errors import OptionError
from gpsajax.evolve import sampling
from gpsajax.evolve.grafts import Context, widen
from gpsajax.trees.formula import Node
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.splice import splice
from gpsajax.trees.tensors import Trees, choose, pack, take

HOLE = 1  # The leaf of a frame that the mother's subtree replaces.

_FRAME_NODES = 24
_FROM_FATHER, _LARGEST_FROM_FATHER = 0.12, 9
_FORMS = {"+": 0.72, "*": 0.2, "/": 0.08}  # hole + term, hole * (1 + term), hole / (1 + term)
_FACTOR_COUNTS = 0.62, 0.3, 0.08


def random_frame(key: Array, father: Trees, context: Context) -> tuple[Trees, Array]:
    """A frame, and the place of its term: a product of the palette's factors and the father's."""
    if "+" not in context.vocabulary.functions:
        raise OptionError("Screened growth adds terms, so it needs the operator '+'.")
    shape_key, factor_key = jax.random.split(key)
    skeletons, weights, term_places, counts = _skeletons(context, father.gains.dtype)
    which = sampling.weighted_index(shape_key, weights)
    frame = take(skeletons, which)
    factors = jax.vmap(lambda k: _random_factor(k, father, context))(
        jax.random.split(factor_key, 3)
    )

    def fill(frame: Trees, slot: tuple[Array, Trees]) -> tuple[Trees, None]:
        """The factors' leaves end the skeleton, and are filled from the last."""
        k, factor = slot
        filled, _ = splice(frame, skeletons.nodes[which] - 1 - k, factor, 0)
        return choose(k < counts[which], filled, frame), None

    frame, _ = jax.lax.scan(fill, frame, (jnp.arange(3, dtype=jnp.int32), factors), unroll=True)
    return frame._replace(gains=frame.gains.at[term_places[which]].set(0)), term_places[which]


def _skeletons(context: Context, dtype: np.dtype) -> tuple[Trees, Array, Array, Array]:
    """Each form with each number of factors, with weights, terms' places and those numbers."""
    one, rows = Node("1"), []
    for form, share in _FORMS.items():
        head = (Node("+"), one) if form == "+" else (Node(form), one, Node("+"), one)
        for count, count_share in enumerate(_FACTOR_COUNTS, 1):
            formula = (*head, *[Node("*")] * (count - 1), *[one] * count)
            if all(map(context.vocabulary.holds, formula)):
                rows.append((formula, share * count_share, len(head), count))
    formulas, weights, places, counts = zip(*rows, strict=True)
    trees = pack(formulas, context.vocabulary, _FRAME_NODES, dtype, trees=1)
    return trees, jnp.array(weights), jnp.array(places, jnp.int32), jnp.array(counts, jnp.int32)


def _random_factor(key: Array, father: Trees, context: Context) -> Trees:
    stock_key, root_key, choice_key = jax.random.split(key, 3)
    stocked = widen(
        sampling.from_stock(stock_key, context.palette.factors, father.gains.dtype), _FRAME_NODES
    )
    is_small = (father.sizes > 1) & (father.sizes <= _LARGEST_FROM_FATHER)
    root = sampling.random_node(root_key, father, is_small)
    slot = jnp.arange(_FRAME_NODES)
    own = jax.tree.map(
        lambda f: jnp.take(f, root + slot, mode="clip") * (slot < father.sizes[root]), father
    )
    own = own._replace(gains=own.gains.at[0].set(1))
    # A second copy of a push would shift the stack.
    is_usable = is_small[root] & ~(own.ops == OPCODES["psh"]).any()
    return choose((sampling.uniform(choice_key) < _FROM_FATHER) & is_usable, own, stocked)

"""What a variation operator is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.sampling import Palette
from gpsajax.settings import pytree, static
from gpsajax.trees.splice import splice
from gpsajax.trees.tensors import Trees, choose
from gpsajax.trees.vocabulary import Vocabulary


@pytree
class Context:
    """The search around one child. Only operators that look at the data need all of it."""

    vocabulary: Vocabulary = static()
    palette: Palette = Palette()
    windows: Windows | None = None
    loss: Loss = SQUARED
    constants: Array | None = None
    parsimony: ArrayLike = 0.0
    is_chosen: ArrayLike = True  # If not, the plan is thrown away, so it should evaluate nothing.
    backend: str = static("auto")


class Graft(NamedTuple):
    """The mother's subtree at `cut` gives way to the donor's at `root`. Both are positions."""

    cut: Array
    donor: Trees
    root: Array
    cost: ArrayLike = np.int32(0)  # Nodes times gain vectors, of whatever it ran over the data.
    shifts: ArrayLike = 0.0  # Added to the mother's gains before the splice.


Operator = Callable[[Array, Trees, Trees, Context], Graft]  # (key, mother, father, context)


def widen(tree: Trees, capacity: int) -> Trees:
    """The same individual with `capacity` slots. Narrowing must drop only padding."""
    return jax.tree.map(lambda f: jnp.pad(f, (0, max(capacity - len(f), 0)))[:capacity], tree)


def wrapped(tree: Trees, cut: Array, frame: Trees, hole: Array | int) -> tuple[Graft, Array]:
    """Plan to put the subtree at `cut` inside `frame`, in the place of its leaf `hole`.

    Also says whether the result fits. If not, the plan changes nothing.
    """
    fits = tree.nodes + frame.nodes - 1 <= tree.capacity
    filled, _ = splice(widen(frame, tree.capacity), hole, tree, cut)
    return choose(fits, Graft(cut, filled, 0 * cut), Graft(cut, tree, cut)), fits

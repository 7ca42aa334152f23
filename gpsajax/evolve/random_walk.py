"""The 1995 paper's crossover and mutation, at a point found by walking down both parents."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.evolve import sampling
from gpsajax.evolve.grafts import Context, Graft, widen
from gpsajax.evolve.growth import MAX_DEPTH, Percentage, grow
from gpsajax.settings import pytree
from gpsajax.trees.tensors import Trees, choose, table_column

_NEW_EXPRESSION_NODES = 63


@pytree
class RandomWalk:
    """A variation operator for individuals of one tree.

    The walk goes `down` with that chance, to the `left` operand with that one, and stops at a leaf
    of either parent. There the father's part is taken or, with the chance `mutation`, a new
    expression with gains of 1, grown by `percentage`.
    """

    down: ArrayLike = 0.7
    left: ArrayLike = 0.5
    mutation: ArrayLike = 0.1
    percentage: ArrayLike = 80.0

    def __call__(self, key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
        """Plan one child."""
        walk_key, choice_key, grow_key = jax.random.split(key, 3)
        luck = sampling.uniform(walk_key, (MAX_DEPTH, 2))

        def goes_down(state: tuple[Array, Array, Array]) -> Array:
            depth, cut, root = state
            has_operands = (mother.sizes[cut] > 1) & (father.sizes[root] > 1)
            return has_operands & (depth < MAX_DEPTH) & (luck[depth, 0] < self.down)

        def descend(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            depth, cut, root = state
            is_left = luck[depth, 1] < self.left
            return depth + 1, _operand(mother, cut, is_left), _operand(father, root, is_left)

        _, cut, root = lax.while_loop(goes_down, descend, (jnp.int32(0),) * 3)
        size, branching = (
            min(_NEW_EXPRESSION_NODES, mother.capacity),
            Percentage(self.percentage)(key),
        )
        new = grow(grow_key, context.vocabulary, context.palette, branching, size)
        new = widen(new._replace(gains=(new.ops != 0).astype(mother.gains.dtype)), mother.capacity)
        mutates = sampling.uniform(choice_key) < self.mutation
        return choose(mutates, Graft(cut, new, jnp.int32(0)), Graft(cut, father, root))


def _operand(tree: Trees, at: Array, is_left: Array) -> Array:
    first = at + 1 + table_column("coefficients", tree.ops[at])
    has_second = table_column("operands", tree.ops[at]) == 2
    return jnp.where(is_left | ~has_second, first, first + tree.sizes[first])

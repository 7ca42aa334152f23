"""Growth and pruning that look before they leap: one Jacobian prices many edits of a tree."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gpsajax.evaluate.algebra import inverse_factor, unit_diagonal
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.normal_equations import NormalEquations, normal_equations
from gpsajax.evolve import sampling
from gpsajax.evolve.gentle_mutations import lifted, random_cut
from gpsajax.evolve.grafts import Context, Graft, widen, wrapped
from gpsajax.evolve.neutral_frames import HOLE, random_frame
from gpsajax.learn.least_squares import free_gains
from gpsajax.trees.kinship import has_scaling, parents
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.splice import splice
from gpsajax.trees.tensors import Trees, choose, take

_RIDGE = 1e-11
_NODES_FOR_EACH_PROBE = 7


@dataclass(frozen=True)
class Screened:
    """A variation operator for a palette with factors. It needs float64 on.

    It attaches `candidates` new terms with gain 0 and keeps the one that would remove the most
    error for its size, so the child is born as good as its mother. With the chance `pruning`, or
    more often if that would pay, it removes a term that the others can best make up for.
    """

    candidates: int = 12
    pruning: float = 0.15

    def __call__(self, key: Array, mother: Trees, father: Trees, context: Context) -> Graft:
        """Plan one child."""
        cut_key, frame_key, luck_key, mode_key = jax.random.split(key, 4)
        count = self.candidates
        cuts = jax.vmap(lambda k: random_cut(k, mother, 0.45))(jax.random.split(cut_key, count))
        cuts = jnp.sort(cuts, descending=True)  # So that an edit moves no later one's position.
        keys = jax.random.split(frame_key, count)
        frames, probes = jax.vmap(lambda k: random_frame(k, father, context))(keys)

        free, free_count = free_gains(mother)
        probed, places, is_attached = _with_probes(mother, cuts, frames, probes)
        places = jnp.concatenate([places[mother.capacity :], places[free]])
        equations = _linearised(probed, places, count + free_count, context)
        prices = _Prices(equations, count, mother.gains[free])

        worth = -jnp.log1p(-jnp.clip(prices.removed_by_probe, 0, 1 - 1e-9)) - context.parsimony * (
            frames.nodes - 1
        )
        fits = is_attached & (mother.nodes + frames.nodes - 1 <= mother.capacity)
        best = jnp.argmax(jnp.where(fits & jnp.isfinite(worth), worth, -jnp.inf))
        frame, probe = take(frames, best), probes[best]
        # A fit moves a sum's terms, not its own gain, which therefore must not stay at 0.
        is_sum = has_scaling(frame.ops[probe], "sum")
        start = jnp.where(is_sum, 1e-3 * jnp.nan_to_num(prices.probe_gains[best]), 0).astype(
            frame.gains.dtype
        )
        grown, _ = wrapped(
            mother, cuts[best], frame._replace(gains=frame.gains.at[probe].set(start)), HOLE
        )

        pruned, saving = _pruned(luck_key, mother, free, free_count, prices, context)
        chance = jnp.where(saving > 0, 0.6, self.pruning)
        prunes = ((sampling.uniform(mode_key) < chance) | ~fits.any()) & (saving > -jnp.inf)
        cost = probed.nodes * (1 + count + free_count) * context.is_chosen
        return choose(prunes, pruned, grown)._replace(cost=cost)


def _with_probes(
    mother: Trees, cuts: Array, frames: Trees, probes: Array
) -> tuple[Trees, Array, Array]:
    """The mother inside all the frames, where her nodes and the probes went, and which fitted."""
    count, size = frames.ops.shape
    capacity = min(mother.capacity + _NODES_FOR_EACH_PROBE * count, 1023)
    # While nodes move, each carries its number among all the gains, in the place of its gain.
    gains = jnp.concatenate([jnp.zeros(1, mother.gains.dtype), mother.gains, frames.gains.ravel()])
    own_tags, frame_tags = jnp.split(jnp.arange(1, len(gains), dtype=jnp.int32), [mother.capacity])
    frame_tags = frame_tags.reshape(count, size)

    def attach(tree: Trees, edit: tuple[Array, Trees]) -> tuple[Trees, Array]:
        graft, fits = wrapped(tree, edit[0], edit[1], HOLE)
        return splice(tree, *graft[:3])[0], fits

    tagged = widen(mother._replace(gains=own_tags * (mother.ops != 0)), capacity)
    tagged, is_attached = lax.scan(attach, tagged, (cuts, frames._replace(gains=frame_tags)))
    tags = tagged.gains * (tagged.ops != 0)
    place_of = jnp.zeros(len(gains), jnp.int32).at[tags].set(jnp.arange(capacity, dtype=jnp.int32))
    wanted = jnp.concatenate([own_tags, frame_tags[:, 0] + probes])
    return tagged._replace(gains=gains[tags]), place_of[wanted], is_attached


def _linearised(tree: Trees, places: Array, count: Array, context: Context) -> NormalEquations:
    trees = jax.tree.map(lambda field: field[None], tree)
    equations = normal_equations(
        lower(trees, context.vocabulary, context.constants), trees.gains, places[None], count[None],
        context.windows, context.loss, is_live=jnp.reshape(context.is_chosen, 1),
        backend=context.backend,
    )  # fmt: skip
    return take(equations, 0)


class _Prices:
    """What edits would do to the loss, as shares of it, if the mother's other gains followed."""

    def __init__(self, equations: NormalEquations, probes: int, gains: Array) -> None:
        matrix, scale = unit_diagonal(equations.matrix)
        gradient = equations.gradient * scale
        self._inverse = inverse_factor(matrix[probes:, probes:] + _RIDGE * jnp.eye(len(gains)))

        shared = self._inverse @ matrix[probes:, :probes]
        pull = gradient[:probes] - (self._inverse @ gradient[probes:]) @ shared
        novelty = jnp.maximum(1 - jnp.sum(shared**2, axis=0), 0) + 10 * _RIDGE
        self.removed_by_probe = pull**2 / novelty / equations.loss
        self.probe_gains = -pull / novelty * scale[:probes]

        self._scale = scale[probes:]
        size = jnp.where(self._scale > 0, gains / self._scale, 0)
        self._force = size / jnp.sum(self._inverse**2, axis=0)
        self.added_by_losing = size * self._force / equations.loss

    def moves_on_losing(self, lost: Array) -> Array:
        """How the free gains best follow when one of them goes to 0."""
        return -self._force[lost] * self._scale * (self._inverse[:, lost] @ self._inverse)


def _pruned(
    key: Array, mother: Trees, free: Array, count: Array, prices: _Prices, context: Context
) -> tuple[Graft, Array]:
    """Plan to drop a term of a sum, and say how much that should lower the score."""
    parent, is_used = parents(mother), jnp.arange(len(free)) < count
    above = parent[free]
    is_term = (
        is_used & (above >= 0) & jnp.isin(mother.ops[above], np.array([OPCODES["+"], OPCODES["-"]]))
    )
    saving = context.parsimony * (mother.sizes[free] + 1) - jnp.log1p(prices.added_by_losing)
    saving = jnp.where(is_term & jnp.isfinite(saving), saving, -jnp.inf)
    # Some luck, or a mother would always have the same child.
    lost = jnp.argmax(
        saving + (2 * context.parsimony + 1e-3) * jax.random.gumbel(key, saving.shape)
    )
    moves = jnp.where(is_used, jnp.nan_to_num(prices.moves_on_losing(lost)), 0).astype(
        mother.gains.dtype
    )
    term, first = free[lost], above[lost] + 1
    sibling = jnp.where(term == first, first + mother.sizes[first], first)
    shifts = jnp.zeros_like(mother.gains).at[free].add(moves)
    graft = lifted(mother._replace(gains=mother.gains + shifts), sibling, parent)
    return graft._replace(shifts=shifts), saving[lost]

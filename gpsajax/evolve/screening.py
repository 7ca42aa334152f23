"""Growth and pruning that look before they leap: one Jacobian prices many edits of a tree."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.errors import OptionError
from gpsajax.evaluate.elimination import eliminate, scaled_gains
from gpsajax.evaluate.elimination_rules import RIDGE, added_by_losing
from gpsajax.evaluate.lowering import lower
from gpsajax.evolve import sampling
from gpsajax.evolve.candidate_terms import HOLE, random_frame
from gpsajax.evolve.gentle_mutations import lifted, random_cut
from gpsajax.evolve.grafts import Context, Graft, wrapped
from gpsajax.learn.least_squares import free_gains
from gpsajax.trees.formula import MAX_NODES
from gpsajax.trees.free_parameters import has_scaling, parents
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.tensors import Trees, choose, take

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
        if context.windows is None:
            raise OptionError("Screened growth looks at the data, so `ask` cannot use it.")
        cut_key, frame_key, luck_key, mode_key = jax.random.split(key, 4)
        count = self.candidates
        cuts = jax.vmap(lambda k: random_cut(k, mother, 0.45))(jax.random.split(cut_key, count))
        keys = jax.random.split(frame_key, count)
        frames, probes = jax.vmap(lambda k: random_frame(k, father, context))(keys)

        free, free_count = free_gains(mother)
        probed, places, is_attached = _with_probes(mother, cuts, frames, probes)
        places = jnp.concatenate([places[mother.capacity :], places[free]])
        parent = parents(mother)
        is_term = _is_term(mother, parent[free]) & (jnp.arange(len(free)) < free_count)
        saved = jnp.where(is_term, context.parsimony * (mother.sizes[free] + 1), -jnp.inf)
        # Some luck, or a mother would always have the same child.
        luck = (2 * context.parsimony + 1e-3) * jax.random.gumbel(luck_key, saved.shape)
        prices = _priced(probed, places, count, free_count, saved + luck, context)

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

        pruned = _pruned(mother, parent, free, prices)
        saving = saved[prices.lost] - jnp.log1p(prices.added_by_losing)
        chance = jnp.where(saving > 0, 0.6, self.pruning)
        prunes = ((sampling.uniform(mode_key) < chance) | ~fits.any()) & jnp.isfinite(saving)
        cost = probed.nodes * (1 + count + free_count) * context.is_chosen
        return choose(prunes, pruned, grown)._replace(cost=cost)


def _with_probes(
    mother: Trees, cuts: Array, frames: Trees, probes: Array
) -> tuple[Trees, Array, Array]:
    """The mother inside all the frames, where her nodes and the probes went, and which fitted.

    A frame's root goes before the subtree at its cut, and its tail after. Of frames at one cut, the
    first is innermost. That is what splicing them in turn would give, at a fraction of the cost.
    """
    count, size = frames.ops.shape
    capacity = min(mother.capacity + _NODES_FOR_EACH_PROBE * count, MAX_NODES)
    is_attached = mother.nodes + jnp.cumsum(frames.nodes - 1) <= capacity
    added, tails = (frames.nodes - 1) * is_attached, (frames.nodes - 2) * is_attached
    ends, slot = cuts + mother.sizes[cuts], jnp.arange(mother.capacity, dtype=jnp.int32)[:, None]

    def total(is_counted: Array, amounts: Array) -> Array:
        return jnp.sum(is_counted * amounts, axis=1, dtype=jnp.int32)

    places = slot[:, 0] + total(cuts <= slot, is_attached) + total(ends <= slot, tails)
    sizes = mother.sizes + total((slot < cuts) & (cuts < slot + mother.sizes[:, None]), added)
    is_within = (cuts[:, None] == cuts) & np.tri(count, dtype=bool)
    root_places = places[cuts] - total(is_within, is_attached)
    root_sizes = sizes[cuts] + total(is_within, added)

    part = jnp.arange(size, dtype=jnp.int32)
    in_tail = (root_places + root_sizes - frames.nodes)[:, None] + part
    frame_places = jnp.where(part == 0, root_places[:, None], in_tail)
    is_placed = is_attached[:, None] & (frames.ops != 0) & (part != HOLE)
    targets = jnp.concatenate([
        jnp.where(mother.ops != 0, places, capacity),
        jnp.where(is_placed, frame_places, capacity).ravel(),
    ])  # fmt: skip
    nothing = len(targets)
    numbers = jnp.arange(nothing, dtype=jnp.int32)
    sources = jnp.full(capacity, nothing, jnp.int32).at[targets].set(numbers, mode="drop")
    probed = jax.tree.map(
        lambda own, framed: jnp.concatenate([own, framed.ravel(), jnp.zeros(1, own.dtype)])[
            sources
        ],
        mother._replace(sizes=sizes),
        frames._replace(sizes=jnp.where(part == 0, root_sizes[:, None], frames.sizes)),
    )
    probe_places = (in_tail[:, 0] + probes) * is_attached
    return probed, jnp.concatenate([places, probe_places]), is_attached


class _Prices(NamedTuple):
    """What edits would do to the loss, as shares of it, if the mother's other gains followed."""

    removed_by_probe: Array
    probe_gains: Array
    lost: Array  # Which of the mother's free gains had best go.
    added_by_losing: Array
    moves: Array  # How her free gains then follow.


def _priced(
    tree: Trees, places: Array, probes: int, free_count: Array, bonuses: Array, context: Context
) -> _Prices:
    assert context.windows
    trees = jax.tree.map(lambda field: field[None], tree)
    eliminated = eliminate(
        lower(trees, context.vocabulary, context.constants), trees.gains, places[None],
        probes + free_count[None], probes, jnp.pad(bonuses, (probes, 0))[None], context.windows,
        context.loss, jnp.reshape(context.is_chosen, 1), context.backend,
    )  # fmt: skip
    loss, lost, scales, pulls, diagonal, column = take(eliminated, 0)
    pull, novelty = pulls[:probes], jnp.maximum(diagonal[:probes], 0) + 10 * RIDGE
    size = scaled_gains(tree.gains[places[lost]], scales[lost])
    return _Prices(
        pull**2 / novelty / loss,
        -pull / novelty * scales[:probes],
        lost - probes,
        added_by_losing(size, diagonal[lost], loss),
        (-size / diagonal[lost] * scales * column)[probes:],
    )


def _is_term(tree: Trees, above: Array) -> Array:
    """Whether the nodes with these parents are terms of a sum."""
    return (above >= 0) & jnp.isin(tree.ops[above], np.array([OPCODES["+"], OPCODES["-"]]))


def _pruned(mother: Trees, parent: Array, free: Array, prices: _Prices) -> Graft:
    """Plan to drop a term of a sum."""
    moves = jnp.nan_to_num(prices.moves).astype(mother.gains.dtype)
    term = free[prices.lost]
    first = parent[term] + 1
    sibling = jnp.where(term == first, first + mother.sizes[first], first)
    shifts = jnp.zeros_like(mother.gains).at[free].add(moves)
    graft = lifted(mother._replace(gains=mother.gains + shifts), sibling, parent)
    return graft._replace(shifts=shifts)

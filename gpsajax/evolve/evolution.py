"""Evolution as pure `init` and `step`, which work under `jit`, `vmap` and `lax.while_loop`."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evaluate.calls import outputs, shapes_of
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve import sampling
from gpsajax.evolve.counts import Count
from gpsajax.evolve.front import Front
from gpsajax.evolve.grafts import Context
from gpsajax.evolve.growth import Ramped, grow
from gpsajax.evolve.population import Census, Population, structure_hashes
from gpsajax.evolve.prng import fast_key
from gpsajax.evolve.sampling import Palette
from gpsajax.evolve.schemes import scheme_named
from gpsajax.evolve.selection import Generational, Replacement, Selection, Tournament
from gpsajax.evolve.variation import Variation
from gpsajax.learn.learners import Learner, Lesson, NoLearning
from gpsajax.settings import pytree, static
from gpsajax.trees.formula import MAX_NODES
from gpsajax.trees.primitives import CONSTANTS
from gpsajax.trees.tensors import Trees, choose, take
from gpsajax.trees.vocabulary import Vocabulary


class State(NamedTuple):
    """All that carries over from one generation to the next."""

    population: Population  # Sorted by score, best first.
    front: Front
    constants: Array
    generation: Array
    evaluations: Count  # Of one live node on one sample for one gain vector.

    def census(self) -> Census:
        """This generation in figures."""
        trees, losses = self.population[:2]
        distinct = 1 + jnp.count_nonzero(jnp.diff(jnp.sort(structure_hashes(trees))))
        return Census(
            self.front.losses.min(), jnp.sort(losses)[len(losses) // 2], self.population.fab.mean(),
            trees.nodes.sum() / len(losses), distinct / len(losses), self.evaluations,
        )  # fmt: skip


class Info(NamedTuple):
    """What a step made, whether it survived or not."""

    children: Population


@pytree
class Evolution:
    """The settings of a search.

    Individuals are ranked by log(loss) + parsimony * nodes + learning_cost * passes.
    With `merging`, of those whose losses agree to about that share, all but the best rank last.
    """

    vocabulary: Vocabulary = static()
    learner: Learner = NoLearning()
    population: int = static(200)
    max_nodes: int = static(31)
    scheme: str = static("lamarckian")
    growth: Any = Ramped()
    palette: Palette = Palette()
    variation: Variation = Variation()
    selection: Selection = Tournament()
    replacement: Replacement = Generational()
    loss: Loss = SQUARED
    parsimony: ArrayLike = 0.0
    learning_cost: ArrayLike = 0.0
    loss_floor: ArrayLike = 2.0**-126  # Smaller losses count as equal.
    merging: ArrayLike | None = None
    from_front: ArrayLike | None = None  # The share of parents that the front supplies.
    negated: ArrayLike = 0.0  # The share of the first population whose root's gain changes sign.
    backend: str = static("auto")

    def __post_init__(self) -> None:
        scheme_named(self.scheme)
        if self.population < 2:
            raise OptionError(f"The population must be at least 2, not {self.population}.")
        if not self.vocabulary.outputs <= self.max_nodes <= MAX_NODES:
            raise OptionError(
                f"The size limit must be from {self.vocabulary.outputs} to {MAX_NODES} nodes, "
                f"not {self.max_nodes}."
            )

    @jax.jit
    def init(
        self,
        key: Array,
        windows: Windows,
        seeds: Trees | None = None,
        constants: Array | None = None,
    ) -> State:
        """Grow and teach the first population, in the precision of the windows.

        `seeds` (`[S, max_nodes]`, from `pack`) take the first places, with the gains that they
        have, unless the scheme has no gains. Rows that are all padding are passed over.
        `constants` replaces the table of the leaves cN.
        """
        grow_key, gain_key, constant_key, learn_key = jax.random.split(fast_key(key), 4)
        dtype, scheme = windows.targets.dtype, scheme_named(self.scheme)

        trees = self._grown(grow_key, gain_key, dtype)
        if seeds is not None:
            has_gains = scheme.learns or scheme.has_random_gains
            trees = self._planted(
                trees, seeds if has_gains else scheme.first_gains(gain_key, seeds)
            )

        if constants is None:
            # Entries beyond the fixed ones make up for the lack of gains.
            drawn = (max(self.vocabulary.constants - len(CONSTANTS), 0),)
            extra = sampling.random_gains(constant_key, drawn, dtype)
            constants = jnp.concatenate([jnp.array(CONSTANTS, dtype), extra])
        return self._taught_anew(learn_key, trees, constants, windows, jnp.int32(0), Count.of(0))

    @jax.jit
    def step(
        self, key: Array, state: State, windows: Windows, is_active: ArrayLike = True
    ) -> tuple[State, Info]:
        """One generation. A run that is not active stays as it is, and evaluates nothing."""
        keys = jax.random.split(fast_key(key), 4)
        context = Context(
            self.vocabulary, self.palette, windows, self.loss, state.constants, self.parsimony,
            is_active, self.backend,
        )  # fmt: skip
        trees, vary_costs = self._bred(keys, state, context)
        children, cost = self._teach(
            keys[3], trees, state.constants, windows, is_active, self._bars(state, trees.nodes),
            vary_costs,
        )  # fmt: skip
        following = self._following(state, children, cost)
        return choose(jnp.asarray(is_active), following, state), Info(children)

    @jax.jit
    def ask(self, key: Array, state: State | None = None) -> Trees:
        """The next children or, with no state, the first population, for the caller to evaluate."""
        keys = jax.random.split(fast_key(key), 4)
        if state is None:
            return self._grown(keys[0], keys[1], jnp.result_type(float))
        return self._bred(keys, state, Context(self.vocabulary, self.palette))[0]

    @jax.jit
    def tell(self, state: State | None, trees: Trees, losses: ArrayLike) -> State:
        """The next state, from the trees that `ask` gave, whose gains the caller may have changed.

        `losses` is `[P]`, or `[P, K]` for K cases or objectives, whose mean is then the loss. Lower
        is better, they may be negative, and NaN is the worst. No learner runs, nor is counted.
        """
        losses = jnp.asarray(losses, trees.gains.dtype)
        with shapes_of("Tell one loss, or one row of them, for each tree that was asked for."):
            chex.assert_rank(losses, {1, 2})
            chex.assert_axis_dimension(losses, 0, len(trees.ops))
            if state is None:
                chex.assert_axis_dimension(losses, 0, self.population)
        losses = jnp.where(jnp.isnan(losses), jnp.inf, losses)
        errors, losses = (losses, losses.mean(axis=1)) if losses.ndim == 2 else (None, losses)
        told = Population(trees, losses, losses, jnp.ones(len(losses), jnp.int32), errors)
        if state is None:
            return self._first(told, jnp.array(CONSTANTS, losses.dtype), jnp.int32(0), Count.of(0))
        return self._following(state, told, Count.of(0))

    @jax.jit
    def relearn(self, key: Array, state: State, windows: Windows) -> State:
        """The data has changed: everyone is evaluated and learns again, and the front restarts."""
        return self._taught_anew(
            fast_key(key), state.population.trees, state.constants, windows, *state[-2:]
        )

    @jax.jit
    def admit(self, state: State, migrants: Population) -> State:
        """Let in those from another run that beat the worst here. It must have the same data."""
        return state._replace(population=self._best(_joined(state.population, migrants)))

    @partial(jax.jit, static_argnames="history")
    def run(
        self, key: Array, state: State, windows: Windows, generations: ArrayLike = 2**31 - 1,
        evaluations: Count | None = None, enough: ArrayLike = -jnp.inf, *,
        history: int | None = None,
    ) -> Any:  # fmt: skip
        """Step until the generations or evaluations reach their limit, or a loss is `enough`.

        Each step's key comes from `key` and the generation, so a run in pieces equals a whole one.
        With a `history` of N, it returns the state and a `Census` of N + 1 rows: the given state's,
        and one for each of the first N steps. Rows after the run's end repeat its last.
        """

        def has_budget(state: State) -> Array:
            has_evaluations = evaluations is None or state.evaluations.is_below(evaluations)
            is_unsolved = state.front.losses.min() > enough
            return (state.generation < generations) & has_evaluations & is_unsolved

        def advance(carried: tuple[State, Any]) -> tuple[State, Any]:
            state, rows = carried
            # Under `vmap` the loop goes on until the last run is done; the others sit it out.
            step_key = jax.random.fold_in(key, state.generation)
            state = self.step(step_key, state, windows, has_budget(state))[0]
            return state, rows and choose(row_generations >= state.generation, rows_of(state), rows)

        def rows_of(state: State) -> Census:
            return jax.tree.map(lambda x: jnp.full(row_generations.shape, x), state.census())

        row_generations = state.generation + jnp.arange((history or 0) + 1)
        start = state, None if history is None else rows_of(state)
        end = lax.while_loop(lambda carried: has_budget(carried[0]), advance, start)
        return end[0] if history is None else end

    @jax.named_scope("selection")
    def _parents(self, key: Array, state: State, count: int) -> Trees:
        """`[count, 2, L]`."""
        ranks = self.selection.parents(key, state.population, count)
        parents = take(state.population.trees, ranks)
        if self.from_front is None:
            return parents
        row_key, choice_key = jax.random.split(key)
        front, is_undominated = state.front, state.front.is_undominated()
        rows = sampling.weighted_index(row_key, is_undominated, ranks.shape)
        takes_front = (
            sampling.uniform(choice_key, ranks.shape) < self.from_front
        ) & is_undominated.any()
        return choose(takes_front, take(front.trees, rows), parents)

    def _grown(self, grow_key: Array, gain_key: Array, dtype: Any) -> Trees:
        def grow_one(key: Array) -> Trees:
            depth_key, node_key = jax.random.split(key)
            return grow(
                node_key, self.vocabulary, self.palette, self.growth(depth_key), self.max_nodes,
                trees=self.vocabulary.outputs, dtype=dtype,
            )  # fmt: skip

        trees = jax.vmap(grow_one)(jax.random.split(grow_key, self.population))
        trees = scheme_named(self.scheme).first_gains(gain_key, trees)
        is_negated = jnp.arange(self.population) < self.negated * self.population
        return trees._replace(gains=trees.gains.at[:, 0].multiply(1 - 2 * is_negated.astype(dtype)))

    def _bred(self, keys: Array, state: State, context: Context) -> tuple[Trees, Array]:
        """The children, and what their variation cost."""
        born = self.replacement.counts(self.population)[1]
        couples = self._parents(keys[0], state, born)
        vary = jax.vmap(
            lambda key, couple: self.variation(key, take(couple, 0), take(couple, 1), context)
        )
        with jax.named_scope("variation"):
            trees, costs = vary(jax.random.split(keys[1], born), couples)
        return scheme_named(self.scheme).at_birth(keys[2], trees), costs

    def _following(self, state: State, children: Population, cost: Count) -> State:
        staying = self.replacement.counts(self.population)[0]
        parts = [take(state.population, slice(staying)), children]
        # Sorting is stable, so the first of equals wins.
        pool = _joined(*parts[:: -1 if self.replacement.newcomers_win else 1])
        front = state.front.merged(Front.of(children.trees, children.losses))
        spent = state.evaluations.plus(cost)
        return State(self._best(pool), front, state.constants, state.generation + 1, spent)

    def _first(self, pool: Population, constants: Array, generation: Array, spent: Count) -> State:
        front = Front.of(pool.trees, pool.losses)
        return State(self._best(pool), front, constants, generation, spent)

    def _bars(self, state: State, nodes: Array) -> ArrayLike:
        """The losses under which children of these sizes would join the population or the front."""
        all_stay = self.replacement.counts(self.population)[0] == self.population
        if not all_stay or self.selection.scores(state.population) is not None:
            return jnp.inf
        worst = self._scores(state.population).max()
        return jnp.maximum(jnp.exp(worst - self.parsimony * nodes), state.front.bars()[nodes - 1])

    def _planted(self, trees: Trees, seeds: Trees) -> Trees:
        if seeds.capacity != self.max_nodes or len(seeds.ops) > self.population:
            raise OptionError(
                f"Seeds must be packed to {self.max_nodes} nodes, and be no more than the "
                f"population of {self.population}."
            )
        seeds = seeds._replace(gains=seeds.gains.astype(trees.gains.dtype))
        first = choose(seeds.nodes > 0, seeds, take(trees, slice(len(seeds.ops))))
        return jax.tree.map(lambda field, new: field.at[: len(new)].set(new), trees, first)

    def _teach(
        self,
        key: Array,
        trees: Trees,
        constants: Array,
        windows: Windows,
        is_active: ArrayLike = True,
        bars: ArrayLike = jnp.inf,
        birth_costs: ArrayLike = 0,
    ) -> tuple[Population, Count]:
        programs = lower(trees, self.vocabulary, constants)
        is_live, bars = (jnp.broadcast_to(value, len(trees.ops)) for value in (is_active, bars))
        learner = self.learner if scheme_named(self.scheme).learns else NoLearning()
        lesson = Lesson(trees, programs, windows, self.loss, is_live, bars, self.backend)
        with jax.named_scope("learning"):
            learned = learner(key, lesson)
        taught = Population(trees._replace(gains=learned.gains), *learned[1:])
        if self.selection.sees_errors:
            errors = self._errors(programs, learned.gains, windows, is_live)
            taught = taught._replace(passes=taught.passes + is_live, errors=errors)
        # One sum for both: XLA would take seconds to fold a million birth costs that are all 0.
        each = Count.product(programs.nodes, taught.passes).plus(Count.product(birth_costs, 1))
        return taught, each.total().times(windows.samples)

    def _errors(self, programs: Any, gains: Array, windows: Windows, is_live: Array) -> Array:
        """`[P, W * T]`: each sample's loss, which is 0 where it is not scored."""
        live = is_live.astype(jnp.int32)
        values = outputs(programs, gains[..., None], windows, live=live, backend=self.backend)[:, 0]
        each = self.loss.function(jnp, values, windows.targets, self.loss.parameter).mean(axis=-1)
        each = jnp.where(windows.weights > 0, jnp.where(jnp.isnan(each), jnp.inf, each), 0)
        return each.reshape(len(gains), -1).astype(gains.dtype)

    def _taught_anew(
        self, key: Array, trees: Trees, constants: Array, windows: Windows, generation: Array,
        spent: Count,
    ) -> State:  # fmt: skip
        population, cost = self._teach(key, trees, constants, windows)
        return self._first(population, constants, generation, spent.plus(cost))

    def _log_losses(self, pool: Population) -> Array:
        """Below 0, where told losses may lie, the scale is mirrored."""
        size, least = (jnp.log(jnp.maximum(x, self.loss_floor)) for x in (jnp.abs(pool.losses), 0))
        return jnp.where(pool.losses < 0, 2 * least - size, size).astype(size.dtype)

    def _scores(self, pool: Population) -> Array:
        if (own := self.selection.scores(pool)) is not None:
            return own
        penalty = self.parsimony * pool.trees.nodes + self.learning_cost * pool.passes
        return self._log_losses(pool) + penalty

    @jax.named_scope("selection")
    def _best(self, pool: Population) -> Population:
        scores = self._scores(pool)
        if self.merging is not None:
            is_repeat = _is_repeat(scores, jnp.round(self._log_losses(pool) / self.merging))
            scores += jnp.where(is_repeat, 1e4, 0).astype(scores.dtype)
        keys = [scores]
        if self.replacement.distinct:
            keys.append(_is_repeat(scores, structure_hashes(pool.trees)))
        return take(pool, jnp.lexsort(keys)[: self.population])


def _is_repeat(scores: Array, kinds: Array) -> Array:
    """Which have a better one of their kind."""
    order = jnp.lexsort((scores, kinds))
    follows = jnp.r_[False, kinds[order][1:] == kinds[order][:-1]]
    return jnp.zeros_like(follows).at[order].set(follows)


def _joined(*parts: Population) -> Population:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)

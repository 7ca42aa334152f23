"""Evolution as pure `init` and `step`, which work under `jit`, `vmap` and `lax.while_loop`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve import sampling
from gpsajax.evolve.counts import Count
from gpsajax.evolve.front import Front
from gpsajax.evolve.grafts import Context
from gpsajax.evolve.growth import Ramped, grow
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


def fitness(loss: Any) -> Any:
    """The papers' fitness, 1 / (1 + loss). It is for reports: it cannot tell tiny losses apart."""
    return 1 / (1 + loss)


class Population(NamedTuple):
    """Individuals, with the gains that they have learned."""

    trees: Trees
    losses: Array
    birth_losses: Array
    passes: Array  # The gain vectors that each ran over the data, at birth and in learning.

    @property
    def fit(self) -> Array:
        """Fitness after learning."""
        return fitness(self.losses)

    @property
    def fab(self) -> Array:
        """Fitness at birth."""
        return fitness(self.birth_losses)


class State(NamedTuple):
    """All that carries over from one generation to the next."""

    population: Population  # Sorted by score, best first.
    front: Front
    constants: Array
    generation: Array
    evaluations: Count  # Of one live node on one sample for one gain vector.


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

        def grow_one(key: Array) -> Trees:
            depth_key, node_key = jax.random.split(key)
            return grow(
                node_key, self.vocabulary, self.palette, self.growth(depth_key), self.max_nodes,
                trees=self.vocabulary.outputs, dtype=dtype,
            )  # fmt: skip

        trees = jax.vmap(grow_one)(jax.random.split(grow_key, self.population))
        trees = scheme.first_gains(gain_key, trees)
        is_negated = jnp.arange(self.population) < self.negated * self.population
        trees = trees._replace(
            gains=trees.gains.at[:, 0].multiply(1 - 2 * is_negated.astype(dtype))
        )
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
        parent_key, vary_key, gain_key, learn_key = jax.random.split(fast_key(key), 4)
        staying, born = self.replacement.counts(self.population)
        couples = self._parents(parent_key, state, born)
        context = Context(
            self.vocabulary, self.palette, windows, self.loss, state.constants, self.parsimony,
            is_active, self.backend,
        )  # fmt: skip
        vary = jax.vmap(
            lambda key, couple: self.variation(key, take(couple, 0), take(couple, 1), context)
        )
        with jax.named_scope("variation"):
            trees, vary_costs = vary(jax.random.split(vary_key, born), couples)
        trees = scheme_named(self.scheme).at_birth(gain_key, trees)
        bars = self._bars(state, trees.nodes) if staying == self.population else jnp.inf
        children, cost = self._teach(
            learn_key, trees, state.constants, windows, is_active, bars, vary_costs
        )

        parents = take(state.population, slice(staying))
        pool = jax.tree.map(lambda *parts: jnp.concatenate(parts), parents, children)
        following = State(
            self._best(pool),
            state.front.merged(Front.of(children.trees, children.losses)),
            state.constants,
            state.generation + 1,
            state.evaluations.plus(cost),
        )
        return choose(jnp.asarray(is_active), following, state), Info(children)

    @jax.jit
    def relearn(self, key: Array, state: State, windows: Windows) -> State:
        """The data has changed: everyone is evaluated and learns again, and the front restarts."""
        return self._taught_anew(
            fast_key(key), state.population.trees, state.constants, windows, *state[-2:]
        )

    @jax.jit
    def admit(self, state: State, migrants: Population) -> State:
        """Let in those from another run that beat the worst here. It must have the same data."""
        pool = jax.tree.map(lambda *parts: jnp.concatenate(parts), state.population, migrants)
        return state._replace(population=self._best(pool))

    @jax.jit
    def run(
        self,
        key: Array,
        state: State,
        windows: Windows,
        generations: ArrayLike = 2**31 - 1,
        evaluations: Count | None = None,
        enough: ArrayLike = -jnp.inf,
    ) -> State:
        """Step until the generations or evaluations reach their limit, or a loss is `enough`.

        Each step's key comes from `key` and the generation, so a run in pieces equals a whole one.
        """

        def has_budget(state: State) -> Array:
            has_evaluations = evaluations is None or state.evaluations.is_below(evaluations)
            is_unsolved = state.front.losses.min() > enough
            return (state.generation < generations) & has_evaluations & is_unsolved

        def advance(state: State) -> State:
            # Under `vmap` the loop goes on until the last run is done; the others sit it out.
            step_key = jax.random.fold_in(key, state.generation)
            return self.step(step_key, state, windows, has_budget(state))[0]

        return lax.while_loop(has_budget, advance, state)

    @jax.named_scope("selection")
    def _parents(self, key: Array, state: State, count: int) -> Trees:
        """`[count, 2, L]`."""
        places = self.selection(sampling.uniform(key, (2, count)).T) * self.population
        ranks = jnp.minimum(places.astype(jnp.int32), self.population - 1)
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

    def _bars(self, state: State, nodes: Array) -> Array:
        """The losses under which children of these sizes would join the population or the front."""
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
        # One sum for both: XLA would take seconds to fold a million birth costs that are all 0.
        each = Count.product(programs.nodes, learned.passes).plus(Count.product(birth_costs, 1))
        cost = each.total().times(windows.samples)
        return Population(trees._replace(gains=learned.gains), *learned[1:]), cost

    def _taught_anew(
        self, key: Array, trees: Trees, constants: Array, windows: Windows, generation: Array,
        spent: Count,
    ) -> State:  # fmt: skip
        population, cost = self._teach(key, trees, constants, windows)
        front = Front.of(population.trees, population.losses)
        return State(self._best(population), front, constants, generation, spent.plus(cost))

    def _scores(self, pool: Population) -> Array:
        penalty = self.parsimony * pool.trees.nodes + self.learning_cost * pool.passes
        return jnp.log(jnp.maximum(pool.losses, self.loss_floor)) + penalty

    @jax.named_scope("selection")
    def _best(self, pool: Population) -> Population:
        scores = self._scores(pool)
        if self.merging is not None:
            kinds = jnp.round(jnp.log(jnp.maximum(pool.losses, self.loss_floor)) / self.merging)
            order = jnp.lexsort((scores, kinds))
            is_repeat = jnp.r_[False, kinds[order][1:] == kinds[order][:-1]]
            scores = scores.at[order].add(jnp.where(is_repeat, 1e4, 0).astype(scores.dtype))
        return take(pool, jnp.argsort(scores)[: self.population])

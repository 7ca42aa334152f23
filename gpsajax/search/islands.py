"""Share a budget among sub-populations: equally at first, then to the two that lead."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gpsajax.errors import OptionError
from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.counts import Count
from gpsajax.evolve.evolution import Evolution, Population, State
from gpsajax.evolve.front import Front
from gpsajax.search import compiling, recipe
from gpsajax.search.budget import Budget
from gpsajax.search.checkpoint import Turn
from gpsajax.search.problem import Problem, Report
from gpsajax.signals.recordings import jittered
from gpsajax.trees.formula import Formula, inline_constants
from gpsajax.trees.tensors import Trees, take, unpack

_EQUAL_SHARE, _RANKINGS = 0.45, 6


class Islands:
    """A generation is as many steps as there are islands, wherever they are spent."""

    def __init__(self, problem: Problem, evolutions: Sequence[Evolution]) -> None:
        self._problem, self._evolutions, earlier = problem, evolutions, problem.options.earlier
        # A search that goes on from another must not repeat its random numbers.
        before = earlier.provenance.generations if earlier and earlier.provenance else 0
        self._seed = (problem.options.seed + 0x9E3779B9 * before) % 2**32
        self._windows = self._noisy = recipe.windows_of(problem, problem.pieces)
        if problem.jitter:
            self._noisy = recipe.windows_of(problem, jittered(problem.pieces, problem.jitter))
        self.states: list[State] = []
        self.turn, self._has_stepped = Turn(), False

    def arrays(self) -> list[np.ndarray]:
        """All of the states' arrays, on the host."""
        return jax.device_get(jax.tree.leaves(self.states))

    def restore(self, turn: Turn, arrays: Sequence[np.ndarray]) -> None:
        """Take up the search where `turn` and `arrays` were saved."""
        leaf: Any = 0
        trees = Trees(leaf, leaf, leaf, leaf)
        blank = State(
            Population(trees, *[leaf] * 3), Front(trees, leaf), leaf, leaf, Count(leaf, leaf)
        )
        leaves, structure = jax.tree.flatten([blank] * len(self._evolutions))
        shape = self._evolutions[0].population, self._problem.max_nodes
        if len(arrays) != len(leaves) or arrays[0].shape != shape:
            raise OptionError(
                f"The checkpoint's islands have {len(arrays[0])} individuals, and these have "
                f"{shape[0]}. Resume on the same kind of device, or name an empty folder."
            )
        self.turn, self.states = turn, jax.tree.unflatten(structure, jax.device_put(list(arrays)))

    @property
    def generation(self) -> int:
        """How many are complete."""
        return self.turn.steps // len(self._evolutions)

    @property
    def evaluations(self) -> int:
        """Over all islands. This waits for the steps that are under way."""
        return sum(int(state.evaluations.value()) for state in self.states)

    def advance(self, done: float, threads: Executor) -> None:
        """Populate the islands, or make one generation. `done` is the share of the budget used.

        Islands run side by side, so that one's serial parts overlap another's evaluation.
        """
        problem, count = self._problem, len(self._evolutions)

        def populate(which: int) -> State:
            evolution = self._evolutions[which]
            with recipe.precise_on(problem):
                seeds = recipe.seeds_of(problem, problem.islands[which], evolution.population)
                return jax.block_until_ready(
                    _init(evolution, self._key(which), self._windows_of(which), seeds)
                )

        def evolve(which: int) -> State:
            evolution, state = recipe.eased(self._evolutions[which], done), self.states[which]
            with recipe.precise_on(problem):
                for step in (step for step, turn in turns.items() if turn == which):
                    state = _step(
                        evolution, self._key(count + step), state, self._windows_of(which)
                    )
                return jax.block_until_ready(state)

        def each(work: Callable[[int], State], islands: list[int], compiles: bool) -> list[State]:
            # The first runs alone if it has yet to compile what the others will use.
            first = [work(islands[0])] if compiles else []
            return [*first, *threads.map(work, islands[len(first) :])]

        if not self.states:
            self.states = each(populate, list(range(count)), True)
            return
        steps = range(self.turn.steps, self.turn.steps + count)
        turns = {step: self._turn(step, done) for step in steps}
        busiest = [which for which, _ in Counter(turns.values()).most_common()]
        for which, state in zip(busiest, each(evolve, busiest, not self._has_stepped), strict=True):
            self.states[which] = state
        self.turn.steps, self._has_stepped = steps.stop, True

    def fronts(self) -> list[list[tuple[Formula, float]]]:
        """Each island's undominated formulas, with their log errors by a measure that all share."""
        problem, fronts = self._problem, []
        whitening = max(island.whitening for island in problem.islands)
        columns = max(len(problem.scaling.inputs), 1)  # The vocabulary may repeat them.
        for evolution, state in zip(self._evolutions, self.states, strict=False):
            both = np.asarray(_common_losses(evolution, state, self._noisy, whitening))
            errors = problem.objective.log_error(both).mean(axis=0)
            kept, constants = np.isfinite(errors), np.asarray(state.constants).tolist()
            formulas = [
                tuple(
                    node._replace(column=node.column % columns) if node.kind == "x" else node
                    for node in inline_constants(f, constants)
                )
                for f in unpack(take(jax.device_get(state.front.trees), kept))
            ]
            fronts.append(list(zip(formulas, errors[kept].tolist(), strict=True)))
        return fronts

    def report(self, budget: Budget) -> Report:
        """The islands as one population."""
        populations = jax.device_get([state.population for state in self.states])
        everyone = jax.tree.map(lambda *fields: np.concatenate(fields), *populations)
        structures = {row.tobytes() for row in np.concatenate(everyone.trees[:2], axis=1)}
        return Report(
            self.generation,
            self.evaluations,
            budget.elapsed,
            float(min(np.asarray(state.front.losses).min() for state in self.states)),
            float(np.median(everyone.losses)),
            float(everyone.fab.mean()),
            float(np.count_nonzero(everyone.trees.ops) / len(everyone.losses)),
            len(structures) / len(everyone.losses),
            budget.done(self.generation, self.evaluations),
        )

    def _windows_of(self, which: int) -> Windows:
        return self._noisy if self._problem.islands[which].whitening else self._windows

    def _key(self, number: int) -> jax.Array:
        return _key(np.uint32(self._seed), np.uint32(number))

    def _turn(self, step: int, done: float) -> int:
        if done < _EQUAL_SHARE:
            return step % len(self.states)
        ranking = int((done - _EQUAL_SHARE) / (1 - _EQUAL_SHARE) * _RANKINGS)
        if ranking != self.turn.ranking:
            parsimony = self._problem.parsimony
            scores = [
                min((e + parsimony * len(f) for f, e in front), default=np.inf)
                for front in self.fronts()
            ]
            self.turn.ranking, self.turn.leaders = ranking, np.argsort(scores)[:2].tolist()
        return self.turn.leaders[-1 if step % 3 == 1 else 0]


_init = compiling.jit(Evolution.init)


@compiling.jit
def _step(evolution: Evolution, key: jax.Array, state: State, windows: Windows) -> State:
    return evolution.step(key, state, windows)[0]


@jax.jit
def _key(seed: jax.Array, number: jax.Array) -> jax.Array:
    return jax.random.fold_in(jax.random.key(seed), number)


@compiling.jit
def _common_losses(
    evolution: Evolution, state: State, windows: Windows, whitening: float
) -> jax.Array:
    """The plain and the whitened losses; infinite for dominated rows."""
    trees = state.front.trees
    programs, live = (
        lower(trees, evolution.vocabulary, state.constants),
        state.front.is_undominated(),
    )
    plain, whitened = (
        losses(
            programs,
            trees.gains[..., None],
            windows,
            dataclasses.replace(evolution.loss, whitening=w),
            live=live,
            backend=evolution.backend,
        )[:, 0]
        for w in (0.0, whitening)
    )
    return jnp.stack([plain, whitened])

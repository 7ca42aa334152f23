"""Evolve the islands, and share each one's budget among its niches."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import jax
import numpy as np

from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.counts import Count
from gpsajax.evolve.evolution import Evolution, Population, State
from gpsajax.evolve.front import Front
from gpsajax.search import archipelago, recipe
from gpsajax.search.archipelago import Archipelago, Census, Ring
from gpsajax.search.budget import Budget
from gpsajax.search.checkpoint import Turn
from gpsajax.search.problem import Problem, Report
from gpsajax.signals.recordings import jittered
from gpsajax.trees.formula import Formula
from gpsajax.trees.primitives import OPCODES
from gpsajax.trees.tensors import COLUMN_STEP, Trees, take, unpack

# Several islands meet only so often, so that a slow generation on one seldom holds the rest up.
ROUND = 10

_EQUAL_SHARE, _RANKINGS = 0.45, 6


class Islands:
    """Every island has all the problem's niches, and all share their steps out in the same way.

    A generation is as many steps as there are niches: one each at first, and later all for the two
    that lead. On several hosts, every method is a collective.
    """

    def __init__(self, problem: Problem, backend: str, threads: Executor) -> None:
        self._problem, self._threads, options = problem, threads, problem.options
        # A search that goes on from another must not repeat its random numbers.
        last = options.earlier.provenance if options.earlier else None
        seed = (options.seed + 0x9E3779B9 * (last.generations if last else 0)) % 2**32
        self._places = places = Archipelago.of(options.islands, seed)
        self._evolutions = places.shared(recipe.evolutions(problem, backend, places.waves))
        self._windows = self._noisy = places.shared(recipe.windows_of(problem, problem.pieces))
        if problem.jitter:
            noisy = jittered(problem.pieces, problem.jitter)
            self._noisy = places.shared(recipe.windows_of(problem, noisy))
        self.states: list[list[State]] = []  # By niche, and then by wave.
        self.turn, self.evaluations, self.devices = Turn(), 0, places.mesh.size

    @property
    def generation(self) -> int:
        """How many are complete."""
        return self.turn.steps // len(self._evolutions)

    def arrays(self) -> list[np.ndarray]:
        """All of the states' arrays on the host, each with one row for each island."""
        return jax.tree.leaves([self._places.gathered(waves) for waves in self.states])

    def restore(self, turn: Turn, evaluations: int, arrays: Sequence[np.ndarray]) -> None:
        """Take up the search where it was saved, on whatever devices there are now."""
        leaf: Any = 0
        trees = Trees(leaf, leaf, leaf, leaf)
        blank = State(
            Population(trees, *[leaf] * 3), Front(trees, leaf), leaf, leaf, Count(leaf, leaf)
        )
        niches = jax.tree.unflatten(jax.tree.structure([blank] * len(self._evolutions)), arrays)
        self.turn, self.evaluations = turn, evaluations
        self.states = [self._places.scattered(niche) for niche in niches]

    def populate(self, budget: Budget) -> list[Report]:
        """Make generation 0."""
        problem, places = self._problem, self._places

        def first_state(which: int, wave: int) -> State:
            evolution = self._evolutions[which]
            seeds = recipe.seeds_of(problem, problem.niches[which], evolution.population)
            return archipelago.populate(
                places, None, wave, which, evolution, self._windows_of(which), places.shared(seeds)
            )

        self.states = self._for_each(first_state, range(len(self._evolutions)))
        return self._reports([self._census()], budget)

    def advance(self, done: float, budget: Budget) -> list[Report]:
        """Make a generation, or on several islands a round. `done` is the budget's used share."""
        generations = 1 if self._places.count == 1 else ROUND - self.generation % ROUND
        if (limit := budget.options.generations) is not None:
            generations = min(generations, limit - self.generation)
        evolutions = [recipe.eased(evolution, done) for evolution in self._evolutions]
        censuses = []
        for _ in range(generations):
            self._make_generation(evolutions, done)
            censuses.append(self._census())
        if self._places.count > 1 and self.generation % ROUND == 0:
            self.migrate(evolutions)
        return self._reports(censuses, budget)

    def migrate(self, evolutions: Sequence[Evolution] = ()) -> int:
        """Each niche's best go to the same niche of the next island. Returns one island's bytes."""
        places, evolutions = self._places, evolutions or self._evolutions
        ring = Ring(-(-places.count // places.waves))
        # One at a time, since all processes must start their collectives in one order.
        arrivals = [
            jax.block_until_ready(
                archipelago.migrants(places, [state.population for state in waves], ring)
            )
            for waves in self.states
        ]

        def admit(which: int, wave: int) -> State:
            own = self.states[which][wave], arrivals[which][wave]
            return archipelago.admit(places, own, evolutions[which])

        self.states = self._for_each(admit, range(len(evolutions)))
        return (
            sum(leaf.nbytes for leaf in jax.tree.leaves(arrivals)) // self.devices // places.waves
        )

    def fronts(self) -> list[list[tuple[Formula, float]]]:
        """Each niche's undominated formulas, with their log errors by a measure that all share."""
        problem, fronts = self._problem, []
        whitening = float(max(niche.whitening for niche in problem.niches))
        columns = max(len(problem.scaling.inputs), 1)  # The vocabulary may repeat them.
        for evolution, waves in zip(self._evolutions, self.states, strict=True):
            merged = archipelago.merged_front(
                self._places, waves, evolution, self._noisy, whitening
            )
            trees, both = jax.tree.map(lambda leaf: np.asarray(leaf.addressable_data(0))[0], merged)
            errors = problem.objective.log_error(both).mean(axis=0)
            kept = np.isfinite(errors)
            is_input = trees.ops == OPCODES["x"]
            numbers = np.where(is_input, trees.numbers % (columns * COLUMN_STEP), trees.numbers)
            formulas = unpack(take(trees._replace(numbers=numbers), kept))
            fronts.append(list(zip(formulas, errors[kept].tolist(), strict=True)))
        return fronts

    def _make_generation(self, evolutions: Sequence[Evolution], done: float) -> None:
        count = len(evolutions)
        steps = range(self.turn.steps, self.turn.steps + count)
        turns = {step: self._turn(step, done) for step in steps}

        def evolve(which: int, wave: int) -> State:
            state, windows = self.states[which][wave], self._windows_of(which)
            for step in (step for step, turn in turns.items() if turn == which):
                state = archipelago.step(
                    self._places, state, wave, count + step, evolutions[which], windows
                )
            return state

        busiest = [which for which, _ in Counter(turns.values()).most_common()]
        for which, waves in zip(busiest, self._for_each(evolve, busiest), strict=True):
            self.states[which] = waves
        self.turn.steps = steps.stop

    def _for_each(
        self, work: Callable[[int, int], State], niches: Sequence[int]
    ) -> list[list[State]]:
        """Side by side, so that one's serial parts overlap another's evaluation."""

        def finished(which: int, wave: int) -> State:
            with recipe.precise_on(self._problem):
                return jax.block_until_ready(work(which, wave))

        waves = range(self._places.waves)
        futures = [[self._threads.submit(finished, n, wave) for wave in waves] for n in niches]
        return [[future.result() for future in row] for row in futures]

    def _census(self) -> list[jax.Array]:
        return [
            archipelago.census(self._places, niches) for niches in zip(*self.states, strict=True)
        ]

    def _reports(self, censuses: Sequence[Sequence[jax.Array]], budget: Budget) -> list[Report]:
        """The islands as one, for each of the last generations."""
        reports = []
        for generation, waves in enumerate(censuses, self.generation + 1 - len(censuses)):
            each = Census(*self._places.gathered(waves).T)
            self.evaluations = sum(map(int, Count(each.high, each.low).value()))
            reports.append(
                Report(
                    generation,
                    self.evaluations,
                    budget.elapsed,
                    float(each.best_loss.min()),
                    float(np.median(each.median_loss)),
                    float(each.fab.mean()),
                    float(each.size.mean()),
                    float(each.diversity.mean()),
                    budget.done(generation, self.evaluations),
                )
            )
        return reports

    def _windows_of(self, which: int) -> Windows:
        return self._noisy if self._problem.niches[which].whitening else self._windows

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

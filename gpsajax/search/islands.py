"""Evolve the islands on a site's devices, and share each one's budget among its niches."""

import copy
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Any, Self

import jax
import numpy as np

from gpsajax.evolve.counts import Count
from gpsajax.evolve.evolution import State
from gpsajax.evolve.front import Front
from gpsajax.evolve.population import Census, Population
from gpsajax.runtime import hosts, sites
from gpsajax.runtime.sites import Site
from gpsajax.search import recipe, sizes
from gpsajax.search.budget import Budget
from gpsajax.search.checkpoint import Turn
from gpsajax.search.cohorts import Cohort, stacked
from gpsajax.search.fronts import Fronts, best_of
from gpsajax.search.progress import Report
from gpsajax.tasks.task import Task
from gpsajax.trees.formula import Formula
from gpsajax.trees.tensors import Trees, take

# Several islands meet only so often, so that a slow generation on one seldom holds the rest up.
ROUND = 10

_EQUAL_SHARE, _RANKINGS = 0.45, 6


class Islands:
    """Every island has all the task's niches, and all share their steps out in the same way.

    A generation is as many steps as there are niches: one each at first, and later all for the two
    that lead. On several hosts every method is a collective, unless these islands are `alone`.
    """

    def __init__(self, task: Task, site: Site, *, alone: bool = False) -> None:
        self._task, self._niches, options = task, len(task.niches), task.options
        self._from_all: Callable[[Any], Any] = (lambda rows: rows) if alone else hosts.from_all
        # A search that goes on from another must not repeat its random numbers.
        last = options.earlier.provenance if options.earlier else None
        seed = (options.seed + 0x9E3779B9 * (last.generations if last else 0)) % 2**32
        self.measure, self._home = Fronts(task), sites.cpu_site(task.backend)
        with self._home.entered():
            self._evolutions = recipe.evolutions(task, site.backend)
        evolution, windows = self._evolutions[0], self.measure.windows

        # Unlike cards agree on the sizes that the smallest of them would choose.
        wishes = self._from_all(np.array([sizes.islands_to_fill(site, evolution, windows)]))
        devices = len(wishes) * len(site.devices)
        self.count = options.islands or int(wishes.min()) * devices
        on_each = -(-self.count // devices)
        self.layout = sizes.lay_out(site, evolution, windows, on_each)
        self._share = on_each * len(site.devices)
        self._first = 0 if alone else hosts.index() * self._share
        # A process that is left with none repeats the last, so that it has something to say.
        mine = range(self.count)[self._first : self._first + self._share] or [self.count - 1]

        self._threads = [ThreadPoolExecutor(self.layout.side_by_side) for _ in site.devices]
        self.cohorts: list[Cohort] = []
        evolutions = stacked(self._evolutions)
        for k, (device, threads) in enumerate(zip(site.devices, self._threads, strict=True)):
            own = np.array(mine[k * on_each : (k + 1) * on_each], int)
            rows = np.stack([own.repeat(self._niches), np.tile(range(self._niches), len(own))])
            for start in range(0, rows.shape[1], self.layout.width):
                islands, niches = rows[:, start : start + self.layout.width]
                cohort = Cohort(site, device, threads, islands, niches, seed, evolutions, windows)
                self.cohorts.append(cohort)
        self.turn, self.evaluations, self._welcomed = Turn(), 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for threads in self._threads:
            threads.shutdown(cancel_futures=True)

    @property
    def generation(self) -> int:
        """How many are complete."""
        return self.turn.steps // self._niches

    @property
    def children(self) -> int:
        """How many are born and fitted in each generation."""
        evolution = self._evolutions[0]
        return self.count * self._niches * evolution.replacement.counts(evolution.population)[1]

    @property
    def own_evaluations(self) -> int:
        """Those that this process's devices have made."""
        return sum(_evaluations(cohort.census) for cohort in self.cohorts) - self._welcomed

    def states(self) -> State:
        """On the host, with the leading axes `[islands, niches]`."""
        return self._of_all(self._each(Cohort.fetch, lambda state: state))

    def arrays(self) -> list[np.ndarray]:
        """The states' arrays, niche after niche, each with one row for each island."""
        states = self.states()
        return jax.tree.leaves([take(states, (slice(None), n)) for n in range(self._niches)])

    def restore(self, turn: Turn, evaluations: int, arrays: Sequence[np.ndarray]) -> None:
        """Take up the search where it was saved, on whatever devices there are now."""
        leaf: Any = 0
        trees = Trees(leaf, leaf, leaf, leaf)
        blank = State(
            Population(trees, *[leaf] * 3), Front(trees, leaf), leaf, leaf, Count(leaf, leaf)
        )
        states = stacked(jax.tree.unflatten(jax.tree.structure([blank] * self._niches), arrays))
        self.turn, self.evaluations = copy.copy(turn), evaluations
        self._wait(
            c.submit(Cohort.restore, take(states, (c.niches, c.islands))) for c in self.cohorts
        )

    def populate(self, budget: Budget) -> list[Report]:
        """Make generation 0."""
        with self._home.entered():
            seeds = recipe.seeds_of(self._task, self._evolutions[0].population)
        self._each(Cohort.populate, stacked(seeds))
        return self._reports([[cohort.census for cohort in self.cohorts]], budget)

    def advance(self, done: float, budget: Budget, most: int = ROUND) -> list[Report]:
        """Make a generation, or on several islands a round of at `most` so many.

        `done` is the budget's used share.
        """
        generations = 1 if self.count == 1 else min(ROUND - self.generation % ROUND, most)
        if (limit := budget.options.generations) is not None:
            generations = min(generations, limit - self.generation)
        censuses = []
        for _ in range(generations):
            self._make_generation(done)
            censuses.append([cohort.census for cohort in self.cohorts])
        if self.count > 1 and self.generation % ROUND == 0:
            self.migrate(done)
        return self._reports(censuses, budget)

    def migrate(self, done: float = 1.0) -> int:
        """Each niche's best go to the same niche of the next island. Returns one island's bytes."""
        best = self._of_all(self._each(Cohort.emigrants))
        self._wait(
            cohort.submit(Cohort.admit, take(best, (cohort.islands - 1, cohort.niches)), done)
            for cohort in self.cohorts
        )
        return sum(leaf.nbytes for leaf in jax.tree.leaves(best)) // self.count

    def own_fronts(self) -> Front:
        """For each niche, the best of each size on this process's islands."""
        return best_of(self._by_island(self._each(Cohort.fetch, attrgetter("front"))))

    def fronts(self) -> list[list[tuple[Formula, float]]]:
        """Each niche's undominated formulas on any island, with their log errors."""
        own = jax.tree.map(lambda leaf: leaf[None], self.own_fronts())
        return self.measure.formulas(best_of(self._from_all(own)))

    def welcome(self, fronts: Front, evaluations: int = 0) -> None:
        """Take in what was found elsewhere. Half the islands do not, so that they stay apart."""
        counts = [evaluations] + [0] * len(self.cohorts)
        self._welcomed += evaluations
        self._wait(
            cohort.submit(Cohort.welcome, fronts, (cohort.islands - self._first) % 2 == 0, count)
            for cohort, count in zip(self.cohorts, counts, strict=False)
        )

    def _make_generation(self, done: float) -> None:
        count, steps = self._niches, range(self.turn.steps, self.turn.steps + self._niches)
        numbers, taken = np.full((count, count), -1), np.zeros(count, int)
        for step in steps:
            niche = self._turn(step, done)
            numbers[niche, taken[niche]] = count + step
            taken[niche] += 1
        busiest = sorted(self.cohorts, key=lambda cohort: -taken[cohort.niches].max())
        self._wait(c.submit(Cohort.step, numbers, done) for c in busiest if taken[c.niches].any())
        self.turn.steps = steps.stop

    def _each(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._wait(cohort.submit(method, *arguments) for cohort in self.cohorts)

    @staticmethod
    def _wait(futures: Any) -> list[Any]:
        return [future.result() for future in list(futures)]

    def _by_island[PyTree](self, parts: Sequence[PyTree]) -> PyTree:
        """The cohorts' rows as `[this process's share, niches]`, filled up with repeats."""

        def joined(*leaves: np.ndarray) -> np.ndarray:
            own = np.concatenate(leaves).reshape(-1, self._niches, *leaves[0].shape[1:])
            return np.pad(own, [(0, self._share - len(own))] + [(0, 0)] * (own.ndim - 1), "edge")

        return jax.tree.map(joined, *parts)

    def _of_all[PyTree](self, parts: Sequence[PyTree]) -> PyTree:
        return take(self._from_all(self._by_island(parts)), slice(self.count))

    def _reports(self, censuses: Sequence[Sequence[np.ndarray]], budget: Budget) -> list[Report]:
        """The islands as one, for each of the last generations."""
        reports = []
        rounds = self._of_all([np.stack(own, axis=1) for own in zip(*censuses, strict=True)])
        for generation, census in enumerate(
            np.moveaxis(rounds, 2, 0), self.generation + 1 - len(censuses)
        ):
            each, self.evaluations = _named(census), _evaluations(census)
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

    def _turn(self, step: int, done: float) -> int:
        if done < _EQUAL_SHARE:
            return step % self._niches
        ranking = int((done - _EQUAL_SHARE) / (1 - _EQUAL_SHARE) * _RANKINGS)
        if ranking != self.turn.ranking:
            parsimony = self._task.parsimony
            scores = [
                min((e + parsimony * len(f) for f, e in front), default=np.inf)
                for front in self.fronts()
            ]
            self.turn.ranking, self.turn.leaders = ranking, np.argsort(scores)[:2].tolist()
        return self.turn.leaders[-1 if step % 3 == 1 else 0]


def _named(census: np.ndarray) -> Census:
    return Census._make([*census.T[:-2], Count(*census.T[-2:])])


def _evaluations(census: np.ndarray) -> int:
    return sum(map(int, _named(census).evaluations.value().ravel()))

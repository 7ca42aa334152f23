"""Populations that step together on one device, as the leading axis of every array.

Each is one niche of one island, with its own settings and its own windows, weights included. The
kernels see them as one long population, so a step takes as many launches for many as for one.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.errors import DeviceError, GpsajaxError
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.counts import Count
from gpsajax.evolve.evolution import Evolution, State
from gpsajax.evolve.front import Front
from gpsajax.evolve.population import Population
from gpsajax.runtime.compile_cache import CachedJit
from gpsajax.runtime.sites import Site
from gpsajax.search import recipe
from gpsajax.trees.tensors import Trees, choose, take

MIGRANTS = 2


class Draws(NamedTuple):
    """A population's random numbers depend on these, and not on its device or its cohort."""

    seed: Any
    number: Any
    island: Any

    def key(self) -> Array:
        """Of one population."""
        key = jax.random.fold_in(jax.random.key(self.seed), self.number)
        return jax.random.fold_in(key, self.island)


def stacked[PyTree](trees: Sequence[PyTree]) -> PyTree:
    """On the host, along a new leading axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class Cohort:
    """Row r is niche `niches[r]` of island `islands[r]`. Its work is done by `threads`."""

    state: State
    census: np.ndarray  # `[rows, numbers of a Census]`, as of the last step.

    def __init__(
        self, site: Site, device: Any, threads: Executor, islands: np.ndarray, niches: np.ndarray,
        seed: int, evolutions: Evolution, windows: Windows,
    ) -> None:  # fmt: skip
        """`evolutions` and `windows` have a row for each niche."""
        self._site, self._device, self._threads = site, device, threads
        self.islands, self.niches, self._seed = islands, niches, seed
        self._parsimony = np.asarray(evolutions.parsimony)[niches]
        with self._on_device():
            self._evolutions, self._windows = self._placed(take((evolutions, windows), niches))

    def submit[T](self, method: Callable[..., T], *arguments: Any) -> Future[T]:
        """Run one of the methods below on the device, and wait there for its results."""

        def work() -> T:
            with self._on_device():
                result = method(self, *arguments)
                jax.block_until_ready(self.state)
                return result

        return self._threads.submit(work)

    def populate(self, seeds: Trees) -> None:
        """Make generation 0. `seeds` has a row for each niche."""
        arguments = self._evolutions, self._windows, self._draws(self.niches)
        self.state, census = _populate(*arguments, take(seeds, self.niches))
        self.census = np.asarray(census)

    def restore(self, state: State) -> None:
        """From arrays on the host."""
        self.state = self._placed(state)
        self.census = np.asarray(_recount(self.state))

    def step(self, numbers: np.ndarray, done: float) -> None:
        """`numbers[niche]` are those of a niche's steps, with -1 after its last."""
        for own in numbers[self.niches].T:
            if own.max() >= 0:
                arguments = self._eased(done), self._windows, self._draws(own)
                self.state, census = _step(*arguments, self.state, own >= 0)
        self.census = np.asarray(census)

    def emigrants(self) -> Population:
        """The best of each population, on the host."""
        return jax.device_get(_emigrants(self.state.population))

    def admit(self, migrants: Population, done: float) -> None:
        """They take the places of the worst, if they are better."""
        self.state = _admit(self._eased(done), self.state, migrants)

    def welcome(self, fronts: Front, is_open: np.ndarray, evaluations: int) -> None:
        """Merge each niche's front into those of the open rows, and count the work that it took."""
        extra = np.zeros((2, len(self.niches)), np.uint32)
        extra[:, 0] = divmod(evaluations, 2**32)
        self.state = _welcome(self.state, fronts, self.niches, is_open, Count(*extra))

    def fetch[T](self, part: Callable[[State], T]) -> T:
        """A part of the state, on the host."""
        return jax.device_get(part(self.state))

    def _draws(self, numbers: np.ndarray) -> Draws:
        fields = np.broadcast_arrays(self._seed, numbers, self.islands)
        return Draws(*(field.astype(np.uint32) for field in fields))

    def _eased(self, done: float) -> Evolution:
        return recipe.eased(self._evolutions, self._parsimony, done)

    def _placed[PyTree](self, tree: PyTree) -> PyTree:
        return jax.device_put(tree, self._device)

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        try:
            with self._site.entered(self._device):
                yield
        except Exception as error:  # A driver or a compiler can fail in any way.
            if self._site.backend != "cuda" or isinstance(error, DeviceError):
                raise
            cause = f"{type(error).__name__}: " * (not isinstance(error, GpsajaxError)) + str(error)
            raise DeviceError(cause.splitlines()[0]) from error


def _census(state: State) -> Array:
    """The numbers of its `Census`, in float64."""
    return jnp.stack(jax.tree.leaves(state.census()), dtype=jnp.float64)


@CachedJit
@jax.vmap
def _populate(
    evolution: Evolution, windows: Windows, draws: Draws, seeds: Trees
) -> tuple[State, Array]:
    state = evolution.init(draws.key(), windows, seeds)
    return state, _census(state)


@partial(CachedJit, is_hot=True)
@jax.vmap
def _step(
    evolution: Evolution, windows: Windows, draws: Draws, state: State, is_active: Array
) -> tuple[State, Array]:
    state, _ = evolution.step(draws.key(), state, windows, is_active)
    return state, _census(state)


@CachedJit
@jax.vmap
def _recount(state: State) -> Array:
    return _census(state)


@CachedJit
@jax.vmap
def _emigrants(population: Population) -> Population:
    return take(population, slice(MIGRANTS))


@partial(CachedJit, is_hot=True)
@jax.vmap
def _admit(evolution: Evolution, state: State, migrants: Population) -> State:
    return evolution.admit(state, migrants)


@CachedJit
def _welcome(state: State, fronts: Front, niches: Array, is_open: Array, extra: Count) -> State:
    merged = jax.vmap(Front.merged)(state.front, take(fronts, niches))
    return state._replace(
        front=choose(is_open, merged, state.front), evaluations=state.evaluations.plus(extra)
    )

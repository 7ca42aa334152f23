"""Islands on devices: their states, and the programs that step, count, merge and join them.

Each device holds the same number of islands, and runs them in as many waves. So a device's program
is the same however many devices there are, and so are its results. Island i is wave i % waves of
device i // waves; places beyond the last island are idle.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh
from jax.typing import ArrayLike

from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.windows import Windows
from gpsajax.evolve.devices import (
    AXIS,
    joined_rows,
    local_rows,
    mesh_of,
    on_each_device,
    part_on,
    placed,
)
from gpsajax.evolve.evolution import Evolution, Population, State
from gpsajax.evolve.front import Front
from gpsajax.learn.draws import derive
from gpsajax.search import hosts
from gpsajax.search.programs import Program
from gpsajax.settings import pytree, static
from gpsajax.trees.tensors import PyTree, Trees, choose, take

MIGRANTS = 2

_HOT = ("step", "admit")


class Census(NamedTuple):
    """Of one island, over all its niches. See `Report`."""

    best_loss: Any
    median_loss: Any
    fab: Any
    size: Any
    diversity: Any
    high: Any  # The two words of its evaluations.
    low: Any


@pytree
class Archipelago:
    """Where the islands lie. A state, or any other result, has one row for each device."""

    count: Any
    waves: Any
    seed: Any
    mesh: Mesh = static()
    first: Any = 0  # The place of the mesh's first device among all of the search's.

    @classmethod
    def of(cls, count: int | None, seed: int) -> "Archipelago":
        """By default, one island for each device."""
        mesh = mesh_of(count)
        count = count or mesh.size
        return cls(count, -(-count // mesh.size), np.uint32(seed), mesh)

    def shared(self, tree: PyTree) -> PyTree:
        """A copy on each device."""
        return placed(tree, self.mesh, is_split=False)

    def scattered(self, by_island: PyTree) -> list[PyTree]:
        """Arrays with a row for each island, on their devices: a tree for each wave."""
        islands = np.arange(self.mesh.size * self.waves).reshape(-1, self.waves).T
        rows = np.minimum(islands, self.count - 1)
        return [placed(take(by_island, wave), self.mesh, is_split=True) for wave in rows]

    def gathered(self, by_wave: Sequence[PyTree]) -> PyTree:
        """The inverse of `scattered`, on the host of every process."""

        def gather(*waves: np.ndarray) -> np.ndarray:
            own = np.stack(waves, axis=1).reshape(-1, *waves[0].shape[1:])
            return hosts.from_all(own)[: self.count]

        return jax.tree.map(gather, *map(local_rows, by_wave))

    def island(self, wave: ArrayLike) -> Array:
        """Inside a program, the index of this device's island in that wave."""
        return (self.first + lax.axis_index(AXIS)) * self.waves + wave

    def key(self, wave: ArrayLike, number: ArrayLike) -> Array:
        """It depends on the island's index, and not on its device."""
        key = jax.random.fold_in(jax.random.key(self.seed), number)
        return jax.random.fold_in(key, self.island(wave))


@pytree
class Ring:
    """How many of the devices have an island."""

    devices: int = static()


def _everywhere(function: Callable[..., Any]) -> Program:
    """`function(archipelago, own, *shared)` as a program that each device runs on its own row."""

    def sharded(archipelago: Archipelago, own: Any, *shared: Any) -> Any:
        return on_each_device(
            lambda shared, own: function(shared[0], own, *shared[1:]),
            archipelago.mesh,
            (archipelago, *shared),
            own,
        )

    sharded.__name__ = function.__name__
    return Program(sharded, is_hot=function.__name__ in _HOT)


def _exactly(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `_everywhere`, for a function with no collective whose last bits must not vary.

    XLA fuses other products into sums for several devices than for one, and one last bit soon
    changes a search. So on the CPU each device gets the very program that it would run alone.
    """
    program = _everywhere(function)

    def run(archipelago: Archipelago, *arguments: Any) -> Any:
        devices = list(archipelago.mesh.devices.flat)
        if len(devices) == 1 or devices[0].platform != "cpu":
            return program(archipelago, *arguments)
        parts = []
        for device in archipelago.mesh.local_devices:
            alone = Mesh([device], (AXIS,))
            here = dataclasses.replace(archipelago, mesh=alone, first=devices.index(device))
            parts.append(program(here, *part_on(alone, arguments)))
        return joined_rows(parts, archipelago.mesh)

    return run


@_exactly
def populate(
    here: Archipelago, _: None, wave: int, number: int, evolution: Evolution, windows: Windows,
    seeds: Trees,
) -> State:  # fmt: skip
    """The first population of a niche."""
    return evolution.init(here.key(wave, number), windows, seeds)


@_exactly
def step(
    here: Archipelago, state: State, wave: int, number: int, evolution: Evolution, windows: Windows
) -> State:
    """One step of a niche."""
    return evolution.step(here.key(wave, number), state, windows, here.island(wave) < here.count)[0]


@_everywhere
def census(here: Archipelago, niches: Sequence[State]) -> Array:
    """The fields of `Census`, in float64."""
    everyone = jax.tree.map(lambda *f: jnp.concatenate(f), *(s.population for s in niches))
    ops, numbers = (field.astype(jnp.uint32) for field in everyone.trees[:2])
    slots = jnp.arange(ops.shape[1], dtype=jnp.uint32)
    hashes = jnp.sort(derive(derive(numbers, ops), slots).sum(axis=1, dtype=jnp.uint32))
    counts = jax.tree.map(lambda *words: jnp.stack(words), *(s.evaluations for s in niches))
    figures = Census(
        jnp.stack([state.front.losses for state in niches]).min(),
        jnp.sort(everyone.losses)[len(ops) // 2],
        everyone.fab.mean(),
        everyone.trees.nodes.sum() / len(ops),
        (1 + jnp.count_nonzero(jnp.diff(hashes))) / len(ops),
        *counts.total(),
    )
    return jnp.stack(figures, dtype=jnp.float64)


@_everywhere
def migrants(here: Archipelago, waves: Sequence[Population], ring: Ring) -> list[Population]:
    """For each wave, the best of the island before it. Only the last wave's leave their device."""
    sent = [take(population, slice(MIGRANTS)) for population in waves]
    last = jnp.clip(here.count - here.island(0), 1, len(sent)) - 1
    leaving = take(jax.tree.map(lambda *fields: jnp.stack(fields), *sent), last)
    neighbours = [(device, (device + 1) % ring.devices) for device in range(ring.devices)]
    return [lax.ppermute(leaving, AXIS, neighbours), *sent[:-1]]


@_exactly
def admit(here: Archipelago, own: tuple[State, Population], evolution: Evolution) -> State:
    """Migrants take the places of the worst, if they are better."""
    return evolution.admit(*own)


@_everywhere
def merged_front(
    here: Archipelago, waves: Sequence[State], evolution: Evolution, windows: Windows,
    whitening: float,
) -> tuple[Trees, Array]:  # fmt: skip
    """A niche's best of each size on any island, with their plain and whitened losses.

    Those are infinite for dominated rows. Of equals, the first island's is taken.
    """
    front = waves[0].front._replace(losses=jnp.full_like(waves[0].front.losses, jnp.inf))
    for wave, state in enumerate(waves):
        front = choose(here.island(wave) < here.count, front.merged(state.front), front)
    all_losses = lax.all_gather(front.losses, AXIS)
    wins = all_losses.argmin(axis=0) == lax.axis_index(AXIS)
    trees = jax.tree.map(lambda f: lax.psum(jnp.where(wins[:, None], f, 0), AXIS), front.trees)
    live = Front(trees, all_losses.min(axis=0)).is_undominated()
    programs = lower(trees, evolution.vocabulary)

    def measured(whitening: Array) -> Array:
        loss = dataclasses.replace(evolution.loss, whitening=whitening)
        gains = trees.gains[..., None]
        return losses(programs, gains, windows, loss, live=live, backend=evolution.backend)[:, 0]

    return trees, lax.map(measured, jnp.array([0.0, whitening]))

"""Lay a population and its data out for a kernel, and call it from JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap
from jax.typing import ArrayLike, DTypeLike

from gpsajax.errors import OptionError
from gpsajax.evaluate import machine
from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned.host import Demand, Host, Kernel, Tiling, ceil_div
from gpsajax.evaluate.tuned.interpreter import DATASET
from gpsajax.trees.primitives import BUILT_IN, PRIMITIVES

# The types of a kernel's buffers: its result, code, jobs, factors, gains, data, settings and sizes.
BUFFER_IS_INTEGER = (False, True, True, False, False, False, False, True)

_USUAL_NODES = 12  # The longest ring of so small a tree is long enough for most large ones.


@dataclass(frozen=True)
class Launch:
    """One population's gains `[P, L, C]` on one set of signal rows.

    With `in_teams`, an item is a whole tree, and the C numbers of a node are the kernel's affair.
    """

    host: Host
    programs: Programs
    gains: Array
    rows: Array
    live: Array
    in_teams: bool = False

    @property
    def ring(self) -> int:
        """The cells to set aside for each lane's ring, and its last error on each output."""
        vocabulary = self.programs.vocabulary
        return machine.ring_cells(vocabulary, self.gains.shape[1]) + vocabulary.outputs

    @cached_property
    def tiling(self) -> Tiling:
        """How the host spreads this work."""
        trees, capacity, chains = self.gains.shape
        vocabulary = self.programs.vocabulary
        usual = machine.ring_cells(vocabulary, _USUAL_NODES) + vocabulary.outputs
        cells, itemsize = min(usual, self.ring), self.gains.dtype.itemsize
        demand = Demand(trees, chains, len(self.rows), capacity, cells, itemsize)
        return self.host.team_tiling(demand) if self.in_teams else self.host.tiling(demand)

    @property
    def chain_tiles(self) -> int:
        """The last one may be padded."""
        return 1 if self.in_teams else ceil_div(self.gains.shape[2], self.tiling.chains)

    @property
    def window_tiles(self) -> int:
        """The last one may be padded."""
        return ceil_div(len(self.rows), self.tiling.windows)

    @property
    def samples(self) -> int:
        """The length of a window."""
        return self.rows.shape[1] - self.programs.vocabulary.input_lags

    def own_scratch(self, gain_vectors: int = 1) -> int:
        """The far memory of a block whose workers work alone: their rings, then their gains."""
        tiling, gains = self.tiling, gain_vectors * self.gains.shape[1]
        return tiling.block.weave * tiling.chains * (self.ring * tiling.windows + gains)

    def run(
        self,
        build: Any,
        loss: Loss,
        result_shape: tuple[int, ...],
        *,
        result_type: DTypeLike | None = None,
        rules: Sequence[Callable[..., Any]] = (),
        settings: Sequence[ArrayLike] = (),
        job_words: Sequence[Array] = (),
        scratch: int | None = None,
        passes: int = 1,
    ) -> Array:
        """Run a kernel, which writes `result_shape` for each tree.

        `rules` follow the loss's function, `settings` its numbers, and `job_words` (`[P]` or
        `[P, n]`) the usual ones. A block gets `scratch` numbers of far memory, and the kernel
        runs each tree about `passes` times.
        """
        programs, tiling, dtype = self.programs, self.tiling, self.gains.dtype
        vocabulary = programs.vocabulary
        _, capacity, chains = self.gains.shape
        padded_chains = chains if self.in_teams else self.chain_tiles * tiling.chains
        kernel = Kernel(
            build, (loss.function, *rules), vocabulary.functions, vocabulary.outputs, dtype.name,
            *tiling[:3], tiling.block, loss.whitening is not None,
            tuple(PRIMITIVES[name].apply for name in vocabulary.functions if name not in BUILT_IN),
        )  # fmt: skip
        numbers = loss.parameter, 0.0 if loss.whitening is None else loss.whitening, *settings
        constants = jnp.concatenate([jnp.asarray(number, dtype).ravel() for number in numbers])
        ends = [
            end[:, o] for o in range(vocabulary.outputs) for end in (programs.stops, programs.roots)
        ]
        memory = programs.ring_mask, programs.remembered, programs.output_cells
        lengths = (self.rows[:, vocabulary.input_lags :, machine.WEIGHT] >= 0).sum(axis=1)
        # Empty windows at the end are skipped, so data can be padded to a common shape for free.
        used = ((lengths > 0) * (jnp.arange(len(lengths)) // tiling.windows + 1)).max()
        words = jnp.broadcast_arrays(
            0, self.live, lengths.max(), used, programs.nodes, *memory, *ends
        )
        jobs = jnp.column_stack([*words, *job_words]).astype(jnp.int32)
        data = _grouped(self.rows, tiling.group)
        if max(data[0].size, self.samples * vocabulary.outputs * 128) >= 2**31:
            raise OptionError("A window is too long for a kernel. Cut it into shorter windows.")
        sizes = np.array(
            [capacity, padded_chains, self.window_tiles, tiling.parts, self.samples,
             vocabulary.input_lags, self.rows.shape[2], len(data), self.ring, constants.size,
             jobs.shape[1]],
            np.int32,
        )  # fmt: skip
        scratch = scratch or self.own_scratch()
        effort = passes * capacity * self.samples * ceil_div(self.window_tiles, tiling.parts)

        def call(own: tuple[Array, ...], shared: tuple[Array, ...]) -> Array:
            trees = len(own[0])
            result = jax.ShapeDtypeStruct((trees, *result_shape), result_type or dtype)
            items = trees * tiling.parts * self.chain_tiles
            buffers = (*own, *shared, jnp.asarray(sizes))
            return self.host.run(kernel, items, effort, scratch, result, buffers)

        gains = jnp.pad(self.gains, ((0, 0), (0, 0), (0, padded_chains - chains)), mode="edge")
        own = programs.code, jobs, programs.factors.astype(dtype), gains
        return _folding_leading_axes(call)(own, (data[None], constants[None]))


def _grouped(rows: Array, group: int) -> Array:
    """`[groups, T, columns, group]`, filled up with windows that are all padding."""
    blank = np.where(np.arange(rows.shape[2]) == machine.WEIGHT, -1, 0).astype(rows.dtype)
    filling = jnp.broadcast_to(blank, (-len(rows) % group, *rows.shape[1:]))
    return (
        jnp.concatenate([rows, filling]).reshape(-1, group, *rows.shape[1:]).transpose(0, 2, 3, 1)
    )


def _folding_leading_axes(call: Callable[..., Array]) -> Callable[..., Array]:
    """Under `vmap`, many runs become one long population, each tree naming its own data set.

    So kernels know nothing of leading axes, and data that all runs share is not copied.
    """
    folding = custom_vmap(call)

    @folding.def_vmap
    def rule(runs: int, is_batched: Any, own: Any, shared: Any) -> tuple[Array, bool]:
        def fold(array: Array, has_axis: bool) -> Array:
            array = array if has_axis else jnp.broadcast_to(array, (runs, *array.shape))
            return array.reshape(-1, *array.shape[2:])

        code, jobs, factors, gains = map(fold, own, is_batched[0])
        if any(is_batched[1]):
            shared = tuple(map(fold, shared, is_batched[1]))
            firsts = jnp.arange(runs, dtype=jnp.int32) * (len(shared[0]) // runs)
            jobs = jobs.at[:, DATASET].add(jnp.repeat(firsts, len(jobs) // runs))
        result = folding((code, jobs, factors, gains), shared)
        return result.reshape(runs, -1, *result.shape[1:]), True

    return folding

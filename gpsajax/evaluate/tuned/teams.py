"""A team of workers on one tree: where its memory lies, and how it shares out its lanes.

On a GPU the team is a thread block, and on a CPU it is one thread with wide vectors. Work is shared
by loops of the form `range(worker, count, team)`, with a barrier before anyone reads what another
wrote. All workers take the same branches, since they decide from the same numbers.

Gain vectors are the columns of a table, in tiles of `chains`. A slot is one such tile on its own
share of the windows, and has its own ring.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned.host import Compiler, Host, Kernel, ceil_div
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    DATASET,
    JOB,
    LIVE,
    NODES,
    RING_MASK,
    SETTINGS,
    STOPS,
    USED_TILES,
    build_interpreter,
)
from gpsajax.evaluate.tuned.launch import Launch

TRIALS = 8  # The table has at least so many columns.

_ALIGNMENT = 16  # In numbers. It suits the widest vector of any host.


def run_teams(
    host: Host, build: Any, programs: Programs, gains: Array, extra: Array, free: Array,
    counts: Array, rows: Array, loss: Loss, live: Array, result_shape: tuple[int, ...],
    algebra: Callable[[int], int], **more: Any,
) -> Array:  # fmt: skip
    """Run a kernel from `Team.kernel`. `gains` is `[P, L]`, and `free` is `[P, F]`.

    `extra` is `[P, L]` or narrower, and means what the kernel likes. See `Launch.run` for the rest.
    """
    extra = jnp.pad(extra.astype(gains.dtype), ((0, 0), (0, gains.shape[1] - extra.shape[1])))
    launch = Launch(host, programs, jnp.stack([gains, extra], axis=2), rows, live, in_teams=True)
    chains, windows, _, _, block = launch.tiling
    columns, capacity = free.shape[1] + 1, gains.shape[1]
    sizes = _sizes_for(chains, windows, block, programs.vocabulary.outputs, gains.dtype.name)
    largest = sizes(capacity, capacity, launch.ring, columns, block.team, algebra(columns))
    scratch = sum(ceil_div(size, _ALIGNMENT) * _ALIGNMENT for size in largest)
    return launch.run(
        build, loss, result_shape, job_words=[counts, free], scratch=scratch, passes=columns, **more
    )


def _sizes_for(chains: int, windows: int, block: Any, outputs: int, dtype: str) -> Any:
    team, weave, recorded = block.team, block.weave, block.recorded
    lanes, widening = chains * windows, 8 // np.dtype(dtype).itemsize

    def sizes(
        instructions: int, nodes: int, cells: int, columns: int, window_tiles: int, algebra: int
    ) -> tuple[int, ...]:
        """The parts of a team's memory, in numbers, with those that need most to be near first."""
        tiles = (max(columns, TRIALS) + chains - 1) // chains
        slots = max(tiles, min(team, tiles * window_tiles))
        side = (columns + chains - 1) // chains * chains
        return (
            2 * widening * instructions,
            max(recorded, slots * lanes * outputs) + tiles * lanes,
            nodes + columns,
            (slots + weave - 1) // weave * weave * lanes * cells,
            (tiles + weave - 1) // weave * weave * chains * (nodes | 1),
            widening * side * side,
            widening * algebra,
        )

    return sizes


class Team(NamedTuple):
    """The compiled parts. See `build_team` for each."""

    kernel: Any
    spread_gains: Any
    column_of: Any
    abreast: Any
    slot_memory: Any


def build_team(compiler: Compiler, kernel: Kernel, algebra: Callable[[int], int]) -> Team:
    """`algebra(columns)` counts the float64 numbers that a kernel needs for itself."""
    jit, inline, barrier, _ = compiler
    chains, lanes, outputs = kernel.chains, kernel.chains * kernel.windows, kernel.outputs
    team, weave, near_size = kernel.block.team, kernel.block.weave, kernel.block.near
    count_word, width = STOPS + 2 * outputs, chains * weave
    whitened, has_near = outputs * kernel.whitens, near_size > 0
    advance = build_interpreter(compiler, kernel).advance
    sizes_of = jit(_sizes_for(chains, kernel.windows, kernel.block, outputs, kernel.dtype))
    own_numbers = jit(algebra)
    as_float64 = inline(lambda m, pointer: m.cast(pointer, np.float64))
    as_words = inline(lambda m, pointer: m.cast(pointer, np.int32))
    store_spread = inline(lambda m, pointer, gain: m.store(pointer, 0, m.spread(gain, chains)))

    @jit
    def take(near: Any, far: Any, used: int, size: int) -> tuple[Any, int]:
        """The next part of the memory, and how much is then used."""
        base, end = far, used + (size + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
        if has_near and end <= near_size:
            base = near
        return advance(base, used, 1), end

    @jit
    def column_of(table: Any, column: int, job: Any) -> Any:
        """Its gain for a node lies `chains * weave` numbers after that for the node before."""
        # An odd number of rows keeps neighbouring groups of columns in other banks.
        return advance(advance(table, column // width, (job[NODES] | 1) * width), column % width, 1)

    @jit
    def spread_gains(
        worker: int, table: Any, tiles: int, gains: Any, factors: Any, job: Any
    ) -> None:
        """Give each column of so many tiles the same gains."""
        for tile in range(tiles):
            column = column_of(table, tile * chains, job)
            for node in range(worker, job[NODES], team):
                store_spread(advance(column, node, width), gains[node] * factors[node])
        barrier()

    @jit
    def abreast(tiles: int, job: Any) -> int:
        """How many window tiles the team runs at once, with so many tiles of columns."""
        return max(min(team // tiles, job[USED_TILES]), 1)

    @jit
    def slot_memory(slot: int, tiles: int, rings: Any, table: Any, job: Any) -> tuple[Any, Any]:
        """A slot's ring and its gains."""
        group = advance(rings, slot // weave, (job[RING_MASK] + 1 + whitened) * lanes * weave)
        return advance(group, slot % weave, lanes), column_of(table, slot % tiles * chains, job)

    def as_kernel(body: Any) -> Any:
        """Call `body(index, worker, tree, memory, extra, result)` for each live tree.

        `tree` is its code, job, factors, data, settings and sizes, and the places and the count of
        its free gains. `memory` is the records, gains, steps, rings, table, Gram matrix and the
        kernel's own numbers. The extra numbers lie at the even places of `extra`.
        """

        @compiler.merge
        def work(
            item: int, worker: int, near: Any, far: Any, result: Any, code: Any, jobs: Any,
            factors: Any, gains: Any, data: Any, settings: Any, sizes: Any,
        ) -> None:  # fmt: skip
            job, capacity = advance(jobs, item, sizes[JOB]), sizes[CAPACITY]
            if job[LIVE] > 0:
                nodes, count, instructions = job[NODES], job[count_word], job[count_word - 2]
                parts = sizes_of(
                    instructions, nodes, job[RING_MASK] + 1 + whitened, count + 1, job[USED_TILES],
                    own_numbers(count + 1),
                )  # fmt: skip
                words, used = take(near, far, 0, parts[0])
                records, used = take(near, far, used, parts[1])
                current, used = take(near, far, used, parts[2])
                rings, used = take(near, far, used, parts[3])
                table, used = take(near, far, used, parts[4])
                gram, used = take(near, far, used, parts[5])
                own, used = take(near, far, used, parts[6])

                program, given = as_words(words), advance(code, item, 4 * capacity)
                for at in range(worker, 4 * instructions, team):
                    program[at] = given[at]
                pairs = advance(gains, item, 2 * capacity)
                for node in range(worker, nodes, team):
                    current[node] = pairs[2 * node]
                barrier()
                tree = (
                    program, job, advance(factors, item, capacity), data,
                    advance(settings, job[DATASET], sizes[SETTINGS]), sizes,
                    advance(job, count_word + 1, 1), count,
                )  # fmt: skip
                steps = advance(current, nodes, 1)
                memory = records, current, steps, rings, table, as_float64(gram), as_float64(own)
                body(item, worker, tree, memory, advance(pairs, 1, 1), result)
                barrier()  # The next tree gets the same memory.

        return work

    return Team(as_kernel, spread_gains, column_of, abreast, slot_memory)

"""Normal equations on a CPU: each lane moves one gain, and products are summed in the cache."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned import cpu
from gpsajax.evaluate.tuned.host import Compiler, Kernel, Tiling, ceil_div, power_of_two
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    DATASET,
    JOB,
    LENGTH,
    LIVE,
    NODES,
    RING,
    SAMPLES,
    SETTINGS,
    STOPS,
    USED_TILES,
    Interpreter,
    build_interpreter,
)
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.evaluate.tuned.launch import Launch

BLOCK = 8  # The Gram matrix is summed in square blocks of this side.
_RECORDED_ROWS = 2048


class GramLaunch(NamedTuple):
    """A launch with one work item for each tree. Its jobs end in the free gains' count and places.

    In a tree's gains, lane 0 holds the gains themselves and lane 1 whatever the kernel needs.
    """

    launch: Launch
    job_words: list[Array]
    side: int  # Of the Gram matrix, whose row and column 0 are the residuals'.
    scratch: int

    @classmethod
    def of(
        cls, programs: Programs, gains: Array, extra: Array, free: Array, counts: Array,
        rows: Array, live: Array,
    ) -> "GramLaunch":  # fmt: skip
        """`gains` and `extra` are `[P, L]`, and `free` is `[P, F]`."""
        register = max(cpu.register_bytes() // gains.dtype.itemsize, BLOCK)
        # Narrow tiles waste few lanes on a small tree; with one window, they would wait on latency.
        across, down = (
            (register, min(power_of_two(len(rows)), 4)) if len(rows) > 1 else (2 * register, 1)
        )
        lanes = jnp.stack([gains, extra], axis=2)
        launch = Launch(cpu.HOST, programs, lanes, rows, live, Tiling(across, down, down, 1))
        side = ceil_div(free.shape[1] + 1, BLOCK) * BLOCK
        recorded = max(_RECORDED_ROWS, launch.samples * programs.vocabulary.outputs * down)
        return cls(launch, [counts, free], side, ceil_div(side, across) * across * recorded)


def gram_matrices(
    programs: Programs, gains: Array, steps: Array, free: Array, counts: Array, rows: Array,
    loss: Loss, live: Array,
) -> Array:  # fmt: skip
    """`[P, side, side]` in float64; only the lower triangle of the live columns is defined."""
    steps = jnp.pad(steps, ((0, 0), (0, gains.shape[1] - steps.shape[1])))
    launch, words, side, scratch = GramLaunch.of(programs, gains, steps, free, counts, rows, live)
    return launch.run(
        build_gram,
        loss,
        (side, side),
        result_type=np.float64,
        job_words=words,
        more_scratch=scratch,
    )


class GramParts(NamedTuple):
    """The compiled parts. See `build_gram_parts` for each."""

    interpreter: Interpreter
    as_float64: Any
    side_of: Any
    spread_gains: Any
    fill_gram: Any


def build_gram_parts(compiler: Compiler, kernel: Kernel) -> GramParts:
    """Specialise the summing of a Gram matrix."""
    jit, inline = compiler
    chains, lanes, outputs = kernel.chains, kernel.chains * kernel.windows, kernel.outputs
    count_word, windows = STOPS + 2 * outputs, kernel.windows
    interpreter = build_interpreter(compiler, kernel, "residuals")
    advance, simulate = interpreter.advance, interpreter.simulate

    as_float64 = inline(lambda m, pointer: m.cast(pointer, np.float64))
    zero_block = inline(lambda m: m.constant(0, np.float64, BLOCK * BLOCK))

    @inline
    def spread_gain(m: Lanes, running: Pointer, node: Value, gain: Value) -> None:
        m.store(running, node * chains, m.spread(gain, chains))

    @inline
    def subtract(m: Lanes, row: Pointer, residual: Value) -> None:
        # A step that blows up tells nothing of the slope, so its gain stays where it is.
        change = m.load(row, 0, chains) - residual
        m.store(row, 0, m.where(m.abs(change) < np.inf, change, 0.0))

    @inline
    def add_products(m: Lanes, total: Value, down: Pointer, across: Pointer, row: Value) -> Value:
        a, b = (m.load(side, row * chains, BLOCK).astype(np.float64) for side in (down, across))
        rows, columns = zip(*(divmod(k, BLOCK) for k in range(BLOCK * BLOCK)), strict=True)
        return total + m.shuffle(a, rows) * m.shuffle(b, columns)

    @inline
    def add_block(m: Lanes, corner: Pointer, side: Value, total: Value) -> None:
        for row in range(BLOCK):
            part = m.shuffle(total, range(row * BLOCK, (row + 1) * BLOCK))
            m.store(corner, side * row, m.load(corner, side * row, BLOCK) + part)

    @jit
    def side_of(sizes: Any) -> int:
        """The side of the Gram matrix, from the number of places that a job has room for."""
        return (sizes[JOB] - count_word + BLOCK - 1) // BLOCK * BLOCK

    @jit
    def spread_gains(running: Any, gains: Any, factors: Any, job: Any) -> None:
        """Give every lane the gains of lane 0 of `gains`."""
        for node in range(job[NODES]):
            spread_gain(running, node, gains[node * chains] * factors[node])

    @jit
    def fill_gram(
        gram: Any, scratch: Any, records: Any, code: Any, job: Any, factors: Any, gains: Any,
        data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        """Sum the products of the residuals and their changes. Lane 1 of `gains` has the steps."""
        running, free = advance(scratch, sizes[RING], lanes), advance(job, count_word + 1, 1)
        columns, side = job[count_word] + 1, side_of(sizes)
        tiles, blocks = (columns + chains - 1) // chains, (columns + BLOCK - 1) // BLOCK
        tile_rows = sizes[SAMPLES] * outputs * windows
        batch, span = max(_RECORDED_ROWS // tile_rows, 1), max(_RECORDED_ROWS, tile_rows) * chains
        for row in range(blocks * BLOCK):
            for column in range(blocks * BLOCK):
                gram[row * side + column] = 0
        for first in range(0, job[USED_TILES], batch):
            last = min(first + batch, job[USED_TILES])
            for tile in range(tiles):
                spread_gains(running, gains, factors, job)
                for column in range(max(tile * chains, 1), min((tile + 1) * chains, columns)):
                    node = free[column - 1]
                    moved = gains[node * chains] + gains[(column - 1) * chains + 1]
                    running[node * chains + column - tile * chains] = moved * factors[node]
                simulate(
                    scratch,
                    code,
                    job,
                    first,
                    last,
                    data,
                    settings,
                    sizes,
                    advance(records, tile, span),
                )
            rows = (last - first) * job[LENGTH] * outputs * windows
            for row in range(rows):
                line = advance(records, row, chains)
                residual = line[0]
                for tile in range(tiles):
                    subtract(advance(line, tile, span), residual)
                line[0] = residual
            for row in range(0, blocks * BLOCK, BLOCK):
                down = advance(advance(records, row // chains, span), row % chains, 1)
                for column in range(0, row + 1, BLOCK):
                    across = advance(advance(records, column // chains, span), column % chains, 1)
                    total = zero_block()
                    for at in range(rows):
                        total = add_products(total, down, across, at)
                    add_block(advance(gram, row * side + column, 1), side, total)

    return GramParts(interpreter, as_float64, side_of, spread_gains, fill_gram)


def build_gram(compiler: Compiler, kernel: Kernel) -> Any:
    """One Gram matrix for each tree."""
    interpreter, as_float64, side_of, _, fill_gram = build_gram_parts(compiler, kernel)
    advance, chains, lanes = interpreter.advance, kernel.chains, kernel.chains * kernel.windows

    @compiler.jit
    def work(
        tree: int, scratch: Any, result: Any, code: Any, jobs: Any, factors: Any, gains: Any,
        data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        job, capacity = advance(jobs, tree, sizes[JOB]), sizes[CAPACITY]
        if job[LIVE] > 0:
            fill_gram(
                advance(as_float64(result), tree, side_of(sizes) ** 2),
                scratch,
                advance(scratch, sizes[RING] * lanes + capacity * chains, 1),
                advance(code, tree, 4 * capacity),
                job,
                advance(factors, tree, capacity),
                advance(gains, tree, capacity * chains),
                data,
                advance(settings, job[DATASET], sizes[SETTINGS]),
                sizes,
            )

    return work

"""Normal equations inside a kernel. Each column moves one gain, and no Jacobian is ever stored.

All the columns run for a few samples. Their residuals' products are then added to the Gram matrix,
and the next samples take their place.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from jax import Array

from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned.host import Compiler, Host, Kernel
from gpsajax.evaluate.tuned.interpreter import (
    JOB,
    LENGTH,
    NODES,
    STOPS,
    USED_TILES,
    build_interpreter,
)
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.evaluate.tuned.teams import build_team, run_teams

_WIDEST_SQUARE = 8  # Products are summed in squares, which must fit the vector registers.


def gram_matrices(
    host: Host, programs: Programs, gains: Array, steps: Array, free: Array, counts: Array,
    rows: Array, loss: Loss, live: Array,
) -> Array:  # fmt: skip
    """`[P, F + 1, F + 1]` in float64; only the lower triangle of the live columns is defined."""
    return run_teams(
        host, build_gram, programs, gains, steps, free, counts, rows, loss, live,
        (free.shape[1] + 1,) * 2, _nothing, result_type=np.float64,
    )  # fmt: skip


def _nothing(columns: int) -> int:
    return 0


def build_fill_gram(compiler: Compiler, kernel: Kernel) -> Any:
    """Specialise the summing of a Gram matrix. A search's three kernels compile it once."""
    return _build_fill_gram(compiler, kernel._replace(build=build_gram))


@lru_cache(maxsize=2)
def _build_fill_gram(compiler: Compiler, kernel: Kernel) -> Any:
    jit, inline, barrier, _ = compiler
    chains, lanes, team = kernel.chains, kernel.chains * kernel.windows, kernel.block.team
    square, width = min(chains, _WIDEST_SQUARE), chains * kernel.block.weave
    rows_of_a_sample, recorded = kernel.outputs * kernel.windows, kernel.block.recorded
    interpreter = build_interpreter(compiler, kernel, "residuals")
    advance, simulate = interpreter.advance, interpreter.simulate
    _, spread_gains, column_of, abreast, slot_memory = build_team(compiler, kernel, _nothing)

    zero_square = inline(lambda m: m.constant(0, np.float64, square * square))

    @inline
    def subtract(m: Lanes, row: Pointer, residual: Value) -> None:
        # A step that blows up tells nothing of the slope, so its gain stays where it is.
        change = m.load(row, 0, chains) - residual
        m.store(row, 0, m.where(m.abs(change) < np.inf, change, 0.0))

    @inline
    def add_products(m: Lanes, total: Value, down: Pointer, across: Pointer, row: Value) -> Value:
        a, b = (m.load(side, row * chains, square).astype(np.float64) for side in (down, across))
        rows, columns = zip(*(divmod(k, square) for k in range(square * square)), strict=True)
        return total + m.shuffle(a, rows) * m.shuffle(b, columns)

    @inline
    def add_square(m: Lanes, corner: Pointer, side: Value, total: Value) -> None:
        for row in range(square):
            part = m.shuffle(total, range(row * square, (row + 1) * square))
            m.store(corner, side * row, m.load(corner, side * row, square) + part)

    @jit
    def add_records(
        worker: int, gram: Any, side: int, records: Any, span: int, tiles: int, rows: int
    ) -> None:
        """Each tile of columns has `span` numbers of the records."""
        for row in range(worker, rows, team):
            line = advance(records, row, chains)
            residual = line[0]
            for tile in range(tiles):
                subtract(advance(line, tile, span), residual)
            line[0] = residual
        barrier()
        # The squares of the lower triangle, row after row, are dealt out in turn.
        row, column = 0, worker * square
        while row < side:
            if column > row:
                row, column = row + square, column - row - square
            else:
                down = advance(advance(records, row // chains, span), row % chains, 1)
                across = advance(advance(records, column // chains, span), column % chains, 1)
                total = zero_square()
                for at in range(rows):
                    total = add_products(total, down, across, at)
                add_square(advance(gram, row * side + column, 1), side, total)
                column += team * square
        barrier()

    @jit
    def fill_gram(worker: int, tree: Any, memory: Any) -> int:
        """Sum the products of the residuals, in column 0, and of their changes over the steps.

        Returns the side of the matrix.
        """
        code, job, factors, data, settings, sizes, free, count = tree
        records, gains, steps, rings, table, gram, _ = memory
        tiles, side = count // chains + 1, (count // square + 1) * square
        for at in range(worker, side * side, team):
            gram[at] = 0.0
        spread_gains(worker, table, tiles, gains, factors, job)
        for i in range(worker, count, team):
            node = free[i]
            if node < job[NODES]:
                column_of(table, i + 1, job)[node * width] = (gains[node] + steps[i]) * factors[
                    node
                ]
        barrier()

        # A slot records a stretch of one window tile, or a batch of whole ones.
        shares, length = abreast(tiles, job), job[LENGTH]
        room = max(recorded // (tiles * chains * shares * rows_of_a_sample), 1)
        stretch = max(min(room, length), 1)
        batch, span = room // stretch, room * shares * rows_of_a_sample * chains + lanes
        for first in range(0, job[USED_TILES], shares * batch):
            for begin in range(0, length, stretch):
                samples = min(stretch, length - begin)
                rows = samples * rows_of_a_sample
                for slot in range(worker, tiles * shares, team):
                    ring, running = slot_memory(slot, tiles, rings, table, job)
                    skipped = slot // tiles * batch
                    record = advance(advance(records, slot % tiles, span), skipped, rows * chains)
                    simulate(
                        ring, running, code, job, data, settings, sizes, first + skipped,
                        first + skipped + batch, 1, begin, begin + samples, record, samples,
                    )  # fmt: skip
                barrier()
                rows *= min(shares * batch, job[USED_TILES] - first)
                add_records(worker, gram, side, records, span, tiles, rows)
        return side

    return fill_gram


def build_gram(compiler: Compiler, kernel: Kernel) -> Any:
    """One Gram matrix for each tree. The extra numbers are the steps."""
    _, inline, barrier, _ = compiler
    team, count_word = kernel.block.team, STOPS + 2 * kernel.outputs
    parts = build_team(compiler, kernel, _nothing)
    fill_gram = build_fill_gram(compiler, kernel)
    advance = build_interpreter(compiler, kernel).advance
    as_float64 = inline(lambda m, pointer: m.cast(pointer, np.float64))

    @compiler.merge
    def body(index: int, worker: int, tree: Any, memory: Any, extra: Any, result: Any) -> None:
        _, _, _, _, _, sizes, _, count = tree
        _, _, steps, _, _, gram, _ = memory
        for i in range(worker, count, team):
            steps[i] = extra[2 * i]
        barrier()
        side, whole = fill_gram(worker, tree, memory), sizes[JOB] - count_word
        out = advance(as_float64(result), index, whole * whole)
        for row in range(count + 1):
            for column in range(worker, row + 1, team):
                out[row * whole + column] = gram[row * side + column]

    return parts.kernel(body)

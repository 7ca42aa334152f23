"""The kernel behind `eliminate`: a Gram matrix, and Goodnight's sweep of its later columns."""

from typing import Any

import numpy as np
from jax import Array

from gpsajax.evaluate.differences import first_step
from gpsajax.evaluate.elimination_rules import RIDGE, added_by_losing
from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.tuned.gram import build_fill_gram
from gpsajax.evaluate.tuned.host import Compiler, Host, Kernel
from gpsajax.evaluate.tuned.interpreter import JOB, OWN_SETTINGS, STOPS, build_interpreter
from gpsajax.evaluate.tuned.teams import build_team, run_teams

_VECTORS = 4


def eliminate_in_kernel(
    host: Host, programs: Programs, gains: Array, free: Array, counts: Array, probes: int,
    bonuses: Array, rows: Array, loss: Loss, live: Array,
) -> tuple[Array, ...]:  # fmt: skip
    """The fields of `Eliminated`; undefined for trees that are not live, and beyond the counts."""
    result = run_teams(
        host, build_elimination, programs, gains, bonuses, free, counts, rows, loss, live,
        (_VECTORS, free.shape[1] + 1), _algebra, result_type=np.float64, settings=[probes],
    )  # fmt: skip
    return result[:, 0, 0], result[:, 1, 0].astype(np.int32), *result[:, :, 1:].swapaxes(0, 1)


def _algebra(columns: int) -> int:
    return 2 * columns


def build_elimination(compiler: Compiler, kernel: Kernel) -> Any:
    """One team for each tree. The extra numbers are the bonuses, and the setting is the probes."""
    jit, inline, barrier, _ = compiler
    team, count_word = kernel.block.team, STOPS + 2 * kernel.outputs
    parts = build_team(compiler, kernel, _algebra)
    fill_gram = build_fill_gram(compiler, kernel)
    advance = build_interpreter(compiler, kernel).advance
    as_float64 = inline(lambda m, pointer: m.cast(pointer, np.float64))
    widen = inline(lambda m, number: number.astype(np.float64))
    root, log = inline(lambda m, x: m.sqrt(x)), inline(lambda m, x: m.log(x))
    first, added = inline(first_step), jit(added_by_losing)

    @jit
    def sweep(worker: int, matrix: Any, side: int, columns: int, k: int, kept: Any) -> None:
        """Eliminate column k from the lower triangle. Swept columns hold minus their inverse."""
        for i in range(worker, columns, team):
            kept[i] = matrix[max(i, k) * side + min(i, k)]
        barrier()
        inverse = 1 / kept[k]
        for i in range(worker, columns, team):
            row, factor = advance(matrix, i, side), kept[i] * inverse
            if i == k:
                for j in range(i):
                    row[j] = kept[j] * inverse
                row[k] = -inverse
            else:
                for j in range(i + 1):
                    row[j] -= factor * kept[j]
                if i > k:
                    row[k] = factor
        barrier()

    @compiler.merge
    def body(index: int, worker: int, tree: Any, memory: Any, extra: Any, result: Any) -> None:
        _, _, _, _, settings, sizes, free, count = tree
        _, gains, steps, _, _, gram, scales = memory
        columns, probes, whole = count + 1, int(settings[OWN_SETTINGS]), sizes[JOB] - count_word
        for i in range(worker, count, team):
            steps[i] = first(gains[free[i]])
        barrier()
        side = fill_gram(worker, tree, memory)
        loss = gram[0]
        for i in range(worker, columns, team):
            diagonal = gram[i * (side + 1)]
            scales[i] = 1.0 if i == 0 else 1 / root(diagonal) if diagonal > 0 else 0.0
        barrier()
        for i in range(1 + worker, columns, team):
            for j in range(i):
                gram[i * side + j] *= scales[i] * scales[j]
            gram[i * (side + 1)] = 1.0 + RIDGE * (i > probes)
        barrier()
        for k in range(probes + 1, columns):
            sweep(worker, gram, side, columns, k, advance(scales, columns, 1))

        lost, highest = probes, -np.inf
        for i in range(probes, count):
            scale = scales[i + 1] * widen(steps[i])
            gain = widen(gains[free[i]])
            size = gain / scale if scale > 0 else 0.0
            merit = widen(extra[2 * i]) - log(1 + added(size, -gram[(i + 1) * (side + 1)], loss))
            if merit > highest:
                lost, highest = i, merit
        out = advance(as_float64(result), index, _VECTORS * whole)
        for i in range(1 + worker, columns, team):
            out[i] = scales[i] * widen(steps[i - 1])
            out[whole + i] = gram[i * side]
            out[2 * whole + i] = gram[i * (side + 1)] * (-1.0 if i > probes else 1.0)
            if lost < count:
                out[3 * whole + i] = -gram[max(i, lost + 1) * side + min(i, lost + 1)]
        if worker == 0:
            out[0], out[whole] = loss, lost

    return parts.kernel(body)

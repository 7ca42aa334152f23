"""A whole Levenberg-Marquardt fit inside one kernel, so that no tree waits for another."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from gpsajax.evaluate.differences import first_step, next_step
from gpsajax.evaluate.machine import signal_rows
from gpsajax.evaluate.tuned.gram import build_fill_gram
from gpsajax.evaluate.tuned.host import Compiler, Host, Kernel
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    LENGTH,
    NODES,
    OWN_SETTINGS,
    USED_TILES,
    build_interpreter,
)
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.evaluate.tuned.teams import TRIALS, build_team, run_teams
from gpsajax.learn.learners import Learned, Lesson
from gpsajax.learn.least_squares_rules import DAMPINGS, SHIFT, goes_on, resistance

_ITERATIONS, _TOLERANCE, _DAMPINGS = range(OWN_SETTINGS, OWN_SETTINGS + 3)
_FIGURES = 3  # Entries of the result after the gains.


def fit_in_kernel(
    host: Host, lesson: Lesson, free: Array, counts: Array, live: Array, iterations: ArrayLike,
    tolerance: ArrayLike,
) -> Learned:  # fmt: skip
    """Undefined for trees that are not live, and in the padding."""
    gains, programs = lesson.trees.gains, lesson.programs
    rows, capacity = signal_rows(lesson.windows, programs.vocabulary, gains.dtype), gains.shape[1]
    result = run_teams(
        host, build_least_squares, programs, gains, lesson.bars[:, None], free, counts, rows,
        lesson.loss, live, (capacity + _FIGURES,), _algebra,
        settings=[iterations, tolerance, DAMPINGS],
    )  # fmt: skip
    loss, first_loss, passes = result[:, capacity:].T
    return Learned(result[:, :capacity], loss, first_loss, passes.astype(jnp.int32))


def _algebra(columns: int) -> int:
    """For each damping, three vectors and a triangle. Then the scales."""
    return TRIALS * (3 * columns + columns * (columns + 1) // 2) + columns


def _build_solve(compiler: Compiler, kernel: Kernel) -> Any:
    jit, inline, barrier, _ = compiler
    advance = build_interpreter(compiler, kernel).advance
    # A worker takes so many of the dampings, on every so many of the rows.
    lanes = min(kernel.chains, TRIALS)
    groups = TRIALS // lanes
    stride = kernel.block.team // groups

    load = inline(lambda m, pointer, at: m.load(pointer, at * TRIALS, lanes))
    store = inline(lambda m, pointer, at, value: m.store(pointer, at * TRIALS, value))
    spread = inline(lambda m, number: m.spread(number, lanes))
    minus_product = inline(lambda m, total, a, b: total - a * b)
    times = inline(lambda m, a, b: a * b)

    @inline
    def inverse_pivot(m: Lanes, rest: Value, dampings: Pointer, shift: Value) -> Value:
        return 1 / m.sqrt(rest + m.load(dampings, 0, lanes).astype(np.float64) * shift)

    @jit
    def solve(
        worker: int, gram: Any, side: int, count: int, dampings: Any, shift: float, scales: Any,
        results: Any,
    ) -> None:  # fmt: skip
        """Cholesky's method on the scaled matrix, a column at a time, for each damping."""
        first, own = worker // groups, advance(dampings, worker % groups, lanes)
        solutions = advance(results, worker % groups, lanes)
        halfway, pivots = advance(solutions, count, TRIALS), advance(solutions, 2 * count, TRIALS)
        lower = advance(solutions, 3 * count, TRIALS)
        for i in range(first, count, stride):
            diagonal = gram[(i + 1) * (side + 1)] * scales[i] * scales[i]
            store(lower, i * (i + 3) // 2, spread(diagonal))
            store(solutions, i, spread(gram[(i + 1) * side] * scales[i]))
        barrier()
        for j in range(count):
            above = advance(lower, j * (j + 1) // 2, TRIALS)
            pivot = inverse_pivot(load(above, j), own, shift)
            known = times(load(solutions, j), pivot)
            if first == 0:
                store(pivots, j, pivot)
                store(halfway, j, known)
            for i in range(j + 1 + first, count, stride):
                row = advance(lower, i * (i + 1) // 2, TRIALS)
                total = spread(gram[(i + 1) * side + j + 1] * scales[i] * scales[j])
                for k in range(j):
                    total = minus_product(total, load(row, k), load(above, k))
                entry = times(total, pivot)
                store(row, j, entry)
                store(row, i, minus_product(load(row, i), entry, entry))
                store(solutions, i, minus_product(load(solutions, i), entry, known))
            barrier()
        for i in range(count - 1, -1, -1):
            row = advance(lower, i * (i + 1) // 2, TRIALS)
            known = times(load(halfway, i), load(pivots, i))
            if first == 0:
                store(solutions, i, known)
            for j in range(first, i, stride):
                store(halfway, j, minus_product(load(halfway, j), known, load(row, j)))
            barrier()

    return solve


def build_least_squares(compiler: Compiler, kernel: Kernel) -> Any:
    """One team fits one tree. Its first extra number is its bar."""
    jit, inline, barrier, _ = compiler
    chains, team, width = kernel.chains, kernel.block.team, kernel.chains * kernel.block.weave
    trial_tiles = -(-TRIALS // chains)
    parts = build_team(compiler, kernel, _algebra)
    _, spread_gains, column_of, abreast, slot_memory = parts
    fill_gram, solve = build_fill_gram(compiler, kernel), _build_solve(compiler, kernel)
    advance, _, store_chains, _, _, _, simulate = build_interpreter(compiler, kernel)

    first, following = inline(first_step), inline(next_step)
    narrow = inline(lambda m, number: number.astype(kernel.dtype))
    widen = inline(lambda m, number: number.astype(np.float64))
    root = inline(lambda m, number: m.sqrt(number))
    resisting, should_go_on = inline(resistance), jit(goes_on)

    @jit
    def moved(gain: float, solutions: Any, scales: Any, steps: Any, i: int, trial: int) -> float:
        return gain - narrow(solutions[i * TRIALS + trial] * (scales[i] * widen(steps[i])))

    @jit
    def best_trial(
        worker: int, tree: Any, memory: Any, scales: Any, loss: float
    ) -> tuple[int, float]:
        """Run the step of each damping. Returns the best and its loss, or -1 if none is better."""
        code, job, factors, data, settings, sizes, free, count = tree
        losses, gains, steps, rings, table, _, solutions = memory
        spread_gains(worker, table, trial_tiles, gains, factors, job)
        for at in range(worker, count * TRIALS, team):
            i, trial = at // TRIALS, at % TRIALS
            gain = moved(gains[free[i]], solutions, scales, steps, i, trial)
            column_of(table, trial, job)[free[i] * width] = gain * factors[free[i]]
        barrier()
        shares = abreast(trial_tiles, job)
        for slot in range(worker, trial_tiles * shares, team):
            ring, running = slot_memory(slot, trial_tiles, rings, table, job)
            share = simulate(
                ring, running, code, job, data, settings, sizes,
                slot // trial_tiles, job[USED_TILES], shares, 0, job[LENGTH], losses, 0,
            )  # fmt: skip
            store_chains(losses, slot * chains, share)
        barrier()
        best = -1
        for trial in range(TRIALS):
            total = losses[trial]
            for other in range(1, shares):
                total += losses[other * trial_tiles * chains + trial]
            if total < loss:
                best, loss = trial, widen(total)
        return best, loss

    @compiler.merge
    def body(index: int, worker: int, tree: Any, memory: Any, extra: Any, result: Any) -> None:
        _, job, _, _, settings, sizes, free, count = tree
        _, gains, steps, _, _, gram, solutions = memory
        scales = advance(solutions, 3 * count + count * (count + 1) // 2, TRIALS)
        for i in range(worker, count, team):
            steps[i] = first(gains[free[i]])
        barrier()
        loss = first_loss = np.inf
        passes, iteration, is_going = 0, 0, True
        while is_going:
            side = fill_gram(worker, tree, memory)
            passes += count + 1
            if iteration == 0 and gram[0] < np.inf:
                loss = first_loss = gram[0]
            if not (count > 0 and 0 < loss < np.inf and iteration < settings[_ITERATIONS]):
                break
            for i in range(worker, count, team):
                step = widen(steps[i])
                diagonal = resisting(gram[0], widen(gains[free[i]])) * step * step
                diagonal += gram[(i + 1) * (side + 1)]
                scales[i] = 1 / root(diagonal) if diagonal > 0 else 0.0
            barrier()
            dampings, shift = advance(settings, _DAMPINGS, 1), SHIFT if iteration % 2 else 1.0
            solve(worker, gram, side, count, dampings, shift, scales, solutions)
            old = loss
            best, loss = best_trial(worker, tree, memory, scales, old)
            passes += TRIALS
            for i in range(worker, count if best >= 0 else 0, team):
                gain = gains[free[i]] = moved(gains[free[i]], solutions, scales, steps, i, best)
                steps[i] = following(gain, steps[i], narrow(gram[(i + 1) * (side + 1)]))
            barrier()
            iteration += 1
            is_going = iteration < settings[_ITERATIONS]
            is_going &= should_go_on(old, loss, settings[_TOLERANCE], extra[0])
        capacity = sizes[CAPACITY]
        out = advance(result, index, capacity + _FIGURES)
        for node in range(worker, job[NODES], team):
            out[node] = gains[node]
        if worker == 0:
            out[capacity], out[capacity + 1], out[capacity + 2] = loss, first_loss, passes

    return parts.kernel(body)

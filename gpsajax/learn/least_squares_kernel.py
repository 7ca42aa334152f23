"""A whole Levenberg-Marquardt fit inside one CPU kernel, so that no tree waits for another."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from gpsajax.evaluate.differences import first_step, next_step
from gpsajax.evaluate.machine import signal_rows
from gpsajax.evaluate.tuned.gram import GramLaunch, build_gram_parts
from gpsajax.evaluate.tuned.host import Compiler, Kernel
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    DATASET,
    JOB,
    LIVE,
    NODES,
    OWN_SETTINGS,
    RING,
    SETTINGS,
    STOPS,
    WINDOW_TILES,
    build_interpreter,
)
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.learn.learners import Learned, Lesson
from gpsajax.learn.least_squares_rules import DAMPINGS, SHIFT, goes_on, resistance

_ITERATIONS, _TOLERANCE = range(OWN_SETTINGS, OWN_SETTINGS + 2)
_FIGURES = 3  # Entries of the result after the gains.
_TRIALS = len(DAMPINGS)


def fit_in_kernel(
    lesson: Lesson,
    free: Array,
    counts: Array,
    live: Array,
    iterations: ArrayLike,
    tolerance: ArrayLike,
) -> Learned:
    """Undefined for trees that are not live, and in the padding."""
    gains, programs = lesson.trees.gains, lesson.programs
    rows = signal_rows(lesson.windows, programs.vocabulary, gains.dtype)
    bars = jnp.broadcast_to(lesson.bars[:, None], gains.shape).astype(gains.dtype)
    launch, words, side, records = GramLaunch.of(programs, gains, bars, free, counts, rows, live)
    capacity, widening = gains.shape[1], 8 // gains.dtype.itemsize
    result = launch.run(
        build_least_squares,
        lesson.loss,
        (capacity + _FIGURES,),
        settings=[iterations, tolerance],
        job_words=words,
        more_scratch=(capacity + 1) * launch.tiling.chains + _algebra(side) * widening + records,
        passes=side,
    )
    loss, first_loss, passes = result[:, capacity:].T
    return Learned(result[:, :capacity], loss, first_loss, passes.astype(jnp.int32))


def _algebra(side: int) -> int:
    """The float64 numbers of the Gram matrix, its scales, the factors and the solutions."""
    return side * (side + 1) + _TRIALS * side * (side + 1)


def build_least_squares(compiler: Compiler, kernel: Kernel) -> Any:
    """One worker fits one tree. The dampings are lanes, in the solving as in the trials."""
    jit, inline = compiler
    chains, lanes = kernel.chains, kernel.chains * kernel.windows
    count_word, algebra = STOPS + 2 * kernel.outputs, jit(_algebra)
    widening = 8 // np.dtype(kernel.dtype).itemsize
    _, as_float64, side_of, spread_gains, fill_gram = build_gram_parts(compiler, kernel)
    advance, _, store_chains, _, set_gain, _, simulate = build_interpreter(compiler, kernel)

    load = inline(lambda m, pointer, at: m.load(pointer, at * _TRIALS, _TRIALS))
    store = inline(lambda m, pointer, at, value: m.store(pointer, at * _TRIALS, value))
    spread = inline(lambda m, number: m.spread(number, _TRIALS))
    minus_product = inline(lambda m, total, a, b: total - a * b)
    times = inline(lambda m, a, b: a * b)
    first, following = inline(first_step), inline(next_step)
    narrow = inline(lambda m, number: number.astype(kernel.dtype))
    resisting, should_go_on = inline(resistance), jit(goes_on)

    @inline
    def inverse_pivot(m: Lanes, rest: Value, shift: Value) -> Value:
        return 1 / m.sqrt(rest + m.constant(DAMPINGS, np.float64, _TRIALS) * shift)

    @inline
    def moved(m: Lanes, gain: Value, solutions: Pointer, at: Value, scale: Value) -> Value:
        move = (m.load(solutions, at * _TRIALS, _TRIALS) * scale).astype(kernel.dtype)
        return m.shuffle(gain - move, [lane % _TRIALS for lane in range(chains)])

    @jit
    def solve(
        gram: Any, side: int, count: int, shift: float, scales: Any, lower: Any, solutions: Any
    ) -> None:
        """Cholesky's method for each damping. `scales` comes in holding the resistances.

        `lower` keeps the inverses of its diagonal.
        """
        for i in range(count):
            diagonal = gram[(i + 1) * (side + 1)] + scales[i]
            scales[i] = 1 / np.sqrt(diagonal) if diagonal > 0 else 0.0
        for i in range(count):
            row = advance(lower, i * (i + 1) // 2, _TRIALS)
            rest = spread(gram[(i + 1) * (side + 1)] * scales[i] ** 2)
            wanted = spread(gram[(i + 1) * side] * scales[i])
            for j in range(i):
                other = advance(lower, j * (j + 1) // 2, _TRIALS)
                total = spread(gram[(i + 1) * side + j + 1] * scales[i] * scales[j])
                for k in range(j):
                    total = minus_product(total, load(row, k), load(other, k))
                entry = times(total, load(other, j))
                store(row, j, entry)
                rest = minus_product(rest, entry, entry)
                wanted = minus_product(wanted, entry, load(solutions, j))
            store(row, i, inverse_pivot(rest, shift))
            store(solutions, i, times(wanted, load(row, i)))
        for i in range(count - 1, -1, -1):
            row = advance(lower, i * (i + 1) // 2, _TRIALS)
            entry = times(load(solutions, i), load(row, i))
            store(solutions, i, entry)
            for j in range(i):
                store(solutions, j, minus_product(load(solutions, j), entry, load(row, j)))

    @jit
    def work(
        tree: int, scratch: Any, result: Any, code: Any, jobs: Any, factors: Any, gains: Any,
        data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        job, capacity, side = advance(jobs, tree, sizes[JOB]), sizes[CAPACITY], side_of(sizes)
        if job[LIVE] == 0:
            return
        count, free = job[count_word], advance(job, count_word + 1, 1)
        program, own_factors = advance(code, tree, 4 * capacity), advance(factors, tree, capacity)
        own_settings = advance(settings, job[DATASET], sizes[SETTINGS])
        start, out = (
            advance(gains, tree, capacity * chains),
            advance(result, tree, capacity + _FIGURES),
        )
        running = advance(scratch, sizes[RING], lanes)
        current = advance(
            running, capacity, chains
        )  # The gains in lane 0, and the steps in lane 1.
        losses = advance(current, capacity, chains)
        gram = as_float64(advance(losses, 1, chains))
        scales = advance(gram, side, side)
        solutions = advance(scales, side, 1)
        lower = advance(solutions, side, _TRIALS)
        records = advance(losses, chains + algebra(side) * widening, 1)

        for node in range(job[NODES]):
            current[node * chains] = start[node * chains]
        for i in range(count):
            current[i * chains + 1] = first(start[free[i] * chains])
        loss, passes, iteration, is_going = np.inf, 0, 0, True
        while is_going:
            fill_gram(
                gram,
                scratch,
                records,
                program,
                job,
                own_factors,
                current,
                data,
                own_settings,
                sizes,
            )
            passes += count + 1
            if iteration == 0:
                loss = out[capacity + 1] = gram[0] if gram[0] < np.inf else np.inf
            if not (count > 0 and 0 < loss < np.inf and iteration < own_settings[_ITERATIONS]):
                break
            for i in range(count):
                step = np.float64(current[i * chains + 1])
                scales[i] = resisting(gram[0], np.float64(current[free[i] * chains])) * step * step
            solve(gram, side, count, SHIFT if iteration % 2 else 1.0, scales, lower, solutions)
            spread_gains(running, current, own_factors, job)
            for i in range(count):
                scale = scales[i] * current[i * chains + 1]
                set_gain(
                    running,
                    own_factors,
                    free[i],
                    moved(current[free[i] * chains], solutions, i, scale),
                )
            trials = simulate(
                scratch, program, job, 0, sizes[WINDOW_TILES], data, own_settings, sizes, records
            )
            store_chains(losses, 0, trials)
            passes += _TRIALS
            old, best = loss, -1
            for trial in range(_TRIALS):
                if losses[trial] < loss:
                    loss, best = losses[trial], trial
            for i in range(count if best >= 0 else 0):
                at, last_step = free[i] * chains, current[i * chains + 1]
                current[at] -= narrow(solutions[i * _TRIALS + best] * (scales[i] * last_step))
                current[i * chains + 1] = following(
                    current[at], last_step, narrow(gram[(i + 1) * (side + 1)])
                )
            iteration += 1
            is_going = iteration < own_settings[_ITERATIONS]
            is_going &= should_go_on(old, loss, own_settings[_TOLERANCE], start[1])
        for node in range(job[NODES]):
            out[node] = current[node * chains]
        out[capacity], out[capacity + 2] = loss, passes

    return work

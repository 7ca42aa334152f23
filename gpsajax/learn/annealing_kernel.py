"""A whole annealing run inside one kernel, so that gains stay in the cache between steps."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.tuned.host import Compiler, Kernel
from gpsajax.evaluate.tuned.interpreter import (
    CAPACITY,
    CHAINS,
    DATASET,
    LENGTH,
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
from gpsajax.evaluate.tuned.launch import Launch
from gpsajax.learn.annealing_rules import Rules, Schedule, goes_on, is_accepted, propose, step_bits

# Settings. From the last one on, there is a temperature and a scale for each step.
_ENOUGH, _PATIENCE, _SCHEDULE = range(OWN_SETTINGS, OWN_SETTINGS + 3)
_FIGURES = 3  # Rows of the result after the gains.


def anneal_in_kernel(
    launch: Launch, seeds: Array, steps: Array, schedule: Schedule, loss: Loss, rules: Rules
) -> tuple[Array, ...]:
    """Each chain's best gains, their loss, its first loss and its steps; undefined if not live."""
    _, capacity, chains = launch.gains.shape
    result = launch.run(
        build_annealing,
        loss,
        (capacity + _FIGURES, launch.chain_tiles * launch.tiling.chains),
        rules=rules,
        settings=[schedule.enough, schedule.patience, jnp.stack(schedule[:2], axis=1)],
        job_words=[seeds.view(np.int32), steps],
        scratch=launch.own_scratch(gain_vectors=3),
        passes=len(schedule.scales) + 1,
    )[:, :, :chains]
    return result[:, :capacity], *jnp.unstack(result[:, capacity:], axis=1)


def build_annealing(compiler: Compiler, kernel: Kernel) -> Any:
    """One worker anneals a tile of chains, on all the windows."""
    inline = compiler.inline
    _, law, rule = kernel.rules
    chains, step_of_gains = kernel.chains, kernel.chains * kernel.block.weave
    step_of_cells = step_of_gains * kernel.windows
    seed_word = STOPS + 2 * kernel.outputs
    advance, load, store, locate, own_memory, set_gain, simulate = build_interpreter(
        compiler, kernel
    )

    @inline
    def draw(m: Lanes, seed: Value, first_chain: Value, step: Value) -> Value:
        chain = first_chain.astype(np.uint32) + m.constant(range(chains), np.uint32, chains)
        return step_bits(seed.astype(np.uint32), chain, step.astype(np.uint32))

    @inline
    def proposed(
        m: Lanes, gain: Value, node: Value, nodes: Value, now: Pointer, bits: Value
    ) -> Value:
        return propose(m, law, gain, node, nodes, m.load(now, 1), bits)

    @inline
    def worst_if_nan(m: Lanes, loss: Value) -> Value:
        return m.where(m.abs(loss) < np.inf, loss, np.inf)

    def flag(m: Lanes, condition: Value) -> Value:
        return m.where(condition, m.constant(1, kernel.dtype), 0)

    @inline
    def acceptance(m: Lanes, loss: Value, new: Value, now: Pointer, bits: Value) -> Value:
        return flag(m, is_accepted(m, rule, loss, new, m.load(now, 0), bits))

    @inline
    def improvement(m: Lanes, is_active: Value, best: Value, new: Value) -> Value:
        return flag(m, (is_active > 0) & (new < best))

    @inline
    def activity(m: Lanes, best: Value, stalled: Value, settings: Pointer) -> Value:
        return flag(
            m, goes_on(best, stalled, m.load(settings, _ENOUGH), m.load(settings, _PATIENCE))
        )

    @inline
    def pick(m: Lanes, flags: Value, chosen: Value, otherwise: Value) -> Value:
        return m.where(flags > 0, chosen, otherwise)

    zeros = inline(lambda m: m.constant(0, kernel.dtype, chains))
    add, count = inline(lambda m, a, b: a + b), inline(lambda m, flags: m.sum_halves(flags, 0))

    @compiler.merge
    def work(
        item: int, worker: int, near: Any, far: Any, result: Any, code: Any, jobs: Any,
        factors: Any, gains: Any, data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        tree, job, _, chain = locate(item, jobs, sizes)
        if chain < job[LIVE]:
            capacity, row, nodes = sizes[CAPACITY], sizes[CHAINS], job[NODES]
            start = advance(advance(gains, tree, capacity * row), chain, 1)
            best = advance(advance(result, tree, (capacity + _FIGURES) * row), chain, 1)
            program = advance(code, tree, 4 * capacity)
            own_factors = advance(factors, tree, capacity)
            own_settings = advance(settings, job[DATASET], sizes[SETTINGS])
            ring, running = own_memory(worker, near, far, job, sizes)
            spare = advance(advance(far, sizes[RING], step_of_cells), worker, chains)
            current = advance(spare, capacity, step_of_gains)
            trial = advance(current, capacity, step_of_gains)

            # Step -1 evaluates the starting gains, so that the interpreter is compiled in once.
            bits = draw(0, chain, 0)
            loss = best_loss = stalled = taken = is_active = zeros()
            for step in range(-1, job[seed_word + 1]):
                now = advance(own_settings, _SCHEDULE + 2 * step, 1)
                if step >= 0:
                    is_active = activity(best_loss, stalled, own_settings)
                    if count(is_active) == 0:
                        break
                    bits = draw(job[seed_word], chain, step)
                for node in range(nodes):
                    at = node * step_of_gains
                    if step >= 0:
                        gain = proposed(load(current, at), node, nodes, now, bits)
                        store(trial, at, gain)
                    else:
                        gain = load(start, node * row)
                        store(current, at, gain)
                        store(best, node * row, gain)
                    set_gain(running, own_factors, node, gain)
                new = simulate(
                    ring, running, program, job, data, own_settings, sizes,
                    0, sizes[WINDOW_TILES], 1, 0, job[LENGTH], result, 0,
                )  # fmt: skip
                new = worst_if_nan(new)
                if step >= 0:
                    is_taken = acceptance(loss, new, now, bits)
                    is_best = improvement(is_active, best_loss, new)
                    loss, best_loss = pick(is_taken, new, loss), pick(is_best, new, best_loss)
                    stalled = pick(is_best, zeros(), add(stalled, is_active))
                    taken = add(taken, is_active)
                    for node in range(nodes):
                        at = node * step_of_gains
                        gain = load(trial, at)
                        store(current, at, pick(is_taken, gain, load(current, at)))
                        store(best, node * row, pick(is_best, gain, load(best, node * row)))
                else:
                    loss = best_loss = new
                    store(best, (capacity + 1) * row, new)
            store(best, capacity * row, best_loss)
            store(best, (capacity + 2) * row, taken)

    return work

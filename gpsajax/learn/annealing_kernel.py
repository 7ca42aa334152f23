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
    LIVE,
    NODES,
    RING,
    SETTINGS,
    STOPS,
    build_interpreter,
)
from gpsajax.evaluate.tuned.lanes import Lanes, Pointer, Value
from gpsajax.evaluate.tuned.launch import Launch
from gpsajax.learn.annealing_rules import Rules, Schedule, is_accepted, propose, step_bits


def anneal_in_kernel(
    launch: Launch, seeds: Array, steps: Array, schedule: Schedule, loss: Loss, rules: Rules
) -> tuple[Array, Array, Array]:
    """Each chain's best gains, their loss, and its first loss; undefined where not live."""
    _, capacity, chains = launch.gains.shape
    settings = jnp.concatenate(
        [jnp.reshape(loss.parameter, 1), jnp.stack(schedule, axis=1).ravel()]
    )
    result = launch.run(
        build_annealing,
        [loss.function, *rules],
        (capacity + 2, launch.chain_tiles * launch.tiling.chains),
        settings,
        job_words=[seeds.view(np.int32), steps],
        gain_tiles=3,
        passes=len(schedule.scales) + 1,
    )[:, :, :chains]
    return result[:, :capacity], result[:, capacity], result[:, capacity + 1]


def build_annealing(compiler: Compiler, kernel: Kernel) -> Any:
    """One worker anneals a tile of chains, on all the windows."""
    jit, inline = compiler
    _, law, rule = kernel.rules
    chains, lanes = kernel.chains, kernel.chains * kernel.windows
    seed_word = STOPS + 2 * kernel.outputs
    advance, load, store, locate, set_gain, _, simulate = build_interpreter(compiler, kernel)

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

    @inline
    def acceptance(m: Lanes, loss: Value, new: Value, now: Pointer, bits: Value) -> Value:
        is_taken = is_accepted(m, rule, loss, new, m.load(now, 0), bits)
        return m.where(is_taken, m.constant(1, kernel.dtype), 0)

    @inline
    def improvement(m: Lanes, best: Value, new: Value) -> Value:
        return m.where(new < best, m.constant(1, kernel.dtype), 0)

    @inline
    def pick(m: Lanes, flag: Value, chosen: Value, otherwise: Value) -> Value:
        return m.where(flag > 0, chosen, otherwise)

    @jit
    def work(
        item: int, scratch: Any, result: Any, code: Any, jobs: Any, factors: Any, gains: Any,
        data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        tree, job, _, chain = locate(item, jobs, sizes)
        if chain < job[LIVE]:
            capacity, row, nodes = sizes[CAPACITY], sizes[CHAINS], job[NODES]
            start = advance(advance(gains, tree, capacity * row), chain, 1)
            best = advance(advance(result, tree, (capacity + 2) * row), chain, 1)
            program, own_factors = (
                advance(code, tree, 4 * capacity),
                advance(factors, tree, capacity),
            )
            own_settings = advance(settings, job[DATASET], sizes[SETTINGS])
            running = advance(scratch, sizes[RING], lanes)
            current = advance(running, capacity, chains)
            trial = advance(current, capacity, chains)

            # Step -1 evaluates the starting gains, so that the interpreter is compiled in once.
            bits = draw(0, chain, 0)
            loss = best_loss = load(start, 0)
            for step in range(-1, job[seed_word + 1]):
                now = advance(own_settings, 2 * step + 1, 1)
                if step >= 0:
                    bits = draw(job[seed_word], chain, step)
                for node in range(nodes):
                    if step >= 0:
                        gain = proposed(load(current, node * chains), node, nodes, now, bits)
                        store(trial, node * chains, gain)
                    else:
                        gain = load(start, node * row)
                        store(current, node * chains, gain)
                        store(best, node * row, gain)
                    set_gain(running, own_factors, node, gain)
                new = simulate(scratch, program, job, 0, data, own_settings, sizes, result)
                new = worst_if_nan(new)
                if step >= 0:
                    is_taken, is_best = (
                        acceptance(loss, new, now, bits),
                        improvement(best_loss, new),
                    )
                    loss, best_loss = pick(is_taken, new, loss), pick(is_best, new, best_loss)
                    for node in range(nodes):
                        gain, at = load(trial, node * chains), node * chains
                        store(current, at, pick(is_taken, gain, load(current, at)))
                        store(best, node * row, pick(is_best, gain, load(best, node * row)))
                else:
                    loss = best_loss = new
                    store(best, (capacity + 1) * row, new)
            store(best, capacity * row, best_loss)

    return work

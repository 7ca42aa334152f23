"""Simulated annealing of the gains: every chain of every tree at once."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.calls import is_live, live_lanes, losses
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.machine import Programs, signal_rows
from gpsajax.evaluate.tuned.launch import Launch
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.annealing_kernel import anneal_in_kernel
from gpsajax.learn.annealing_rules import Rules, Schedule, goes_on, is_accepted, propose, step_bits

PAPER_RULES = Rules()


class Annealed(NamedTuple):
    """The best point that each chain visited."""

    gains: Array  # [P, L, C]
    losses: Array  # [P, C]
    first_losses: Array  # [P, C], before any step.
    steps: Array  # [P, C]; how many each took.


@partial(jax.jit, static_argnames=("rules", "backend"))
def anneal(
    key: Array,
    programs: Programs,
    gains: Array,
    windows: Windows,
    schedule: Schedule,
    loss: Loss = SQUARED,
    *,
    rules: Rules = PAPER_RULES,
    steps: Array | None = None,
    live: Array | None = None,
    backend: str = "auto",
) -> Annealed:
    """Run a chain from each of the gain vectors `[P, L, C]`: one evaluation, and one for each step.

    `steps[P]` cuts a tree's schedule short, and `live[P]` its number of chains. A key gives the
    same random numbers on every back end.
    """
    live = live_lanes(programs, gains, live)
    population, capacity, _ = gains.shape
    longest = len(schedule.scales)
    steps = jnp.broadcast_to(longest if steps is None else jnp.clip(steps, 0, longest), population)
    seeds = jax.random.bits(key, (population,), jnp.uint32)
    schedule = Schedule(*(jnp.asarray(values, gains.dtype) for values in schedule))

    host = tuned_host(backend)
    rows = signal_rows(windows, programs.vocabulary, gains.dtype)
    launch = Launch(host, programs, gains, rows, live) if host else None
    # Where several workers share a chain's windows, they have to meet after each step.
    if launch and launch.tiling.parts == 1:
        best, lowest, first, taken = anneal_in_kernel(launch, seeds, steps, schedule, loss, rules)
    else:
        evaluate = partial(losses, programs, windows=windows, loss=loss, backend=backend)
        best, lowest, first, taken = _anneal_by_steps(
            evaluate, gains, programs.nodes, live, seeds, steps, schedule, rules
        )

    has_run = is_live(live, gains)
    is_node = jnp.arange(capacity) < programs.nodes[:, None]
    return Annealed(
        jnp.where(is_node[:, :, None] & has_run[:, None, :], best, gains),
        jnp.where(has_run, lowest, jnp.inf),
        jnp.where(has_run, first, jnp.inf),
        jnp.where(has_run, taken, 0).astype(jnp.int32),
    )


def _anneal_by_steps(
    evaluate: Any,
    gains: Array,
    nodes: Array,
    live: Array,
    seeds: Array,
    steps: Array,
    schedule: Schedule,
    rules: Rules,
) -> tuple[Array, ...]:
    node = jnp.arange(gains.shape[1], dtype=jnp.uint32)[:, None]
    chain = jnp.arange(gains.shape[2], dtype=jnp.uint32)

    def advance(state: Any, now: Any) -> tuple[Any, None]:
        (current, loss, best, lowest, stalled, taken), (step, temperature, scale) = state, now
        is_active = goes_on(lowest, stalled, schedule.enough, schedule.patience)
        is_active &= (step < steps)[:, None]
        bits = step_bits(seeds[:, None], chain, step.astype(jnp.uint32))
        trial = propose(
            jnp, rules.step_law, current, node, nodes[:, None, None], scale, bits[:, None]
        )
        new = evaluate(trial, live=live * is_active.any(axis=1))
        is_taken = is_accepted(jnp, rules.acceptance, loss, new, temperature, bits)
        is_best = is_active & (new < lowest)
        return (
            jnp.where(is_taken[:, None], trial, current),
            jnp.where(is_taken, new, loss),
            jnp.where(is_best[:, None], trial, best),
            jnp.where(is_best, new, lowest),
            jnp.where(is_best, 0, stalled + 1),
            taken + is_active,
        ), None

    first = evaluate(gains, live=live)
    none = jnp.zeros(first.shape, jnp.int32)
    counted = jnp.arange(len(schedule.scales), dtype=jnp.int32), *schedule[:2]
    state, _ = lax.scan(advance, (gains, first, gains, first, none, none), counted)
    return state[2], state[3], first, state[5]

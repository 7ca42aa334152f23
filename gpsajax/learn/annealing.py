"""Simulated annealing of the gains: every chain of every tree at once."""

from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from gpsajax.evaluate.backends import tuned_host
from gpsajax.evaluate.calls import is_live, live_lanes, losses, shapes_of
from gpsajax.evaluate.loss_table import SQUARED, Loss
from gpsajax.evaluate.machine import Programs, signal_rows
from gpsajax.evaluate.tuned.launch import Launch
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.annealing_kernel import anneal_in_kernel
from gpsajax.learn.annealing_rules import Rules, Schedule
from gpsajax.learn.annealing_state import PAPER_RULES, AnnealingState, tree_seeds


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
    live = live_lanes(programs, gains, windows, live)
    population, capacity, _ = gains.shape
    with shapes_of("A schedule's temperatures and scales must both be [steps]."):
        chex.assert_shape(schedule[:2], (len(schedule.scales),))
    longest = len(schedule.scales)
    steps = jnp.broadcast_to(longest if steps is None else jnp.clip(steps, 0, longest), population)
    schedule = Schedule(*(jnp.asarray(values, gains.dtype) for values in schedule))

    host = tuned_host(backend)
    rows = signal_rows(windows, programs.vocabulary, gains.dtype)
    launch = Launch(host, programs, gains, rows, live) if host else None
    # Where several workers share a chain's windows, they have to meet after each step.
    if launch and launch.tiling.parts == 1:
        seeds = tree_seeds(key, population)
        best, lowest, first, taken = anneal_in_kernel(launch, seeds, steps, schedule, loss, rules)
    else:
        evaluate = partial(losses, programs, windows=windows, loss=loss, backend=backend)

        def advance(state: AnnealingState, _: None) -> tuple[AnnealingState, None]:
            running = live * state.is_active(schedule).any(axis=1)
            return state.step(partial(evaluate, live=running), schedule, rules), None

        start = AnnealingState.init(key, partial(evaluate, live=live), gains, programs.nodes)
        end, _ = lax.scan(advance, start._replace(limits=steps), length=longest)
        best, lowest, first, taken = end.best_gains, end.best_losses, start.losses, end.steps

    has_run = is_live(live, gains)
    is_node = jnp.arange(capacity) < programs.nodes[:, None]
    return Annealed(
        jnp.where(is_node[:, :, None] & has_run[:, None, :], best, gains),
        jnp.where(has_run, lowest, jnp.inf),
        jnp.where(has_run, first, jnp.inf),
        jnp.where(has_run, taken, 0).astype(jnp.int32),
    )

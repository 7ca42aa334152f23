"""Annealing one step at a time, on any objective. The kernel draws the same random numbers."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gpsajax.learn.annealing_rules import Rules, Schedule, goes_on, is_accepted, propose, step_bits

Objective = Callable[[Array], Array]

PAPER_RULES = Rules()


def tree_seeds(key: Array, population: int) -> Array:
    """From which all of each tree's random numbers follow."""
    return jax.random.bits(key, (population,), jnp.uint32)


class AnnealingState(NamedTuple):
    """C chains for each of P trees. An objective maps gains `[P, L, C]` to losses `[P, C]`."""

    gains: Array
    losses: Array
    best_gains: Array
    best_losses: Array
    stalled: Array  # [P, C]; the steps since the best.
    steps: Array  # [P, C]; the steps taken.
    time: Array  # The place in the schedule.
    limits: Array  # [P]; the most steps.
    nodes: Array  # [P]
    seeds: Array  # [P]

    @classmethod
    def init(cls, key: Array, objective: Objective, gains: Array, nodes: Array) -> "AnnealingState":
        """A chain at each gain vector, of trees with so many nodes."""
        losses, zeros = _losses(objective, gains), jnp.zeros(gains.shape[::2], jnp.int32)
        own = jnp.full(len(gains), 2**31 - 1, jnp.int32), nodes, tree_seeds(key, len(gains))
        return cls(gains, losses, gains, losses, zeros, zeros, jnp.int32(0), *own)

    def is_active(self, schedule: Schedule) -> Array:
        """Which chains take the next step."""
        has_steps = self.time < jnp.minimum(self.limits, len(schedule.scales))[:, None]
        return has_steps & goes_on(self.best_losses, self.stalled, *schedule[2:])

    def step(
        self, objective: Objective, schedule: Schedule, rules: Rules = PAPER_RULES
    ) -> "AnnealingState":
        """Each active chain proposes a move, and takes it or not."""
        old, is_active = self.gains, self.is_active(schedule)
        temperature, scale = (jnp.r_[each, 1].astype(old.dtype)[self.time] for each in schedule[:2])
        node, chain = (jnp.arange(size, dtype=jnp.uint32) for size in old.shape[1:])
        bits = step_bits(self.seeds[:, None], chain, self.time.astype(jnp.uint32))
        node, nodes = node[:, None], self.nodes[:, None, None]
        moved = propose(jnp, rules.step_law, old, node, nodes, scale, bits[:, None])
        gains = jnp.where(node < nodes, moved, old)
        new = _losses(objective, gains)
        takes = is_active & is_accepted(jnp, rules.acceptance, self.losses, new, temperature, bits)
        is_best = is_active & (new < self.best_losses)
        return self._replace(
            gains=jnp.where(takes[:, None], gains, old),
            losses=jnp.where(takes, new, self.losses),
            best_gains=jnp.where(is_best[:, None], gains, self.best_gains),
            best_losses=jnp.where(is_best, new, self.best_losses),
            stalled=jnp.where(is_best, 0, self.stalled + 1),
            steps=self.steps + is_active,
            time=self.time + 1,
        )


def _losses(objective: Objective, gains: Array) -> Array:
    return jnp.where(jnp.isnan(losses := objective(gains)), jnp.inf, losses)

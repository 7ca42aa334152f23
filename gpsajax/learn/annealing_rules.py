"""The parts of annealing that can be replaced: the step law, the acceptance rule and the schedule.

Laws and rules are functions over a maths namespace, like the primitives, so each is written once
and runs on every back end.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from gpsajax.learn import draws


class Move(NamedTuple):
    """What a step law knows of the step being made on one gain."""

    scale: Any  # From the schedule.
    nodes: Any  # The size of the tree, as a float.
    own_bits: Any
    shared_bits: Any

    def uniform(self, draw: int = 0) -> Any:
        """This gain's own random number in (0, 1); each `draw` gives another."""
        bits = draws.derive(self.own_bits, draw) if draw else self.own_bits
        return draws.uniform(bits, self.scale.dtype)

    def shared_uniform(self, draw: int = 0) -> Any:
        """A random number that all the gains of this proposal share."""
        return draws.uniform(draws.derive(self.shared_bits, 2**31 + 1 + draw), self.scale.dtype)


StepLaw = Callable[[Any, Any, Move], Any]  # (m, gain, move) -> the proposed gain
Acceptance = Callable[[Any, Any, Any, Any], Any]  # (m, loss, worse loss, temperature) -> its chance


def cauchy_steps(m: Any, gain: Any, move: Move) -> Any:
    """Every gain takes a Cauchy step."""
    return gain + move.scale * draws.cauchy(move.uniform())


def sparse_steps(m: Any, gain: Any, move: Move) -> Any:
    """About two gains take a Cauchy step, whose scale is drawn from three decades below `scale`.

    In a large tree whose gains differ in sensitivity, a step on all of them almost never gains.
    """
    scale = move.scale * m.exp(move.shared_uniform() * -7.0) * (m.abs(gain) + 0.1)
    step = scale * draws.cauchy(move.uniform())
    return m.where(move.uniform(1) * move.nodes < 2, gain + step, gain)


def logistic_acceptance(m: Any, loss: Any, worse: Any, temperature: Any) -> Any:
    """The paper's rule, 1 / (1 + exp((f - f') / T)), on the fitness f = 1 / (1 + loss)."""
    # Subtracting two fitnesses near 1 would lose the digits of small losses.
    share = m.where(worse < np.inf, (worse - loss) / (1 + worse), 1.0)
    return 1 / (1 + m.exp(share / (1 + loss) / temperature))


class Rules(NamedTuple):
    """How a step is proposed, and how likely a step for the worse is to be taken. Static."""

    step_law: StepLaw = cauchy_steps
    acceptance: Acceptance = logistic_acceptance


class Schedule(NamedTuple):
    """The temperature and the scale of each step, both `[steps]`, and when to stop early. Traced.

    A chain stops once its best loss is `enough` or less, or has not fallen for `patience` steps.
    """

    temperatures: Array
    scales: Array
    enough: ArrayLike = -np.inf
    patience: ArrayLike = np.inf


def fast_schedule(steps: int, temperature: ArrayLike = 0.1, scale: ArrayLike = 1.0) -> Schedule:
    """Szu and Hartley's fast annealing: both fall as 1 / k."""
    fall = 1 / np.arange(1, steps + 1, dtype=np.float32)
    return Schedule(jnp.multiply(temperature, fall), jnp.multiply(scale, fall))


def step_bits(seed: Any, chain: Any, step: Any) -> Any:
    """The random bits of one step of one chain. All three arguments are uint32."""
    return draws.derive(draws.derive(seed, chain), step)


def goes_on(best: Any, stalled: Any, enough: Any, patience: Any) -> Any:
    """Whether a chain takes another step, `stalled` steps after its best."""
    return (best > enough) & (stalled < patience)


def propose(m: Any, law: StepLaw, gain: Any, node: Any, nodes: Any, scale: Any, bits: Any) -> Any:
    """Apply the law to the gain at position `node`."""
    own_bits = draws.derive(bits, node.astype(np.uint32))
    return law(m, gain, Move(scale, nodes.astype(scale.dtype), own_bits, bits))


def is_accepted(m: Any, rule: Acceptance, loss: Any, new: Any, temperature: Any, bits: Any) -> Any:
    """A step that is no worse is always taken. Losses must be infinite, not NaN, at their worst."""
    luck = draws.uniform(draws.derive(bits, 2**31), temperature.dtype)
    return (new <= loss) | (luck < rule(m, loss, new, temperature))

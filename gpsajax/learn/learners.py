"""The one interface through which evolution fits gains, and its plainest learners."""

import dataclasses
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from gpsajax.errors import OptionError
from gpsajax.evaluate.calls import losses
from gpsajax.evaluate.loss_table import Loss
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.annealing import anneal
from gpsajax.learn.annealing_rules import Rules, Schedule
from gpsajax.learn.annealing_state import PAPER_RULES
from gpsajax.settings import pytree, static
from gpsajax.trees.tensors import Trees


@pytree
class Lesson:
    """What a learner is given. Trees that are not `is_live` must cost nothing."""

    trees: Trees
    programs: Programs
    windows: Windows
    loss: Loss
    is_live: Array  # [P]
    bars: Array  # [P]; a tree whose loss stays above this is of no use, so a learner may give up.
    backend: str = static()


class Learned(NamedTuple):
    """What a learner returns, for each tree."""

    gains: Array  # [P, L]
    losses: Array
    first_losses: Array  # With the gains that it was given.
    passes: Array  # How many gain vectors were run over the data.


class Learner(Protocol):
    """A pytree of settings that fits gains."""

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """Fit every live tree. No tree may end worse than it started."""
        ...


@pytree
class NoLearning:
    """Evaluates each tree once, as it is."""

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """See `Learner`."""
        gains, live = lesson.trees.gains, lesson.is_live.astype(jnp.int32)
        loss = losses(
            lesson.programs, gains[..., None], lesson.windows, lesson.loss,
            live=live, backend=lesson.backend,
        )[:, 0]  # fmt: skip
        return Learned(gains, loss, loss, live)


@pytree
class Chain:
    """Learners one after another, each from where the last ended."""

    learners: tuple[Learner, ...]

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """See `Learner`."""
        results: list[Learned] = []
        for learner, own_key in zip(
            self.learners, jax.random.split(key, len(self.learners)), strict=True
        ):
            results.append(learner(own_key, lesson))
            lesson = dataclasses.replace(
                lesson, trees=lesson.trees._replace(gains=results[-1].gains)
            )
        passes = jnp.sum(jnp.stack([result.passes for result in results]), axis=0, dtype=jnp.int32)
        return results[-1]._replace(first_losses=results[0].first_losses, passes=passes)


@pytree
class Annealing:
    """Several chains start from a tree's gains, and it keeps the best point that any visited."""

    schedule: Schedule
    chains: int = static(1)
    rules: Rules = static(PAPER_RULES)
    probability: ArrayLike = 1.0  # That a tree learns at all.

    def __post_init__(self) -> None:
        if self.chains < 1:
            raise OptionError(f"Annealing needs at least one chain, not {self.chains}.")

    def __call__(self, key: Array, lesson: Lesson) -> Learned:
        """See `Learner`."""
        gains = lesson.trees.gains
        choice_key, anneal_key = jax.random.split(key)
        learns = jax.random.bernoulli(choice_key, self.probability, lesson.is_live.shape)
        steps = learns * jnp.int32(len(self.schedule.scales))
        live = lesson.is_live * jnp.where(learns, self.chains, 1).astype(jnp.int32)
        annealed = anneal(
            anneal_key, lesson.programs, jnp.repeat(gains[..., None], self.chains, axis=2),
            lesson.windows, self.schedule, lesson.loss,
            rules=self.rules, steps=steps, live=live, backend=lesson.backend,
        )  # fmt: skip
        best = jnp.argmin(annealed.losses, axis=1)
        return Learned(
            jnp.take_along_axis(annealed.gains, best[:, None, None], axis=2)[..., 0],
            jnp.min(annealed.losses, axis=1),
            annealed.first_losses[:, 0],
            live + annealed.steps.sum(axis=1, dtype=jnp.int32),
        )

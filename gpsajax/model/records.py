"""What a model remembers of the search that found it."""

from dataclasses import dataclass
from typing import NamedTuple

from gpsajax.signals.channels import Channel
from gpsajax.trees.formula import Formula


@dataclass(frozen=True)
class Entry:
    """A formula with its errors, in the model's `metric`. None is unknown or diverged."""

    formula: Formula
    training_error: float | None
    held_out_error: float | None = None


class Milestone(NamedTuple):
    """The search's losses at one generation. None is not finite."""

    generation: int
    best_loss: float | None
    median_loss: float | None


@dataclass(frozen=True)
class Provenance:
    """How the search went. If it ended in haste, the model `is_refitted` on none of the data."""

    seed: int
    generations: int
    evaluations: int
    seconds: float
    stopped_by: str
    backend: str
    version: str
    history: tuple[Milestone, ...] = ()
    is_refitted: bool = True


@dataclass(frozen=True)
class Link:
    """The simulated channel on which an equaliser was trained."""

    channel: Channel
    snr: float | None  # None is no noise.

"""All that a search needs to know of one kind of problem."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gpsajax.errors import OptionError
from gpsajax.evaluate.loss_table import LOSSES, Loss
from gpsajax.evaluate.windows import Windows
from gpsajax.learn.refit import Refit
from gpsajax.linear.time_scales import correlation_time
from gpsajax.model.description import Kind
from gpsajax.model.model import Model
from gpsajax.signals.cutting import to_windows
from gpsajax.signals.dataset import DataKind, Dataset
from gpsajax.signals.recordings import Recording, cut_up, search_pieces, spread_pieces
from gpsajax.signals.scaling import Scaling
from gpsajax.tasks.limits import usable
from gpsajax.tasks.objective import Objective, fitting_objective
from gpsajax.tasks.options import SearchOptions
from gpsajax.trees.formula import MAX_NODES, Formula
from gpsajax.trees.vocabulary import Vocabulary

FILTERS = ("lowpass", "biquad")

_SELECTION_ROWS = 1 << 18  # Of data over twice this long, finalists see this much, spread evenly.
_PIECE_SAMPLES = 4096, 1 << 16  # The least and the most, in a refit.
_LEAST_SAMPLES = 512  # The tuned back ends skip padding, so short records share compiled code.


class Niche(NamedTuple):
    """A sub-population: its seeds, the kinds of node that it does without, and its residual."""

    seeds: Sequence[Formula]
    without: tuple[str, ...] = ()
    whitening: float = 0.0
    sure_seeds: Sequence[Formula] = ()  # Of the other seeds, there may be room for only some.


class Finalist(NamedTuple):
    """A formula in the search's units, and the whitening under which it was found."""

    formula: Formula
    whitening: float = 0.0


class Scores(NamedTuple):
    """The finalists as refitted, with their losses and what they are ranked by, size aside."""

    formulas: list[Formula]
    training: np.ndarray
    held_out: np.ndarray
    log_errors: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A subclass is a kind of search, and an instance is one that is posed on some data.

    But for the baseline and its rivals, everything is scaled.
    """

    kind: ClassVar[Kind]  # Of the models that it makes.
    data_kind: ClassVar[DataKind]
    default_seconds: ClassVar[float] = 60.0

    options: SearchOptions
    objective: Objective
    baseline: Model  # Linear. It comes back if there is no time to search.
    scaling: Scaling
    training: Sequence[Recording]
    validation: Sequence[Recording] = ()
    pieces: Sequence[Recording]  # The data on which evolution runs.
    vocabulary: Vocabulary
    max_nodes: int
    starts: Sequence[Formula]  # The user's own.
    niches: Sequence[Niche] = ()
    leaves: Sequence[tuple[Formula, float]] = ()  # The signals that new terms read, and how often.
    parsimony: float = 0.0  # What a node adds to a log error, in the search and in the selection.
    final_parsimony: float = 0.0
    time_scale: int = 1  # See `correlation_time`.
    horizon: int | None = None  # Runs last so many samples, and then restart from the data.
    jitter: float = 0.0  # Of the inputs, for the niches that whiten and for ranking.
    rivals: dict[str, Model] = field(default_factory=dict)  # Plain models to compare with.

    @classmethod
    @abstractmethod
    def pose(cls, data: Dataset, options: SearchOptions) -> Self:
        """Scale the data, fit the baseline, and seed the niches."""

    @abstractmethod
    def score(self, refit: Refit, finalists: Sequence[Finalist], refits: bool) -> Scores:
        """The baseline comes first. Unless it `refits`, gains stay as they are."""

    @abstractmethod
    def passes(self, refits: bool) -> int:
        """About how many Jacobians `score` takes for each finalist, so that time is kept for it."""

    @classmethod
    def pose_tuning(cls, model: Model, data: Dataset, options: SearchOptions) -> Self:
        """For fitting the gains of a model, with no search."""
        scaling = cls.scaling_of(data.recordings, options)
        training = [scaling.apply(recording) for recording in data.recordings]
        time_scale = correlation_time(training) if model.has_time else 1
        pieces = search_pieces(training, model.warmup, time_scale)
        start = scaling.to_search_units(model.formula)
        return cls(
            options=options, baseline=model, scaling=scaling, training=training, pieces=pieces,
            objective=fitting_objective(options, scaling, pieces, start, model.warmup),
            vocabulary=Vocabulary.covering([start], len(model.signals), len(model.results)),
            max_nodes=min(max(1 << (model.nodes - 1).bit_length(), 16), MAX_NODES),
            starts=[start], time_scale=time_scale, horizon=cls.tuning_horizon(model, options),
        )  # fmt: skip

    @classmethod
    def tuning_horizon(cls, model: Model, options: SearchOptions) -> int | None:
        """How many steps ahead the model is tuned."""
        if options.horizon:
            raise OptionError(
                "Only a dynamic model reads measured outputs, so only it has a horizon."
            )
        return None

    @classmethod
    def scaling_of(cls, recordings: Sequence[Recording], options: SearchOptions) -> Scaling:
        """Targets share one scale if the loss has a size of its own, in the user's units."""
        scaling = Scaling.of(recordings)
        if callable(options.loss) or options.huber_delta:
            return scaling._replace(targets=np.full_like(scaling.targets, scaling.targets.max()))
        return scaling

    def windows(self, pieces: Sequence[Recording], *, is_fed: bool = True) -> Windows:
        """The pieces as they are run, in float64. By default, warm-ups get measured outputs."""
        warmup = self.baseline.warmup
        if (self.horizon or 0) > 1:
            pieces = cut_up(pieces, self.horizon or 0, warmup)
        least = _LEAST_SAMPLES if self.backend != "jax" and len(pieces) <= 8 else 1
        windows = to_windows(pieces, warmup, is_fed=is_fed, dtype=np.float64, least=least)
        return windows._replace(warmups=windows.lengths) if self.horizon == 1 else windows

    def loss(self, whitening: float = 0.0) -> Loss:
        """The objective's loss, of e[t] - whitening e[t-1]."""
        loss = self.objective.loss
        function = LOSSES[loss].function if isinstance(loss, str) else loss
        return Loss(function, self.objective.parameter, whitening)

    def errors(
        self, refit: Refit, formulas: Sequence[Formula], recordings: Sequence[Recording]
    ) -> np.ndarray:
        """The losses that are shown, with each recording run whole."""
        return refit.losses(formulas, self.windows(recordings), self.loss())

    def changes(self, leaf: Formula) -> list[Formula]:
        """More signals to offer new terms beside this one."""
        return []

    @property
    def backend(self) -> str:
        """That of the options, unless only `jax` can work the loss out."""
        return "jax" if self.objective.needs_gradients else self.options.backend

    @property
    def inherited(self) -> list[Formula]:
        """The front of the search from which this one goes on."""
        front = self.options.earlier.front if self.options.earlier else ()
        formulas = [self.scaling.to_search_units(entry.formula) for entry in front]
        return usable(formulas, self.vocabulary, self.max_nodes)

    @cached_property
    def refit_windows(self) -> Windows:
        """On which the finalists' gains are fitted."""
        return self.windows(self.side_by_side(self.sampled(self.training)))

    def starting_from(self, model: Model) -> Self:
        """With one more starting formula."""
        start = self.scaling.to_search_units(model.formula)
        return dataclasses.replace(self, starts=[*self.starts, start])

    def sampled(self, recordings: Sequence[Recording]) -> list[Recording]:
        """As much of the data as time and memory allow the finalists to see."""
        # Short runs repeat their warm-ups, and wide rows take more room.
        warmup = self.baseline.warmup
        repeats = 1 + warmup / self.horizon if self.horizon and self.horizon > 1 else 1
        cost = repeats * max(self.vocabulary.inputs / 32, 1)
        return spread_pieces(recordings, 2, int(_SELECTION_ROWS / cost) // 2 + warmup)

    def side_by_side(self, recordings: Sequence[Recording]) -> list[Recording]:
        """A long record in pieces, each long enough that its restart hardly matters."""
        length = int(np.clip(100 * self.time_scale, *_PIECE_SAMPLES))
        return cut_up(recordings, length, self.baseline.warmup)

"""Formulas that tell a table's classes apart. Targets are 1 or -1, and trees give log-odds."""

import dataclasses
import math
from typing import Self

from gpsajax.model.model import Model
from gpsajax.signals.dataset import DataKind, Dataset
from gpsajax.signals.mixing import mixed
from gpsajax.signals.recordings import total_samples
from gpsajax.tasks.objective import Objective, require_own_loss_is_unset
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.tabular import Tabular
from gpsajax.tasks.task import Niche

_OPERATORS = ("+", "*", "/", "tanh", "abs", "square", "min", "max")
_PENALTIES, _SEARCH_SHARE = (0.001, 0.1), 0.4  # The search is the laxer, so that rules can grow.
_DOUBTS = 1e-4, 0.01  # The chance that a label is wrong, so that none can pull without limit.
_LEAST_SIGNALS = 32  # Categories soon make many, so narrow tables share the code of wider ones.


class Classification(Tabular):
    kind, data_kind = "classify", DataKind(has_labels=True)

    @classmethod
    def pose(cls, data: Dataset, options: SearchOptions) -> Self:
        require_own_loss_is_unset(options, "A classifier")
        table, observations = mixed(data.recordings, options.seed)
        task, linear, seeds = cls.pose_table(table, data, options, _OPERATORS, _LEAST_SIGNALS)
        # A term is two nodes, and describing it takes a signal and a gain of the data's precision.
        nats = (math.log(len(data.signals)) + math.log(observations) / 2) / 2
        penalty = _within(2 * nats / observations, *_PENALTIES) / len(data.results)
        niches = [
            Niche(seeds, ("/", "tanh", "min", "max", "abs")),
            Niche(linear, ("/", "tanh")),
            Niche(linear[-4:], ("/", "tanh", "min", "max")),
            Niche(seeds),
        ]
        return dataclasses.replace(
            task, objective=_log_loss(observations), niches=niches,
            parsimony=_SEARCH_SHARE * penalty, final_parsimony=penalty,
        )  # fmt: skip

    @classmethod
    def pose_tuning(cls, model: Model, data: Dataset, options: SearchOptions) -> Self:
        require_own_loss_is_unset(options, "This model")
        task = super().pose_tuning(model, data, options)
        return dataclasses.replace(task, objective=_log_loss(total_samples(task.training)))


def _log_loss(observations: int) -> Objective:
    doubt = _within(1 / observations, *_DOUBTS)
    # Under that floor a formula is surely right on every row, and only its size matters.
    return Objective("log loss", "doubting", doubt, 0.3 * doubt)


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


TASK = Classification

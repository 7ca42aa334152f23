"""A formula for an amount in a table."""

import dataclasses
from typing import Self

from gpsajax.signals.dataset import DataKind, Dataset
from gpsajax.signals.mixing import mixed
from gpsajax.tasks.limits import SizePenalty, usable
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.seeds.powers import power_laws
from gpsajax.tasks.tabular import Tabular
from gpsajax.tasks.task import Niche

_OPERATORS = ("+", "*", "/", "tanh", "abs", "square", "min", "max",
              "sin", "cos", "exp", "log", "sqrt")  # fmt: skip
_PENALTY = SizePenalty(6, (0.003, 0.04), (0.005, 0.1))
# Curves of one family stand in for those of another and crowd them out, so each niche lacks some.
_WAVES, _CORNERS = ("sin", "cos"), ("min", "max", "abs")


class Regression(Tabular):
    kind, data_kind = "regress", DataKind()

    @classmethod
    def pose(cls, data: Dataset, options: SearchOptions) -> Self:
        table, observations = mixed(data.recordings, options.seed)
        task, linear, seeds = cls.pose_table(table, data, options, _OPERATORS)
        laws = usable(power_laws(task.pieces[0]), task.vocabulary, task.max_nodes)
        niches = [
            Niche(seeds, (*_WAVES, *_CORNERS), sure_seeds=laws),
            Niche(seeds, ("tanh", *_CORNERS), sure_seeds=laws),
            Niche(linear[-4:], ("tanh", *_CORNERS)),
            Niche(linear, _WAVES),
        ]
        return dataclasses.replace(task, niches=niches, **_PENALTY.at(observations))


TASK = Regression

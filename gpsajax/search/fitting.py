"""From a dataset to a model: the one way in for the commands and the estimators."""

import dataclasses
from typing import Any

import numpy as np

from gpsajax.errors import DataError
from gpsajax.model.model import Model
from gpsajax.runtime import hosts
from gpsajax.search.budget import Budget
from gpsajax.search.checkpoint import open_checkpoint
from gpsajax.search.progress import Listener
from gpsajax.search.supervisor import search
from gpsajax.signals.dataset import Dataset, Part
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.task import Task


def search_options(**given: Any) -> SearchOptions:
    """With no seed, that of the checkpoint if there is one, or else the first process's new one."""
    options = SearchOptions(**given)
    saved = open_checkpoint(options.checkpoint) if options.checkpoint else None
    if given.get("seed") is None:
        options.seed = saved.seed if saved else int(hosts.from_all(np.array([options.seed]))[0])
    return options


def require_same_columns(model: Model | None, kind: str, data: Dataset | Part) -> None:
    """Refuse to go on from a model of something else."""
    if model and model.task != kind:
        raise DataError(f"The model came from `{model.task}`, so `{kind}` cannot go on from it.")
    columns = list(data.inputs), list(data.targets if isinstance(data, Part) else data.outputs)
    if model and (list(model.inputs), list(model.outputs)) != columns:
        raise DataError(
            f"The model has the columns {list(model.inputs)} and {list(model.outputs)}, but the "
            f"data has {columns[0]} and {columns[1]}. Give the same columns, or start afresh."
        )


def solve(task: Task, data: Dataset, budget: Budget, listener: Listener) -> Model:
    """Search, and give the model what the dataset knows of its columns."""
    return dataclasses.replace(
        search(task, budget, listener),
        task=task.kind,
        inputs=data.inputs,
        outputs=data.outputs,
        indicators=data.indicators,
        classes=data.classes,
        sample_time=data.sample_time,
    )

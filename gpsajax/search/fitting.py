"""From a dataset to a model: the one way in for the commands and the estimators."""

import dataclasses

from gpsajax.errors import DataError
from gpsajax.model.model import Model, Task
from gpsajax.search.budget import Budget
from gpsajax.search.equalisation import equalisation_problem
from gpsajax.search.identification import identification_problem
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Listener, Problem
from gpsajax.search.supervisor import search
from gpsajax.search.table_problems import classification_problem, regression_problem
from gpsajax.signals.dataset import Dataset, Part

DEFAULT_SECONDS = {"identify": 60.0, "regress": 60.0, "classify": 60.0, "equalise": 30.0}

_POSERS = {
    "identify": identification_problem,
    "regress": regression_problem,
    "classify": classification_problem,
    "equalise": equalisation_problem,
}


def pose(task: Task, data: Dataset, options: SearchOptions) -> Problem:
    """The problem, in which a classifier is a regression of its classes' log-odds."""
    if earlier := options.earlier:
        require_same_columns(earlier, task, data)
    return _POSERS[task](data.recordings, data.signals, data.results, options, data.validation)


def require_same_columns(model: Model, task: Task, data: Dataset | Part) -> None:
    """Refuse to go on from a model of something else."""
    if model.task != task:
        raise DataError(f"The model came from `{model.task}`, so `{task}` cannot go on from it.")
    inputs, outputs = (
        list(data.inputs),
        list(data.targets if isinstance(data, Part) else data.outputs),
    )
    if (list(model.inputs), list(model.outputs)) != (inputs, outputs):
        raise DataError(
            f"The model has the columns {list(model.inputs)} and {list(model.outputs)}, but the "
            f"data has {inputs} and {outputs}. Give the same columns, or "
            "start afresh."
        )


def solve(task: Task, data: Dataset, problem: Problem, budget: Budget, listener: Listener) -> Model:
    """Search, and give the model what the dataset knows of its columns."""
    return dataclasses.replace(
        search(problem, budget, listener),
        task=task,
        inputs=data.inputs,
        outputs=data.outputs,
        indicators=data.indicators,
        classes=data.classes,
        sample_time=data.sample_time,
    )

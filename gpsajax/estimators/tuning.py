"""Tune a given formula's gains on arrays or data frames."""

from typing import Any

from gpsajax.estimators.arrays import parts_of
from gpsajax.model.model import Model
from gpsajax.model.typed import typed_model
from gpsajax.search import tuning
from gpsajax.search.budget import Budget
from gpsajax.signals.dataset import make_dataset
from gpsajax.tasks import task_named
from gpsajax.tasks.options import SearchOptions


def tune(
    model: Model | str,
    inputs: Any,
    targets: Any,
    sample_weight: Any = None,
    *,
    max_seconds: float | None = None,
    random_state: int = 0,
    loss: Any = "squared",
    huber_delta: float | None = None,
    horizon: int | None = None,
    backend: str = "auto",
) -> Model:
    """A model, or a formula's text, with its gains fitted and its structure unchanged.

    In a text, inputs with no names are u, or u0, u1 and so on, and targets likewise y.
    """
    options = SearchOptions(
        seconds=max_seconds, seed=random_state, loss=loss, huber_delta=huber_delta,
        horizon=horizon, backend=backend,
    )  # fmt: skip
    if isinstance(model, str):
        first = parts_of(inputs, targets, None, "u")[0]
        model = typed_model(model, list(first.inputs), list(first.targets), keeps_unused=True)
    parts = parts_of(inputs, targets, sample_weight, "u" if model.has_time else "x", model)
    data = make_dataset(task_named(model.task).data_kind, parts, like=model)
    return tuning.tuned(model, data, Budget(options, tuning.DEFAULT_SECONDS))

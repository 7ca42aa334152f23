"""What the four estimators share."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model
from gpsajax.runtime import hosts
from gpsajax.search import fitting
from gpsajax.search.budget import Budget
from gpsajax.search.progress import Report, progress
from gpsajax.signals.dataset import Part, make_dataset
from gpsajax.tasks.options import CommonOptions, SearchOptions, operator_names, settings
from gpsajax.tasks.task import Task


@dataclass(**settings)
class Searcher(CommonOptions, BaseEstimator):
    """The settings of every search. Most are the command line's options; None is the default.

    `operators` may hold JAX functions beside names. `start` is a formula, or several. With
    `warm_start`, `fit` goes on from the last fit's front, for another whole budget. `callback`
    gets each generation's `Report`, in the search's thread, and ends the search by returning True.
    """

    max_seconds: float | None = None
    random_state: Any = None
    warm_start: bool = False
    callback: Callable[[Report], Any] | None = None
    log: str | PathLike[str] | None = None
    verbose: bool = False

    _task: ClassVar[type[Task]]

    def pick(self, nodes: int) -> Self:
        """Use the entry of `model_.front` that has this size from now on."""
        check_is_fitted(self)
        self.model_: Model = self.model_.pick(nodes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        operator_names(
            self.operators
        )  # In a new process, the user's operators are not yet defined.

    @property
    def _earlier(self) -> Model | None:
        return getattr(self, "model_", None) if self.warm_start else None

    def _search(
        self, parts: list[Part], validation: list[Part], sample_time: float | None = None
    ) -> None:
        earlier, options = self._earlier, self._options()
        budget = Budget(options, self._task.default_seconds)
        fitting.require_same_columns(earlier, self._task.kind, parts[0])
        kind = self._task.data_kind
        data = make_dataset(kind, parts, validation, sample_time=sample_time, like=earlier)
        task = self._task.pose(data, options)
        with ExitStack() as stack:
            log = Path(self.log) if self.log and hosts.is_first() else None
            show = stack.enter_context(
                progress(log, options, is_shown=self.verbose and hosts.is_first())
            )

            def listen(report: Report) -> Any:
                show(report)
                try:
                    return self.callback and self.callback(report)
                except KeyboardInterrupt:
                    return budget.interrupted.set()

            self.model_ = fitting.solve(task, data, budget, listen)
        if (search := self.model_.provenance) and search.backend == "none":
            message = (
                f"Stopped by {search.stopped_by} before the first generation. Allow more time."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _options(self) -> SearchOptions:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        elif isinstance(seed, np.random.Generator):
            seed = seed.integers(2**31)
        elif seed is not None and not isinstance(seed, Integral):
            raise OptionError(f"random_state must be a whole number or a generator, not {seed!r}.")
        given = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata}
        return fitting.search_options(
            seconds=self.max_seconds, seed=seed, earlier=self._earlier, **given
        )


def pair_in(validation: Any) -> tuple[Any, ...]:
    """Inputs, targets and weights, from a tuple of the first two or of all three."""
    if not isinstance(validation, tuple) or len(validation) not in (2, 3):
        raise DataError("Give the validation data as a tuple: (inputs, targets).")
    return (*validation, None)[:3]

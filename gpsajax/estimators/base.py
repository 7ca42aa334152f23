"""What the four estimators share."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from gpsajax.errors import DataError, OptionError
from gpsajax.model.model import Model, Task
from gpsajax.search import fitting, hosts
from gpsajax.search.budget import Budget
from gpsajax.search.options import SearchOptions, operator_names
from gpsajax.search.problem import Report
from gpsajax.search.progress import progress
from gpsajax.signals.dataset import Part, make_dataset
from gpsajax.trees.own_operators import define_operator

# scikit-learn reads the parameters from `__init__`, and has a `__repr__` of its own.
settings: Any = {"repr": False, "eq": False, "kw_only": True}


@dataclass(**settings)
class Searcher(BaseEstimator):
    """The settings of every search. Most are the command line's options; None is the default.

    `operators` may hold JAX functions beside names. `start` is a formula, or several. With
    `warm_start`, `fit` goes on from the last fit's front, for another whole budget. `callback`
    gets each generation's `Report`, in the search's thread, and ends the search by returning True.
    """

    max_seconds: float | None = None
    generations: int | None = None
    evaluations: float | None = None
    random_state: Any = None
    max_nodes: int | None = None
    population: int | None = None
    islands: int | None = None
    scheme: str | None = None
    temperature: float | None = None
    operators: str | Sequence[str | Callable[..., Any]] | None = None
    start: str | Sequence[str] | None = None
    backend: str = "auto"
    warm_start: bool = False
    checkpoint: str | PathLike[str] | None = None
    callback: Callable[[Report], Any] | None = None
    log: str | PathLike[str] | None = None
    verbose: bool = False

    _task: ClassVar[Task]

    def pick(self, nodes: int) -> Self:
        """Use the entry of `model_.front` that has this size from now on."""
        check_is_fitted(self)
        self.model_: Model = self.model_.pick(nodes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._operator_names()  # In a new process, the user's operators are not yet defined.

    @property
    def _earlier(self) -> Model | None:
        return getattr(self, "model_", None) if self.warm_start else None

    def _search(
        self,
        parts: list[Part],
        validation: list[Part],
        sample_time: float | None = None,
        **own: Any,
    ) -> None:
        task, earlier = self._task, self._earlier
        options = self._options(earlier=earlier, **own)
        budget = Budget(options, fitting.DEFAULT_SECONDS[task])
        if earlier:
            fitting.require_same_columns(earlier, task, parts[0])
        data = make_dataset(task, parts, validation, sample_time=sample_time, like=earlier)
        problem = fitting.pose(task, data, options)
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

            self.model_ = fitting.solve(task, data, problem, budget, listen)
        if (search := self.model_.provenance) and search.backend == "none":
            message = (
                f"Stopped by {search.stopped_by} before the first generation. Allow more time."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _options(self, **own: Any) -> SearchOptions:
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        elif isinstance(seed, np.random.Generator):
            seed = seed.integers(2**31)
        elif seed is not None and not isinstance(seed, Integral):
            raise OptionError(f"random_state must be a whole number or a generator, not {seed!r}.")
        starts = [self.start] if isinstance(self.start, str | Model) else self.start or ()
        return SearchOptions.of(
            seed,
            Path(self.checkpoint) if self.checkpoint else None,
            seconds=self.max_seconds,
            generations=self.generations,
            evaluations=self.evaluations,
            max_nodes=self.max_nodes,
            population=self.population,
            islands=self.islands,
            scheme=self.scheme,
            temperature=self.temperature,
            operators=self._operator_names(),
            start=tuple(map(str, starts)),
            backend=self.backend,
            **own,
        )

    def _operator_names(self) -> tuple[str, ...] | None:
        if self.operators is None or isinstance(self.operators, str):
            return operator_names(self.operators)
        return tuple(
            define_operator(each).__name__ if callable(each) else each for each in self.operators
        )


def pair_in(validation: Any) -> tuple[Any, ...]:
    """Inputs, targets and weights, from a tuple of the first two or of all three."""
    if not isinstance(validation, tuple) or len(validation) not in (2, 3):
        raise DataError("Give the validation data as a tuple: (inputs, targets).")
    return (*validation, None)[:3]

"""The estimators for signals in time. Each takes one recording, or a list of them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpsajax.errors import DataError, OptionError
from gpsajax.estimators.arrays import parts_of, recordings_in, shaped_like
from gpsajax.estimators.base import Searcher, pair_in
from gpsajax.model.stream import Stream
from gpsajax.signals.columns import as_numbers, is_several, names_of
from gpsajax.tasks.equalise import Equalisation
from gpsajax.tasks.identify import Identification
from gpsajax.tasks.options import DelayOption, HorizonOption, LagOptions, LossOptions, settings
from gpsajax.trees.formula import MAX_LAG


@dataclass(**settings)
class _Dynamic(LagOptions, Searcher):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def step(self, X: Any = None, y: Any = None) -> np.ndarray:
        """The outputs for the next sample or samples of a stream, whose state is kept.

        A dynamic model's first rows, as many as `y` has, are a warm-up. An equaliser's decisions
        come `model_.delay` samples late.
        """
        check_is_fitted(self)
        if self._stream is None or self._stream.model is not self.model_:
            self.reset()
        assert self._stream
        return shaped_like(self._example, self._stream.step(self._inputs(X), self._outputs(y)))

    def reset(self, y_past: Any = None, u_past: Any = None) -> Self:
        """Start the stream of `step` anew: at rest, or after these outputs and inputs."""
        check_is_fitted(self)
        self._stream: Stream | None = self.model_.stream(
            self._outputs(y_past), self._inputs(u_past)
        )
        return self

    def _fit(
        self, X: Any, y: Any, weights: Any, validation: Any, step: float | None = None
    ) -> None:
        if y is None:
            raise DataError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "For a series with no input, call fit(None, y)."
            )
        parts = parts_of(X, y, weights, "u", self._earlier)
        checks = []
        if validation is not None:
            x, targets, shares = pair_in(validation)
            checks = parts_of(x, targets, shares, "u", parts[0])
        self._search(parts, checks, step)
        targets, inputs = recordings_in(y, X)[0]
        self._example, self._stream = np.asarray(targets)[:0].copy(), None
        self._has_names = inputs is not None and bool(names_of(inputs)), bool(names_of(targets))
        self._end = as_numbers({k: c[-MAX_LAG:] for k, c in parts[-1].targets.items()})
        self.n_features_in_ = 0 if inputs is None else _width(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if self._has_names[0]:
            self.feature_names_in_ = np.array(names_of(inputs), object)

    def _inputs(self, values: Any) -> Any:
        is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
        if is_matrix and values.shape[1] not in (self.n_features_in_, len(self.model_.inputs)):
            raise DataError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return _as_fitted(values, has_names=self._has_names[0])

    def _outputs(self, values: Any) -> Any:
        return _as_fitted(values, has_names=self._has_names[1])

    def _figures(self, X: Any, y: Any, **options: Any) -> dict[str, Any]:
        check_is_fitted(self)
        return self.model_.score(self._inputs(X), self._outputs(y), **options)


def _width(values: Any) -> int:
    return len(names_of(values) or np.atleast_2d(np.asarray(values).T))


def _as_fitted(values: Any, *, has_names: bool) -> Any:
    """If the columns had no names in training, those of a data frame mean nothing now."""
    if is_several(values):
        return [_as_fitted(each, has_names=has_names) for each in values]
    return np.asarray(values) if hasattr(values, "columns") and not has_names else values


@dataclass(**settings)
class SystemIdentifier(MultiOutputMixin, RegressorMixin, HorizonOption, LossOptions, _Dynamic):
    """Finds a dynamic model from inputs and outputs, real or complex.

    With a `horizon`, it fits runs of so many steps and not the whole free run. `loss` is
    "squared", "absolute", "huber", or a JAX function of a prediction and a target. After `fit`,
    `model_` is the `Model`.
    """

    sample_time: float | None = None

    _task = Identification

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """`X` is None for a series with no input. `validation` is a tuple (X, y)."""
        self._fit(X, y, sample_weight, validation, self.sample_time)
        return self

    def predict(
        self,
        X: Any = None,
        y_initial: Any = None,
        *,
        y_past: Any = None,
        u_past: Any = None,
        y: Any = None,
        horizon: int | None = None,
        steps: int | None = None,
    ) -> Any:
        """One output for each row of `X`, in a free run that by default starts at rest.

        `y_initial` holds the measured outputs of the first rows, which are copied. `y_past` and
        `u_past` instead end just before the first row. With a `horizon` K and all the measured
        `y`, it predicts K steps ahead. A model with no input takes a number of `steps`, which
        by default follow the training series.
        """
        check_is_fitted(self)
        has_past = y_past is not None or u_past is not None
        if (horizon is None) != (y is None) or (has_past and (horizon or y_initial is not None)):
            raise OptionError("Give y_initial, or y_past, or a horizon and the measured y.")
        model = self.model_
        if not model.inputs:
            X = steps if X is None else X
            if X is None and y is None:
                raise OptionError("This model has no input, so give the number of steps.")
            if not has_past and y_initial is None and y is None:
                y_past, has_past = self._end, True
        elif X is None or steps is not None or isinstance(X, Integral):
            raise DataError(f"This model needs rows of its inputs, {list(model.inputs)}.")

        def predicted(x: Any, first: Any, measured: Any, *past: Any) -> np.ndarray:
            if has_past:
                return model.stream(*past).step(x)
            warmup = None if first is None else len(first)
            known = first if measured is None else measured
            return model.predict(x, known, warmup=warmup, horizon=horizon)

        sides = self._inputs(X), *map(self._outputs, (y_initial, y, y_past)), self._inputs(u_past)
        results = [shaped_like(self._example, predicted(*each)) for each in recordings_in(*sides)]
        return results if is_several(X) else results[0]

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        warmup: int | None = None,
        horizon: int | None = None,
    ) -> float:
        """R² of the free run after the warm-up, or of the predictions `horizon` steps ahead."""
        return self._figures(X, y, weights=sample_weight, warmup=warmup, horizon=horizon)["r2"]


@dataclass(**settings)
class Equaliser(DelayOption, _Dynamic):
    """Finds an equaliser from what was received and the symbols that were sent.

    PAM symbols are one column, and QAM symbols complex or two columns. After `fit`, `model_` is
    the `Model`, and `delay_` its decision delay.
    """

    _task = Equalisation

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """`validation`, a tuple (X, y), chooses among the front and never fits gains."""
        self._fit(X, y, sample_weight, validation)
        self.delay_ = self.model_.delay
        return self

    def predict(self, X: Any) -> Any:
        """The decisions, in the rows of their symbols."""
        check_is_fitted(self)
        results = [
            shaped_like(self._example, self.model_.predict(x))
            for (x,) in recordings_in(self._inputs(X))
        ]
        return results if is_several(X) else results[0]

    def score(self, X: Any, y: Any) -> float:
        """The share of the symbols that are decided rightly, after the warm-up."""
        return 1 - self._figures(X, y)["ser"]

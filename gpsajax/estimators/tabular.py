"""The estimators for tables with no time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from gpsajax.estimators.arrays import recordings_in, shaped_like
from gpsajax.estimators.base import Searcher, pair_in
from gpsajax.signals.columns import Columns, columns_of, holds_text, names_of
from gpsajax.signals.dataset import Part, class_places
from gpsajax.tasks.classify import Classification
from gpsajax.tasks.options import LossOptions, settings
from gpsajax.tasks.regress import Regression


@dataclass(**settings)
class _Tabular(Searcher):
    def _fit(self, X: Any, y: Any, weights: Any, validation: Any) -> None:
        is_first = self._earlier is None
        parts: list[Part] = []
        for x, targets, shares in recordings_in(X, y, weights, has_time=False):
            inputs = self._columns(x, targets, reset=is_first and not parts)
            parts.append(Part(inputs, self._targets(targets, inputs), shares))
        checks = []
        if validation is not None:
            x, targets, shares = pair_in(validation)
            columns = self._targets(targets, {}).values()
            checks = [
                Part(self._columns(x), dict(zip(parts[0].targets, columns, strict=True)), shares)
            ]
        self._search(parts, checks)

    def _columns(self, X: Any, y: Any = "no_validation", *, reset: bool = False) -> Columns:
        """Checked as scikit-learn does, but text is allowed, and named columns in any order."""
        names = None if reset else getattr(self, "feature_names_in_", None)
        if names is not None and hasattr(X, "columns") and set(names) == set(X.columns):
            X = X[list(names)]
        values = np.asarray(X, object) if isinstance(X, list | tuple) else X
        if hasattr(X, "columns") and names_of(X):
            columns = list(columns_of(X, "x").values())
        else:
            columns = list(np.atleast_2d(np.asarray(values)).T)
        if not any(map(holds_text, columns)):
            columns = list(check_array(X, dtype=float, ensure_all_finite=False, estimator=self).T)
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        numbered = [f"x{k}" for k in range(len(columns))]
        return dict(zip(getattr(self, "feature_names_in_", numbered), columns, strict=True))

    def _targets(self, y: Any, inputs: Columns) -> Columns:
        raise NotImplementedError

    def _named(self, y: Any, values: np.ndarray, inputs: Columns) -> Columns:
        own = getattr(y, "name", None)
        stem = own if isinstance(own, str) else "target" if {"y", "y0"} & set(inputs) else "y"
        columns = columns_of(values, stem)
        names = names_of(y) if hasattr(y, "columns") else None
        return dict(zip(names or columns, columns.values(), strict=True))

    def _inputs(self, X: Any) -> Columns:
        check_is_fitted(self)
        return self._columns(X)


@dataclass(**settings)
class SymbolicRegressor(MultiOutputMixin, RegressorMixin, LossOptions, _Tabular):
    """Finds a formula for one target or several. Text columns are categories.

    `loss` is "squared", "absolute", "huber", or a JAX function of a prediction and a target.
    After `fit`, `model_` is the `Model`.
    """

    _task = Regression

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """`validation`, a tuple (X, y), chooses among the front and never fits gains."""
        self._fit(X, y, sample_weight, validation)
        self._example = np.asarray(recordings_in(X, y, has_time=False)[0][1])[:0].astype(float)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """In the shape that the targets had."""
        inputs = self._inputs(X)
        return shaped_like(self._example, self.model_.predict(inputs))

    def _targets(self, y: Any, inputs: Columns) -> Columns:
        values = check_array(
            y, dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y"
        )
        return self._named(y, values, inputs)


@dataclass(**settings)
class SymbolicClassifier(ClassifierMixin, _Tabular):
    """Finds a formula for the log-odds of each class.

    Text columns are categories. A column of a few whole numbers is offered both as categories and
    as an amount. After `fit`, `model_` is the `Model`.
    """

    _task = Classification

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """`validation`, a tuple (X, y), chooses among the front and never fits gains."""
        is_first = self._earlier is None
        self._fit(X, y, sample_weight, validation)
        if is_first:
            labels = [np.asarray(part[1]).ravel() for part in recordings_in(X, y, has_time=False)]
            self.classes_ = np.unique(np.concatenate(labels))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label for each row."""
        inputs = self._inputs(X)
        return self.classes_[
            class_places("", self.model_.predict(inputs)[:, 0], self.model_.classes)
        ]

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[rows, classes]`, in the order of `classes_`."""
        inputs = self._inputs(X)
        return self.model_.probabilities(inputs)

    def _targets(self, y: Any, inputs: Columns) -> Columns:
        labels = column_or_1d(y, warn=True)
        if labels.dtype.kind == "f":
            check_array(labels, ensure_2d=False, input_name="y")
        check_classification_targets(labels)
        return self._named(y, labels, inputs)

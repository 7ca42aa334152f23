"""The data of one fit, checked and turned into numbers, from wherever it came."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpsajax.errors import DataError, OptionError
from gpsajax.signals import categories
from gpsajax.signals.columns import (
    Columns,
    Indicator,
    as_numbers,
    as_text,
    as_weights,
    holds_text,
    label_text,
)
from gpsajax.signals.recordings import Recording

MAX_CLASSES = 32
_LEAST_SPREAD = 1e-13

Label = bool | int | float | str


class DataKind(NamedTuple):
    """How a task reads its columns. By default, rows stand alone and targets are amounts."""

    has_time: bool = False
    has_labels: bool = False
    has_symbols: bool = False


class Part(NamedTuple):
    """One recording, or some rows of a table."""

    inputs: Columns
    targets: Columns
    weights: Any = None


@dataclass(frozen=True)
class Dataset:
    """The recordings' inputs are signals (see `categories`). A class is a target of 1 or -1."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    recordings: list[Recording]
    validation: Sequence[Recording] = ()
    indicators: tuple[Indicator, ...] = ()
    classes: tuple[Label, ...] = ()
    sample_time: float | None = None

    @property
    def signals(self) -> list[str]:
        """The names of the recordings' input columns."""
        return categories.signal_names(self.inputs, self.indicators)

    @property
    def results(self) -> list[str]:
        """The names of their target columns."""
        return result_names(self.outputs, self.classes)


def result_names(outputs: Sequence[str], classes: Sequence[Label]) -> list[str]:
    """What a formula's trees give: the outputs, or the log-odds of each class.

    Of two classes, the first needs no tree.
    """
    if not classes:
        return list(outputs)
    return [f"{outputs[0]}={label_text(label)}" for label in classes[len(classes) == 2 :]]


def make_dataset(
    kind: DataKind,
    parts: Sequence[Part],
    validation: Sequence[Part] = (),
    *,
    sample_time: float | None = None,
    like: Any = None,
) -> Dataset:
    """The categories and the classes are those in `parts`, or those of the model `like`."""
    if sample_time is not None and not 0 < sample_time < np.inf:
        raise OptionError(f"The sample time must be a number above 0, not {sample_time}.")
    inputs, outputs = tuple(parts[0].inputs), tuple(parts[0].targets)
    if both := set(inputs) & set(outputs):
        raise DataError(f"{both.pop()!r} is both an input and a target. Give it as only one.")
    parts = [_with_checked_weights(part) for part in parts]
    if not any(part.weights is None or part.weights.any() for part in parts):
        raise DataError("The weights are all zero. Give at least one row a weight above 0.")
    indicators, classes = (like.indicators, like.classes) if like else ((), ())
    if not kind.has_time and not like:
        counted = [_counted_rows(part) for part in parts]
        indicators = categories.find_indicators(
            _joined([part.inputs for part in counted]), in_numbers=kind.has_labels
        )
        if kind.has_labels:
            classes = _classes(_joined([part.targets for part in parts]))

    def recording(part: Part) -> Recording:
        targets = _sides(part.targets, classes) if classes else as_numbers(part.targets)
        signals = categories.signals_of(part.inputs, indicators, len(targets))
        return Recording(signals, targets, part.weights)

    recordings = list(map(recording, parts))
    _warn_of_lost_digits(outputs, recordings)
    checks = [recording(_with_checked_weights(part)) for part in validation]
    return Dataset(inputs, outputs, recordings, checks, indicators, classes, sample_time)


def class_places(name: str, labels: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
    """Each label's place among the classes, or -1."""
    places: dict[Any, int] = {label: place for place, label in enumerate(classes)}
    places |= {label_text(label): place for place, label in enumerate(classes)}
    cells = as_text(name, labels) if isinstance(classes[0], str) else labels.tolist()
    return np.array([places.get(cell, -1) for cell in cells])


def _warn_of_lost_digits(outputs: Sequence[str], recordings: Sequence[Recording]) -> None:
    for column, name in enumerate(outputs):
        low = min(recording.targets[:, column].min() for recording in recordings)
        high = max(recording.targets[:, column].max() for recording in recordings)
        if 0 < high / 2 - low / 2 < _LEAST_SPREAD * abs(high):
            warnings.warn(
                f"{name!r} varies only in the last few digits that float64 holds, so its fit will "
                f"be coarse. Subtract its offset, {low:.15g}, where the data is made.",
                stacklevel=2,
            )


def _with_checked_weights(part: Part) -> Part:
    lengths = {len(column) for side in part[:2] for column in side.values()}
    if len(lengths) > 1 or 0 in lengths or not part.targets:
        raise DataError(
            f"Inputs and targets must have the same rows, and at least 1, not {sorted(lengths)}."
        )
    if part.weights is None:
        return part
    return part._replace(weights=as_weights(part.weights, lengths.pop()))


def _counted_rows(part: Part) -> Part:
    if part.weights is None:
        return part
    return Part({name: column[part.weights > 0] for name, column in part.inputs.items()}, {})


def _joined(groups: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def _classes(targets: Columns) -> tuple[Label, ...]:
    if len(targets) > 1:
        raise DataError("A classifier has one target: the column of labels.")
    ((name, labels),) = targets.items()
    if holds_text(labels):
        classes: list[Any] = sorted(set(as_text(name, labels)))
    else:
        numbers = as_numbers(targets)
        is_whole = labels.dtype.kind == "f" and not (numbers % 1).any()
        classes = [int(c) if is_whole else c for c in np.unique(labels).tolist()]
    if len(classes) < 2:
        raise DataError(f"{name!r} has only one class, {classes[0]!r}. Give rows of another too.")
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"{name!r} has {len(classes)} different values, and the limit for classes is "
            f"{MAX_CLASSES}. If it is an amount, use regression."
        )
    return tuple(classes)


def _sides(targets: Columns, classes: Sequence[Label]) -> np.ndarray:
    ((name, labels),) = targets.items()
    places = class_places(name, labels, classes)
    if (places < 0).any():
        raise DataError(
            f"Column {name!r}, row {places.argmin() + 1} is none of the classes {list(classes)}."
        )
    return np.where(places[:, None] == np.arange(len(classes) == 2, len(classes)), 1.0, -1.0)

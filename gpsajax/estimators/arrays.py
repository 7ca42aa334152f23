"""Arrays, data frames and lists of them as the parts of a dataset."""

from typing import Any

import numpy as np

from gpsajax.errors import DataError
from gpsajax.model.model import Model
from gpsajax.signals.columns import columns_of, is_several, matched
from gpsajax.signals.dataset import Part


def recordings_in(*sides: Any, has_time: bool = True) -> list[tuple[Any, ...]]:
    """Pair up lists of recordings. The first side that is not None says whether there are lists."""
    first = next((side for side in sides if side is not None), None)
    if not is_several(first, has_time=has_time):
        return [sides]
    assert first is not None
    lists = [[None] * len(first) if side is None else side for side in sides]
    if any(not isinstance(side, list | tuple) or len(side) != len(first) for side in lists):
        raise DataError(f"There are {len(first)} recordings, so give each argument as such a list.")
    return list(zip(*lists, strict=True))


def parts_of(
    inputs: Any, targets: Any, weights: Any, stem: str, like: Model | Part | None = None
) -> list[Part]:
    """The columns have the names that they have in `like`, or else those of the first recording.

    Inputs with no names are called after `stem`, and targets after y.
    """
    parts = []
    for y, x, w in recordings_in(targets, inputs, weights, has_time=stem == "u"):
        if like is None:
            columns = {} if x is None else columns_of(x, stem)
            like = Part(columns, columns_of(y, "target" if {"y", "y0"} & set(columns) else "y"))
        names = (like.inputs, like.outputs) if isinstance(like, Model) else like[:2]
        if x is None and names[0]:
            raise DataError(f"The inputs are missing. They need the columns {list(names[0])}.")
        columns = {} if x is None else matched(x, list(names[0]), "inputs")
        parts.append(Part(columns, matched(y, list(names[1]), "targets"), w))
    return parts


def shaped_like(example: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """`[rows, outputs]` in the form that the targets had: flat or not, and complex or not."""
    if np.iscomplexobj(example):
        outputs = outputs[:, ::2] + 1j * outputs[:, 1::2]
    return outputs[:, 0] if example.ndim == 1 else outputs

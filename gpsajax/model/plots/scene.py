"""What every plot is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpsajax.errors import OptionError
from gpsajax.model.description import Description
from gpsajax.model.scoring import compared

MOST_POINTS = 20_000  # More dots than this only hide each other.


@dataclass(frozen=True)
class Scene:
    """A model, and perhaps one recording or table."""

    model: Description
    inputs: Any
    measured: Any
    warmup: int | None
    horizon: int | None

    @property
    def first_row(self) -> int:
        """The first that is scored."""
        return self.model.warmup if self.warmup is None else self.warmup

    @cached_property
    def compared(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictions and the measurements of the scored rows."""
        self.require_data()
        return compared(self.model, self.inputs, self.measured, None, self.warmup, self.horizon)[:2]

    def require_data(self) -> None:
        """For a plot that needs it."""
        if self.measured is None or (self.inputs is None and self.model.inputs):
            raise OptionError("This plot needs data, with the model's inputs and outputs.")


def literal(text: object) -> str:
    """Matplotlib would read text between two dollars as maths, and hide a label's leading _."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")
    return " " * shown.startswith("_") + shown


def thinned(values: np.ndarray) -> np.ndarray:
    """An even sample of the rows."""
    return values[:: -(-len(values) // MOST_POINTS)]

"""The settings that every kind of search shares."""

import math
import secrets
from dataclasses import dataclass, field

from gpsajax.errors import OptionError
from gpsajax.evaluate import BACKENDS
from gpsajax.trees.formula import MAX_LAG, MAX_NODES
from gpsajax.trees.vocabulary import Vocabulary

SCHEMES = ("darwinian", "darwinian-ones", "lamarckian", "rgnl", "ngnl")

_RANGES = {
    "generations": (0, 2**31 - 1),
    "evaluations": (1, 2**64 - 1),
    "seed": (0, 2**32 - 1),
    "max_nodes": (1, MAX_NODES),
    "population": (2, 2**24),
    "lags": (0, MAX_LAG),
    "max_delay": (0, MAX_LAG // 2),
}


@dataclass(frozen=True)
class SearchOptions:
    """None leaves a setting to the task's recipe. The first budget reached ends the search."""

    seconds: float | None = None
    generations: int | None = None
    evaluations: int | None = None
    seed: int = field(default_factory=lambda: secrets.randbelow(2**31))
    max_nodes: int | None = None
    population: int | None = None
    scheme: str | None = None
    operators: tuple[str, ...] | None = None
    lags: int | None = None
    max_delay: int | None = None
    start: tuple[str, ...] = ()
    backend: str = "auto"

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                option = name.replace("_", "-")
                raise OptionError(f"--{option} must be from {least} to {most}, not {value}.")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise OptionError(f"--seconds must be a number above 0, not {self.seconds}.")
        for name, known in (("scheme", SCHEMES), ("backend", BACKENDS)):
            if (value := getattr(self, name)) is not None and value not in known:
                raise OptionError(f"There is no {name} {value!r}. Use one of: {', '.join(known)}.")
        if self.operators is not None:
            Vocabulary(self.operators)

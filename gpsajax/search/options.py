"""The settings that every kind of search shares."""

import math
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gpsajax.errors import OptionError
from gpsajax.evaluate import BACKENDS
from gpsajax.model.model import Model
from gpsajax.search import hosts
from gpsajax.trees.formula import MAX_LAG, MAX_NODES
from gpsajax.trees.vocabulary import Vocabulary

SCHEMES = ("darwinian", "darwinian-ones", "lamarckian", "rgnl", "ngnl")
LOSS_NAMES = ("squared", "absolute", "huber")

_RANGES = {
    "generations": (0, 2**31 - 1),
    "evaluations": (1, 10**19),
    "seed": (0, 2**32 - 1),
    "max_nodes": (1, MAX_NODES),
    "population": (2, 2**24),
    "islands": (1, 4096),
    "lags": (0, MAX_LAG),
    "max_delay": (0, MAX_LAG // 2),
    "horizon": (1, 10_000),
}


def _new_seed() -> int:
    return secrets.randbelow(2**31)


@dataclass(frozen=True)
class SearchOptions:
    """None leaves a setting to the task's recipe. The first budget reached ends the search."""

    seconds: float | None = None
    generations: int | None = None
    evaluations: int | None = None
    seed: int = field(default_factory=_new_seed)
    max_nodes: int | None = None
    population: int | None = None
    islands: int | None = None
    scheme: str | None = None
    operators: tuple[str, ...] | None = None
    lags: int | None = None
    max_delay: int | None = None
    start: tuple[str, ...] = ()
    backend: str = "auto"
    loss: str | Callable[[Any, Any], Any] = "squared"  # A function takes prediction and target.
    huber_delta: float | None = None
    temperature: float | None = None  # At which a scheme's annealing starts.
    feedback: bool = True
    horizon: int | None = None  # Fit so many steps ahead, and not the free run.
    checkpoint: Path | None = None
    earlier: Model | None = None  # A search to go on from.

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is None:
                continue
            if not (
                isinstance(value, Real) and least <= float(value) <= most and float(value) % 1 == 0
            ):
                raise OptionError(
                    f"{_flag(name)} must be a whole number from {least} to {most}, not {value!r}."
                )
            object.__setattr__(self, name, int(value))  # type: ignore[call-overload]
        for name in ("seconds", "huber_delta", "temperature"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise OptionError(f"{_flag(name)} must be a number above 0, not {value!r}.")
        for name, known in (("scheme", SCHEMES), ("backend", BACKENDS), ("loss", LOSS_NAMES)):
            value = getattr(self, name)
            is_own = name == "loss" and callable(value)
            if value not in known and not is_own and (value, name) != (None, "scheme"):
                raise OptionError(f"There is no {name} {value!r}. Use one of: {', '.join(known)}.")
        if self.huber_delta is not None and self.loss != "huber":
            raise OptionError("--huber-delta belongs to the Huber loss. Give --loss huber too.")
        if self.temperature is not None and not self.scheme:
            raise OptionError("Only the papers' schemes anneal. Give --temperature a --scheme too.")
        if self.operators is not None:
            Vocabulary(self.operators)

    @classmethod
    def of(
        cls, seed: int | None, checkpoint: Path | None = None, **settings: Any
    ) -> "SearchOptions":
        """With no seed, that of the checkpoint if there is one to resume, or else a new one."""
        from gpsajax.search.checkpoint import open_checkpoint

        saved = open_checkpoint(checkpoint) if checkpoint else None
        if seed is None and saved:
            seed = saved.seed
        if seed is None:
            seed = int(hosts.from_all(np.array([_new_seed()]))[0])
        return cls(seed=seed, checkpoint=checkpoint, **settings)


def operator_names(text: str | None) -> tuple[str, ...] | None:
    """From a list with commas or spaces."""
    return None if text is None else tuple(re.findall(r"[^\s,]+", text))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

"""The options of a search. The commands' flags and the estimators' parameters are made from these.

An estimator inherits the groups that it takes. This imports no NumPy, so `--help` is quick.
"""

import math
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpsajax.errors import OptionError
from gpsajax.evaluate import BACKENDS
from gpsajax.trees.formula import MAX_LAG, MAX_NODES
from gpsajax.trees.vocabulary import Vocabulary

if TYPE_CHECKING:
    from gpsajax.model.model import Model

SCHEMES = ("lamarckian", "darwinian", "darwinian-ones", "rgnl", "ngnl")
LOSS_NAMES = ("squared", "absolute", "huber")

# scikit-learn reads the parameters from `__init__`, and has a `__repr__` of its own.
settings: Any = {"repr": False, "eq": False, "kw_only": True}


def option(typed: Any, metavar: str, help: str, default: Any = None, **limits: Any) -> Any:
    """`typed` is the flag's type. It may have to be `whole=(least, most)`, or `among=names`."""
    return field(default=default, metadata={"flag": (typed, metavar, help), **limits})


@dataclass(**settings)
class CommonOptions:
    generations: int | None = option(int, "N", "Stop after so many.", whole=(0, 2**31 - 1))
    evaluations: float | None = option(
        float, "E", "Stop after so many node evaluations, such as 1e10.", whole=(1, 10**19)
    )
    max_nodes: int | None = option(int, "N", "The largest formula.", whole=(1, MAX_NODES))
    population: int | None = option(int, "N", "Individuals at a time.", whole=(2, 2**24))
    islands: int | None = option(
        int, "N", "Searches that trade their best. Default: what fills a device.", whole=(1, 4096)
    )
    scheme: str | None = option(str, "NAME", f"One of {', '.join(SCHEMES)}.", among=SCHEMES)
    temperature: float | None = option(
        float, "T", "Where a scheme's annealing starts. Default: 0.01."
    )
    operators: str | Sequence[str | Callable[..., Any]] | None = option(
        str, "LIST", "The functions to use, such as '+,*,tanh'."
    )
    start: str | Sequence[str] | None = option(
        list[str], "FORMULA", "A formula to start from, or a model file to go on from."
    )
    backend: str = option(str, "NAME", "auto, cuda, cpu or jax.", "auto", among=BACKENDS)
    checkpoint: str | PathLike[str] | None = option(
        Path, "DIR", "Save the search as it goes, or resume it."
    )


@dataclass(**settings)
class LossOptions:
    loss: str | Callable[[Any, Any], Any] = option(
        str, "NAME", "squared, absolute or huber.", "squared", among=LOSS_NAMES
    )
    huber_delta: float | None = option(
        float, "D", "Where that turns linear. Default: from the data."
    )


@dataclass(**settings)
class LagOptions:
    lags: int | None = option(int, "N", "The longest lag.", whole=(0, MAX_LAG))
    feedback: bool = option(bool, "", "Whether past outputs and filters may be used.", True)


@dataclass(**settings)
class HorizonOption:
    horizon: int | None = option(
        int, "K", "Fit runs of K steps. Default: the free run; 5 with no input.", whole=(1, 10_000)
    )


@dataclass(**settings)
class DelayOption:
    max_delay: int | None = option(int, "N", "The longest decision delay.", whole=(0, MAX_LAG // 2))


@dataclass(**settings)
class SearchOptions(DelayOption, HorizonOption, LagOptions, LossOptions, CommonOptions):
    """Checked. None leaves a setting to the task. The first limit reached ends the search."""

    seconds: float | None = option(float, "S", "Time for the whole command, compiling included.")
    seed: int = option(int, "N", "Default: drawn, and printed.", whole=(0, 2**32 - 1))
    earlier: "Model | None" = None  # A search to go on from.

    if TYPE_CHECKING:  # As they are after checking.
        evaluations: int | None = None
        operators: tuple[str, ...] | None = None
        start: tuple[str, ...] = ()
        checkpoint: Path | None = None

    def __post_init__(self) -> None:
        given: Any = self.start
        self.start = tuple(
            map(str, given if isinstance(given, list | tuple) else filter(None, [given]))
        )
        self.seed = secrets.randbelow(2**31) if self.seed is None else self.seed
        self.checkpoint = Path(self.checkpoint) if self.checkpoint else None
        self.operators = operator_names(self.operators)
        for each in fields(self):
            if each.metadata and (value := getattr(self, each.name)) is not each.default:
                setattr(self, each.name, _checked(each.name, value, **each.metadata))
        if self.huber_delta is not None and self.loss != "huber":
            raise OptionError("--huber-delta belongs to the Huber loss. Give --loss huber too.")
        if self.temperature is not None and not self.scheme:
            raise OptionError("Only the papers' schemes anneal. Give --temperature a --scheme too.")
        if self.operators is not None:
            Vocabulary(self.operators)


def operator_names(operators: Any) -> tuple[str, ...] | None:
    """From a text with commas or spaces, or from names and functions, which this defines."""
    from gpsajax.trees.own_operators import define_operator

    if isinstance(operators, str):
        return tuple(re.findall(r"[^\s,]+", operators))
    if operators is None:
        return None
    return tuple(define_operator(each).__name__ if callable(each) else each for each in operators)


def flag_of(name: str) -> str:
    """As typed on the command line."""
    return f"--{name.replace('_', '-')}"


def _checked(name: str, value: Any, flag: Any, whole: Any = None, among: Any = None) -> Any:
    number = float(value) if isinstance(value, Real) else math.nan
    if whole:
        if whole[0] <= number <= whole[1] and number % 1 == 0:
            return int(value)
        limits = "a whole number from {} to {}".format(*whole)
        raise OptionError(f"{flag_of(name)} must be {limits}, not {value!r}.")
    if flag[0] is float and not 0 < number < math.inf:
        raise OptionError(f"{flag_of(name)} must be a number above 0, not {value!r}.")
    if not among or (name == "loss" and callable(value)):
        return value
    if str(value).lower() not in among:
        raise OptionError(f"There is no {name} {value!r}. Use one of: {', '.join(among)}.")
    return str(value).lower()

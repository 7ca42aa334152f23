"""The options that the searching commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gpsajax.errors import OptionError

if TYPE_CHECKING:
    from gpsajax.search.options import SearchOptions


@dataclass(frozen=True)
class SearchFlags:
    """As typed."""

    target: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The column to predict; may be repeated. Default: the last."),
    ] = None
    input: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column to read; may be repeated. Default: all usable ones."),
    ] = None
    out: Annotated[Path | None, Option(metavar="FILE", help="Where the model goes.")] = None
    seconds: Annotated[
        float | None, Option(metavar="S", help="Time for the whole command, compiling included.")
    ] = None
    generations: Annotated[int | None, Option(metavar="N", help="Stop after so many.")] = None
    evaluations: Annotated[
        float | None, Option(metavar="E", help="Stop after so many node evaluations, such as 1e10.")
    ] = None
    seed: Annotated[int | None, Option(metavar="N", help="Default: drawn, and printed.")] = None
    max_nodes: Annotated[int | None, Option(metavar="N", help="The largest formula.")] = None
    population: Annotated[int | None, Option(metavar="N", help="Individuals at a time.")] = None
    scheme: Annotated[
        str | None,
        Option(metavar="NAME", help="lamarckian, darwinian, darwinian-ones, rgnl or ngnl."),
    ] = None
    operators: Annotated[
        str | None, Option(metavar="LIST", help="The functions to use, such as '+,*,tanh'.")
    ] = None
    lags: Annotated[int | None, Option(metavar="N", help="The longest lag.")] = None
    start: Annotated[
        list[str] | None,
        Option(metavar="FORMULA", help="A formula to start from; may be repeated."),
    ] = None
    validate: Annotated[
        Path | None, Option(metavar="FILE", help="Data on which to choose among the front.")
    ] = None
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Write one JSON line for each generation.")
    ] = None
    backend: Annotated[str, Option(metavar="NAME", help="auto, cuda, cpu or jax.")] = "auto"

    def options(self, **more: Any) -> "SearchOptions":
        """The checked settings of the search."""
        from gpsajax.search.options import SearchOptions

        if self.evaluations is not None and not abs(self.evaluations) < 2**64:
            raise OptionError(f"--evaluations must be a count below 2^64, not {self.evaluations}.")
        operators = (
            None if self.operators is None else tuple(re.findall(r"[^\s,]+", self.operators))
        )
        return SearchOptions(
            seconds=self.seconds,
            generations=self.generations,
            evaluations=None if self.evaluations is None else int(self.evaluations),
            max_nodes=self.max_nodes,
            population=self.population,
            scheme=self.scheme and self.scheme.lower(),
            operators=operators,
            lags=self.lags,
            start=tuple(self.start or ()),
            backend=self.backend,
            **({} if self.seed is None else {"seed": self.seed}),
            **more,
        )


def with_search_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `SearchFlags` in the place of the command's first parameter."""
    shared = inspect.signature(SearchFlags).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def expanded(**values: Any) -> None:
        command(SearchFlags(**{name: values.pop(name) for name in shared}), **values)

    expanded.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    expanded.__annotations__ = {p.name: p.annotation for p in (*own, *shared.values())}
    return expanded

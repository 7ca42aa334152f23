"""The flags that the searching commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gpsajax.tasks.options import SearchOptions, flag_of

_OPTIONS = {each.name: each for each in dataclasses.fields(SearchOptions) if each.metadata}
_NOT_SHARED = ("horizon", "max_delay", "feedback")


@dataclasses.dataclass(frozen=True)
class SearchFlags:
    """As typed. `options` holds those of `SearchOptions` that were given."""

    options: dict[str, Any]
    target: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The column to predict; may be repeated. Default: the last."),
    ] = None
    input: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column to read; may be repeated. Default: all usable ones."),
    ] = None
    out: Annotated[Path | None, Option(metavar="FILE", help="Where the model goes.")] = None
    validate: Annotated[
        Path | None, Option(metavar="FILE", help="Data on which to choose among the front.")
    ] = None
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Write one JSON line for each generation.")
    ] = None
    weight: Annotated[str | None, Option(metavar="NAME", help="A column of weights.")] = None
    drop_bad_rows: Annotated[
        bool, Option("--drop-bad-rows", help="Drop and count rows with an empty or bad cell.")
    ] = False
    distributed: Annotated[
        bool, Option("--distributed", help="Search with the other tasks of a Slurm or MPI job.")
    ] = False
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Or, by hand: where process 0 listens.")
    ] = None
    processes: Annotated[int | None, Option(metavar="N", help="How many take part.")] = None
    process_id: Annotated[int | None, Option(metavar="I", help="Which this is, from 0.")] = None


def with_search_flags(*more: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show Typer the flags, and `more` options, in the place of a command's first parameter."""
    flags = list(inspect.signature(SearchFlags).parameters.values())[1:]
    shared = ["seconds", "seed", *(name for name in _OPTIONS if name not in _NOT_SHARED)]
    options = [_parameter(name) for name in dict.fromkeys([*more, *shared])]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command, assigned=("__name__", "__doc__"))
        def expanded(**values: Any) -> None:
            given = {p.name: v for p in options if (v := values.pop(p.name)) != p.default}
            command(SearchFlags(given, **{p.name: values.pop(p.name) for p in flags}), **values)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*own, *flags[:3], *options, *flags[3:]]
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {p.name: p.annotation for p in parameters}
        return expanded

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    typed, metavar, text = _OPTIONS[name].metadata["flag"]
    spelling = flag_of(name) + f"/--no-{name}" * (typed is bool)
    annotation = Annotated[typed | None, Option(spelling, metavar=metavar or None, help=text)]  # type: ignore[valid-type]
    kind, default = inspect.Parameter.POSITIONAL_OR_KEYWORD, _OPTIONS[name].default
    return inspect.Parameter(name, kind, default=default, annotation=annotation)

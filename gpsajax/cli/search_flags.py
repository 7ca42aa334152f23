"""The options that the searching commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gpsajax.errors import OptionError

if TYPE_CHECKING:
    from gpsajax.model.model import Model
    from gpsajax.search.options import SearchOptions

Feedback = Annotated[
    bool, Option("--feedback/--no-feedback", help="Whether past outputs and filters may be used.")
]


@dataclasses.dataclass(frozen=True)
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
    islands: Annotated[
        int | None,
        Option(metavar="N", help="Searches that trade their best. Default: one a device."),
    ] = None
    scheme: Annotated[
        str | None,
        Option(metavar="NAME", help="lamarckian, darwinian, darwinian-ones, rgnl or ngnl."),
    ] = None
    temperature: Annotated[
        float | None, Option(metavar="T", help="Where a scheme's annealing starts. Default: 0.01.")
    ] = None
    operators: Annotated[
        str | None, Option(metavar="LIST", help="The functions to use, such as '+,*,tanh'.")
    ] = None
    lags: Annotated[int | None, Option(metavar="N", help="The longest lag.")] = None
    start: Annotated[
        list[str] | None,
        Option(metavar="FORMULA", help="A formula to start from, or a model file to go on from."),
    ] = None
    validate: Annotated[
        Path | None, Option(metavar="FILE", help="Data on which to choose among the front.")
    ] = None
    log: Annotated[
        Path | None, Option(metavar="FILE", help="Write one JSON line for each generation.")
    ] = None
    checkpoint: Annotated[
        Path | None, Option(metavar="DIR", help="Save the search as it goes, or resume it.")
    ] = None
    weight: Annotated[str | None, Option(metavar="NAME", help="A column of weights.")] = None
    loss: Annotated[str, Option(metavar="NAME", help="squared, absolute or huber.")] = "squared"
    huber_delta: Annotated[
        float | None, Option(metavar="D", help="Where that turns linear. Default: from the data.")
    ] = None
    drop_bad_rows: Annotated[
        bool, Option("--drop-bad-rows", help="Drop and count rows with an empty or bad cell.")
    ] = False
    backend: Annotated[str, Option(metavar="NAME", help="auto, cuda, cpu or jax.")] = "auto"
    distributed: Annotated[
        bool, Option("--distributed", help="Search with the other tasks of a Slurm or MPI job.")
    ] = False
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Or, by hand: where process 0 listens.")
    ] = None
    processes: Annotated[int | None, Option(metavar="N", help="How many take part.")] = None
    process_id: Annotated[int | None, Option(metavar="I", help="Which this is, from 0.")] = None

    def options(self, default_seed: int | None = None, **more: Any) -> "SearchOptions":
        """The checked settings of the search."""
        from gpsajax.cli.reading import is_model_file
        from gpsajax.model.file import load
        from gpsajax.search.options import SearchOptions, operator_names

        files = list(filter(is_model_file, self.start or ()))
        if len(files) > 1:
            raise OptionError("A search goes on from one model file. Give the others as formulas.")
        return SearchOptions.of(
            default_seed if self.seed is None else self.seed,
            self.checkpoint,
            seconds=self.seconds,
            generations=self.generations,
            evaluations=self.evaluations,
            max_nodes=self.max_nodes,
            population=self.population,
            islands=self.islands,
            scheme=self.scheme and self.scheme.lower(),
            temperature=self.temperature,
            operators=operator_names(self.operators),
            lags=self.lags,
            start=tuple(text for text in self.start or () if text not in files),
            earlier=load(files[0]) if files else None,
            backend=self.backend,
            loss=self.loss,
            huber_delta=self.huber_delta,
            **more,
        )

    def with_columns_of(self, model: "Model") -> "SearchFlags":
        """The same flags, but for the model's own inputs and targets."""
        return dataclasses.replace(self, input=list(model.inputs), target=list(model.outputs))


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

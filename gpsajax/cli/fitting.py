"""`gpsajax identify`, `regress`, `classify` and `tune`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gpsajax.cli.search_flags import SearchFlags, with_search_flags
from gpsajax.errors import OptionError
from gpsajax.tasks import task_named
from gpsajax.tasks.options import flag_of

Recordings = Annotated[
    list[Path], Argument(help="Tables, each one recording; - is standard input.")
]
Tables = Annotated[list[Path], Argument(help="Tables with the same columns; - is standard input.")]
SampleTime = Annotated[
    float | None, Option(metavar="T", help="For the model file. Default: the time column's step.")
]

_ONLY_FOR_SEARCHES = (
    "max_nodes", "population", "islands", "scheme", "operators", "lags", "start", "checkpoint",
    "log", "distributed", "coordinator", "processes", "process_id",
)  # fmt: skip


@with_search_flags("feedback", "horizon")
def identify(flags: SearchFlags, files: Recordings, sample_time: SampleTime = None) -> None:
    """Find a dynamic model of measured signals. The default budget is 60 s."""
    _fit("identify", flags, files, sample_time)


@with_search_flags()
def regress(flags: SearchFlags, files: Tables) -> None:
    """Find a formula for a table with no time. The default budget is 60 s."""
    _fit("regress", flags, files)


@with_search_flags()
def classify(flags: SearchFlags, files: Tables) -> None:
    """Find formulas that tell a table's classes apart. The default budget is 60 s."""
    _fit("classify", flags, files)


@with_search_flags("horizon")
def tune(
    flags: SearchFlags,
    model: Annotated[str, Argument(metavar="MODEL", help="A formula, or a model file.")],
    files: Recordings,
    sample_time: SampleTime = None,
) -> None:
    """Fit the gains of a formula, and leave its structure as it is."""
    from gpsajax.cli import reading, reports, searching
    from gpsajax.search import fitting, tuning

    for name in _ONLY_FOR_SEARCHES:
        if (vars(flags) | flags.options).get(name) is not getattr(SearchFlags, name, None):
            raise OptionError(f"`tune` does not search, so it takes no {flag_of(name)}.")
    flags.options.setdefault("seed", 0)
    options = searching.checked_options(flags, files)
    tables = reading.read_tables([*files, flags.validate])
    given = reading.model_from(model, tables[0], flags.target)
    if not reading.is_model_file(model):
        flags = dataclasses.replace(flags, input=list(given.inputs), target=list(given.outputs))
    task = task_named(given.task)
    data = reading.dataset_of(task.data_kind, tables, flags, given, sample_time)
    fitting.require_same_columns(given, given.task, data)
    found = tuning.tuned(
        given, data, searching.interruptible_budget(options, tuning.DEFAULT_SECONDS)
    )
    searching.save(found, flags)
    reports.print_formula(found)
    horizon = task.tuning_horizon(given, options)
    reports.print_scores({"as given": given, "tuned": found}, data, horizon)
    reports.print_provenance(found)


def _fit(
    name: str, flags: SearchFlags, files: list[Path], sample_time: float | None = None
) -> None:
    from gpsajax.cli import cluster, reading, reports, searching
    from gpsajax.search import fitting

    flags, task = cluster.joined(flags), task_named(name)
    options = searching.checked_options(flags, files)
    tables = reading.read_tables([*files, flags.validate])
    data = reading.dataset_of(task.data_kind, tables, flags, options.earlier, sample_time)
    del tables
    fitting.require_same_columns(options.earlier, task.kind, data)
    model = searching.search_and_save(task.pose(data, options), data, flags)
    reports.print_front(model)
    reports.print_formula(model)
    reports.print_beside_baseline(model)
    if model.classes:
        reports.print_scores({"this formula": model}, data)
    reports.print_provenance(model)

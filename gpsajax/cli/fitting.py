"""`gpsajax identify`, `regress`, `classify` and `tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gpsajax.cli.search_flags import Feedback, SearchFlags, with_search_flags
from gpsajax.errors import OptionError

if TYPE_CHECKING:
    from gpsajax.model.model import Task

Recordings = Annotated[
    list[Path], Argument(help="Tables, each one recording; - is standard input.")
]
Tables = Annotated[list[Path], Argument(help="Tables with the same columns; - is standard input.")]
Horizon = Annotated[
    int | None,
    Option(metavar="K", help="Fit runs of K steps. Default: the free run; 5 with no input."),
]
SampleTime = Annotated[
    float | None, Option(metavar="T", help="For the model file. Default: the time column's step.")
]

_ONLY_FOR_SEARCHES = (
    "max_nodes", "population", "islands", "scheme", "operators", "lags", "start", "checkpoint",
    "log", "distributed", "coordinator", "processes", "process_id",
)  # fmt: skip


@with_search_flags
def identify(
    flags: SearchFlags,
    files: Recordings,
    feedback: Feedback = True,
    horizon: Horizon = None,
    sample_time: SampleTime = None,
) -> None:
    """Find a dynamic model of measured signals. The default budget is 60 s."""
    _fit("identify", flags, files, sample_time, feedback=feedback, horizon=horizon)


@with_search_flags
def regress(flags: SearchFlags, files: Tables) -> None:
    """Find a formula for a table with no time. The default budget is 60 s."""
    _fit("regress", flags, files)


@with_search_flags
def classify(flags: SearchFlags, files: Tables) -> None:
    """Find formulas that tell a table's classes apart. The default budget is 60 s."""
    _fit("classify", flags, files)


@with_search_flags
def tune(
    flags: SearchFlags,
    model: Annotated[str, Argument(metavar="MODEL", help="A formula, or a model file.")],
    files: Recordings,
    horizon: Horizon = None,
    sample_time: SampleTime = None,
) -> None:
    """Fit the gains of a formula, and leave its structure as it is."""
    from gpsajax.cli import reading, reports, searching
    from gpsajax.search import fitting, tuning

    for name in _ONLY_FOR_SEARCHES:
        if getattr(flags, name) is not getattr(SearchFlags, name):
            raise OptionError(f"`tune` does not search, so it takes no --{name.replace('_', '-')}.")
    searching.check_destinations(flags, files)
    options = flags.options(horizon=horizon, default_seed=0)
    tables = reading.read_tables([*files, flags.validate])
    given = reading.model_from(model, tables[0], flags.target)
    if not reading.is_model_file(model):
        flags = flags.with_columns_of(given)
    data = reading.dataset_of(given.task, tables, flags, given, sample_time)
    fitting.require_same_columns(given, given.task, data)
    found = tuning.tuned(
        given, data, searching.interruptible_budget(options, tuning.DEFAULT_SECONDS)
    )
    searching.save(found, flags)
    reports.print_formula(found)
    horizon = tuning.horizon_of(given, options)
    reports.print_scores({"as given": given, "tuned": found}, data, horizon)
    reports.print_provenance(found)


def _fit(
    task: "Task",
    flags: SearchFlags,
    files: list[Path],
    sample_time: float | None = None,
    **own: Any,
) -> None:
    from gpsajax.cli import cluster, reading, reports, searching
    from gpsajax.search import fitting

    flags = cluster.joined(flags)
    searching.check_destinations(flags, files)
    options = flags.options(**own)
    tables = reading.read_tables([*files, flags.validate])
    data = reading.dataset_of(task, tables, flags, options.earlier, sample_time)
    del tables
    model = searching.search_and_save(task, data, fitting.pose(task, data, options), flags)
    reports.print_front(model)
    reports.print_formula(model)
    reports.print_beside_baseline(model)
    if model.classes:
        reports.print_scores({"this formula": model}, data)
    reports.print_provenance(model)

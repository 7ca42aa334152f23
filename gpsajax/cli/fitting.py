"""`gpsajax identify` and `gpsajax regress`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from gpsajax.cli.search_flags import SearchFlags, with_search_flags


@with_search_flags
def identify(
    flags: SearchFlags,
    files: Annotated[list[Path], Argument(help="CSV files, each one recording.")],
) -> None:
    """Find a dynamic model of measured signals. The default budget is 60 s."""
    from gpsajax.search import identification

    _fit(flags, files, identification.identification_problem, identification.DEFAULT_SECONDS)


@with_search_flags
def regress(
    flags: SearchFlags,
    files: Annotated[list[Path], Argument(help="CSV files with the same columns.")],
) -> None:
    """Find a formula for a table with no time. The default budget is 60 s."""
    from gpsajax.search import regression

    _fit(flags, files, regression.regression_problem, regression.DEFAULT_SECONDS, has_time=False)


def _fit(
    flags: SearchFlags,
    files: list[Path],
    pose: Callable[..., Any],
    seconds: float,
    *,
    has_time: bool = True,
) -> None:
    from gpsajax.cli import reports, searching

    options = flags.options()
    data = searching.read_data(files, flags, has_time=has_time)
    problem = pose(data.recordings, data.inputs, data.targets, options, data.validation)
    model = searching.search_and_save(problem, options, flags, seconds)
    reports.print_front(model)
    reports.print_formula(model)
    reports.print_beside_baseline(model)
    reports.print_provenance(model)

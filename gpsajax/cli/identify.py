"""`gpsajax identify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from gpsajax.cli.search_flags import SearchFlags, with_search_flags


@with_search_flags
def identify(
    flags: SearchFlags,
    files: Annotated[list[Path], Argument(help="CSV files, each one recording.")],
) -> None:
    """Find a dynamic model of measured signals. The default budget is 60 s."""
    from gpsajax.cli import comparisons, reports, searching
    from gpsajax.search import identification

    options = flags.options()
    data = searching.read_data(files, flags)
    training, held_out = identification.hold_out(data.recordings)
    problem, linear = identification.identification_problem(
        training, data.inputs, data.targets, options, data.validation
    )
    model = searching.search_and_save(problem, options, flags, identification.DEFAULT_SECONDS)
    reports.print_front(model)
    reports.print_formula(model)
    comparisons.print_fits({"this formula": model, "linear (ARX)": linear}, held_out)
    reports.print_provenance(model)

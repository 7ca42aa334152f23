"""The steps that every searching command takes: check, search with progress, and save."""

import signal
from collections.abc import Callable, Sequence
from pathlib import Path

from gpsajax import cli
from gpsajax.cli import reports
from gpsajax.cli.destinations import require_writable
from gpsajax.cli.reading import is_model_file
from gpsajax.cli.search_flags import SearchFlags
from gpsajax.errors import ModelFileError, OptionError
from gpsajax.model.model import Model, load
from gpsajax.search import fitting
from gpsajax.search.budget import Budget
from gpsajax.search.progress import progress
from gpsajax.signals.dataset import Dataset
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.task import Task


def checked_options(flags: SearchFlags, sources: Sequence[Path]) -> SearchOptions:
    """Also refuses, before any time is spent, a file that cannot or must not be written."""
    taken = [path for path in (*sources, flags.validate) if path]
    for option, path in (("--out", flags.out), ("--log", flags.log)):
        if path is not None:
            require_writable(option, path, taken)
            taken.append(path)
    starts = flags.options.get("start", ())
    files = list(filter(is_model_file, starts))
    if len(files) > 1:
        raise OptionError("A search goes on from one model file. Give the others as formulas.")
    formulas, earlier = [s for s in starts if s not in files], load(files[0]) if files else None
    return fitting.search_options(**flags.options | {"start": formulas, "earlier": earlier})


def interruptible_budget(options: SearchOptions, default_seconds: float) -> Budget:
    """From now on, Ctrl-C and SIGTERM end the work early, with the best model so far."""
    budget = Budget(options, default_seconds, cli.STARTED)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: budget.interrupted.set())
    return budget


def search_and_save(
    task: Task,
    data: Dataset,
    flags: SearchFlags,
    finish: Callable[[Model], Model] = lambda model: model,
) -> Model:
    """`finish` has the last word on the model, before it is saved."""
    budget = interruptible_budget(task.options, task.default_seconds)
    with progress(flags.log, task.options) as listener:
        model = finish(fitting.solve(task, data, budget, listener))
    save(model, flags)
    return model


def save(model: Model, flags: SearchFlags) -> None:
    """If the file cannot be written after all, the formula is printed whole, and not lost."""
    try:
        if flags.out:
            model.save(flags.out)
    except ModelFileError:
        reports.print_formula(model, is_exact=True)
        raise

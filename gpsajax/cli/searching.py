"""The steps that every searching command takes: read, search with progress, and save."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpsajax import cli
from gpsajax.cli.progress import progress
from gpsajax.cli.search_flags import SearchFlags
from gpsajax.errors import OptionError
from gpsajax.model.model import Model
from gpsajax.search.budget import Budget
from gpsajax.search.options import SearchOptions
from gpsajax.search.problem import Problem
from gpsajax.search.supervisor import search
from gpsajax.signals.recordings import Recording
from gpsajax.signals.table import read_table
from gpsajax.trees.infix_printer import quote


class Data(NamedTuple):
    """The columns in use, one recording for each file."""

    inputs: list[str]
    targets: list[str]
    recordings: list[Recording]
    validation: list[Recording]


def read_data(paths: Sequence[Path], flags: SearchFlags, *, has_time: bool = True) -> Data:
    """Read the files, and say which columns are used."""
    check_destinations(flags, paths)
    tables = [read_table(path) for path in (*paths, *filter(None, [flags.validate]))]
    targets = list(dict.fromkeys(flags.target or tables[0].names[-1:]))
    inputs = list(
        dict.fromkeys(flags.input or tables[0].default_inputs(targets, has_time=has_time))
    )
    if both := [name for name in inputs if name in targets]:
        raise OptionError(f"{both[0]!r} is both an input and a target. Give it as only one.")
    recordings = [Recording(table.numbers(inputs), table.numbers(targets)) for table in tables]
    unused = [name for name in tables[0].names if name not in (*inputs, *targets)]
    groups = {"Target": targets, "Inputs": inputs} | ({"Not used": unused} if unused else {})
    said = (
        f"{label}: {', '.join(map(quote, names)) or 'none'}." for label, names in groups.items()
    )
    print(*said, file=sys.stderr)
    return Data(inputs, targets, recordings[: len(paths)], recordings[len(paths) :])


def check_destinations(flags: SearchFlags, sources: Sequence[Path] = ()) -> None:
    """Refuse, before any time is spent, a file that cannot or must not be written."""
    taken = [path for path in (*sources, flags.validate) if path]
    for option, path in (("--out", flags.out), ("--log", flags.log)):
        if path is None:
            continue
        is_special = path.exists() and not path.is_file()
        folder_is_open = is_special or os.access(path.resolve().parent, os.W_OK)
        if path.is_dir() or not folder_is_open or (path.exists() and not os.access(path, os.W_OK)):
            raise OptionError(
                f"{option} {path} cannot be written. Name a file in a writable folder."
            )
        if not is_special and any(path.resolve() == other.resolve() for other in taken):
            raise OptionError(f"{option} {path} would overwrite a file in use. Name another.")
        taken.append(path)


def search_and_save(
    problem: Problem, options: SearchOptions, flags: SearchFlags, default_seconds: float
) -> Model:
    """Ctrl-C and SIGTERM end the search early, with the best model so far."""
    budget = Budget(options, default_seconds, cli.STARTED)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: budget.interrupted.set())
    with progress(flags.log) as listener:
        model = search(problem, budget, listener)
    if flags.out:
        model.save(flags.out)
    return model

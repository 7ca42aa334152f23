"""Show a search's progress on stderr, and log it."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from gpsajax.tasks.options import SearchOptions

_PREPARING = "Compiling (a later start is quicker)"
_PLAIN_LINES = 5


class Report(NamedTuple):
    """One generation. Losses are those of the scaled search windows."""

    generation: int
    evaluations: int
    seconds: float
    best_loss: float
    median_loss: float
    fab: float  # The mean fitness at birth.
    size: float  # The mean number of nodes.
    diversity: float  # The share of the structures that are distinct.
    done: float  # The share of the budget that is used.


Listener = Callable[[Report], Any]  # A true result ends the search.


@contextmanager
def progress(
    log: Path | None, options: SearchOptions, *, is_shown: bool = True
) -> Iterator[Listener]:
    """A bar on a terminal, and a few plain lines elsewhere. A resumed search adds to its log."""
    columns = (
        BarColumn(24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    is_terminal, lines_shown = sys.stderr.isatty(), 0
    with ExitStack() as stack:
        mode = "a" if options.checkpoint or options.earlier else "w"
        file = stack.enter_context(log.open(mode, buffering=1)) if log else None
        bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        task = bar.add_task(_PREPARING, total=None)
        if is_shown and is_terminal:
            stack.enter_context(bar)
        elif is_shown:
            print(_PREPARING, file=sys.stderr)

        def listen(report: Report) -> None:
            nonlocal lines_shown
            text = f"generation {report.generation}, loss {report.best_loss:.3g}"
            bar.update(task, description=text, total=1, completed=report.done)
            if is_shown and not is_terminal and report.done * _PLAIN_LINES >= lines_shown:
                lines_shown = math.floor(report.done * _PLAIN_LINES) + 1
                print(f"{report.seconds:5.1f} s: {text}", file=sys.stderr)
            if file and not file.closed:
                # JSON has no infinity.
                fields = {k: v if math.isfinite(v) else None for k, v in report._asdict().items()}
                print(json.dumps(fields), file=file)

        yield listen

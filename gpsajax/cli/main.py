"""The `gpsajax` program."""

import gc
import os
import re
import sys
import threading
import traceback
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import gpsajax
from gpsajax.cli import cluster, doctor, equalise, fitting, model_commands
from gpsajax.errors import GpsajaxError


class FormulaCommand(TyperCommand):
    """Takes an argument such as -0.5*y[t-1] for a formula, and not for an option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A space before the minus sign does that."""
        is_formula = re.compile(r"-[^-]").match
        return super().parse_args(ctx, [" " * bool(is_formula(arg)) + arg for arg in args])


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    equalise.equalise,
    fitting.identify,
    fitting.regress,
    fitting.classify,
    fitting.tune,
    model_commands.predict,
    model_commands.score,
    model_commands.show,
    model_commands.plot,
    model_commands.export,
    doctor.doctor,
):
    takes_formula = command.__name__ in ("tune", "predict", "score", "plot")
    app.command(cls=FormulaCommand if takes_formula else None)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(gpsajax.__version__)
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Evolve small, readable formulas with delays and feedback from measured signals."""


def main() -> None:
    """Run a command. Bad input ends it with one message and exit status 2."""
    warnings.showwarning = lambda message, *_, **__: print(f"Note: {message}", file=sys.stderr)
    gc.set_threshold(50_000)  # Importing and tracing make many objects, and little garbage.
    status, errors = 0, sys.stderr  # Even a process that is told to keep quiet reports these.
    try:
        app(prog_name="gpsajax")
    except GpsajaxError as error:
        print(f"Error: {error}", file=errors)
        status = 2
    except MemoryError:
        print("Error: Memory ran out. Give fewer rows, or lower --population.", file=errors)
        status = 2
    except SystemExit as exit_:
        status = int(exit_.code or 0)
    except Exception:
        traceback.print_exc(file=errors)
        status = 1
    # Python would wait for a search that ran out of time and is still compiling. After a failure,
    # JAX would wait for the other processes, which are waiting for this one.
    if threading.active_count() > 1 or (status and cluster.has_joined):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    sys.exit(status)

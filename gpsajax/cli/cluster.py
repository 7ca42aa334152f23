"""One command on several hosts."""

import dataclasses
import os
import re
import sys
import time

from gpsajax import cli
from gpsajax.cli.search_flags import SearchFlags
from gpsajax.errors import OptionError

_STANDARD_OUTPUT = 1

has_joined = False


def joined(flags: SearchFlags) -> SearchFlags:
    """Meet the other processes, if any were asked for. All but the first then write nothing."""
    global has_joined
    given = flags.coordinator, flags.processes, flags.process_id
    if not flags.distributed and given == (None, None, None):
        return flags
    _check(flags)
    from gpsajax.runtime import hosts

    hosts.join(*given)
    has_joined = True
    # The first collective makes the CPU's transport announce itself on standard output.
    kept = os.dup(_STANDARD_OUTPUT)
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_OUTPUT)
    hosts.texts_from_all(b"")
    cli.STARTED = time.monotonic()  # All clocks start together, however long one process waited.
    if hosts.is_first():
        os.dup2(kept, _STANDARD_OUTPUT)
        return flags
    sys.stderr = sys.stdout
    return dataclasses.replace(flags, out=None, log=None)


def _check(flags: SearchFlags) -> None:
    if not flags.distributed and None in (flags.coordinator, flags.processes, flags.process_id):
        raise OptionError(
            "Give all of --coordinator, --processes and --process-id, or else --distributed "
            "under Slurm or Open MPI."
        )
    if flags.coordinator is not None:
        address = re.fullmatch(r"\S+:(\d{1,5})", flags.coordinator, re.ASCII)
        if not address or not 0 < int(address[1]) < 2**16:
            raise OptionError(f"--coordinator takes HOST:PORT, not {flags.coordinator!r}.")
    if flags.processes is not None and not 0 <= (flags.process_id or 0) < flags.processes:
        raise OptionError("--process-id must be from 0 to one less than --processes.")

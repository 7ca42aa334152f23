"""How a whole default search uses its time, its cores and its processes."""

import json
import socket
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.commands import pinned

GENERATIONS = 150

_SETTLED = 20  # Generations after which start-up is surely over.
_ALGEBRA = ("ffi_call", "cholesky", "triangular_solve")  # The kernels, and the solves beside them.


def rate(data: Path, cores_of_each: Sequence[Sequence[int]], islands: int) -> float:
    """Node evaluations a second of `identify`, after its start, with a process on each core set."""
    log, generations = data.with_name("log.jsonl"), GENERATIONS if islands <= 2 else 80
    words = ["identify", data, "--generations", generations, "--seed", 0, "--islands", islands]
    commands = [
        [*pinned(cores, "import gpsajax.__main__"), *map(str, [*words, "--log", log, *flags])]
        for cores, flags in zip(cores_of_each, _cluster_flags(len(cores_of_each)), strict=True)
    ]
    _run_together(commands)
    reports = list(map(json.loads, log.read_text().splitlines()))
    first, last = reports[_SETTLED], reports[-1]
    return (last["evaluations"] - first["evaluations"]) / (last["seconds"] - first["seconds"])


def evaluation_share(data: str) -> float:
    """The share of a search on one core that evaluation and least squares take, choice included."""
    import numpy as np

    import gpsajax as gp
    from benchmarks.timing import operation_times
    from gpsajax.search import islands

    table = np.loadtxt(data, delimiter=",", skiprows=1)
    marks: dict[str, Any] = {}
    gp.SystemIdentifier(generations=1).fit(
        table[:, :-1], table[:, -1]
    )  # All compiling is start-up.
    # With one thread, no operation's time includes another's.
    with (
        mock.patch.object(islands, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1)),
        ExitStack() as stack,
    ):

        def start(report: Any) -> None:
            if report.generation == _SETTLED:
                marks.update(times=stack.enter_context(operation_times()), at=time.perf_counter())

        identifier = gp.SystemIdentifier(generations=GENERATIONS, random_state=0, callback=start)
        identifier.fit(table[:, :-1], table[:, -1])
        seconds = time.perf_counter() - marks["at"]
    return sum(n for name, n in marks["times"].items() if name.startswith(_ALGEBRA)) / 1e9 / seconds


def migration(data: Path, cores: Sequence[int]) -> dict[str, float]:
    """The bytes that an island sends, and the seconds that it takes, between two processes."""
    code = "from benchmarks.search_cost import migrate; migrate({!r}, {!r}, {})"
    address = _free_address()
    commands = [pinned([core], code.format(str(data), address, k)) for k, core in enumerate(cores)]
    return json.loads(_run_together(commands).splitlines()[-1])


def migrate(data: str, address: str, process: int) -> None:
    """One of the two processes of `migration`."""
    import numpy as np

    from gpsajax.runtime import hosts, sites
    from gpsajax.search.budget import Budget
    from gpsajax.search.islands import Islands
    from gpsajax.signals.dataset import Dataset
    from gpsajax.signals.recordings import Recording
    from gpsajax.tasks.identify import Identification
    from gpsajax.tasks.options import SearchOptions

    hosts.join(address, 2, process)
    table, options = np.loadtxt(data, delimiter=",", skiprows=1), SearchOptions(seed=0)
    recording = Recording(table[:, :-1], table[:, -1:])
    task = Identification.pose(Dataset(("u", "v"), ("y",), [recording]), options)
    with Islands(task, sites.cpu_site()) as islands:
        islands.populate(Budget(options, np.inf))
        figures: dict[str, float] = {"bytes": islands.migrate()}
        calls: dict[str, Any] = {
            "seconds": islands.migrate,
            "vote_seconds": lambda: hosts.texts_from_all(b"vote"),
            "merge_seconds": islands.fronts,
        }
        for name, call in calls.items():
            marks = [(call(), time.perf_counter())[1] for _ in range(30)]
            figures[name] = float(np.median(np.diff(marks)))
        figures["state_bytes"] = sum(array[0].nbytes for array in islands.arrays())
    print(json.dumps(figures))


def _cluster_flags(processes: int) -> list[list[object]]:
    if processes == 1:
        return [[]]
    shared = "--coordinator", _free_address(), "--processes", processes
    return [[*shared, "--process-id", number] for number in range(processes)]


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def _run_together(commands: Sequence[Sequence[str]]) -> str:
    """Returns what the first one printed."""

    def run(command: Sequence[str]) -> str:
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{result.stderr}")
        return result.stdout

    with ThreadPoolExecutor(len(commands)) as threads:
        return [*threads.map(run, commands)][0]  # noqa: RUF015 (each one's failure must show)

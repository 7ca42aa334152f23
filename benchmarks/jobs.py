"""Four default searches by which a device is judged, and the pace of their evolution."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np

from benchmarks.commands import search

if TYPE_CHECKING:
    from gpsajax.tasks.task import Task

COMMANDS = {"silverbox": "identify", "chemical": "regress", "nlc": "equalise", "emps": "identify"}

_WARMUPS = {"silverbox": 50, "emps": 20}


def write_look_alikes(folder: Path) -> Path:
    """Generated data that gives the searches the same shapes as the three measured sets do."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(0)

    def plant(rows: int, drive: float, poles: list[float]) -> np.ndarray:
        u = lfilter([1], [1, -drive], rng.normal(size=rows))
        y = lfilter([0, 1], poles, np.tanh(u / u.std()))
        return np.c_[u, y / y.std() + 0.002 * rng.normal(size=rows)]

    def table(rows: int) -> np.ndarray:
        x = rng.normal(size=(rows, 57))
        return np.c_[x, x[:, :9].sum(axis=1) + x[:, 0] * np.tanh(x[:, 1]) + rng.normal(size=rows)]

    makers = {
        "silverbox": lambda: plant(65_062, 0.0, [1, -1.46, 0.93]),
        "emps": lambda: plant(24_841, 0.99, [1, -0.999]),
        "chemical": lambda: table(711),
    }
    for name, make in makers.items():
        (folder / name).mkdir()
        for part in ("train", "test"):
            values = make()
            header = ",".join([*(f"u{k}" for k in range(values.shape[1] - 1)), "y"])
            np.savetxt(
                folder / name / f"{part}.csv", values, "%.7g", ",", header=header, comments=""
            )
    return folder


def words_of(job: str, data: str) -> list[str]:
    """The command, on `data/JOB/train.csv` unless it simulates a channel."""
    source = ["--channel", job] if job == "nlc" else [str(Path(data, job, "train.csv"))]
    return [COMMANDS[job], *source]


class _PosedError(Exception):
    pass


def posed(job: str, data: str, **options: Any) -> "Task":
    """The task that the command itself poses, with these options."""
    from gpsajax.cli.main import app

    def stop(task: "Task", *_: Any) -> None:
        raise _PosedError(task)

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    try:
        with mock.patch("gpsajax.cli.searching.search_and_save", stop):
            app([*words_of(job, data), "--seed=0", *flags], standalone_mode=False)
    except _PosedError as stopped:
        return stopped.args[0]
    raise AssertionError("The command did not search.")


def pace(
    job: str, data: str, backend: str, seconds: float, options: dict[str, Any]
) -> dict[str, Any]:
    """Of evolution alone, for so many seconds after its first generation."""
    from gpsajax.runtime import sites
    from gpsajax.search.budget import Budget
    from gpsajax.search.islands import Islands

    task = posed(job, data, backend=backend, **options)
    site, budget = sites.asked_site(backend, sites.cpu_site(backend)), Budget(task.options, np.inf)
    with Islands(task, site) as islands:
        islands.populate(budget)
        islands.advance(0.0, budget, 1)
        start_up, evaluations, started = budget.elapsed, islands.evaluations, time.monotonic()
        while islands.generation == 1 or time.monotonic() < started + seconds:
            islands.advance(0.0, budget, 1)
        taken = time.monotonic() - started
        peak = (site.devices[0].memory_stats() or {}).get("peak_bytes_in_use")
        return {
            "islands": islands.count,
            "start_up_seconds": start_up,
            "generations_a_second": (islands.generation - 1) / taken,
            "children_a_second": (islands.generation - 1) * islands.children / taken,
            "evaluations_a_second": (islands.evaluations - evaluations) / taken,
            "estimate_gib": islands.layout.needed / 2**30,
            "peak_gib": peak and peak / 2**30,
        }


def outcome(job: str, data: str, backend: str, seconds: float = 0) -> dict[str, Any]:
    """Of the whole command, or with no `seconds` of one generation, which fills the cache.

    An equaliser's figure is its error rate on fresh symbols.
    """
    from benchmarks.peers import error
    from gpsajax.signals.recordings import Recording

    limit = f"--seconds={seconds}" if seconds else "--generations=1"
    flags = "--backend", backend, limit, "--seed", 0
    model, cost = search(*words_of(job, data), *flags)
    if model.link:
        rng, figure = np.random.default_rng(1), "ber"
        test = model.link.channel.transmit(200_000, model.link.snr or np.inf, rng)
    else:
        table = np.loadtxt(Path(data, job, "test.csv"), delimiter=",", skiprows=1)
        test, figure = Recording(table[:, :-1], table[:, -1:]), "rmse"
    assert model.provenance
    return {
        figure: error(model, test, _WARMUPS.get(job, model.warmup), figure),
        "nodes": model.nodes,
        "generations": model.provenance.generations,
        "evaluations": model.provenance.evaluations,
        "backend": model.provenance.backend,
        "seconds": cost.seconds,
    }

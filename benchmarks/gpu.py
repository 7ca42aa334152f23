"""Every check and figure of a GPU, in at most 8 minutes: `python -m benchmarks.gpu [--json]`.

It writes one JSON file, to be sent in. A part that fails or runs out of time is recorded as such,
and the rest go on. With `--dry` it needs no GPU, and only compiles the searches for an H100.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import dry_run, jobs, throughput
from benchmarks.commands import PROGRAM, call_apart, default_platform

_ALL_SECONDS, _FIRST_SECONDS, _PART_SECONDS = 470, 180, 90
_SEARCH_SECONDS, _PACE_SECONDS = 10, 3
_POPULATIONS = (256, 4096, 65536)
_CORES = sorted(os.sched_getaffinity(0))


class Part(NamedTuple):
    """One call in a process of its own. `name` is the path of its result in the report."""

    name: Sequence[str]
    function: Callable[..., Any]
    arguments: Sequence[Any] = ()
    cores: Sequence[int] = _CORES
    platform: str = ""


def run_parts(
    parts: Sequence[Part], report: dict[str, Any], until: float, at_once: int = 1
) -> None:
    """Put each one's result, or its error, in the report. `until` is of `time.monotonic`."""

    def run(part: Part) -> Any:
        seconds = min(until - time.monotonic(), _ALL_SECONDS if at_once > 1 else _PART_SECONDS)
        print(" ".join(part.name), file=sys.stderr)
        try:
            return call_apart(
                part.function, *part.arguments,
                cores=part.cores, platform=part.platform, seconds=seconds,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return {"error": "It ran out of time."}
        except RuntimeError as error:
            return {"error": str(error)[-2000:]}

    with ThreadPoolExecutor(at_once) as threads:
        for part, result in zip(parts, threads.map(run, parts), strict=True):
            place = report
            for name in part.name[:-1]:
                place = place.setdefault(name, {})
            place[part.name[-1]] = result


def doctor() -> list[str]:
    """The devices and the versions."""
    return subprocess.check_output([*PROGRAM, "doctor"], text=True).splitlines()


def gpu_tests() -> dict[str, Any]:
    """Those marked `gpu`, with the end of what pytest says."""
    workers = f"--numprocesses={max(len(_CORES) // 2, 1)}"
    command = [sys.executable, "-m", "pytest", "-m", "gpu", "-q", "--tb=line", "--dist=load"]
    result = subprocess.run(
        [*command, workers], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    return {"passed": result.returncode == 0, "output": result.stdout.splitlines()[-40:]}


def measure(data: str, report: dict[str, Any], gpu: str = "cuda") -> None:
    """First all that compiles, side by side, and then what is timed, one part at a time."""
    started = time.monotonic()
    sizes = [{"population": population, "islands": 1} for population in _POPULATIONS]

    def pace(heading: str, job: str, name: str, seconds: float, cores: Sequence[int]) -> Part:
        return Part((heading, job, name), jobs.pace, (job, data, name, seconds, {}), cores)

    def sweep(heading: str, seconds: float) -> list[Part]:
        return [
            Part((heading, str(size["population"])), jobs.pace,
                 ("silverbox", data, gpu, seconds, size))
            for size in sizes
        ]  # fmt: skip

    first = [Part(["machine"], doctor), Part(["tests"], gpu_tests)]
    first.append(Part(("cold", "throughput"), throughput.measure, (gpu, "gpu")))
    timed = [Part(["throughput"], throughput.measure, (gpu, "gpu"))]
    # Job after job, so that a slow machine still gives whole comparisons.
    for job in jobs.COMMANDS:
        first.append(pace("cold", job, gpu, 0, _CORES))
        first.append(Part(("cold", job, "command"), jobs.outcome, (job, data, "cpu")))
        timed.append(pace("pace", job, gpu, _PACE_SECONDS, _CORES))
        timed.append(pace("pace", job, "cpu", _PACE_SECONDS, _CORES[:2]))
        timed += [
            Part(("search", job, name), jobs.outcome, (job, data, name, _SEARCH_SECONDS))
            for name in ("auto", "cpu")
        ]
    first += sweep("cold", 0)
    run_parts(first, report, started + _FIRST_SECONDS, at_once=max(len(_CORES), 2))
    run_parts([*timed, *sweep("sweep", _PACE_SECONDS)], report, started + _ALL_SECONDS)


def plan(data: str, report: dict[str, Any]) -> None:
    """What XLA and ptxas plan for each default search."""
    parts = [Part(("plans", job), dry_run.plan, (job, data, {})) for job in jobs.COMMANDS]
    run_parts(parts, report, float("inf"), at_once=len(parts))
    report["peak_gib"] = {job: found.get("peak_gib") for job, found in report["plans"].items()}


def _lines(value: Any, path: str = "") -> list[str]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return [line for key, inner in value.items() for line in _lines(inner, f"{path}{key} ")]
    return [f"{path}= {value:.4g}" if isinstance(value, float) else f"{path}= {value}"]


def main() -> None:
    """The exit status is 1 if any part failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--dry", action="store_true", help="only compile, for an H100")
    parser.add_argument("--out", type=Path, help="the file; by default gpu.json, or none if dry")
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with silverbox, emps and chemical, each with train.csv and test.csv; "
        "by default, generated data of their shapes",
    )
    arguments = parser.parse_args()
    if not arguments.dry and default_platform() != "gpu":
        parser.error("JAX has no GPU here; `gpsajax doctor` says more. --dry needs none.")
    report: dict[str, Any] = {"data": "given" if arguments.data else "generated"}
    with tempfile.TemporaryDirectory() as folder:
        data = arguments.data or jobs.write_look_alikes(Path(folder))
        (plan if arguments.dry else measure)(str(data), report)
    lines = _lines(report)
    print(json.dumps(report) if arguments.json else "\n".join(lines))
    if out := arguments.out or (None if arguments.dry else Path("gpu.json")):
        out.write_text(json.dumps(report, indent=1))
        print(f"Wrote {out}.", file=sys.stderr)
    sys.exit(any(" error = " in f" {line}" or line == "tests passed = False" for line in lines))


if __name__ == "__main__":
    main()

"""Node evaluations a second on each back end: `python -m benchmarks.throughput [--json]`.

Only live nodes count, and each time includes JAX's dispatch. Every figure is a median over about a
second of calls, taken in a process of its own, which for the CPU is pinned to so many cores.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

_ANNEALING_STEPS = 50
_SHAPES = {
    "cpu": [(2048, 1024, 1, False), (512, 70, 64, True), (2048, 70, 1, True)],
    "gpu": [(65536, 1024, 1, False), (16384, 70, 64, True), (131072, 70, 1, True)],
}


def median_seconds(call: Callable[[], Any], patience: float = 1.0) -> float:
    """Time a JAX call, after one that compiles it."""
    import jax

    jax.block_until_ready(call())
    times: list[float] = []
    while len(times) < 3 or sum(times) < patience:
        started = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2]


def measure(backend: str, platform: str) -> list[dict[str, Any]]:
    """Evaluation on each workload; on a tuned back end, annealing too where there is feedback."""
    from functools import partial

    import jax
    import numpy as np

    from benchmarks.workloads import Shape, workload
    from gpsajax.evaluate.calls import losses
    from gpsajax.learn.annealing import anneal
    from gpsajax.learn.annealing_rules import fast_schedule

    rows = []
    for shape in (Shape(*numbers) for numbers in _SHAPES[platform]):
        programs, gains, windows, work, truth = workload(shape)
        evaluate = partial(losses, programs, gains, windows, backend=backend)
        # Division and feedback make a few trees chaotic, so not all can agree with float64.
        agrees = np.isclose(np.asarray(evaluate())[: len(truth), -1], truth, rtol=1e-2)
        if agrees.mean() < 0.8:
            raise RuntimeError(f"{backend} is wrong on {shape}")
        row = {"workload": str(shape), "agreeing": f"{agrees.sum()}/{len(agrees)}"}
        rates = {"evaluation": work / median_seconds(evaluate)}
        if shape.has_feedback and backend != "jax":
            schedule, key = fast_schedule(_ANNEALING_STEPS), jax.random.key(0)
            seconds = median_seconds(
                partial(anneal, key, programs, gains, windows, schedule, backend=backend)
            )
            rates["annealing"] = work * (_ANNEALING_STEPS + 1) / seconds
        rows.append(row | rates)
    return rows


def _in_new_process(backend: str, platform: str, cores: list[int]) -> list[dict[str, Any]]:
    """XLA sizes its threads when it starts, so each number of cores needs a new process."""
    code = (
        f"import json, os; os.sched_setaffinity(0, {cores}); from benchmarks.throughput import *; "
        f"print(json.dumps(measure({backend!r}, {platform!r})))"
    )
    environment = os.environ | ({"JAX_PLATFORMS": "cpu"} if platform == "cpu" else {})
    rows = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
    return [{"backend": backend, "platform": platform, "cores": len(cores), **row} for row in rows]


def main() -> None:
    """Measure every back end that this machine has."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON list")
    as_json = parser.parse_args().json
    cores = sorted(os.sched_getaffinity(0))
    runs = [("cpu", "cpu", cores[:n]) for n in sorted({1, min(2, len(cores)), len(cores)})]
    runs.append(("jax", "cpu", cores[:1]))
    probe = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    if subprocess.check_output(probe, text=True).strip() == "gpu":
        runs = [("cuda", "gpu", cores), ("jax", "gpu", cores), *runs]
    rows = [row for run in runs for row in _in_new_process(*run)]
    if as_json:
        print(json.dumps(rows))
        return

    one_core = {
        r["workload"]: r["evaluation"] for r in rows if (r["backend"], r["cores"]) == ("cpu", 1)
    }
    print("G is 1e9 node evaluations a second. 'Agree' is with float64, to 1 %.")
    for workload in dict.fromkeys(row["workload"] for row in rows):
        print(workload)
        for row in (row for row in rows if row["workload"] == workload):
            where = "GPU" if row["platform"] == "gpu" else f"{row['cores']} core(s)"
            line = f"  {row['backend']:4} {where:10} {row['evaluation'] / 1e9:8.2f} G"
            line += f", agree {row['agreeing']}"
            if row["backend"] == "cpu" and row["cores"] > 1:
                line += f", {row['evaluation'] / one_core[workload]:.2f} times one core"
            if "annealing" in row:
                share = row["annealing"] / row["evaluation"]
                line += f"; annealing {row['annealing'] / 1e9:.2f} G ({share:.0%})"
            print(line)


if __name__ == "__main__":
    main()

"""Node evaluations a second on each back end: `python -m benchmarks.throughput [--json]`.

Only live nodes count, and each time includes JAX's dispatch. Every figure is a median over about a
second of calls, taken in a process of its own, which for the CPU is pinned to so many cores. If
pyoperon is installed, Operon runs the trees that have no feedback, in that process on those cores.
"""

import argparse
import json
import os
from functools import partial
from importlib.util import find_spec
from typing import Any

from benchmarks.commands import call_apart, default_platform

_ANNEALING_STEPS, _CALLS_IN_A_SCAN = 50, 20
# In pyoperon 0.6.2, Fmax gives the least and Fmin the greatest.
_OPERON_NAMES = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "min": "Fmax", "max": "Fmin"}
# Trees, samples, chains, whether with feedback, and whether from a search.
_SHAPES: dict[str, list[tuple[Any, ...]]] = {
    "cpu": [
        (2048, 1024, 1, False),
        (512, 70, 64, True),
        (2048, 70, 1, True),
        (2048, 1024, 1, False, True),
        (240, 512, 64, True, True),
    ],
    "gpu": [
        (65536, 1024, 1, False),
        (4096, 1024, 1, False),
        (16384, 70, 64, True),
        (512, 70, 64, True),
        (131072, 70, 1, True),
        (65536, 1024, 1, False, True),
        (4096, 512, 64, True, True),
    ],
}


def measure(backend: str, platform: str) -> list[dict[str, Any]]:
    """Evaluation on each workload; on a tuned back end, annealing too where there is feedback."""
    import jax
    import numpy as np

    from benchmarks.timing import median_seconds
    from benchmarks.workloads import Shape, workload
    from gpsajax.evaluate.calls import losses
    from gpsajax.learn.annealing import anneal
    from gpsajax.learn.annealing_rules import fast_schedule

    @jax.jit
    def in_one_scan(programs: Any, gains: Any, windows: Any) -> Any:
        def call(gains: Any, _: None) -> tuple[Any, Any]:
            # The barrier keeps XLA from making one call do for all.
            gains = jax.lax.optimization_barrier(gains)
            return gains, losses(programs, gains, windows, backend=backend)

        return jax.lax.scan(call, gains, length=_CALLS_IN_A_SCAN)[1]

    rows = []
    for shape in (Shape(*numbers) for numbers in _SHAPES[platform]):
        formulas, programs, gains, windows, work, truth = workload(shape)
        evaluate = partial(losses, programs, gains, windows, backend=backend)
        row: dict[str, Any] = {"workload": str(shape)}
        row["agreeing"] = _agreeing(np.asarray(evaluate())[: len(truth), -1], truth, backend)
        row["evaluation"] = work / median_seconds(evaluate)
        if backend == "cuda":
            seconds = median_seconds(partial(in_one_scan, programs, gains, windows))
            row["in_one_scan"] = work * _CALLS_IN_A_SCAN / seconds
        if shape.has_feedback and backend != "jax":
            schedule, key = fast_schedule(_ANNEALING_STEPS), jax.random.key(0)
            run = partial(anneal, key, programs, gains, windows, schedule, backend=backend)
            passes = 1 + float(run().steps.mean())
            row["annealing"] = work * passes / median_seconds(run)
        if not shape.has_feedback and backend == "cpu" and find_spec("pyoperon"):
            row["operon"] = work / _operon_seconds(formulas, windows)
            row["cpu_over_operon"] = row["evaluation"] / row["operon"]
        rows.append(row)
    return rows


def _agreeing(found: Any, truth: Any, name: str) -> str:
    """Division and feedback make a few trees chaotic, so not all can agree with float64."""
    import numpy as np

    agrees = np.isclose(np.where(np.isfinite(found), found, np.inf), truth, rtol=1e-2)
    if not agrees.mean() >= 0.8:
        raise RuntimeError(f"{name} agrees with float64 on only {agrees.mean():.0%} of the trees")
    return f"{agrees.sum()}/{len(agrees)}"


def _operon_seconds(formulas: Any, windows: Any) -> float:
    """Operon is given the gains of the leaves, and spared the others. It sums no loss either."""
    import numpy as np
    import pyoperon as operon

    from benchmarks.timing import median_seconds
    from benchmarks.workloads import CHECKED, true_loss
    from gpsajax.trees.primitives import PRIMITIVES

    x, y = (np.array(field[:, 0], order="F") for field in windows[:2])
    data = operon.Dataset(x)  # It is a view, so `x` must live on.
    columns = sorted(data.Variables, key=lambda variable: variable.Index)

    def converted(formula: Any) -> Any:
        nodes = []
        for node in reversed(formula):  # Operon's order is postfix, with the first child last.
            if node.kind == "x":
                nodes.append(operon.Node.Variable(node.gain))
                nodes[-1].HashValue = columns[node.column].Hash
            elif node.kind == "1":
                nodes.append(operon.Node.Constant(node.gain))
            else:
                name = _OPERON_NAMES.get(node.kind, node.kind.title())
                nodes.append(operon.Node(getattr(operon.NodeType, name)))
        return operon.Tree(nodes).UpdateNodes()

    trees, values = list(map(converted, formulas)), np.zeros(len(formulas) * len(x), np.float32)
    cores = len(os.sched_getaffinity(0))
    run = partial(operon.EvaluateTrees, trees, data, operon.Range(0, len(x)), values, cores)
    seconds = median_seconds(run)
    with np.errstate(all="ignore"):
        found = np.mean((values.reshape(len(trees), -1)[:CHECKED] - y.T) ** 2, axis=1, dtype=float)
    spared = [
        tuple(node._replace(gain=1.0) if PRIMITIVES[node.kind].operands else node for node in f)
        for f in formulas[:CHECKED]
    ]
    truth = np.array([true_loss(formula, x, y) for formula in spared])
    is_tame = truth < 1e3  # Without those gains, some trees have poles or overflow float32.
    _agreeing(found[is_tame], truth[is_tame], "Operon")
    return seconds


def main() -> None:
    """Measure every back end that this machine has."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON list")
    as_json = parser.parse_args().json
    cores = sorted(os.sched_getaffinity(0))
    runs = [("cpu", "cpu", cores[:n]) for n in sorted({1, min(2, len(cores)), len(cores)})]
    runs.append(("jax", "cpu", cores[:1]))
    if default_platform() == "gpu":
        runs = [("cuda", "gpu", cores), ("jax", "gpu", cores), *runs]
    rows = [
        {"backend": backend, "platform": platform, "cores": len(own), **row}
        for backend, platform, own in runs
        for row in call_apart(measure, backend, platform, cores=own, platform=platform)
    ]
    if as_json:
        print(json.dumps(rows))
        return

    print("G is 1e9 node evaluations a second. 'Agree' is with float64, to 1 %.")
    for workload in dict.fromkeys(row["workload"] for row in rows):
        print(workload)
        for row in (row for row in rows if row["workload"] == workload):
            where = "GPU" if row["platform"] == "gpu" else f"{row['cores']} core(s)"
            line = f"  {row['backend']:4} {where:10} {row['evaluation'] / 1e9:8.2f} G"
            line += f", agree {row['agreeing']}"
            for name in ("in_one_scan", "annealing", "operon"):
                if name in row:
                    line += f"; {name.replace('_', ' ')} {row[name] / 1e9:.2f} G"
            print(line + (f", so {row['cpu_over_operon']:.1f} times" if "operon" in row else ""))


if __name__ == "__main__":
    main()

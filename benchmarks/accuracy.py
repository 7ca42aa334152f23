"""Test errors beside the peers': `python -m benchmarks.accuracy --data DIR`.

DIR has a folder for each set, with train.csv and test.csv. A last column `y` makes it a dynamic
system, `target` a table, `label` a table of classes, and `symbol` a link; `i_out` and `q_out` make
it an amplifier. Each search is the plain command, with defaults. Without --data, it runs the
generated systems.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers, recovery
from benchmarks.commands import search
from gpsajax.model.model import Model
from gpsajax.signals.recordings import Recording
from gpsajax.tables.files import read_table
from gpsajax.trees.free_parameters import free_flags

_TASKS = {"y": ("identify", "rmse"), "target": ("regress", "r2"), "symbol": ("equalise", "ber")}
_TASKS |= {"label": ("classify", "accuracy"), "q_out": ("identify", "nmse_db")}
# The rows that each published benchmark gives a model before it is scored.
_WARMUPS = {"emps": 20, "dc_motor": 20, "hair_dryer": 20, "gas_furnace": 10, "pon_pam4": 65}
_WARMUPS |= {"opendpd_dpa200": 20}
_USUAL_WARMUP = 50

Run = Callable[[int], Model]  # From a seed.


def measure_set(folder: Path, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """One row for each method."""
    names = read_table(folder / "train.csv").names
    if names[-1] not in _TASKS:
        print(f"{folder.name}: skipped, as its last column is none of {', '.join(_TASKS)}")
        return
    command, figure = _TASKS[names[-1]]
    targets = names[-2 if names[-1] == "q_out" else -1 :]
    training, test = (_recording(folder / name, targets) for name in ("train.csv", "test.csv"))
    warmup = 0 if command in ("regress", "classify") else _WARMUPS.get(folder.name, _USUAL_WARMUP)
    seconds = options.seconds

    def ours(seed: int) -> Model:
        flags = [f"--target={name}" for name in targets]
        return search(command, folder / "train.csv", *flags, "--seconds", seconds, "--seed", seed)[
            0
        ]

    methods: dict[str, tuple[Run, int]] = {"gpsajax": (ours, options.seeds)}
    if names[-1] == "y":
        methods["ARX"] = lambda _: peers.arx(training, warmup), 1
        methods["SysIdentPy"] = lambda _: peers.sysidentpy(training, warmup, seconds), 1
        methods["Operon"] = partial(peers.operon, training, warmup, seconds), options.seeds
    elif command == "regress":
        methods["linear"] = lambda _: peers.linear(training), 1
        methods["Operon"] = partial(peers.operon, training, None, seconds), options.seeds
    for method, (run, seeds) in methods.items():
        if options.methods and method not in options.methods:
            continue
        started, models = time.monotonic(), [run(seed) for seed in range(seeds)]
        taken = (time.monotonic() - started) / seeds
        scores = [peers.error(model, test, warmup, figure) for model in models]
        ranked = sorted(
            scores,
            key=lambda s: np.inf if np.isnan(s) else -s if figure in ("r2", "accuracy") else s,
        )
        yield {
            "set": folder.name,
            "method": method,
            "figure": figure,
            "median": ranked[len(ranked) // 2],
            "worst": ranked[-1],
            "nodes": float(np.median([model.nodes for model in models])),
            "gains": float(np.median([free_flags(model.formula).sum() for model in models])),
            "seconds": taken,
            "each": scores,
            "formulas": [model.equations(4) for model in models],
        }


def _recording(path: Path, targets: list[str]) -> Recording:
    table = read_table(path)
    return Recording(table.numbers(table.names[: -len(targets)]), table.numbers(targets))


def main() -> None:
    """Print each row as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sets", nargs="+", help="only these sets or generated systems")
    parser.add_argument("--methods", nargs="+", help="only these, such as gpsajax or Operon")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each row")
    options = parser.parse_args()
    if options.data is None:
        recovery.report(options.seconds, options.seeds, options.sets)
        return
    for folder in sorted(path.parent for path in options.data.glob("*/train.csv")):
        for row in (
            () if options.sets and folder.name not in options.sets else measure_set(folder, options)
        ):
            line = (
                "{set:19} {method:11} {figure:8} median {median:<10.4g} worst {worst:<10.4g} "
                "{nodes:3.0f} nodes {gains:3.0f} gains {seconds:3.0f} s"
            )
            print(json.dumps(row) if options.json else line.format(**row), flush=True)


if __name__ == "__main__":
    main()

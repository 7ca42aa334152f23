"""Each command and estimator method, the slowest first: `python -m benchmarks.interfaces`.

A search makes one generation, so its time is what it spends around evolution. A command is cold
with an empty cache of compiled code, and a method at its first call in the process.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpsajax as gp
from benchmarks.commands import PROGRAM, run, write_plant

_SIZES = {"small": 500, "large": 1_000_000}
_THIRTY_NODES = (
    "0.5*y[t-1] - 0.2*y[t-2] + tanh(u[t-1] + 0.3*u[t-2] - 0.1*y[t-1]) + 0.2*u*y[t-3]"
    " + lowpass(u[t-4], 0.2) + 0.1*abs(v[t-1]) + 0.05*v/(2 + square(y[t-1])) + abs(v)"
)

Row = tuple[str, str, float, float]  # What, on which size, cold seconds and warm seconds.


def commands(folder: Path, size: str, *, is_cold: bool) -> Iterator[Row]:
    """Each in a process of its own."""
    rows, model = _SIZES[size], folder / "model.json"
    data, labelled = write_plant(folder / "data.csv", rows), folder / "labelled.csv"
    u, v, y = np.loadtxt(data, delimiter=",", skiprows=1).T
    np.savetxt(labelled, np.c_[u, v, y > 0], "%g", ",", header="u,v,label", comments="")
    once = "--generations", 1, "--seed", 0
    lines: list[tuple[Any, ...]] = [
        ("identify", data, *once, "--out", model),
        ("regress", data, *once),
        ("classify", labelled, *once),
        ("equalise", "--channel", "nlc", "--symbols", rows, *once),
        ("tune", "0.5*y[t-1] + tanh(u + u[t-1])", data),
        ("predict", model, data),
        ("score", model, data),
        ("plot", model, data, "--out", folder / "fit.png"),
    ]
    if size == "small":
        lines += [("show", model), ("doctor",), ("--help",)]
        lines += [("export", model, "--to", to) for to in ("c", "sympy")]
    for number, line in enumerate(lines):
        cache = folder / f"cache {size} {number}" if is_cold else None
        cold, warm = (run(*PROGRAM, *line, cache=cache).seconds for _ in range(2))
        name = " ".join(line[:1] + line[2:] * (line[0] == "export"))
        yield f"gpsajax {name}", size, cold, warm


def methods(size: str) -> Iterator[Row]:
    """In this process."""
    x = np.random.default_rng(0).normal(size=(_SIZES[size], 2))
    model = gp.Model.from_text(_THIRTY_NODES, ["u", "v"])
    name = f"Model.predict, {model.nodes} nodes"
    yield _timed(name, size, lambda: model.predict(x))
    y = model.predict(x)[:, 0]
    for kind, targets in (
        (gp.SystemIdentifier, y),
        (gp.SymbolicRegressor, np.sin(x[:, 0] * x[:, 1])),
        (gp.SymbolicClassifier, y > 0.5),
        (gp.Equaliser, np.sign(x[:, 0])),
    ):
        estimator = kind(generations=1, random_state=0)
        calls = {"fit": (x, targets), "predict": (x,), "score": (x, targets)}
        for method, arguments in (calls | {"predict_proba": (x,), "step": (x[0],)}).items():
            if hasattr(estimator, method):
                yield _timed(
                    f"{kind.__name__}.{method}", size, getattr(estimator, method), *arguments
                )


def _timed(name: str, size: str, call: Callable[..., Any], *arguments: Any) -> Row:
    marks = [time.perf_counter()]
    for _ in range(2):
        call(*arguments)
        marks.append(time.perf_counter())
    return name, size, marks[1] - marks[0], marks[2] - marks[1]


def main() -> None:
    """Print the table once all is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-cache", action="store_true", help="use the user's cache throughout")
    is_cold = not parser.parse_args().keep_cache
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for size in _SIZES for row in commands(Path(folder), size, is_cold=is_cold)]
    rows += [row for size in _SIZES for row in methods(size)]
    print(f"{'':36} {'rows':>9} {'first, s':>9} {'again, s':>9}")
    for name, size, cold, warm in sorted(rows, key=lambda row: -row[3]):
        print(f"{name:36} {_SIZES[size]:9,} {cold:9.3g} {warm:9.3g}")


if __name__ == "__main__":
    main()

"""Time and memory against rows, generations and fits: `python -m benchmarks.memory`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import PROGRAM, run, write_plant

_GENERATIONS, _FITS = 2000, 100


def resident_mib() -> float:
    """Of this process, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def against_rows(counts: list[int]) -> None:
    """Whole commands on a CSV file, each after a run that fills the cache for its size."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.csv"), Path(folder, "model.json")
        for rows in counts:
            write_plant(data, rows)
            commands = {
                "regress": ("regress", data, "--generations", 10, "--seed", 0),
                "identify": ("identify", data, "--generations", 10, "--seed", 0, "--out", model),
                "score": ("score", model, data),
                "predict": ("predict", model, data),
            }
            for name, arguments in commands.items():
                # From a million rows on, the search sees samples of one size.
                if "--seed" in arguments and rows <= 10**6:
                    run(*PROGRAM, *arguments)
                seconds, peak = run(*PROGRAM, *arguments)
                print(
                    f"{name:9} {rows:>10,} rows: {seconds:5.1f} s, peak {peak:5.0f} MiB", flush=True
                )


def over_a_long_life() -> None:
    """Resident memory along one long search, and along many fits."""
    from gpsajax import SymbolicRegressor

    rng = np.random.default_rng(0)
    x, levels = rng.uniform(-2, 2, (50_000, 3)), []
    y = np.sin(x[:, 0] * x[:, 1]) + rng.normal(0, 0.1, len(x))
    SymbolicRegressor(
        generations=_GENERATIONS, random_state=0, callback=lambda _: levels.append(resident_mib())
    ).fit(x, y)
    print(
        "MiB at generation", *(f"{k}: {levels[k]:.0f}," for k in range(500, _GENERATIONS + 1, 500))
    )
    levels.clear()
    for seed in range(_FITS):
        SymbolicRegressor(generations=5, random_state=seed).fit(x[seed::200], y[seed::200])
        levels.append(resident_mib())
    print("MiB after fit", *(f"{k}: {levels[k - 1]:.0f}," for k in (10, 25, 50, 75, _FITS)))


def main() -> None:
    """Print each figure as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="*", default=[1e5, 1e6, 1e7])
    against_rows([int(rows) for rows in parser.parse_args().rows])
    over_a_long_life()


if __name__ == "__main__":
    main()

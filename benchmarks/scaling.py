"""Time and memory as the work grows: `python -m benchmarks.scaling [--out DIR] [--only PART]`.

`generations` varies one size at a time of a generation of annealing with feedback, each point in a
process of its own, and plots them. `search` measures a whole default search on one core, on two,
and on two processes.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks import generation_cost, search_cost
from benchmarks.commands import call_apart, default_platform, write_plant

_BASE = {"population": 1000, "samples": 100, "nodes": 31, "chains": 16, "runs": 1}
_SWEEPS = {
    "population": [10**k for k in range(2, 7)],
    "samples": [10**k for k in range(2, 8)],
    "nodes": [7, 15, 31, 63, 127, 255],
    "chains": [1, 4, 16, 64, 256, 1024],
    "runs": [1, 4, 16, 64],
}
_SMALLER = {"samples": {"population": 16, "chains": 4}}  # Or the last point would take minutes.
_PARTS = ("evaluation", "random numbers", "lowering", "variation", "selection")


def generations(cores: list[int]) -> list[dict[str, Any]]:
    """Each point on one core, or on the GPU, so that operations' times add up to the whole."""
    own = cores[:1] if default_platform() == "cpu" else cores
    points = [
        (name, value, _BASE | _SMALLER.get(name, {}) | {name: value}, own)
        for name, values in _SWEEPS.items()
        for value in values
    ]
    counts = sorted({min(2**k, len(cores)) for k in range(10)})
    points += [("cores", n, _BASE | {"population": 10_000}, cores[:n]) for n in counts]
    rows = []
    for name, value, sizes, used in points:
        platform = "cpu" * (name == "cores")
        row = call_apart(generation_cost.measure, *sizes.values(), cores=used, platform=platform)
        if name == "cores" and value > 1:
            row["shares"] = {}  # Operations then overlap.
        shares = ", ".join(f"{part} {share:.0%}" for part, share in sorted(row["shares"].items()))
        rate = row["evaluations"] / row["seconds"] / 1e9
        print(
            f"{name:10} {value:10,} {row['seconds']:9.4f} s {rate:7.1f} G {row['mib']:6.0f} MiB  "
            f"{shares}",
            flush=True,
        )
        rows.append({"sweep": name, "value": value, **row})
    return rows


def draw(rows: list[dict[str, Any]]) -> Figure:
    """Time, memory and shares, with a column for each sweep."""
    names = list(dict.fromkeys(row["sweep"] for row in rows))
    figure = Figure(figsize=(2.3 * len(names), 6.8), layout="constrained")
    axes = figure.subplots(3, len(names), sharey="row")
    for name, (seconds, memory, shares) in zip(names, axes.T, strict=True):
        own = [row for row in rows if row["sweep"] == name]
        values = [row["value"] for row in own]
        seconds.loglog(values, [row["seconds"] for row in own], "o-")
        memory.loglog(values, [row["mib"] for row in own], "o-")
        for panel in (seconds, memory):
            panel.grid(alpha=0.3)
            panel.tick_params(axis="x", which="minor", labelbottom=False)
            if name in ("nodes", "cores"):
                panel.set_xticks(values, map(str, values))
        labels = [
            f"{value:.0e}".replace("e+0", "e") if value >= 10**4 else str(value) for value in values
        ]
        below = [0.0] * len(own)
        for part in _PARTS:
            heights = [100 * row["shares"].get(part, 0) for row in own]
            shares.bar(labels, heights, bottom=below, label=part)
            below = [a + b for a, b in zip(below, heights, strict=True)]
        shares.set_xlabel(name)
        shares.tick_params(axis="x", labelsize=8)
    for panel, label in zip(axes[:, 0], ("seconds", "peak MiB", "% of the time"), strict=True):
        panel.set_ylabel(label)
    figure.legend(*axes[2, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def search(cores: list[int]) -> dict[str, Any]:
    """`identify` on 4,000 rows, on the CPU. Each pair of runs makes the very same generations."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    with tempfile.TemporaryDirectory() as folder:
        data = write_plant(Path(folder, "plant.csv"), 4000)
        share = call_apart(search_cost.evaluation_share, str(data), cores=cores[:1])
        figures = {"evaluation_share": share}
        if len(cores) > 1:
            one, two = [cores[:1]], [cores[:1], cores[1:2]]
            figures |= {
                "two_cores_over_one": search_cost.rate(data, [cores[:2]], 1)
                / search_cost.rate(data, one, 1),
                "two_processes_over_one": search_cost.rate(data, two, 2)
                / search_cost.rate(data, one, 2),
                "two_processes_over_one_with_four_islands": search_cost.rate(data, two, 4)
                / search_cost.rate(data, one, 4),
                "migration": search_cost.migration(data, cores[:2]),
            }
    print(json.dumps(figures, indent=2))
    return figures


def main() -> None:
    """Print each figure as it comes, and write scaling.json and scaling.png."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--only", choices=("generations", "search"))
    arguments, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    arguments.out.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = {}
    if arguments.only != "search":
        results["generations"] = generations(cores)
        draw(results["generations"]).savefig(arguments.out / "scaling.png", dpi=80)
    if arguments.only != "generations":
        results["search"] = search(cores)
    (arguments.out / "scaling.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()

"""What every experiment's script does: options, running its jobs with progress, and the report."""

import argparse
import csv
import os
import sys
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure

from gpsajax.cache import cache_xla_programs


@dataclass(frozen=True)
class Script:
    """One invocation."""

    out: Path
    seed: int
    quick: bool
    only: Sequence[str] = ()

    @classmethod
    def from_command_line(cls, description: str | None, parts: Sequence[str] = ()) -> "Script":
        """Read the options, and make the folder. With `parts`, `--only` chooses among them."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the report")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--quick", action="store_true", help="a few tiny runs, as a check")
        if parts:
            parser.add_argument("--only", nargs="+", choices=parts, default=parts)
        script = cls(**vars(parser.parse_args()))
        if script.seed < 0:
            parser.error("--seed must be 0 or more")
        try:
            script.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"--out {script.out} cannot be a folder: {error.strerror}")
        cache_xla_programs()
        return script

    def runs(self, count: int) -> int:
        """The number of runs of a study."""
        return 4 if self.quick else count

    def budget(self, evaluations: float) -> int:
        """The node evaluations of a run."""
        return int(evaluations / 100 if self.quick else evaluations)

    def rng(self, *purpose: object) -> np.random.Generator:
        """A stream of its own for each purpose, whatever the order in which jobs run."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(purpose).encode())])

    def keys(self, runs: int, *purpose: object) -> jax.Array:
        """One key for each run."""
        return jax.random.split(jax.random.key(self.rng(*purpose).integers(2**31)), runs)

    def write_report(self, title: str, sections: Iterable[str]) -> None:
        """Write report.md."""
        note = " These are `--quick` runs, far too few and short to mean anything." * self.quick
        text = "\n\n".join([f"# {title}", f"Seed {self.seed}.{note}", *sections])
        (self.out / "report.md").write_text(text + "\n", encoding="utf-8")
        print(self.out / "report.md")

    def write_rows(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Write raw results as CSV."""
        with (self.out / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def picture(self, name: str, figure: Figure, caption: str) -> str:
        """Save a figure, and return its Markdown."""
        figure.savefig(self.out / f"{name}.png", dpi=90)
        return f"![{caption}]({name}.png)"


def run_jobs[Name: Hashable, Result](
    jobs: Mapping[Name, Callable[[], Result]],
) -> dict[Name, Result]:
    """Run jobs side by side, so that one's compiling and serial steps leave no core idle."""
    started = time.monotonic()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        futures = {pool.submit(job): name for name, job in jobs.items()}
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            seconds = time.monotonic() - started
            print(f"[{done}/{len(jobs)}] {seconds:4.0f} s  {futures[future]}", file=sys.stderr)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {name: future.result() for future, name in futures.items()}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    return "\n".join(
        f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows)
    )


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    """A figure and its `[rows, columns]` axes."""
    figure = Figure(figsize=(1 + 3.6 * columns, 0.8 + 2.5 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)

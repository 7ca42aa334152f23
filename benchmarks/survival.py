"""Kill a search at random moments, and interrupt one: `python -m benchmarks.survival`."""

import argparse
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.commands import PROGRAM, search, write_plant
from gpsajax.model.model import load


def kills(folder: Path, count: int) -> None:
    """Each run has its own checkpoint, is killed once, and is then run again to its end."""
    command = "regress", write_plant(folder / "small.csv", 400), "--generations", 300, "--seed", 1
    search(*command)
    whole, cost = search(*command)
    same = resumed = 0
    moments = np.random.default_rng(0).uniform(0.3, 1, count) * cost.seconds
    for number, moment in enumerate(moments):
        kept = (*command, "--checkpoint", folder / str(number))
        with _started(*kept) as child:
            time.sleep(moment)
            child.kill()
        resumed += (folder / str(number) / "search.npz").exists()
        model = search(*kept)[0]
        same += (model.formula, model.front) == (whole.formula, whole.front)
    print(
        f"kill -9: {same} of {count} ended as the unbroken run; {resumed} had a checkpoint by then"
    )


def stops(folder: Path) -> None:
    """How long after a signal, or after its time limit, a search of 200,000 rows has ended."""
    data, out = write_plant(folder / "large.csv", 200_000), folder / "model.json"
    search("identify", data, "--generations", 1)
    for number, moment in ((signal.SIGINT, 3), (signal.SIGINT, 12), (signal.SIGTERM, 12)):
        with _started("identify", data, "--out", out) as child:
            time.sleep(moment)
            child.send_signal(number)
            sent = time.monotonic()
            status, seconds = child.wait(), time.monotonic() - sent
        made = load(out).provenance
        print(f"{number.name} at {moment} s: status {status} after {seconds:.1f} s,", end=" ")
        print(f"with generation {made and made.generations} saved")
        out.unlink()
    print(f"--seconds 15 took {search('identify', data, '--seconds', 15)[1].seconds:.1f} s")


def _started(*arguments: object) -> subprocess.Popen[bytes]:
    words = [*PROGRAM, *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def main() -> None:
    """Print each figure as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    count = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        stops(Path(folder))
        kills(Path(folder), count)


if __name__ == "__main__":
    main()

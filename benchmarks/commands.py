"""Run the command line as a user would, and time it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpsajax.model.model import Model, load

PROGRAM = sys.executable, "-m", "gpsajax"


class Cost(NamedTuple):
    """Of a whole process."""

    seconds: float
    peak_mib: float


def run(*command: object, cache: Path | None = None) -> Cost:
    """Run a program to its end, with this cache of compiled code or else the user's."""
    environment = os.environ | ({"GPSAJAX_CACHE_DIR": str(cache)} if cache else {})
    words, started = list(map(str, command)), time.monotonic()
    with tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=errors, env=environment)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(words)} failed:\n{errors.read()}")
    return Cost(time.monotonic() - started, usage.ru_maxrss / 1024)


def pinned(cores: Sequence[int], code: str) -> list[str]:
    """A command that runs Python code on these cores. XLA sizes its threads when it starts."""
    return [sys.executable, "-c", f"import os; os.sched_setaffinity(0, {list(cores)}); {code}"]


def call_apart(
    function: Callable[..., Any], *arguments: Any, cores: Sequence[int], platform: str = "",
    seconds: float | None = None,
) -> Any:  # fmt: skip
    """Call a benchmark's function in a new process. Arguments and result are plain data."""
    module = f"benchmarks.{Path(function.__code__.co_filename).stem}"
    call = f"{module}.{function.__name__}(*{arguments!r})"
    code = f"import json, {module}; print(json.dumps({call}))"
    environment = os.environ | ({"JAX_PLATFORMS": platform} if platform == "cpu" else {})
    with subprocess.Popen(
        pinned(cores, code), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        env=environment, process_group=0,
    ) as child:  # fmt: skip
        try:
            out, errors = child.communicate(timeout=seconds)
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)  # What it started would disturb later timings.
            raise
    if child.returncode:
        raise RuntimeError(f"{call} ended with status {child.returncode}:\n{errors}")
    return json.loads(out.splitlines()[-1])


def default_platform() -> str:
    """JAX's, asked in another process so that this one holds no GPU."""
    # Importing gpsajax quietens JAX's CUDA plugin where there is no GPU.
    probe = [sys.executable, "-c", "import gpsajax, jax; print(jax.default_backend())"]
    return subprocess.check_output(probe, text=True).strip()


def search(*arguments: object) -> tuple[Model, Cost]:
    """A searching command's model, and what the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model.json")
        cost = run(*PROGRAM, *arguments, "--out", out)
        return load(out), cost


def write_plant(path: Path, rows: int, seed: int = 0) -> Path:
    """A CSV file of a noisy Wiener-Hammerstein system, with a spare input."""
    import pyarrow as pa
    import pyarrow.csv
    from scipy.signal import lfilter

    u, v, noise = np.random.default_rng(seed).normal(size=(3, rows))
    y = lfilter([0.4, 0.2], [1, -0.5], np.tanh(lfilter([0.6], [1, -0.7], u))) + 0.01 * noise
    pyarrow.csv.write_csv(pa.table({"u": u.round(6), "v": v.round(6), "y": y.round(6)}), path)
    return path

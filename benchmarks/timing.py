"""Time JAX's calls, and the operations inside them."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax

_CONTAINERS = ("while", "call", "conditional")  # Their insides are timed too.


def median_seconds(
    call: Callable[[], Any], patience: float = 1.0, *, is_warm: bool = False
) -> float:
    """Over about `patience` seconds. A first call, which may compile, does not count."""
    if not is_warm:
        jax.block_until_ready(call())
    times: list[float] = []
    while sum(times) < patience:
        started = time.perf_counter()
        jax.block_until_ready(call())
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2]


@contextmanager
def operation_times() -> Iterator[Counter[str]]:
    """Once the block ends, the counter holds the nanoseconds of each of XLA's operations."""
    totals: Counter[str] = Counter()
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with TemporaryDirectory() as folder:
        jax.profiler.start_trace(folder, profiler_options=options)
        try:
            yield totals
        finally:
            jax.profiler.stop_trace()
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    for line in (line for plane in trace.planes for line in plane.lines):
        for event in line.events:
            name = dict(event.stats).get("hlo_op")
            if name and not name.startswith(_CONTAINERS):
                totals[name] += int(event.duration_ns)


def origins(compiled: jax.stages.Compiled) -> dict[str, str]:
    """For each operation, the nest of named scopes and functions that it was traced in."""
    return dict(re.findall(r'%(\S+) = .*op_name="([^"]*)"', compiled.as_text() or ""))

"""Compile a whole search for an H100 that is not there, and read what the compilers plan."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import jobs

_MULTIPROCESSORS, _MEMORY = 132, 80 * 10**9
_SHARED, _REGISTERS, _WARPS, _BLOCKS = 228 * 1024, 65536, 64, 32  # For each multiprocessor.
_H100 = f"""
platform_name: "CUDA"
device_description_str: "H100"
dnn_version_info {{ major: 9 minor: 12 }}
gpu_device_info {{
  cuda_compute_capability {{ major: 9 minor: 0 }}
  core_count: {_MULTIPROCESSORS} fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: {_MEMORY} memory_bandwidth: {3350 * 10**9} l2_cache_size: {50 * 2**20}
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: {32 * _WARPS}
  registers_per_core_limit: {_REGISTERS} registers_per_block_limit: {_REGISTERS}
  shared_memory_per_core: {_SHARED} shared_memory_per_block: {48 * 1024}
  shared_memory_per_block_optin: {_SHARED - 1024}
  block_dim_limit_x: {2**31 - 1} block_dim_limit_y: 65535 block_dim_limit_z: 65535
}}
"""
# Operations that only name or pass on buffers.
_FREE = {"parameter", "constant", "bitcast", "tuple", "get-tuple-element"}


def plan(job: str, data: str, options: dict[str, Any]) -> dict[str, Any]:
    """This needs a process of its own, since it sets how JAX starts."""
    from cuda.pathfinder import find_nvidia_binary_utility

    toolkit = Path(find_nvidia_binary_utility("ptxas")).parents[1]
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={toolkit} --xla_gpu_autotune_level=0"
    import jax

    from gpsajax.runtime import sites
    from gpsajax.search.budget import Budget
    from gpsajax.search.islands import Islands

    task = jobs.posed(job, data, **options)
    site = sites.gpu_of(jax.devices("cpu"), _MULTIPROCESSORS, 0.75 * _MEMORY)
    with _compiling_only() as (programs, kernels), Islands(task, site) as islands:
        budget = Budget(task.options, np.inf)
        islands.populate(budget)
        islands.advance(0.0, budget, 1)
        islands.migrate()
        islands.welcome(islands.own_fronts())
    memories = [program.memory_analysis() for program in programs.values()]
    resting = len(islands.cohorts) * programs["_step"].memory_analysis().argument_size_in_bytes
    working = max(memory.temp_size_in_bytes + memory.output_size_in_bytes for memory in memories)
    return {
        "peak_gib": (resting + working) / 2**30,
        "estimate_gib": islands.layout.needed / 2**30,
        "islands": islands.count,
        "cohorts": len(islands.cohorts),
        "children": islands.children,
        **_launches(programs["_step"].as_text()),
        "kernels": {name: _resources(*found) for name, found in kernels.items()},
    }


@contextmanager
def _compiling_only() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The search's programs are compiled for the H100, and give zeros instead of running."""
    import jax
    from jax.experimental import topologies

    from gpsajax.evaluate.tuned import cuda
    from gpsajax.runtime.compile_cache import CachedJit

    h100 = topologies.get_topology_desc(platform="cuda", target_config=_H100, topology="1x1x1")
    sharding = jax.sharding.SingleDeviceSharding(h100.devices[0])
    programs: dict[str, Any] = {}
    kernels: dict[str, Any] = {}

    def compile_program(self: Any, key: Any, arguments: Any) -> Any:
        shapes = jax.tree.map(
            lambda a: jax.ShapeDtypeStruct(np.shape(a), jax.typeof(a).dtype, sharding=sharding),
            arguments,
        )
        lowered = jax.jit(self.function, keep_unused=True).lower(*shapes)
        programs[self.function.__name__] = lowered.compile()
        return lambda *_: jax.tree.map(
            lambda a: np.broadcast_to(a.dtype.type(0), a.shape), lowered.out_info
        )

    def compile_kernel(kernel: Any, capability: Any, real: Any = cuda.compile_kernel) -> Any:
        code = real(kernel, capability)
        kernels[kernel.build.__name__.removeprefix("build_")] = code.ptx, kernel.block.workers
        return code

    with (
        mock.patch.object(CachedJit, "_load_or_compile", compile_program),
        mock.patch.object(cuda, "compile_kernel", compile_kernel),
        mock.patch.object(cuda.HOST, "devices", lambda: {0: (9, 0)}),
        mock.patch("gpsajax.evaluate.backends.cuda_obstacle", lambda platform: None),
    ):
        yield programs, kernels


def _launches(program: str) -> dict[str, int]:
    """A loop would make XLA's launches depend on its trips, so those are counted apart."""
    entry = program[program.index("\nENTRY ") :]
    operations = re.findall(r"^\s+(?:ROOT )?%\S+ = .*? ([a-z-]+)\(", entry, re.M)
    return {
        "own_launches": program.count('custom_call_target="gpsajax_'),
        "all_launches": sum(name not in _FREE for name in operations),
        "loops": operations.count("while"),
    }


def _resources(ptx: str, threads: int) -> dict[str, float]:
    """By `ptxas -v`. Registers are given out to a warp in 256s, and a block takes 1 KiB more."""
    from cuda.pathfinder import find_nvidia_binary_utility

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx)
        command = [find_nvidia_binary_utility("ptxas"), "-v", "-arch=sm_90", "k.ptx"]
        report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    registers, shared, spills = (
        int(re.findall(pattern, report.stderr)[0])
        for pattern in (r"Used (\d+) registers", r"(\d+) bytes smem", r"(\d+) bytes spill stores")
    )
    warps, for_a_warp = threads // 32, -(-registers // 8) * 256
    by_registers = (
        _REGISTERS // 4 // for_a_warp * 4 // warps
    )  # Each of four schedulers has its own.
    blocks = min(by_registers, _SHARED // (shared + 1024), _WARPS // warps, _BLOCKS)
    return {
        "threads": threads,
        "registers": registers,
        "shared_bytes": shared,
        "spilled_bytes": spills,
        "blocks_on_a_multiprocessor": blocks,
        "occupancy": blocks * warps / _WARPS,
    }

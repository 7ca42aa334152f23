"""The `cpu` back end: the interpreter as SIMD code, on all cores."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import llvmlite.binding
import numba
import numpy as np
from jax import Array
from numba import types

from gpsajax.evaluate.tuned import llvm_lanes, xla_threads
from gpsajax.evaluate.tuned.host import (
    Block,
    Compiler,
    Demand,
    Kernel,
    Tiling,
    ceil_div,
    fingerprint,
    power_of_two,
)
from gpsajax.evaluate.tuned.launch import BUFFER_IS_INTEGER
from gpsajax.evaluate.tuned.numba_cache import compile_cfunc

COMPILER = Compiler(
    numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    ),
    llvm_lanes.inline,
    llvm_lanes.inline(lambda m: None),  # A block is one thread.
    numba.njit(inline="always"),
)

_DECODING_COST = 3  # In passes over one vector register.
_ENOUGH_ITEMS = 64  # To keep the cores busy. Fixed, so that sums do not depend on the machine.
_CHUNK_EFFORT = 20_000  # Instructions that are worth waking a thread for.
_LEAST_COLUMNS = 8  # Of a Jacobian, in one tile.
_RECORDED = 4096  # So that the residuals stay in the first-level cache.

_kernels: dict[int, Kernel] = {}
work: Any = None  # Set for each compilation of `_entry`.


class CpuHost:
    """See `Host`."""

    def tiling(self, demand: Demand) -> Tiling:
        """The tile that needs the least time, padding and decoding counted."""
        trees, chains, windows = demand[:3]
        register = register_bytes() // demand.itemsize

        def cost(tile: tuple[int, int]) -> tuple[float, bool, int]:
            passes = ceil_div(chains, tile[0]) * ceil_div(windows, tile[1])
            time = passes * (_DECODING_COST + ceil_div(tile[0] * tile[1], register))
            # One register of chains loads the least, and lets dead lanes be skipped soonest.
            return time, tile[0] < register, tile[0]

        # Gains that differ by lane fill the first-level cache, which limits the tile.
        sizes = [1 << power for power in range((8 * register).bit_length())]
        tiles = [
            (across, down)
            for across in sizes
            for down in sizes
            if across <= min(power_of_two(chains), 4 * register)
            and down <= power_of_two(windows)
            and across * down <= (8 if across == 1 else 4) * register
        ]
        across, down = min(tiles, key=cost)
        wanted_parts = ceil_div(_ENOUGH_ITEMS, trees * ceil_div(chains, across))
        return Tiling(across, down, down, min(wanted_parts, ceil_div(windows, 16 * down)))

    def team_tiling(self, demand: Demand) -> Tiling:
        """Narrow tiles waste few lanes on a small tree; with one window, they wait on latency."""
        register = max(register_bytes() // demand.itemsize, _LEAST_COLUMNS)
        down = min(power_of_two(demand.windows), 4)
        return Tiling(register * (1 + (down == 1)), down, down, 1, Block(recorded=_RECORDED))

    def run(
        self,
        kernel: Kernel,
        items: int,
        effort: int,
        scratch: int,
        result: jax.ShapeDtypeStruct,
        buffers: Sequence[Array],
    ) -> Array:
        """See `Host`."""
        chunk = ceil_div(_CHUNK_EFFORT, effort)
        scratch_bytes = scratch * np.dtype(kernel.dtype).itemsize
        return xla_threads.call(load_kernel(kernel), items, chunk, scratch_bytes, result, buffers)


@cache
def processor() -> str:
    """What compiled code may assume of this CPU."""
    binding = llvmlite.binding
    return f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"


@cache
def register_bytes() -> int:
    """The width of this CPU's vector registers."""
    features = llvmlite.binding.get_host_cpu_features()
    # Registers narrower than AVX's usually come 32 at a time, so take them in pairs.
    return 64 if features.get("avx512f") else 32


def kernels_in(program: str) -> list[Kernel]:
    """Those that the text of a lowered program calls."""
    return [_kernels[key] for key in xla_threads.keys_in(program)]


@cache
def load_kernel(kernel: Kernel) -> int:
    """Compile it, or read it from disk. Returns the key by which programs call it."""
    name, is_lasting = fingerprint(kernel, processor())
    reals, integers = types.CPointer(getattr(types, kernel.dtype)), types.CPointer(types.int32)
    buffers = [integers if is_integer else reals for is_integer in BUFFER_IS_INTEGER]
    signature = types.void(types.int64, types.int64, reals, *buffers)
    built = kernel.build(COMPILER, kernel)
    compiled = compile_cfunc(_entry, signature, f"kernel_{name}", is_lasting=is_lasting, work=built)
    key = int(name[:15], 16)
    _kernels[key] = kernel
    xla_threads.register(key, compiled)
    return key


def _entry(
    first: int, stop: int, scratch: Any, result: Any, code: Any, jobs: Any, factors: Any,
    gains: Any, data: Any, settings: Any, sizes: Any,
) -> None:  # fmt: skip
    for item in range(first, stop):
        work(item, 0, scratch, scratch, result, code, jobs, factors, gains, data, settings, sizes)


HOST = CpuHost()

"""Compile a kernel for an NVIDIA GPU, and keep it on disk. This needs the compiler, but no GPU."""

import pickle
import re
import threading
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import nvjitlink
from numba_cuda_mlir import compiler, cuda, tools, types
from numba_cuda_mlir.extending import refresh_registries

from gpsajax import cache as disk
from gpsajax.evaluate.tuned import mlir_lanes
from gpsajax.evaluate.tuned.host import Compiler, Kernel, fingerprint
from gpsajax.evaluate.tuned.launch import BUFFER_IS_INTEGER

_JIT = cuda.jit(device=True, inline="always")
COMPILER = Compiler(_JIT, mlir_lanes.inline, cuda.syncthreads, _JIT)

_SHARED_BYTES, _RESERVED_BYTES = 228 * 1024, 1024  # Of an H100: a multiprocessor, and each block.
_MOST_BLOCKS = 16  # The least that any multiprocessor holds.

_compiling = threading.Lock()  # The compiler's registries are shared by all threads.
_target = threading.local()
_ask_the_gpu = tools.get_gpu_compute_capability


class Code(NamedTuple):
    """Of `entry(items, scratch, result, far, *buffers)`, where each block has `scratch` of `far`.

    The GPU is given the cubin, since a driver refuses PTX from a toolkit that is newer than itself.
    """

    cubin: bytes
    ptx: str
    entry: str


def _capability(as_type: type = str) -> Any:
    """The compiler asks even when it is told, and would open a context on GPU 0 for the answer."""
    if (capability := getattr(_target, "capability", None)) is None:
        return _ask_the_gpu(as_type)
    return capability if as_type is tuple else tools.format_arch(capability)


tools.get_gpu_compute_capability = _capability


def compile_kernel(kernel: Kernel, capability: tuple[int, int]) -> Code:
    """Or read it from disk."""
    with _compiling:
        return _read_or_compile(kernel, capability)


@cache
def _read_or_compile(kernel: Kernel, capability: tuple[int, int]) -> Code:
    toolkit = version("numba-cuda-mlir"), tools.get_cuda_runtime_version(), nvjitlink.version()
    name, is_lasting = fingerprint(kernel, capability, toolkit)
    if is_lasting and (kept := disk.read("cubins", name)):
        return pickle.loads(kept)
    _target.capability = capability
    try:
        code = _compile(kernel, capability)
    finally:
        _target.capability = None
    if is_lasting:
        disk.write("cubins", name, pickle.dumps(code))
    return code


def _compile(kernel: Kernel, capability: tuple[int, int]) -> Code:
    work, block = kernel.build(COMPILER, kernel), kernel.block
    shared_memory = mlir_lanes.shared_memory(block.near, kernel.dtype)
    advance, at_once = mlir_lanes.inline(mlir_lanes.Lanes.step_over), block.workers // block.team

    def entry(
        items: int, scratch: int, result: Any, far: Any, code: Any, jobs: Any, factors: Any,
        gains: Any, data: Any, settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        near, own, worker = (
            shared_memory(),
            advance(far, cuda.blockIdx.x, scratch),
            cuda.threadIdx.x,
        )
        item = cuda.blockIdx.x * at_once + (worker if at_once > 1 else 0)
        while item < items:
            work(item, worker, near, own, result, code, jobs, factors, gains, data, settings, sizes)
            item += cuda.gridDim.x * at_once

    entry.__annotations__ = {}  # The compiler would read them as a signature.
    refresh_registries()  # Or only the first kernel would find its intrinsics.
    reals, integers = types.CPointer(getattr(types, kernel.dtype)), types.CPointer(types.int32)
    buffers = [integers if is_integer else reals for is_integer in BUFFER_IS_INTEGER]
    signature = types.void(types.int32, types.int32, reals, *buffers)
    # Without a bound the compiler takes so many registers that they, not memory, limit the blocks.
    resident = _SHARED_BYTES // (block.near * np.dtype(kernel.dtype).itemsize + _RESERVED_BYTES)
    bounds = block.workers, min(resident, _MOST_BLOCKS)
    compiled = compiler.compile_result(
        cuda.jit(entry, cc=capability, launch_bounds=bounds), signature
    )
    ptx = compiled.ptx.rstrip("\0")  # For the newest GPUs it comes with a C string's end.
    return Code(bytes(compiled.metadata["cubin"]), ptx, re.findall(r"\.entry (\w+)", ptx)[0])

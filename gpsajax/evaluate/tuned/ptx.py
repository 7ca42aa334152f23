"""Compile a kernel to PTX, and keep it on disk. This needs NVIDIA's compiler, but no GPU."""

from functools import cache
from importlib.metadata import version
from typing import Any

from cuda.bindings import nvvm
from numba_cuda_mlir import cuda, types
from numba_cuda_mlir.extending import refresh_registries

from gpsajax import cache as disk
from gpsajax.evaluate.tuned import mlir_lanes
from gpsajax.evaluate.tuned.host import Compiler, Kernel, fingerprint
from gpsajax.evaluate.tuned.launch import BUFFER_IS_INTEGER

COMPILER = Compiler(cuda.jit(device=True, inline="always"), mlir_lanes.inline)


@cache
def kernel_ptx(kernel: Kernel, scratch: int, capability: tuple[int, int]) -> str:
    """The PTX of `entry(items, result, *buffers)`, in which each thread works on one item."""
    compilers = version("numba-cuda-mlir"), nvvm.version()
    name, is_lasting = fingerprint(kernel, scratch, capability, compilers)
    if is_lasting and (kept := disk.read("ptx", name)):
        return kept.decode()
    ptx = _compile(kernel, scratch, capability)
    if is_lasting:
        disk.write("ptx", name, ptx.encode())
    return ptx


def _compile(kernel: Kernel, scratch: int, capability: tuple[int, int]) -> str:
    # Local memory, not shared: only the cells that a tree touches take room in the cache, so the
    # largest possible tree does not set the occupancy.
    work, own_memory = (
        kernel.build(COMPILER, kernel),
        mlir_lanes.local_memory(scratch, kernel.dtype),
    )

    def entry(
        items: int, result: Any, code: Any, jobs: Any, factors: Any, gains: Any, data: Any,
        settings: Any, sizes: Any,
    ) -> None:  # fmt: skip
        memory, item = own_memory(), cuda.grid(1)
        if item < items:
            work(item, memory, result, code, jobs, factors, gains, data, settings, sizes)

    entry.__annotations__ = {}  # The compiler would read them as a signature.
    refresh_registries()  # Or only the first kernel would find its intrinsics.
    reals, integers = types.CPointer(getattr(types, kernel.dtype)), types.CPointer(types.int32)
    buffers = [integers if is_integer else reals for is_integer in BUFFER_IS_INTEGER]
    ptx, _ = cuda.compile_ptx(entry, types.void(types.int32, *buffers), cc=capability)
    return ptx.rstrip("\0")  # For the newest GPUs it comes with a C string's end.

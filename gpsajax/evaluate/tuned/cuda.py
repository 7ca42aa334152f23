"""The `cuda` back end: the interpreter on an NVIDIA GPU, on XLA's own stream and buffers."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from cuda.core import LaunchConfig, ObjectCode, Stream, launch
from jax import Array

from gpsajax.errors import OptionError
from gpsajax.evaluate.tuned import python_calls
from gpsajax.evaluate.tuned.cubins import Code, compile_kernel
from gpsajax.evaluate.tuned.host import (
    FAR_BYTES,
    Block,
    Demand,
    Kernel,
    Tiling,
    ceil_div,
    fingerprint,
    power_of_two,
)
from gpsajax.evaluate.tuned.mlir_lanes import WIDEST_ACCESS
from gpsajax.evaluate.tuned.python_calls import Call

WARP = 32

_ENOUGH_THREADS = 1 << 17  # To fill the largest GPUs.
_BANKS_BYTES = 128  # Shared memory serves one row of its banks at a time.
_WARP_BYTES = 24 * 1024  # Of shared memory, at most, for workers that work alone.
# Two warps run 32 columns on four windows at once, and seven such blocks share a multiprocessor.
_TEAM, _TEAM_BYTES, _RECORDED = 2 * WARP, 31 * 1024, 512


class Plan(NamedTuple):
    """One launch. `sizes` are the bytes of its result, its far memory and its other buffers."""

    blocks: int
    workers: int
    items: int
    scratch: int
    sizes: tuple[int, ...]


class CudaHost:
    """See `Host`."""

    platform = "CUDA"

    def tiling(self, demand: Demand) -> Tiling:
        """Several lanes for each thread spread the cost of decoding.

        But first a tree should fill a warp, since threads with different trees take turns.
        """
        trees, chains, windows, nodes, cells, itemsize = demand
        lanes = min(WIDEST_ACCESS // itemsize, power_of_two(ceil_div(chains * windows, WARP)))
        across = min(lanes, power_of_two(chains))
        down = lanes // across
        tiles, window_tiles = ceil_div(chains, across), ceil_div(windows, down)
        wanted = max(ceil_div(WARP, tiles), ceil_div(_ENOUGH_THREADS, trees * tiles))
        most = _WARP_BYTES // itemsize
        rings = min(cells * lanes * WARP, most * 3 // 4)
        block = Block(WARP, 1, WARP, min(rings + nodes * across * WARP, most), rings)
        # Neighbouring threads then read neighbouring numbers.
        group = down * min(WARP, power_of_two(window_tiles))
        return Tiling(across, down, group, min(power_of_two(wanted), window_tiles), block)

    def team_tiling(self, demand: Demand) -> Tiling:
        """Each thread takes one column, on two windows if there are several."""
        down = min(demand.windows, 2)
        weave, near = (size // demand.itemsize for size in (_BANKS_BYTES // down, _TEAM_BYTES))
        return Tiling(1, down, down, 1, Block(_TEAM, _TEAM, weave, near, recorded=_RECORDED))

    def run(
        self,
        kernel: Kernel,
        items: int,
        effort: int,
        scratch: int,
        result: jax.ShapeDtypeStruct,
        buffers: Sequence[Array],
    ) -> Array:
        """See `Host`. A block takes several items if the far memory has no room for more blocks."""
        if max(items, scratch) >= 2**30:
            raise OptionError("The work is too large for one launch. Use a smaller population.")
        block, dtype = kernel.block, np.dtype(kernel.dtype)
        room = max(FAR_BYTES // (scratch * dtype.itemsize), 1)
        blocks = min(ceil_div(items, block.workers // block.team), room)
        results = result, jax.ShapeDtypeStruct((blocks, scratch), dtype)
        arrays: list[Any] = [*results, *buffers]
        sizes = tuple(array.size * array.dtype.itemsize for array in arrays)
        plan = Plan(blocks, block.workers, items, scratch, sizes)
        codes = {device: compile_kernel(kernel, kind) for device, kind in self.devices().items()}
        target = f"gpsajax_{fingerprint(kernel, plan, type(self).__name__)[0]}"
        python_calls.register(target, self.platform, partial(self.launch, codes, plan))
        return jax.ffi.ffi_call(target, results)(*buffers)[0]

    def devices(self) -> dict[int, tuple[int, int]]:
        """The compute capability of each of this process's GPUs, by the driver's number for it."""
        kinds = {
            d.local_hardware_id: d.compute_capability for d in jax.local_devices(backend="gpu")
        }
        return {n: (int(kind.split(".")[0]), int(kind.split(".")[1])) for n, kind in kinds.items()}

    def launch(self, codes: dict[int, Code], plan: Plan, call: Call) -> None:
        """Numba's own launch takes far longer than cuda.core's with bare pointers."""
        launch(
            Stream.from_handle(call.stream),
            LaunchConfig(grid=plan.blocks, block=plan.workers),
            _loaded(codes[call.device]),
            np.int32(plan.items),
            np.int32(plan.scratch),
            *call.addresses(2, len(plan.sizes) - 2),
        )


@cache
def _loaded(code: Code) -> Any:
    """A library's kernel belongs to no context: each launch runs in that of its device's stream."""
    return ObjectCode.from_cubin(code.cubin).get_kernel(code.entry)


HOST = CudaHost()

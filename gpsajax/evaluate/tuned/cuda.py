"""The `cuda` back end: the interpreter on an NVIDIA GPU, on XLA's own stream and buffers."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from cuda.core import LaunchConfig, ObjectCode, Stream, launch
from jax import Array
from jax.experimental.buffer_callback import buffer_callback

from gpsajax.errors import OptionError
from gpsajax.evaluate.tuned.host import Kernel, Tiling, ceil_div, power_of_two
from gpsajax.evaluate.tuned.mlir_lanes import WIDEST_ACCESS
from gpsajax.evaluate.tuned.ptx import kernel_ptx

WARP = 32

_ENOUGH_THREADS = 1 << 17  # To fill the largest GPUs.
# The driver sets this much aside for every thread that the GPU can hold at once.
_THREAD_BYTES = 8192


class CudaHost:
    """See `Host`."""

    def tiling(self, population: int, chains: int, windows: int, cells: int, bytes_: int) -> Tiling:
        """Several lanes for each thread spread the cost of decoding.

        But first a tree should fill a warp, since threads with different trees take turns.
        """
        lanes = min(WIDEST_ACCESS // bytes_, power_of_two(ceil_div(chains * windows, WARP)))
        while lanes > 1 and lanes * cells * bytes_ > _THREAD_BYTES:
            lanes //= 2
        across = min(lanes, power_of_two(chains))
        down = lanes // across
        tiles, window_tiles = ceil_div(chains, across), ceil_div(windows, down)
        wanted = max(ceil_div(WARP, tiles), ceil_div(_ENOUGH_THREADS, population * tiles))
        parts = min(power_of_two(wanted), window_tiles)
        # Neighbouring threads then read neighbouring numbers.
        return Tiling(across, down, down * min(WARP, power_of_two(window_tiles)), parts)

    def run(
        self,
        kernel: Kernel,
        items: int,
        effort: int,
        scratch: int,
        result: jax.ShapeDtypeStruct,
        buffers: Sequence[Array],
    ) -> Array:
        """See `Host`. Numba's own launch takes far longer than cuda.core's with bare pointers."""
        if items > 2**31 - WARP:
            raise OptionError("The work is too large for one launch. Use a smaller population.")
        loaded, config = (
            _load(kernel, scratch),
            LaunchConfig(grid=ceil_div(items, WARP), block=WARP),
        )

        def callback(context: Any, *arrays: Any) -> None:
            pointers = [array.__cuda_array_interface__["data"][0] for array in arrays]
            launch(Stream.from_handle(context.stream), config, loaded, np.int32(items), *pointers)

        return buffer_callback(callback, result)(*buffers)


@cache
def _load(kernel: Kernel, scratch: int) -> Any:
    """A library's kernel belongs to no context: each launch runs in that of its device's stream."""
    kinds = (device.compute_capability.split(".") for device in jax.local_devices(backend="gpu"))
    ptx = kernel_ptx(kernel, scratch, min((int(major), int(minor)) for major, minor in kinds))
    return ObjectCode.from_ptx(ptx.encode()).get_kernel(re.findall(r"\.entry (\w+)", ptx)[0])


HOST = CudaHost()

"""Run the cuda back end's PTX on the host, a block at a time, so that CI checks its results.

A block's threads take turns from one barrier to the next. Every access is checked against the
buffers and for alignment, and two threads must not meet at a word unless both only read it.
"""

import ctypes

import numba
import numpy as np
from numba import types

from gpsajax.evaluate.tuned.cuda import CudaHost
from gpsajax.evaluate.tuned.xla_threads import _words
from tests.emulator.translation import DONE, UNSUPPORTED, translate

FAULTS = (None, "an access out of bounds", "a misaligned access", "a race between two threads")
FAULT, EPOCH, COUNT, SINK, SPANS = 0, 1, 2, 3, 8  # Words of a block's record of its memory.
SEVERAL = 1023  # As a word's reader.


@numba.cfunc(types.int64(types.CPointer(types.int64), *[types.int64] * 4))
def check(memory, address, size, is_store, thread):
    """The address, or else a harmless one. A span is its start, its end and its shadow.

    A shadow has the last writer and reader of each four bytes, as 1024 * epoch + thread.
    """
    for span in range(SPANS, SPANS + 3 * memory[COUNT], 3):
        if memory[span] <= address and address + size <= memory[span + 1]:
            if address % size:
                memory[FAULT] = 2
            if memory[span + 2] == 0:
                memory[FAULT] = 1 if is_store else memory[FAULT]
                return address
            shadow, now = _words(memory[span + 2] + 4 * (address - memory[span])), memory[EPOCH]
            for word in range(0, size // 2, 2):
                for last in (shadow[word], shadow[word + is_store]):
                    if last >= now and last != now + thread:
                        memory[FAULT] = 3
                is_first = shadow[word + 1] < now or shadow[word + 1] == now + thread
                shadow[word + 1 - is_store] = now + (thread if is_store or is_first else SEVERAL)
            return address
    memory[FAULT] = 1
    return memory[SINK]


def poisoned(size):
    """Aligned bytes that read as NaN, so that reading before writing shows."""
    return np.full(2 * (size // 16 + 1), -1, np.int64).view(np.complex128)


def run_grid(ptx, plan, addresses):
    """`addresses` are those of the result, the far memory and the buffers that are only read."""
    code, far_bytes = translate(ptx), plan.sizes[1] // plan.blocks
    shared, sink = poisoned(code.shared_bytes), poisoned(16)
    local = {name: poisoned(plan.workers * size) for name, size in code.local.items()}
    states = np.zeros((plan.workers, len(code.words)), np.uint64)
    threads = np.arange(plan.workers)
    known = dict(zip(code.parameters, [plan.items, plan.scratch, *addresses], strict=True))
    known |= {name: table.ctypes.data for name, table in code.tables.items()}
    known |= {name: local[name].ctypes.data + size * threads for name, size in code.local.items()}
    known |= {"tid.x": threads, "ntid.x": plan.workers, "nctaid.x": plan.blocks}
    known |= {"shared": shared.ctypes.data}

    written = [(shared.ctypes.data, code.shared_bytes), (addresses[1], far_bytes)]
    written += [(addresses[0], plan.sizes[0]), *((a.ctypes.data, a.nbytes) for a in local.values())]
    read = [*zip(addresses[2:], plan.sizes[2:], strict=True)]
    read += [(table.ctypes.data, table.nbytes) for table in code.tables.values()]
    shadows = [np.zeros(size // 2 + 8, np.int64) for _, size in written]
    marks = [shadow.ctypes.data for shadow in shadows] + [0] * len(read)
    spans = [(at, at + size, mark) for (at, size), mark in zip(written + read, marks, strict=True)]
    memory = np.r_[0, 0, len(spans), sink.ctypes.data, [0] * (SPANS - 4), np.ravel(spans)]

    for block in range(plan.blocks):
        start = addresses[1] + block * far_bytes
        memory[SPANS + 3 : SPANS + 5] = start, start + far_bytes
        for address, size in (written[0], (start, far_bytes)):
            ctypes.memset(address, 0xFF, size)
        for name, value in (known | {"ctaid.x": block}).items():
            if name in code.words:
                states[:, code.words[name]] = value
        rows, place = [row.ctypes.data for row in states], memory.ctypes.data
        barrier = 0
        while barrier != DONE:
            memory[EPOCH] += SEVERAL + 1
            reached = {code.run(row, barrier, check.address, place) for row in rows}
            assert not memory[FAULT], f"{FAULTS[memory[FAULT]]}, after barrier {barrier}"
            assert UNSUPPORTED not in reached, "an instruction that is not emulated"
            assert len(reached) == 1, "the threads of a block wait at different barriers"
            barrier = reached.pop()


class EmulatedHost(CudaHost):
    """The cuda host's tiling, PTX and handler, on the CPU's buffers."""

    platform = "cpu"

    def devices(self):
        return {0: (9, 0)}

    def launch(self, codes, plan, call):
        run_grid(codes[0].ptx, plan, call.addresses(2, len(plan.sizes) - 2))

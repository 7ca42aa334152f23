"""Run a compiled kernel from XLA on the CPU, on XLA's own threads.

This is a handler for XLA's foreign function interface, compiled by Numba. One in Python would wait
for the interpreter's lock at each call, and Ctrl-C would land inside it.
"""

import re
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import llvmlite.binding
import numpy as np
from jax import Array
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpsajax.evaluate.tuned import ffi
from gpsajax.evaluate.tuned.host import source_fingerprint
from gpsajax.evaluate.tuned.launch import BUFFER_IS_INTEGER
from gpsajax.evaluate.tuned.numba_cache import compile_cfunc

_TARGET = "gpsajax_kernel"
_BUFFERS = len(BUFFER_IS_INTEGER)
_WORDS = types.CPointer(types.int64)

# Words of the job that a call's threads share. The kernel's buffers follow.
_NEXT, _WORKING, _ITEMS, _CHUNK, _SCRATCH, _KERNEL, _JOB_API, _JOB_FUTURE, _JOB_BUFFERS = range(9)

# Addresses differ between processes, so a cached program names its kernel by a key. The registry
# holds the address of the threads' task and a linked list of (key, kernel, next).
_REGISTRY = np.zeros(2, np.int64)
_entries: dict[int, tuple[np.ndarray, Any]] = {}
_registering = threading.Lock()

_malloc = types.ExternalFunction("malloc", types.int64(types.int64))
_free = types.ExternalFunction("free", types.void(types.int64))


def register(key: int, kernel: Any) -> None:
    """Let programs call the cfunc `kernel(first, stop, scratch, result, *buffers)` by this key."""
    with _registering:
        _register_handler()
        if key not in _entries:
            entry = np.array([key, kernel.address, _REGISTRY[1]], np.int64)
            _entries[key], _REGISTRY[1] = (entry, kernel), entry.ctypes.data


def call(
    key: int,
    items: int,
    chunk: int,
    scratch_bytes: int,
    result: jax.ShapeDtypeStruct,
    buffers: Sequence[Array],
) -> Array:
    """Call a registered kernel on chunks of the items."""
    plan = np.array([key, items, chunk, scratch_bytes], np.int64).view(np.int32)
    return jax.ffi.ffi_call(_TARGET, result)(jnp.asarray(plan), *buffers, label=f"{_TARGET} {key}")


def keys_in(program: str) -> set[int]:
    """The kernels that the text of a lowered program calls, by their labels."""
    return set(map(int, re.findall(rf"{_TARGET} (\d+)", program)))


@cache
def _register_handler() -> tuple[Any, Any]:
    llvmlite.binding.add_symbol("gpsajax_registry", _REGISTRY.ctypes.data)
    suffix = source_fingerprint()[:32]
    task = compile_cfunc(_task, types.void(types.int64), f"task_{suffix}")
    handler = compile_cfunc(_handler, types.int64(_WORDS), f"handler_{suffix}")
    _REGISTRY[0] = task.address
    ffi.register(_TARGET, handler.address, "cpu")
    return task, handler


def _handler(frame: Any) -> int:
    """Start the threads, and work as one of them. Returns XLA's error, or 0."""
    if frame[ffi.EXTENSION] != 0:  # XLA asks for the handler's version and traits.
        metadata = _words(_words(frame[ffi.EXTENSION])[ffi.METADATA])
        metadata[1], metadata[2], metadata[3], metadata[4], metadata[5] = ffi.HANDLER_METADATA
        return 0

    api, arguments = _words(frame[ffi.API]), _words(frame[ffi.ARGUMENTS])
    plan, entry = _words(_words(arguments[0])[ffi.DATA]), _words(_registry()[1])
    while entry[0] != plan[0]:
        entry = _words(entry[2])

    helpers = future = 0
    if plan[1] > plan[2]:
        threads = _structure((1,))
        error = _call(api[ffi.COUNT_THREADS], (_structure((32, 0, frame[ffi.CONTEXT], threads)),))
        if error != 0:
            return error
        helpers = max(min(_words(threads)[0], -(-plan[1] // plan[2])) - 1, 0)
    if helpers > 0:
        request = _structure((24, 0, 0))
        _call(api[ffi.CREATE_FUTURE], (request,))
        future = frame[ffi.FUTURE] = _words(request)[2]

    address = _malloc(8 * (_JOB_BUFFERS + _BUFFERS))
    job = _words(address)
    job[_NEXT], job[_WORKING], job[_KERNEL] = 0, 1 + helpers, entry[1]
    job[_ITEMS], job[_CHUNK], job[_SCRATCH] = plan[1], plan[2], plan[3]
    job[_JOB_API], job[_JOB_FUTURE] = frame[ffi.API], future
    job[_JOB_BUFFERS] = _words(_words(frame[ffi.RESULTS])[0])[ffi.DATA]
    for place in range(1, _BUFFERS):
        job[_JOB_BUFFERS + place] = _words(arguments[place])[ffi.DATA]
    for _ in range(helpers):
        _call(
            api[ffi.SCHEDULE], (_structure((40, 0, frame[ffi.CONTEXT], _registry()[0], address)),)
        )
    _call(_registry()[0], (address,))
    return 0


def _task(address: int) -> None:
    """Take chunks until none is left. The last thread to finish tells XLA, so none waits."""
    job = _words(address)
    memory = _malloc(job[_SCRATCH] + 64)
    scratch, buffers = (memory + 63) & -64, _words(address + 8 * _JOB_BUFFERS)
    while True:
        first = _fetch_add(address + 8 * _NEXT, job[_CHUNK])
        if first >= job[_ITEMS]:
            break
        stop = min(first + job[_CHUNK], job[_ITEMS])
        _call(job[_KERNEL], (first, stop, scratch, buffers[0], buffers[1], buffers[2], buffers[3],
                             buffers[4], buffers[5], buffers[6], buffers[7]))  # fmt: skip
    _free(memory)
    if _fetch_add(address + 8 * _WORKING, -1) == 1:
        api, future = _words(job[_JOB_API]), job[_JOB_FUTURE]
        _free(address)
        if future != 0:
            _call(api[ffi.FINISH_FUTURE], (_structure((24, 0, future)),))


@intrinsic
def _words(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())

    return _WORDS(types.int64), generate


@intrinsic
def _structure(_: Any, words: Any) -> Any:
    """The address of a copy of a tuple of words, on the stack."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), ir.IntType(64))

    return types.int64(types.UniTuple(types.int64, len(words))), generate


@intrinsic
def _registry(_: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        module, name = builder.module, "gpsajax_registry"
        return module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(64), name)

    return _WORDS(), generate


@intrinsic
def _fetch_add(_: Any, address: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw("add", pointer, arguments[1], "acq_rel")

    return types.int64(types.int64, types.int64), generate


@intrinsic
def _call(_: Any, address: Any, words: Any) -> Any:
    """Call the C function at `address` with a tuple of words."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[1])
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(values))
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), values)

    return types.int64(types.int64, types.UniTuple(types.int64, len(words))), generate

"""Call Python from a compiled program, by a name.

A name holds in another process, so a program that has such a call can be kept on disk.
"""

import ctypes
import threading
from collections.abc import Callable
from typing import Any

from gpsajax.evaluate.tuned import ffi

_WORD = ctypes.c_uint64
_FUNCTION = ctypes.CFUNCTYPE(_WORD, _WORD)
_INTERNAL_ERROR = 13

_handlers: dict[str, Any] = {}
_registering = threading.Lock()


class Call:
    """What XLA hands over, for the length of one call."""

    def __init__(self, frame: int) -> None:
        self._frame = _words(frame)

    def addresses(self, results: int, arguments: int) -> list[int]:
        """Of the buffers on the device, results first."""
        buffers = _words(self._frame[ffi.RESULTS])[:results]
        buffers += _words(self._frame[ffi.ARGUMENTS])[:arguments]
        return [_words(buffer)[ffi.DATA] for buffer in buffers]

    @property
    def stream(self) -> int:
        """The handle of the CUDA stream on which the program runs."""
        return self._ask(ffi.GET_STREAM, "stream")

    @property
    def device(self) -> int:
        """The driver's number for the device."""
        return self._ask(ffi.GET_DEVICE, "device")

    def answer(self, function: Callable[["Call"], None]) -> int:
        """XLA's error, or 0. An exception must not escape into C."""
        if extension := self._frame[ffi.EXTENSION]:
            metadata = _words(_words(extension)[ffi.METADATA])
            for place, word in enumerate(ffi.HANDLER_METADATA, 1):
                metadata[place] = word
            return 0
        try:
            function(self)
        except BaseException as error:
            text = ctypes.create_string_buffer(f"{type(error).__name__}: {error}".encode())
            return self._call(ffi.CREATE_ERROR, ctypes.addressof(text), _INTERNAL_ERROR)[0]
        return 0

    def _ask(self, function: int, what: str) -> int:
        error, answer = self._call(function, self._frame[ffi.CONTEXT], 0)
        if error:
            raise RuntimeError(f"XLA did not name the {what}")
        return answer

    def _call(self, function: int, first: int, second: int) -> tuple[int, int]:
        request = (_WORD * 4)(32, 0, first, second)
        address = _words(self._frame[ffi.API])[function]
        return _FUNCTION(address)(ctypes.addressof(request)), request[3]


def register(target: str, platform: str, function: Callable[[Call], None]) -> None:
    """Let `jax.ffi.ffi_call(target, ...)` run the function. A name keeps its first meaning."""
    with _registering:
        if target not in _handlers:
            handler = _FUNCTION(lambda frame: Call(frame).answer(function))
            ffi.register(target, ctypes.cast(handler, ctypes.c_void_p).value or 0, platform)
            _handlers[target] = handler


def _words(address: int) -> Any:
    return ctypes.cast(address, ctypes.POINTER(_WORD))

"""The structures of XLA's foreign function interface, as arrays of 64-bit words.

Each starts with its size in bytes and a pointer to an extension. A wrong place would corrupt
memory, so every place that the handlers use is checked against jaxlib's header before they load.
"""

import ctypes
import re
from functools import cache
from pathlib import Path

import jax

from gpsajax.errors import GpsajaxError

_PLACES: dict[tuple[str, str], int] = {}


def _word(structure: str, field: str, word: int) -> int:
    _PLACES[structure, field] = word
    return word


EXTENSION = _word("CallFrame", "extension_start", 1)
API = _word("CallFrame", "api", 2)
CONTEXT = _word("CallFrame", "ctx", 3)
ARGUMENTS = _word("CallFrame", "args.args", 9)
RESULTS = _word("CallFrame", "rets.rets", 14)
FUTURE = _word("CallFrame", "future", 21)
DATA = _word("Buffer", "data", 3)
METADATA = _word("Metadata_Extension", "metadata", 3)

CREATE_ERROR = _word("Api", "XLA_FFI_Error_Create", 6)
GET_STREAM = _word("Api", "XLA_FFI_Stream_Get", 10)
SCHEDULE = _word("Api", "XLA_FFI_ThreadPool_Schedule", 17)
COUNT_THREADS = _word("Api", "XLA_FFI_ThreadPool_NumThreads", 18)
CREATE_FUTURE = _word("Api", "XLA_FFI_Future_Create", 19)
FINISH_FUTURE = _word("Api", "XLA_FFI_Future_SetAvailable", 20)
GET_DEVICE = _word("Api", "XLA_FFI_DeviceOrdinal_Get", 23)

# The handlers build these whole, with these fields after the first two.
_BUILT = {
    "Api_Version": ("major_version",),
    "Error_Create_Args": ("message", "errc"),
    "Stream_Get_Args": ("ctx", "stream"),
    "DeviceOrdinal_Get_Args": ("ctx", "device_ordinal"),
    "ThreadPool_Schedule_Args": ("ctx", "task", "data"),
    "ThreadPool_NumThreads_Args": ("ctx", "num_threads"),
    "Future_Create_Args": ("future",),
    "Future_SetAvailable_Args": ("future",),
}
_PLACES |= {(name, f): k for name, fields in _BUILT.items() for k, f in enumerate(fields, 2)}
_PLACES |= {("Metadata", "api_version.struct_size"): 1, ("Metadata", "traits"): 4}
_PLACES |= {("Metadata", "state_type_id.type_id"): 5}

# Words 1 to 5 of a handler's metadata: version 0.3 of the interface, no traits and no state.
HANDLER_METADATA = 24, 0, 3 << 32, 0, 0


@cache
def require_known_layout() -> None:
    """Refuse a jaxlib whose structures differ from those above."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text(encoding="utf-8")
    if moved := moved_fields(header):
        raise GpsajaxError(
            f"JAX {jax.__version__} has changed the interface through which kernels are called "
            f"({', '.join(moved)}). Install a JAX that this release of gpsajax asks for."
        )


def moved_fields(header: str) -> list[str]:
    """Those that the header does not declare where they are expected."""
    code = re.sub(r"//.*", "", header)
    code = re.sub(r"_XLA_FFI_API_STRUCT_FIELD\((\w+)\)", r"\1* \1", code)
    bodies = dict(re.findall(r"struct XLA_FFI_(\w+) \{(.*?)\}", code, re.S))

    def offsets(structure: str) -> tuple[dict[str, int], int]:
        """In bytes, of each field and of the end."""
        found: dict[str, int] = {}
        end = 0
        for kind, name in re.findall(r"\s*([^;]*?)\s*(\w+);", bodies.get(structure, "")):
            if (inner := kind.removeprefix("XLA_FFI_")) in bodies:
                (fields, size), alignment = offsets(inner), 8
                fields = {f"{name}.{field}": offset for field, offset in fields.items()}
            else:  # Whatever is no pointer, size or 64-bit integer is an int or an enumeration.
                size = alignment = 8 if re.search(r"\*|size_t|64_t", kind) else 4
                fields = {name: 0}
            end += -end % alignment
            found |= {field: end + offset for field, offset in fields.items()}
            end += size
        return found, end + -end % 8

    return [
        f"{structure}.{field}"
        for (structure, field), word in _PLACES.items()
        if offsets(structure)[0].get(field) != 8 * word
    ]


def register(target: str, handler: int, platform: str) -> None:
    """Let programs call the C function at this address, by the name `target`."""
    require_known_layout()
    capsule = jax.ffi.pycapsule(ctypes.cast(handler, ctypes.CFUNCTYPE(None)))
    jax.ffi.register_ffi_target(target, capsule, platform=platform)

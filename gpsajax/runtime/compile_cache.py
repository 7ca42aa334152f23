"""The search's compiled programs, kept on disk so that a later start neither traces nor compiles.

JAX's own disk cache is keyed on the traced program, and tracing is most of a warm start. This one
is keyed on the package's source and the arguments' shapes, and its files are replaced atomically.
"""

import hashlib
import io
import os
import pickle
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import cache
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from gpsajax import cache as disk
from gpsajax.evaluate.backends import default_platform
from gpsajax.evaluate.tuned.host import source_fingerprint
from gpsajax.trees.primitives import BUILT_IN, OPCODES, TABLE

_VERSIONED = ("gpsajax", "jax", "jaxlib", "numpy")  # Packages whose names say what they do.
_UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
_FEW_NUMBERS = 400_000

# Tracing holds the interpreter and compiling does not. So threads that trace in turn get to compile
# sooner, while the next one traces.
_TRACING = threading.Lock()


class CachedJit:
    """Like `jax.jit`, for a function of this package. Static settings go in pytrees.

    Unless it `is_hot`, a program on few numbers is not optimised, which would take far longer than
    all its runs. The kernels that it calls are as fast either way.
    """

    def __init__(self, function: Callable[..., Any], *, is_hot: bool = False) -> None:
        self.function, self._jitted, self._is_hot = function, jax.jit(function), is_hot
        self._compiled: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        """Of several threads that need one program, the first compiles it and the others wait."""
        leaves, structure = jax.tree.flatten(arguments)
        kinds = tuple((a.shape, a.dtype, a.weak_type) for a in map(jax.typeof, leaves))
        key = structure, kinds, _device_name(), _own_operators_in(structure)
        with self._lock:
            is_new = key not in self._compiled
            compiled = self._compiled.setdefault(key, Future())
        if is_new:
            try:
                compiled.set_result(self._load_or_compile(key, arguments))
            except BaseException as error:
                del self._compiled[key]
                compiled.set_exception(error)
        return compiled.result()(*arguments)

    def _load_or_compile(self, key: Hashable, arguments: tuple[Any, ...]) -> Any:
        if default_platform() != "cpu":
            # Tracing is what tells XLA of the cuda kernels, so it cannot be skipped.
            disk.cache_xla_programs()
            return self._jitted.lower(*arguments).compile()
        from gpsajax.evaluate.tuned import cpu

        name = _lasting_name(self.function.__name__, key)
        if name and (content := disk.read("programs", name)):
            code, results, kernels = pickle.loads(content)
            _bind_lapack()
            for kernel in kernels:
                cpu.load_kernel(kernel)
            parameters = jax.tree.structure((arguments, {}))
            return deserialize_and_load(code, parameters, results, "cpu", [_device()])
        with _TRACING:
            lowered = self._jitted.lower(*arguments)
        is_light = sum(map(np.size, jax.tree.leaves(arguments))) < _FEW_NUMBERS and not self._is_hot
        compiled = lowered.compile(_UNOPTIMISED if is_light else {})
        if name:
            code, _, results = serialize(compiled)
            stored = code, results, cpu.kernels_in(lowered.as_text())
            disk.write("programs", name, pickle.dumps(stored))
        return compiled


def _own_operators_in(structure: Any) -> tuple[Any, ...]:
    """A vocabulary has only their names."""
    own = TABLE[len(BUILT_IN) :]
    return tuple((OPCODES[row.name], row) for row in own if repr(row.name) in str(structure))


@cache
def _bind_lapack() -> None:
    """JAX does that only when it lowers a call to LAPACK, and a stored call would crash without."""
    jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((1, 1), "float32"))


def _device() -> Any:
    device = jax.config.values["jax_default_device"]
    return device if isinstance(device, jax.Device) else jax.local_devices(backend=device)[0]


def _device_name() -> tuple[str, int]:
    return _device().platform, _device().id


class _Namer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        if callable(value) and value.__module__.split(".")[0] not in _VERSIONED:
            raise pickle.PicklingError
        return None


def _lasting_name(name: str, key: Hashable) -> str | None:
    """None with a user's Python function, whose meaning can change while its name stays."""
    content = io.BytesIO()
    namer = _Namer(content)
    namer.fast = True  # So that equal values give equal bytes, whichever of them are one object.
    try:
        namer.dump((key, _surroundings(), jax.process_index()))
    except (pickle.PicklingError, AttributeError):
        return None
    return f"{name}-{hashlib.sha256(content.getvalue()).hexdigest()[:32]}"


def _surroundings() -> tuple[Any, ...]:
    from gpsajax.evaluate.tuned import cpu

    # Of JAX's settings, these change what a traced program computes.
    names = "enable_x64", "default_prng_impl", "threefry_partitionable", "random_seed_offset"
    settings = [repr(getattr(jax.config, f"jax_{name}", None)) for name in names]
    return *_versions(), cpu.processor(), os.environ.get("XLA_FLAGS"), settings


@cache
def _versions() -> tuple[str, ...]:
    return source_fingerprint("evolve", "runtime", "search"), *map(
        version, ("jax", "jaxlib", "optax")
    )

"""Compile a C-callable function with Numba, and keep it on disk under a name of our choosing."""

import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from gpsajax.cache import cache_folder

_CONFIG_LOCK = threading.Lock()


def compile_cfunc(
    template: Callable[..., Any],
    signature: Any,
    name: str,
    *,
    is_lasting: bool = True,
    **callees: Any,
) -> Any:
    """Compile `template` with `callees` among its globals. `name` must cover all they depend on.

    Numba's cache never hits for a closure over compiled functions, but it ignores globals. A name
    of its own also gives each function its own files, so two processes cannot mix them up.
    """
    function = FunctionType(template.__code__, template.__globals__ | callees, name)
    function.__qualname__ = name
    folder = cache_folder("numba") if is_lasting else None
    with _CONFIG_LOCK:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
        try:
            return numba.cfunc(signature, cache=bool(folder), error_model="numpy")(function)
        finally:
            numba.config.CACHE_DIR = users_folder

"""Compile a C-callable function with Numba, and keep it on disk under a name of our choosing."""

import io
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType
from typing import Any
from zipfile import ZipFile

import numba
from numba import config

from gpsajax import cache as disk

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

    Numba's cache never hits for a closure over compiled functions, but it ignores globals. It
    insists on a folder that it can write, and keeps two files that another process could mix up.
    So it gets a private folder, whose content is kept as one file.
    """
    function = FunctionType(template.__code__, template.__globals__ | callees, name)
    function.__qualname__ = name
    with _CONFIG_LOCK, TemporaryDirectory() as scratch:
        folder = Path(scratch, "files")
        if is_lasting and (kept := disk.read("kernels", name)):
            ZipFile(io.BytesIO(kept)).extractall(folder)
        users = config.CACHE_DIR, config.LOOP_VECTORIZE
        # The kernels are vector code already, so the vectoriser would only cost time.
        config.CACHE_DIR, config.LOOP_VECTORIZE = str(folder), 0
        try:
            compiled = numba.cfunc(signature, cache=is_lasting, error_model="numpy")(function)
        finally:
            config.CACHE_DIR, config.LOOP_VECTORIZE = users
        if is_lasting and not compiled.cache_hits:
            archive = shutil.make_archive(str(folder), "zip", folder)
            disk.write("kernels", name, Path(archive).read_bytes())
    return compiled

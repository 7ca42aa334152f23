"""Where compiled code is kept between runs."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_dir

from gpsajax.atomic_file import write_atomically

_DIGEST_BYTES = 32


def read(kind: str, name: str) -> bytes | None:
    """What `write` kept, unless it is missing or damaged. The cache may be read-only."""
    try:
        content = (_root() / kind / name).read_bytes()
    except OSError:
        return None
    digest, content = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == digest else None


def write(kind: str, name: str, content: bytes) -> None:
    """Keep it if that is possible. Other processes may be reading or writing the same name."""
    if folder := cache_folder(kind):
        with suppress(OSError):
            write_atomically(folder / name, hashlib.sha256(content).digest() + content)


def _root() -> Path:
    return Path(os.environ.get("GPSAJAX_CACHE_DIR") or user_cache_dir("gpsajax"))


def cache_folder(name: str = "") -> Path | None:
    """A folder of the cache, or None where it cannot be written."""
    folder = _root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def cache_xla_programs() -> None:
    """Turn on JAX's disk cache for this process, unless the user has set one up already."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if not jax.config.values["jax_compilation_cache_dir"] and (folder := cache_folder("xla")):
        # JAX never rewrites an entry, not even the empty one of a process that was killed.
        for entry in folder.iterdir():
            with suppress(OSError):
                if not entry.stat().st_size:
                    entry.unlink()
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        compilation_cache.reset_cache()  # JAX decides once, at its first compilation.

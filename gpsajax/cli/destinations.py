"""The files that commands write."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from gpsajax.atomic_file import write_atomically
from gpsajax.errors import OptionError


def require_writable(option: str, path: Path, taken: Sequence[Path]) -> None:
    """Refuse a file that cannot be written, or that is one of those `taken`."""
    try:
        is_special = path.exists() and not path.is_file()
        if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
            raise PermissionError
        if not is_special:
            TemporaryFile(dir=path.resolve().parent).close()
    except (OSError, RuntimeError):
        raise OptionError(
            f"{option} {path} cannot be written. Name a file in a writable folder."
        ) from None
    if not is_special and any(os.path.realpath(path) == os.path.realpath(other) for other in taken):
        raise OptionError(f"{option} {path} would overwrite a file in use. Name another.")


def write(path: Path, content: bytes) -> None:
    """Write the file of --out, whole or not at all."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise OptionError(f"--out {path} cannot be written: {error.strerror}.") from None

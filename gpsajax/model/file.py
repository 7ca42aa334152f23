"""The model file: versioned JSON, which is data and never code."""

from os import PathLike
from pathlib import Path

import msgspec

from gpsajax.atomic_file import write_atomically
from gpsajax.errors import GpsajaxError, ModelFileError
from gpsajax.model.model import Model

FORMAT = "gpsajax-model"
VERSION = 1


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header):
    model: Model


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a model file atomically."""
    content = msgspec.json.encode(_File(FORMAT, VERSION, model))
    try:
        write_atomically(Path(path), content + b"\n")
    except OSError as error:
        raise ModelFileError(f"{path} cannot be written: {error.strerror}.") from None


def load(path: str | PathLike[str]) -> Model:
    """Read a model file."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ModelFileError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        header = msgspec.json.decode(content, type=_Header)
        if (header.format, header.version) == (FORMAT, VERSION):
            return msgspec.json.decode(content, type=_File).model
    except (msgspec.DecodeError, GpsajaxError, UnicodeError, RecursionError) as error:
        raise ModelFileError(
            f"{path} is not a whole gpsajax model file ({error}). Use a file that --out wrote."
        ) from None
    raise ModelFileError(
        f"{path} has format {header.format!r}, version {header.version}, but this release reads "
        f"{FORMAT!r}, version {VERSION}. If the file is newer, upgrade gpsajax."
    )

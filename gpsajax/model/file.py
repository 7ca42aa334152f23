"""The model file: versioned JSON, which is data and never code."""

import hashlib
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from gpsajax.atomic_file import write_atomically
from gpsajax.errors import GpsajaxError, ModelFileError
from gpsajax.model.description import Description

FORMAT = "gpsajax-model"
VERSION = 1
MAX_BYTES = 1 << 24


class _Header(msgspec.Struct):
    format: str
    version: int
    checksum: str | None = None


class _File(_Header, kw_only=True):
    model: Description


def to_bytes(model: Description) -> bytes:
    """The file's content."""
    checksum = _checksum(msgspec.json.decode(msgspec.json.encode(model, enc_hook=_as_number)))
    content = _File(FORMAT, VERSION, checksum, model=model)
    return msgspec.json.encode(content, enc_hook=_as_number) + b"\n"


def decoded(content: bytes, source: object) -> Description:
    """The model in a file's content. `source` names it in messages."""
    if len(content) > MAX_BYTES:
        raise ModelFileError(f"{source} is no model file: it is larger than the limit, 16 MiB.")
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        header = msgspec.json.decode(content, type=_Header)
        is_ours = (header.format, header.version) == (FORMAT, VERSION)
        if is_ours:
            model = msgspec.json.decode(content, type=_File).model
            if header.checksum in (None, _checksum(msgspec.json.decode(content)["model"])):
                return model
    except (msgspec.DecodeError, GpsajaxError, UnicodeError, RecursionError) as error:
        raise ModelFileError(
            f"{source} is not a whole gpsajax model file ({error}). Use a file that --out wrote."
        ) from None
    if is_ours:
        raise ModelFileError(
            f"{source} has changed since it was saved. Use the original or, if the edit was "
            'meant, delete its "checksum".'
        )
    raise ModelFileError(
        f"{source} has format {header.format!r}, version {header.version}, but this release reads "
        f"{FORMAT!r}, version {VERSION}. If the file is newer, upgrade gpsajax."
    )


def save(model: Description, path: str | PathLike[str]) -> None:
    """Write a model file atomically."""
    try:
        write_atomically(Path(path), to_bytes(model))
    except OSError as error:
        raise ModelFileError(f"{path} cannot be written: {error.strerror}.") from None


def read(path: str | PathLike[str]) -> bytes:
    """No more than shows that a file is too large."""
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelFileError(f"{path} cannot be read: {error.strerror}.") from None


def _as_number(value: Any) -> Any:
    """NumPy's scalars."""
    return value.item()


def _checksum(fields: Any) -> str:
    """Of the values and not of their spelling, so that a file may be reformatted."""

    def spelt(value: Any) -> Any:
        if isinstance(value, dict):
            return [(name, spelt(value[name])) for name in sorted(value)]
        if isinstance(value, list):
            return list(map(spelt, value))
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return hashlib.sha256(ascii(spelt(fields)).encode()).hexdigest()[:16]

"""A search's whole state in one file, which is replaced atomically."""

import dataclasses
import hashlib
import io
import zipfile
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec
import numpy as np

from gpsajax.atomic_file import remove_drafts, write_atomically
from gpsajax.errors import GpsajaxError, OptionError
from gpsajax.model.model import Model
from gpsajax.tasks.options import SearchOptions, flag_of
from gpsajax.tasks.task import Task
from gpsajax.trees.primitives import OPCODES

FILE_NAME = "search.npz"
VERSION = 1

_FREE_TO_CHANGE = ("seconds", "generations", "evaluations", "checkpoint", "backend")
# The arrays hold these, since their defaults follow the devices.
_SIZES = ("islands", "population")


class Turn(msgspec.Struct):
    """Where the niches are in sharing the budget."""

    steps: int = 0
    ranking: int = -1
    leaders: list[int] = msgspec.field(default_factory=lambda: [0])


class _Versioned(msgspec.Struct):
    version: int


class Saved(_Versioned):
    """All but the islands' arrays."""

    identity: dict[str, str]
    seed: int
    turn: Turn
    generations: int
    evaluations: int
    stage: float
    latest: Model
    finished: Model | None  # From the last time that the search reached its limit.


def identity_of(task: Task) -> dict[str, str]:
    """What must stay the same for a search to be resumed, by the words that a message uses."""
    options, model, data = task.options, task.baseline, hashlib.sha256()
    for recording in (*task.training, *task.validation):
        for array in (*recording, recording.row_weights, *task.scaling):
            data.update(np.ascontiguousarray(array).data)
    settings = {
        flag_of(field.name): repr(getattr(value, "__name__", None) or value)
        for field in dataclasses.fields(options)
        if field.name not in _FREE_TO_CHANGE + _SIZES
        and (value := getattr(options, field.name)) is not None
    }
    if options.earlier:
        settings["--earlier"] = str(options.earlier)
    nodes = [OPCODES[name] for name in task.vocabulary.functions]
    return {
        "the task": f"{model.task} {getattr(task.objective.loss, '__name__', '')}",
        "the choice of columns": repr((model.inputs, model.outputs)),
        **settings,
        "the data": data.hexdigest(),
        "the set of nodes": repr((task.vocabulary, nodes, task.max_nodes)),
    }


def open_checkpoint(folder: Path) -> Saved | None:
    """Make the folder, check that it can be written, and read what it holds."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OptionError(
            f"--checkpoint {folder} cannot be written: {error.strerror}. Name a writable folder."
        ) from None
    return _read(folder)[0] if (folder / FILE_NAME).exists() else None


def resume(folder: Path, identity: dict[str, str]) -> tuple[Saved, list[np.ndarray]] | None:
    """What the folder holds, which must be of this very search."""
    if not (folder / FILE_NAME).exists():
        return None
    saved, arrays = _read(folder)
    for name in dict.fromkeys([*identity, *saved.identity]):
        if identity.get(name) != saved.identity.get(name):
            raise OptionError(
                f"The checkpoint in {folder} is of another search: {name} has changed. Repeat "
                "the first command, or name an empty folder to start afresh."
            )
    remove_drafts(folder)
    return saved, arrays


def with_sizes_of(arrays: list[np.ndarray], options: SearchOptions) -> SearchOptions:
    """The options, with the islands and the population that were saved."""
    sizes: dict[str, Any] = dict(zip(_SIZES, arrays[0].shape, strict=False))
    for name, saved in sizes.items():
        if getattr(options, name) not in (None, saved):
            raise OptionError(
                f"The checkpoint in {options.checkpoint} has --{name} {saved}. Give that, or name "
                "an empty folder to start afresh."
            )
    return dataclasses.replace(options, **sizes)


def write(folder: Path, saved: Saved, arrays: list[np.ndarray]) -> None:
    """Replace the folder's checkpoint."""
    content = io.BytesIO()
    np.savez(content, *arrays, saved=np.frombuffer(msgspec.json.encode(saved), np.uint8))
    write_atomically(folder / FILE_NAME, content.getvalue())


def _read(folder: Path) -> tuple[Saved, list[np.ndarray]]:
    try:
        with (folder / FILE_NAME).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            text = stored["saved"].tobytes()
            if (version := msgspec.json.decode(text, type=_Versioned).version) == VERSION:
                arrays = [stored[f"arr_{k}"] for k in range(len(stored) - 1)]
                return msgspec.json.decode(text, type=Saved), arrays
        cause = f"it has version {version}, and this release reads {VERSION}"
    except (GpsajaxError, OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        cause = str(error)
    raise OptionError(f"The checkpoint in {folder} cannot be read ({cause}). Name an empty folder.")

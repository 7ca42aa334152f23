"""Replace a file whole, or not at all."""

import os
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` so that a reader, or a crash, never meets half a file."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A device or a pipe must stay what it is.
        return
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Clear away what a process left when it was killed in the middle of writing."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
        draft.unlink(missing_ok=True)

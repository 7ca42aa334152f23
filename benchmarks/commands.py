"""Run the command line as a user would, and time it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpsajax.model.file import load
from gpsajax.model.model import Model


def search(*arguments: object) -> tuple[Model, float]:
    """A searching command's model, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        out, started = Path(folder, "model.json"), time.monotonic()
        command = [sys.executable, "-m", "gpsajax", *map(str, arguments), "--out", str(out)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
        return load(out), time.monotonic() - started

"""What has to be settled before JAX starts. This imports no JAX."""

import logging
import os
from pathlib import Path

_GPU_FILES = ("/dev/nvidiactl", "/dev/dxg")  # On Linux, and under Windows.


def has_nvidia_driver() -> bool:
    """Whether this machine may have a GPU for JAX."""
    return any(Path(name).exists() for name in _GPU_FILES)


def settle() -> None:
    """Share the GPU with other processes, and say nothing of one that is not there."""
    # By default each process would claim three quarters of the card, so a second one would fail.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    logging.getLogger("jax._src.xla_bridge").addFilter(_is_worth_saying)


def _is_worth_saying(record: logging.LogRecord) -> bool:
    """With its CUDA plugin but no GPU, as on a cluster's login node, JAX logs a traceback."""
    return "jax_plugins.xla_cuda" not in record.getMessage() or has_nvidia_driver()

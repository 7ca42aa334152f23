"""The processes of a search on several hosts, and how they keep in step.

Every process must make the same calls here in the same order. With one process they cost nothing,
and import no JAX.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from gpsajax.errors import ClusterError, OptionError

SILENT_SECONDS = 20  # A process that sends no heartbeat for so long is lost.

_LOOPBACK = ("localhost:", "127.", "[::1]:")


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Connect to the other processes. Whatever is None, JAX takes from Slurm or Open MPI."""
    import jax

    # That service would take SIGTERM for itself.
    jax.config.update("jax_enable_preemption_service", False)
    is_loopback = (coordinator or "").startswith(_LOOPBACK)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            heartbeat_timeout_seconds=SILENT_SECONDS,
            coordinator_bind_address=coordinator if is_loopback else None,
        )
    except ValueError as error:
        raise OptionError(
            f"No job of Slurm or Open MPI was found ({error}). Start this with srun or mpirun, "
            "or give --coordinator, --processes and --process-id."
        ) from None


def are_several() -> bool:
    """Whether this process is one of several."""
    jax = sys.modules.get("jax")
    return bool(jax and jax.distributed.is_initialized() and jax.process_count() > 1)


def is_first() -> bool:
    """Whether this is the process that chooses the model, prints and writes."""
    return not are_several() or sys.modules["jax"].process_index() == 0


def from_all(rows: np.ndarray) -> np.ndarray:
    """Every process's rows, one process after another. All must give the same shape."""
    if not are_several():
        return rows
    from jax.experimental.multihost_utils import process_allgather

    # As bytes, which JAX narrows under no setting.
    content = np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
    with watching():
        return process_allgather(content).view(rows.dtype).reshape(-1, *rows.shape[1:])


def texts_from_all(text: bytes) -> list[bytes]:
    """Every process's text, of whatever length."""
    lengths = from_all(np.array([len(text)]))
    padded = np.frombuffer(text.ljust(lengths.max() + 1), np.uint8)
    return [row[:n].tobytes() for row, n in zip(from_all(padded[None]), lengths, strict=True)]


def require_agreement(facts: Mapping[str, str]) -> None:
    """Refuse, in every process, to go on unless all have the same facts."""
    first, *others = map(json.loads, texts_from_all(json.dumps(facts).encode()))
    for number, other in enumerate(others, 1):
        for name in dict.fromkeys([*first, *other]):
            if first.get(name) != other.get(name):
                raise OptionError(
                    f"Processes 0 and {number} differ in {name}. Give them all the same command "
                    "and files, and a checkpoint folder that they share."
                )


@contextmanager
def watching() -> Iterator[None]:
    """Name the cause when a collective fails, which shows wherever its result is first used."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if are_several() and any(name in str(error).lower() for name in ("gloo", "nccl")):
            raise ClusterError(
                "Another process of this search was lost. Start them all again; with "
                "--checkpoint, the search then resumes."
            ) from error
        raise

"""The processes of a search on several hosts, and how they keep in step.

Every process must make the same calls here in the same order. With one process they cost nothing.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gpsajax.errors import ClusterError, OptionError

SILENT_SECONDS = 20  # A process that sends no heartbeat for so long is lost.

_LOOPBACK = ("localhost:", "127.", "[::1]:")


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Connect to the other processes. Whatever is None, JAX takes from Slurm or Open MPI."""
    # That service would take SIGTERM for itself.
    jax.config.update("jax_enable_preemption_service", False)
    is_loopback = (coordinator or "").startswith(_LOOPBACK)
    # JAX would take the GPU with this task's number on its node, though it sees only its own.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
    sees_one = visible and "," not in visible
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            local_device_ids=[0] if sees_one else None,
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
    return jax.distributed.is_initialized() and jax.process_count() > 1


def index() -> int:
    """This process's number."""
    return jax.process_index() if are_several() else 0


def is_first() -> bool:
    """Whether this is the process that chooses the model, prints and writes."""
    return index() == 0


def from_all[T](rows: T) -> T:
    """Every process's rows, one process after another, for an array or a tree of them.

    All must give the same shapes.
    """
    if not are_several():
        return rows
    leaves, structure = jax.tree.flatten(rows)
    # As bytes, which JAX narrows under no setting, and all in one message.
    parts = [np.ascontiguousarray(leaf).reshape(-1).view(np.uint8) for leaf in leaves]
    ends = np.cumsum([part.size for part in parts])[:-1]
    gathered = np.split(_all_gather(np.concatenate(parts)), ends, axis=1)
    return jax.tree.unflatten(
        structure,
        (
            np.ascontiguousarray(part).view(leaf.dtype).reshape(-1, *leaf.shape[1:])
            for part, leaf in zip(gathered, leaves, strict=True)
        ),
    )


def _all_gather(content: np.ndarray) -> np.ndarray:
    """Between the CPUs, so that a GPU that is busy or broken holds up no meeting."""
    devices = {device.process_index: device for device in jax.devices("cpu")}
    mesh = Mesh([devices[process] for process in sorted(devices)], ("processes",))
    split, whole = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in (["processes"], []))
    with watching():
        rows = jax.make_array_from_process_local_data(split, content[None])
        return np.asarray(jax.jit(_unchanged, out_shardings=whole)(rows).addressable_data(0))


def _unchanged[T](value: T) -> T:
    return value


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

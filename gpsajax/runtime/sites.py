"""Where a search runs: a kind of device, with the back end that drives it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax

from gpsajax.errors import DeviceError, OptionError
from gpsajax.evaluate import backends
from gpsajax.evaluate.backends import choose_backend, default_platform

# Seven fits run at once on a multiprocessor, and the slowest takes some ten times the mean.
_CHILDREN_FOR_EACH_MULTIPROCESSOR = 48
_USUAL_MULTIPROCESSORS = 64  # For a device that does not say.


@dataclass(frozen=True)
class Site:
    """`devices` are this process's own. Each is filled by `children` in one launch.

    That is 0 for a CPU, which gains nothing from many populations at once.
    """

    backend: str
    devices: tuple[Any, ...]
    room: float  # Bytes, on each device.
    children: int = 0

    @contextmanager
    def entered(self, device: Any = None) -> Iterator[str]:
        """Work in float64 on a device, in this thread, and yield the back end's name."""
        with jax.enable_x64(), jax.default_device(device or self.devices[0]):
            if self.backend == "cuda" and (obstacle := backends.cuda_obstacle(default_platform())):
                raise DeviceError(f"The cuda back end cannot run: {obstacle}.")
            yield self.backend


def cpu_site(backend: str = "cpu") -> Site:
    """Also where finalists are refitted, since a few long runs leave a GPU all but idle."""
    default_platform()  # It starts JAX, on the CPU if its GPU is broken.
    try:
        devices = jax.local_devices(backend="cpu")
    except RuntimeError:
        raise OptionError("A search needs JAX's CPU too. Add cpu to JAX_PLATFORMS.") from None
    has_size = hasattr(os, "sysconf")
    room = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if has_size else float("inf")
    return Site("jax" if backend == "jax" else "cpu", tuple(devices), room / len(devices))


def accelerator_site(backend: str = "cuda") -> Site | None:
    """JAX's default devices, if they are no CPUs and suit that back end."""
    platform = default_platform()
    if platform == "cpu" or (backend == "cuda" and platform != "gpu"):
        return None
    devices = jax.local_devices(backend=platform)
    room = min((d.memory_stats() or {}).get("bytes_limit", float("inf")) for d in devices)
    multiprocessors = min(getattr(d, "core_count", _USUAL_MULTIPROCESSORS) for d in devices)
    return (
        gpu_of(devices, multiprocessors, room)
        if backend == "cuda"
        else Site(backend, (*devices,), room)
    )


def gpu_of(devices: Any, multiprocessors: int, room: float) -> Site:
    """The site of GPUs with so many multiprocessors and bytes."""
    return Site("cuda", tuple(devices), room, multiprocessors * _CHILDREN_FOR_EACH_MULTIPROCESSOR)


def asked_site(backend: str, cpu: Site) -> Site:
    """That of the back end in a user's options. For `auto` it is the CPU."""
    if backend in ("auto", "cpu"):
        return cpu
    choose_backend(backend)  # It says what `cuda` lacks.
    return accelerator_site(backend) or cpu

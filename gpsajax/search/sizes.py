"""The size of population that fills a device, and the most that it has room for."""

import os
from typing import Any

import jax

from gpsajax.errors import OptionError
from gpsajax.evaluate.backends import default_platform

_USUAL_MULTIPROCESSORS = 64  # For a device that does not say.


def default_population(*, anneals: bool) -> int:
    """On a CPU, many small generations beat a few large ones, however many cores it has.

    On a GPU a tree takes a warp or so in annealing, and several for a Jacobian, and a
    multiprocessor needs some tens of warps to hide their latency.
    """
    if default_platform() == "cpu":
        return 64 if anneals else 48
    multiprocessors = getattr(_device(), "core_count", _USUAL_MULTIPROCESSORS)
    return multiprocessors * (64 if anneals else 16)


def require_room(population: int, max_nodes: int, populations: int, *, has_matrices: bool) -> None:
    """Refuse before anything is made. Least squares holds a few matrices for each child."""
    trees = (40 * populations + 600) * max_nodes
    needed = population * (trees + has_matrices * 24 * (2 * max_nodes // 3 + 16) ** 2)
    if needed > (room := _device_bytes()):
        raise OptionError(
            f"This search needs about {needed / 2**30:.0f} GiB, and the device has "
            f"{room / 2**30:.0f}. Lower --population, --islands or --max-nodes."
        )


def _device() -> Any:
    return jax.local_devices(backend=default_platform())[0]


def _device_bytes() -> float:
    if stats := _device().memory_stats():
        return stats.get("bytes_limit", float("inf"))
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return float("inf")

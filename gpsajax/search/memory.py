"""Refuse a population that the device has no room for, before any of it is made."""

import os

import jax

from gpsajax.errors import OptionError
from gpsajax.evaluate.backends import default_platform


def require_room(population: int, max_nodes: int, islands: int, *, has_matrices: bool) -> None:
    """Least squares holds a few matrices of the gains for each child, besides the trees."""
    trees = (20 * islands + 600) * max_nodes
    needed = population * (trees + has_matrices * 24 * (2 * max_nodes // 3 + 16) ** 2)
    if needed > (room := _device_bytes()):
        raise OptionError(
            f"This search needs about {needed / 2**30:.0f} GiB, and the device has "
            f"{room / 2**30:.0f}. Lower --population or --max-nodes."
        )


def _device_bytes() -> float:
    if stats := jax.local_devices(backend=default_platform())[0].memory_stats():
        return stats.get("bytes_limit", float("inf"))
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return float("inf")

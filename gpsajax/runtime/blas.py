"""Hold BLAS to one thread while any search runs.

After each small solve, OpenBLAS's other threads would spin on the cores that evaluation needs.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401 (XLA uses its LAPACK, which must be loaded to be limited)
from threadpoolctl import threadpool_limits

_lock, _limit, _searches = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last search to end restores it."""
    global _searches
    with _lock:
        if not _searches:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _searches += 1
    try:
        yield
    finally:
        with _lock:
            _searches -= 1
            if not _searches:
                _limit.close()

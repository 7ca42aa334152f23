"""When a search has to stop."""

import math
import threading
import time
from dataclasses import dataclass, field

from gpsajax.tasks.options import SearchOptions


@dataclass
class Budget:
    """The options' limits, on a clock that started at `started` (`time.monotonic`).

    With no limit at all, the search gets `default_seconds`.
    """

    options: SearchOptions
    default_seconds: float
    started: float = field(default_factory=time.monotonic)
    interrupted: threading.Event = field(default_factory=threading.Event)
    is_abandoned: bool = False  # Nobody waits for the search any more.

    @property
    def seconds(self) -> float:
        """The limit on time."""
        return self.options.seconds or (math.inf if self.is_counted else self.default_seconds)

    @property
    def is_counted(self) -> bool:
        """Whether a limit is a count, so that a seed has to repeat its result."""
        return self.options.generations is not None or self.options.evaluations is not None

    @property
    def elapsed(self) -> float:
        """Seconds since the start."""
        return time.monotonic() - self.started

    def shares(self, generations: int, evaluations: int, reserve: float = 0.0) -> dict[str, float]:
        """How much of each limit is used, if `reserve` seconds are kept for the final steps."""
        options = self.options
        return {
            "an interrupt": float(self.interrupted.is_set()),
            "the limit on generations": _share(generations, options.generations),
            "the limit on evaluations": _share(evaluations, options.evaluations),
            "the time limit": (self.elapsed + reserve) / self.seconds,
        }

    def done(self, generations: int, evaluations: int, reserve: float = 0.0) -> float:
        """The largest of the `shares`."""
        return max(self.shares(generations, evaluations, reserve).values())

    def counted_share(self, generations: int, evaluations: int) -> float:
        """The larger share of the two limits that are counts."""
        limits = self.options.generations, self.options.evaluations
        return max(map(_share, (generations, evaluations), limits))

    def stage(self, generations: int, evaluations: int, reserve: float, first: float) -> float:
        """How far the search should take itself to be, if its clock started at the stage `first`.

        Given a limit that is a count, the clock has no say, so that a seed repeats its result.
        """
        if not self.is_counted:
            return first + (1 - first) * (self.elapsed + reserve) / self.seconds
        return self.counted_share(generations, evaluations)

    def stop_reason(self, generations: int, evaluations: int, reserve: float = 0.0) -> str | None:
        """The first limit that has been reached, if any."""
        shares = self.shares(generations, evaluations, reserve)
        return next((reason for reason, share in shares.items() if share >= 1), None)


def _share(used: int, limit: int | None) -> float:
    return 0.0 if limit is None else 1.0 if used >= limit else min(used / max(limit, 1), 1 - 1e-9)

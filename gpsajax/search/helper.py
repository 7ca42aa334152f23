"""GPUs that help the CPU's search, and that it never waits for.

They evolve islands of their own in a thread, and the two sides swap their fronts. So whether a GPU
is still compiling, slow or broken, the CPU's search goes on as it would without one.
"""

import dataclasses
import sys
import threading
import time
import warnings
from typing import NamedTuple, Self

import numpy as np

from gpsajax.errors import DeviceError, GpsajaxError
from gpsajax.evaluate.backends import BackendWarning
from gpsajax.evolve.front import Front
from gpsajax.runtime import hosts
from gpsajax.runtime.sites import Site
from gpsajax.search.budget import Budget
from gpsajax.search.islands import Islands
from gpsajax.tasks.task import Task

_SWAP_SECONDS = 0.5
_TRIAL_SECONDS = 2.0  # The least time over which the two rates are compared.
# Compiling is mostly Python, for which each of the CPU's steps would wait several whole intervals.
_SWITCH_SECONDS, _USUAL_SWITCH_SECONDS = 2e-4, sys.getswitchinterval()


def say_why(reason: object) -> None:
    """That the CPU does the work."""
    message = f"The CPU does this search without the GPU. {str(reason).rstrip('.')}."
    warnings.warn(message, BackendWarning, stacklevel=2)


class _Parcel(NamedTuple):
    fronts: Front
    evaluations: int  # All that the sender has made.
    sent: float


class Helper:
    """The search's own thread calls `start`, and then `swap` between its generations."""

    def __init__(self, task: Task, site: Site, budget: Budget) -> None:
        # Other random numbers than any of the CPU's islands, and as many islands as fill the GPU.
        seed = (task.options.seed + 0x85EBCA6B * (1 + hosts.index())) % 2**32
        options = dataclasses.replace(task.options, seed=seed, islands=None)
        self._task, self._site = dataclasses.replace(task, options=options), site
        self._budget, self._stage, self._is_over = budget, 0.0, False
        self._thread = threading.Thread(target=self._run, name="gpsajax GPU")
        # Each of these is written by one thread, and replaced whole.
        self._from_cpu: _Parcel | None = None
        self._from_gpu: _Parcel | None = None
        self._failure: str | None = None
        self._has_said_why, self.evaluations = False, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
        self._is_over = True  # Compiling cannot be interrupted, so the thread is not waited for.

    def start(self) -> None:
        """If it has not started yet."""
        if self._thread.ident is None:
            sys.setswitchinterval(_SWITCH_SECONDS)
            self._thread.start()

    def swap(self, islands: Islands, stage: float, *, is_last: bool = False) -> None:
        """Give the CPU's islands what the GPUs have found, and the reverse. This does not wait."""
        self._stage, self._is_over = stage, is_last
        parcel, last = self._from_gpu, self._from_cpu
        if parcel and parcel.evaluations > self.evaluations:
            islands.welcome(parcel.fronts, parcel.evaluations - self.evaluations)
            self.evaluations = parcel.evaluations
        reason = self._failure
        if is_last and not parcel:
            reason = reason or "It was not ready in time; what it compiled is kept for later"
        if reason and not self._has_said_why:
            self._has_said_why = True
            say_why(reason)
        if not reason and (not last or time.monotonic() > last.sent + _SWAP_SECONDS):
            self._from_cpu = _Parcel(
                islands.own_fronts(), islands.own_evaluations, time.monotonic()
            )

    def _run(self) -> None:
        try:
            with Islands(self._task, self._site, alone=True) as islands:
                self._evolve(islands)
        except GpsajaxError as error:
            self._failure = str(error)
        except Exception as error:
            self._failure = f"{type(error).__name__}: {error}"

    def _evolve(self, islands: Islands) -> None:
        islands.populate(self._budget)
        welcomed, marks = None, None
        while not self._is_over:
            if (parcel := self._from_cpu) and parcel is not welcomed:
                islands.welcome((welcomed := parcel).fronts)
            islands.advance(self._stage, self._budget, 1)
            last = self._from_gpu
            if last and time.monotonic() < last.sent + _SWAP_SECONDS:
                continue
            fronts = _confirmed(islands)
            self._from_gpu = now = _Parcel(fronts, islands.own_evaluations, time.monotonic())
            if parcel := self._from_cpu:
                marks = marks or (now, parcel)  # From here on, nothing large is compiled.
                if min(now.sent - marks[0].sent, parcel.sent - marks[1].sent) > _TRIAL_SECONDS:
                    _require_faster(_rate(marks[0], now), _rate(marks[1], parcel))


def _confirmed(islands: Islands) -> Front:
    """The fronts with the CPU's losses, so that a wrong one can displace nothing."""
    claimed = islands.own_fronts()
    found = islands.measure.remeasured(claimed)
    is_kept = (
        claimed.losses < np.minimum.accumulate(np.insert(claimed.losses, 0, np.inf, 1), 1)[:, :-1]
    )
    # Rounding alone parts the runs of a few trees.
    agrees = np.isclose(found.losses[is_kept], claimed.losses[is_kept], rtol=1e-3, atol=1e-12)
    if not agrees.size or agrees.mean() < 0.5:
        raise DeviceError("Its results differ from the CPU's")
    return found


def _rate(first: _Parcel, last: _Parcel) -> float:
    return (last.evaluations - first.evaluations) / (last.sent - first.sent)


def _require_faster(gpu: float, cpu: float) -> None:
    """Driving a GPU takes a core and some of the interpreter's time, which it has to repay."""
    if gpu < cpu:
        raise DeviceError(
            f"It was the slower, with {gpu / 1e9:.2g} against {cpu / 1e9:.2g} billion node "
            "evaluations a second"
        )

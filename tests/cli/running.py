"""Run the command line, in this process so that compiled code is shared between tests."""

import contextlib
import io
import signal
import sys
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from gpsajax import cli
from gpsajax.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def gpsajax(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["gpsajax", *map(str, arguments)]),
        mock.patch.object(cli, "STARTED", time.monotonic()),
        mock.patch.object(signal, "signal"),
        mock.patch("os._exit", sys.exit),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return Result(stopped.value.code, out.getvalue(), err.getvalue())


def write_csv(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.9g", ",", header=",".join(columns), comments="", encoding="utf-8")
    return path


def plant(seed, rows=400):
    """A nonlinear system with feedback, in units far from 1."""
    u, y = np.random.default_rng(seed).uniform(-1, 1, rows), np.zeros(rows)
    for t in range(2, rows):
        y[t] = 0.6 * y[t - 1] + u[t - 1] - 0.3 * u[t - 2] * y[t - 1]
    return {"time": np.arange(rows) / 10, "drive": 1e-3 * u, "level": 500 * y}

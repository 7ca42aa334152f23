"""Run a formula on the host, in float64."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpsajax.errors import DivergenceError
from gpsajax.model.python_code import python_source
from gpsajax.trees.formula import Formula

# Python gets through about this many node evaluations while Numba would load and compile.
_WORTH_COMPILING = 3_000_000

_AHEAD = """
def run_ahead(state, x, measured, y, warmup, horizon):
    scratch = np.empty(OUTPUTS)
    for t in range(warmup + horizon, len(y)):
        step(state, x[t - horizon], scratch)
        feed(state, measured[t - horizon])
        ahead = state.copy()
        for later in range(t - horizon + 1, t + 1):
            step(ahead, x[later], y[t])
        for output in range(OUTPUTS):
            if not abs(y[t, output]) < np.inf:
                return t
    return len(y)
"""


def simulate(
    formula: Formula,
    inputs: np.ndarray,
    measured: np.ndarray | None = None,
    warmup: int = 0,
    horizon: int | None = None,
) -> np.ndarray:
    """The outputs `[T, outputs]`, from rest. The first `warmup` rows are the measured ones.

    Later rows run free or, given a `horizon` K, use measured outputs that are K or more rows old.
    """
    module = _module(formula, len(inputs) * len(formula) * (1 + (horizon or 0)) > _WORTH_COMPILING)
    x, y = np.array(inputs, float, order="C"), np.empty((len(inputs), module.OUTPUTS))
    known = y[:0] if measured is None else np.array(measured, float, order="C")
    state, free = np.zeros(module.STATE_SIZE), len(y) if horizon is None else warmup + horizon
    with np.errstate(all="ignore"):
        done = module.run(state, x, known[:warmup], y[:free])
        if horizon is not None and done == free:
            state[:] = 0
            module.run(state, x, known[:warmup], y[:warmup])
            done = module.run_ahead(state, x, known, y, warmup, horizon)
    if done < len(y):
        raise DivergenceError(
            f"The model diverged: its output is not finite at row {done + 1}. "
            "The data may lie outside the range that it was fitted on."
        )
    return y


@lru_cache(maxsize=32)
def _module(formula: Formula, is_compiled: bool) -> Any:
    names: dict[str, Any] = {}
    exec(python_source(formula) + _AHEAD, names)  # Our own text; a formula adds only numbers to it.
    if is_compiled:
        import numba

        for name in ("step", "feed", "run", "run_ahead"):
            names[name] = numba.njit(names[name], error_model="numpy", nogil=True)
    return SimpleNamespace(**names)

"""Run a formula on the host, in float64."""

import sys
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpsajax.errors import DivergenceError
from gpsajax.linear.regression import term_values
from gpsajax.model.python_code import python_source
from gpsajax.model.source_text import NUMPY, listing
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, trees_of
from gpsajax.trees.primitives import BUILT_IN, PRIMITIVES, TABLE

# Python gets through about this many node evaluations while Numba would compile, and as many again
# while it would load.
_WORTH_COMPILING = 1_500_000

_AHEAD = """
def run_ahead(state, x, measured, y, warmup, horizon):
    scratch = np.empty(RESULTS)
    for t in range(warmup + horizon, len(y)):
        step(state, x[t - horizon], scratch)
        feed(state, measured[t - horizon])
        ahead = state.copy()
        for later in range(t - horizon + 1, t + 1):
            step(ahead, x[later], y[t])
        for output in range(RESULTS):
            if not abs(y[t, output]) < np.inf:
                return t
    return len(y)
"""


class Simulator:
    """A formula as generated Python, which Numba compiles once enough has been asked of it."""

    def __init__(self, formula: Formula) -> None:
        code = listing(formula, NUMPY, "state[{}]".format, "x[{}]".format)
        self.state_size, self._results = code.state_size, len(code.outputs)
        self._source, self._nodes, self._work = python_source(code) + _AHEAD, len(formula), 0
        self._module, self._is_compiled = self._loaded(), False

    def run(self, state: np.ndarray, x: np.ndarray, fed: np.ndarray, first: int = 0) -> np.ndarray:
        """Update `state` and return the outputs. The first rows, as many as `fed` has, copy it."""
        y = np.empty((len(x), self._results))
        with np.errstate(all="ignore"):
            done = self._module_for(len(x)).run(state, _plain(x), _plain(fed), y)
        _require_finite(done, len(y), first)
        return y

    def run_ahead(
        self, x: np.ndarray, measured: np.ndarray, warmup: int, horizon: int
    ) -> np.ndarray:
        """From rest, with measured outputs that are `horizon` or more rows old."""
        y, state = np.empty((len(x), self._results)), np.zeros(self.state_size)
        y[: warmup + horizon] = self.run(state.copy(), x[: warmup + horizon], measured[:warmup])
        if warmup + horizon < len(x):
            self.run(state, x[:warmup], measured[:warmup])
            module = self._module_for((len(x) - horizon) * (1 + horizon))
            with np.errstate(all="ignore"):
                done = module.run_ahead(state, _plain(x), _plain(measured), y, warmup, horizon)
            _require_finite(done, len(y))
        return y

    def _module_for(self, samples: int) -> Any:
        self._work += samples * self._nodes
        if not self._is_compiled and self._work > _WORTH_COMPILING * (2 - ("numba" in sys.modules)):
            import numba

            self._module = self._loaded(numba.njit(error_model="numpy", nogil=True))
            self._is_compiled = True
        return self._module

    def _loaded(self, decorate: Any = lambda function: function) -> Any:
        names: dict[str, Any] = {"np": np}
        exec(self._source, names)  # Our own text; a formula adds only numbers to it.
        for name in ("step", "feed", "run", "run_ahead"):
            names[name] = decorate(names[name])
        return SimpleNamespace(**names)


def simulator_of(formula: Formula) -> Simulator:
    """The one that recent calls with this formula have used."""
    return _simulator(formula, tuple(TABLE[len(BUILT_IN) :]))


@lru_cache(maxsize=32)
def _simulator(formula: Formula, own_operators: tuple[Any, ...]) -> Simulator:
    return Simulator(formula)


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
    trees = trees_of(formula)
    known = np.empty((0, len(trees))) if measured is None else measured
    fed = known[: min(warmup, len(inputs))]
    if any(PRIMITIVES[node.kind].states or node.kind in ("y", "stk") for node in formula):
        simulator = simulator_of(formula)
        if horizon is None:
            return simulator.run(np.zeros(simulator.state_size), inputs, fed)
        return simulator.run_ahead(inputs, known, warmup, horizon)
    # No sample waits for another, so NumPy can take whole columns.
    with np.errstate(all="ignore"):
        y = np.column_stack([term_values(tree, Recording(inputs, inputs)) for tree in trees])
    y[: len(fed)] = fed
    _require_finite(int(np.r_[np.isfinite(y).all(axis=1), False].argmin()), len(y))
    return y


def _plain(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for another layout, and for an array that cannot be written."""
    return np.require(array, float, ["C", "W"])


def _require_finite(done: int, rows: int, first: int = 0) -> None:
    if done < rows:
        raise DivergenceError(
            f"The model diverged: its output is not finite at row {first + done + 1}. "
            "The data may lie outside the range that it was fitted on."
        )

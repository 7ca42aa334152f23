"""Hold a host's kernels to y[t] = tanh(a x[t]) + b y[t-1], worked out in NumPy."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from gpsajax.evaluate.loss_table import SQUARED
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.machine import Programs, signal_rows
from gpsajax.evaluate.tuned import kernels
from gpsajax.evaluate.tuned.gram import gram_matrices
from gpsajax.evaluate.tuned.host import Host
from gpsajax.evaluate.windows import make_windows
from gpsajax.trees.paper_notation import parse_paper
from gpsajax.trees.tensors import pack
from gpsajax.trees.vocabulary import Vocabulary

_INPUTS = np.sin(np.arange(3 * 200.0) ** 2).reshape(3, 200, 1)
_GAINS, _FREE = np.array([1.0, 1.0, 2.0, -0.7]), np.array([2, 3], np.int32)
_STEP = 0.01


def check_outputs(host: Host) -> None:
    """In float32, for 64 gain vectors."""
    gains = (_GAINS[:, None] * np.linspace([1, 1, 0.5, 0.5], 1, 64).T).astype(np.float32)
    programs, rows = _case(np.float32)
    found = kernels.outputs(host, programs, jnp.array([gains]), rows, jnp.int32([64]))
    if not np.allclose(found[0], [_response(*own[_FREE]) for own in gains.T], atol=1e-4):
        raise RuntimeError("a known filter gave a wrong response")


def check_gram(host: Host) -> None:
    """In float64, which must be turned on."""
    programs, rows = _case(np.float64)
    one, steps = jnp.int32([1]), jnp.full((1, 2), _STEP)
    gains, free = jnp.array([_GAINS]), jnp.array([_FREE])
    found = gram_matrices(host, programs, gains, steps, free, 2 * one, rows, SQUARED, one)
    moves = np.array([[0, 0], [_STEP, 0], [0, _STEP]])
    columns = np.array([_response(*_GAINS[_FREE] + move).ravel() for move in moves])
    columns[1:] -= columns[0]
    if not np.allclose(np.tril(found[0]), np.tril(columns @ columns.T) / _INPUTS.size, rtol=1e-8):
        raise RuntimeError("a known filter gave wrong normal equations")


def _case(dtype: type) -> tuple[Programs, Array]:
    formula = parse_paper("+ tanh X0 Y1")
    vocabulary = Vocabulary.covering([formula])
    windows = make_windows(_INPUTS, 0 * _INPUTS, dtype=dtype)
    trees = pack([formula], vocabulary, dtype=dtype)
    return lower(trees, vocabulary), signal_rows(windows, vocabulary, trees.gains.dtype)


def _response(a: float, b: float) -> np.ndarray:
    response = np.tanh(a * _INPUTS)
    for t in range(1, response.shape[1]):
        response[:, t] += b * response[:, t - 1]
    return response

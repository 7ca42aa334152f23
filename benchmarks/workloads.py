"""Populations of random trees with their data, the same on every back end."""

from typing import NamedTuple

import jax
import numpy as np

from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.windows import Windows, make_windows
from gpsajax.model.simulation import simulate
from gpsajax.trees.formula import Formula, Node
from gpsajax.trees.tensors import pack, take
from gpsajax.trees.vocabulary import Vocabulary

_INPUTS, _CAPACITY, _DISTINCT_TREES = 6, 48, 2048
_BINARY_SHARES = {"+": 1 / 3, "-": 1 / 6, "*": 1 / 3, "/": 1 / 6}


class Shape(NamedTuple):
    """Without feedback the samples are the rows of a table; with it, one recording."""

    trees: int
    samples: int
    chains: int
    has_feedback: bool

    def __str__(self) -> str:
        feedback = "feedback" if self.has_feedback else "no feedback"
        return f"{self.trees:,} trees, {self.samples:,} samples, {self.chains} chain(s), {feedback}"


class Workload(NamedTuple):
    """`work` is the node evaluations of one pass, and `truth` the first trees' float64 losses."""

    programs: Programs
    gains: jax.Array
    windows: Windows
    work: int
    truth: np.ndarray


def workload(shape: Shape, checked: int = 32) -> Workload:
    """Trees of 15 to 47 nodes of `+ - * / tanh`, over six inputs, two past outputs and 1."""
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary((*_BINARY_SHARES, "tanh"), _INPUTS, output_lags=2 * shape.has_feedback)
    leaves = [Node("1"), *(Node("x", column=column) for column in range(_INPUTS))]
    leaves += [Node("y", n=lag + 1) for lag in range(vocabulary.output_lags)]
    distinct = min(shape.trees, _DISTINCT_TREES)
    formulas = [_random_tree(rng, int(size), leaves) for size in rng.integers(15, 48, distinct)]
    gains = rng.uniform(-1, 1, (distinct, _CAPACITY, shape.chains)).astype(np.float32)
    x, y = (rng.uniform(-1, 1, (shape.samples, columns)) for columns in (_INPUTS, 1))

    truth = []
    for formula, own in zip(formulas[:checked], gains[:, :, -1].tolist(), strict=False):
        tree = tuple(node._replace(gain=gain) for node, gain in zip(formula, own, strict=False))
        try:
            truth.append(np.mean((simulate(tree, x) - y) ** 2))
        except ValueError:
            truth.append(np.inf)

    repeated = np.arange(shape.trees) % distinct
    trees = take(pack(formulas, vocabulary, _CAPACITY), jax.numpy.asarray(repeated))
    windows = make_windows(x, y) if shape.has_feedback else make_windows(x[:, None], y[:, None])
    work = int(trees.nodes.sum()) * shape.samples * shape.chains
    gains_on_device = jax.device_put(gains)[repeated]
    return Workload(lower(trees, vocabulary), gains_on_device, windows, work, np.array(truth))


def _random_tree(rng: np.random.Generator, size: int, leaves: list[Node]) -> Formula:
    if size == 1:
        return (leaves[rng.integers(len(leaves))],)
    if size == 2 or rng.random() < 0.15:
        return (Node("tanh"), *_random_tree(rng, size - 1, leaves))
    first = int(rng.integers(1, size - 1))
    root = Node(str(rng.choice(list(_BINARY_SHARES), p=list(_BINARY_SHARES.values()))))
    return (root, *_random_tree(rng, first, leaves), *_random_tree(rng, size - 1 - first, leaves))

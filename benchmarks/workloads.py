"""Populations with their data, the same on every back end: random ones, and those of searches."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from benchmarks.systems import generate
from gpsajax.errors import DivergenceError
from gpsajax.evaluate.lowering import lower
from gpsajax.evaluate.machine import Programs
from gpsajax.evaluate.windows import Windows, make_windows
from gpsajax.model.simulation import simulate
from gpsajax.runtime import sites
from gpsajax.search.budget import Budget
from gpsajax.search.islands import Islands
from gpsajax.signals.dataset import Dataset
from gpsajax.signals.recordings import Recording
from gpsajax.tasks.identify import Identification
from gpsajax.tasks.options import SearchOptions
from gpsajax.tasks.regress import Regression
from gpsajax.tasks.task import Task
from gpsajax.trees.formula import Formula, Node
from gpsajax.trees.tensors import pack, take, unpack
from gpsajax.trees.vocabulary import Vocabulary

INPUTS, CHECKED = 6, 32

_DISTINCT_TREES, _SEARCHED_GENERATIONS = 2048, 30
_BINARY_SHARES = {"+": 1 / 3, "-": 1 / 6, "*": 1 / 3, "/": 1 / 6}


class Shape(NamedTuple):
    """Without feedback the samples are the rows of a table; with it, one recording."""

    trees: int
    samples: int
    chains: int
    has_feedback: bool
    is_searched: bool = False

    def __str__(self) -> str:
        return (
            f"{self.trees:,} {'evolved' if self.is_searched else 'random'} trees, "
            f"{self.samples:,} samples, {self.chains} chain(s), "
            f"{'feedback' if self.has_feedback else 'no feedback'}"
        )


class Workload(NamedTuple):
    """`work` is the node evaluations of one pass, and `truth` the first trees' float64 losses."""

    formulas: list[Formula]
    programs: Programs
    gains: jax.Array
    windows: Windows
    work: int
    truth: np.ndarray


def workload(shape: Shape) -> Workload:
    """In float32. The last chain has each tree's own gains, and the others have gains near them."""
    rng = np.random.default_rng(0)
    if shape.is_searched:
        formulas, vocabulary, (x, y) = _searched(shape, rng)
    else:
        vocabulary = random_vocabulary(has_feedback=shape.has_feedback)
        sizes = rng.integers(15, 48, min(shape.trees, _DISTINCT_TREES)).tolist()
        formulas = random_formulas(rng, sizes, vocabulary)
        x, y = (rng.uniform(-1, 1, (shape.samples, columns)) for columns in (INPUTS, 1))

    repeated = np.arange(shape.trees) % len(formulas)
    trees = take(pack(formulas, vocabulary), repeated)
    nudges = 1 + 0.01 * rng.normal(size=(trees.capacity, shape.chains))
    nudges[:, -1] = 1
    return Workload(
        [formulas[k] for k in repeated],
        lower(trees, vocabulary),
        trees.gains[..., None] * nudges.astype(np.float32),
        make_windows(x, y) if shape.has_feedback else make_windows(x[:, None], y[:, None]),
        int(trees.nodes.sum()) * shape.samples * shape.chains,
        np.array([true_loss(formula, x, y) for formula in formulas[:CHECKED]]),
    )


def true_loss(formula: Formula, x: np.ndarray, y: np.ndarray) -> float:
    """By the formula's own Python code, in float64."""
    try:
        return float(np.mean((simulate(formula, x) - y) ** 2))
    except DivergenceError:
        return np.inf


def random_vocabulary(*, has_feedback: bool) -> Vocabulary:
    """`+ - * / tanh` over six inputs, 1, and perhaps two past outputs."""
    return Vocabulary((*_BINARY_SHARES, "tanh"), INPUTS, output_lags=2 * has_feedback)


def random_formulas(
    rng: np.random.Generator, sizes: Sequence[int], vocabulary: Vocabulary
) -> list[Formula]:
    """One of each size, with gains from -1 to 1."""
    leaves = [Node("1"), *(Node("x", column=column) for column in range(INPUTS))]
    leaves += [Node("y", n=lag + 1) for lag in range(vocabulary.output_lags)]

    def tree(size: int) -> Formula:
        if size == 1:
            return (leaves[rng.integers(len(leaves))],)
        if size == 2 or rng.random() < 0.15:
            return (Node("tanh"), *tree(size - 1))
        first = int(rng.integers(1, size - 1))
        root = Node(str(rng.choice(list(_BINARY_SHARES), p=list(_BINARY_SHARES.values()))))
        return (root, *tree(first), *tree(size - 1 - first))

    return [tuple(node._replace(gain=rng.uniform(-1, 1)) for node in tree(n)) for n in sizes]


def _searched(
    shape: Shape, rng: np.random.Generator
) -> tuple[list[Formula], Vocabulary, Recording]:
    """The populations of a default search in its course, with its scaled data."""
    options = SearchOptions(seed=0, islands=1)
    task: Task
    if shape.has_feedback:
        data = generate("Duffing", is_noisy=True, seed=0).training
        task = Identification.pose(Dataset(("u",), ("y",), [data]), options)
    else:
        x = rng.uniform(1, 3, (shape.samples, INPUTS))
        y = np.sin(x[:, :1] * x[:, 1:2]) * x[:, 2:3] + np.sqrt(x[:, 3:4]) / (x[:, 4:5] + x[:, 5:])
        task = Regression.pose(Dataset(tuple("abcdef"), ("y",), [Recording(x, y)]), options)
    with Islands(task, sites.cpu_site()) as islands:
        budget = Budget(options, np.inf)
        islands.populate(budget)
        for generation in range(_SEARCHED_GENERATIONS):
            islands.advance(generation / _SEARCHED_GENERATIONS, budget)
        populations = islands.states().population.trees
    inputs = task.training[0].inputs.shape[1]
    formulas = [
        tuple(node._replace(column=node.column % inputs) for node in formula)
        for niche in range(len(task.niches))
        for formula in unpack(take(populations, (0, niche)))
    ]
    formulas = [formulas[k] for k in rng.permutation(len(formulas))]
    return (
        formulas,
        Vocabulary.covering(formulas, inputs),
        task.training[0].rows(0, shape.samples),
    )

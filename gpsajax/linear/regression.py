"""Fit sums of given terms by linear least squares, with measured outputs in the place of `y`."""

from collections.abc import Sequence

import numpy as np

from gpsajax.signals.recordings import Recording, delayed
from gpsajax.trees.formula import Formula, Node, fold, largest_n, scaled, sum_of
from gpsajax.trees.primitives import PRIMITIVES, call

CONSTANT: Formula = (Node("1"),)

_BLOCK_ROWS = 16_384


def lagged_terms(kind: str, columns: int, lags: Sequence[int] | range) -> list[Formula]:
    """The leaves of one kind, for every column at each of the lags."""
    return [(Node(kind, 1.0, lag, column),) for lag in lags for column in range(columns)]


def term_values(term: Formula, recording: Recording) -> np.ndarray:
    """One tree that has no states, at every sample."""

    def value(_: int, node: Node, children: list[np.ndarray]) -> np.ndarray:
        if node.kind == "1":
            return np.full(recording.samples, node.gain)
        if node.kind in ("x", "y"):
            signals = recording.inputs if node.kind == "x" else recording.targets
            return node.gain * delayed(signals[:, node.column], node.n)
        return node.gain * call(PRIMITIVES[node.kind], np, children, node.n, [], [])[0]

    return fold(term, value)[0]


def weighted_sum(terms: Sequence[Formula], coefficients: np.ndarray) -> Formula:
    """The tree that adds the terms, each times its coefficient."""
    return sum_of([scaled(term, c) for term, c in zip(terms, coefficients.tolist(), strict=True)])


class LinearRegression:
    """The terms and targets, reduced to a triangle once, so that any subset is fitted quickly.

    The first `skip` rows of each recording are left out.
    """

    def __init__(
        self,
        terms: Sequence[Formula],
        recordings: Sequence[Recording],
        skip: int,
    ) -> None:
        self.terms = list(terms)
        columns = [*terms, *lagged_terms("y", recordings[0].targets.shape[1], [0])]
        memory = largest_n([node for term in columns for node in term], "x", "y")
        triangle, self.rows = np.zeros((0, len(columns))), 0
        heaviest = max(recording.row_weights.max() for recording in recordings) or 1
        for recording in recordings:
            for start in range(skip, recording.samples, _BLOCK_ROWS):
                lead = min(memory, start)
                block = recording.rows(start - lead, start + _BLOCK_ROWS)
                values = np.stack([term_values(term, block)[lead:] for term in columns]).T
                if block.weights is not None:
                    values *= np.sqrt(block.weights[lead:, None] / heaviest)
                triangle = np.asarray(np.linalg.qr(np.concatenate([triangle, values]), mode="r"))
                self.rows += len(values)
        self._columns, self._targets = triangle[:, : len(terms)], triangle[:, len(terms) :]
        self._norms = np.linalg.norm(self._columns, axis=0)
        self._norms[self._norms == 0] = 1

    def solve(
        self, subset: Sequence[int], target: int = 0, *, of_term: int | None = None
    ) -> tuple[np.ndarray, float]:
        """These terms' coefficients for a target or another term, and the mean squared error."""
        subset = list(subset)
        columns = self._columns[:, subset] / self._norms[subset]
        wanted = self._targets[:, target] if of_term is None else self._columns[:, of_term]
        solution = np.linalg.lstsq(columns, wanted, rcond=1e-11)[0]
        miss = columns @ solution - wanted
        return solution / self._norms[subset], float(miss @ miss) / self.rows

    def fit(self, subset: Sequence[int], target: int = 0) -> Formula:
        """The sum of these terms that best gives the target."""
        return weighted_sum([self.terms[k] for k in subset], self.solve(subset, target)[0])

    def needed(self, subset: Sequence[int], target: int = 0) -> list[int]:
        """Those of the terms whose part in their fit is more than rounding; at least one."""
        parts = np.abs(self.solve(subset, target)[0]) * self._norms[list(subset)]
        return [k for k, part in zip(subset, parts, strict=True) if part >= 1e-12 * parts.max()]

    def unexplained(self, count: int) -> np.ndarray:
        """Columns with the terms' inner products, after the first `count` are fitted out."""
        return self._columns[count:]

    def greedy_orders(self, most: int) -> list[list[int]]:
        """For each target, up to `most` terms, each the best at what the earlier ones leave."""
        return [self._greedy_order(most, target) for target in range(self._targets.shape[1])]

    def nested_sums(self, orders: Sequence[Sequence[int]]) -> list[Formula]:
        """The fits of all the first terms of the targets' orders, then of one fewer, and so on."""
        return [
            tuple(node for k, own in enumerate(orders) for node in self.fit(sorted(own[:count]), k))
            for count in range(max(map(len, orders)), 0, -1)
        ]

    def _greedy_order(self, most: int, target: int) -> list[int]:
        columns, rest = self._columns / self._norms, self._targets[:, target].copy()
        order: list[int] = []
        while len(order) < most:
            lengths = np.sum(columns**2, axis=0)
            removed = np.where(
                lengths > 1e-20, (rest @ columns) ** 2 / np.maximum(lengths, 1e-20), -1
            )
            if removed.max() < 0:
                break
            order.append(int(removed.argmax()))
            direction = columns[:, order[-1]] / np.sqrt(lengths[order[-1]])
            columns = columns - np.outer(direction, direction @ columns)
            rest -= direction * (direction @ rest)
        return order

"""Tasks on binary patterns, generated from their rules."""

from itertools import product
from typing import NamedTuple

import numpy as np

import gpsajax as gp

_MONK_VALUES = 3, 3, 2, 3, 4, 2
_MONK_TRAINING = {1: 124, 2: 169, 3: 122}
_MONK_WRONG_LABELS = {1: 0, 2: 0, 3: 6}


class Task(NamedTuple):
    """Every pattern with its true label, and which of them are trained on, with what labels."""

    patterns: np.ndarray
    labels: np.ndarray
    training: np.ndarray  # Row numbers.
    training_labels: np.ndarray

    @property
    def unseen(self) -> np.ndarray:
        """The other rows."""
        return np.setdiff1d(np.arange(len(self.labels)), self.training)

    def windows(self) -> gp.Windows:
        """The training patterns, as a table with no time."""
        return gp.make_windows(
            self.patterns[self.training, None], self.training_labels[:, None, None]
        )


def all_patterns(bits: int) -> np.ndarray:
    """`[2^bits, bits]`."""
    return np.array(list(product((0.0, 1.0), repeat=bits)))


def whole(patterns: np.ndarray, labels: np.ndarray) -> Task:
    """A task that is trained on all its patterns."""
    return Task(patterns, labels * 1.0, np.arange(len(labels)), labels * 1.0)


def parity(bits: int) -> Task:
    """1 for an odd number of ones."""
    return whole(all_patterns(bits), all_patterns(bits).sum(axis=1) % 2)


def paper_tasks(rng: np.random.Generator) -> dict[str, Task]:
    """The 1995 paper's tasks. Its tables are lost, so the five-input ones are inferred."""
    two, five = all_patterns(2), all_patterns(5)
    weighted = five @ rng.normal(size=5)
    separable = {
        "I5 alone": five[:, 4] == 1,
        "one pattern": np.arange(32) == rng.integers(32),
        "a threshold function": weighted > np.median(weighted),
        "two of I1, I2, I4, I5": five[:, [0, 1, 3, 4]].sum(axis=1) >= 2,
    }
    tasks = {
        "OR": whole(two, two.max(axis=1)),
        "AND": whole(two, two.min(axis=1)),
        "XOR": parity(2),
    }
    for name, labels in separable.items():
        # Half of the 12 are positive where there are that many, so both classes are always seen.
        positive = rng.permutation(np.flatnonzero(labels))[:6]
        rows = np.r_[positive, rng.permutation(np.flatnonzero(~labels))[: 12 - len(positive)]]
        tasks[name] = Task(five, labels * 1.0, rows, labels[rows] * 1.0)
    return tasks | {"3-bit parity": parity(3)}


def monk(number: int, rng: np.random.Generator) -> Task:
    """One of the MONK's problems (Thrun and others, 1991), one-hot, with new training rows."""
    cases = np.array(list(product(*(range(1, count + 1) for count in _MONK_VALUES))))
    a1, a2, _, a4, a5, _ = cases.T
    labels = {
        1: (a1 == a2) | (a5 == 1),
        2: (cases == 1).sum(axis=1) == 2,
        3: ((a5 == 3) & (a4 == 1)) | ((a5 != 4) & (a2 != 3)),
    }[number]
    one_hot = np.hstack(
        [np.eye(count)[a - 1] for a, count in zip(cases.T, _MONK_VALUES, strict=True)]
    )
    rows = rng.permutation(len(cases))[: _MONK_TRAINING[number]]
    is_wrong = np.arange(len(rows)) < _MONK_WRONG_LABELS[number]
    return Task(one_hot, labels * 1.0, rows, (labels[rows] ^ is_wrong) * 1.0)

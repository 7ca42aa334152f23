"""The term library: the parts from which a search builds terms, fitted to the data's ranges."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpsajax.linear.regression import term_values
from gpsajax.signals.recordings import joined
from gpsajax.tasks.task import FILTERS, Task
from gpsajax.trees.formula import Formula, Node, number, scaled
from gpsajax.trees.primitives import BUILT_IN, PRIMITIVES

Weighted = list[tuple[Formula, float]]

LARGEST_PART = 12  # Nodes.

_HOLE: Formula = (Node("1"),)
_CURVED_SIGNALS = 64
_SHARES = {"leaves": 0.55, "shifted": 0.08, "curves": 0.27, "filters": 0.1}
# The gains on a function's argument that are worth a try, in its standard deviations.
_SLOPES = {"tanh": (0.5, 2.0, 20.0), "sin": (1.0, 3.0), "cos": (1.0, 3.0), "exp": (-1.0, 0.5)}


def centred(signal: Formula, values: np.ndarray) -> Formula:
    """The signal less its mean, if that is large enough to matter."""
    is_off_centre = abs(values.mean()) > 0.25 * values.std()
    return (Node("+"), *signal, *number(-values.mean())) if is_off_centre else signal


def lowpass(signal: Formula, rate: float) -> Formula:
    """A one-pole filter with a gain of 1 at rest."""
    return (Node("lowpass"), Node("k", float(rate)), *signal)


def biquad(signal: Formula, radius: float, angle: float, *, is_neutral: bool = False) -> Formula:
    """Two poles, with a gain of 1 at rest. If it `is_neutral`, its zeros cancel them."""
    poles = float(-2 * radius * np.cos(angle)), float(radius**2)
    zeros, gain = (poles, 1.0) if is_neutral else ((0.0, 0.0), 1 + sum(poles))
    return (Node("biquad", gain), *(Node("k", c) for c in (*zeros, *poles)), *signal)


def damper(signal: Formula) -> Formula:
    """1 / (1 + signal), the core of most rational laws."""
    return (Node("/"), *number(1), Node("+"), *number(1), *signal)


def factors(task: Task) -> Weighted:
    """Leaves, and simple functions of the likeliest ones."""
    sample = joined(task.pieces).rows(0, 4096)
    skip = min(task.baseline.warmup, sample.samples - 1)

    def values(formula: Formula) -> np.ndarray:
        with np.errstate(all="ignore"):
            return term_values(formula, sample)[skip:]

    likeliest = sorted(task.leaves, key=lambda leaf: -leaf[1])[:_CURVED_SIGNALS]
    shifted = [(centred(leaf, values(leaf)), weight) for leaf, weight in likeliest]
    changes = [(change, w / 2) for leaf, w in likeliest for change in task.changes(leaf)]
    curves = [
        (curve, weight * share)
        for signal, weight in (*likeliest, *changes)
        # Through two values, every curve is a line.
        if len(np.unique(values(signal))) > 2
        for curve, share in _curves(signal, values(signal), task.vocabulary.functions)
        if np.isfinite(values(curve)).all()
    ]
    rates = [min(rate / task.time_scale, 0.5) for rate in (0.3, 1.5)]
    groups = {
        "leaves": [
            *task.leaves,
            (number(1), 0.05 * sum(weight for _, weight in task.leaves) + 1e-9),
        ],
        "shifted": [*shifted, *((scaled(c, 1 / (values(c).std() or 1)), w) for c, w in changes)],
        "curves": curves,
        "filters": [
            (lowpass(signal, rate), weight) for signal, weight in shifted for rate in rates
        ],
    }
    return [part for name, group in groups.items() for part in _allowed(group, task, _SHARES[name])]


def wrappers(task: Task) -> Weighted:
    """Frames for a subtree. Most start near the identity."""
    targets = np.concatenate([piece.targets for piece in task.pieces])
    limits = [*np.quantile(targets, [0.03, 0.97]), -1.0, 0.0, 1.0]
    angles = np.minimum(np.array([0.3, 1.0, 2.0, 4.0]) / task.time_scale, [0.3, 0.8, 1.6, 2.6])
    plain = [name for name in task.vocabulary.functions if _is_plain(name) and name not in FILTERS]
    likeliest = [leaf for leaf, _ in sorted(task.leaves, key=lambda p: -p[1])[:16]]
    groups: list[tuple[list[Formula], float]] = [
        ([(Node("tanh", 1 / slope), *number(slope)) for slope in (0.15, 0.5, 1.0)], 0.15),
        ([(Node("tanh", 3.0), Node("+"), *number(c), *number(0.35)) for c in (-0.3, 0.3)], 0.1),
        (
            [(Node(kind), *number(limit), *_HOLE) for kind in ("min", "max") for limit in limits],
            0.15,
        ),
        ([(Node(name, n=PRIMITIVES[name].variants.start), *_HOLE) for name in plain], 0.1),
        ([(Node("*"), *leaf, *_HOLE) for leaf in likeliest], 0.05),
        ([(Node("*"), *damper((Node("square", 0.1), *x)), *_HOLE) for x in likeliest[:6]], 0.06),
        ([lowpass(_HOLE, rate) for rate in (0.95, 0.6, min(2 / task.time_scale, 0.3))], 0.15),
        ([biquad(_HOLE, r, angle, is_neutral=True) for r in (0.6, 0.9) for angle in angles], 0.3),
    ]
    parts = [p for group, share in groups for p in _allowed([(f, 1.0) for f in group], task, share)]
    return [*parts, (_HOLE, 1e-9)]


def _allowed(parts: Weighted, task: Task, share: float) -> Weighted:
    """Those that the vocabulary holds, with weights that sum to `share`."""
    kept = [p for p in parts if len(p[0]) <= LARGEST_PART and all(map(task.vocabulary.holds, p[0]))]
    total = sum(weight for _, weight in kept)
    return [(formula, share * weight / total) for formula, weight in kept]


def _is_plain(name: str) -> bool:
    return PRIMITIVES[name].arity == 1 and name != "decide"


def _curves(
    signal: Formula, values: np.ndarray, functions: Sequence[str]
) -> Iterator[tuple[Formula, float]]:
    spread = float(values.std()) or 1.0
    standard, is_positive = scaled(centred(signal, values), 1 / spread), values.min() > 0
    for name in functions:
        row = PRIMITIVES[name]
        if name in _SLOPES:
            # Centring costs two nodes, so where it can the raw signal is offered too.
            for argument in dict.fromkeys(
                [standard, scaled(signal, 1 / (abs(values.mean()) + spread))]
            ):
                for slope in _SLOPES[name]:
                    yield (Node(name), *scaled(argument, slope)), 0.5
        elif name in ("min", "max"):
            for limit in np.quantile(values, [0.2, 0.5, 0.8]):
                yield scaled((Node(name), *number(limit), *signal), 1 / spread), 0.25
        elif name == "/":
            yield damper((Node("square"), *standard)), 0.3
            if is_positive:
                yield (Node("/"), *number(1), *signal), 0.5
                yield damper(scaled(signal, 1 / values.mean())), 0.3
        elif name in ("sqrt", "log"):
            yield (
                (Node(name), *(signal if is_positive else (Node("abs"), *signal))),
                1.0 if is_positive else 0.2,
            )
        elif name not in BUILT_IN and row.operands == 2:
            yield (Node(name), *standard, *number(1)), 0.5
            yield (Node(name), *number(1), *standard), 0.5
        elif _is_plain(name) and not row.states:
            yield (Node(name, n=row.variants.start), *standard), 1.0

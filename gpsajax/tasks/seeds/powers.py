"""Seeds that are products of powers, as many physical laws are.

Adding one term at a time seldom reaches such a product, since no part of it fits by itself. But its
logarithm is linear, so one least-squares fit gives all the exponents.
"""

import numpy as np

from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, Node, product_of, scaled, sum_of

_MOST_INPUTS, _LARGEST_POWER = 32, 6
_CLOSE = 0.08  # To a multiple of a half.


def power_laws(table: Recording) -> list[Formula]:
    """With rounded exponents, with only those that hardly need rounding, and with free ones.

    Each is fitted for noise that is a share of the target, and for noise of one size.
    """
    rows, inputs = table.inputs.shape
    if inputs > min(_MOST_INPUTS, rows // 3):
        return []
    by_output = [
        [
            law
            for weights in (table.row_weights, table.row_weights * target**2)
            for law in _laws(table.inputs, target, weights)
        ]
        for target in table.targets.T
    ]
    return [sum(trees, ()) for trees in zip(*by_output, strict=True)]


def _laws(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> list[Formula]:
    # A column that is often 0, such as a category's, is no factor.
    columns = np.flatnonzero(((x == 0).mean(axis=0) < 0.1) & (np.ptp(np.abs(x), axis=0) > 0))
    is_kept = (x[:, columns] != 0).all(axis=1) & (y != 0) & (weights > 0)
    is_positive = (x[:, columns] > 0).all(axis=0)
    x, y, roots = x[is_kept][:, columns], y[is_kept], np.sqrt(weights[is_kept])
    logs = np.column_stack([np.log(np.abs(x)), np.ones(len(x))])
    fitted = np.linalg.lstsq(logs * roots[:, None], np.log(np.abs(y)) * roots)[0][:-1]
    fitted = np.clip(fitted, -_LARGEST_POWER, _LARGEST_POWER)
    rounded = np.where(is_positive, np.round(2 * fitted) / 2, np.round(fitted))
    is_close = np.abs(fitted - rounded) < _CLOSE

    def law(powers: np.ndarray, is_free: np.ndarray) -> Formula:
        with np.errstate(all="ignore"):
            values = np.prod(x ** np.where(is_free, fitted, powers), axis=1)
            gain = float(np.nan_to_num(values @ y / (values @ values), posinf=1, neginf=1))
        leaves = [Node("x", column=int(column)) for column in columns]
        factors = _monomial(leaves, np.where(is_free, 0, powers))
        free = [(Node("log", float(fitted[k])), leaves[k]) for k in np.flatnonzero(is_free)]
        factors += [(Node("exp"), *sum_of(free))] if free else []
        return scaled(product_of(factors) if factors else (Node("1"),), gain or 1.0)

    nowhere = np.zeros(len(columns), bool)
    return [
        law(rounded, nowhere),
        law(rounded * is_close, nowhere),
        law(rounded, is_positive & ~is_close),
    ]


def _monomial(leaves: list[Node], powers: np.ndarray) -> list[Formula]:
    """Its factors: that with the whole powers, and one root that holds all the halves."""
    whole = np.trunc(powers)
    halves = _ratio(leaves, 2 * (powers - whole))
    return [f for f in (_ratio(leaves, whole), halves and (Node("sqrt"), *halves)) if f]


def _ratio(leaves: list[Node], powers: np.ndarray) -> Formula:
    """Empty if every power is 0."""
    above, below = (
        [
            factor
            for leaf, power in zip(leaves, side.astype(int).tolist(), strict=True)
            for factor in [(Node("square"), leaf)] * (power // 2) + [(leaf,)] * (power % 2)
        ]
        for side in (np.maximum(powers, 0), np.maximum(-powers, 0))
    )
    top = product_of(above) if above else ()
    return (Node("/"), *(top or (Node("1"),)), *product_of(below)) if below else top

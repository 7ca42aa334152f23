"""Polynomial NARX models, term by term, as seeds for a search."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb

from gpsajax.linear.regression import CONSTANT, LinearRegression
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, product_of

_MOST_PRODUCTS = 250


def polynomial_models(
    linear_terms: Sequence[Formula], recordings: Sequence[Recording], skip: int, max_nodes: int
) -> list[Formula]:
    """Greedy one-step fits of every size, from the terms and their products of degree 2 and 3.

    Products are made of as many of the first terms as keeps their number in bounds.
    """
    count = max(n for n in range(len(linear_terms) + 1) if comb(n + 3, 3) - n <= _MOST_PRODUCTS)
    products = [
        product_of(factors)
        for degree in (2, 3)
        for factors in combinations_with_replacement(linear_terms[:count], degree)
    ]
    return greedy_models([*linear_terms, *products], recordings, skip, max_nodes)


def greedy_models(
    terms: Sequence[Formula], recordings: Sequence[Recording], skip: int, max_nodes: int
) -> list[Formula]:
    """Sums of a constant and the terms that help most, the richest first."""
    fit = LinearRegression([CONSTANT, *terms], recordings, skip)
    formulas = fit.nested_sums(fit.greedy_orders(max_nodes // recordings[0].targets.shape[1] // 2))
    return [formula for formula in formulas[:-1] if len(formula) <= max_nodes]

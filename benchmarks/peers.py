"""The peers, on the training data alone. Their results become Models, so all are scored alike."""

import math
import os
import re
import time
import warnings
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from gpsajax.errors import GpsajaxError
from gpsajax.linear.regression import CONSTANT, LinearRegression, lagged_terms, term_values
from gpsajax.model.model import Model
from gpsajax.signals.recordings import Recording
from gpsajax.trees.formula import Formula, Node, product_of
from gpsajax.trees.infix_printer import to_infix

_MOST_ROWS = 20_000  # For the peers whose time and memory grow with the rows.


def arx(training: Recording, warmup: int) -> Model:
    """The full ARX model, of order up to 20 and the warm-up, that runs best in training."""
    orders, inputs = range(1, min(20, warmup) + 1), training.inputs.shape[1]
    formulas = []
    for order in orders:
        terms = [CONSTANT, *_lagged(inputs, order)]
        formulas.append(LinearRegression(terms, [training], order).fit(range(len(terms))))
    return _best((_model(formula, inputs) for formula in formulas), training, warmup)


def linear(training: Recording) -> Model:
    """Least squares on all the columns of a table."""
    terms = [CONSTANT, *lagged_terms("x", training.inputs.shape[1], [0])]
    return _model(LinearRegression(terms, [training], 0).fit(range(len(terms))), len(terms) - 1)


def sysidentpy(training: Recording, warmup: int, seconds: float) -> Model:
    """FROLS, with the degree, lags and number of terms that run best on the training data."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LinearRegression as Estimator

    started, inputs, part = time.monotonic(), training.inputs.shape[1], training.rows(0, _MOST_ROWS)
    models = []
    for lags, degree in product((2, 4, 6, 10), (1, 2, 3)):
        if lags > warmup or time.monotonic() - started > seconds:
            break
        every = list(range(1, lags + 1))
        most = min(50, math.comb(lags * (inputs + 1) + degree, degree) - 1, part.samples // 3)
        frols = FROLS(
            ylag=lags,
            xlag=[every] * inputs if inputs > 1 else lags,
            order_selection=False,
            n_terms=most,
            estimator=Estimator(),
            basis_function=Polynomial(degree),
        )
        with warnings.catch_warnings(action="ignore"):
            codes = frols.fit(X=part.inputs, y=part.targets).final_model
        # Its terms come in the order chosen, so each prefix is a smaller model of its own.
        fit = LinearRegression([_term(code) for code in codes], [training], lags)
        sizes = {most, *(size for size in (3, 5, 8, 12, 18, 25, 35) if size < most)}
        models += [_model(fit.fit(range(size)), inputs) for size in sizes]
    return _best(models, training, warmup)


def operon(training: Recording, warmup: int | None, seconds: float, seed: int) -> Model:
    """Operon on a table or, given a warm-up, on lagged columns, with a free run to choose."""
    from pyoperon.sklearn import SymbolicRegressor

    inputs, skip = training.inputs.shape[1], min(warmup or 0, 5)
    terms = lagged_terms("x", inputs, [0]) if warmup is None else _lagged(inputs, skip)
    part = training.rows(0, _MOST_ROWS)
    columns = np.column_stack([term_values(term, part) for term in terms])[skip:]
    search = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,tanh,sqrt,square,exp,log,sin,cos,abs",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=40,
        model_selection_criterion="mean_squared_error",  # Its default needs the noise to be known.
        generations=10**6,
        max_evaluations=10**12,
        max_time=int(seconds),
        n_threads=len(os.sched_getaffinity(0)),
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore"):
        search.fit(columns, part.targets[skip:, 0])
    names = [to_infix(term, _names(inputs))[0] for term in terms]

    def as_model(tree: object) -> Model:
        text = re.sub(
            r"X(\d+)", lambda match: names[int(match[1]) - 1], search.get_model_string(tree, 12)
        )
        return Model.from_text(text, _names(inputs))

    if warmup is None:
        return as_model(search.model_)
    return _best((as_model(entry["tree"]) for entry in search.pareto_front_), training, warmup)


def error(model: Model, data: Recording, warmup: int, figure: str = "rmse") -> float:
    """A figure of `score`; NaN if the model diverges."""
    try:
        return model.score(*data, warmup=warmup)[figure]
    except GpsajaxError:
        return np.nan


def _best(models: Iterable[Model], training: Recording, warmup: int) -> Model:
    part = training.rows(0, _MOST_ROWS // 2)
    return min(models, key=lambda model: np.nan_to_num(error(model, part, warmup), nan=np.inf))


def _names(inputs: int) -> list[str]:
    return [f"u{column}" for column in range(inputs)]


def _model(formula: Formula, inputs: int) -> Model:
    return Model("identify", tuple(_names(inputs)), ("y",), formula)


def _lagged(inputs: int, order: int) -> list[Formula]:
    return [
        *lagged_terms("y", 1, range(1, order + 1)),
        *lagged_terms("x", inputs, range(order + 1)),
    ]


def _term(code: Sequence[int]) -> Formula:
    """SysIdentPy writes y[t-k] as 1000 + k, and input i as 1000 (i + 2) + k."""
    parts = [divmod(int(factor), 1000) for factor in code if factor]
    leaves = [
        (Node("y", 1.0, lag) if signal == 1 else Node("x", 1.0, lag, signal - 2),)
        for signal, lag in parts
    ]
    return product_of(leaves) if leaves else CONSTANT

import numpy as np

import gpsajax as gp
from gpsajax.signals.columns import Indicator
from gpsajax.trees.formula import inline_constants
from tests import oracle

VOCABULARY = gp.Vocabulary(oracle.FUNCTIONS, 2, 2, input_lags=3, output_lags=3, stack_entries=5)
HOSTILE = ("a*/b", "x_$%", '"); rm', "\\input{x}??/", "'''\n#/* é\\")


def random_models(count, rows=9, inputs=("a", "b"), outputs=("p", "q")):
    """Recurrent models with every kind of node, each with inputs and measured outputs."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        formula = inline_constants(oracle.random_formula(rng, 24, VOCABULARY), oracle.CONSTANTS)
        yield gp.Model("identify", inputs, outputs, formula), *rng.uniform(-1, 1, (2, rows, 2))


def finite_models(count, **options):
    """Those that stay in bounds, with their predictions after a warm-up of 2."""
    for model, x, y in random_models(count, **options):
        try:
            predicted = model.predict(x, y[:2], warmup=2)
        except gp.DivergenceError:
            continue
        if np.abs(predicted).max() < 1e6:
            yield model, x, y[:2], predicted


def hostile_model():
    text = "0.5*{4!r}[t-1] + tanh({0!r}[t-1])*{1!r} + lowpass({2!r}, 0.3) - abs({3!r})"
    return gp.Model.from_text(text.format(*HOSTILE), HOSTILE[:4], HOSTILE[4:])


def equaliser():
    formula = gp.parse_infix("3*r[t-1] - 0.4*decide4(s[t-1])", ["r"], ["s"])
    return gp.Model("equalise", ("r",), ("s",), formula, delay=1, alphabet=(0.0, 1.0, 2.0, 7.0))


def classifier():
    indicators = Indicator("colour", "blue"), Indicator("colour", "red"), Indicator("n", 2.0)
    signals = ["n", "colour=blue", "colour=red", "n=2"]
    formula = gp.parse_infix("n - 2.5; 2*'colour=red' - 1.2; 3*'n=2' - 1", signals, list("abc"))
    return gp.Model(
        "classify", ("colour", "n"), ("state",), formula, indicators=indicators,
        classes=("fault", "idle", "run"),
    )  # fmt: skip

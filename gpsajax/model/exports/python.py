"""A Python module that needs only NumPy."""

from gpsajax.model.description import Description
from gpsajax.model.exports import program
from gpsajax.model.python_code import python_source
from gpsajax.model.source_text import NUMPY
from gpsajax.signals.categories import categories

_MODULE = '''\
{description}
import numpy as np

INPUTS = {inputs!a}
OUTPUTS = {outputs!a}
CATEGORIES = {categories!a}
CLASSES = {classes!a}
DELAY = {delay}
{functions}

def init():
    """The state at rest."""
    return np.zeros(STATE_SIZE)


def decide(y):
    """The outputs for the formula's values `y`."""
    return [{decisions}]


def predict(inputs, measured=()):
    """A row of outputs for each row of `inputs`: an array, a data frame or, with none, a count.

    It starts at rest. The first rows, as many as `measured` has, are a warm-up that copies them.
    """
    if not INPUTS:
        x = np.empty((inputs if np.ndim(inputs) == 0 else len(inputs), 0))
    else:
        if hasattr(inputs, "columns"):
            inputs = inputs[list(INPUTS)]
        columns = list(np.asarray(inputs, object).reshape(len(inputs), len(INPUTS)).T)
        for name, known in CATEGORIES.items():
            cells = columns[INPUTS.index(name)]
            columns[INPUTS.index(name)] = [known.index(c) if c in known else -1 for c in cells]
        x = np.array(columns, float).T
    x = np.concatenate([x, np.repeat(x[-1:], DELAY, axis=0)])
    y = np.empty((len(x), RESULTS))
    with np.errstate(all="ignore"):
        done = run(init(), x, np.asarray(measured, float).reshape(-1, RESULTS), y)
    if done < len(y):
        raise ValueError(f"The model's output is not finite at row {{done + 1}}.")
    outputs = np.array([decide(row) for row in y[DELAY:]]).reshape(-1, len(OUTPUTS))
    return np.array(CLASSES)[outputs.astype(int)] if CLASSES else outputs
'''


def source(model: Description, name: str) -> str:
    """The module's text. Its name is that of its file."""
    code = program.model_listing(model, NUMPY, "state[{}]".format, "x[{}]".format)
    return _MODULE.format(
        description="\n".join(f"# {line}".rstrip() for line in program.description(model)),
        inputs=tuple(map(str, model.inputs)),
        outputs=tuple(map(str, model.outputs)),
        categories=categories(model.indicators),
        classes=model.classes,
        delay=model.delay,
        functions=python_source(code),
        decisions=", ".join(program.decisions(model, NUMPY, "y[{}]".format)),
    )

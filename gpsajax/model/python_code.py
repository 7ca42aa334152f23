"""Write a formula as a Python module that needs only NumPy. Models predict by running it."""

from gpsajax.model.source_text import Dialect, listing
from gpsajax.trees.formula import Formula

# NumPy's floats, because Python's raise where they should overflow.
_NUMPY = Dialect("np.{}({})", {}, "np.float64({})")

_MODULE = '''\
import numpy as np

STATE_SIZE = {state_size}
OUTPUTS = {outputs}


def step(state, x, y):
    """Take one sample's inputs `x`, write its outputs to `y`, and update `state` (0 at rest)."""
{step}


def feed(state, measured):
    """After a step, let measured outputs stand for the predicted ones in later samples."""
{feed}


def run(state, x, measured, y):
    """Fill the rows of `y`. Those for which `measured` has a row are a warm-up, and copy it.

    Returns the number of rows done, which falls short if an output stops being finite.
    """
    for t in range(len(y)):
        step(state, x[t], y[t])
        if t < len(measured):
            feed(state, measured[t])
        for output in range(OUTPUTS):
            if t < len(measured):
                y[t, output] = measured[t, output]
            if not abs(y[t, output]) < np.inf:
                return t
    return len(y)
'''


def python_source(formula: Formula) -> str:
    """The module's text."""
    code = listing(formula, _NUMPY, "state[{}]".format, "x[{}]".format)
    step = [f"{name} = {text}" for name, text in code.assignments]
    step += [f"y[{output}] = {text}" for output, text in enumerate(code.outputs)]
    for line, span in code.lines.items():
        if len(span) > 1:
            step += [f"for k in range({span[-1]}, {span[0]}, -1):", "    state[k] = state[k - 1]"]
        step.append(f"state[{span[0]}] = {code.newest[line]}")
    feed = [
        f"state[{span[0]}] = measured[{line.number}]"
        for line, span in code.lines.items()
        if line.kind == "y"
    ]
    return _MODULE.format(
        state_size=code.state_size,
        outputs=len(code.outputs),
        step="\n".join(f"    {line}" for line in step),
        feed="\n".join(f"    {line}" for line in feed),
    )

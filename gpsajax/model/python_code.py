"""Write a formula as Python functions over NumPy. Models predict by running them."""

from gpsajax.model.source_text import Listing

_FUNCTIONS = '''\
STATE_SIZE = {state_size}
RESULTS = {results}


def step(state, x, y):
    """Take one sample's inputs `x`, write the formula's values to `y`, and update `state`."""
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
        for output in range(RESULTS):
            if t < len(measured):
                y[t, output] = measured[t, output]
            if not abs(y[t, output]) < np.inf:
                return t
    return len(y)
'''


def python_source(code: Listing) -> str:
    """The functions' text, for a listing that reads `state[k]` and `x[k]`."""
    step = [f"{name} = {text}" for name, text in code.assignments]
    step += [f"y[{output}] = {text}" for output, text in enumerate(code.outputs)]
    for line, span in code.lines.items():
        if len(span) > 1:
            step += [f"for k in range({span[-1]}, {span[0]}, -1):", "    state[k] = state[k - 1]"]
        step.append(f"state[{span[0]}] = {code.newest[line]}")
    feed = [f"state[{place}] = measured[{output}]" for output, place in code.fed_places.items()]
    return _FUNCTIONS.format(
        state_size=code.state_size,
        results=len(code.outputs),
        step="\n".join(f"    {line}" for line in step),
        feed="\n".join(f"    {line}" for line in feed),
    )

"""What the exports to programming languages share."""

import json
import textwrap
from collections.abc import Callable

from gpsajax.model.description import Description
from gpsajax.model.prediction import trace_decisions
from gpsajax.model.source_text import Code, Dialect, Listing, Namespace, listing
from gpsajax.signals.categories import categories, trace_signals

Spelling = Callable[[int], str]


def model_listing(
    model: Description, dialect: Dialect, state: Spelling, input_: Spelling
) -> Listing:
    """One sample, from the model's own inputs, with codes for text."""
    inputs = [Code(input_(k)) for k in range(len(model.inputs))]
    signals = trace_signals(Namespace(dialect), model.inputs, model.indicators, inputs)
    return listing(model.formula, dialect, state, lambda k: signals[k].text)


def decisions(model: Description, dialect: Dialect, value: Spelling) -> list[str]:
    """The expression of each output, given the spelling of the formula's values."""
    values = [Code(value(k)) for k in range(len(model.results))]
    return [code.text for code in trace_decisions(model, Namespace(dialect), values)]


def description(model: Description) -> list[str]:
    """Lines of printable ASCII for a comment. Names are JSON strings, and categories in order."""
    lines = ["A model exported by gpsajax.", ""]
    lines += [f"Inputs: {json.dumps(model.inputs)}", f"Outputs: {json.dumps(model.outputs)}"]
    for name, values in categories(model.indicators).items():
        lines.append(f"Give {json.dumps(name)} as its place, from 0, in {json.dumps(values)}.")
    if model.classes:
        lines.append(f"The output is a place, from 0, in {json.dumps(model.classes)}.")
    if model.alphabet:
        lines.append(f"A step decides the symbol that was sent {model.delay} sample(s) earlier.")
    if model.sample_time:
        lines.append(f"Sample time: {model.sample_time:g}")
    lines += ["", "The formula, rounded:"]
    lines += [f"  {json.dumps(equation)[1:-1]}" for equation in model.equations(5)]
    return [
        part
        for line in lines
        for part in textwrap.wrap(line, 96, subsequent_indent=" " * 6) or [""]
    ]


def indented(lines: list[str], spaces: int) -> str:
    """As one block."""
    return "\n".join(" " * spaces + line for line in lines)

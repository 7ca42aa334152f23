"""C99 that needs only libm, and allocates nothing."""

import re

from gpsajax.model.description import Description
from gpsajax.model.exports import program
from gpsajax.model.source_text import Dialect

# fmin and fmax would hide a NaN.
_HELPERS = {
    "minimum": "(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "maximum": "(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "sign": "(double a) { return a > 0 ? 1 : a < 0 ? -1 : a; }",
}

_FILE = """\
/*
{description}
 */
#include <math.h>
#include <stddef.h>

#define {NAME}_INPUTS {inputs}
#define {NAME}_OUTPUTS {outputs}
#define {NAME}_DELAY {delay}

typedef struct {{
    double past[{state_size}];
    double values[{results}]; /* The formula's last values, before any decision. */
}} {name}_state;

/* For a caller in another language, which has to set the state's memory aside. */
const size_t {name}_state_size = sizeof({name}_state);
{helpers}
/* Put the model at rest. */
void {name}_init({name}_state *state)
{{
    for (int k = 0; k < {state_size}; k++) state->past[k] = 0;
    for (int k = 0; k < {results}; k++) state->values[k] = 0;
}}

/* Take one sample's inputs x, and write its outputs to y. */
void {name}_step({name}_state *state, const double *x, double *y)
{{
{step}
}}

/* After a step, let measured outputs stand for the predicted ones, as in a warm-up. */
void {name}_feed({name}_state *state, const double *measured)
{{
{feed}
}}
"""


def source(model: Description, name: str) -> str:
    """One file, to include or to compile by itself."""
    forms = {"abs": "fabs({})", "where": "({} ? {} : {})"}
    forms |= {"minimum": name + "_minimum({}, {})", "maximum": name + "_maximum({}, {})"}
    dialect = Dialect("{}({})", forms | {"sign": name + "_sign({})"})
    code = program.model_listing(model, dialect, "state->past[{}]".format, "x[{}]".format)

    step = [f"const double {variable} = {text};" for variable, text in code.assignments]
    step += [f"state->values[{k}] = {text};" for k, text in enumerate(code.outputs)]
    for line, span in code.lines.items():
        if len(span) > 1:
            step.append(
                f"for (int k = {span[-1]}; k > {span[0]}; k--) state->past[k] = state->past[k - 1];"
            )
        step.append(f"state->past[{span[0]}] = {code.newest[line]};")
    decisions = program.decisions(model, dialect, "state->values[{}]".format)
    step += [f"y[{k}] = {text};" for k, text in enumerate(decisions)]
    body = "\n".join(step)
    feed = [f"state->past[{place}] = measured[{k}];" for k, place in code.fed_places.items()]
    return _FILE.format(
        description="\n".join(f" * {_inert(line)}".rstrip() for line in program.description(model)),
        name=name,
        NAME=name.upper(),
        inputs=len(model.inputs),
        outputs=len(model.outputs),
        results=len(model.results),
        delay=model.delay,
        state_size=max(code.state_size, 1),
        helpers="".join(
            f"\nstatic double {name}_{helper}{text}\n"
            for helper, text in _HELPERS.items()
            if f"{name}_{helper}(" in body
        ),
        step=program.indented(step if "x[" in body else ["(void)x;", *step], 4),
        feed=program.indented(feed or ["(void)state;", "(void)measured;"], 4),
    )


def _inert(line: str) -> str:
    """JSON's escapes for whatever could end a comment, start one, or make a trigraph."""
    escaped = re.sub(r"(?<=\*)/|/(?=\*)|\?(?=\?)", lambda match: f"\\u{ord(match[0]):04x}", line)
    return escaped + " ." * escaped.endswith("\\")

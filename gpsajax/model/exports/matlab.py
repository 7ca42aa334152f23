"""A function for MATLAB and Octave."""

from gpsajax.model.description import Description
from gpsajax.model.exports import program
from gpsajax.model.source_text import Dialect

# MATLAB's own min and max would hide a NaN, and its sqrt and log would turn complex.
_DIALECT = Dialect(
    "{}({})",
    {
        "where": "choose({}, {}, {})",
        "minimum": "(-greater(-({}), -({})))",
        "maximum": "greater({}, {})",
        "sqrt": "sqrt(not_negative({}))",
        "log": "log(not_negative({}))",
    },
)

_FILE = """\
function [y, state] = {name}(x, measured, state)
{description}
%
% x has a row for each sample and a column for each input, and y likewise for each output.
% The first rows, as many as measured has, are a warm-up that copies them. The run starts at
% rest, or from the state that an earlier call returned.
    if nargin < 2, measured = []; end
    if nargin < 3, state = zeros({state_size}, 1); end
    if size(x, 2) ~= {inputs}, error('x must have {inputs} column(s).'); end
    x = double(x);
    y = zeros(size(x, 1), {outputs});
    for t = 1:size(x, 1)
{step}
        if t <= size(measured, 1)
{feed}
        end
    end
end

function c = choose(condition, a, b)
    if condition, c = a; else, c = b; end
end

function c = greater(a, b)
    c = choose(a > b || isnan(a), a, b);
end

function b = not_negative(a)
    b = choose(a < 0, NaN, a);
end
"""


def source(model: Description, name: str) -> str:
    """The text of the file `name`.m."""
    code = program.model_listing(
        model, _DIALECT, lambda k: f"state({k + 1})", lambda k: f"x(t, {k + 1})"
    )
    step = [f"{variable} = {text};" for variable, text in code.assignments]
    for line, span in code.lines.items():
        first, last = span[0] + 1, span[-1] + 1
        step.append(f"state({first}:{last}) = [{code.newest[line]}; state({first}:{last - 1})];")
    decisions = program.decisions(model, _DIALECT, code.outputs.__getitem__)
    step += [f"y(t, {k + 1}) = {text};" for k, text in enumerate(decisions)]
    feed = [f"state({place + 1}) = measured(t, {k + 1});" for k, place in code.fed_places.items()]
    return _FILE.format(
        name=name,
        description="\n".join(f"% {line}".rstrip() for line in program.description(model)),
        state_size=code.state_size,
        inputs=len(model.inputs),
        outputs=len(model.outputs),
        step=program.indented(step, 8),
        feed=program.indented(["y(t, :) = measured(t, :);", *feed], 12),
    )

"""The formula's trees for Graphviz."""

from gpsajax.model.description import Description
from gpsajax.model.drawing import vertices

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def source(model: Description, name: str) -> str:
    """Each edge shows the gain on the node below it, rounded."""
    lines = [f'digraph "{name}" {{', "  ordering=out;", "  edge [dir=back];"]
    for number, vertex in enumerate(vertices(model)):
        shape = "plain" if vertex.parent is None else "box" if vertex.is_leaf else "ellipse"
        lines.append(f'  n{number} [label="{vertex.label.translate(_ESCAPES)}", shape={shape}];')
        if vertex.parent is not None:
            lines.append(f'  n{vertex.parent} -> n{number} [label="{vertex.gain}"];')
    return "\n".join([*lines, "}", ""])

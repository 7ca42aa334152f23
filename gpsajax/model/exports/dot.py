"""The formula's trees for Graphviz."""

from typing import TYPE_CHECKING

from gpsajax.model.drawing import vertices

if TYPE_CHECKING:
    from gpsajax.model.model import Model

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def source(model: "Model", name: str) -> str:
    """Each edge shows the gain on the node below it, rounded."""
    lines = [f'digraph "{name}" {{', "  ordering=out;", "  edge [dir=back];"]
    for number, vertex in enumerate(vertices(model)):
        shape = "plain" if vertex.parent is None else "box" if vertex.is_leaf else "ellipse"
        lines.append(f'  n{number} [label="{vertex.label.translate(_ESCAPES)}", shape={shape}];')
        if vertex.parent is not None:
            lines.append(f'  n{vertex.parent} -> n{number} [label="{vertex.gain}"];')
    return "\n".join([*lines, "}", ""])

"""A formula's trees as labelled vertices, for dot and for the plot."""

from typing import NamedTuple

from gpsajax.model.description import Description
from gpsajax.trees.formula import subtree_sizes
from gpsajax.trees.infix_printer import CALL_NAMES
from gpsajax.trees.primitives import PRIMITIVES


class Vertex(NamedTuple):
    """`gain` is the label of the edge from its parent. A result's name has no parent."""

    label: str
    parent: int | None
    gain: str = ""
    is_leaf: bool = False


def vertices(model: Description) -> list[Vertex]:
    """In prefix order. A filter's coefficients are part of its label."""
    found: list[Vertex] = []
    open_vertices: list[tuple[int, int]] = []  # Each with the place at which its subtree ends.
    formula, results = model.formula, iter(model.results)
    columns = {"x": model.signals, "y": model.results}

    def signal(name: str, lag: int) -> str:
        shown = "".join(c if c.isprintable() else " " for c in name)
        return shown + (f"[t-{lag}]" if lag else "[t]") * model.has_time

    for place, (node, size) in enumerate(zip(formula, subtree_sizes(formula), strict=True)):
        open_vertices = [(number, end) for number, end in open_vertices if end > place]
        if node.kind == "k":
            continue
        if not open_vertices:
            open_vertices.append((len(found), place + size))
            found.append(Vertex(signal(next(results), 0), None))
        row, gain = PRIMITIVES[node.kind], "" if node.gain == 1 else f"{node.gain:.4g}"
        label = CALL_NAMES.get(node.kind, node.kind)
        if node.kind == "1":
            label, gain = gain or "1", ""
        elif node.kind in columns:
            label = signal(columns[node.kind][node.column], node.n)
        elif row.variants or node.kind == "stk":
            label += str(node.n)
        elif row.coefficients:
            leaves = formula[place + 1 : place + 1 + row.coefficients]
            label += f"({', '.join(f'{leaf.gain:.3g}' for leaf in leaves)})"
        found.append(Vertex(label, open_vertices[-1][0], gain, size == 1))
        open_vertices.append((len(found) - 1, place + size))
    return found

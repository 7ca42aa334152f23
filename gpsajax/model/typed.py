"""A model from a formula that was typed beside some data."""

import dataclasses
import re
from collections.abc import Sequence

from gpsajax.model.description import has_memory
from gpsajax.model.model import Model
from gpsajax.trees.infix_printer import quote


def typed_model(
    text: str, columns: Sequence[str], outputs: Sequence[str], *, keeps_unused: bool = False
) -> Model:
    """Its inputs are those of the other columns that it reads. With no memory, it is a table's."""
    others = [name for name in dict.fromkeys(columns) if name not in outputs]
    model = Model.from_text(text, others, outputs)
    used = sorted({node.column for node in model.formula if node.kind == "x"})
    if not keeps_unused:
        formula = tuple(
            node._replace(column=used.index(node.column)) if node.kind == "x" else node
            for node in model.formula
        )
        model = dataclasses.replace(model, inputs=tuple(others[k] for k in used), formula=formula)
    is_static = model.inputs and not has_memory(model.formula)
    return dataclasses.replace(model, task="regress") if is_static else model


def assigned_names(text: str, columns: Sequence[str]) -> list[str]:
    """The columns that stand left of a '='."""

    def is_assigned(name: str) -> bool:
        spellings = "|".join(map(re.escape, {quote(name), repr(name), f'"{name}"'}))
        return bool(re.search(rf"(^|[;\n])[ \t]*({spellings}) *(\[t\])? *=", text))

    return list(filter(is_assigned, columns))

"""A model as text for other tools. Users' names only ever stand in strings and comments."""

import keyword
import re
from importlib import import_module

from gpsajax.errors import OptionError
from gpsajax.model.description import Description

_MODULES = {"c": "c99", "python": "python", "matlab": "matlab", "sympy": "symbolic"}
_MODULES |= {"latex": "latex", "dot": "dot"}


def export(model: Description, to: str, name: str) -> str:
    """See `Model.export`."""
    if to.lower() not in _MODULES:
        raise OptionError(f"There is no export {to!r}. Use one of: {', '.join(_MODULES)}.")
    if not is_plain_name(name):
        raise OptionError(f"The name must be letters, digits and _, such as plant_1, not {name!r}.")
    return import_module(f"{__name__}.{_MODULES[to.lower()]}").source(model, name)


def is_plain_name(name: str) -> bool:
    """Whether it can name a function in each of the languages."""
    return bool(re.fullmatch(r"[A-Za-z]\w{0,50}", name, re.ASCII)) and not keyword.iskeyword(name)

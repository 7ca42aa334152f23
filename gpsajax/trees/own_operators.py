"""Let a user add a function to the primitive table."""

import inspect
import keyword
import re
from collections.abc import Callable
from typing import Any

from gpsajax.errors import OptionError
from gpsajax.trees.primitives import BUILT_IN, PRIMITIVES, Primitive, set_row
from gpsajax.trees.translation import translate

_MOST_ROWS = 255  # What an instruction's opcode has room for.


def define_operator[Function: Callable[..., Any]](
    function: Function, name: str | None = None
) -> Function:
    """Make a JAX function of one or two numbers an operator, on every back end and in exports.

    It is known by `name`, or by its own, until the process ends. This also works as a decorator.
    """
    name = name or getattr(function, "__name__", "")
    taken = {*BUILT_IN, "z", "delay", "push", "stack"}
    if (
        not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        or keyword.iskeyword(name)
        or re.sub(r"[\d_]+$", "", name.lower()) in taken
    ):
        raise OptionError(
            f"An operator cannot be named {name!r}. Give it an identifier that no built-in node "
            "has, with `def` or with define_operator(function, name)."
        )
    parameters = inspect.signature(function).parameters.values()
    operands = sum(parameter.default is parameter.empty for parameter in parameters)
    if operands not in (1, 2):
        raise OptionError(f"The operator {name} must take 1 or 2 arguments, not {operands}.")
    if name not in PRIMITIVES and len(PRIMITIVES) >= _MOST_ROWS:
        raise OptionError(f"There is room for {_MOST_ROWS} kinds of node. Use a name again.")
    row = Primitive(name, operands, translate(function, operands))
    if PRIMITIVES.get(name, row) != row:
        import jax

        jax.clear_caches()  # Traced programs know an operator only by its name.
    set_row(row)
    return function

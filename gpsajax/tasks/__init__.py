"""What differs between the kinds of search. Each module that a model file can name has a `TASK`."""

from importlib import import_module
from typing import Any


def task_named(kind: str) -> Any:
    """The subclass of `Task` that made models of this kind."""
    return import_module(f"{__name__}.{kind}").TASK

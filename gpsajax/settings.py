"""Settings as frozen pytrees: numbers are traced, so changing one compiles nothing."""

import dataclasses
from typing import Any, dataclass_transform

import jax


def static(default: Any = dataclasses.MISSING) -> Any:
    """Mark a field that sets shapes or code. A new value compiles anew."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True)
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that JAX can trace."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

"""The rules of elimination that JAX and the kernel share."""

from typing import Any

RIDGE = 1e-11  # On the unit diagonal, so that gains with one and the same effect can be eliminated.


def added_by_losing(size: Any, inverse: Any, loss: Any) -> Any:
    """The share by which the loss grows if a gain goes to 0, and the others follow.

    `size` is the scaled gain, and `inverse` its entry on the diagonal of the inverse of JᵀJ.
    """
    return size * size / inverse / loss

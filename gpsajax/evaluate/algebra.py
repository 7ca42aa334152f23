"""Solving one tree's normal equations. `vmap` batches these."""

from collections.abc import Callable
from functools import wraps

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import cho_solve, solve_triangular

from gpsajax.evaluate.backends import default_platform


def _in_turn_on_a_cpu(function: Callable[..., Array]) -> Callable[..., Array]:
    """JAX's batched LAPACK calls wait on XLA's threads, so two at once can wait for ever."""

    @wraps(function)
    def chosen(*arrays: Array) -> Array:
        return (sequential_vmap(function) if default_platform() == "cpu" else function)(*arrays)

    return chosen


def unit_diagonal(matrix: Array) -> tuple[Array, Array]:
    """The matrix scaled to a unit diagonal, and the scales; 0 for gains with no effect."""
    scale = jnp.where(jnp.diagonal(matrix) > 0, lax.rsqrt(jnp.diagonal(matrix)), 0)
    return jnp.where(jnp.eye(len(matrix), dtype=bool), 1, matrix * scale * scale[:, None]), scale


@_in_turn_on_a_cpu
def damped_step(matrix: Array, gradient: Array, dampings: Array) -> Array:
    """The step with `dampings` added to the diagonal. It is NaN if they are too small to solve."""
    scaled, scale = unit_diagonal(matrix + jnp.diag(dampings))
    lower = jnp.linalg.cholesky(scaled)
    return -scale * cho_solve((lower, True), scale * gradient)


@_in_turn_on_a_cpu
def inverse_factor(matrix: Array) -> Array:
    """The lower triangle L for which LᵀL is the inverse of the matrix."""
    return solve_triangular(jnp.linalg.cholesky(matrix), jnp.eye(len(matrix)), lower=True)

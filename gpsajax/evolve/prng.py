"""Keys for `jax.random` that are backed by the cheap generator of `draws`.

A generation draws in dozens of places. With JAX's own generator each would add a loop to compile,
and together they would take longer than evaluating a tree that does not learn.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.random import define_prng_impl

from gpsajax.learn.draws import derive


def _child(key: Array, counter: Array) -> Array:
    first = derive(key[0], counter)
    return jnp.stack([first, derive(key[1], first)], axis=-1)


def _counters(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    low = derive(key[1] ^ derive(key[0], _counters(shape)), 0)
    if width < 64:
        return low.astype(f"uint{width}")
    return derive(low ^ key[0], 1).astype(jnp.uint64) << 32 | low


_LIGHT = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _child(jnp.zeros(2, jnp.uint32), seed.astype(jnp.uint32)),
    split=lambda key, shape: _child(key, _counters(shape)),
    random_bits=_bits,
    fold_in=lambda key, number: _child(key, ~jnp.uint32(number)),
    name="gpsajax_light",
    tag="light",
)


def fast_key(key: Array) -> Array:
    """A light key, seeded from any key."""
    return jax.random.wrap_key_data(jax.random.bits(key, (2,), jnp.uint32), impl=_LIGHT)  # type: ignore[arg-type]

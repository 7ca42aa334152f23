"""Exact counts past 2^32, as two words, since JAX narrows 64-bit integers without a word."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike


class Count(NamedTuple):
    """high * 2^32 + low, in uint32 arrays."""

    high: Array
    low: Array

    @classmethod
    def of(cls, number: int) -> "Count":
        """From a Python integer; one that is too large becomes the largest count."""
        return cls(*map(jnp.asarray, map(np.uint32, divmod(min(number, 2**64 - 1), 2**32))))

    @classmethod
    def product(cls, a: ArrayLike, b: ArrayLike) -> "Count":
        """Of numbers below 2^32, by halves."""
        a, b = jnp.asarray(a).astype(jnp.uint32), jnp.asarray(b).astype(jnp.uint32)
        total = cls((a >> 16) * (b >> 16), (a & 0xFFFF) * (b & 0xFFFF))
        for middle in ((a >> 16) * (b & 0xFFFF), (a & 0xFFFF) * (b >> 16)):
            total = total.plus(cls(middle >> 16, middle << 16))
        return total

    def plus(self, other: "Count") -> "Count":
        """The sum, with its carry."""
        low = self.low + other.low
        return Count(self.high + other.high + (low < self.low), low)

    def times(self, factor: ArrayLike) -> "Count":
        """The product with a number below 2^32."""
        high, low = Count.product(self.low, factor)
        return Count(high + self.high * jnp.asarray(factor).astype(jnp.uint32), low)

    def total(self) -> "Count":
        """The sum over the first axis."""
        return lax.reduce(self, Count(np.uint32(0), np.uint32(0)), Count.plus, (0,))  # type: ignore[arg-type]

    def is_below(self, other: "Count") -> Array:
        """Whether this count is the smaller."""
        return (self.high < other.high) | ((self.high == other.high) & (self.low < other.low))

    def value(self) -> np.ndarray:
        """On the host, as uint64."""
        return np.asarray(self.high, np.uint64) << np.uint64(32) | np.asarray(self.low, np.uint64)

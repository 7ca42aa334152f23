"""Cheap random numbers from counters, the same in JAX and inside a kernel.

JAX's own generator takes longer to draw a gain than the CPU takes to use it on 70 samples. These
functions work on uint32 arrays and on lanes alike.
"""

from typing import Any

import numpy as np
from jax.typing import DTypeLike


def derive(bits: Any, counter: Any) -> Any:
    """New random bits for each value of a uint32 counter: a Weyl step, then Murmur3's mixer."""
    if isinstance(counter, int):
        bits = bits + np.uint32((counter + 1) * 0x9E3779B9 % 2**32)
    else:
        bits = bits + (counter + np.uint32(1)) * np.uint32(0x9E3779B9)
    bits = (bits ^ bits >> np.uint32(16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> np.uint32(13)) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> np.uint32(16)


def uniform(bits: Any, dtype: DTypeLike) -> Any:
    """A number strictly between 0 and 1, from the top 23 bits."""
    return (bits >> np.uint32(9)).astype(np.int32).astype(dtype) * 2.0**-23 + 2.0**-24


def cauchy(uniform: Any) -> Any:
    """A standard Cauchy number, tan(pi (u - 1/2)), by a rational fit good to 1e-5."""
    z = uniform * 2 - 1
    square = z * z
    top = z * (1.5707972 - square * (0.2789145 + square * (0.0165948 + square * 0.0020462)))
    return top / ((1 - z) * (1 + z))

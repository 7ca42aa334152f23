"""Transcendental functions for SIMD vectors on a CPU, where the C library's do not vectorise.

Each reduces its argument exactly and sums a Taylor series, cut where its terms fall below the
rounding error, so one definition serves float32 and float64 to a few ulp.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpsajax.evaluate.tuned.lanes import Value

# What float64 leaves out of each constant.
_LN2_TAIL = 2.3190468138462996e-17
_PI_TAILS = 1.2246467991473532e-16, -2.9947698097183397e-33
_LARGEST_REDUCED_ANGLE = 2.0**40


def exp(m: Any, x: Value) -> Value:
    """e to the x."""
    limit = (np.finfo(x.dtype).maxexp + np.finfo(x.dtype).nmant + 8) * math.log(2)
    power, fraction = _reduce_exponent(m, _clip(m, x, limit))
    # Two factors, since 2 to the power may be out of range when the result is not.
    half = power >> 1
    return (fraction + 1) * _two_to(m, half, x.dtype) * _two_to(m, power - half, x.dtype)


def tanh(m: Any, x: Value) -> Value:
    """From e^2x - 1, which keeps its relative accuracy near 0."""
    power, fraction = _reduce_exponent(m, _clip(m, x + x, 40.0))
    scale = _two_to(m, power, x.dtype)
    grown = scale * fraction + (scale - 1)
    return grown / (grown + 2)


def log(m: Any, x: Value) -> Value:
    """The natural logarithm, as 2 atanh((f - 1) / (f + 1)) of a factor f near 1."""
    bits, integer = np.finfo(x.dtype).nmant, _integer_like(x.dtype)
    word = m.view(x, integer)
    power = (word - np.array(math.sqrt(0.5), x.dtype).view(integer)) >> bits
    excess = m.view(word - (power << bits), x.dtype) - 1
    ratio = excess / (excess + 2)
    square = ratio * ratio
    series = _polynomial(square, [2 / (2 * k + 3) for k in range(_terms(x, 4, 10))])
    head, tail = _split_ln2(x.dtype)
    count = power.astype(np.int32).astype(x.dtype)
    result = count * head + (excess - (ratio * (excess - square * series) - count * tail))
    edge = m.where(x == 0, -math.inf, m.where(x > 0, x, math.nan))
    return m.where((x > 0) & (x < math.inf), result, edge)


def sin(m: Any, x: Value) -> Value:
    """The sine."""
    return _sine(m, x, "sin", 0.0)


def cos(m: Any, x: Value) -> Value:
    """The cosine."""
    return _sine(m, x, "cos", 0.5)


def _sine(m: Any, x: Value, name: str, lead: float) -> Value:
    """sin(x + lead * pi). Reducing in float64 keeps the result accurate near each zero."""
    angle = x.astype(np.float64)
    half_turns, whole = _round(m, angle * (1 / math.pi) + lead)
    for part in (math.pi, *_PI_TAILS[: _terms(x, 1, 2)]):
        angle = m.builtin("fma", half_turns - lead, -part, angle)
    reduced = angle.astype(x.dtype)
    square = reduced * reduced
    taylor = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, _terms(x, 7, 11))]
    result = reduced + reduced * square * _polynomial(square, taylor)
    integer = _integer_like(x.dtype)
    sign = whole.astype(integer) << (8 * integer.itemsize - 1)
    result = m.view(m.view(result, integer) ^ sign, x.dtype)
    is_huge = (m.abs(x) > _LARGEST_REDUCED_ANGLE) & (m.abs(x) < math.inf)
    return m.libm_where(is_huge, name, x, result)


def _reduce_exponent(m: Any, x: Value) -> tuple[Value, Value]:
    """The integer n and the small f for which e^x = 2^n (1 + f)."""
    count, power = _round(m, x * (1 / math.log(2)))
    head, tail = _split_ln2(x.dtype)
    rest = m.builtin("fma", count, -tail, m.builtin("fma", count, -head, x))
    taylor = [1 / math.factorial(k) for k in range(2, _terms(x, 8, 14))]
    return power, rest + rest * rest * _polynomial(rest, taylor)


def _round(m: Any, x: Value) -> tuple[Value, Value]:
    """The nearest whole number, as a float and as an integer, by adding until no fraction fits."""
    shift = np.array(1.5 * 2.0 ** np.finfo(x.dtype).nmant, x.dtype)
    shifted, integer = x + shift, _integer_like(x.dtype)
    return shifted - shift, m.view(shifted, integer) - shift.view(integer)


def _two_to(m: Any, power: Value, dtype: np.dtype) -> Value:
    return m.view((power + (np.finfo(dtype).maxexp - 1)) << np.finfo(dtype).nmant, dtype)


def _clip(m: Any, x: Value, limit: float) -> Value:
    x = m.where(x > limit, limit, x)
    return m.where(x < -limit, -limit, x)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Even and odd terms apart, which halves the chain of dependent instructions."""
    square, halves = x * x, []
    for half in (coefficients[0::2], coefficients[1::2]):
        total = x.m.constant(half[-1], x.dtype, x.lanes)
        for coefficient in half[-2::-1]:
            total = total * square + coefficient
        halves.append(total)
    return halves[0] + x * halves[1]


def _split_ln2(dtype: np.dtype) -> tuple[float, float]:
    head = float(dtype.type(math.log(2)))
    return head, math.log(2) - head + _LN2_TAIL


def _terms(x: Value, single: int, double: int) -> int:
    return single if x.dtype == np.float32 else double


def _integer_like(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"i{dtype.itemsize}")

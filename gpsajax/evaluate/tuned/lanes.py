"""The maths namespace of the tuned back ends: values that stand for SIMD vectors.

Arithmetic on a `Value` emits an instruction, much as arithmetic on a JAX tracer does. So a row of
the primitive table becomes vector code with no loop over lanes, and the interpreter's accumulator
stays in registers. `Lanes` itself emits nothing, which is how a function's result type is found;
each compiler has a subclass.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

BOOL = np.dtype(bool)


class Pointer(NamedTuple):
    """An address of numbers of one type."""

    handle: Any
    dtype: np.dtype


def _operator(name: str, *, is_reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        a, b = self.m.alike(*((other, self) if is_reflected else (self, other)))
        if name in ("<", "<=", ">", ">=", "==", "!="):
            return Value(self.m, self.m.emit_compare(name, a, b), BOOL, a.lanes)
        return a.with_handle(self.m.emit_binary(name, a, b))

    return method


@dataclass(frozen=True, eq=False)
class Value:
    """`lanes` numbers, or a scalar if that is 0. Scalars and Python numbers are broadcast."""

    m: "Lanes"
    handle: Any
    dtype: np.dtype
    lanes: int

    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to the methods here.

    __add__, __radd__ = _operator("+"), _operator("+", is_reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", is_reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", is_reflected=True)
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __lt__, __le__, __gt__, __ge__ = (
        _operator("<"),
        _operator("<="),
        _operator(">"),
        _operator(">="),
    )
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return self * -1

    def __bool__(self) -> bool:
        raise TypeError("A traced value cannot steer an `if`. Use m.where(condition, a, b).")

    def with_handle(self, handle: Any) -> "Value":
        """Another value of this type."""
        return Value(self.m, handle, self.dtype, self.lanes)

    def astype(self, dtype: DTypeLike) -> "Value":
        """Convert between floats, between integers, or from an integer to a float."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        return Value(self.m, self.m.emit_convert(self, dtype), dtype, self.lanes)


def _function(name: str) -> Callable[["Lanes", Value], Value]:
    def method(self: "Lanes", value: Value) -> Value:
        return value.with_handle(self.emit_function(name, value))

    return method


class Lanes:
    """NumPy's names for the maths, and the loads, stores and jumps of the interpreter."""

    abs, sqrt, tanh, exp, log = map(_function, ("abs", "sqrt", "tanh", "exp", "log"))
    sin, cos, floor = map(_function, ("sin", "cos", "floor"))

    def where(self, condition: Value, chosen: Any, otherwise: Any) -> Value:
        """Choose lane by lane. One of the two choices must be a value, to give the type."""
        a, b = self.alike(chosen, otherwise, condition.lanes)
        return a.with_handle(self.emit_select(self.spread(condition, a.lanes), a, b))

    def minimum(self, a: Value, b: Any) -> Value:
        """NaN if either is."""
        return self.where((a < b) | (a != a), a, b)

    def maximum(self, a: Value, b: Any) -> Value:
        """NaN if either is."""
        return self.where((a > b) | (a != a), a, b)

    def sign(self, a: Value) -> Value:
        """0 and NaN stay as they are."""
        return self.where(a > 0, 1, self.where(a < 0, -1, a))

    def constant(self, number: Any, dtype: DTypeLike, lanes: int = 0) -> Value:
        """One number in every lane, or a list with one for each."""
        numbers = np.broadcast_to(np.asarray(number, dtype), max(lanes, 1))
        return Value(self, self.emit_constant(numbers, lanes), numbers.dtype, lanes)

    def spread(self, value: Value, lanes: int) -> Value:
        """Broadcast a scalar."""
        if value.lanes == lanes:
            return value
        if value.lanes:
            raise TypeError(f"Values of {value.lanes} and {lanes} lanes do not combine.")
        return Value(self, self.emit_splat(value, lanes), value.dtype, lanes)

    def shuffle(self, value: Value, order: Sequence[int]) -> Value:
        """Lane k of the result is lane `order[k]` of `value`."""
        if list(order) == list(range(value.lanes)):
            return value
        return Value(self, self.emit_shuffle(value, list(order)), value.dtype, len(order))

    def sum_halves(self, value: Value, lanes: int) -> Value:
        """Add the upper half of the lanes to the lower, until `lanes` are left, or a scalar."""
        while value.lanes > max(lanes, 1):
            half = value.lanes // 2
            value = self.shuffle(value, range(half)) + self.shuffle(value, range(half, 2 * half))
        return value if lanes else self.lane(value, 0)

    def lane(self, value: Value, which: int) -> Value:
        """One lane, as a scalar."""
        return Value(self, self.emit_lane(value, which), value.dtype, 0)

    def alike(self, a: Any, b: Any, lanes: int = 0) -> tuple[Value, Value]:
        """Both as values of one type. Nothing is promoted, so float32 never becomes float64."""
        values = [value for value in (a, b) if isinstance(value, Value)]
        dtypes = {value.dtype for value in values}
        if len(dtypes) != 1:
            raise TypeError(f"Operands must have one type, not {sorted(map(str, dtypes))}.")
        dtype, lanes = dtypes.pop(), max(lanes, *(value.lanes for value in values))
        a, b = (
            self.spread(side, lanes)
            if isinstance(side, Value)
            else self.constant(side, dtype, lanes)
            for side in (a, b)
        )
        return a, b

    def offset(self, pointer: Pointer, count: Value | int) -> Pointer:
        """The address `count` numbers further on."""
        count = count if isinstance(count, Value) else self.constant(count, np.int32)
        return Pointer(self.emit_offset(pointer, count), pointer.dtype)

    def step_over(self, pointer: Pointer, count: Value, size: Value | int) -> Pointer:
        """Past `count` blocks of `size` numbers; in 64 bits, as buffers can be that large."""
        wide = size.astype(np.int64) if isinstance(size, Value) else size
        return self.offset(pointer, count.astype(np.int64) * wide)

    def pinned(self, pointer: Pointer) -> Pointer:
        """The same address, which the compiler must not work out anew from its parts."""
        return pointer

    def cast(self, pointer: Pointer, dtype: DTypeLike) -> Pointer:
        """The same address, for numbers of another type."""
        return Pointer(self.emit_cast(pointer, np.dtype(dtype)), np.dtype(dtype))

    def load(self, pointer: Pointer, at: Value | int, lanes: int = 0) -> Value:
        """Read `lanes` numbers. The address must be a multiple of their count."""
        return Value(self, self.emit_load(self.offset(pointer, at), lanes), pointer.dtype, lanes)

    def store(self, pointer: Pointer, at: Value | int, value: Value) -> None:
        """Write a value, aligned as for `load`."""
        self.emit_store(self.offset(pointer, at), value)

    def switch(
        self, selector: Value, cases: Mapping[int, Callable[[], Value]], default: Value
    ) -> Value:
        """Run only the case that the scalar `selector` names."""
        return default.with_handle(self.emit_switch(selector, cases, default))

    def _emit_nothing(self, *_: Any) -> Any:
        return None

    emit_constant: Callable[..., Any] = _emit_nothing
    emit_binary: Callable[..., Any] = _emit_nothing
    emit_compare: Callable[..., Any] = _emit_nothing
    emit_select: Callable[..., Any] = _emit_nothing
    emit_convert: Callable[..., Any] = _emit_nothing
    emit_function: Callable[..., Any] = _emit_nothing
    emit_splat: Callable[..., Any] = _emit_nothing
    emit_shuffle: Callable[..., Any] = _emit_nothing
    emit_lane: Callable[..., Any] = _emit_nothing
    emit_cast: Callable[..., Any] = _emit_nothing
    emit_offset: Callable[..., Any] = _emit_nothing
    emit_load: Callable[..., Any] = _emit_nothing
    emit_store: Callable[..., Any] = _emit_nothing
    emit_switch: Callable[..., Any] = _emit_nothing


class Bridge(NamedTuple):
    """Carries traced functions into one of the two Numba compilers, given its `types` module."""

    types: Any
    vector_type: Any

    def trace(
        self, function: Callable[..., Any], m: Lanes, kinds: Sequence[Any], handles: Sequence[Any]
    ) -> Value | Pointer | None:
        """Call `function` on the compiler's values. Its integer scalars are all int32."""
        arguments: list[Value | Pointer] = []
        for kind, handle in zip(kinds, handles, strict=True):
            if isinstance(kind, self.types.CPointer):
                arguments.append(Pointer(handle, np.dtype(kind.dtype.name)))
            elif isinstance(kind, self.vector_type):
                arguments.append(Value(m, handle, np.dtype(kind.dtype.name), kind.length))
            else:
                scalar = Value(m, handle, np.dtype(getattr(kind, "literal_type", kind).name), 0)
                arguments.append(scalar if scalar.dtype.kind == "f" else scalar.astype(np.int32))
        return function(m, *arguments)

    def typing_rule(self, function: Callable[..., Any], generate: Any) -> Any:
        """What the compiler's `intrinsic` takes: a function from argument types to a signature."""

        def resolve(_: Any, *kinds: Any) -> Any:
            result = self.trace(function, Lanes(), kinds, [None] * len(kinds))
            return self._type_of(result)(*kinds), generate

        resolve.__name__ = function.__name__
        resolve.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        return resolve

    def _type_of(self, result: Value | Pointer | None) -> Any:
        if result is None:
            return self.types.none
        number = getattr(self.types, result.dtype.name)
        if isinstance(result, Pointer):
            return self.types.CPointer(number)
        return self.vector_type(number, result.lanes) if result.lanes else number

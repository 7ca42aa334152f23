"""Lanes for Numba's CPU compiler, through its extension interface."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gpsajax.evaluate.tuned import vector_maths
from gpsajax.evaluate.tuned.lanes import BOOL, Bridge, Lanes, Pointer, Value

_FLOAT_OPERATIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INTEGER_OPERATIONS = {
    "+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor", "<<": "shl"
}  # fmt: skip
_INDEX = ir.IntType(32)


class VectorType(types.Type):
    """Numba's type of a `Value` with lanes."""

    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"{dtype}x{length}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _ir_type(np.dtype(kind.dtype.name), kind.length))


def _ir_type(dtype: np.dtype, lanes: int = 0) -> Any:
    if dtype.kind == "f":
        number = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        number = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType(number, lanes) if lanes else number


class LlvmLanes(Lanes):
    """Emits LLVM instructions. The only liberty taken is to fuse a product into a sum."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def emit_constant(self, numbers: np.ndarray, lanes: int) -> Any:
        return ir.Constant(
            _ir_type(numbers.dtype, lanes), numbers.tolist()[slice(None) if lanes else 0]
        )

    def emit_binary(self, name: str, a: Value, b: Value) -> Any:
        if a.dtype.kind == "f":
            method = getattr(self.builder, _FLOAT_OPERATIONS[name])
            return method(a.handle, b.handle, flags=["contract"])
        shift = "lshr" if a.dtype.kind == "u" else "ashr"
        method = getattr(self.builder, shift if name == ">>" else _INTEGER_OPERATIONS[name])
        return method(a.handle, b.handle)

    def emit_compare(self, name: str, a: Value, b: Value) -> Any:
        floats = "fcmp_unordered" if name == "!=" else "fcmp_ordered"
        method = {"f": floats, "i": "icmp_signed", "u": "icmp_unsigned"}[a.dtype.kind]
        return getattr(self.builder, method)(name, a.handle, b.handle)

    def emit_select(self, condition: Value, a: Value, b: Value) -> Any:
        return self.builder.select(condition.handle, a.handle, b.handle)

    def emit_convert(self, value: Value, dtype: np.dtype) -> Any:
        grows, is_signed = dtype.itemsize > value.dtype.itemsize, value.dtype.kind == "i"
        if value.dtype.kind == "f":
            method = "fpext" if grows else "fptrunc"
        elif dtype.kind == "f":
            method = "sitofp" if is_signed else "uitofp"
        else:
            method = ("sext" if is_signed else "zext") if grows else "trunc"
        return getattr(self.builder, method)(value.handle, _ir_type(dtype, value.lanes))

    def emit_function(self, name: str, value: Value) -> Any:
        if name in ("abs", "sqrt", "floor"):
            return self.builtin("fabs" if name == "abs" else name, value).handle
        return getattr(vector_maths, name)(self, value).handle

    def emit_splat(self, value: Value, lanes: int) -> Any:
        blank = ir.Constant(_ir_type(value.dtype, 1), None)
        single = self.builder.insert_element(blank, value.handle, _INDEX(0))
        return self.emit_shuffle(Value(self, single, value.dtype, 1), [0] * lanes)

    def emit_shuffle(self, value: Value, order: list[int]) -> Any:
        mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
        return self.builder.shuffle_vector(value.handle, value.handle, mask)

    def emit_lane(self, value: Value, which: int) -> Any:
        return self.builder.extract_element(value.handle, _INDEX(which))

    def emit_cast(self, pointer: Pointer, dtype: np.dtype) -> Any:
        return self.builder.bitcast(pointer.handle, _ir_type(dtype).as_pointer())

    def emit_offset(self, pointer: Pointer, count: Value) -> Any:
        return self.builder.gep(pointer.handle, [count.handle], inbounds=True)

    def emit_load(self, pointer: Pointer, lanes: int) -> Any:
        address = self.builder.bitcast(pointer.handle, _ir_type(pointer.dtype, lanes).as_pointer())
        return self.builder.load(address, align=pointer.dtype.itemsize)

    def emit_store(self, pointer: Pointer, value: Value) -> None:
        address = self.builder.bitcast(pointer.handle, value.handle.type.as_pointer())
        self.builder.store(value.handle, address, align=pointer.dtype.itemsize)

    def emit_switch(
        self, selector: Value, cases: Mapping[int, Callable[[], Value]], default: Value
    ) -> Any:
        builder, join = self.builder, self.builder.append_basic_block()
        results = [(default.handle, builder.block)]
        jump = builder.switch(selector.handle, join)
        for number, case in cases.items():
            builder.position_at_end(builder.append_basic_block())
            jump.add_case(number, builder.block)
            results.append((case().handle, builder.block))
            builder.branch(join)
        builder.position_at_end(join)
        result = builder.phi(default.handle.type)
        for handle, block in results:
            result.add_incoming(handle, block)
        return result

    def builtin(self, name: str, first: Value, *rest: Any) -> Value:
        """One of LLVM's floating-point intrinsics."""
        handles = [first.handle, *(self.alike(first, other)[1].handle for other in rest)]
        suffix = f"{f'v{first.lanes}' if first.lanes else ''}f{8 * first.dtype.itemsize}"
        kind = ir.FunctionType(first.handle.type, [first.handle.type] * len(handles))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.{suffix}"
        )
        return first.with_handle(self.builder.call(function, handles))

    def view(self, value: Value, dtype: np.dtype) -> Value:
        """The same bits as another type."""
        handle = self.builder.bitcast(value.handle, _ir_type(dtype, value.lanes))
        return Value(self, handle, dtype, value.lanes)

    def libm_where(self, is_rare: Value, name: str, value: Value, usual: Value) -> Value:
        """`usual`, but the C library's slow scalar function of `value` in the rare lanes."""
        builder, lanes = self.builder, max(value.lanes, 1)
        bits = builder.bitcast(is_rare.handle, ir.IntType(lanes))
        has_rare = Value(self, builder.icmp_unsigned("!=", bits, bits.type(0)), BOOL, 0)

        def mend() -> Value:
            slot = cgutils.alloca_once(builder, value.handle.type)
            numbers = Pointer(
                builder.bitcast(slot, _ir_type(value.dtype).as_pointer()), value.dtype
            )
            self.store(numbers, 0, value)
            with cgutils.for_range(builder, _INDEX(lanes)) as loop:
                lane = Value(self, loop.index, np.dtype(np.int32), 0)
                self.store(numbers, lane, self.builtin(name, self.load(numbers, lane)))
            return self.where(is_rare, self.load(numbers, 0, value.lanes), usual)

        return self.switch(has_rare, {1: mend}, usual)


_BRIDGE = Bridge(types, VectorType)


def inline(function: Callable[..., Any]) -> Any:
    """Make `function(m, *arguments)` callable, without `m`, from code that Numba compiles."""

    def generate(context: Any, builder: Any, signature: Any, handles: Any) -> Any:
        result = _BRIDGE.trace(function, LlvmLanes(builder), signature.args, handles)
        return context.get_dummy_value() if result is None else result.handle

    return intrinsic(_BRIDGE.typing_rule(function, generate))

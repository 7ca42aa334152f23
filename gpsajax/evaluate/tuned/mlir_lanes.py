"""Lanes for the GPU compiler, numba-cuda-mlir. Transcendental functions are NVIDIA's libdevice."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba_cuda_mlir import types
from numba_cuda_mlir._mlir import ir
from numba_cuda_mlir._mlir.dialects import arith, llvm, math, scf
from numba_cuda_mlir.extending import intrinsic
from numba_cuda_mlir.type_defs.vector_types import VectorType

from gpsajax.evaluate.tuned.lanes import BOOL, Bridge, Lanes, Pointer, Value

WIDEST_ACCESS = 16  # Bytes.

_FLOAT_OPERATIONS = {"+": "addf", "-": "subf", "*": "mulf", "/": "divf"}
_INTEGER_OPERATIONS = {
    "+": "addi", "-": "subi", "*": "muli", "&": "andi", "|": "ori", "^": "xori", "<<": "shli"
}  # fmt: skip
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_DYNAMIC_INDEX = -(2**31)
_SHARED_SPACE = 3


def _ir_type(dtype: np.dtype, lanes: int = 0) -> Any:
    if dtype.kind == "f":
        number = ir.F32Type.get() if dtype.itemsize == 4 else ir.F64Type.get()
    else:
        number = ir.IntegerType.get_signless(1 if dtype == BOOL else 8 * dtype.itemsize)
    return ir.VectorType.get([lanes], number) if lanes else number


def _alignment(dtype: np.dtype, lanes: int) -> int:
    return min(WIDEST_ACCESS, dtype.itemsize * max(lanes, 1))


def _index(number: int) -> Any:
    return arith.constant(ir.IntegerType.get_signless(32), int(number))


def _vector(scalars: list[Any]) -> Any:
    """Lane by lane, since the compiler has no shuffle for GPUs before Blackwell."""
    result = llvm.mlir_undef(ir.VectorType.get([len(scalars)], scalars[0].type))
    for lane, scalar in enumerate(scalars):
        result = llvm.insertelement(result, scalar, _index(lane))
    return result


class MlirLanes(Lanes):
    """Emits MLIR operations at the compiler's current position."""

    def pinned(self, pointer: Pointer) -> Pointer:
        """Or each access in the inner loop would take five instructions for its address."""
        word = ir.IntegerType.get_signless(64)
        same = llvm.inline_asm(
            word, [llvm.ptrtoint(word, pointer.handle)], "mov.u64 $0, $1;", "=l,l"
        )
        return pointer._replace(handle=llvm.inttoptr(llvm.PointerType.get(), same))

    def emit_constant(self, numbers: np.ndarray, lanes: int) -> Any:
        scalars = [arith.constant(_ir_type(numbers.dtype), number) for number in numbers.tolist()]
        return _vector(scalars) if lanes else scalars[0]

    def emit_binary(self, name: str, a: Value, b: Value) -> Any:
        shift = "shrui" if a.dtype.kind == "u" else "shrsi"
        operations = (
            _FLOAT_OPERATIONS if a.dtype.kind == "f" else _INTEGER_OPERATIONS | {">>": shift}
        )
        return getattr(arith, operations[name])(a.handle, b.handle)

    def emit_compare(self, name: str, a: Value, b: Value) -> Any:
        test = _COMPARISONS[name]
        if a.dtype.kind == "f":
            predicate = getattr(arith.CmpFPredicate, "UNE" if name == "!=" else f"O{test.upper()}")
            return arith.cmpf(predicate, a.handle, b.handle)
        sign = "" if name in ("==", "!=") else "u" if a.dtype.kind == "u" else "s"
        return arith.cmpi(getattr(arith.CmpIPredicate, sign + test), a.handle, b.handle)

    def emit_select(self, condition: Value, a: Value, b: Value) -> Any:
        return arith.select(condition.handle, a.handle, b.handle)

    def emit_convert(self, value: Value, dtype: np.dtype) -> Any:
        grows, is_signed = dtype.itemsize > value.dtype.itemsize, value.dtype.kind == "i"
        if value.dtype.kind == "f":
            operation = "extf" if grows else "truncf"
        elif dtype.kind == "f":
            operation = "sitofp" if is_signed else "uitofp"
        elif dtype.itemsize == value.dtype.itemsize:
            return value.handle
        else:
            operation = ("extsi" if is_signed else "extui") if grows else "trunci"
        return getattr(arith, operation)(_ir_type(dtype, value.lanes), value.handle)

    def emit_function(self, name: str, value: Value) -> Any:
        return getattr(math, "absf" if name == "abs" else name)(value.handle)

    def emit_splat(self, value: Value, lanes: int) -> Any:
        return _vector([value.handle] * lanes)

    def emit_shuffle(self, value: Value, order: list[int]) -> Any:
        return _vector([llvm.extractelement(value.handle, _index(lane)) for lane in order])

    def emit_lane(self, value: Value, which: int) -> Any:
        return llvm.extractelement(value.handle, _index(which))

    def emit_cast(self, pointer: Pointer, dtype: np.dtype) -> Any:
        return pointer.handle

    def emit_offset(self, pointer: Pointer, count: Value) -> Any:
        return llvm.getelementptr(
            llvm.PointerType.get(), pointer.handle, [count.handle], [_DYNAMIC_INDEX],
            _ir_type(pointer.dtype), None,
        )  # fmt: skip

    def emit_load(self, pointer: Pointer, lanes: int) -> Any:
        kind = _ir_type(pointer.dtype, lanes)
        return llvm.load(kind, pointer.handle, alignment=_alignment(pointer.dtype, lanes))

    def emit_store(self, pointer: Pointer, value: Value) -> None:
        llvm.store(value.handle, pointer.handle, alignment=_alignment(value.dtype, value.lanes))

    def emit_switch(
        self, selector: Value, cases: Mapping[int, Callable[[], Value]], default: Value
    ) -> Any:
        index = arith.index_castui(ir.IndexType.get(), selector.handle)
        jump = scf.IndexSwitchOp([default.handle.type], index, list(cases))
        for region, case in zip(jump.regions, [lambda: default, *cases.values()], strict=True):
            with ir.InsertionPoint(region.blocks[0]):
                scf.yield_([case().handle])
        return jump.results[0]


_BRIDGE = Bridge(types, VectorType)


def inline(function: Callable[..., Any]) -> Any:
    """Make `function(m, *arguments)` callable, without `m`, from GPU code."""

    def generate(lowering: Any, target: Any, arguments: Any, _: Any) -> None:
        kinds = [lowering.get_numba_type(argument.name) for argument in arguments]
        handles = [lowering.load_var(argument) for argument in arguments]
        # The compiler does not always widen an integer to the type that it inferred.
        kinds = [
            getattr(types, f"int{handle.type.width}") if isinstance(kind, types.Integer) else kind
            for kind, handle in zip(kinds, handles, strict=True)
        ]
        result = _BRIDGE.trace(function, MlirLanes(), kinds, handles)
        lowering.store_var(target, None if result is None else result.handle)

    return intrinsic(_BRIDGE.typing_rule(function, generate))


def shared_memory(count: int, dtype: str) -> Any:
    """A GPU function that returns a pointer to `count` numbers of the block's shared memory."""
    pointer = types.CPointer(getattr(types, dtype))

    def generate(lowering: Any, target: Any, *_: Any) -> None:
        kind = ir.Type.parse(f"!llvm.array<{count * np.dtype(dtype).itemsize} x i8>")
        with ir.InsertionPoint.at_block_begin(lowering.mlir_gpu_module.bodyRegion.blocks[0]):
            llvm.GlobalOp(
                kind, "near_memory", ir.Attribute.parse("#llvm.linkage<internal>"),
                addr_space=_SHARED_SPACE, alignment=WIDEST_ACCESS,
            )  # fmt: skip
        address = llvm.mlir_addressof(llvm.PointerType.get(_SHARED_SPACE), "near_memory")
        lowering.store_var(target, llvm.addrspacecast(llvm.PointerType.get(), address))

    return intrinsic(lambda _: (pointer(), generate))

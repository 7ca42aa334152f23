"""Run the cuda back end's PTX on the host, one thread at a time, so that CI checks its results.

It covers the instructions that the kernels compile to, and refuses any other. Approximate
instructions are done exactly, so it checks logic and addresses, and not the last bit.
"""

import ctypes
import math
import re
import struct
from fractions import Fraction
from functools import cache

import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from gpsajax.evaluate.tuned.cuda import WARP, CudaHost
from gpsajax.evaluate.tuned.ptx import kernel_ptx

FLOATS = {"f32": ("f", np.float32), "f64": ("d", np.float64)}
INTEGER_FORMATS = {8: "B", 16: "H", 32: "I", 64: "Q"}
TESTS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
INFIX = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
FLOAT_FORMS = {
    "div": "{0} / {1}", "rcp": "1 / {0}", "sqrt": "np.sqrt({0})", "rsqrt": "1 / np.sqrt({0})",
    "ex2": "np.exp2({0})", "abs": "abs({0})", "neg": "-{0}", "min": "np.fmin({0}, {1})",
    "max": "np.fmax({0}, {1})", "fma": "fma({0}, {1}, {2})", "copysign": "np.copysign({1}, {0})",
}  # fmt: skip
INTEGER_FORMS = {
    "mad": "{0} * {1} + {2}", "div": "quotient({0}, {1})", "rem": "{0} - quotient({0}, {1}) * {1}",
    "neg": "-{0}", "not": "~{0}", "abs": "abs({0})", "min": "min({0}, {1})", "max": "max({0}, {1})",
}  # fmt: skip


def fma(a, b, c):
    if a.dtype == np.float32 or not np.isfinite(a * b + c):
        return np.float64(a) * np.float64(b) + np.float64(c)
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def signed(bits, width):
    return bits - ((bits >> (width - 1) & 1) << width)


def round_down(a, b, c):
    exact = np.float64(a) * np.float64(b) + np.float64(c)
    return np.nextafter(np.float32(exact), -np.inf) if np.float32(exact) > exact else exact


def saturate(value, width, is_signed):
    least, most = (-(1 << width - 1), (1 << width - 1) - 1) if is_signed else (0, (1 << width) - 1)
    return 0 if math.isnan(value) else int(min(max(float(value), least), most))


class Memory:
    """Real addresses, checked against the buffers and for alignment, as a GPU would."""

    def __init__(self, arrays):
        self.spans = [(a.ctypes.data, a.ctypes.data + a.nbytes) for a in arrays]

    def check(self, address, size):
        assert address % size == 0, "misaligned access"
        assert any(low <= address and address + size <= high for low, high in self.spans)

    def load(self, address, form):
        self.check(address, size := struct.calcsize(form))
        return struct.unpack(form, ctypes.string_at(address, size))

    def store(self, address, form, *values):
        self.check(address, len(packed := struct.pack(form, *values)))
        ctypes.memmove(address, packed, len(packed))


def _read(operand, kind):
    """Registers hold raw bits. This is the Python for an operand's value as `kind`."""
    if kind == "pred":
        return f"(not r_{operand[2:]})" if operand[0] == "!" else _bits(operand)
    bits, width = _bits(operand), int(kind[1:])
    if kind in FLOATS:
        return f"np.uint{width}({bits}).view(np.float{width})"
    bits = f"({bits} & {(1 << width) - 1})"
    return f"signed({bits}, {width})" if kind[0] == "s" else bits


def _bits(operand):
    if operand[:2] in ("0f", "0d"):
        return str(int(operand[2:], 16))
    if re.fullmatch(r"-?\d+U?", operand):
        return f"({operand.rstrip('U')})"
    return "r_" + operand.lstrip("%").replace(".", "_")


def _write(target, kind, value):
    if kind in FLOATS:
        return f"{_bits(target)} = int(np.float{kind[1:]}({value}).view(np.uint{kind[1:]}))"
    if kind == "pred":
        return f"{_bits(target)} = bool({value})"
    return f"{_bits(target)} = ({value}) & {(1 << int(kind[1:])) - 1}"


def _memory_access(name, flags, operands):
    kind, (where, what) = flags[-1], operands[::-1] if name == "ld" else operands
    base, _, offset = where.strip("[]").partition("+")
    registers, width = what.strip("{}").split(", "), int(kind[1:])
    if "param" in flags:
        return f"{_bits(what)} = {_bits(base)}"
    form = INTEGER_FORMATS[width].lower() if kind[0] == "s" else INTEGER_FORMATS[width]
    place = f"({_bits(base)} + {offset or 0}) % 2**64, '{len(registers)}{form}'"
    if name == "ld":
        return f"{', '.join(map(_bits, registers))}, = memory.load({place})"
    return f"memory.store({place}, {', '.join(_read(r, f'u{width}') for r in registers)})"


def _conversion(flags, target, source):
    to, kind = flags[-2:]
    value = _read(source, kind)
    for mode, function in {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}.items():
        value = f"np.{function}({value})" if mode in flags else value
    if kind in FLOATS and to not in FLOATS:
        value = f"saturate({value}, {to[1:]}, {to[0] == 's'})"
    return _write(target, to, f"min(max(0, {value}), 1)" if "sat" in flags else value)


def _translate(opcode, operands):
    name, *flags = opcode.split(".")
    if name in ("call", "atom"):
        return f"raise NotImplementedError({opcode!r})"
    if name in ("ld", "st"):
        return _memory_access(name, flags, operands)
    kind, target = flags[-1], operands[0]
    if name == "cvt":
        return _conversion(flags, *operands)
    if name == "mov" and "{" in "".join(operands):
        low, high = (target if "{" in target else operands[1]).strip("{}").split(", ")
        if "{" in target:
            return f"{_bits(high)}, {_bits(low)} = divmod({_read(operands[1], 'u64')}, 2**32)"
        return f"{_bits(target)} = {_read(high, 'u32')} << 32 | {_read(low, 'u32')}"
    if name in ("mov", "cvta"):
        return f"{_bits(target)} = {_bits(operands[1])}"
    if name == "selp":
        return "{} = {} if {} else {}".format(*(_bits(operands[k]) for k in (0, 1, 3, 2)))
    values = [_read(operand, kind) for operand in operands[1:]]
    if name == "setp":
        test = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}.get(flags[0], flags[0])
        unordered = "np.isnan({}) or np.isnan({})".format(*values)
        if test in ("nan", "num"):
            return _write(target, "pred", f"({unordered}) == {test == 'nan'}")
        compared = f"{values[0]} {TESTS[test[:2]]} {values[1]}"
        if kind in FLOATS:
            compared = f"({test[2:] == 'u'} if {unordered} else {compared})"
        return _write(target, "pred", compared)
    if kind == "pred" and name == "not":
        return _write(target, kind, f"not {values[0]}")
    if name in ("shl", "shr"):
        count = f"min({_read(operands[2], 'u32')}, 64)"
        return _write(target, kind, f"{values[0]} {'<<' if name == 'shl' else '>>'} {count}")
    if name == "bfe":
        field = f"{values[0]} >> {_bits(operands[2])} & (1 << {_bits(operands[3])}) - 1"
        return _write(
            target, kind, f"signed({field}, {_bits(operands[3])})" if kind[0] == "s" else field
        )
    if name == "bfi":
        mask = f"((1 << {_bits(operands[4])}) - 1 << {_bits(operands[3])})"
        return _write(
            target, kind, f"{values[1]} & ~{mask} | {values[0]} << {_bits(operands[3])} & {mask}"
        )
    if "wide" in flags:
        kind = f"{kind[0]}{2 * int(kind[1:])}"
        values[2:] = [_read(operand, kind) for operand in operands[3:]]
    if "hi" in flags:
        return _write(target, kind, f"{values[0]} * {values[1]} >> {kind[1:]}")
    if name in INFIX:
        return _write(target, kind, f" {INFIX[name]} ".join(values))
    if name == "fma" and "rm" in flags:
        return _write(target, kind, f"round_down({', '.join(values)})")
    return _write(
        target, kind, (FLOAT_FORMS if kind in FLOATS else INTEGER_FORMS)[name].format(*values)
    )


@cache
def _thread_function(ptx):
    """One Python function for the kernel, its bytes of local memory, and its constant tables."""
    header, body = re.search(r"\.entry \w+\((.*?)\)[^{]*\{(.*?)\n\}\n", ptx, re.S).groups()
    tables = {
        name: np.array(numbers.split(","), np.uint8)
        for name, numbers in re.findall(r"\.b8 (\w+)\[\d+\] = \{(.*?)\}", ptx)
    }
    depot, size = re.search(r"\.local .*\s(\w+)\[(\d+)\]", body).groups()
    names = [*re.findall(r"\.param [^,]*?(\w+)\s*(?:,|$)", header.strip()), depot, *tables]
    lines = [f"def thread(memory, r_ctaid_x, r_tid_x, r_ntid_x, {', '.join(map(_bits, names))}):"]
    registers = sorted(set(re.findall(r"%(\w+\d)\b", body)))
    lines += [
        f" {' = '.join(map(_bits, registers))} = 0",
        " at = 0",
        " while True:",
        "  if at == 0:",
    ]
    labels = {label: k + 1 for k, label in enumerate(re.findall(r"^(\$\w+):", body, re.M))}
    body = re.sub(r"\{ // callseq.*?\} // callseq", "call; //", body, flags=re.S)
    body = re.sub(r"//.*|^\s*[{}]\s*$|^\s*\{\s*(?=\.reg)", "", body, flags=re.M)
    for statement in re.sub(r"^(\$\w+:)", r"\1;", body, flags=re.M).split(";"):
        statement = " ".join(statement.split()).lstrip("} ")
        if statement.endswith(":"):
            lines += [f"   at = {labels[statement[:-1]]}", f"  if at == {labels[statement[:-1]]}:"]
        elif statement and statement[0] != ".":
            guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", statement).groups()
            if opcode.startswith("bra"):
                action = f"at = {labels[rest]}; continue"
            elif opcode == "ret":
                action = "return"
            else:
                operands = [
                    o.replace(",", ", ")
                    for o in re.findall(r"\{.*?\}|[^,]+", rest.replace(" ", ""))
                ]
                action = _translate(opcode, operands)
            lines.append(f"   if {_read(guard, 'pred')}: {action}" if guard else f"   {action}")
    scope = dict(globals())
    exec("\n".join(lines), scope)
    return scope["thread"], int(size), list(tables.values())


class EmulatedHost(CudaHost):
    """The cuda host's tiling and PTX, on the CPU's buffers."""

    def run(self, kernel, items, effort, scratch, result, buffers):
        thread, local_bytes, tables = _thread_function(kernel_ptx(kernel, scratch, (9, 0)))

        def callback(_, *buffers):
            arrays = [np.asarray(buffer) for buffer in buffers]
            local = np.empty(local_bytes // 16 + 1, np.complex128)
            spans = [*arrays, local, *tables]
            with np.errstate(all="ignore"):
                for item in range(-(-items // WARP) * WARP):
                    local.view(np.uint8)[:] = 0xFF  # So that reading before writing shows.
                    addresses = (span.ctypes.data for span in spans)
                    thread(Memory(spans), *divmod(item, WARP), WARP, items, *addresses)

        return buffer_callback(callback, result)(*buffers)

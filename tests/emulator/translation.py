"""Translate PTX into a function for this CPU, which runs one thread up to its next barrier.

It covers the instructions that the kernels compile to, and refuses any other. Approximate
instructions are done exactly, so it checks logic and addresses, and not the last bit.
"""

import ctypes
import re
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

DONE, UNSUPPORTED = -1, -2  # Otherwise a thread returns the number of the barrier that it is at.

TYPES = {"f32": "float", "f64": "double", "pred": "i1"}
FLOAT_OPERATIONS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
FLOAT_FUNCTIONS = {
    "abs": "fabs", "sqrt": "sqrt", "ex2": "exp2", "lg2": "log2", "fma": "fma", "min": "minnum",
    "max": "maxnum", "copysign": "copysign",
}  # fmt: skip
ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def type_of(kind):
    return TYPES.get(kind) or f"i{kind[1:]}"


class Translator:
    """Registers, parameters and the addresses of variables are words of the thread's state."""

    def __init__(self):
        self.lines, self.words, self.declared, self.barriers = [], {}, {}, 0

    def do(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def word(self, name):
        place = self.words.setdefault(name.lstrip("%"), len(self.words))
        return self.do(f"getelementptr i64, ptr %state, i64 {place}")

    def read(self, operand, kind):
        if operand[:2] in ("0f", "0d"):
            return self.do(f"bitcast i{kind[1:]} {int(operand[2:], 16)} to {type_of(kind)}")
        if re.fullmatch(r"-?(\d+|0x\w+)U?", operand):
            return self.do(f"trunc i128 {int(operand.rstrip('U'), 0)} to {type_of(kind)}")
        value = self.do(f"load {type_of(kind)}, ptr {self.word(operand.lstrip('!'))}")
        return self.do(f"xor i1 {value}, 1") if operand[0] == "!" else value

    def write(self, target, kind, value):
        if kind[0] in "sub":  # The register may be wider than the instruction's type.
            value, kind = self.resized(value, kind, 64), "b64"
        self.lines.append(f"store {type_of(kind)} {value}, ptr {self.word(target)}")

    def resized(self, value, kind, width):
        if int(kind[1:]) == width:
            return value
        how = "trunc" if int(kind[1:]) > width else "sext" if kind[0] == "s" else "zext"
        return self.do(f"{how} i{kind[1:]} {value} to i{width}")

    def call(self, name, kind, *values):
        t, function = type_of(kind), f"@llvm.{name}.{kind if kind[0] == 'f' else type_of(kind)}"
        self.declared[function] = f"declare {t} {function}({', '.join([t] * len(values))})"
        return self.do(f"call {t} {function}({', '.join(f'{t} {v}' for v in values)})")

    def label(self, name):
        self.lines += [f"br label %{name}", f"{name}:"]

    def leave(self, text):
        self.lines += [text, f"after{len(self.lines)}:"]

    def statement(self, guard, opcode, operands):
        skip = f"skip{len(self.lines)}"
        if guard:
            self.lines += [f"br i1 {self.read(guard, 'pred')}, label %do{skip}, label %{skip}"]
            self.lines += [f"do{skip}:"]
        name, *flags = opcode.split(".")
        if name == "bra":
            self.leave(f"br label %{operands[0]}")
        elif name in ("ret", "call", "atom"):
            self.leave(f"ret i32 {DONE if name == 'ret' else UNSUPPORTED}")
        elif name == "bar":
            self.barriers += 1
            self.lines += [f"ret i32 {self.barriers}", f"barrier{self.barriers}:"]
        elif name in ("ld", "st"):
            self.access(name == "st", flags, *(operands if name == "st" else operands[::-1]))
        elif name == "mov" and "{" in "".join(operands):
            self.pack(*operands)
        else:
            self.write(operands[0], *self.result(name, flags, operands[1:]))
        if guard:
            self.label(skip)

    def access(self, is_store, flags, where, what):
        kind, (base, _, offset) = flags[-1], where.strip("[]").partition("+")
        if "param" in flags:
            self.write(what, kind, self.read(base, kind))
            return
        registers, size = what.strip("{}").split(","), int(kind[1:]) // 8
        start = self.in_space(flags, self.read(base, "u64"))
        start = self.do(f"add i64 {start}, {offset or 0}")
        thread = self.read("tid.x", "u64")
        arguments = f"i64 {start}, i64 {size * len(registers)}, i64 {int(is_store)}, i64 {thread}"
        checked = self.do(f"call ptr %check(ptr %memory, {arguments})")
        for lane, register in enumerate(registers):
            place = self.do(f"getelementptr i8, ptr {checked}, i64 {lane * size}")
            if is_store:
                self.lines.append(f"store {type_of(kind)} {self.read(register, kind)}, ptr {place}")
            else:
                self.write(register, kind, self.do(f"load {type_of(kind)}, ptr {place}"))

    def in_space(self, flags, address):
        """Shared addresses count from 0, and all others are this process's own."""
        if "shared" not in flags:
            return address
        return self.do(
            f"{'sub' if 'to' in flags else 'add'} i64 {address}, {self.read('shared', 'u64')}"
        )

    def pack(self, target, source):
        low, high = (target if "{" in target else source).strip("{}").split(",")
        if "{" in target:
            whole = self.read(source, "b64")
            self.write(low, "b32", self.resized(whole, "b64", 32))
            self.write(high, "b32", self.resized(self.do(f"lshr i64 {whole}, 32"), "b64", 32))
        else:
            low, high = (self.resized(self.read(half, "b32"), "b32", 64) for half in (low, high))
            self.write(target, "b64", self.do(f"or i64 {low}, {self.do(f'shl i64 {high}, 32')}"))

    def result(self, name, flags, operands):
        """The kind and the value of an instruction's result."""
        kind, t = flags[-1], type_of(flags[-1])
        if name == "cvt":
            return flags[-2], self.converted(flags, self.read(operands[0], kind))
        if name == "selp":
            a, b, test = map(self.read, operands, (kind, kind, "pred"))
            return kind, self.do(f"select i1 {test}, {t} {a}, {t} {b}")
        if name in ("shl", "shr", "bfe", "bfi"):
            return kind, self.shifted(name, kind, operands)
        if "wide" in flags or (name != "setp" and "hi" in flags):
            width = 2 * int(kind[1:])
            a, b = (self.resized(self.read(o, kind), kind, width) for o in operands[:2])
            value = self.do(f"mul i{width} {a}, {b}")
            if "hi" in flags:
                value = self.do(f"lshr i{width} {value}, {kind[1:]}")
                value = self.resized(value, f"b{width}", width // 2)
            kind = kind if "hi" in flags else f"{kind[0]}{width}"
            for operand in operands[2:]:
                value = self.do(f"add {type_of(kind)} {value}, {self.read(operand, kind)}")
            return kind, value
        values = [self.read(operand, kind) for operand in operands]
        if name in ("mov", "cvta"):
            return kind, self.in_space(flags, values[0])
        if name == "setp":
            return "pred", self.compared(flags[0], kind, *values)
        arithmetic = self.of_floats if kind[0] == "f" else self.of_integers
        return kind, arithmetic(name, flags, kind, *values)

    def converted(self, flags, value):
        to, kind = flags[-2:]
        for mode in set(flags) & set(ROUNDINGS):
            value = self.call(ROUNDINGS[mode], kind, value)
        if kind[0] != "f":
            if to[0] != "f":
                return self.resized(value, kind, int(to[1:]))
            how = "sitofp" if kind[0] == "s" else "uitofp"
            return self.do(f"{how} {type_of(kind)} {value} to {type_of(to)}")
        if to[0] != "f":
            function = f"@llvm.fpto{to[0]}i.sat.{type_of(to)}.{kind}"
            self.declared[function] = f"declare {type_of(to)} {function}({type_of(kind)})"
            return self.do(f"call {type_of(to)} {function}({type_of(kind)} {value})")
        if to != kind:
            how = "fpext" if to == "f64" else "fptrunc"
            value = self.do(f"{how} {type_of(kind)} {value} to {type_of(to)}")
        if "sat" in flags:
            return self.call("minnum", to, self.call("maxnum", to, value, "0.0"), "1.0")
        return value

    def shifted(self, name, kind, operands):
        """In 128 bits, where no count that PTX allows is too large."""
        first = 1 + (name == "bfi")
        values = [self.resized(self.read(o, kind), kind, 128) for o in operands[:first]]
        counts = [self.call("umin", "u32", self.read(o, "u32"), 64) for o in operands[first:]]
        count, *length = (self.resized(count, "u32", 128) for count in counts)
        right = "ashr" if kind[0] == "s" else "lshr"
        value = self.do(f"{'shl' if name in ('shl', 'bfi') else right} i128 {values[0]}, {count}")
        if name == "bfe":
            spare = self.do(f"sub i128 128, {length[0]}")
            value = self.do(f"{right} i128 {self.do(f'shl i128 {value}, {spare}')}, {spare}")
        if name == "bfi":
            ones = self.do(f"sub i128 {self.do(f'shl i128 1, {length[0]}')}, 1")
            changes = self.do(f"xor i128 {value}, {values[1]}")
            changes = self.do(f"and i128 {changes}, {self.do(f'shl i128 {ones}, {count}')}")
            value = self.do(f"xor i128 {values[1]}, {changes}")
        return self.resized(value, "b128", int(kind[1:]))

    def compared(self, test, kind, a, b):
        if kind[0] == "f":
            test = {"nan": "uno", "num": "ord"}.get(test) or (test[2:] or "o") + test[:2]
            return self.do(f"fcmp {test} {type_of(kind)} {a}, {b}")
        sign = "" if test in ("eq", "ne") else "s" if kind[0] == "s" else "u"
        return self.do(f"icmp {sign}{UNSIGNED_TESTS.get(test, test)} {type_of(kind)} {a}, {b}")

    def of_floats(self, name, flags, kind, *values):
        t = type_of(kind)
        if name in FLOAT_OPERATIONS:
            return self.do(f"{FLOAT_OPERATIONS[name]} {t} {values[0]}, {values[1]}")
        if name == "neg":
            return self.do(f"fneg {t} {values[0]}")
        if name in ("rcp", "rsqrt"):
            below = values[0] if name == "rcp" else self.call("sqrt", kind, values[0])
            return self.do(f"fdiv {t} 1.0, {below}")
        if name == "fma" and "rm" in flags:  # libdevice's exp rounds down to a whole number so.
            exact = self.call("fma", "f64", *(self.do(f"fpext {t} {v} to double") for v in values))
            return self.do(f"fptrunc double {self.call('floor', 'f64', exact)} to {t}")
        return self.call(FLOAT_FUNCTIONS[name], kind, *values[:: -1 if name == "copysign" else 1])

    def of_integers(self, name, flags, kind, a, b=None, c=None):
        t, sign = type_of(kind), "s" if kind[0] == "s" else "u"
        if name in ("min", "max"):
            return self.call(sign + name, kind, a, b)
        if name == "abs":
            return self.call("smax", kind, a, self.do(f"sub {t} 0, {a}"))
        if name == "mad":
            return self.do(f"add {t} {self.do(f'mul {t} {a}, {b}')}, {c}")
        if name in ("div", "rem"):  # A GPU does not trap on 0.
            return self.do(f"{sign}{name} {t} {a}, {self.call('umax', kind, b, 1)}")
        forms = {"neg": f"sub {t} 0, {a}", "not": f"xor {t} {a}, -1"}
        forms |= {
            word: f"{word} {t} {a}, {b}" for word in ("add", "sub", "mul", "and", "or", "xor")
        }
        return self.do(forms[name])


class Translated(NamedTuple):
    """`run(state, barrier, check, memory)`, and what the words of a state stand for."""

    run: ctypes._CFuncPtr
    words: dict[str, int]
    parameters: list[str]
    shared_bytes: int
    local: dict[str, int]  # Each thread's own arrays, with their bytes.
    tables: dict[str, np.ndarray]
    engine: llvm.ExecutionEngine  # It owns the code.


@cache
def translate(ptx):
    header, body = re.search(r"\.entry \w+\((.*?)\)[^{]*\{(.*?)\n\}\n", ptx, re.S).groups()
    translator = Translator()
    text = re.sub(r"\{ // callseq.*?\} // callseq", "call; //", body, flags=re.S)
    text = re.sub(r"//.*|^\s*[{}]\s*$|^\s*\{\s*(?=\.reg)", "", text, flags=re.M)
    for statement in re.sub(r"^(\$\w+:)", r"\1;", text, flags=re.M).split(";"):
        statement = " ".join(statement.split()).lstrip("} ")
        if statement.endswith(":"):
            translator.label(statement[:-1])
        elif statement and statement[0] != ".":
            guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", statement).groups()
            translator.statement(guard, opcode, re.findall(r"\{.*?\}|[^,]+", rest.replace(" ", "")))
    resumes = " ".join(f"i32 {n}, label %barrier{n}" for n in range(1, translator.barriers + 1))
    source = [
        *translator.declared.values(),
        "define i32 @run(ptr %state, i32 %barrier, ptr %check, ptr %memory) {",
        f"switch i32 %barrier, label %start [{resumes}]", "start:", *translator.lines,
        f"ret i32 {DONE}", "}",
    ]  # fmt: skip
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(
        features=features, opt=0, jit=True
    )
    module = llvm.parse_assembly("\n".join(source))
    module.verify()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    address, number = ctypes.c_void_p, ctypes.c_int32
    return Translated(
        ctypes.CFUNCTYPE(number, address, number, address, address)(
            engine.get_function_address("run")
        ),
        translator.words,
        re.findall(r"\.param [^,]*?(\w+)\s*(?:,|$)", header.strip()),
        int(re.search(r"\.shared .*\[(\d+)\]", ptx)[1]),
        {name: int(size) for name, size in re.findall(r"\.local .*\s(\w+)\[(\d+)\]", body)},
        {
            name: np.array(numbers.split(","), np.uint8)
            for name, numbers in re.findall(r"\.b8 (\w+)\[\d+\] = \{(.*?)\}", ptx)
        },
        engine,
    )

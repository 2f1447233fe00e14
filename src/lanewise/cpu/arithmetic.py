"""The pure core operations in LLVM IR, on scalars and on vectors alike."""

from __future__ import annotations

from lanewise.cpu.text import Writer, vector_type
from lanewise.ssa.ir import Value, signed
from lanewise.ssa.operations import is_non_negative

IN_RANGE = "in range"  # marks a shift whose result is dropped if its count is too large
_FLOATS = {16: "half", 32: "float", 64: "double"}
_PLAIN = ("add", "sub", "mul", "and", "or", "xor")
_FLOAT_PLAIN = ("fadd", "fsub", "fmul", "fdiv")
_INTRINSICS = {
    "umin": "umin", "umax": "umax", "smin": "smin", "smax": "smax",
    "popcount": "ctpop", "bitreverse": "bitreverse", "clz": "ctlz",
}  # fmt: skip
_FLOAT_INTRINSICS = {
    "fma": "fma", "fsqrt": "sqrt", "fabs": "fabs", "fmin": "minimumnum", "fmax": "maximumnum",
}  # fmt: skip
_CASTS = {
    "float_to_signed": "fptosi", "float_to_unsigned": "fptoui",
    "signed_to_float": "sitofp", "unsigned_to_float": "uitofp",
}  # fmt: skip


class Negating(frozenset[int]):
    """The attribute of an `fma` that negates these of its operands by itself."""


def number(value: int, bits: int, lanes: int = 0) -> str:
    value &= (1 << bits) - 1
    text = ("false", "true")[value] if bits == 1 else str(signed(value, bits))
    return f"splat (i{bits} {text})" if lanes else text


class Arithmetic:
    """Operands and results are integers; a predicate is `i1`."""

    def __init__(self, writer: Writer, lanes: int) -> None:
        self._writer, self._lanes = writer, lanes
        self._floats: dict[str, str] = {}  # the float that an integer was cast from

    def _int(self, bits: int) -> str:
        return vector_type(self._lanes, f"i{bits}")

    def _float(self, bits: int) -> str:
        return vector_type(self._lanes, _FLOATS[bits])

    def _as_float(self, text: str, bits: int) -> str:
        if text in self._floats:
            return self._floats[text]
        return self._writer.pure(f"bitcast {self._int(bits)} {text} to {self._float(bits)}")

    def _from_float(self, instruction: str, bits: int) -> str:
        real = self._writer.pure(instruction)
        text = self._writer.pure(f"bitcast {self._float(bits)} {real} to {self._int(bits)}")
        self._floats[text] = real
        return text

    def compute(self, value: Value, args: list[str], op: str = "") -> str:
        writer, op, bits = self._writer, op or value.op, value.bits
        source = value.args[-1].bits
        type_ = self._int(source)
        if op in _PLAIN:
            return writer.pure(f"{op} {type_} {args[0]}, {args[1]}")
        if op in ("shl", "lshr", "ashr"):
            count = args[1]
            if value.args[1].ceiling >= bits and value.attr != IN_RANGE:
                count = writer.pure(f"and {type_} {count}, {number(bits - 1, bits, self._lanes)}")
            return writer.pure(f"{op} {type_} {args[0]}, {count}")
        if op in ("eq", "ult", "slt"):
            return writer.let(f"icmp {op} {type_} {args[0]}, {args[1]}")
        if op in ("zext", "sext", "trunc"):
            return writer.pure(f"{op} {type_} {args[0]} to {self._int(bits)}")
        if op == "select":
            return self.select(value, f"{self._int(1)} {args[0]}", *args[1:])
        if op in _INTRINSICS:
            arguments = [(type_, arg) for arg in args] + [("i1", "false")] * (op == "clz")
            return writer.pure(writer.intrinsic(_INTRINSICS[op], type_, *arguments))
        if op in ("udiv", "urem", "sdiv", "srem"):
            return self._divide(value, *args)
        if op == "lookup":
            return self._lookup(value.attr, args[0])
        if op.endswith("to_float"):
            cast = "sitofp" if is_non_negative(value.args[0]) else _CASTS[op]
            return self._from_float(f"{cast} {type_} {args[0]} to {self._float(bits)}", bits)
        return self._compute_float(value, [self._as_float(arg, source) for arg in args])

    def select(self, value: Value, condition: str, a: str, b: str) -> str:
        """As floats if it chooses by or among those, so that LLVM can see a minimum or maximum."""
        bits, test = value.bits, value.args[0]
        compares = test.op == "fcmp" and not set(test.args).isdisjoint(value.args)
        if bits in (32, 64) and (compares or a in self._floats or b in self._floats):
            type_, x, y = self._float(bits), self._as_float(a, bits), self._as_float(b, bits)
            return self._from_float(f"select {condition}, {type_} {x}, {type_} {y}", bits)
        return self._writer.pure(
            f"select {condition}, {self._int(bits)} {a}, {self._int(bits)} {b}"
        )

    def _compute_float(self, value: Value, args: list[str]) -> str:
        writer, op, bits = self._writer, value.op, value.bits
        source = value.args[0].bits
        type_ = self._float(source)
        if op in _FLOAT_PLAIN or op == "fneg":
            return self._from_float(f"{op} {type_} {', '.join(args)}", bits)
        if op == "fcmp":
            return writer.let(f"fcmp {value.attr} {type_} {args[0]}, {args[1]}")
        if op.startswith("fconvert"):
            cast = "fpext" if bits > source else "fptrunc"
            return self._from_float(f"{cast} {type_} {args[0]} to {self._float(bits)}", bits)
        if op in _CASTS:
            result = writer.pure(f"{_CASTS[op]} {type_} {args[0]} to {self._int(bits)}")
            return writer.pure(f"freeze {self._int(bits)} {result}")
        if op == "canonical_nan":
            is_nan = writer.let(f"fcmp uno {type_} {args[0]}, {args[0]}")
            nan = self._as_float(number(value.attr, bits, self._lanes), bits)
            choice = f"select {self._int(1)} {is_nan}, {type_} {nan}, {type_} {args[0]}"
            return self._from_float(choice, bits)
        # Right here, since LLVM folds a negation into an instruction only within a block.
        for index in sorted(value.attr) if isinstance(value.attr, Negating) else ():
            args[index] = writer.let(f"fneg {type_} {args[index]}")
        name = value.attr if op == "fround" else _FLOAT_INTRINSICS[op]
        return self._from_float(
            writer.intrinsic(name, type_, *((type_, arg) for arg in args)), bits
        )

    def _lookup(self, entries: tuple[int, ...], index: str) -> str:
        writer, lanes, type_ = self._writer, self._lanes, self._int(32)
        name = f"@table{hash(entries) % 2**64:x}"
        items = ", ".join(f"i32 {number(entry, 32)}" for entry in entries)
        writer.unit.define(f"{name} = private constant [{len(entries)} x i32] [{items}]")
        place = writer.pure(f"getelementptr i32, ptr {name}, {type_} {index}")
        if not lanes:
            return writer.pure(f"load i32, ptr {place}")
        pointers = f"{vector_type(lanes, 'ptr')} align 4", place
        mask = self._int(1), number(1, 1, lanes)
        return writer.pure(
            writer.intrinsic("masked.gather", type_, pointers, mask, (type_, "poison"))
        )

    def _divide(self, value: Value, a: str, b: str) -> str:
        writer, op, bits, lanes = self._writer, value.op, value.bits, self._lanes
        type_, is_signed, known = self._int(bits), op[0] == "s", value.args[1].known
        if known and known != (1 << bits) - 1:
            return writer.pure(f"{op} {type_} {a}, {b}")
        # Neither 0 nor, with a sign, -1 may reach the instruction, which would trap.
        one, flag = number(1, bits, lanes), self._int(1)
        if is_signed:
            next_up = writer.pure(f"add {type_} {b}, {one}")
            trivial = writer.let(f"icmp ule {type_} {next_up}, {one}")
            divisor = writer.let(f"select {flag} {trivial}, {type_} {one}, {type_} {b}")
        else:
            divisor = writer.pure(writer.intrinsic("umax", type_, (type_, b), (type_, one)))
        if lanes and bits <= 32:
            result = self._divide_as_doubles(value, a, divisor)
        else:
            result = writer.pure(f"{op} {type_} {a}, {divisor}")
        if op != "sdiv":
            return result
        negative = writer.pure(f"sub {type_} zeroinitializer, {result}")
        flips = writer.let(f"icmp eq {type_} {next_up}, zeroinitializer")
        return writer.let(f"select {flag} {flips}, {type_} {negative}, {type_} {result}")

    def _divide_as_doubles(self, value: Value, a: str, b: str) -> str:
        """No CPU divides vectors of integers, but a double holds a 32-bit quotient exactly."""
        writer, type_, wide = self._writer, self._int(value.bits), self._float(64)
        signs = ["s" if value.op[0] == "s" or is_non_negative(arg) else "u" for arg in value.args]
        x = writer.pure(f"{signs[0]}itofp {type_} {a} to {wide}")
        y = writer.pure(f"{signs[1]}itofp {type_} {b} to {wide}")
        ratio = writer.pure(f"fdiv {wide} {x}, {y}")
        quotient = writer.pure(f"fpto{signs[0]}i {wide} {ratio} to {type_}")
        if value.op.endswith("div"):
            return quotient
        return writer.pure(f"sub {type_} {a}, {writer.pure(f'mul {type_} {quotient}, {b}')}")

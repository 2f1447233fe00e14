"""The vocabulary for writing SSA as Python. It appends to the active `Builder`.

Values also take `+ - * & | ^ ~ << >>`; `>>` is the logical shift. A Python int stands for a
constant of the other operand's width.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.ssa.ir import ACTIVE, Value, constant, given
from lanewise.ssa.operations import Access

TRUE, FALSE = constant(1, 1), constant(0, 1)
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def emit(op: str, bits: int, *args: Value, attr: Any = None) -> Value:
    return ACTIVE.get().emit(op, bits, list(args), attr)


def _alike(a: Value | int, b: Value | int) -> tuple[Value, Value]:
    if isinstance(a, int):
        assert isinstance(b, Value), "one operand must give the width"
        return constant(a, b.bits), b
    return a, constant(b, a.bits) if isinstance(b, int) else b


def _binary(op: str, bits: int = 0) -> Callable[[Value | int, Value | int], Value]:
    def apply(a: Value | int, b: Value | int) -> Value:
        a, b = _alike(a, b)
        return ACTIVE.get().emit(op, bits or a.bits, [a, b])

    return apply


def _same_width(op: str) -> Callable[..., Value]:
    return lambda *args: ACTIVE.get().emit(op, args[0].bits, list(args))


udiv, urem, sdiv, srem, ashr = map(_binary, ("udiv", "urem", "sdiv", "srem", "ashr"))
umin, umax, smin, smax = map(_binary, ("umin", "umax", "smin", "smax"))
eq, ult, slt = (_binary(op, 1) for op in ("eq", "ult", "slt"))
popcount, clz, bitreverse = map(_same_width, ("popcount", "clz", "bitreverse"))
fadd, fsub, fmul, fdiv, fma = map(_same_width, ("fadd", "fsub", "fmul", "fdiv", "fma"))
fsqrt, fneg, fabs, fmin, fmax = map(_same_width, ("fsqrt", "fneg", "fabs", "fmin", "fmax"))


def ne(a: Value | int, b: Value | int) -> Value:
    return ~eq(a, b)


def ule(a: Value | int, b: Value | int) -> Value:
    return ~ult(b, a)


def sle(a: Value | int, b: Value | int) -> Value:
    return ~slt(b, a)


def select(condition: Value, a: Value | int, b: Value | int) -> Value:
    a, b = _alike(a, b)
    return emit("select", a.bits, condition, a, b)


def resize(value: Value, bits: int, signed: bool = False) -> Value:
    """Truncates or extends."""
    if bits == value.bits:
        return value
    return emit("trunc" if bits < value.bits else "sext" if signed else "zext", bits, value)


def pack(parts: Sequence[Value]) -> Value:
    """The parts side by side, the first lowest. Their widths must sum to a power of two."""
    bits = sum(part.bits for part in parts)
    whole, shift = constant(0, bits), 0
    for part in parts:
        whole |= resize(part, bits) << shift
        shift += part.bits
    return whole


def unpack(value: Value, bits: int) -> list[Value]:
    if value.bits == bits and value.ceiling:
        return [value]
    return [resize(value >> shift, bits) for shift in range(0, value.bits, bits)]


def lookup(entries: Sequence[int], index: Value) -> Value:
    """A 32-bit entry of a constant table. An index out of range gives an arbitrary one."""
    size = 1 << (len(entries) - 1).bit_length()
    table = tuple(entry % 2**32 for entry in entries) + (0,) * (size - len(entries))
    return emit("lookup", 32, index & size - 1, attr=table)


def real(number: float, bits: int) -> Value:
    """The bits of a float constant."""
    return constant(int.from_bytes(struct.pack(_FLOAT_FORMATS[bits], number), "little"), bits)


def fcmp(relation: str, a: Value, b: Value) -> Value:
    return emit("fcmp", 1, a, b, attr=relation)


def canonical_nan(value: Value, nan: int) -> Value:
    """Wrap every float result in this. It costs nothing where only float operations read it."""
    return emit("canonical_nan", value.bits, value, attr=nan)


def special(name: str, bits: int = 32) -> Value:
    return given("special", bits, name, 31 if name == "laneid" else None)


def load_vector(address: Value, access: Access) -> list[Value]:
    if access.count == 1:
        return [emit("load", access.bits, address, attr=access)]
    return parts(emit("load", 0, address, attr=access), [access.bits] * access.count)


def load(space: str, address: Value, bits: int, volatile: bool = False) -> Value:
    return emit("load", bits, address, attr=Access(space, bits, 1, volatile))


def store(space: str, address: Value, *values: Value, volatile: bool = False) -> None:
    emit("store", 0, address, *values, attr=Access(space, values[0].bits, len(values), volatile))


def parts(whole: Value, widths: Sequence[int]) -> list[Value]:
    return [emit("part", bits, whole, attr=index) for index, bits in enumerate(widths)]


def trap(condition: Value, fault: str) -> None:
    """`fault` names a driver error: TRAP, ILLEGAL_ADDRESS, ILLEGAL_INSTRUCTION..."""
    emit("trap", 0, condition, attr=fault)


def warp_sync(mask: Value) -> None:
    emit("warp_sync", 0, mask)


def shuffle(value: Value, lane: Value) -> Value:
    return emit("shuffle", value.bits, value, lane)


def ballot(predicate: Value) -> Value:
    return emit("ballot", 32, predicate)


def fit_words(words: Sequence[Value], widths: Sequence[int]) -> list[Value]:
    """The same bits in words of other widths, for a caller and a callee that declare unalike."""
    if [word.bits for word in words] == list(widths):
        return list(words)
    pieces = [piece for word in words for piece in unpack(resize(word, max(word.bits, 32)), 32)]
    fitted = []
    for bits in widths:
        count = max(bits // 32, 1)
        taken, pieces = pieces[:count], pieces[count:]
        fitted.append(resize(pack(taken + [constant(0, 32)] * (count - len(taken))), bits))
    return fitted

"""Registers have 32 bits, so each value of 8 or 16 becomes its zero extension."""

from __future__ import annotations

from lanewise.sass.backend.target import Refusal
from lanewise.ssa.build import ashr, emit, resize
from lanewise.ssa.builder import expand
from lanewise.ssa.ir import Function, Value, constant

_WRAPPING = ("add", "sub", "mul")
_UNSIGNED = ("and", "or", "xor", "umin", "umax", "eq", "ult", "select")
_SIGNED = ("smin", "smax", "slt")
_SHIFTS = ("shl", "lshr", "ashr")
_KEPT = ("phi", "load", "guarded", "part", "store", "machine_effect")
_NARROW = frozenset(range(2, 32))  # widths


def widen_narrow_values(function: Function) -> None:
    narrow: dict[Value, int] = {}
    touched: dict[Value, None] = {}  # those that are narrow, or have an argument that is
    for value in function.values():
        if value.bits in _NARROW:
            narrow[value], touched[value] = value.bits, None
        for arg in value.args:
            if arg.bits in _NARROW:
                narrow[arg], touched[value] = arg.bits, None
    if not narrow:
        return
    widths = {  # of the widest argument of each that must change
        value: max([arg.bits for arg in value.args], default=0)
        for value in touched
        if value.op not in _KEPT
    }
    wide = {item: constant(item.attr, 32) for item in narrow if item.op == "const"}
    for value in touched:
        value.args = list(map(wide.get, value.args, value.args))
    for value, bits in narrow.items():
        if value.op in ("phi", "load", "guarded", "part"):
            value.bits, value.ceiling = 32, (1 << bits) - 1

    def lower(value: Value) -> Value | None:
        if value not in widths:
            return None
        result = _widened(value, widths[value])
        return result & (1 << value.bits) - 1 if value in narrow else result

    expand(function, lower, {value.op for value in widths})


def _extended(word: Value, bits: int) -> Value:
    return ashr(word << 32 - bits, 32 - bits) if bits in _NARROW else word


def _widened(value: Value, bits: int) -> Value:
    """Right in the low bits. `bits` is the width that the arguments had."""
    op, args = value.op, value.args
    width = 32 if value.bits in _NARROW else value.bits
    if op in ("zext", "trunc"):
        return resize(args[0], width)
    if op == "sext":
        return resize(_extended(args[0], bits), width, signed=True)
    if op in _SHIFTS:
        return emit(
            op, 32, _extended(args[0], bits) if op == "ashr" else args[0], args[1] & bits - 1
        )
    if op in _SIGNED:
        return emit(op, width, *(_extended(arg, bits) for arg in args))
    if op in _WRAPPING + _UNSIGNED:
        return emit(op, width, *args)
    raise Refusal(value.site)

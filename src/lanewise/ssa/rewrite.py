"""Algebraic rules. Each gives an equal, simpler value, or None.

The builder tries them on every pure operation, after it has moved constants to the right.
"""

from __future__ import annotations

from collections.abc import Callable

from lanewise.ssa.build import FALSE, TRUE, emit, eq, resize, select, slt, ult
from lanewise.ssa.ir import Value, constant, signed
from lanewise.ssa.operations import OPERATIONS, are_disjoint, is_non_negative, possible_bits

Rule = Callable[..., Value | None]  # takes the operation, then its arguments
# By the operation, then by whether its last argument is a constant.
RULES: dict[str, tuple[list[Rule], list[Rule]]] = {}


def rule(*ops: str, by_constant: bool = False) -> Callable[[Rule], Rule]:
    """One that is `by_constant` is tried only where the last argument is a constant."""

    def register(function: Rule) -> Rule:
        for op in ops:
            for is_constant in {True, by_constant}:
                RULES.setdefault(op, ([], []))[is_constant].append(function)
        return function

    return register


def _ones(value: Value) -> int:
    return (1 << value.bits) - 1


def _with_constant(value: Value, op: str) -> int | None:
    """c, if the value is `op(x, c)`."""
    return value.args[1].known if value.op == op else None


def negated(value: Value) -> Value | None:
    """p, if the value is `not p`."""
    return value.args[0] if value.op == "xor" and value.args[1] is TRUE else None


@rule("add", "sub", "or", "xor", "shl", "lshr", "ashr", by_constant=True)
def drop_zero(_: Value, x: Value, y: Value) -> Value | None:
    return x if y.attr == 0 else None


@rule("add", "mul", "and", "or", "xor", by_constant=True)
def merge_constants(value: Value, x: Value, y: Value) -> Value | None:
    """(x op c) op d == x op (c op d)"""
    if _with_constant(x, value.op) is None:
        return None
    return emit(value.op, x.bits, x.args[0], emit(value.op, x.bits, x.args[1], y))


@rule("sub", "xor")
def cancel(_: Value, x: Value, y: Value) -> Value | None:
    return constant(0, x.bits) if x is y else None


@rule("and", "or", "umin", "umax", "smin", "smax")
def drop_repeat(_: Value, x: Value, y: Value) -> Value | None:
    return x if x is y else None


@rule("sub", by_constant=True)
def subtract_by_adding(_: Value, x: Value, y: Value) -> Value | None:
    return x + -int(y.attr)


@rule("mul", by_constant=True)
def multiply_by_shifting(_: Value, x: Value, y: Value) -> Value | None:
    return x << y.attr.bit_length() - 1 if y.attr.bit_count() == 1 else None


@rule("udiv", "urem", by_constant=True)
def divide_by_shifting(value: Value, x: Value, y: Value) -> Value | None:
    divisor: int = y.attr
    if x.ceiling < divisor and value.op == "urem":
        return x
    if divisor.bit_count() != 1:
        return None
    return x >> divisor.bit_length() - 1 if value.op == "udiv" else x & divisor - 1


_UNSIGNED_TWINS = {
    "sdiv": "udiv", "srem": "urem", "ashr": "lshr", "sext": "zext",
    "smin": "umin", "smax": "umax",
}  # fmt: skip


@rule(*_UNSIGNED_TWINS)
def drop_sign(value: Value, *args: Value) -> Value | None:
    if all(map(is_non_negative, args[:1] if value.op == "ashr" else args)):
        return emit(_UNSIGNED_TWINS[value.op], value.bits, *args)
    return None


@rule("umin", by_constant=True)
def drop_loose_clamp(_: Value, x: Value, y: Value) -> Value | None:
    return x if x.ceiling <= y.attr else None


@rule("or", by_constant=True)
def saturate(_: Value, x: Value, y: Value) -> Value | None:
    return y if y.attr == _ones(y) else None


@rule("or")
def join_both_ways(_: Value, x: Value, y: Value) -> Value | None:
    """(r & p) | (r & ~p) == r"""
    for a, b in ((x, y), (y, x)):
        if negated(a) is b:
            return TRUE
        if a.op == b.op == "and" and a.args[0] is b.args[0] and negated(a.args[1]) is b.args[1]:
            return a.args[0]
    return None


@rule("and")
def simplify_mask(_: Value, x: Value, y: Value) -> Value | None:
    if are_disjoint(x, y):
        return constant(0, x.bits)
    if y.known is None:
        return None
    if not possible_bits(x) & ~y.known:
        return x
    if x.op in ("add", "or"):
        # A term that lies above the mask cannot reach it.
        for high, low in (x.args, x.args[::-1]):
            if high.low_zeros >= y.known.bit_length():
                return low & y
    return None


@rule("shl", "lshr", by_constant=True)
def merge_shifts(value: Value, x: Value, y: Value) -> Value | None:
    count: int = y.attr
    if count >= x.bits:
        return None
    inner = _with_constant(x, value.op)
    if inner is not None and inner + count < x.bits:
        return emit(value.op, x.bits, x.args[0], constant(inner + count, x.bits))
    if value.op == "lshr" and _with_constant(x, "shl") == count:
        return x.args[0] & _ones(x) >> count
    if value.op == "lshr" and x.op in ("add", "or") and are_disjoint(*x.args):
        for high, low in (x.args, x.args[::-1]):
            if not low.ceiling >> count:
                return high >> y
    return None


@rule("or")
def rejoin_halves(_: Value, x: Value, y: Value) -> Value | None:
    """pack(unpack(v)) == v"""
    half = x.bits // 2
    if x.op != "zext" or _with_constant(y, "shl") != half or y.args[0].op != "zext":
        return None
    low, high = x.args[0], y.args[0].args[0]
    if low.op == high.op == "trunc" and low.bits == high.bits == half:
        whole, shifted = low.args[0], high.args[0]
        from_one = _with_constant(shifted, "lshr") == half and shifted.args[0] is whole
        if from_one and whole.bits == x.bits:
            return whole
    return None


@rule("and", by_constant=True)
def mask_before_extending(value: Value, x: Value, y: Value) -> Value | None:
    if x.op not in ("zext", "sext") or y.attr >> x.args[0].bits:
        return None
    return resize(x.args[0] & y.attr, value.bits)


@rule("and", by_constant=True)
def mask_each_side(_: Value, x: Value, y: Value) -> Value | None:
    """(a | b) & c == (a & c) | (b & c). The upper half of an index is often known, or uniform."""
    if x.op != "or" or x.bits != 64 or y.attr != 0xFFFF_FFFF << 32:
        return None
    return x.args[0] & y | x.args[1] & y


@rule("zext", "sext")
def merge_extensions(value: Value, x: Value) -> Value | None:
    return emit(x.op, value.bits, x.args[0]) if x.op in ("zext", value.op) else None


@rule("trunc")
def truncate_early(value: Value, x: Value) -> Value | None:
    if x.op in ("zext", "sext", "trunc"):
        return resize(x.args[0], value.bits, signed=x.op == "sext")
    if x.op in ("add", "or"):
        for high, low in (x.args, x.args[::-1]):
            if high.low_zeros >= value.bits:
                return resize(low, value.bits)
    if (mask := _with_constant(x, "and")) is not None and mask & _ones(value) == _ones(value):
        return resize(x.args[0], value.bits)
    return None


@rule("ult", "slt")
def decide_order(value: Value, x: Value, y: Value) -> Value | None:
    if x is y:
        return FALSE
    if value.op == "slt" and not (is_non_negative(x) and is_non_negative(y)):
        if x.known is not None and signed(x.known, x.bits) < _ones(x) >> 1:
            return ~slt(y, x.known + 1)
        return FALSE if is_non_negative(x) and y.op == "const" else None
    if y.known is not None and x.ceiling < y.known:
        return TRUE
    if y.known == 0 or (x.known is not None and x.known >= y.ceiling):
        return FALSE
    # c < y is not (y < c + 1): with the constant on the right, alignment can be seen.
    return None if x.known is None else ~(ult if value.op == "ult" else slt)(y, x.known + 1)


@rule("eq")
def decide_equality(_: Value, x: Value, y: Value) -> Value | None:
    if x is y:
        return TRUE
    if y.known is None:
        return None
    if y.known > x.ceiling:
        return FALSE
    if x.bits == 1:
        return x if y.known else ~x
    if x.op == "zext":
        return eq(x.args[0], y.known)
    if x.op == "select" and x.args[1].op == x.args[2].op == "const":
        return select(x.args[0], eq(x.args[1], y), eq(x.args[2], y))
    return None


@rule("select")
def decide_selection(_: Value, condition: Value, a: Value, b: Value) -> Value | None:
    if condition.op == "const" or a is b:
        return b if condition is FALSE else a
    if (opposite := negated(condition)) is not None:
        return select(opposite, b, a)
    if a.bits == 1 and a.op == "const":
        return condition | b if a is TRUE else ~condition & b
    if a.bits == 1 and b.op == "const":
        return ~condition | a if b is TRUE else condition & a
    return None


@rule(*(op for op, operation in OPERATIONS.items() if operation.reads_floats))
def ignore_nan_bits(value: Value, *args: Value) -> Value | None:
    for arg in args:
        if arg.op == "canonical_nan":
            bare = [each.args[0] if each.op == arg.op else each for each in args]
            return emit(value.op, value.bits, *bare, attr=value.attr)
    return None


@rule("from_generic")
def undo_generic(value: Value, x: Value) -> Value | None:
    return x.args[0] if x.op == "to_generic" and x.attr == value.attr else None

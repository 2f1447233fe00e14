"""Trades operations for those that a CPU's vectors do in fewer steps. Results keep every bit.

This comes last, since the new forms would hide what `ranges` and `shapes` look for.
"""

from __future__ import annotations

from lanewise.cpu import target
from lanewise.cpu.arithmetic import IN_RANGE, Negating
from lanewise.cpu.divergence import Divergence
from lanewise.cpu.shapes import Level
from lanewise.ssa.build import ashr, emit, fadd, fdiv, fmul, fsub, real, resize, select, ult, umax
from lanewise.ssa.builder import expand
from lanewise.ssa.graph import spread_to_users
from lanewise.ssa.ir import Function, Value, constant
from lanewise.ssa.nans import holds_nan
from lanewise.ssa.operations import is_non_negative

# Lifts an exact quotient over the rounding errors, and no other to the next whole number.
_NUDGE = 1 + 2.0**-40
_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
_MOST_ROUNDS = 4
_BLIND_TO_NAN_BITS = ("fcmp", "float_to_signed", "float_to_unsigned")


def cheapen(function: Function, shapes: Divergence) -> None:
    nans, has_fma = _possible_nans(function), "fma" in target.chosen().needs
    varying = {value for value in function.values() if shapes[value].spread is Level.LANE}
    shared_divisors = {
        value
        for value in varying
        if value.op in _DIVISIONS
        and shapes[value].level is Level.LANE
        and shapes.is_uniform(value.args[1])
    }

    def lower(value: Value) -> Value | None:
        if value.op == "canonical_nan":
            return None if value in nans else value.args[0]
        if value in shared_divisors:
            return _by_reciprocal(value, *value.args)
        if value.op == "add" and value in varying and all(map(_is_halved, value.args)):
            return resize(value.args[0].args[0] + value.args[1].args[0], 32)
        if value.op == "select" and value in varying:
            flipped = _flipped_sign(*value.args)
            return _bare_shift(*value.args) if flipped is None else flipped
        if value.op in _BLIND_TO_NAN_BITS:
            value.args = list(map(_bare_sign_change, value.args))
        elif value.op in ("fadd", "fsub") or (value.op == "fma" and has_fma):
            return _absorb_negations(value)
        return None

    expand(function, lower)


def _possible_nans(function: Function) -> set[Value]:
    """The fixes that may meet a NaN. A running maximum that starts from a number never does."""
    passing = ("phi", "select", "fneg", "fabs", "fround", "canonical_nan")

    def is_source(value: Value) -> bool:
        if value.op == "const":
            return holds_nan(value)
        is_derived = value.op in (*passing, "fmin", "fmax") or value.op.endswith("to_float")
        return value.bits in (32, 64) and not is_derived

    values = list(function.values())
    conduits = [value for value in values if value.op in passing]
    extremes = [value for value in values if value.op in ("fmin", "fmax")]
    nans = {arg for value in conduits + extremes for arg in value.args if is_source(arg)}
    for _ in range(_MOST_ROUNDS):
        nans = spread_to_users(conduits, nans)
        if not (more := {v for v in extremes if v not in nans and nans.issuperset(v.args)}):
            return nans
        nans |= more
    return set(values)


def _bare_sign_change(value: Value) -> Value:
    """In f64 a NaN keeps its sign through `neg` and `abs`, which costs a test and a choice."""
    if value.op != "select" or value.bits != 64:
        return value
    test, kept, changed = value.args
    if changed.op in ("fneg", "fabs") and test.op == "fcmp" and test.attr == "uno":
        (operand,) = changed.args
        is_quieted = kept.op == "or" and kept.args[0] is operand and kept.args[1].known == 1 << 51
        if is_quieted and test.args[0] is test.args[1] is operand:
            return changed
    return value


def _is_halved(value: Value) -> bool:
    """Packing a vector's low halves takes shuffles, so a sum of them is better packed once."""
    return value.op == "trunc" and (value.args[0].bits, value.bits) == (64, 32)


def _flipped_sign(test: Value, a: Value, b: Value) -> Value | None:
    """A choice between a float and its negation needs no blend."""
    for changed, kept, when in ((a, b, test), (b, a, ~test)):
        if changed.op == "fneg" and changed.args[0] is kept:
            return kept ^ select(when, constant(1 << kept.bits - 1, kept.bits), 0)
    return None


def _absorb_negations(value: Value) -> Value | None:
    """The host's instructions negate an operand for free, and leave a NaN's sign alone."""
    changes = {at: _bare_sign_change(arg) for at, arg in enumerate(value.args) if arg.op != "fneg"}
    bare = {at: change.args[0] for at, change in changes.items() if change.op == "fneg"}
    if bare and value.op == "fma":
        args = (bare.get(at, arg) for at, arg in enumerate(value.args))
        return emit("fma", 64, *args, attr=Negating(bare))
    if 1 in bare:
        return (fsub if value.op == "fadd" else fadd)(value.args[0], bare[1])
    return fsub(value.args[1], bare[0]) if bare and value.op == "fadd" else None


def _bare_shift(test: Value, shifted: Value, otherwise: Value) -> Value | None:
    """Vector shifts give 0 for a large count by themselves, as PTX's do."""
    if shifted.op not in ("shl", "lshr") or otherwise.known != 0 or test.op != "ult":
        return None
    (number, count), bits = shifted.args, shifted.bits
    own = count.args[0] if count.op == "zext" else count
    if test.args[1].known != bits or test.args[0] not in (count, own):
        return None
    return select(ult(count, bits), emit(shifted.op, bits, number, count, attr=IN_RANGE), 0)


def _by_reciprocal(value: Value, dividend: Value, divisor: Value) -> Value | None:
    """A double holds a 32-bit quotient exactly, and lanes that share a divisor can multiply."""
    if value.bits != 32 or divisor.op == "const":
        return None
    is_signed = value.op[0] == "s"
    sign = ashr(divisor, 31) if is_signed else divisor & 0
    size = umax((divisor ^ sign) - sign, 1)
    reciprocal = fdiv(real(_NUDGE, 64), emit("unsigned_to_float", 64, size))
    kind = "signed" if is_signed or is_non_negative(dividend) else "unsigned"
    product = fmul(emit(f"{kind}_to_float", 64, dividend), reciprocal)
    quotient = emit(f"float_to_{kind}", 32, product)
    return (quotient ^ sign) - sign if value.op.endswith("div") else dividend - quotient * size

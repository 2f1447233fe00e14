"""`cvt`."""

from __future__ import annotations

from lanewise.ssa.build import (
    FALSE,
    clz,
    emit,
    eq,
    fadd,
    fcmp,
    fneg,
    ne,
    pack,
    real,
    resize,
    select,
    slt,
    umin,
    unpack,
)
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings import meaning
from lanewise.ssa.meanings.formats import (
    BF16,
    F32,
    F64,
    FORMATS,
    TF32_UNUSED,
    Format,
    canonical,
    flush,
    hold_finite,
    narrow,
    narrow_to_tf32,
    rectify,
    saturate,
    widen,
)
from lanewise.ssa.meanings.integer import clamp, limits, magnitude
from lanewise.ssa.meanings.rounding import MODES, Rounded, is_nan, magnitude_below
from lanewise.ssa.translate import Statement

_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_COPIES = ((BF16, F32), (F32, F32), (F64, F64))  # these leave even a NaN as it is


@meaning("cvt")
def convert(statement: Statement, *operands: Value) -> Value:
    if statement.has("pack"):
        return _pack_integers(statement, *operands)
    target, source = statement.types
    if target == "tf32":
        return _to_tf32(statement, operands[0])
    if not all(name in FORMATS or name[0] in "us" for name in statement.types):
        raise statement.unsupported()
    if source not in FORMATS:
        from_integer = _integer_to_float if target in FORMATS else _integer_to_integer
        return from_integer(statement, operands[0], source[0] == "s")
    format = FORMATS[source]
    if format == F32 and statement.has("ftz") and target != "f16":  # there the card ignores it
        operands = tuple(canonical(flush(operand, F32)) for operand in operands)
    if target not in FORMATS:
        return _float_to_integer(statement, widen(operands[0], format))
    elements = [item for operand in operands[::-1] for item in unpack(operand, format.bits)]
    return pack([_float_to_float(statement, item, format, FORMATS[target]) for item in elements])


def _pack_integers(statement: Statement, a: Value, b: Value, rest: Value | None = None) -> Value:
    name = statement.choice(("u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"))
    bits = int(name[1:])
    high, low = (clamp(x, True, bits, name[0] == "s") & (1 << bits) - 1 for x in (a, b))
    return high << bits | low if rest is None else (rest << bits | high) << bits | low


def _integer_to_integer(statement: Statement, a: Value, signed: bool) -> Value:
    if statement.has("sat"):
        a = clamp(a, signed, statement.bits, statement.signed)
    return resize(a, statement.bits, signed)


def _integer_to_float(statement: Statement, a: Value, signed: bool) -> Value:
    target, mode = FORMATS[statement.type], statement.choice(MODES, "rn")
    wide = F64 if target == F64 else F32
    exact = a.bits <= wide.fraction
    a = resize(a, max(a.bits, 32), signed)
    if exact or (mode == "rn" and target == wide):
        result = emit("signed_to_float" if signed else "unsigned_to_float", wide.bits, a)
    else:
        size = magnitude(a) if signed else a
        excess = a.bits - wide.fraction - 1
        kept = size & -1 << excess - umin(clz(size), excess)
        truncated = emit("unsigned_to_float", wide.bits, kept)
        if signed:
            truncated = select(slt(a, 0), fneg(truncated), truncated)
        result = Rounded(truncated, FALSE, ne(kept, size)).toward(mode if target == wide else "odd")
    if statement.has("sat"):
        result = saturate(result)
    return result if target == wide else narrow(result, target, mode)


def _float_to_integer(statement: Statement, a: Value) -> Value:
    bits, signed = statement.bits, statement.signed
    low, high = limits(bits, signed)
    direction = _TO_WHOLE[statement.choice(tuple(_TO_WHOLE))]
    whole = a if direction == "trunc" else emit("fround", a.bits, a, attr=direction)
    operation = "float_to_signed" if signed or bits < 32 else "float_to_unsigned"
    least, most = real(low, a.bits), real(high, a.bits)
    whole = select(fcmp("ogt", whole, least), whole, least)
    if bits <= (F64 if a.bits == 64 else F32).fraction:  # so the greatest is exact
        result = emit(operation, max(bits, 32), select(fcmp("olt", whole, most), whole, most))
    else:
        too_large = fcmp("oge", whole, real(high + 1, a.bits))
        result = select(too_large, high, emit(operation, bits, whole))
    from_nan = 1 << bits - 1 if 64 in (bits, a.bits) else 0
    if (from_nan - low) % (1 << bits):
        result = select(is_nan(a), from_nan, result)
    return resize(result, bits)


def _moved_nan(a: Value, source: Format, target: Format) -> Value:
    """A conversion to or from f64 keeps a NaN's sign and the top of its payload."""
    wide, shift = resize(a, 64), target.fraction - source.fraction
    payload = resize(wide << shift if shift > 0 else wide >> -shift, target.bits)
    sign = resize(a >> source.bits - 1, target.bits) << target.bits - 1
    return sign | payload & target.nan | target.infinity | target.quiet


def _float_to_float(statement: Statement, a: Value, source: Format, target: Format) -> Value:
    value, mode = widen(a, source), statement.choice(MODES, "rn")
    if to_whole := statement.choice(tuple(_TO_WHOLE)):
        value = emit("fround", value.bits, value, attr=_TO_WHOLE[to_whole])
    elif (source, target) in _COPIES and not statement.has("ftz", "sat"):
        return value
    elif {source, target} == {F32, F64} and mode == "rn" and not statement.has("ftz", "sat"):
        return emit("fconvert_payload", target.bits, a)
    if statement.has("sat"):
        value = saturate(value)
    if target == F64 and source != F64:
        value = emit("fconvert", 64, value)
    result = narrow(value, target, mode)
    if target == F32 and statement.has("ftz"):
        # As in arithmetic, a result is tiny if it is so when rounded to full precision.
        tiny = magnitude_below(narrow(fadd(value, value), F32, mode), 2.0**-125)
        result = canonical(flush(result, F32, tiny))
    if F64 in (source, target) and not statement.has("sat"):
        result = select(is_nan(value), _moved_nan(a, source, target), result)
    if statement.has("satfinite") and target.bits == 16:
        result = hold_finite(result, target)
    return rectify(result, target) if statement.has("relu") else result


def _to_tf32(statement: Statement, a: Value) -> Value:
    used, mode = -1 << TF32_UNUSED, statement.choice(("rna", "rn", "rz"))
    result = select(
        is_nan(a), a & used if mode == "rna" else F32.nan & used, narrow_to_tf32(a, mode)
    )
    if statement.has("satfinite"):  # on the card, a NaN also steps down
        result = select(eq(result & F32.infinity, F32.infinity), result + used, result)
    return rectify(result, F32) if statement.has("relu") else result

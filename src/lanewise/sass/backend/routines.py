"""What the card has no instruction for, written once in what it has: division and square root.

Float results are correctly rounded. Each starts from the function unit's estimate, refines it by
Newton's method, and ends with Markstein's step, which corrects by the exact remainder.
"""

from __future__ import annotations

import struct
from collections.abc import Callable

from lanewise.sass.backend.native import COLD, effect, machine
from lanewise.sass.backend.overlay.conversions import float_to_integer, integer_to_float
from lanewise.sass.backend.overlay.numbers import function_unit, high_word_unit
from lanewise.ssa.build import (
    ashr,
    emit,
    eq,
    fabs,
    fcmp,
    fma,
    fmul,
    fneg,
    real,
    resize,
    select,
    slt,
    smin,
    ult,
    umax,
    unpack,
)
from lanewise.ssa.builder import Cell, when
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.formats import F64, canonical
from lanewise.ssa.meanings.integer import high_product
from lanewise.ssa.meanings.rounding import is_nan, magnitude_below

_INFINITY = float("inf")
_INVALID = constant(0xFFF8 << 48, 64)


def _unless(is_rare: Value, usual: Value, careful: Callable[[], Value]) -> Value:
    result = Cell(usual)
    with when(is_rare):
        effect(COLD)
        result.value = careful()
    return result.value


def _is_moderate(x: Value) -> Value:
    """Whether no step of a quotient can overflow or underflow."""
    if x.op == "const":
        exponent = (x.attr >> 23 & 0xFF) - 127 if x.bits == 32 else (x.attr >> 52 & 0x7FF) - 1023
        return constant(abs(exponent) < (50 if x.bits == 32 else 400), 1)
    # As an f32, the high word of an f64 has an eighth of its exponent.
    size = fabs(unpack(x, 32)[-1])
    return fcmp("ogt", size, real(2.0**-50, 32)) & fcmp("olt", size, real(2.0**50, 32))


def _inverse(b: Value) -> Value:
    one = real(1, b.bits)
    if b.op == "const" and _is_moderate(b).known:
        (number,) = struct.unpack(
            "<f" if b.bits == 32 else "<d", b.attr.to_bytes(b.bits // 8, "little")
        )
        return real(1 / number, b.bits)
    if b.bits == 32:
        inverse = function_unit("rcp", b)
    else:
        inverse = high_word_unit("rcp", b, low=1)
        error = fma(fneg(b), inverse, one)
        inverse = fma(inverse, fma(error, error, error), inverse)
    return fma(inverse, fma(fneg(b), inverse, one), inverse)


def _quotient(a: Value, b: Value) -> Value:
    inverse = _inverse(b)
    guess = inverse if a is real(1, a.bits) else fmul(a, inverse)
    return fma(fma(fneg(b), guess, a), inverse, guess)


def _is_ordinary(x: Value) -> Value:
    return fcmp("one", x, real(0, x.bits)) & magnitude_below(x, _INFINITY)


def _any_single_quotient(a: Value, b: Value) -> Value:
    """An f64 has the range, and enough digits for rounding twice to be harmless."""
    wide_a, wide_b = (emit("fconvert", 64, x) for x in (a, b))
    ordinary = _is_ordinary(a) & _is_ordinary(b)
    limit = fmul(wide_a, high_word_unit("rcp", wide_b))
    return canonical(emit("fconvert", 32, select(ordinary, _quotient(wide_a, wide_b), limit)))


def _split(x: Value) -> tuple[Value, Value]:
    """A magnitude in [1, 2), and a biased exponent."""
    tiny = magnitude_below(x, 2.0**-1022)
    x = select(tiny, fmul(x, real(2.0**64, 64)), x)
    exponent = (resize(x >> 52, 32) & 0x7FF) - select(tiny, constant(64, 32), 0)
    return x & F64.least_normal - 1 | F64.one, exponent


def _any_double_quotient(a: Value, b: Value) -> Value:
    (top, above), (bottom, below) = _split(a), _split(b)
    near = _quotient(top, bottom)
    exponent = resize(near >> 52, 32) + above - below
    fraction = near & F64.least_normal - 1
    normal = select(slt(exponent, 0x7FF), resize(exponent, 64) << 52 | fraction, F64.infinity)
    # For a subnormal, two more bits say on which side of `near` the true quotient lies.
    rest = fma(fneg(bottom), near, top)
    side = resize(fcmp("ogt", rest, real(0, 64)), 64) - resize(fcmp("olt", rest, real(0, 64)), 64)
    digits = ((fraction | F64.least_normal) << 2) + side
    shift = resize(smin(3 - exponent, 60), 64)
    subnormal = digits + (1 << shift - 1) - 1 + (digits >> shift & 1) >> shift
    size = select(slt(exponent, 1), subnormal, normal)
    zero, sign = real(0, 64), (a ^ b) & F64.sign
    grows = fcmp("oeq", b, zero) | ~magnitude_below(a, _INFINITY)
    shrinks = fcmp("oeq", a, zero) | ~magnitude_below(b, _INFINITY)
    result = select(grows, F64.infinity, select(shrinks, 0, size)) | sign
    result = select(grows & shrinks, _INVALID, result)
    return select(is_nan(a), a | F64.quiet, select(is_nan(b), b | F64.quiet, result))


def divide_floats(a: Value, b: Value) -> Value:
    careful = _any_single_quotient if a.bits == 32 else _any_double_quotient
    return _unless(~(_is_moderate(a) & _is_moderate(b)), _quotient(a, b), lambda: careful(a, b))


def square_root(x: Value) -> Value:
    bits = x.bits
    tiny = magnitude_below(x, 2.0**-100 if bits == 32 else 2.0**-900)
    scale = 2.0**32 if bits == 32 else 2.0**128
    y = select(tiny, fmul(x, real(scale * scale, bits)), x)
    if bits == 32:
        inverse = function_unit("rsqrt", y)
    else:
        inverse = high_word_unit("rsqrt", y)
        error = fma(y, fneg(fmul(inverse, inverse)), real(1, 64))
        series = fma(error, real(0.375, 64), real(0.5, 64))
        inverse = fma(series, fmul(inverse, error), inverse)
    guess = fmul(y, inverse)
    root = fma(fma(fneg(guess), guess, y), fmul(inverse, real(0.5, bits)), guess)
    root = select(tiny, fmul(root, real(1 / scale, bits)), root)
    if bits == 64:
        root = select(fcmp("olt", x, real(0, 64)), _INVALID, root)
        root = select(is_nan(x), x | F64.quiet, root)
    return select(fcmp("oeq", x, real(0, bits)) | fcmp("oeq", x, real(_INFINITY, bits)), x, root)


def _divide_by_constant(a: Value, divisor: int) -> Value:
    """Granlund and Montgomery's multiplication."""
    bits, log = a.bits, (divisor - 1).bit_length()
    factor = -(-(1 << bits + log - 1) // divisor)
    if (factor * divisor - (1 << bits + log - 1)) * a.ceiling < 1 << bits + log - 1:
        return high_product(a, constant(factor, bits), False) >> log - 1
    high = high_product(a, constant((1 << bits + log) // divisor + 1, bits), False)
    return (a - high >> 1) + high >> log - 1


def _divide_by_estimate(a: Value, b: Value) -> tuple[Value, Value]:
    """The inverse in fixed point is kept just too small, so the quotient is at most 2 short."""
    bits = a.bits
    estimate = function_unit("rcp", machine(integer_to_float("f32", f"u{bits}", ".RP"), 32, b))
    scaled = estimate + ((bits << 23) - 2)
    inverse = machine(float_to_integer(f"u{bits}", "f32", ".TRUNC"), bits, scaled)
    for _ in range(bits // 32):
        inverse += high_product(inverse, -b * inverse, False)
    quotient = high_product(a, inverse, False)
    rest = a - quotient * b
    for _ in range(2):
        enough = ult(rest, b)
        quotient, rest = select(enough, quotient, quotient + 1), select(enough, rest, rest - b)
    return quotient, rest


def divide_unsigned(a: Value, b: Value) -> tuple[Value, Value]:
    """The quotient and the remainder."""
    if a.bits != 32 and not (a.ceiling | b.ceiling) >> 32:
        quotient, rest = divide_unsigned(resize(a, 32), resize(b, 32))
        return resize(quotient, a.bits), resize(rest, a.bits)
    if b.known is None:
        return _divide_by_estimate(a, umax(b, 1) if a.bits == 32 else select(eq(b, 0), 1, b))
    if b.known.bit_count() <= 1:
        quotient = a >> max(b.known.bit_length() - 1, 0)
    else:
        quotient = _divide_by_constant(a, b.known)
    return quotient, a - quotient * (b.known or 1)


def divide_signed(a: Value, b: Value) -> tuple[Value, Value]:
    a_sign, b_sign = (ashr(x, x.bits - 1) for x in (a, b))
    quotient, rest = divide_unsigned((a ^ a_sign) - a_sign, (b ^ b_sign) - b_sign)
    return (quotient ^ a_sign ^ b_sign) - (a_sign ^ b_sign), (rest ^ a_sign) - a_sign

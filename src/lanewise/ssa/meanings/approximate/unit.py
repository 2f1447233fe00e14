"""The card's unit for approximate functions, bit for bit.

It evaluates a quadratic from a table, with a squarer that leaves out the low partial products, and
truncates. It takes and gives only normal f32 numbers: a subnormal counts as zero.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from lanewise.ssa.build import (
    ashr,
    emit,
    eq,
    fabs,
    fadd,
    fcmp,
    fma,
    fmul,
    fsub,
    lookup,
    real,
    resize,
    select,
    slt,
    ult,
)
from lanewise.ssa.ir import Value
from lanewise.ssa.meanings import rounding
from lanewise.ssa.meanings.approximate.coefficients import TABLES
from lanewise.ssa.meanings.formats import F32, F64

_FRACTION = F32.least_normal - 1
_OFFSET_BITS = 17
_FIRST_COLUMN = 19  # of the squarer's partial products
# tanh splits each binade from 2**-8 into two to the power of this many rows.
_TANH_SPLITS = (0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3)


def _double(integer: Value) -> Value:
    return emit("signed_to_float", 64, integer)


def _square(x: Value) -> Value:
    """In units of the first column. The product of bits i > j stands once, in column i + j + 1."""
    first = (_FIRST_COLUMN + 1) // 2
    high, low = x >> first, x & (1 << first) - 1
    total = high * high << 2 * first - _FIRST_COLUMN
    for bit in range(first, _OFFSET_BITS):
        total += ashr(x << 31 - bit, 31) & low >> _FIRST_COLUMN - 1 - bit
    return total


def _coefficients(rows: Sequence[Sequence[int]], row: Value) -> list[Value]:
    """Looking up is the dearest step, so the last two share a word where they fit."""
    constants, slopes, curves = zip(*rows, strict=True)
    least, bits = min(curves), (max(curves) - min(curves)).bit_length()
    if max(map(abs, slopes)) << bits >= 2**31:
        return [lookup(column, row) for column in (constants, slopes, curves)]
    both = lookup([(a << bits) + b - least for a, b in zip(slopes, curves, strict=True)], row)
    return [lookup(constants, row), ashr(both, bits), (both & (1 << bits) - 1) + least]


def _quadratic(name: str, row: Value, offset: Value) -> Value:
    """Exact, as an f64."""
    table = TABLES[name]
    total = real(table.bias, 64)
    terms = real(1, 64), _double(offset), _double(_square(offset))
    for coefficient, term, exponent in zip(
        _coefficients(table.rows, row), terms, table.exponents, strict=True
    ):
        total = fma(_double(coefficient), fmul(term, real(2.0**exponent, 64)), total)
    return total


def _interpolate(name: str, position: Value) -> Value:
    return _quadratic(name, position >> _OFFSET_BITS, position & (1 << _OFFSET_BITS) - 1)


def _truncate(value: Value) -> Value:
    return emit("fconvert", 32, value & -1 << F64.fraction - F32.fraction)


def _exponent(x: Value) -> Value:
    return (x >> F32.fraction & 255) - F32.bias


def _with_specials(x: Value, result: Value, at_zero: Value | int, at_infinity: int) -> Value:
    """For a function of positive numbers."""
    result = select(eq(x, F32.infinity), at_infinity, result)
    result = select(fcmp("ult", x, real(0, 32)), F32.nan, result)
    return select(eq(x & F32.infinity, 0), at_zero, result)


def reciprocal(x: Value) -> Value:
    fraction, size = x & _FRACTION, x & F32.nan
    result = select(eq(fraction, 0), F32.one, _truncate(_interpolate("rcp", fraction << 1)))
    result -= _exponent(x) << F32.fraction
    result = select(ult(real(2.0**126, 32), size), 0, result)
    result = select(ult(size, F32.least_normal), F32.infinity, result)
    return select(rounding.is_nan(x), F32.nan, result | x & F32.sign)


def _root(name: str, x: Value) -> tuple[Value, Value]:
    """The function on [1, 4), and half of the exponent that is left over."""
    position = x - F32.one & 2 * _FRACTION + 1
    result = select(eq(position, 0), F32.one, _truncate(_interpolate(name, position)))
    return result, ashr(_exponent(x), 1) << F32.fraction


def square_root(x: Value) -> Value:
    result, exponent = _root("sqrt", x)
    return _with_specials(x, result + exponent, x & F32.sign, F32.infinity)


def reciprocal_root(x: Value) -> Value:
    result, exponent = _root("rsqrt", x)
    return _with_specials(x, result - exponent, x & F32.sign | F32.infinity, 0)


def power_of_two(x: Value) -> Value:
    fixed = emit("float_to_signed", 32, fmul(x, real(2.0**F32.fraction, 32)))
    fixed -= resize(slt(fixed, 0) & ~eq(fixed & _FRACTION, 0), 32)  # a one's complement
    result = _truncate(_interpolate("ex2", fixed & _FRACTION)) + (fixed & ~_FRACTION)
    result = select(fcmp("olt", x, real(-126, 32)), 0, result)
    result = select(fcmp("oge", x, real(128, 32)), F32.infinity, result)
    return select(rounding.is_nan(x), F32.nan, result)


def logarithm(x: Value) -> Value:
    last_place = 2.0**-36
    scaled = fmul(_interpolate("lg2", x & _FRACTION), real(1 / last_place, 64))
    fixed = emit("fround", 64, scaled, attr="floor")
    fixed = fadd(fixed, _double(resize(slt(_exponent(x), 0), 32)))  # a one's complement
    result = _truncate(fma(fixed, real(last_place, 64), _double(_exponent(x))))
    result = select(eq(x, F32.one), 0, result)
    return _with_specials(x, result, F32.sign | F32.infinity, F32.infinity)


def wave(x: Value, cosine: bool) -> Value:
    turns = rounding.multiply(fabs(x), real(0.5 / math.pi, 32)).toward("rz")
    part = fsub(turns, emit("fround", 32, turns, attr="floor"))
    fixed = emit("float_to_signed", 32, fmul(part, real(4 << F32.fraction, 32)))
    fixed += cosine << F32.fraction
    mirrored = select(eq(fixed & F32.least_normal, 0), fixed, ~fixed)
    sign = fixed << 30 - F32.fraction
    result = _truncate(_interpolate("sin", mirrored & _FRACTION))
    return select(
        rounding.is_finite(x), result | (sign if cosine else sign ^ x) & F32.sign, F32.nan
    )


def hyperbolic_tangent(x: Value) -> Value:
    starts = [sum(1 << split for split in _TANH_SPLITS[:end]) for end in range(len(_TANH_SPLITS))]
    binade = _exponent(x) + 8
    position = (x & _FRACTION) << lookup(_TANH_SPLITS, binade) >> F32.fraction - _OFFSET_BITS
    position += lookup(starts, binade) << _OFFSET_BITS
    result = select(slt(binade, len(starts)), _truncate(_interpolate("tanh", position)), F32.one)
    return select(rounding.is_nan(x), F32.nan, select(slt(binade, 0), x, result | x & F32.sign))

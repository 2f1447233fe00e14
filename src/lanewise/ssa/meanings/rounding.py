"""Directed rounding, from the nearest result and the side on which the exact one lies.

Everything here takes floats of 32 or 64 bits. The modes are PTX's `rn`, `rz`, `rm` and `rp`, and
`odd`, after which a second rounding to a narrower format is still correct.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.ssa.build import (
    fabs,
    fadd,
    fcmp,
    fdiv,
    fma,
    fmul,
    fneg,
    fsqrt,
    fsub,
    real,
    resize,
    select,
    slt,
)
from lanewise.ssa.ir import Value

MODES = ("rn", "rz", "rm", "rp")
_PRECISION = {32: 24, 64: 53}
_LEAST_EXPONENT = {32: -126, 64: -1022}


class Rounded(NamedTuple):
    """One of the two floats around an exact result. Both flags are false if it is that result."""

    value: Value
    too_large: Value  # in magnitude
    too_small: Value

    def toward(self, mode: str) -> Value:
        """Neighbouring floats have neighbouring bit patterns, infinity included."""
        value = self.value
        inward = value + resize(self.too_large, value.bits, signed=True)
        if mode == "rz":
            return inward
        if mode == "odd":
            return inward | resize(self.too_large | self.too_small, value.bits)
        outward = value + resize(self.too_small, value.bits)
        grows = is_negative(value) if mode == "rm" else ~is_negative(value)
        return select(grows, outward, inward)


def is_negative(value: Value) -> Value:
    return slt(value, 0)


def is_nan(value: Value) -> Value:
    return fcmp("uno", value, value)


def is_finite(value: Value) -> Value:
    return magnitude_below(value, float("inf"))


def magnitude_below(value: Value, limit: float) -> Value:
    return fcmp("olt", fabs(value), real(limit, value.bits))


def _from_sides(value: Value, exact_above: Value, exact_below: Value) -> Rounded:
    negative = is_negative(value)
    return Rounded(
        value,
        select(negative, exact_above, exact_below),
        select(negative, exact_below, exact_above),
    )


def _product_sides(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """Whether a * b is exactly above c, and below it. A residual that underflows keeps its sign."""
    zero = real(0, c.bits)  # turns a term of -0 into +0, so that an exact residual is +0
    above, below = fma(fneg(a), b, fadd(zero, c)), fma(a, b, fsub(zero, c))
    return is_negative(above) & ~is_nan(above), is_negative(below) & ~is_nan(below)


def _sum_and_error(a: Value, b: Value) -> tuple[Value, Value]:
    """Dekker's exact sum. Ordering the terms keeps it from overflowing before the sum does."""
    swap = fcmp("olt", fabs(a), fabs(b))
    total = fadd(a, b)
    return total, fsub(select(swap, a, b), fsub(total, select(swap, b, a)))


def _from_error(value: Value, error: Value) -> Rounded:
    """`error` has the sign of the exact result less the value."""
    zero, outward = real(0, value.bits), error ^ value & 1 << value.bits - 1
    return Rounded(value, fcmp("olt", outward, zero), fcmp("ogt", outward, zero))


def add_moderate(a: Value, b: Value) -> Rounded:
    """Of terms far from overflow. One difference is exact, and the other cannot disagree."""
    total = fadd(a, b)
    return _from_error(total, fadd(fsub(b, fsub(total, a)), fsub(a, fsub(total, b))))


def multiply_add_short(a: Value, b: Value, c: Value, *, may_overflow: bool) -> Rounded:
    """Likewise, for operands that were 16 bits wide.

    The sides can be wrong where the product underflows, but then the result is not near a tie
    between two such numbers. Where it overflows, a finite result is exact.
    """
    result = fma(a, b, c)
    error = fadd(fma(a, b, fsub(c, result)), fadd(fma(a, b, fneg(result)), c))
    return _from_error(result, fma(error, real(0, 32), error) if may_overflow else error)


def add(a: Value, b: Value) -> Rounded:
    total, error = _sum_and_error(a, b)
    return _from_error(total, error)


def subtract(a: Value, b: Value) -> Rounded:
    return add(a, fneg(b))._replace(value=fsub(a, b))  # a NaN keeps its sign


def multiply(a: Value, b: Value) -> Rounded:
    product = fmul(a, b)
    return _from_sides(product, *_product_sides(a, b, product))


def divide(a: Value, b: Value) -> Rounded:
    quotient = fdiv(a, b)
    return Rounded(quotient, *_product_sides(fabs(quotient), fabs(b), fabs(a)))


def square_root(a: Value) -> Rounded:
    root = fsqrt(a)
    return Rounded(root, *_product_sides(root, root, fabs(a)))


def multiply_add(a: Value, b: Value, c: Value) -> Rounded:
    """Compares a * b with the result less c, which is held exactly as `high + low`."""
    bits, result = a.bits, fma(a, b, c)
    precision = _PRECISION[bits]
    # Scaled so that the difference cannot overflow, nor a residual that ties with `low` underflow.
    limit = 2.0 ** (_LEAST_EXPONENT[bits] + precision + 6)
    tiny = magnitude_below(result, limit) & magnitude_below(c, limit)
    scale = select(is_finite(fsub(result, c)), real(1, bits), real(0.5, bits))
    scale = select(tiny, real(2.0 ** (precision + 4), bits), scale)
    high, low = _sum_and_error(fmul(result, scale), fneg(fmul(c, scale)))
    scaled = fmul(a, scale)
    residual, whole = fma(scaled, b, fneg(high)), fcmp("oeq", low, real(0, bits))
    above, below = _product_sides(scaled, b, high)
    sides = _from_sides(
        result,
        select(whole, above, fcmp("ogt", residual, low)),
        select(whole, below, fcmp("olt", residual, low)),
    )
    overflowed = ~is_finite(result) & is_finite(a) & is_finite(b) & is_finite(c)
    return Rounded(result, sides.too_large | overflowed, sides.too_small)

"""Float formats, and conversions between them.

A format narrower than f32 is computed on as an f32: `widen` is exact, and `narrow` rounds once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ssa.build import (
    canonical_nan,
    emit,
    eq,
    fabs,
    fadd,
    fcmp,
    fmin,
    fmul,
    pack,
    real,
    resize,
    select,
    ult,
    umin,
    unpack,
)
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.rounding import Rounded, is_nan, magnitude_below


class Format(NamedTuple):
    exponent: int  # in bits
    fraction: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.bits - 1

    @property
    def least_normal(self) -> int:
        return 1 << self.fraction

    @property
    def one(self) -> int:
        return self.bias << self.fraction

    @property
    def infinity(self) -> int:
        return self.sign - self.least_normal

    @property
    def largest(self) -> int:
        """e4m3 has no infinity, and only one NaN of each sign."""
        return self.nan - 1 if self == E4M3 else self.infinity - 1

    @property
    def nan(self) -> int:
        """The NaN that the card gives in every format but f64."""
        return self.sign - 1

    @property
    def quiet(self) -> int:
        return self.least_normal >> 1


F64, F32, F16, BF16 = Format(11, 52), Format(8, 23), Format(5, 10), Format(8, 7)
E4M3, E5M2 = Format(4, 3), Format(5, 2)
_SCALARS = {"f64": F64, "f32": F32, "f16": F16, "bf16": BF16, "e4m3": E4M3, "e5m2": E5M2}
FORMATS = _SCALARS | {f"{name}x2": format for name, format in _SCALARS.items()}
TF32_UNUSED = 13  # low bits of the f32 that holds a tf32
_FLUSHED = "flushed"  # marks the product that flushes a value, so that it is done once


def each(bits: int, compute: Callable[..., Value], *operands: Value) -> Value:
    """Applies `compute` to the elements of packed operands, and packs the results."""
    elements = zip(*(unpack(operand, bits) for operand in operands), strict=True)
    results = [compute(*group) for group in elements]
    return results[0] if len(results) == 1 else pack(results)


def power_of_two(exponent: Value, format: Format = F32) -> Value:
    """For an exponent of 32 bits, in the normal range."""
    return resize(exponent + format.bias, format.bits) << format.fraction


def canonical(value: Value) -> Value:
    """Fixes the NaN that an f32 operation gives. In f64, an operand's NaN passes through."""
    return canonical_nan(value, F32.nan) if value.bits == 32 else value


def holds_nan(value: Value, format: Format) -> Value:
    if format in (F32, F64):
        return is_nan(value)
    return ult(format.largest if format == E4M3 else format.infinity, value & format.nan)


def flush(value: Value, format: Format, tiny: Value | None = None) -> Value:
    """A subnormal becomes the zero of its sign. An f32 NaN comes out with arbitrary bits.

    `tiny` marks the values to flush, where they are more than the subnormals.
    """
    if format != F32:
        tiny = eq(value & format.infinity, 0) if tiny is None else tiny
        return select(tiny, value & format.sign, value)
    # By a product, since then neither this nor the operation before it has a NaN to fix.
    if (value.args[0] if value.op == "canonical_nan" else value).attr == _FLUSHED:
        return value
    tiny = magnitude_below(value, 2.0**-126) if tiny is None else tiny
    return emit("fmul", 32, value, select(tiny, real(0, 32), real(1, 32)), attr=_FLUSHED)


def saturate(value: Value) -> Value:
    """An f32 or f64 held to [0, 1], with NaN and -0 as +0."""
    zero = real(0, value.bits)
    return select(fcmp("ogt", value, zero), fmin(value, real(1, value.bits)), zero)


def rectify(value: Value, format: Format) -> Value:
    """`.relu`, for a value whose NaN is already the positive one."""
    return select(ult(value, format.sign), value, 0)


def widen(value: Value, format: Format) -> Value:
    """As an f32, or as itself if an f64. The bits of a NaN are arbitrary."""
    if format == F16:
        return emit("fconvert", 32, value)
    if format == BF16:
        return resize(value, 32) << 16
    if format == E5M2:
        return widen(resize(value, 16) << 8, F16)
    if format == E4M3:
        wide = resize(value, 16)
        scaled = widen((wide & E4M3.sign) << 8 | (wide & E4M3.nan) << 7, F16)
        exact = fmul(scaled, real(2.0 ** (F16.bias - E4M3.bias), 32))
        return select(holds_nan(value, E4M3), F32.nan, exact)
    return value


def narrow(value: Value, format: Format, mode: str = "rn") -> Value:
    """Rounds an f32 or an f64. A NaN becomes the format's own; fp8 saturates."""
    if value.bits == format.bits:
        return canonical(value)
    if value.bits == 64 and format != F32:
        value = narrow(value, F32, "odd")
    if format == BF16 and mode == "rn":  # in whole words, so that pairs need no packing
        return resize(select(is_nan(value), format.nan, _drop_bits(value, 16)), 16)
    result = _nearest(value, format)
    if mode != "rn":
        back = fabs(emit("fconvert", 64, result) if format == F32 else widen(result, format))
        exact = fabs(value)
        result = Rounded(result, fcmp("ogt", back, exact), fcmp("olt", back, exact)).toward(mode)
    return canonical(result) if format == F32 else select(is_nan(value), format.nan, result)


def narrow_to_tf32(value: Value, mode: str) -> Value:
    """`mode` is rn, rna or rz. NaNs are the caller's concern."""
    return _drop_bits(value, TF32_UNUSED, mode) << TF32_UNUSED


def hold_finite(value: Value, format: Format) -> Value:
    """`.satfinite`: an infinity becomes the largest number of its sign."""
    return value - resize(eq(value & format.nan, format.infinity), value.bits)


def _drop_bits(value: Value, count: int, mode: str = "rn") -> Value:
    half = 1 << count - 1
    if mode == "rn":
        return value + (value >> count & 1) + (half - 1) >> count
    return value + (half if mode == "rna" else 0) >> count


def _nearest(value: Value, format: Format) -> Value:
    if format in (F32, F16):
        return emit("fconvert", format.bits, value)
    dropped = F32.fraction - format.fraction
    if format == BF16:
        return resize(_drop_bits(value, dropped), 16)
    magnitude = value & F32.nan
    normal = _drop_bits(magnitude - (F32.bias - format.bias << F32.fraction), dropped)
    # Adding a number whose last place is the least subnormal makes the adder do the rounding.
    anchor = real(2.0 ** (1 - format.bias + dropped), 32)
    subnormal = fadd(magnitude, anchor) - anchor
    rounded = select(magnitude_below(value, 2.0 ** (1 - format.bias)), subnormal, normal)
    return resize(umin(rounded, format.largest) | value >> 24 & constant(format.sign, 32), 8)

"""How the tensor cores add products, as measured on an H100.

Floats narrower than f64 are summed in one step. The products, exact and not normalised, and the
addend are aligned to the greatest exponent among them, cut toward zero to a fixed number of
places, and added as integers. The total is cut to an f32, or rounded to the nearest f16.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.ptx.types import BITS
from lanewise.ssa.build import (
    ashr,
    emit,
    eq,
    fmul,
    ne,
    resize,
    select,
    slt,
    smax,
    smin,
    ult,
    umax,
    unpack,
)
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import rounding
from lanewise.ssa.meanings.floating import calculate
from lanewise.ssa.meanings.formats import (
    F16,
    F32,
    F64,
    FORMATS,
    TF32_UNUSED,
    Format,
    narrow,
    power_of_two,
    widen,
)

FP8 = ("e4m3", "e5m2")
EXPONENT_BITS = 16  # in which exponents are held
_PLACES = 25
_NO_EXPONENT = -400  # a zero's: far below any other, even once a large one is added
LEAST_EXPONENT = -133


class Arithmetic(NamedTuple):
    d: str
    a: str
    b: str
    c: str
    mode: str = ""  # satfinite, a bit operation, or the rounding of f64
    places: int = _PLACES  # that are kept below the greatest exponent

    @property
    def is_emulated(self) -> bool:
        """Only `wgmma` multiplies fp8. `mma` makes two products in f16 of it, and adds C last."""
        return self.a in FP8 and self.places == _PLACES

    @property
    def summed(self) -> Format:
        """Only `wmma` mixes the types of C and D, and it converts around a sum in f32."""
        return F16 if self.c == self.d == "f16" else F32


def format_of(type_name: str) -> Format:
    return FORMATS.get(type_name, F32)


def used_bits(element: Value, type_name: str) -> Value:
    return element & -1 << TF32_UNUSED if type_name == "tf32" else element


def factors(register: Value, type_name: str) -> list[Value]:
    """A register's elements as f32, which holds small integers and their dot products too."""
    bits = BITS[type_name]
    if type_name in ("b1", "f64"):
        return [register]
    if type_name[0] in "su":
        extend = ashr if type_name[0] == "s" else Value.__rshift__
        wholes = (extend(register << 32 - bits - at, 32 - bits) for at in range(0, 32, bits))
        return [emit("signed_to_float", 32, whole) for whole in wholes]
    return [widen(used_bits(x, type_name), format_of(type_name)) for x in unpack(register, bits)]


def exponent_of(element: Value, format: Format, bits: int = EXPONENT_BITS) -> Value:
    """That of a subnormal is the least normal number's."""
    magnitude = resize(element, max(element.bits, bits)) & format.nan
    exponent = resize(umax(magnitude >> format.fraction, 1), bits) - format.bias
    return select(eq(magnitude, 0), _NO_EXPONENT, exponent)


def exponents(register: Value, type_name: str, as_f16: bool) -> list[Value]:
    format, elements = format_of(type_name), unpack(register, BITS[type_name])
    if as_f16:
        return [exponent_of(narrow(widen(x, format), F16), F16) for x in elements]
    return [exponent_of(used_bits(x, type_name), format) for x in elements]


def fixed(scaled: Value) -> Value:
    return emit("float_to_signed", 32, scaled)


def shift_for(arithmetic: Arithmetic, top: Value, addend: Value) -> Value:
    """The power of two by which every term is scaled, from the products' greatest exponent."""
    own = exponent_of(addend, FORMATS[arithmetic.c], 32)
    if FORMATS[arithmetic.c] != arithmetic.summed:
        own = exponent_of(widen(addend, F16), F32, 32)
    return arithmetic.places - smax(resize(top, 32, signed=True), own)


def add_fixed(arithmetic: Arithmetic, products: Value, addend: Value, shift: Value) -> Value:
    """D, from the sum of the cut products and C. Their total has 33 bits."""
    steps = ashr(shift, 1), shift - ashr(shift, 1)  # since the whole power may be out of range
    last = widen(addend, FORMATS[arithmetic.c])
    for step in steps:
        last = fmul(last, power_of_two(step))
    is_negative, total = slt(products, -fixed(last)), products + fixed(last)
    size = select(is_negative, -total, total)
    if arithmetic.summed == F16:  # to odd, so that rounding again is right
        size = select(ult(size, 1 << 20), size, (size | (size & 255) + 255) & -256)
    else:  # with no guard bit the conversion rounds down, and so must the scaling to a subnormal
        size &= ~(size >> F32.fraction + 1)
        if format_of(arithmetic.a).bias == F32.bias:
            size &= -1 << smax(shift - (F32.bias + F32.fraction - 1), 0)
    result = _keep_places(emit("unsigned_to_float", 32, size), arithmetic)
    for step in steps:
        result = fmul(result, power_of_two(-step))
    return _as_d(select(is_negative & ne(size, 0), result | F32.sign, result), arithmetic)


def add_exact(arithmetic: Arithmetic, products: Value, addend: Value) -> Value:
    """D, where neither the products, whose sum is exact, nor C would be cut."""
    total = rounding.add_moderate(products, widen(addend, FORMATS[arithmetic.c]))
    rounded = total.toward("odd" if arithmetic.summed == F16 else "rz")
    return _as_d(_keep_places(rounded, arithmetic), arithmetic)


def _keep_places(total: Value, arithmetic: Arithmetic) -> Value:
    dropped = max(F32.fraction - arithmetic.places, 0) if arithmetic.summed == F32 else 0
    return total & -1 << dropped


def _as_d(total: Value, arithmetic: Arithmetic) -> Value:
    """For a total that is no NaN."""
    if arithmetic.d == "f32":
        return total
    result = emit("fconvert", 16, total)
    return select(eq(result, F16.sign), 0, result) if arithmetic.summed == F16 else result


def add_integers(arithmetic: Arithmetic, products: Value, addend: Value) -> Value:
    if arithmetic.mode == "satfinite":
        least, most = -(2**31), 2**31 - 1
        room = smax(addend, least - products), smin(addend, most - products)
        addend = select(slt(products, 0), *room)
    return addend + products


def chain_double(arithmetic: Arithmetic, addend: Value, a: Value, b: Value) -> Value:
    """One step of a sum in f64."""
    result = calculate("fma", F64, [a, b, addend], arithmetic.mode or "rn")
    for operand in (a, addend, b):  # the last NaN wins
        result = select(rounding.is_nan(operand), operand | constant(F64.quiet, 64), result)
    return result

"""What the range of a tile's numbers proves, so that a cheaper sum gives the card's bits."""

from __future__ import annotations

import operator
from collections.abc import Callable

from lanewise.ptx.types import BITS
from lanewise.ssa.build import (
    ballot,
    emit,
    eq,
    fmul,
    popcount,
    real,
    resize,
    select,
    shuffle,
    sle,
    smax,
    smin,
    special,
    ule,
    ult,
    umax,
    umin,
)
from lanewise.ssa.builder import Cell
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import dots
from lanewise.ssa.meanings.dots import EXPONENT_BITS, Arithmetic, exponent_of, format_of
from lanewise.ssa.meanings.formats import F32, FORMATS, power_of_two, widen
from lanewise.ssa.meanings.repetition import counting
from lanewise.ssa.meanings.vectors import elements
from lanewise.ssa.routines import Registers

_TAME = 50  # factors within 2**±50 have products, and scales for those, that an f32 holds
_UNROLLED = 4
_BEYOND = 1000  # the exponent of what is not finite, and the least exponent among zeros


def _over_lanes(combine: Callable[[Value, Value], Value], value: Value) -> Value:
    for distance in (16, 8, 4, 2, 1):
        value = combine(value, shuffle(value, special("laneid") ^ distance))
    return resize(shuffle(value, constant(0, 32)), 32, signed=True)


def _range(registers: Registers, type_name: str) -> tuple[Value, Value, Value]:
    """The greatest and least exponents, and the fraction bits in use, moved to the top."""
    format, flat = format_of(type_name), registers.recut(BITS[type_name])
    most, least, used = (Cell(constant(start, format.bits)) for start in (0, -1, 0))
    with counting(flat.group.length, _UNROLLED) as first:
        for index in range(min(_UNROLLED, flat.group.length)):
            size = dots.used_bits(flat[first + index], type_name) & format.nan
            most.value, least.value = umax(most.value, size), umin(least.value, size - 1)
            used.value |= size
    bits = max(format.bits, EXPONENT_BITS)
    fraction = resize(used.value, bits) << bits - format.fraction >> bits - EXPONENT_BITS
    return (
        select(ule(most.value, format.largest), exponent_of(most.value, format), _BEYOND),
        select(eq(least.value, -1), _BEYOND, exponent_of(least.value + 1, format)),
        resize(fraction, EXPONENT_BITS),
    )


class Survey:
    """Of A and B together. Its numbers and its answers are the same in all lanes."""

    def __init__(self, arithmetic: Arithmetic, a: Registers, b: Registers, terms: int) -> None:
        self._arithmetic, self._terms = arithmetic, terms
        ranges = zip(_range(a, arithmetic.a), _range(b, arithmetic.b), strict=True)
        most, least, used = (
            _over_lanes(combine, combine(*pair))
            for combine, pair in zip((smax, smin, operator.or_), ranges, strict=True)
        )
        places = EXPONENT_BITS - popcount(~used & used - 1 & (1 << EXPONENT_BITS) - 1)
        self._is_tame = sle(most, _TAME) & sle(-_TAME, least)
        self._top = 2 * smax(most, -_TAME)  # no product has a greater exponent
        self._quantum = 2 * (least - places)  # and each is a multiple of this power of two

    def is_tame(self, c: Registers) -> Value:
        """Whether all is finite, and f32 arithmetic can cut each product."""
        return self._is_tame & _all_of(c, self._arithmetic.c, constant(F32.bias, 32))

    def has_exact_sums(self) -> Value:
        """Whether no partial sum of products is rounded in an f32."""
        carries = 2 + (self._terms - 1).bit_length()
        room = min(F32.fraction + 1 - carries, self._arithmetic.places)
        return self._is_tame & sle(self._top - self._quantum, room)

    def cuts_nothing(self, c: Registers) -> Value:
        """Whether C is too small to have a product cut, and too coarse to be cut by one."""
        places, type_name = self._arithmetic.places, self._arithmetic.c
        highest = smin(self._quantum + places, F32.bias - 1)
        top = self._top
        if places < F32.fraction:  # then its own exponent can cut it too
            top = highest = smin(highest, top + places)
        return _all_of(c, type_name, highest, smax(top - places, 1 - F32.bias))


def _all_of(c: Registers, type_name: str, exponent: Value, unit: Value | None = None) -> Value:
    """Whether no element of C has a greater exponent, and each is a multiple of 2**unit."""
    format, most, strays = FORMATS[type_name], Cell(real(0, 32)), Cell(real(0, 32))
    with counting(c.group.length) as index:
        for element in elements([c[index]], type_name):
            size = widen(element, format) & F32.nan
            most.value = umax(most.value, size)
            if unit is not None:
                whole = emit("fround", 32, fmul(size, power_of_two(-unit)), attr="trunc")
                strays.value |= fmul(whole, power_of_two(unit)) ^ size
    # The exponent of a subnormal is that of the least normal number.
    is_small = ult(umax(most.value, real(2.0 ** (1 - format.bias), 32)), power_of_two(exponent + 1))
    return eq(ballot(~(is_small & eq(strays.value, 0))), 0)

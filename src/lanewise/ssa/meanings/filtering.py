"""The arithmetic of the texture unit, as measured on an H100.

Coordinates have 8 bits of fraction, and so have the weights of texels, which always sum to one.
Four texels at a time are cut to a common exponent and summed exactly; the total is rounded once.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from lanewise.ssa.build import (
    ashr,
    emit,
    eq,
    fabs,
    fadd,
    fcmp,
    fdiv,
    fma,
    fmax,
    fmin,
    fmul,
    fneg,
    fsub,
    ne,
    real,
    resize,
    select,
    smax,
    smin,
    ult,
    umax,
    umin,
)
from lanewise.ssa.builder import Cell, choose, either
from lanewise.ssa.descriptors import SRGB_BITS, AddressMode, Number
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings.approximate.unit import reciprocal
from lanewise.ssa.meanings.formats import F16, F32, F64, narrow, power_of_two, widen
from lanewise.ssa.meanings.rounding import is_nan

FRACTION_BITS = 8
ONE = 1 << FRACTION_BITS
OUTSIDE = -1  # the index of the border
_GUARD_BITS = 4
_POSITION_BITS = FRACTION_BITS + 1


class Channel(NamedTuple):
    """How one channel is stored."""

    number: Value
    bits: Value
    is_normalised: Value
    is_srgb: Value  # so it is an entry of `Texture.linear_light`

    @property
    def is_float(self) -> Value:
        return eq(self.number, Number.FLOAT)

    @property
    def is_half(self) -> Value:
        return self.is_float & eq(self.bits, 16)

    @property
    def is_signed(self) -> Value:
        return eq(self.number, Number.SIGNED)

    def as_integer(self, raw: Value) -> Value:
        """From the low bits of a word."""
        unused = 32 - self.bits
        return select(self.is_signed, ashr(raw << unused, unused), raw << unused >> unused)

    def as_float(self, raw: Value) -> Value:
        def from_half() -> Value:
            half = resize(raw, 16)
            nan = (raw & F16.sign) << 16 | F32.infinity | (raw & F16.least_normal - 1) << 13
            return select(eq(raw & F16.infinity, F16.infinity), nan, widen(half, F16))

        return choose(self.is_half, from_half, lambda: raw)

    @property
    def precision(self) -> Value:
        """The bits of a float's significand."""
        return select(self.is_half, constant(F16.fraction, 32), F32.fraction) + 1

    @property
    def least_exponent(self) -> Value:
        """As the field of an f32."""
        return select(self.is_half, constant(1 + F32.bias - F16.bias, 32), 1)


def _double(value: Value) -> Value:
    return emit("fconvert", 64, value)


def _floor(value: Value) -> Value:
    return emit("fround", value.bits, value, attr="floor")


def _real(number: Value, bits: int = 64) -> Value:
    return emit("signed_to_float", bits, number)


def _whole(value: Value) -> Value:
    return emit("float_to_signed", 32, value)


def _power(exponent: Value) -> Value:
    return power_of_two(exponent, F64)


def _quantise(value: Value, places: Value) -> Value:
    return fmul(_floor(fmul(value, _power(places))), _power(-places))


class Axis(NamedTuple):
    """How coordinates are read along one side of a level."""

    size: Value
    mode: Value
    places: Value  # a normalised coordinate is cut to so many; where that is 0, it counts texels

    @property
    def repeats(self) -> Value:
        return eq(self.mode, AddressMode.WRAP) | eq(self.mode, AddressMode.MIRROR)

    def _position(self, at: Value) -> Value:
        """In halves of the least weight, rounded down, and held to a range that an integer has."""
        at = select(fcmp("oge", fabs(at), real(2.0**-126, 32)), at, 0)

        def fixed(places: Value, limit: float) -> Value:
            held = select(fcmp("olt", at, real(limit, 32)), at, real(limit, 32))
            held = select(fcmp("ogt", held, real(-limit, 32)), held, real(-limit, 32))
            return _whole(_floor(fmul(held, power_of_two(places))))

        def within_two() -> Value:
            cut = _floor(fmul(at, power_of_two(self.places)))
            periods = _floor(fmul(cut, power_of_two(~self.places)))
            rest = fma(periods, fneg(power_of_two(self.places + 1)), cut)
            return _whole(select(is_nan(rest), 0, rest))

        def scaled() -> Value:
            cut = choose(self.repeats, within_two, lambda: fixed(self.places, 16))
            extra = self.places - _POSITION_BITS
            return ashr(cut, extra) * self.size + ((cut & (1 << extra) - 1) * self.size >> extra)

        in_texels = partial(fixed, constant(_POSITION_BITS, 32), 2**21)
        return choose(ne(self.places, 0), scaled, in_texels)

    def locate(self, at: Value, is_linear: Value, offset: Value) -> list[Value]:
        """The two texels around a coordinate, and the weight of the second."""
        size, position = self.size, self._position(at) + is_linear * (1 - ONE)
        first = ashr(position, _POSITION_BITS) + offset
        weight = Cell(position >> 1 & is_linear * (ONE - 1))
        texels = Cell(first), Cell(first + 1)
        for repeats in either(self.repeats):
            if repeats:
                centre, inverse = (
                    fadd(_real(first, 32), real(0.5, 32)),
                    fdiv(real(0.5, 32), _real(size, 32)),
                )
                turn = first - _whole(_floor(fmul(centre, inverse))) * (2 * size)
                for cell, index in zip(
                    texels, (turn, umin(turn + 1, turn + 1 - 2 * size)), strict=True
                ):
                    back = select(
                        eq(self.mode, AddressMode.WRAP), index - size, 2 * size - 1 - index
                    )
                    cell.value = umin(index, back)
                continue
            for clamps in either(eq(self.mode, AddressMode.CLAMP)):
                if clamps:
                    weight.value = select(ult(first, size - 1), weight.value, 0)
                for cell in texels:
                    index = cell.value
                    cell.value = (
                        smax(smin(index, size - 1), 0)
                        if clamps
                        else select(ult(index, size), index, OUTSIDE)
                    )
        return [texels[0].value, texels[1].value, weight.value]


def share(whole: Value, weight: Value) -> Value:
    return whole * weight + ONE // 2 >> FRACTION_BITS


class Weights(NamedTuple):
    whole: Value  # of a square of four texels
    across: Value
    down: Value

    def corners(self) -> list[Value]:
        right = share(self.whole, self.across)
        left = self.whole - right
        first, last = share(left, ONE - self.down), share(right, self.down)
        return [first, right - last, left - first, last]

    def touches(self, corner: int) -> Value:
        return (ne(self.across, 0) | (corner & 1 == 0)) & (ne(self.down, 0) | (corner < 2))


def convert(raw: Value, channel: Channel) -> Value:
    """A channel that is read unfiltered."""

    def integer() -> Value:
        value, largest = (
            channel.as_integer(raw),
            (1 << channel.bits - resize(channel.is_signed, 32)) - 1,
        )
        return choose(ne(channel.is_normalised, 0), lambda: _ratio(value, largest), lambda: value)

    return choose(channel.is_float, lambda: channel.as_float(raw), integer)


def _ratio(value: Value, largest: Value) -> Value:
    return fdiv(_real(smax(value, -largest), 32), _real(largest, 32))


class Sum(NamedTuple):
    total: Value  # an f64
    exponent: Value  # the greatest among the texels, as the field of an f32


def sum_square(channel: Channel, square: Weights, raws: Sequence[Value]) -> Sum:
    """Of a square's four texels, or of its first if the others have no weight."""
    weights = square.corners() if len(raws) > 1 else [square.whole]
    total, top = Cell(real(0, 64)), Cell(channel.least_exponent)
    for is_float in either(channel.is_float):
        if is_float:
            total.value, top.value = _sum_floats(channel, square, weights, raws)
        else:
            terms = map(operator.mul, map(channel.as_integer, raws), weights)
            total.value = fmul(_real(reduce(operator.add, terms)), real(1 / ONE, 64))
    return Sum(total.value, top.value)


def _sum_floats(
    channel: Channel, square: Weights, weights: list[Value], raws: Sequence[Value]
) -> Sum:
    is_srgb, values, top = ne(channel.is_srgb, 0), [], channel.least_exponent
    for corner, (raw, weight) in enumerate(zip(raws, weights, strict=True)):
        value = channel.as_float(raw)
        field = value >> F32.fraction & 0xFF
        # An infinity counts even where its weight has been rounded to nothing.
        counts = ne(weight, 0) | square.touches(corner) & eq(field, 0xFF)
        values.append(select(counts, select(eq(field, 0), value & F32.sign, value), F32.sign))
        top = umax(top, select(counts, select(is_srgb, raw >> 16, field), 0))
    places = select(is_srgb, SRGB_BITS, channel.precision + _GUARD_BITS) + (F32.bias - 1) - top
    total = real(-0.0, 64)
    for value, weight in zip(values, weights, strict=True):
        cut = emit("fround", 64, fmul(_double(value), _power(places)), attr="trunc")
        total = fma(cut, _real(smax(weight, 1)), total)
    return Sum(fmul(total, _power(-places - FRACTION_BITS)), top)


def merge(a: Sum, b: Sum, channel: Channel) -> Sum:
    """Sums of slices are aligned in steps of four bits."""
    exponent = umax(a.exponent, b.exponent)
    places = channel.precision + (_GUARD_BITS + FRACTION_BITS + F32.bias - 1) - (exponent & -4)
    places = select(channel.is_float, places, FRACTION_BITS)
    return Sum(fadd(_quantise(a.total, places), _quantise(b.total, places)), exponent)


def finish(total: Value, channel: Channel) -> Value:
    return choose(
        channel.is_float, lambda: _rounded(total, channel), lambda: _scaled(total, channel)
    )


def _rounded(total: Value, channel: Channel) -> Value:
    """To the channel's own precision, with ties away from zero."""

    def to_half() -> Value:
        exponent = resize(fabs(total) >> F64.fraction, 32) - (F64.bias - F32.bias)
        places = F16.fraction + F32.bias - smax(exponent, 1 + F32.bias - F16.bias)
        size = _quantise(fadd(fabs(total), _power(-places - 1)), places)
        result = emit("fconvert", 32, size | total & F64.sign)
        return select(is_nan(result), F32.nan >> 13 << 13, result)

    def to_single() -> Value:
        half = 1 << F64.fraction - F32.fraction - 1
        result = emit("fconvert", 32, select(is_nan(total), total, total + half & -2 * half))
        return narrow(select(eq(result & F32.infinity, 0), result & F32.sign, result), F32)

    return choose(channel.is_half, to_half, to_single)


def _scaled(total: Value, channel: Channel) -> Value:
    """Normalised integers are filtered to 16 bits."""
    fixed = _whole(fmul(total, real(ONE, 64)))
    stretched = fixed + ashr(ashr(fixed, 4) + ashr(fixed, 12) + 4, 3)
    from_byte = select(channel.is_signed, stretched, ashr(fixed * 257 + ONE // 2, FRACTION_BITS))
    wide = select(eq(channel.bits, 8), from_byte, ashr(fixed + ONE // 2, FRACTION_BITS))
    return _ratio(wide, select(channel.is_signed, constant(0x7FFF, 32), 0xFFFF))


def _face(direction: Sequence[Value]) -> tuple[Value, Callable[..., list[Value]]]:
    """The face that a direction meets, and what gives a vector's across, down and outward."""
    x, y, z = direction
    on_z = ~fcmp("olt", fabs(z), fmax(fabs(x), fabs(y)))
    on_y = ~on_z & ~fcmp("olt", fabs(y), fabs(x))
    is_back = resize(fcmp("olt", select(on_z, z, select(on_y, y, x)), real(0, 32)), 32)
    flip = is_back << 31

    def turn(x: Value, y: Value, z: Value) -> list[Value]:
        across = select(on_z, x ^ flip, select(on_y, x, z ^ flip ^ F32.sign))
        outward = select(on_z, z, select(on_y, y, x)) ^ flip
        return [across, select(on_y, z ^ flip, y ^ F32.sign), outward]

    return select(on_z, 4, resize(on_y, 32) * 2) + is_back, turn


def project(x: Value, y: Value, z: Value) -> list[Value]:
    """A cube's face, and the normalised coordinates on it. Infinity meets the middle of one."""
    scale, direction = reciprocal(fmax(fmax(fabs(x), fabs(y)), fabs(z))), (x, y, z)
    is_infinite = reduce(operator.or_, [eq(fabs(part), F32.infinity) for part in direction])
    parts = [select(is_infinite | is_nan(part), 0, part) for part in direction]
    face, turn = _face(parts)
    places = []
    for minor in turn(*parts)[:2]:
        ratio = fmul(minor, scale)
        place = fma(_double(select(is_nan(ratio), 0, ratio)), real(0.5, 64), real(0.5, 64))
        places.append(emit("fconvert", 32, _quantise(place, constant(F32.fraction, 32))))
    return [select(eq(fabs(direction[2]), F32.infinity), 2, face), *places]


def project_slope(*vectors: Value) -> list[Value]:
    """How far the coordinates on a face move when a direction, given first, changes by the rest."""
    _, turn = _face(vectors[:3])
    (*minors, major), (*steps, outward) = turn(*vectors[:3]), turn(*vectors[3:])
    return [
        fdiv(fsub(step, fmul(fdiv(minor, major), outward)), fadd(major, major))
        for minor, step in zip(minors, steps, strict=True)
    ]


def fixed_level(level: Value) -> Value:
    """With 8 bits of fraction, and held to a range that every mipmap fits in."""
    held = fmin(fmax(select(is_nan(level), 0, level), real(-64, 32)), real(64, 32))
    return _whole(fmul(held, real(ONE, 32)))


def level_of_slopes(*slopes: Value) -> Value:
    """From the steps in texels along the screen's two axes. The card estimates each length."""
    first, second = slopes[: len(slopes) // 2], slopes[len(slopes) // 2 :]

    def length(step: Sequence[Value]) -> Value:
        a, b, c = (*map(fabs, step), real(0, 32), real(0, 32))[:3]
        most, least = fmax(fmax(a, b), c), fmin(fmin(a, b), c)
        middle = fmax(fmin(a, b), fmin(fmax(a, b), c))
        return fma(least, real(1 / 4, 32), fma(middle, real(11 / 32, 32), most))

    diagonal = fmax(*(length(list(map(way, first, second))) for way in (fadd, fsub)))
    longest = fmax(fmax(length(first), length(second)), fmul(diagonal, real(11 / 16, 32)))
    fraction = fsub(longest & (F32.least_normal - 1) | F32.one, real(1, 32))
    logarithm = real(0, 32)
    for coefficient in (-0.0821, 0.3212, -0.6778, 1.4387):
        logarithm = fmul(fadd(logarithm, real(coefficient, 32)), fraction)
    return ((longest >> F32.fraction) - F32.bias) * ONE + fixed_level(logarithm)

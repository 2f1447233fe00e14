"""A warp's product of one or two tiles, each 8 columns wide. `mma`, `wmma` and `wgmma` use it.

Lane `4 * g + t` holds parts of rows `g` and `g + 8` of A and of the sums, and of column `g` of B.
Along the depth, the four lanes of a group take a register each in turn. Of the sums, a lane has
columns `2 * t` and `2 * t + 1`.

A routine unpacks A and B into planes, of one element a lane. Then it sums by the cheapest of
several loops that gives the card's bits for these numbers, in slices that fit the CPU's registers.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from lanewise.ptx.types import BITS
from lanewise.ssa.build import (
    FALSE,
    TRUE,
    ballot,
    emit,
    fadd,
    fma,
    fmul,
    ne,
    popcount,
    real,
    select,
    shuffle,
    smax,
    smin,
    special,
)
from lanewise.ssa.builder import Cell, either, when
from lanewise.ssa.ir import Value, constant
from lanewise.ssa.meanings import dots
from lanewise.ssa.meanings.dots import EXPONENT_BITS, Arithmetic
from lanewise.ssa.meanings.floating import calculate
from lanewise.ssa.meanings.formats import F32, F64, FORMATS, narrow, power_of_two, widen
from lanewise.ssa.meanings.repetition import counting
from lanewise.ssa.meanings.rounding import is_finite, is_nan
from lanewise.ssa.meanings.survey import Survey
from lanewise.ssa.meanings.vectors import elements, registers
from lanewise.ssa.routines import LANES, Group, Pace, Registers, call, of_quad, results

_CHAINS = 8  # of multiply-adds that keep a CPU busy


class Tile(NamedTuple):
    arithmetic: Arithmetic
    rows: int
    columns: int
    depth: int
    selector: int | None = None  # of a sparse product: which lanes' metadata counts
    rounds_twice: bool = False  # once for each half of the depth

    @property
    def packing(self) -> int:
        """How many planes a register of A or B gives."""
        return 1 if self.arithmetic.a == "b1" else max(32 // BITS[self.arithmetic.a], 1)

    @property
    def planes(self) -> int:
        """Of 8 columns of B. Those of 8 rows of A are half as many if it is sparse."""
        return self.depth // (128 if self.arithmetic.a == "b1" else 4)

    @property
    def stored(self) -> int:
        return self.planes if self.selector is None else self.planes // 2

    @property
    def passes(self) -> int:
        return 2 if self.rounds_twice or self.arithmetic.is_emulated else 1

    def plane(self, turn: Value, of_pass: Value) -> Value:
        if self.arithmetic.is_emulated:  # each pass takes two bytes of every register
            return (turn >> 1) * 4 + of_pass * 2 + (turn & 1)
        return turn + of_pass * (self.stored // 2) if self.rounds_twice else turn

    @property
    def sums(self) -> list[tuple[int, int, int]]:
        """For each of a lane's: the tile, the half of the rows, and the column of the pair."""
        return list(product(range(self.columns // 8), range(self.rows // 8), range(2)))

    @property
    def results(self) -> Group:
        bits = BITS[self.arithmetic.d]
        return Group(max(bits, 32), len(self.sums) * bits // max(bits, 32))

    @property
    def pace(self) -> Pace:
        return Pace(max(_CHAINS * 32 // self.results.bits // len(self.sums), 1))


def multiply(tile: Tile, *operands: Sequence[Value]) -> list[Value]:
    """Takes the registers of A, B and C and any metadata, and gives those of D."""
    return call(_product, tile, *map(list, operands), gives=tile.results)


class _Planes(NamedTuple):
    tile: Tile
    of_pass: Value
    rows: Registers
    columns: Registers  # lane `4 * (4 * odd + t) + n` has what lane `t` held of column `2n + odd`
    places: Registers | None  # for each element of sparse rows, how far into `columns` it meets


def _product(
    tile: Tile, a: Registers, b: Registers, c: Registers, metadata: Registers | None = None
) -> None:
    arithmetic, lane = tile.arithmetic, special("laneid")
    d, places = results(tile.results), metadata and _places(tile, metadata[0])
    turned = Registers(b.group)
    for index, word in enumerate(b):
        turned[index] = shuffle(word, (lane & 3) * 8 + (lane >> 2))

    def unpacked(split: Callable[[Value, str], list[Value]], bits: int) -> list[Registers]:
        sides = (a, arithmetic.a, tile.rows // 8), (turned, arithmetic.b, 1)
        return [_unpack(tile, *side, split, bits) for side in sides]

    rows, columns = unpacked(dots.factors, a.group.bits)
    if arithmetic.d in ("s32", "f64"):
        body = _sum_integers if arithmetic.d == "s32" else _sum_doubles
        call(body, _Planes(tile, constant(0, 32), rows, columns, places), c, d, pace=tile.pace)
        return
    survey, addends = Survey(arithmetic, a, b, 4 * tile.stored // tile.passes), c
    if tile.passes > 1:
        addends = d
        d.assign([constant(0, 32) if arithmetic.is_emulated else word for word in c])
    with counting(tile.passes) as of_pass:
        planes = _Planes(tile, of_pass, rows, columns, places)
        is_summed = Cell(FALSE)
        with when(survey.has_exact_sums()), when(survey.cuts_nothing(addends)):
            call(_sum_exactly, planes, addends, d, pace=tile.pace)
            is_summed.value = TRUE
        with when(~is_summed.value):
            split = partial(dots.exponents, as_f16=arithmetic.is_emulated)
            of_rows, of_columns = unpacked(split, EXPONENT_BITS)
            tops = _greatest_exponents(planes._replace(rows=of_rows, columns=of_columns))
            for is_tame in either(survey.is_tame(addends)):
                call(_sum_tame if is_tame else _sum_wild, planes, addends, d, tops, pace=tile.pace)
    if arithmetic.is_emulated:
        format = FORMATS[arithmetic.d]
        pairs = zip(*(elements(list(item), arithmetic.d) for item in (d, c)), strict=True)
        d.assign(registers([narrow(calculate("add", format, list(x)), format) for x in pairs]))


def _unpack(
    tile: Tile,
    words: Registers,
    type_name: str,
    halves: int,
    split: Callable[[Value, str], list[Value]],
    bits: int,
) -> Registers:
    """The registers of A alternate between halves of the rows. Their planes do not."""
    if tile.packing == halves == 1 and BITS[type_name] == 64:
        return words
    planes = Registers(Group(bits, words.group.length * tile.packing))
    for index, word in enumerate(words):
        first = index % halves * tile.stored + index // halves * tile.packing
        for number, element in enumerate(split(word, type_name), first):
            planes[number] = element
    return planes


def _fold(
    planes: _Planes, starts: list[Value], step: Callable[[Value, Value, Value, int], Value]
) -> list[Value]:
    """Takes each sum along the depth. `step` gets it, two factors, and the sum's number."""
    tile, lane = planes.tile, special("laneid")
    cells = [Cell(start) for start in starts]
    with counting(tile.stored // tile.passes) as turn:
        plane = tile.plane(turn, planes.of_pass)
        numbers = [plane + half * tile.stored for half in range(tile.rows // 8)]
        rows = [planes.rows[number] for number in numbers]
        places = [planes.places[number] for number in numbers] if planes.places else []
        for member in range(4):
            met: dict[tuple[int, Value], Value] = {}
            for index, (left, half, odd) in enumerate(tile.sums):
                place = of_quad(places[half], member) if places else plane * LANES + 4 * member
                if (key := (2 * left + odd, place)) not in met:
                    at = place + 16 * odd + (lane & 3)
                    met[key] = planes.columns.of_lane(left * tile.planes, at)
                row = of_quad(rows[half], member)
                cells[index].value = step(cells[index].value, row, met[key], index)
    return [cell.value for cell in cells]


def _places(tile: Tile, metadata: Value) -> Registers:
    """Two bits of metadata place each unit among four: a byte of a row, or 16 bits if wide."""
    bits, lane, packing = BITS[tile.arithmetic.a], special("laneid"), tile.packing
    unit = 16 if bits >= 16 else 8
    lanes = tile.depth * bits // unit // 16  # that hold the metadata of two rows
    first, places = (lane & ~3) + (tile.selector or 0) * lanes, []
    for half, plane in product(range(2), range(tile.stored)):
        start = (plane // packing * 4 + (lane & 3)) * 32 + plane % packing * bits
        number = start >> unit.bit_length() - 1
        if unit == 16:
            choice = shuffle(metadata, first + (number >> 3)) >> 16 * half + (number & 7) * 2
        else:
            choice = shuffle(metadata, first + (number >> 4) * 2 + half) >> (number & 15) * 2
        met = ((number >> 1) * 4 + (choice & 3)) * unit + (start & unit - 1)  # a bit of the column
        element = (met & 31) >> bits.bit_length() - 1
        places.append(((met >> 7) * packing + element) * LANES + (met >> 5 & 3) * 4)
    return Registers.holding(places)


def _greatest_exponents(planes: _Planes) -> Registers:
    starts = [constant(dots.LEAST_EXPONENT, EXPONENT_BITS)] * len(planes.tile.sums)
    return Registers.holding(_fold(planes, starts, lambda top, a, b, _: smax(top, a + b)))


def _plain_sums(planes: _Planes) -> list[Value]:
    zeros = [real(0, 32)] * len(planes.tile.sums)
    return _fold(planes, zeros, lambda total, a, b, _: fma(a, b, total))


def _sum_exactly(planes: _Planes, c: Registers, d: Registers) -> None:
    arithmetic = planes.tile.arithmetic
    pairs = zip(_plain_sums(planes), elements(list(c), arithmetic.c), strict=True)
    d.assign(registers([dots.add_exact(arithmetic, *pair) for pair in pairs]))


def _cut_sums(
    planes: _Planes,
    c: Registers,
    tops: Registers,
    scale_for: Callable[[Value], Value],
    times: Callable[[Value, Value], Value],
) -> list[Value]:
    arithmetic = planes.tile.arithmetic
    pairs = zip(tops, elements(list(c), arithmetic.c), strict=True)
    shifts = Registers.holding([dots.shift_for(arithmetic, *pair) for pair in pairs])
    scales = Registers.holding(list(map(scale_for, shifts)))

    def step(total: Value, a: Value, b: Value, index: int) -> Value:
        return total + dots.fixed(fmul(times(a, b), scales[index]))

    totals = _fold(planes, [constant(0, 32)] * tops.group.length, step)
    sums = zip(totals, elements(list(c), arithmetic.c), shifts, strict=True)
    return [dots.add_fixed(arithmetic, *parts) for parts in sums]


def _sum_tame(planes: _Planes, c: Registers, d: Registers, tops: Registers) -> None:
    def scale_for(shift: Value) -> Value:
        return power_of_two(smin(shift, F32.bias))  # beyond that, every product is zero

    d.assign(registers(_cut_sums(planes, c, tops, scale_for, fmul)))


def _sum_wild(planes: _Planes, c: Registers, d: Registers, tops: Registers) -> None:
    """For any numbers at all. No product overflows an f64, nor does their sum."""

    def times(a: Value, b: Value) -> Value:
        return fmul(emit("fconvert", 64, a), emit("fconvert", 64, b))

    arithmetic = planes.tile.arithmetic
    addends = (widen(x, FORMATS[arithmetic.c]) for x in elements(list(c), arithmetic.c))
    starts = [emit("fconvert", 64, addend) for addend in addends]
    roughs = _fold(planes, starts, lambda total, a, b, _: fadd(total, times(a, b)))
    sums = _cut_sums(planes, c, tops, partial(power_of_two, format=F64), times)
    others = [narrow(emit("fconvert", 32, rough), FORMATS[arithmetic.d]) for rough in roughs]
    d.assign(registers(list(map(select, map(is_finite, roughs), sums, others))))


def _sum_integers(planes: _Planes, c: Registers, d: Registers) -> None:
    arithmetic = planes.tile.arithmetic

    def count(total: Value, a: Value, b: Value, _: int) -> Value:
        return total + popcount(a ^ b if arithmetic.mode == "xor" else a & b)

    if arithmetic.a == "b1":
        totals = _fold(planes, [constant(0, 32)] * c.group.length, count)
    else:
        totals = list(map(dots.fixed, _plain_sums(planes)))
    d.assign([dots.add_integers(arithmetic, *pair) for pair in zip(totals, c, strict=True)])


def _sum_doubles(planes: _Planes, c: Registers, d: Registers) -> None:
    arithmetic, needs_care = planes.tile.arithmetic, TRUE
    if arithmetic.mode in ("", "rn"):
        d.assign(sums := _fold(planes, list(c), lambda total, a, b, _: fma(a, b, total)))
        needs_care = ne(ballot(reduce(operator.or_, map(is_nan, sums))), 0)
    with when(needs_care):
        d.assign(_fold(planes, list(c), lambda *step: dots.chain_double(arithmetic, *step[:3])))

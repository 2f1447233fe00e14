"""Builds code that bounds a kernel's integers over all threads of a run of blocks, before it runs.

Sums and products wrap like the values they describe, so a range only has to fit its type where
something reads the value as a number. Those demands travel with the range.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lanewise.cpu.bind import state
from lanewise.ssa.build import (
    FALSE,
    TRUE,
    emit,
    eq,
    resize,
    select,
    sle,
    slt,
    smax,
    smin,
    udiv,
    ult,
    urem,
)
from lanewise.ssa.ir import Block, Function, Value, constant, signed
from lanewise.ssa.loops import Forest, Loop
from lanewise.ssa.operations import OPERATIONS, are_disjoint

_ZERO = constant(0, 64)
_WIDEST = 1 << 56  # so that sums of widths cannot overflow
_WIDEST_FACTOR = 1 << 31
_FEW_THREADS = 1 << 12
_SMALL = 1 << 16  # a static ceiling up to this is a useful range by itself


class Range(NamedTuple):
    """If `holds`, the value is `low` plus a multiple of 2**grain that is at most `width`."""

    low: Value
    width: Value = _ZERO  # 64 bits
    grain: int = 64
    holds: Value = TRUE
    # Whether it follows the block's place in the grid, tightly enough to be compared with a bound.
    is_position: bool = False

    @property
    def is_point(self) -> bool:
        return self.width is _ZERO


class Extent(NamedTuple):
    """A range read as numbers, in 64 bits."""

    least: Value
    most: Value
    holds: Value


def extent(of: Range, is_signed: bool) -> Extent:
    bits = of.low.bits
    least = resize(of.low, 64, is_signed)
    most = least + of.width
    if of.is_point and (bits < 64 or is_signed):
        return Extent(least, most, of.holds)
    if bits < 64:
        fits = sle(most, (1 << bits - is_signed) - 1)
    else:
        fits = sle(least, most) if is_signed else sle(least, most) & ~slt(least, 0)
    return Extent(least, most, of.holds & fits)


def _capped(width: Value, cap: int) -> tuple[Value, Value]:
    return (width, TRUE) if width.ceiling < cap else (width & cap - 1, ult(width, cap))


def add(a: Range, b: Range) -> Range:
    width, fits = _capped(a.width + b.width, _WIDEST)
    # Two positions may cancel, which ranges cannot see.
    is_position = a.is_position != b.is_position
    return Range(a.low + b.low, width, min(a.grain, b.grain), a.holds & b.holds & fits, is_position)


def negate(a: Range) -> Range:
    return a._replace(low=-(a.low + resize(a.width, a.low.bits)))


def _scale(a: Range, by: Range) -> Range:
    factor = resize(by.low, 64, signed=True)
    is_negative = slt(factor, 0)
    size, size_fits = _capped(select(is_negative, -factor, factor), _WIDEST_FACTOR)
    width, width_fits = _capped(a.width, _WIDEST_FACTOR)
    width, fits = _capped(width * size, _WIDEST)
    low = a.low * by.low - resize(select(is_negative, width, 0), a.low.bits)
    holds = a.holds & by.holds & size_fits & width_fits & fits
    return Range(low, width, a.grain + by.low.low_zeros, holds, a.is_position)


def _between(least: Value, most: Value, holds: Value, bits: int, is_position: bool) -> Range:
    width, fits = _capped(most - least, _WIDEST)
    return Range(resize(least, bits), width, 0, holds & fits, is_position)


class Ranges:
    """Use it inside the `Builder` of the code that is to hold the bounds."""

    def __init__(self, function: Function) -> None:
        """The function's loops must be in normal form."""
        self.forest = Forest(function)
        self._ranges: dict[Value, Range | None] = {}
        self._trips: dict[Loop, Range | None] = {}
        self._reached: dict[Block, Value] = {function.blocks[0]: TRUE}

    def __getitem__(self, value: Value) -> Range | None:
        if value not in self._ranges:
            self._ranges[value] = None  # a cycle that is no plain counter has no range
            found = self._derive(value) if 0 < value.bits <= 64 else None
            if found is None and value.ceiling < _SMALL and value.bits > 1:
                found = Range(constant(0, value.bits), constant(value.ceiling, 64), value.low_zeros)
            self._ranges[value] = found
        return self._ranges[value]

    def reached(self, block: Block) -> Value:
        """False only if no thread gets there."""
        if block not in self._reached:
            loop, reached = self.forest.headed_by.get(block), FALSE
            for source in block.predecessors:
                if not loop or source not in loop.members:
                    reached |= self._taken(source, block)
            self._reached[block] = reached
        return self._reached[block]

    def _taken(self, source: Block, target: Block) -> Value:
        condition = None if source.condition is None else self[source.condition]
        if condition is None or not condition.is_point or condition.holds is not TRUE:
            return self.reached(source)
        return self.reached(source) & (
            condition.low if target is source.successors[0] else ~condition.low
        )

    def _derive(self, value: Value) -> Range | None:
        if value.op in ("lane", "gang"):
            return Range(constant(0, 32), constant(value.ceiling, 64), 0)
        if value.op == "state" and value.attr == "block_x":
            return Range(
                value, resize(state("run_length", ceiling=2**31 - 1) - 1, 64), 0, TRUE, True
            )
        if value.block is None:
            return Range(value, is_position=value.op == "state" and value.attr.startswith("block_"))
        if value.op == "phi":
            loop = self.forest.headed_by.get(value.block)
            return self._counter(value, loop) if loop else self._union(value)
        if not OPERATIONS[value.op].pure or value.op == "part":
            return None
        args = [found for arg in value.args if (found := self[arg])]
        if len(args) < len(value.args):
            return None
        if all(arg.is_point for arg in args):
            holds = TRUE
            for arg in args:
                holds &= arg.holds
            low = emit(value.op, value.bits, *(arg.low for arg in args), attr=value.attr)
            positions = sum(arg.is_position for arg in args) == 1 and value.ceiling >= _SMALL
            return Range(low, holds=holds, is_position=positions)
        rule = _RULES.get(
            "add" if value.op in ("or", "xor") and are_disjoint(*value.args) else value.op
        )
        return rule(value, *args) if rule and value.bits > 1 else None

    def _union(self, phi: Value) -> Range | None:
        assert phi.block is not None
        least, most, holds = constant(2**62, 64), constant(-(2**62), 64), TRUE
        ranges = [found for arg in phi.args if (found := self[arg])]
        if len(ranges) < len(phi.args):
            return None
        for source, incoming in zip(phi.block.predecessors, ranges, strict=True):
            taken, numbers = self._taken(source, phi.block), extent(incoming, True)
            least = select(taken, smin(least, numbers.least), least)
            most = select(taken, smax(most, numbers.most), most)
            holds &= numbers.holds | ~taken
        grain = min(min(item.grain, item.low.low_zeros) for item in ranges)
        is_position = all(item.is_position for item in ranges)
        return _between(least, most, holds, phi.bits, is_position)._replace(grain=grain)

    def _recurrence(self, phi: Value, loop: Loop) -> tuple[Range, Range] | None:
        """The first value and the step of a counter."""
        if (amounts := loop.steps(phi)) is None:
            return None
        back = loop.header.predecessors.index(loop.latches[0])
        first, step = self[phi.args[1 - back]], Range(constant(0, phi.bits))
        for found in map(self.__getitem__, amounts):
            if not found or not found.is_point:
                return None
            step = add(step, found)
        return (first, step) if first else None

    def _counter(self, phi: Value, loop: Loop) -> Range | None:
        recurrence = self._recurrence(phi, loop)
        if loop not in self._trips:
            self._trips[loop] = None
            self._trips[loop] = self._count(loop, loop.latches[0]) or self._count(loop, loop.header)
        trips = self._trips[loop]
        if not recurrence or not trips:
            return None
        first, step = recurrence
        return add(first, _scale(trips._replace(low=constant(0, phi.bits)), step))

    def sure_trips(self, loop: Loop) -> Range | None:
        """Its width is how often every thread takes the back edge, if only the latch can leave."""
        return self._count(loop, loop.latches[0], is_sure=True)

    def _count(self, loop: Loop, block: Block, is_sure: bool = False) -> Range | None:
        """How often the back edge can be taken, going by this block's test."""
        test = block.condition
        if (
            test is None
            or test.op not in ("eq", "ult", "slt")
            or loop.members.issuperset(block.successors)
        ):
            return None
        stays_if_true = block.successors[0] in loop.members
        is_left = test.args[0].block in loop.members
        counter, bound = test.args if is_left else test.args[::-1]
        offset, limit = (
            Range(constant(0, bound.bits)),
            None if bound.block in loop.members else self[bound],
        )
        while counter.op == "add" and counter.block in loop.members:
            counter, amount = (
                counter.args if counter.args[0].block in loop.members else counter.args[::-1]
            )
            found = None if amount.block in loop.members else self[amount]
            if not found:
                return None
            offset = add(offset, found)
        recurrence = self._recurrence(counter, loop)
        if not recurrence or not limit:
            return None
        first, step = add(recurrence[0], offset), recurrence[1]
        if test.op == "eq":
            return None if stays_if_true else _trips_to_reach(first, step, limit)
        rises, is_signed = is_left == stays_if_true, test.op == "slt"
        if is_sure:
            first, limit = _end(first, rises, is_signed), _end(limit, not rises, is_signed)
        return _trips_to_pass(first, step, limit, rises, stays_if_true, is_signed)


def _end(of: Range, is_upper: bool, is_signed: bool) -> Range:
    numbers = extent(of, is_signed)
    return Range(
        resize(numbers.most if is_upper else numbers.least, of.low.bits), holds=numbers.holds
    )


def _trips_to_reach(first: Range, step: Range, limit: Range) -> Range | None:
    if not step.low.known:
        return None
    distance, stride = add(limit, negate(first)), signed(step.low.known, step.low.bits)
    if not distance.is_point:
        return None  # threads that would start at the limit never enter, but ranges cannot tell
    numbers = extent(distance if stride > 0 else negate(distance), False)
    holds = numbers.holds & step.holds & eq(urem(numbers.most, abs(stride)), 0)
    return Range(_ZERO, udiv(numbers.most, abs(stride)), 0, holds)


def _trips_to_pass(
    first: Range, step: Range, limit: Range, rises: bool, is_strict: bool, is_signed: bool
) -> Range:
    start, end = extent(first, is_signed), extent(limit, is_signed)
    stride = resize(step.low, 64, signed=True)
    # The step that passes the limit must not wrap.
    beyond = add(limit, Range(step.low))
    after = extent(beyond, is_signed)
    if rises:
        low, high, forward = start.least, end.most, slt(end.most, after.most)
    else:
        stride, low, high, forward = -stride, end.least, start.most, slt(after.least, end.least)
    # Compared first, since the difference of two signed numbers needs all 64 bits.
    distance = select(slt(high, low), 0, high - low + (0 if is_strict else 1))
    distance, fits = _capped(distance, _WIDEST)
    holds = start.holds & end.holds & after.holds & step.holds & forward & slt(0, stride) & fits
    return Range(_ZERO, udiv(distance + stride - 1, stride), 0, holds)


def _product(_: Value, a: Range, b: Range) -> Range | None:
    if a.is_point or b.is_point:
        a, b = (b, a) if a.is_point else (a, b)
        is_position = a.is_position != b.is_position and not _is_scrambling(b.low)
        return _scale(a, b)._replace(is_position=is_position)
    return None


def _is_scrambling(factor: Value) -> bool:
    """The factor of a hash, whose products wrap within a few blocks."""
    return abs(signed(factor.known or 0, factor.bits)) * _FEW_THREADS > 1 << factor.bits


def _shifted_left(value: Value, a: Range, count: Range) -> Range | None:
    return _scale(a, count._replace(low=1 << count.low)) if count.is_point else None


def _extended(value: Value, a: Range) -> Range:
    numbers = extent(a, value.op == "sext")
    return a._replace(low=resize(numbers.least, value.bits), holds=numbers.holds)


def _rising(value: Value, a: Range, b: Range) -> Range | None:
    """For operations that never fall as an argument rises. A divisor must be fixed and positive."""
    is_signed, divides = (
        value.op in ("smin", "smax", "sdiv", "ashr"),
        value.op[1:] not in ("min", "max"),
    )
    if divides and not b.is_point:
        return None
    x, y = extent(a, is_signed), extent(b, is_signed)
    holds = x.holds & y.holds
    if divides:
        holds &= ult(y.least, value.bits) if value.op.endswith("shr") else slt(0, y.least)
    least, most = emit(value.op, 64, x.least, y.least), emit(value.op, 64, x.most, y.most)
    return _between(least, most, holds, value.bits, a.is_position or b.is_position)


def _chosen(_: Value, condition: Range, a: Range, b: Range) -> Range | None:
    if not condition.is_point:
        return None
    pairs = (a.low, b.low), (a.width, b.width), (a.holds, b.holds)
    low, width, holds = (select(condition.low, *pair) for pair in pairs)
    is_position = a.is_position or b.is_position
    return Range(low, width, min(a.grain, b.grain), holds & condition.holds, is_position)


def _remainder(value: Value, a: Range, b: Range) -> Range | None:
    if not b.is_point:
        return None
    x, y = (extent(item, value.op == "srem") for item in (a, b))
    holds = x.holds & y.holds & ~slt(x.least, 0) & slt(0, y.least)
    return _between(_ZERO, smin(x.most, y.least - 1), holds, value.bits, False)


_RULES: dict[str, Callable[..., Range | None]] = {
    "add": lambda _, a, b: add(a, b),
    "sub": lambda _, a, b: add(a, negate(b)),
    "mul": _product,
    "shl": _shifted_left,
    "urem": _remainder,
    "srem": _remainder,
    "select": _chosen,
    "zext": _extended,
    "sext": _extended,
    "trunc": lambda value, a: a._replace(low=resize(a.low, value.bits)),
    **dict.fromkeys(("smin", "smax", "umin", "umax", "udiv", "sdiv", "lshr", "ashr"), _rising),
}

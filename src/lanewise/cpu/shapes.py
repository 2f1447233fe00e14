"""What is known of a value across the lanes of a gang, and how operations change that."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from lanewise.ssa.ir import Value, signed, trailing_zeros
from lanewise.ssa.operations import are_disjoint, is_non_negative


class Level(IntEnum):
    """The largest group of threads that agree."""

    BLOCK = 0
    GANG = 1
    ROW = 2
    LANE = 3


class Wrap(NamedTuple):
    """A 64-bit value holds `scale` times the extension of `inner`, which may wrap between lanes."""

    inner: Value
    is_signed: bool
    scale: int


class Shape(NamedTuple):
    """Unless `level` is LANE, the value is a base, shared at that level, plus an offset.

    `offsets` has one number for each lane of a row, or is empty if all are 0. The base has `align`
    low zero bits. With a `wrap` all this holds only as long as its inner value does not wrap:
    accesses to memory test that, and everything else treats the value as varying.
    """

    level: Level
    offsets: tuple[int, ...] = ()
    align: int = 0
    wrap: Wrap | None = None

    @property
    def spread(self) -> Level:
        """The level at which the values themselves agree."""
        return Level.LANE if self.offsets or self.wrap else self.level

    @property
    def pitch(self) -> int:
        """How far apart the first two lanes are, going by the offsets."""
        return abs(self.offsets[1] - self.offsets[0]) if self.offsets else 0

    @property
    def equal_run(self) -> int:
        """The largest power of two such that each run of so many lanes has one offset."""
        changes = (at for at, pair in enumerate(pairwise(self.offsets), 1) if pair[0] != pair[1])
        return gcd(len(self.offsets), *changes)

    def __str__(self) -> str:
        steps = f" + {self.offsets[0]}, {self.offsets[1]}..." if self.offsets else ""
        return self.level.name.lower() + steps + (" unless it wraps" if self.wrap else "")


VARYING = Shape(Level.LANE)
_WRAP_PRESERVING = ("add", "sub", "mul", "shl")


def merge(a: Shape | None, b: Shape, level: Level = Level.BLOCK) -> Shape:
    """The shape of a choice between two values, made at `level`."""
    a = a or b
    level = max(a.level, b.level, level)
    if level is Level.LANE or a.offsets != b.offsets or a.wrap or b.wrap:
        return VARYING
    return Shape(level, a.offsets, min(a.align, b.align))


def transfer(value: Value, shapes: list[Shape]) -> Shape:
    """The shape of a pure operation's result."""
    level = max(shape.level for shape in shapes)
    if level is Level.LANE:
        return VARYING
    if value.op not in _WRAP_PRESERVING and any(shape.wrap for shape in shapes):
        return VARYING
    rule = _RULES.get(value.op)
    if rule and (shape := rule(value, level, *shapes)):
        return shape
    if any(shape.offsets or shape.wrap for shape in shapes):
        return VARYING
    return Shape(level, (), value.low_zeros)


def _tidy(offsets: list[int], bits: int) -> tuple[int, ...]:
    mask = (1 << bits) - 1
    wrapped = tuple(signed(offset & mask, bits) for offset in offsets)
    return wrapped if any(wrapped) else ()


def _scaled(wrap: Wrap | None, factor: int) -> Wrap | None:
    return wrap and wrap._replace(scale=signed(wrap.scale * factor % 2**64, 64))


def _sum(value: Value, level: Level, a: Shape, b: Shape) -> Shape | None:
    if a.wrap and b.wrap:
        return None
    sign = -1 if value.op == "sub" else 1
    if not b.offsets:
        offsets = a.offsets
    else:
        pairs = zip(a.offsets or [0] * len(b.offsets), b.offsets, strict=True)
        offsets = _tidy([x + sign * y for x, y in pairs], value.bits)
    return Shape(level, offsets, min(a.align, b.align), a.wrap or _scaled(b.wrap, sign))


def _product(value: Value, level: Level, a: Shape, b: Shape) -> Shape | None:
    factor = value.args[1].known
    if factor is None:
        if a.spread is Level.LANE or b.spread is Level.LANE:
            return None
        return Shape(level, (), min(a.align + b.align * (value.op == "mul"), value.bits))
    if value.op == "shl":
        factor = 1 << factor % value.bits
    align = min(a.align + trailing_zeros(factor, value.bits), value.bits)
    offsets = _tidy([offset * factor for offset in a.offsets], value.bits)
    return Shape(level, offsets, align, _scaled(a.wrap, factor))


def offset_bits(shape: Shape) -> int | None:
    """How many low bits hold the offsets, if the base has none of those."""
    if shape.offsets and (min(shape.offsets) < 0 or max(shape.offsets) >> shape.align):
        return None
    return max(shape.offsets, default=0).bit_length()


def stays_in_order(value: Value, shape: Shape) -> bool:
    """Whether there are offsets, and adding them wraps neither with a sign nor without."""
    if not shape.offsets:
        return False
    return offset_bits(shape) is not None or (is_non_negative(value) and 0 in shape.offsets)


def _bitwise(value: Value, level: Level, a: Shape, b: Shape) -> Shape | None:
    if value.op != "and" and are_disjoint(*value.args):
        return _sum(value, level, a, b)
    if not a.offsets and not b.offsets:
        return Shape(level, (), (max if value.op == "and" else min)(a.align, b.align))
    if value.op == "xor" and value.args[1].known == (1 << value.bits) - 1:
        # The base is complemented like any uniform value: ~(x + k) == ~x - k.
        return Shape(level, _tidy([-offset for offset in a.offsets], value.bits), 0)
    low, number = offset_bits(a), value.args[1].known
    if low is None or number is None:
        return None
    if value.op == "and":
        offsets = _tidy([offset & number for offset in a.offsets], value.bits)
        if not number >> a.align:  # nothing of the base is left
            return Shape(Level.BLOCK, offsets, value.bits)
        return Shape(level, offsets, max(a.align, b.align))
    # The base takes the whole constant, so the offsets give its low bits back.
    below = number & (1 << a.align) - 1
    changed = [(offset | below if value.op == "or" else offset ^ below) for offset in a.offsets]
    return Shape(level, _tidy([x - below for x in changed], value.bits), min(a.align, b.align))


def _shifted_right(value: Value, level: Level, a: Shape, _: Shape) -> Shape | None:
    count = value.args[1].known
    if count is None or offset_bits(a) is None:
        return None
    count %= value.bits
    offsets = _tidy([offset >> count for offset in a.offsets], value.bits)
    return Shape(level, offsets, max(a.align - count, 0))


def _divided(value: Value, level: Level, a: Shape, b: Shape) -> Shape | None:
    low = offset_bits(a)
    if not value.args[1].known or low is None or low > b.align:
        return None
    return Shape(level) if value.op == "udiv" else Shape(level, a.offsets, min(a.align, b.align))


def _extended(value: Value, level: Level, a: Shape) -> Shape | None:
    inner = value.args[0]
    if not a.offsets or stays_in_order(inner, a):
        return a
    if inner.bits != 32 or value.bits != 64:
        return None
    return a._replace(wrap=Wrap(inner, value.op == "sext", 1))


def _compared(_: Value, level: Level, a: Shape, b: Shape) -> Shape | None:
    """Aligned lanes all fall on one side of an aligned bound."""
    low = offset_bits(a)
    return Shape(level) if low is not None and not b.offsets and low <= b.align else None


def _selected(_: Value, level: Level, condition: Shape, a: Shape, b: Shape) -> Shape:
    return merge(a, b, condition.spread)


_RULES: dict[str, Callable[..., Shape | None]] = {
    "add": _sum,
    "sub": _sum,
    "mul": _product,
    "shl": _product,
    "and": _bitwise,
    "or": _bitwise,
    "xor": _bitwise,
    "lshr": _shifted_right,
    "ashr": _shifted_right,
    "udiv": _divided,
    "urem": _divided,
    "zext": _extended,
    "sext": _extended,
    "trunc": lambda value, level, a: Shape(
        level, _tidy(list(a.offsets), value.bits), min(a.align, value.bits)
    ),
    "ult": _compared,
    "slt": _compared,
    "select": _selected,
}

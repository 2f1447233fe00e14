"""Turns device addresses into host pointers, with the check that keeps a kernel in its memory.

A fast check covers a whole row or vector at once. It may fail where no active lane is at fault,
so what follows it is never the error, but an exact path that goes lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable
from math import gcd
from typing import NamedTuple

from lanewise.cpu import runtime
from lanewise.cpu.bind import Binding
from lanewise.cpu.indexing import Term, as_subscript, displaced, terms_of
from lanewise.cpu.shapes import Shape
from lanewise.cpu.slow_path import SlowPath
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Block, Value, signed

_ARRAYS = ("kernel_argument", "device_address")
_POINTERS = ("load", "part")
_INDEX_LIMIT = 2**31 - 1
_DEEPEST_SUM = 4


class Check(NamedTuple):
    """The fast check of one address."""

    fails: str
    pointer: str  # if it passes
    address: Callable[[], str]  # emits the `i64` for the slow path


def _anchors(block: Block) -> dict[Value, tuple[Value, int]]:
    """For accesses at constant offsets from one pointer: that pointer, and the lowest offset."""
    groups: dict[tuple[Value, int], dict[Value, int]] = {}
    for access in block.body:
        if access.op in ("load", "store") and access.attr.space == "global":
            base, offset = displaced(access.args[0])
            if offset % access.attr.size == 0:
                groups.setdefault((base, access.attr.size), {})[access] = offset
    return {
        access: (base, low)
        for (base, size), offsets in groups.items()
        for low in [min(offsets.values())]
        for access, offset in offsets.items()
        if offset - low + size <= runtime.WINDOW_SLACK
    }


class Bounds:
    def __init__(self, values: Values, binding: Binding) -> None:
        self._values, self._writer = values, values.writer
        self._least = binding.least_bytes
        self._steps = {
            access: anchor
            for flow in values.shapes.flows
            for block in flow.order
            for access, anchor in _anchors(block).items()
        }

    def use(self, value: Value, action: int, bits: int, count: int = 1) -> Use:
        use = Use(value, action, value.attr.space, bits, count, "0")
        if self.is_proven(use):
            return use
        # As a named value, so that accesses which differ in nothing else can share their code.
        site = self._values.site(value.site, f"a {use.space} {value.op}")
        return use._replace(site=self._writer.let(f"add i64 0, {site}"))

    def host(self, space: str, address: str, type_: str = "i64") -> str:
        start = self._values.field("backing_offset" if space == "global" else space, "ptr")
        return self._writer.offset(start, address, type_)

    def proven_rows(self, use: Use) -> list[str]:
        """The host pointer of each base of an address that needs no check."""
        values = self._values
        count = values.base_count(values.shapes[use.address])
        if use.space == "global" and (pointers := self._from_array(use.address, count)):
            return pointers
        bases = values.bases(use.address)
        return [self.host(use.space, values.wide(use.address.bits, base)) for base in bases]

    def _from_array(self, address: Value, count: int, depth: int = 0) -> list[str]:
        """Adds the backing's offset to the array, once, if the address is a sum with one."""
        values = self._values
        if values.is_fixed(address) and address.op != "const":
            with values.hoisting(True):
                return [self.host("global", values.scalar(address))] * count
        is_sum = address.op == "add" and depth < _DEEPEST_SUM
        for array, offset in (address.args, address.args[::-1]) if is_sum else ():
            if starts := self._from_array(array, count, depth + 1):
                return list(map(self._writer.offset, starts, values.bases(offset, count)))
        return []

    def is_proven(self, use: Use) -> bool:
        if use.value.attr.in_bounds or use.space not in runtime.SPACES:  # the engine's own
            return True
        return use.is_aligned and use.address.ceiling + use.size <= self._least(use.space)

    def holds(self, space: str, offset: int) -> bool:
        """Whether an offset is sure to lie in one of the small spaces."""
        return 0 <= offset < self._least(space)

    def _starts(self, space: str, span: int, shift: int = 0) -> str:
        """How many offsets a span can start at, in units of 2**shift."""
        if space in ("const", "param"):
            return str(max(self._least(space) - span + (1 << shift), 0) >> shift)
        limit = self._values.field("window_limit" if space == "global" else f"{space}_limit")
        if space == "global" and span <= runtime.WINDOW_SLACK:
            span = 1 << shift

        def compute() -> str:
            room = self._writer.let(f"sub i64 {limit}, {span - (1 << shift)}")
            room = self._writer.let(
                self._writer.intrinsic("smax", "i64", ("i64", room), ("i64", "0"))
            )
            return self._writer.let(f"lshr i64 {room}, {shift}")

        return self._values.once((space, span, shift), compute)

    def is_outside(self, use: Use, address: str, span: int, aligned: bool) -> str:
        """Whether `span` bytes at an `i64` address leave the space, or are misaligned."""
        writer = self._writer
        if use.space == "global":
            address = writer.pure(f"sub i64 {address}, {self._values.field('window_start')}")
        shift = 0 if aligned else use.unit.bit_length() - 1
        if shift:
            # Rotating turns stray low bits into a huge offset, so one comparison tests both.
            rotated = (("i64", address), ("i64", address), ("i64", str(shift)))
            address = writer.pure(writer.intrinsic("fshr", "i64", *rotated))
        return writer.pure(f"icmp uge i64 {address}, {self._starts(use.space, span, shift)}")

    def forgiving_idle_lanes(
        self, use: Use, failed: str, starts: list[str], span: int, mask: str
    ) -> str:
        """A second test for rows of shared memory: lanes that are off may use its slack."""
        writer = self._writer
        with writer.when(failed, rare=True) as origin:
            reach = writer.let(
                f"add i64 {self._values.field('shared_limit')}, {runtime.WINDOW_SLACK}"
            )
            last = writer.let(f"sub i64 {reach}, {min(span, runtime.WINDOW_SLACK)}")
            beyond = [writer.let(f"icmp ugt i64 {start}, {last}") for start in starts]
            is_long = "true" if span > runtime.WINDOW_SLACK else "false"
            outside = self.any_lane_outside(use, self.index(use), mask)
            still = self.any_of([is_long, outside, *beyond])
        return writer.merge("i1", origin, "false", still)

    def any_of(self, flags: list[str]) -> str:
        result, *rest = dict.fromkeys(flags)
        for flag in rest:
            result = self._writer.pure(f"or i1 {result}, {flag}")
        return result

    def may_wrap(self, shape: Shape) -> list[str]:
        """For each row, whether the 32-bit index inside an address wraps between its lanes."""
        if not shape.wrap:
            return []
        offsets = self._values.shapes[shape.wrap.inner].offsets
        kind, low, high = (
            ("s", -(2**31), 2**31 - 1) if shape.wrap.is_signed else ("u", 0, 2**32 - 1)
        )
        tests = [(f"{kind}gt", high - max(offsets))] * (max(offsets) > 0)
        tests += [(f"{kind}lt", low - min(offsets))] * (min(offsets) < 0)
        return [
            self._writer.pure(f"icmp {relation} i32 {base}, {signed(bound % 2**32, 32)}")
            for base in self._values.bases(shape.wrap.inner)
            for relation, bound in tests
        ]

    def pointer(self, use: Use, address: str, mask: str = "", lanes: range = range(1)) -> str:
        """The host pointer for one address. If these lanes are all off, it is at least readable."""
        writer, wide = self._writer, self._values.wide(use.address.bits, address)
        if self.is_proven(use):
            return self.host(use.space, wide)
        fails, fast, exact = self.check(use, wide)
        with writer.when(fails, rare=True) as origin:
            slow = SlowPath(self._values).locate(use, exact(), mask, lanes)
        return writer.merge("ptr", origin, fast, slow)

    def check(self, use: Use, address: str) -> Check:
        if self._values.width == 1 and (found := self._check_in_array(use)):
            return found
        tested = address
        if use.space == "global" and (step := self._steps.get(use.value)) is not None:
            base = self._values.bases(step[0])  # neighbours share their check
            if len(base) == 1:
                tested = self._writer.pure(f"add i64 {base[0]}, {step[1]}")
        fails = self.is_outside(use, tested, use.size, use.is_aligned)
        return Check(fails, self.host(use.space, address), lambda: address)

    def _check_in_array(self, use: Use) -> Check | None:
        """For an offset from an argument: one comparison, with a bound that is worked out once."""
        values, writer = self._values, self._writer
        terms = terms_of(use.address) if use.space == "global" else []
        arrays = [term for term in terms if term[0].op in _ARRAYS and term[1] == 1]
        rest = [term for term in terms if term not in arrays]
        is_aligned = not any((n << values.shapes[term].align) % use.unit for term, n in rest)
        # With another pointer in the rest, the argument would be a mere offset.
        if not (arrays and is_aligned) or any(n == 1 and v.op in _POINTERS for v, n in rest):
            return None
        scale = gcd(64, *(factor for _, factor in rest))
        with values.hoisting(True):
            base = self._sum(arrays)
            start = self.host("global", base)
            before = writer.pure(f"sub i64 {base}, {values.field('window_start')}")
            room = writer.pure(f"sub i64 {values.field('window_limit')}, {before}")
            room = writer.pure(f"udiv i64 {room}, {scale}")
            room = writer.pure(
                f"select i1 {self.is_outside(use, base, 1, False)}, i64 0, i64 {room}"
            )
        index = self._sum([(term, factor // scale) for term, factor in rest])
        fast = writer.pure(f"getelementptr [{scale} x i8], ptr {start}, i64 {index}")

        def address() -> str:
            # Frozen, or LLVM would keep the address up to date in every trip of a loop.
            offset = writer.let(f"mul i64 {writer.let(f'freeze i64 {index}')}, {scale}")
            return writer.let(f"add i64 {base}, {offset}")

        return Check(writer.pure(f"icmp uge i64 {index}, {room}"), fast, address)

    def index(self, use: Use) -> Indexed:
        """Splits an address into a shared base and, where it can, an index of only 32 bits."""
        values, writer = self._values, self._writer
        if use.address.bits == 32:
            return Indexed("0", values.vector(use.address), 32, 1, False)
        subscript = as_subscript(use.address, values.shapes)
        if not subscript or subscript.scale % use.unit:
            return Indexed("0", values.vector(use.address), 64, 1, False)
        shared, own, scale, is_signed = subscript
        with values.hoisting(is_fixed := all(values.is_fixed(term) for term, _ in shared)):
            base = self._sum(shared)
        index = values.vector(own)
        if own.bits != 32:
            op = "trunc" if own.bits > 32 else "sext" if is_signed else "zext"
            index = writer.pure(f"{op} {values.type(own.bits)} {index} to {values.type(32)}")
        return Indexed(base, index, 32, scale, is_signed, is_fixed)

    def _sum(self, terms: list[Term]) -> str:
        total, writer = "0", self._writer
        for term, factor in terms:
            scaled = writer.pure(
                f"mul i64 {self._values.scalar(term)}, {signed(factor % 2**64, 64)}"
            )
            total = writer.pure(f"add i64 {total}, {scaled}")
        return total

    def with_signed_indexes(self, use: Use, place: Indexed) -> Indexed:
        """LLVM reads an index with a sign. A check keeps others below 2**31; a proof does not."""
        if place.is_signed or place.index_bits == 64 or use.space != "global":
            return place
        base = self._writer.pure(f"add i64 {place.base}, {place.scale << 31}")
        flip = f"xor {self._values.type(32)} {place.indexes}, splat (i32 {-(2**31)})"
        return place._replace(base=base, indexes=self._writer.pure(flip), is_signed=True)

    def any_lane_outside(self, use: Use, place: Indexed, mask: str) -> str:
        values, writer, masks = self._values, self._writer, self._values.masks
        type_, element = values.type(place.index_bits), f"i{place.index_bits}"
        flags, aligned = [], use.is_aligned
        if use.space == "global" and place.index_bits == 32:
            with values.hoisting(place.is_fixed):
                flags, aligned = [self.is_outside(use, place.base, 1, False)], True
                low, count = self._index_range(place)
        else:
            low = values.field("window_start") if use.space == "global" else "0"
            count = self._starts(use.space, use.size)
            if place.index_bits == 32:
                count = writer.pure(f"trunc i64 {count} to i32")
        offset = place.indexes
        if low != "0":
            offset = writer.pure(
                f"sub {type_} {offset}, {writer.splat(values.width, element, low)}"
            )
        outside = writer.let(
            f"icmp uge {type_} {offset}, {writer.splat(values.width, element, count)}"
        )
        outside = masks.from_flags(outside)
        if not aligned:
            stray = writer.pure(f"and {type_} {offset}, splat ({element} {use.unit - 1})")
            stray = masks.from_flags(writer.let(f"icmp ne {type_} {stray}, zeroinitializer"))
            outside = masks.either(outside, stray)
        return self.any_of([*flags, masks.any(masks.both(mask, outside))])

    def _index_range(self, place: Indexed) -> tuple[str, str]:
        """The least index that stays in the window from a base inside it, and how many do."""
        writer = self._writer

        def elements(distance: str) -> str:
            count = writer.pure(f"udiv i64 {distance}, {place.scale}")
            count = writer.pure(
                writer.intrinsic("umin", "i64", ("i64", count), ("i64", str(_INDEX_LIMIT)))
            )
            return writer.pure(f"trunc i64 {count} to i32")

        before = writer.pure(f"sub i64 {place.base}, {self._values.field('window_start')}")
        above = elements(writer.pure(f"sub i64 {self._values.field('window_limit')}, {before}"))
        if not place.is_signed:
            return "0", above
        below = elements(before)
        return writer.pure(f"sub i32 0, {below}"), writer.pure(f"add i32 {above}, {below}")

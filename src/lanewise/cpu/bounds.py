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
from lanewise.cpu.values import CONTEXT, Values
from lanewise.ssa.ir import Block, Value, signed

# Slow paths are called through this, which saves every register, so that they cost the fast ones
# no spill.
_KEEPS_REGISTERS = '"no_caller_saved_registers"'
_SLOW_CALL = f"""
declare void @access_slowly(ptr, ptr, i64)
define internal void @slowly(ptr %c, ptr %p, i64 %l) noinline cold nounwind {_KEEPS_REGISTERS} {{
  call void @access_slowly(ptr %c, ptr %p, i64 %l)
  ret void
}}"""
_ARRAYS = ("kernel_argument", "device_address")
_POINTERS = ("load", "part")
_INDEX_LIMIT = 2**31 - 1


class Use(NamedTuple):
    """An access, as the checks see it."""

    value: Value
    action: int
    space: str
    bits: int
    length: int  # in elements
    site: str  # an `i64`, for the error

    @property
    def address(self) -> Value:
        return self.value.args[0]

    @property
    def size(self) -> int:
        return self.bits * self.length // 8

    @property
    def unit(self) -> int:
        """The alignment that it needs."""
        return self.size if self.value.op == "atomic" else self.value.attr.unit or self.size

    @property
    def given_bits(self) -> int:
        """Of each element that a load gives."""
        return 32 if self.value.attr.in_words else self.bits

    def as_words(self) -> Use:
        return self._replace(bits=32, length=-(-self.size // 4))

    @property
    def is_aligned(self) -> bool:
        return bool(1 << self.address.low_zeros >= self.unit)


class Indexed(NamedTuple):
    """Each lane's address is `base + scale * index`."""

    base: str  # a device address, as i64
    indexes: str
    index_bits: int
    scale: int
    is_signed: bool
    is_fixed: bool = False  # the base is the same throughout the launch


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

    def wide(self, use: Use, address: str) -> str:
        if use.address.bits == 64:
            return address
        # With a sign, a constant can be added afterwards, where it costs nothing.
        root, step = self._values.displacements.get(address, (address, 0))
        wide = self._writer.pure(f"sext i32 {root} to i64")
        return self._writer.pure(f"add i64 {wide}, {step}") if step else wide

    def is_proven(self, use: Use) -> bool:
        if use.value.attr.in_bounds or use.space not in runtime.SPACES:  # the engine's own
            return True
        return use.is_aligned and use.address.ceiling + use.size <= self._least(use.space)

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
        writer, wide = self._writer, self.wide(use, address)
        if self.is_proven(use):
            return self.host(use.space, wide)
        fails, fast, exact = self.check(use, wide)
        with writer.when(fails, rare=True) as origin:
            slow = self.locate(use, exact(), mask, lanes)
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

    def locate(self, use: Use, address: str, mask: str = "", lanes: range = range(1)) -> str:
        buffer = self._values.field_address("buffer")
        self._writer.do(f"store ptr {buffer}, ptr {buffer}")
        self._hand_over("bases", "i64", [address])
        locating, mask = use._replace(action=runtime.LOCATE), mask or self._values.masks.full
        self._call(locating, mask, self._values.width, lanes=lanes)
        return self._writer.let(f"load ptr, ptr {buffer}")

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

    def go_slowly(self, use: Use, place: Indexed | None, mask: str) -> None:
        """Does the access between memory and the context's buffer. With no place, by its shape."""
        values, width = self._values, self._values.width
        if place and place.index_bits == 64:
            self._hand_over("bases", values.type(64), [place.indexes])
            return self._call(use, mask, 1)
        if place:
            self._hand_over("bases", "i64", [place.base])
            self._hand_over("indexes", values.type(32), [place.indexes])
            return self._call(use, mask, width, (1, place.is_signed, place.scale))
        shape = values.shapes[use.address]
        bases = [self.wide(use, base) for base in values.bases(use.address)]
        offsets = shape.offsets or (0,) * values.geometry.row
        if not shape.wrap:
            self._hand_over("bases", "i64", bases)
            return self._call(use, mask, width // len(bases), offsets=offsets)
        # Take the index out of the address, so that each lane can put its own in.
        inner, is_signed, scale = shape.wrap
        indexes, steps = values.bases(inner, len(bases)), values.shapes[inner].offsets
        for row, index in enumerate(indexes):
            wide = self._writer.pure(f"{'sext' if is_signed else 'zext'} i32 {index} to i64")
            scaled = self._writer.pure(f"mul i64 {wide}, {scale}")
            bases[row] = self._writer.pure(f"sub i64 {bases[row]}, {scaled}")
        self._hand_over("bases", "i64", bases)
        self._hand_over("indexes", "i32", indexes)
        offsets = tuple(offset - scale * step for offset, step in zip(offsets, steps, strict=True))
        each = width // len(bases)
        return self._call(use, mask, each, (each, is_signed, scale), offsets, steps)

    def buffered(self, use: Use, element: int) -> str:
        """One element's vector in the context's buffer, as the operand of a load or a store."""
        start = element * self._values.width * use.bits // 8
        return f"ptr {self._writer.offset(self._values.field_address('buffer'), start)}, align 1"

    def _hand_over(self, field: str, type_: str, items: list[str]) -> None:
        start = self._values.field_address(field)
        for index, item in enumerate(items):
            place = self._writer.pure(f"getelementptr {type_}, ptr {start}, i64 {index}")
            self._writer.do(f"store {type_} {item}, ptr {place}, align 4")

    def _call(
        self,
        use: Use,
        mask: str,
        lanes_per_base: int,
        index: tuple[int, bool, int] | None = None,
        offsets: tuple[int, ...] = (0,),
        index_offsets: tuple[int, ...] = (0,),
        lanes: range | None = None,
    ) -> None:
        lanes, masks = lanes or range(self._values.width), self._values.masks
        if is_masked := mask != masks.full:
            self._hand_over("mask", self._values.type(32), [masks.in_memory(mask)])
        lanes_per_index, is_signed, scale = index or (1, False, 0)
        kind = runtime.SIGNED_INDEX if is_signed else runtime.UNSIGNED_INDEX
        fields = {
            "action": use.action,
            "space": runtime.SPACES.index(use.space),
            "first_lane": lanes.start,
            "end_lane": lanes.stop,
            "is_masked": is_masked,
            "element_bytes": use.bits // 8,
            "count": use.length,
            "unit": use.unit,
            "row": len(offsets),
            "base_shift": lanes_per_base.bit_length() - 1,
            "index_shift": lanes_per_index.bit_length() - 1,
            "index_kind": kind if index else runtime.NO_INDEX,
            "scale": scale,
        }
        name = self._writer.unit.record(runtime.Pattern, fields, [*offsets, *index_offsets])
        self._writer.unit.define(_SLOW_CALL)
        self._writer.do(
            f"call void @slowly(ptr {CONTEXT}, ptr {name}, i64 {use.site}) {_KEEPS_REGISTERS}"
        )

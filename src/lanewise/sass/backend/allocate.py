"""Register allocation: coalescing by value, then first fit, and spilling until all fits.

Registers that should be one, or neighbours, are gathered in a bundle, which gets an aligned run of
the file. Copies remain only where that failed.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cache
from operator import itemgetter

from lanewise.sass.backend.intervals import WRITE, Intervals, Span
from lanewise.sass.backend.machine import (
    COPY,
    Code,
    Liveness,
    Op,
    Reg,
    Vector,
    copy,
    flat,
    live_out,
)
from lanewise.sass.backend.spill import choose_victims, spill
from lanewise.sass.backend.target import PREDICATES, Refusal
from lanewise.sass.words import HIDDEN_REGISTERS

_WIDEST_OPERAND, _SUMS_ALIGNMENT = 16, 8
_MORE_ROWS = 32  # the first of which hold every reserved register
_TO_OCCUPIED = b"\1"
_START = itemgetter(0)


class _Bundle:
    __slots__ = ("lanes", "members")

    def __init__(self, members: Vector, lanes: list[list[Span]]) -> None:
        self.lanes, self.members = lanes, [*members]  # each lane is sorted, and disjoint

    def absorb(self, other: _Bundle, shift: int) -> bool:
        """Lays the other's lanes over its own from `shift` on, unless they collide."""
        lanes, end = self.lanes, shift + len(other.lanes)
        if len(lanes) == 1:
            if not _agree(other.lanes[0], lanes[0]):
                return False
            lanes[0] = _union(other.lanes[0], lanes[0])
        elif shift % _alignment(end - shift) or not 0 <= shift < end <= len(lanes):
            return False
        elif all(map(_agree, other.lanes, lanes[shift:end])):
            lanes[shift:end] = map(_union, other.lanes, lanes[shift:end])
        else:
            return False
        self.members += other.members
        return True

    def rank(self, size: int) -> int:
        """Wide bundles go first, since narrow ones can fill the gaps; then the earliest."""
        return min([lane[0][0] for lane in self.lanes]) - size * (len(self.lanes) - 1)


@cache
def _alignment(count: int) -> int:
    """Only the sums of a `wgmma` are wider than DMMA's widest operand."""
    return _SUMS_ALIGNMENT if count > _WIDEST_OPERAND else 1 << (count - 1).bit_length()


def _agree(few: list[Span], many: list[Span]) -> bool:
    if few[-1][1] <= many[0][0] or many[-1][1] <= few[0][0]:
        return True
    if len(few) > len(many):
        few, many = many, few
    for start, end, value in few:
        at = bisect_left(many, end, key=_START) - 1
        while at >= 0 and many[at][1] > start:
            if many[at][2] is not value:
                return False
            at -= 1
    return True


def _union(few: list[Span], many: list[Span]) -> list[Span]:
    if len(few) > len(many):
        few, many = many, few
    if many[-1][1] <= few[0][0]:
        many += few
        return many
    for start, end, value in few:
        first = last = bisect_left(many, end, key=_START)
        while first and many[first - 1][1] > start:
            first -= 1
        if first < last:
            start, end = min(start, many[first][0]), max(end, many[last - 1][1])
        many[first:last] = [(start, end, value)]
    return many


def _stretches(lanes: list[list[Span]], size: int) -> list[tuple[int, int]]:
    """The lanes one after another, `size` apart, with spans that touch made one."""
    found, row = [], 0
    for lane in lanes:
        first = last = lane[0][0]
        for start, end, _ in lane:
            if start != last:
                found.append((row + first, row + last))
                first = start
            last = end
        found.append((row + first, row + last))
        row += size
    return found


def _first_fit(
    occupied: bytearray, size: int, spans: list[tuple[int, int]], width: int, lowest: int
) -> int | None:
    """The first of `width` registers that are free in these spans."""
    first, column = lowest - 1, occupied[spans[0][0] :: size]
    while 0 <= (first := column.find(0, first + 1)) <= len(column) - width:
        if width == 1 or not first % _alignment(width):
            row = size * first
            for start, end in spans:
                if occupied.find(1, row + start, row + end) >= 0:
                    break
            else:
                return first
    return None


class _Attempt:
    def __init__(self, intervals: Intervals, file: str) -> None:
        self.intervals, self.file = intervals, file
        self.bundles: dict[Reg, _Bundle] = {}  # most registers stay alone, and need none
        self.lanes: dict[Reg, int] = {}  # in its bundle, if that is not the first
        self.gathered: list[tuple[Op, int, Vector]] = []  # operands that get registers of their own
        self.ops = intervals.constraining() if file == "R" else []  # predicates never form vectors
        spans = intervals.spans
        for vector in intervals.results[file]:
            if len(vector) > 1:
                self._bundle(vector, [spans[reg].copy() for reg in vector])

    def _bundle(self, vector: Vector, lanes: list[list[Span]]) -> None:
        bundle = _Bundle(vector, lanes)
        for lane, reg in enumerate(vector):
            self.bundles[reg], self.lanes[reg] = bundle, lane

    def _bundle_of(self, reg: Reg) -> _Bundle:
        if not (bundle := self.bundles.get(reg)):
            bundle = self.bundles[reg] = _Bundle((reg,), [self.intervals.spans[reg].copy()])
        return bundle

    def join(self, a: Reg, b: Reg) -> None:
        """Makes them one register, if nothing in their bundles then collides."""
        bundles, lanes = self.bundles, self.lanes
        if b.file != self.file or (small := self._bundle_of(b)) is (big := self._bundle_of(a)):
            return
        shift = lanes.get(a, 0) - lanes.get(b, 0)
        if (len(big.lanes) - len(small.lanes) or len(big.members) - len(small.members)) < 0:
            big, small, shift = small, big, -shift
        if big.absorb(small, shift):
            for reg in small.members:
                bundles[reg] = big
                if shift:
                    lanes[reg] = lanes.get(reg, 0) + shift

    def _is_in_order(self, vector: Vector) -> bool:
        bundle, first = self.bundles.get(vector[0]), self.lanes.get(vector[0], 0)
        for lane, reg in enumerate(vector, first):
            if self.bundles.get(reg) is not bundle or self.lanes.get(reg, 0) != lane:
                return False
        return bundle is not None and not first % _alignment(len(vector))

    def coalesce(self) -> None:
        """What runs most often has first choice, and then copies have."""
        copies = [item for item in self.intervals.copies if item[2].defs[0][0].file == self.file]
        for _, position, op in sorted(copies + self.ops, key=_START, reverse=True):
            if op.text == COPY:
                self.join(op.defs[0][0], op.uses[0][0])
                continue
            for pair in op.merged() if op.merges else ():
                self.join(*pair)
            for index, vector in enumerate(op.uses):
                if len(vector) > 1 and not self._is_in_order(vector):
                    self._gather(op, index, position)

    def _gather(self, op: Op, index: int, position: int) -> None:
        vector, start, end = op.uses[index], position, position + WRITE
        fresh = tuple([Reg() for _ in vector])
        self._bundle(fresh, [[(start, end, self.intervals.value(reg))] for reg in vector])
        self.gathered.append((op, index, fresh))
        for new, old in zip(fresh, vector, strict=True):
            self.join(new, old)

    def assign(self, count: int, reserved: set[int]) -> bool:
        lowest: dict[Reg | _Bundle, int] = {
            self._bundle_of(reg): op.lowest
            for _, _, op in self.ops
            if op.lowest
            for reg in flat(op.defs + op.uses)
            if reg.file == self.file
        }
        size = self.intervals.size
        occupied = bytearray(size * min(count, _MORE_ROWS))  # a row of positions for each register
        for number in reserved:
            occupied[size * number : size * number + size] = _TO_OCCUPIED * size
        for item in self._ranked():
            if isinstance(item, Reg):
                width, lane = 1, self.intervals.spans[item]
                spans = _stretches([lane], size) if len(lane) > 1 else [lane[0][:2]]
            else:
                width, spans = len(item.lanes), _stretches(item.lanes, size)
            least = lowest.get(item, 0)
            while (first := _first_fit(occupied, size, spans, width, least)) is None:
                if len(occupied) == size * count:
                    return False
                occupied += bytes(min(size * _MORE_ROWS, size * count - len(occupied)))
            row = size * first
            for start, end in spans:
                occupied[row + start : row + end] = _TO_OCCUPIED * (end - start)
            if isinstance(item, Reg):
                item.number = first
            else:
                for reg in item.members:
                    reg.number = first + self.lanes.get(reg, 0)
        return True

    def _ranked(self) -> list[Reg | _Bundle]:
        spans, size = self.intervals.spans, self.intervals.size
        firsts = [vector[0] for vector in self.intervals.results[self.file]]
        firsts += [fresh[0] for _, _, fresh in self.gathered]
        items: dict[Reg | _Bundle, None] = dict.fromkeys(map(self.bundles.get, firsts, firsts))
        return sorted(items, key=lambda x: spans[x][0][0] if isinstance(x, Reg) else x.rank(size))

    def insert_copies(self, code: Code) -> None:
        before: dict[Op, list[Op]] = {}
        for op, index, fresh in self.gathered:
            before.setdefault(op, []).extend(map(copy, fresh, op.uses[index]))
            op.uses[index] = fresh
        for block in code.blocks if before else ():
            block.body = [made for op in block.body for made in (*before.get(op, ()), op)]


def _allocate_file(code: Code, file: str, count: int, intervals: Intervals) -> Intervals:
    reserved = code.reserved[file]
    room = count - len(reserved)
    fleeting: set[Reg] = set()
    while room > 0:
        if victims := choose_victims(intervals, file, room, fleeting):
            spill(code, victims, fleeting)
            del intervals  # so that the new ones take their memory
            intervals = Intervals(code, live_out(code))
        attempt = _Attempt(intervals, file)
        attempt.coalesce()
        if attempt.assign(count, reserved):
            attempt.insert_copies(code)
            return intervals
        room -= 1 + room // 16
    raise Refusal(None, f"this kernel in {count + HIDDEN_REGISTERS} registers")


def allocate_registers(code: Code, live: Liveness, most_registers: int) -> int:
    """Predicates first, since they spill to registers. Gives the count that the kernel declares."""
    intervals = _allocate_file(code, "P", PREDICATES, Intervals(code, live))
    intervals = _allocate_file(code, "R", most_registers - HIDDEN_REGISTERS, intervals)
    highest = max([vector[-1].number for vector in intervals.results["R"]], default=0)
    return highest + 1 + HIDDEN_REGISTERS

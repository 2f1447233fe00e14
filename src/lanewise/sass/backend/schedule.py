"""List scheduling within each block, before registers are allocated.

The longest path goes first, so loads rise above the work that hides them. An instruction may leave
the source's order only while that keeps the registers under a budget, which is chosen so as not
to cost resident warps.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from operator import attrgetter

from lanewise.sass.backend.machine import (
    COPY,
    STACK,
    Block,
    Code,
    Liveness,
    Op,
    Order,
    Reg,
    read_by,
)
from lanewise.sass.backend.native import opcode_of
from lanewise.sass.backend.target import PREDICATES
from lanewise.sass.words import HIDDEN_REGISTERS

# Typical cycles to the result, and between two issues to one unit. They only guide the order.
_ALU = (5, "alu", 2)
_COSTS = {
    **dict.fromkeys(("FADD", "FMUL", "FFMA"), (4, "", 1)),
    **dict.fromkeys(("IMAD", "IDP", "HADD2", "HMUL2", "HFMA2"), (5, "multiplier", 2)),
    **dict.fromkeys(("DADD", "DMUL", "DFMA", "DSETP"), (8, "double", 2)),
    **dict.fromkeys(("MUFU", "F2I", "I2F", "F2F", "FRND", "POPC", "FLO", "BREV"), (24, "slow", 4)),
    **dict.fromkeys(("LDS", "LDSM", "SHFL", "LDC", "S2R", "QSPC", "MATCH"), (30, "memory", 2)),
    **dict.fromkeys(("LDG", "LD", "LDL", "ATOMG", "ATOMS"), (300, "memory", 2)),
    **dict.fromkeys(("STG", "ST", "STS", "STL", "REDG"), (1, "memory", 2)),
    **dict.fromkeys(("TEX", "TLD", "TLD4", "TXD", "TXQ", "SULD"), (300, "memory", 2)),
    **dict.fromkeys(("HMMA", "IMMA", "BMMA", "DMMA"), (32, "tensor", 8)),
}
_TO_GUARD = 13
_WINDOW = 160  # how far an instruction may rise
_CANDIDATES = 24
_MOST_PAIRS = 2000  # of accesses that are told apart; then a write counts as a fence
# The most registers a thread may have for 16, 12, 10, 8... warps to share a quarter of the file.
_STEPS = (32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255)
_COMFORTABLE = 64  # beyond this, a block of 1,024 threads would not launch
_LEAST_RELIEF, _LONGEST_RELIEVED = 8, 4000
_FROM_MEMORY = 300
_LEAST_ROOM, _MOST_ROOM = 4, 16  # registers to spare for what rises
_UNUSABLE = HIDDEN_REGISTERS + 3  # the stack pointer, and the gaps that alignment leaves
_OPERANDS, _FILE, _ORDER = attrgetter("defs", "uses"), attrgetter("file"), attrgetter("order")

_Profile = dict[str, list[int]]
_Reliefs = dict[object, tuple[list[int], _Profile]]  # a thrifty order and its pressure, by shape


def _cost(op: Op) -> tuple[int, str, int]:
    return _COSTS.get(op.name or opcode_of(op.text), _ALU)


def _kept(block: Block, live_after: dict[Reg, None]) -> set[Reg]:
    return {*live_after, STACK, *read_by(block.tail)}


def _pressure(block: Block, live_after: dict[Reg, None]) -> _Profile:
    """How many registers of each file are live after each instruction of the body."""
    live = {*live_after, STACK}
    live.difference_update([op.defs[0][0] for op in block.tail if op.defs])
    live |= read_by(block.tail)
    predicates = [reg.file for reg in live].count("P")
    in_registers, in_predicates = [], []
    for op in reversed(block.body):
        in_registers.append(len(live) - 1 - predicates)
        in_predicates.append(predicates)
        for vector in op.defs:
            for reg in vector:
                if reg in live:
                    live.remove(reg)
                    if reg.file == "P":
                        predicates -= 1
        for vector in op.uses:
            for reg in vector:
                if reg not in live:
                    live.add(reg)
                    if reg.file == "P":
                        predicates += 1
    return {"R": in_registers[::-1], "P": in_predicates[::-1]}


def _dependences(block: Block, latencies: Sequence[int]) -> list[list[tuple[int, int]]]:
    """For each instruction, the later ones that wait for it, and for how many cycles."""
    ops = block.body
    after: list[list[tuple[int, int]]] = [[] for _ in ops]
    makers: dict[Reg, int] = {}
    # A loop's next value is made after the last use of this one, so that they can share a register.
    phis = {op.uses[0][0]: op.defs[0][0] for op in block.head if op.text == COPY}
    copies = [op for op in block.tail if phis and op.text == COPY and op.defs[0][0] in phis]
    replaces = {op.uses[0][0]: phis[op.defs[0][0]] for op in copies}
    readers: dict[Reg, list[int]] = {reg: [] for reg in replaces.values()}
    wall, fence, free = -1, -1, Order.FREE
    writes: list[int] = []  # since the last fence
    reads: list[int] = []
    for index, op in enumerate(ops):
        earlier = [wall]
        for vector in op.uses:
            for reg in vector:
                if (maker := makers.get(reg)) is not None:
                    is_guard = op.guard and vector is op.uses[-1]
                    after[maker].append((index, _TO_GUARD if is_guard else latencies[maker]))
                if reg in readers:
                    readers[reg].append(index)
        for vector in op.defs:
            for reg in vector:
                makers[reg] = index
                if reg in replaces:
                    earlier += readers[replaces[reg]]
        if op.order is not free:
            earlier.append(fence)
            if op.order is Order.WALL:
                earlier += range(wall + 1, index)
                wall = index
            is_crowded = op.order is Order.WRITE and len(writes) * len(reads + writes) > _MOST_PAIRS
            if op.order >= Order.FENCE or is_crowded:
                earlier += reads + writes
                fence, reads, writes = index, [], []
            else:
                others = writes if op.order is Order.READ else reads + writes
                earlier += [at for at in others if op.extent.may_overlap(ops[at].extent)]
                (reads if op.order is Order.READ else writes).append(index)
        for at in earlier:
            if 0 <= at != index:
                after[at].append((index, 1))
    return after


class _Scheduler:
    def __init__(self, block: Block, live_after: dict[Reg, None]) -> None:
        self.ops = ops = block.body
        latencies, self.units, self.pauses = zip(*map(_cost, ops), strict=True)
        self.after = _dependences(block, latencies)
        kept = _kept(block, live_after)
        # What each one adds to the live registers, if it is placed now.
        self.growth = {file: [0] * len(ops) for file in "RP"}
        self.sources: list[list[Reg]] = []  # those that may end here, in a fixed order
        self.readers: dict[Reg, list[int]] = defaultdict(list)  # that are yet to be placed
        for index, op in enumerate(ops):
            for vector in op.defs:
                self.growth[vector[0].file][index] += len(vector)
            self.sources.append(sources := [])
            for vector in op.uses:
                for reg in vector:
                    if reg not in kept and reg not in sources:
                        sources.append(reg)
                        self.readers[reg].append(index)
        for reg, readers in self.readers.items():
            self.growth[reg.file][readers[0]] -= len(readers) == 1
        tested = block.tail[-1].uses[-1] if block.tail and block.tail[-1].guard else None
        self.depths = depths = [0] * len(ops)  # the longest path from each, negated
        self.waits = waits = [0] * len(ops)
        for index in reversed(range(len(ops))):
            depth = -_TO_GUARD if tested in ops[index].defs else -latencies[index]
            for later, cycles in self.after[index]:
                waits[later] += 1
                if depths[later] - cycles < depth:
                    depth = depths[later] - cycles
            depths[index] = depth

    def rises(self, index: int, first: int, files: list[tuple[str, list[int], int]]) -> bool:
        """Moves it above the others, if there are registers for that."""
        for file, profile, most in files:
            grown = self.growth[file][index]
            if grown > 0 and (
                profile[first] + grown > most or max(profile[first:index]) + grown > most
            ):
                return False
        for file, profile, _ in files:
            if grown := self.growth[file][index]:
                profile[first:index] = [value + grown for value in profile[first:index]]
        return True

    def place(self, index: int) -> list[int]:
        """Gives those that waited for nothing else."""
        for reg in self.sources[index]:
            (readers := self.readers[reg]).remove(index)
            if len(readers) == 1:
                self.growth[reg.file][readers[0]] -= 1
        freed = []
        for later, _ in self.after[index]:
            self.waits[later] -= 1
            if not self.waits[later]:
                freed.append(later)
        return freed

    def run(self, profile: _Profile, budget: int) -> list[Op]:
        files = [("R", profile["R"], budget), ("P", profile["P"], PREDICATES)]
        size, waits, depths, units = len(self.ops), self.waits, self.depths, self.units
        ready = [index for index in range(size) if not waits[index]]
        earliest, placed = [0] * size, [False] * (size + 1)
        free_at = dict.fromkeys(units, 0)
        order: list[Op] = []
        now = first = 0
        while ready:
            end = min(bisect_left(ready, first + _WINDOW), _CANDIDATES)
            ranked = []
            for at in ready[:end]:
                time, free = earliest[at], free_at[units[at]]
                ranked.append((time if time > free else free, depths[at], at))
            ranked.sort()
            for now, _, index in ranked:  # noqa: B007
                if index == first or self.rises(index, first, files):
                    break
            ready.remove(index)
            for later in self.place(index):
                insort(ready, later)
            order.append(self.ops[index])
            placed[index] = True
            while placed[first]:
                first += 1
            for later, cycles in self.after[index]:
                if now + cycles > earliest[later]:
                    earliest[later] = now + cycles
            for unit, free in free_at.items():
                if free <= now:
                    free_at[unit] = now + 1
            free_at[units[index]] = now + self.pauses[index]
        return order


def _thrifty_order(block: Block, live_after: dict[Reg, None]) -> list[int]:
    """Each value is made when it is first needed, and what frees a register is done at once."""
    plan = _Scheduler(block, live_after)
    earlier: list[list[int]] = [[] for _ in plan.ops]
    for index, laters in enumerate(plan.after):
        for later, _ in laters:
            earlier[later].append(index)
    order: dict[int, None] = {}
    wanted = [index for index, laters in enumerate(plan.after) if not laters][::-1]
    while wanted:
        if (index := wanted.pop()) in order:
            continue
        if plan.waits[index]:
            wanted += index, *reversed(earlier[index])
            continue
        order[index] = None
        others = [later for reg in plan.sources[index] for later in plan.readers[reg][-2:]]
        nearby = reversed([*others, *plan.place(index)])
        wanted += (at for at in nearby if not plan.waits[at] and plan.growth["R"][at] <= 0)
    return list(order)


def _shape(block: Block, live_after: dict[Reg, None]) -> object:
    """Blocks of one shape differ only in their registers, as the rare paths of divisions do."""
    if not block.is_cold or block.head or set(map(_ORDER, block.body)) != {Order.FREE}:
        return block
    sides = [*chain.from_iterable(map(_OPERANDS, block.body))]
    vectors = [*chain.from_iterable(sides)]
    regs = [*chain.from_iterable(vectors)]
    firsts: dict[Reg, int] = {}
    return (
        tuple(map(len, sides)),
        tuple(map(len, vectors)),
        tuple(map(firsts.setdefault, regs, count())),
        tuple(map(_FILE, firsts)),
        tuple(map(_kept(block, live_after).__contains__, firsts)),
    )


def _excess(profile: _Profile, start: int = 0) -> int:
    """Registers, and the predicates that will spill to them, but for a constant."""
    return max(profile["R"][start:]) + max(PREDICATES, *profile["P"][start:])


def _loads(block: Block) -> int:
    return sum(_cost(op)[0] >= _FROM_MEMORY for op in block.body)


def _is_high(block: Block, pressure: int) -> bool:
    needed = pressure + _UNUSABLE
    return needed > _STEPS[0] and (needed > _COMFORTABLE or block.is_cold or not _loads(block))


def _relieved(block: Block, live_after: dict[Reg, None], known: _Reliefs) -> _Profile:
    """The block's pressure, after a change of order if that lowers it where it is high."""
    profile, body = _pressure(block, live_after), block.body
    if not (_LEAST_RELIEF < len(body) < _LONGEST_RELIEVED and _is_high(block, max(profile["R"]))):
        return profile
    to_beat = _excess(profile) - _LEAST_RELIEF * (not block.is_cold)
    if _excess(profile, -1) < to_beat:  # no order changes what is live at the end
        if not (relief := known.get(shape := _shape(block, live_after))):
            order = _thrifty_order(block, live_after)
            block.body = [body[index] for index in order]
            relief = known[shape] = order, _pressure(block, live_after)
        thrifty = {}
        for file, counts in relief[1].items():
            passing = profile[file][-1] - counts[-1]  # more live through this block than the first
            thrifty[file] = [passing + each for each in counts]
        if _excess(thrifty) < to_beat:
            block.body = [body[index] for index in relief[0]]
            return thrifty
        block.body = body
    return profile


def schedule(code: Code, live: Liveness, most_registers: int, margin: int) -> int:
    """Gives the number of registers that it aimed for."""
    known: _Reliefs = {}
    profiles = {block: _relieved(block, live[block], known) for block in code.blocks}
    peaks = {block: max(profiles[block]["R"], default=0) + _UNUSABLE for block in code.blocks}
    # A loop's loads need registers to be under way together.
    wanted = needed = max(peaks.values())
    for block, peak in peaks.items():
        room = max(_LEAST_ROOM, min(_loads(block) if block.depth else 0, _MOST_ROOM))
        wanted = max(wanted, peak + room * (not block.is_cold))
    step = next((step for step in _STEPS if step >= wanted), _STEPS[-1])
    if needed <= _COMFORTABLE < step:
        step = _COMFORTABLE
    budget = min(step, most_registers) - _UNUSABLE - margin
    for block in code.blocks:
        if len(block.body) > 1 and not block.is_cold:
            block.body = _Scheduler(block, live[block]).run(profiles[block], budget)
    return step

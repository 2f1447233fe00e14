"""Makes room: a predicate moves to a register, a register to local memory, a constant nowhere."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import accumulate

from lanewise.sass.backend.intervals import STRIDE, Intervals
from lanewise.sass.backend.machine import COPY, STACK, Code, Op, Order, Reg, Vector, flat

_CONSTANT_DISCOUNT = 0.25


def _most_live(intervals: Intervals, file: str) -> int:
    changes = [0] * (intervals.size + 1)
    for vector in intervals.results[file]:
        for reg in vector:
            for start, end, _ in intervals.spans[reg]:
                changes[start] += 1
                changes[end] -= 1
    return max(accumulate(filter(None, changes)), default=0)


def choose_victims(intervals: Intervals, file: str, room: int, fleeting: set[Reg]) -> list[Reg]:
    """Wherever more are live than there is room for, takes those that are least used per length."""
    if _most_live(intervals, file) <= room:
        return []
    events: list[tuple[int, int, int, Reg, Reg]] = []
    weights = intervals.weights(file)
    prices: dict[Reg, tuple[float, int]] = {}
    for number, reg in enumerate(flat(intervals.results[file])):
        length = 0
        for start, end, value in intervals.spans[reg]:
            events += (start, 1, number, reg, value), (end, 0, number, reg, value)
            length += end - start
        if length > STRIDE and reg not in fleeting:
            prices[reg] = weights[reg] * (_CONSTANT_DISCOUNT if reg.recipe else 1) / length, number
    events.sort()
    live: dict[Reg, Reg] = {}  # with its value
    holders: dict[Reg, int] = {}  # how many hold each value: they can share one register

    def drop(reg: Reg) -> None:
        holders[value := live.pop(reg)] -= 1
        if not holders[value]:
            del holders[value]

    cheapest: list[tuple[tuple[float, int], int, Reg]] = []
    victims: dict[Reg, None] = {}
    for position, starts, _, reg, value in events:
        if reg in live:
            drop(reg)
        if starts and reg not in victims:
            live[reg], holders[value] = value, holders.get(value, 0) + 1
            if reg in prices:
                heappush(cheapest, (prices[reg], position, reg))
            while len(holders) > room and cheapest:
                if (victim := heappop(cheapest)[2]) in live:
                    drop(victim)
                    victims[victim] = None
    return list(victims)


class _Homes:
    def __init__(self, code: Code, victims: list[Reg]) -> None:
        predicates = {reg for reg in victims if reg.file == "P"}
        # A comparison of one register is repeated: that register is as cheap to keep as any other.
        self.tests = {
            op.defs[0][0]: op
            for block in (code.blocks if predicates else ())
            for op in block.body
            if op.text.startswith(("ISETP", "FSETP")) and op.defs[0][0] in predicates
            if len(regs := flat(op.uses)) <= 1 and all(reg.file == "R" for reg in regs)
        }
        self.holders = {reg: Reg() for reg in predicates if reg not in self.tests}
        in_memory = (reg for reg in victims if reg.file == "R" and not reg.recipe)
        self.slots = {reg: code.new_slot() for reg in in_memory}

    def fetch(self, victim: Reg, into: Reg) -> Op:
        if test := self.tests.get(victim):
            return Op(test.text, [(into,)], list(test.uses))
        if victim in self.holders:
            return Op("ISETP.NE.U32.AND {}, PT, {}, RZ, PT", [(into,)], [(self.holders[victim],)])
        if victim.recipe:
            return Op(victim.recipe, [(into,)], [])
        return Op(f"LDL {{}}, [{{}}+{self.slots[victim]:#x}]", [(into,)], [(STACK,)])

    def save(self, victim: Reg, source: Reg) -> Op:
        if victim in self.holders:
            return Op("SEL {}, RZ, 0x1, !{}", [(self.holders[victim],)], [(source,)])
        return Op(
            f"STL [{{}}+{self.slots[victim]:#x}], {{}}", [], [(STACK,), (source,)], Order.WRITE
        )


def spill(code: Code, victims: list[Reg], fleeting: set[Reg]) -> None:
    """Each write is saved at once and each read is fetched afresh, through `fleeting` registers."""
    homes, gone = _Homes(code, victims), set(victims)
    guards: dict[Reg, Reg] = {}  # the latest that was fetched, which the next few may share

    def renamed(vectors: list[Vector]) -> tuple[list[Vector], dict[Reg, Reg]]:
        fresh = {reg: Reg(reg.file) for vector in vectors for reg in vector if reg in gone}
        fleeting.update(fresh.values())
        return [tuple(map(fresh.get, vector, vector)) for vector in vectors], fresh

    def rewritten(op: Op) -> list[Op]:
        if op.defs and (op.defs[0][0].recipe or op.defs[0][0] in homes.tests):
            return []
        if op.text == COPY and (op.defs[0][0] in gone) != (op.uses[0][0] in gone):
            target, source = op.defs[0][0], op.uses[0][0]
            return [homes.save(target, source) if target in gone else homes.fetch(source, target)]
        if op.guard and op.uses[-1][0] in guards:
            op.uses[-1] = (guards[op.uses[-1][0]],)
        guard = op.uses[-1][0] if op.guard else None
        op.uses, fetched = renamed(op.uses)
        if guard and guard in fetched:
            guards.clear()
            guards[guard] = fetched[guard]
        op.defs, saved = renamed(op.defs)
        return [
            *(homes.fetch(victim, reg) for victim, reg in fetched.items()),
            op,
            *(homes.save(victim, reg) for victim, reg in saved.items()),
        ]

    for block in code.blocks:
        for ops in (block.head, block.body, block.tail):
            guards.clear()
            old, ops[:] = ops[:], []
            for op in old:
                for vector in op.defs + op.uses:
                    if not gone.isdisjoint(vector):
                        ops += rewritten(op)
                        break
                else:
                    ops.append(op)

"""Where each register is live, and what value it holds there.

Each instruction has two positions: it reads at the first, where copies before it write, and it
writes at the second. Two registers that hold the same value never interfere.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate

from lanewise.sass.backend.machine import COPY, Block, Code, Liveness, Op, Reg, Vector

STRIDE, WRITE = 2, 1
_LOOP_WEIGHT = 8.0

Span = tuple[int, int, Reg]  # its start, the first position after it, and the value


class Intervals:
    def __init__(self, code: Code, live: Liveness) -> None:
        self.copies: list[tuple[int, int, Op]] = []  # with their loop depth and position
        self.values = {
            op.defs[0][0]: op.uses[0][0] for b in code.blocks for op in b.head if op.text == COPY
        }
        self._blocks = code.blocks
        sizes = [STRIDE * (len(b.head) + len(b.body) + len(b.tail) + 1) for b in code.blocks]
        *self._starts, self.size = accumulate(sizes, initial=0)
        self.spans: dict[Reg, list[Span]] = defaultdict(list)  # each one's are sorted, and disjoint
        self._written: list[Vector] = []
        self._carriers = set(self.values.values())
        self._carriers.update([op.defs[0][0] for b in code.blocks for op in b.tail if op.defs])
        self._ends: dict[Reg, int] = {}  # of the spans whose start is yet to be found
        end = self.size
        for block, start in zip(reversed(code.blocks), reversed(self._starts), strict=True):
            self._cross(end, live[block], [op.defs[0][0] for op in block.tail if op.defs])
            self._scan(block, start)
            end = start
        self._cross(0, {}, [])
        self.copies.reverse()
        written = dict.fromkeys(reversed(self._written))
        assert sum(map(len, written)) == len(self.spans), "a register is read but never written"
        # By file, each once.
        self.results: dict[str, list[Vector]] = {"R": [], "P": []}
        for vector in written:
            self.results[vector[0].file].append(vector)

    def constraining(self) -> list[tuple[int, int, Op]]:
        """Like `copies`, the other instructions that have a say in which registers they get."""
        found = []
        for block, start in zip(self._blocks, self._starts, strict=True):
            for index, op in enumerate(block.ops()):
                for vector in op.uses:
                    if len(vector) > 1:
                        break
                else:
                    if not (op.merges or op.lowest):
                        continue
                found.append((block.depth, start + STRIDE * index, op))
        return found

    def value(self, reg: Reg) -> Reg:
        return self.values.get(reg, reg)

    def weights(self, file: str) -> dict[Reg, float]:
        """How often each register of the file is named as the kernel runs."""
        weights: dict[Reg, float] = defaultdict(float)
        for block in self._blocks:
            weight = _LOOP_WEIGHT ** min(block.depth, 6) / (16 if block.is_cold else 1)
            for op in block.ops():
                for vector in op.defs + op.uses:
                    for reg in vector:
                        if reg.file == file:
                            weights[reg] += weight
        return weights

    def _cross(self, position: int, live_before: dict[Reg, None], filled: list[Reg]) -> None:
        """A span runs on into the block before, unless its register is a carrier filled there."""
        ends = self._ends
        for reg in ends.keys() - live_before.keys() | ends.keys() & filled:
            end = ends.pop(reg)
            if reg.file:
                self.spans[reg].insert(0, (position, end, self.values.get(reg, reg)))
        ends.update(dict.fromkeys(live_before.keys() - ends.keys(), position))

    def _scan(self, block: Block, start: int) -> None:
        spans, ends, values, carriers = self.spans, self._ends, self.values, self._carriers
        ops, results = block.ops(), self._written
        written = start + STRIDE * len(ops) + WRITE
        for op in reversed(ops):
            written -= STRIDE
            results += op.defs[::-1] if len(op.defs) > 1 else op.defs
            if op.text == COPY:
                reg, source = op.defs[0][0], op.uses[0][0]
                end = ends.pop(reg, written + 1)
                spans[reg].insert(0, (written, end, values.get(source, source)))
                ends.setdefault(source, written)
                self.copies.append((block.depth, written - WRITE, op))
                continue
            for vector in op.defs:
                for reg in vector:
                    # What a carrier gets for the next turn is not the phi of this one.
                    value = Reg() if reg in carriers else reg
                    span = written, ends.pop(reg, 0) or written + 1, value
                    if reg in spans:
                        spans[reg].insert(0, span)
                    else:
                        spans[reg] = [span]
            if op.merges:
                for reg, old in op.merged():
                    spans[reg].insert(0, (written - WRITE, written, self.value(old)))
            for vector in op.uses:
                for reg in vector:
                    if reg not in ends:
                        ends[reg] = written

"""Where each register is live, and what value it holds there.

Each instruction has four positions: copies before it write at the first, it reads at the second and
writes at the third. Two registers that hold the same value never interfere.
"""

from __future__ import annotations

from collections import defaultdict

from lanewise.sass.backend.machine import COPY, Block, Code, Liveness, Op, Reg, Vector

STRIDE = 4
COPY_IN, READ, WRITE = range(3)
_LOOP_WEIGHT = 8.0

Span = tuple[int, int, Reg]  # its start, the first position after it, and the value


class Intervals:
    def __init__(self, code: Code, live: Liveness) -> None:
        self.ops: list[tuple[int, int, Op]] = []  # with their loop depth and position
        self.copies: list[tuple[int, int, Op]] = []  # which are not among those
        self.values = {
            op.defs[0][0]: op.uses[0][0] for b in code.blocks for op in b.head if op.text == COPY
        }
        self._blocks, starts, self.size = code.blocks, [], 0
        self.results: dict[str, list[Vector]] = {"R": [], "P": []}  # by file, each once
        self.spans: dict[Reg, list[Span]] = {}  # each register's are sorted, and disjoint
        for block in code.blocks:
            starts.append(self.size)
            self._list(block)
        self._carriers = set(self.values.values())
        self._carriers.update([op.defs[0][0] for b in code.blocks for op in b.tail if op.defs])
        self._ends: dict[Reg, int] = {}  # of the spans whose start is yet to be found
        end = self.size
        for block, start in zip(reversed(code.blocks), reversed(starts), strict=True):
            self._cross(end, live[block], [op.defs[0][0] for op in block.tail if op.defs])
            self._scan(block.ops(), start)
            end = start
        self._cross(0, {}, [])
        for spans in self.spans.values():
            spans.reverse()

    def _list(self, block: Block) -> None:
        spans, position = self.spans, self.size
        for op in block.ops():
            (self.copies if op.text == COPY else self.ops).append((block.depth, position, op))
            position += STRIDE
            for vector in op.defs:
                if vector[0] not in spans:
                    self.results[vector[0].file].append(vector)
                    for reg in vector:
                        spans[reg] = []
        self.size = position + STRIDE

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
                self.spans[reg].append((position, end, self.values.get(reg, reg)))
        ends.update(dict.fromkeys(live_before.keys() - ends.keys(), position))

    def _scan(self, ops: list[Op], start: int) -> None:
        spans, ends, values = self.spans, self._ends, self.values
        position = start + STRIDE * len(ops)
        for op in reversed(ops):
            position -= STRIDE
            written = position + WRITE
            if op.text == COPY:
                reg, source = op.defs[0][0], op.uses[0][0]
                spans[reg].append((written, ends.pop(reg, written + 1), values.get(source, source)))
                ends.setdefault(source, written)
                continue
            for vector in op.defs:
                for reg in vector:
                    # What a carrier gets for the next turn is not the phi of this one.
                    value = Reg() if reg in self._carriers else reg
                    spans[reg].append((written, ends.pop(reg, written + 1), value))
            if op.merges:
                for reg, old in op.merged():
                    spans[reg].append((position, written, self.value(old)))
            for vector in op.uses:
                for reg in vector:
                    if reg not in ends:
                        ends[reg] = written

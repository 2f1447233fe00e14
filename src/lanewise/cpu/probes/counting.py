"""The probes of `lanewise profile`: one for each stretch of code, and for accesses."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterator

from lanewise.cpu.probes import inline_counts
from lanewise.cpu.probes.prober import (
    ACTIONS,
    SPACES,
    THROUGH_DESCRIPTORS,
    Origin,
    Prober,
    anchor_of,
    in_space,
    origin_of,
    probe,
    probe_start,
    size_of,
)
from lanewise.cpu.probes.records import Spot
from lanewise.ptx import syntax
from lanewise.ssa.builder import Builder, expand
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.spaces import ACCESSES, resolve_spaces

_OPERATIONS = {"fma": 2, "mad": 2} | dict.fromkeys(
    ("add", "sub", "mul", "div", "rcp", "sqrt", "rsqrt", "sin", "cos", "ex2", "lg2", "tanh"), 1
)
_UNITS = {"f32": ("fp32", 1), "f64": ("fp64", 1), "f16": ("fp16", 1), "bf16": ("fp16", 1),
          "f16x2": ("fp16", 2), "bf16x2": ("fp16", 2)}  # fmt: skip
_MATRIX_THREADS = {"mma": 32, "wmma": 32, "wgmma": 128}
_SHAPE = re.compile(r"m(\d+)n(\d+)k(\d+)")


class Counter(Prober):
    def translating(self, origin: Origin) -> None:
        probe("instruction")

    def add_probes(self, function: Function) -> None:
        sort_blocks(function)
        resolve_spaces(function)
        sort_blocks(function)
        self._repeats: dict[Value, int] = {}
        for block in function.blocks:
            self._count_stretch(function, block)
        expand(function, self._count_access)
        probe_start(function, detail=len(self.spots))

    def _count_stretch(self, function: Function, block: Block) -> None:
        """All that a basic block does is done equally often, so one probe counts it all."""
        marks = [origin for v in block.body if v.op == "probe" and (origin := origin_of(v))]
        block.body = [value for value in block.body if value.op != "probe"]
        work: collections.Counter[tuple[str, int, str]] = collections.Counter()
        for origin in marks:
            for kind, amount in _work_of(origin.instruction):
                work[origin.file, origin.source_line, kind] += amount
        firsts: dict[object, Value] = {}
        for access in block.body:
            if counted := _counted(access):
                work[key := (counted.file, counted.source_line, _what(access))] += 1
                # Off global memory, accesses that are whole words apart cost the same.
                group = access if access.attr.space == "global" else (key, anchor_of(access)[0])
                first = firsts.setdefault(group, access)
                self._repeats[first] = self._repeats.get(first, 0) + 1
        if not work:
            return
        rows = tuple((*key, amount) for key, amount in work.items())
        spot, conditions = Spot("", 0, "stretch", work=rows), []
        if marks and marks[-1].instruction.opcode == "bra" and block.condition is not None:
            spot = Spot(marks[-1].file, marks[-1].source_line, "branch", work=rows)
            conditions = [block.condition]
        with Builder(function, block):
            shortcut = inline_counts.count_stretch
            probe("count", *conditions, shortcut=shortcut, spot=self.number(spot))

    def _count_access(self, access: Value) -> None:
        if access not in self._repeats or not (origin := origin_of(access)):
            return
        is_global = access.attr.space == "global"
        count = inline_counts.count_global if is_global else inline_counts.count_on_chip
        probe(
            count.__name__,
            in_space(access, access.args[0]),
            shortcut=count,
            spot=self.spot(origin, _what(access)),
            space=SPACES[access.attr.space],
            size=size_of(access),
            action=ACTIONS[access.op],
            detail=self._repeats[access],
        )


def _counted(value: Value) -> Origin | None:
    """Where it comes from, if it is an access that a profile shows."""
    origin = origin_of(value)
    if origin and value.op in ACCESSES and value.attr.space in SPACES:
        return None if origin.instruction.opcode in THROUGH_DESCRIPTORS else origin
    return None


def _what(access: Value) -> str:
    return f"{access.attr.space} {access.op} {size_of(access)}"


def _work_of(instruction: syntax.Instruction) -> Iterator[tuple[str, int]]:
    yield "instructions", 1
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if opcode in _OPERATIONS and instruction.types and instruction.types[0] in _UNITS:
        unit, count = _UNITS[instruction.types[0]]
        yield unit, _OPERATIONS[opcode] * count
    elif opcode == "cvt" and instruction.types == ("f64", "f32"):
        yield "floats_widened", 1
    elif opcode in _MATRIX_THREADS and not {"load", "store"} & set(modifiers):
        for shape in filter(None, map(_SHAPE.fullmatch, modifiers)):
            yield "tensor", 2 * math.prod(map(int, shape.groups())) // _MATRIX_THREADS[opcode]

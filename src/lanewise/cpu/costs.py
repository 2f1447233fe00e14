"""A rough model of a kernel's time, as scalar and as vector code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.cpu import target
from lanewise.cpu.divergence import Divergence, Flow
from lanewise.cpu.shapes import Level
from lanewise.ssa.ir import Block
from lanewise.ssa.loops import Loop
from lanewise.ssa.spaces import ACCESSES

_TRIPS = 8  # a guess, for each level of loops
# Rough cycles for one thread.
_SCALAR_OPERATION, _SCALAR_ACCESS, _MISPREDICTED = 0.35, 0.8, 4.0
_VECTOR_OPERATION, _GATHER, _SLOW_GATHER = 0.4, 1.2, 2.0
_LONG_DIVISION = 10.0
_LANES_BUSY = 0.5  # in a loop that lanes leave at different trips
_CLEAR_GAIN = 0.75


class Cost(NamedTuple):
    """Of one block, times how often it runs."""

    scalar: float
    vector: float
    flow: Flow
    loop: Loop | None


def is_clearly_better(these: Divergence, others: Divergence, isa: target.InstructionSet) -> bool:
    new, old = (
        shapes.geometry.threads * sum(cost.vector for cost in weigh(shapes, isa))
        for shapes in (these, others)
    )
    return new < _CLEAR_GAIN * old


def weigh(shapes: Divergence, isa: target.InstructionSet) -> Iterator[Cost]:
    for flow in shapes.flows:
        filtered = _behind_tests_of_data(flow, shapes)
        for block in (block for block in flow.order if block not in flow.rare):
            one, many = _costs(block, shapes, isa)
            loop = flow.forest.innermost.get(block)
            if loop and block in filtered:
                many /= _LANES_BUSY
            while loop:
                uneven = flow.is_divergent(loop) and not shapes.counts_in_step(loop)
                one, many = one * _TRIPS, many * _TRIPS / (_LANES_BUSY if uneven else 1)
                loop = loop.parent
            yield Cost(one, many, flow, flow.forest.innermost.get(block))


def _behind_tests_of_data(flow: Flow, shapes: Divergence) -> set[Block]:
    behind: set[Block] = set()
    for block in flow.order[1:]:
        source = flow.dominators.parent[block]
        is_side = block.predecessors == [source] and source.condition in shapes.from_data
        if is_side or source in behind:
            behind.add(block)
    return behind


def _costs(block: Block, shapes: Divergence, isa: target.InstructionSet) -> tuple[float, float]:
    lanes = isa.vector_bits // 32
    gather = _SLOW_GATHER if target.has_slow_vector_memory(isa) else _GATHER
    scalar = vector = 0.0
    for value in block.body:
        if value.op in ACCESSES:
            scalar += _SCALAR_ACCESS
            address = shapes[value.args[0]]
            if value.op == "atomic":
                vector += _GATHER
            elif address.level is Level.LANE:
                is_hopeful = value.attr.space != "private" and shapes.likely_run(value.args[0]) > 0
                vector += gather * value.attr.count / (1 + is_hopeful)
            else:
                span = max(address.offsets, default=0) - min(address.offsets, default=0)
                is_sparse = span > 2 * len(address.offsets) * value.attr.size
                vector += _SCALAR_ACCESS * (1 if is_sparse else 2 / lanes)
        elif value.op[1:] in ("div", "rem") and value.op[0] != "f" and value.bits > 32:
            scalar, vector = scalar + _LONG_DIVISION, vector + _LONG_DIVISION  # lane by lane
        else:
            scalar += _SCALAR_OPERATION
            if shapes[value].level is Level.LANE:
                vector += _VECTOR_OPERATION * max(value.bits, 32) / 32 / lanes
    if block.condition in shapes.from_data:
        scalar += _MISPREDICTED
    return scalar, vector

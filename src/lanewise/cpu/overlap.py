"""Keeps the regions of a kernel from adding up to much more than the kernel.

A region holds all that can run from one stop to the next, so code after stops that threads may
skip is copied into many. Where that gets out of hand, more stops end the pile.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce
from operator import or_

from lanewise.cpu.regions import Pause
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.loops import Forest, normalise_loops

_MOST_COPIES = 3  # of a block
# Operations that may be copied beyond that. More stops make threads take turns, which is slower.
_ALLOWANCE_IN_STEP, _ALLOWANCE_IN_TURNS = 30_000, 1_000


def _stops(block: Block) -> bool:
    return any(value.op in ("suspend", "barrier") for value in block.body)


def _excess(function: Function, skippable: set[Block]) -> int:
    """Of operations in all regions, over `_MOST_COPIES` of each."""
    own = {block: 1 << n for n, block in enumerate(function.blocks) if not n or _stops(block)}
    added = {block: 1 << n for n, block in enumerate(function.blocks) if block in skippable}
    if len(own) + len(added) <= _MOST_COPIES:
        return 0
    entering, changed = dict.fromkeys(function.blocks, 0), True  # regions, as bits
    while changed:
        changed = False
        for block in function.blocks:
            found = reduce(
                or_, (own.get(b) or entering[b] for b in block.predecessors), added.get(block, 0)
            )
            changed |= found != entering[block]
            entering[block] = found
    return sum(
        (regions.bit_count() - _MOST_COPIES) * (len(block.phis) + len(block.body))
        for block, regions in entering.items()
        if regions.bit_count() > _MOST_COPIES
    )


def _stop_before(function: Function, block: Block) -> None:
    body, block.body = block.body, []
    builder = Builder(function, block)
    builder.emit("progress", 0, [], "moved")
    builder.emit("suspend", 0, [], Pause("spin"))
    builder.emit("progress", 0, [], "moved")
    block.body += body


def limit_overlap(function: Function, waits: Collection[Value] | None = None) -> None:
    """`waits` are given if threads take turns anyway: operations that will stop some of them."""
    sort_blocks(function)
    skippable = {wait.block for wait in waits or () if wait.block}
    if _excess(function, skippable) <= (
        _ALLOWANCE_IN_STEP if waits is None else _ALLOWANCE_IN_TURNS
    ):
        return
    normalise_loops(function)
    ending = {loop.latches[0]: loop for loop in Forest(function).loops}
    leaving: dict[Block, set[Block]] = {}  # the stops whose regions reach the end of each block
    stopping: set[Block] = set()
    for block in function.blocks:
        # A back edge brings nothing new, or else the one stop that it is given below.
        sources = [leaving[source] for source in block.predecessors if source in leaving]
        regions = set().union(*sources) if sources else {block}
        # A region that went round a loop from its middle would have to be made reducible.
        goes_round = block in ending and not ending[block].members.isdisjoint(stopping)
        if len(regions) > _MOST_COPIES or (goes_round and not _stops(block)):
            _stop_before(function, block)
        if _stops(block):
            regions = {block}
            stopping.add(block)
        elif block in skippable:
            regions.add(block)
            stopping.add(block)
        leaving[block] = regions

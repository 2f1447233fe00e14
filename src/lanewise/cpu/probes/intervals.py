"""Finds the reads of shared memory that can meet no write between the barriers around them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.spaces import ACCESSES


def quiet_reads(function: Function, array_of: Callable[[Value], Hashable | None]) -> set[Value]:
    """This holds if a block's threads all meet at the same barriers. An unknown array is None."""
    starts = [(function.blocks[0], 0)] + [
        (block, index + 1)
        for block in function.blocks
        for index, value in enumerate(block.body)
        if value.op == "barrier"
    ]
    reads, disturbed = set[Value](), set[Value]()
    for start in starts:
        found = [v for v in _interval(*start) if v.op in ACCESSES and v.attr.space == "shared"]
        own = [value for value in found if value.op == "load" and not value.attr.volatile]
        written = {array_of(value) for value in found if value.op != "load"}
        reads.update(own)
        disturbed.update(read for read in own if not written.isdisjoint((None, array_of(read))))
    return reads - disturbed


def _interval(block: Block, index: int) -> Iterator[Value]:
    """All that can run from here to the next barrier."""
    pending, entered = [(block, index)], set[Block]()
    while pending:
        block, index = pending.pop()
        for value in block.body[index:]:
            if value.op == "barrier":
                break
            yield value
        else:
            pending += [(after, 0) for after in block.successors if after not in entered]
            entered.update(block.successors)

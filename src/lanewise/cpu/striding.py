"""Takes a block through a grid-stride loop trip by trip, which is nearer to memory's order.

One gang at a time would touch a cache line or two and jump. The trips that every thread is sure to
make go to a copy of the loop that ends in a barrier, and needs no mask.
"""

from __future__ import annotations

from lanewise.cpu.ranges import Ranges
from lanewise.ssa.build import FALSE, emit, ne, select
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import reverse_postorder
from lanewise.ssa.ir import Block, Function, Value, constant
from lanewise.ssa.loops import Loop, normalise_loops
from lanewise.ssa.operations import OPERATIONS, Barrier
from lanewise.ssa.simplify import simplify
from lanewise.ssa.spaces import ACCESSES

# With more to do in a trip, or more to carry across the barrier, memory's order gains too little.
_LONGEST_COPIED, _MOST_CARRIED = 60, 8


def stride_together(kernel: Function) -> Function | None:
    """Gives a new function, if there is such a loop."""
    accesses = (value for value in kernel.values() if value.op in ACCESSES)
    if any(value.attr.space == "private" for value in accesses):  # gangs may be sharing that
        return None
    function = kernel.copy()
    normalise_loops(function)
    start = Block()
    with Builder(function, start):
        ranges = Ranges(function)
        counts = {loop: ranges.sure_trips(loop) for loop in ranges.forest.loops if _strides(loop)}
        trips = {loop: select(item.holds, item.width, 0) for loop, item in counts.items() if item}
    if not trips:
        return None
    start.jump(function.blocks[0])
    function.blocks.insert(0, start)
    for loop, count in trips.items():
        _peel(function, loop, count)
    simplify(function)
    return function


def _strides(loop: Loop) -> bool:
    body = [value for block in loop.blocks for value in block.body]
    if loop.parent or len(body) > _LONGEST_COPIED or len(loop.header.phis) > _MOST_CARRIED:
        return False
    if [source for source, _ in loop.exits] != loop.latches or not all(map(_is_plain, body)):
        return False
    steps = [step for phi in loop.header.phis for step in loop.steps(phi) or ()]
    sources = reverse_postorder(Value("phi", 0, steps), lambda value: value.args)
    return any(value.op == "state" and value.attr == "grid_x" for value in sources)


def _is_plain(value: Value) -> bool:
    return OPERATIONS[value.op].pure or value.op in ACCESSES


def _peel(function: Function, loop: Loop, count: Value) -> None:
    header, ((latch, after),) = loop.header, loop.exits
    back = header.predecessors.index(latch)
    before, twins = header.predecessors[1 - back], dict[Value, Value]()
    copies = function.copy_blocks(loop.blocks, twins)
    first, last = copies[header], copies[latch]
    after.predecessors.remove(last)
    last.successors.clear()
    first.predecessors.clear()
    rest, choice = function.split_edge(before, header), function.new_block()
    rest.predecessors.clear()
    before.successors.clear()
    before.jump(choice)

    left = first.add_phi(64, [])
    with Builder(function, last):
        emit("barrier", 0, constant(0, 32), constant(0, 32), FALSE, attr=Barrier())
        left.args = [left - 1, count]
        last.branch(ne(left.args[0], 0), first, rest)
    with Builder(function, choice):
        choice.branch(ne(count, 0), first, rest)
    for phi in header.phis:
        twins[phi].args.append(phi.args[1 - back])
        phi.args[1 - back] = rest.add_phi(phi.bits, list(twins[phi].args))

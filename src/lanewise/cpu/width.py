"""Chooses which threads, and how many, run together, from a kernel's shapes in a warp."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lanewise.cpu import target
from lanewise.cpu.divergence import Divergence, Flow
from lanewise.cpu.geometry import WARP, Geometry
from lanewise.cpu.shapes import Level
from lanewise.ssa.graph import live_in, uses
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.loops import Loop
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.spaces import ACCESSES

WIDTHS = (1, 8, 16, 32, 64)
_WARP_OPERATIONS = ("warp_sync", "shuffle", "ballot", "routine")
_TRIPS = 8  # a guess, for each level of loops
# Rough cycles for one thread.
_SCALAR_OPERATION, _SCALAR_ACCESS, _MISPREDICTED = 0.35, 0.8, 4.0
_VECTOR_OPERATION, _GATHER, _SLOW_GATHER = 0.4, 1.2, 2.0
_LONG_DIVISION = 10.0
_SPILLS_HIDDEN = 3  # times the registers that there are
_CLEAR_LEAD, _CLEAR_GAIN = 2.5, 0.75
_HOT = 0.25  # of the costliest block's cost
_SHUFFLES = 3  # for each field of a record
_ONLY_READ = 0.25  # of a register: a loop can take its fixed operands from memory
_MANY_CHAINS = 3
_LONG_CHAIN = 24  # vector operations between barriers
_COMMUTING = ("add", "and", "or", "xor", "umin", "umax", "smin", "smax")
_LANES_BUSY = 0.5  # in a loop that lanes leave at different trips


def needs_warps(function: Function) -> bool:
    """Whether threads can tell who runs beside them. Old code relies on that through `volatile`."""
    return _reads_shared_unsynchronised(function) or any(
        value.op in _WARP_OPERATIONS or (value.op in ("load", "store") and value.attr.volatile)
        for value in function.values()
    )


def _reads_shared_unsynchronised(function: Function) -> bool:
    """Whether a load can follow a store with no barrier. Within a warp that works on a card."""
    pending, reached = [(block, False) for block in function.blocks], set[Block]()
    while pending:
        block, is_written = pending.pop()
        for value in block.body:
            if value.op == "barrier":
                is_written = False
            elif value.op in ("load", "store") and value.attr.space == "shared":
                if is_written and value.op == "load":
                    return True
                is_written = value.op == "store"
        if is_written:
            pending += [(after, True) for after in block.successors if after not in reached]
            reached.update(block.successors)
    return False


def may_be_reordered(shapes: Divergence) -> bool:
    """Whether some accesses may be contiguous in another order of threads, and none could tell."""
    values = [value for flow in shapes.flows for value in flow.function.values()]
    if any(v.op == "service" or (v.op == "atomic" and _shows_order(v, values)) for v in values):
        return False
    addresses = (value.args[0] for value in values if value.op in ("load", "store"))
    return any(_is_scattered(address, shapes) for address in addresses)


def _shows_order(atomic: Value, values: list[Value]) -> bool:
    return atomic.attr.name not in _COMMUTING or any(atomic in value.args for value in values)


def _is_scattered(address: Value, shapes: Divergence) -> bool:
    shape = shapes[address]
    if shape.level is Level.LANE:
        return address not in shapes.from_data
    return shape.pitch > 16


def is_clearly_better(these: Divergence, others: Divergence, isa: target.InstructionSet) -> bool:
    new, old = (
        shapes.geometry.threads * sum(cost for _, cost, _, _ in _weighed(shapes, isa))
        for shapes in (these, others)
    )
    return new < _CLEAR_GAIN * old


def _weighed(
    shapes: Divergence, isa: target.InstructionSet
) -> Iterator[tuple[float, float, Flow, Loop | None]]:
    """Each block's cost as scalar and as vector code, by how often it runs, and where it is."""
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
            yield one, many, flow, flow.forest.innermost.get(block)


def _behind_tests_of_data(flow: Flow, shapes: Divergence) -> set[Block]:
    behind: set[Block] = set()
    for block in flow.order[1:]:
        source = flow.dominators.parent[block]
        is_side = block.predecessors == [source] and source.condition in shapes.from_data
        if is_side or source in behind:
            behind.add(block)
    return behind


def choose_widths(shapes: Divergence, geometry: Geometry, isa: target.InstructionSet) -> list[int]:
    """The likeliest first. Where scalar code comes close to vectors, the runtime races the two."""
    blocks = list(_weighed(shapes, isa))
    scalar, vector = sum(block[0] for block in blocks), sum(block[1] for block in blocks)
    looped = sorted((block for block in blocks if block[3]), key=lambda block: -block[1])
    hot = {
        (flow, loop): 0 for _, cost, flow, loop in looped if loop and cost >= _HOT * looped[0][1]
    }
    if hot:
        first, *others = (_fitting(flow, loop, shapes, isa) for flow, loop in hot)
        width = min([first or 16, *filter(None, others)])
    else:
        computes = sum(map(len, (_vector_ops(flow.order, shapes) for flow in shapes.flows)))
        width = _busy_lanes(isa) if computes >= _LONG_CHAIN * len(shapes.flows) else WARP
    width = min(width, WARP if geometry.threads % 64 else 64)
    if scalar >= _CLEAR_LEAD * vector:
        return [width]
    return [1, width] if scalar < vector else [width, 1]


def _busy_lanes(isa: target.InstructionSet) -> int:
    """Four registers keep the units busy along a chain of operations that wait for each other."""
    return max(4 * isa.vector_bits // 32, WARP)


def _vector_ops(blocks: Iterable[Block], shapes: Divergence) -> list[str]:
    return [v.op for block in blocks for v in block.body if shapes[v].level is Level.LANE]


def _fitting(flow: Flow, loop: Loop, shapes: Divergence, isa: target.InstructionSet) -> int:
    """The widest gang that suits the loop, or 0 if it spills at any width."""
    words, busy = _pressure(flow, loop, shapes), _busy_lanes(isa)
    registers = isa.registers * isa.vector_bits // 32
    is_uneven = flow.is_divergent(loop) and not shapes.counts_in_step(loop)
    # Chains of slow operations leave time to spill for the sake of more lanes.
    chains = _float_chains(loop, shapes)
    spilling = WARP if is_uneven or chains >= _MANY_CHAINS else busy

    def fits(width: int) -> bool:
        # Lanes that have left a loop idle until the last does, so such loops stay narrow.
        if flow.is_divergent(loop) and width > busy:
            return False
        return words * width <= registers * (_SPILLS_HIDDEN if chains and width <= spilling else 1)

    return max(filter(fits, (16, 32, 64)), default=0)


def _float_chains(loop: Loop, shapes: Divergence) -> float:
    """How many words a lane can work on at once, or 0 unless floats take most of the time."""
    values = [value for block in loop.blocks for value in block.body]
    depths: dict[Value, int] = {}
    for value in (value for value in values if shapes[value].level is Level.LANE):
        before = max((depths.get(arg, 0) for arg in value.args), default=0)
        depths[value] = before + OPERATIONS[value.op].reads_floats
    floats = [value for value in depths if OPERATIONS[value.op].reads_floats]
    accesses = (v for v in values if v.op in ("load", "store") and not shapes.is_uniform(v.args[0]))
    shuffles = sum(_SHUFFLES * value.attr.count for value in accesses if value.attr.count > 1)
    if 3 * len(floats) <= len(depths) + shuffles:
        return 0
    return sum(max(value.args[0].bits // 32, 1) for value in floats) / max(depths.values())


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


def _pressure(flow: Flow, loop: Loop, shapes: Divergence) -> float:
    """The most 32-bit words a lane that the loop keeps in vectors at once."""

    def words(value: Value) -> float:
        share = 1 if value.block in loop.members else _ONLY_READ
        return max(value.bits // 32, 1) * share if shapes[value].level is Level.LANE else 0

    used = {value for block in loop.blocks for value in uses(block)}
    entering = live_in(flow.function, loop.blocks)
    most = 0.0
    for block in (block for block in loop.blocks if block not in flow.rare):
        onward = [s for s in block.successors if s in loop.members]
        live = {value for successor in onward for value in entering[successor] if value in used}
        live.update(phi.args[s.predecessors.index(block)] for s in onward for phi in s.phis)
        held = sum(map(words, live))
        for value in reversed(block.body):
            if value in live:
                live.remove(value)
                held -= words(value)
            fresh = set(value.args) - live
            live |= fresh
            held += sum(map(words, fresh))
            most = max(most, held)
    return most + 2 * flow.is_divergent(loop)  # its mask, and what lanes have left behind

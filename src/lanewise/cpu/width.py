"""Chooses how many threads run together, from a kernel's shapes in a warp."""

from __future__ import annotations

from lanewise.cpu import target
from lanewise.cpu.costs import weigh
from lanewise.cpu.divergence import Divergence, Flow
from lanewise.cpu.geometry import WARP, Geometry
from lanewise.cpu.shapes import Level
from lanewise.ssa.graph import live_in, uses
from lanewise.ssa.ir import Value
from lanewise.ssa.loops import Loop
from lanewise.ssa.operations import OPERATIONS

WIDTHS = (1, 8, 16, 32, 64)
_CLEAR_LEAD = 2.5  # of vectors over scalar code, past which the two are not raced
_HOT = 0.25  # of the costliest block's cost
_LONG_CHAIN = 24  # vector operations between barriers
_SPILLS_HIDDEN = 3  # times the registers that there are
_MANY_CHAINS = 3  # words of a lane in flight, which keep the units busy without more lanes
_SHUFFLES = 3  # for each field of a record
_ONLY_READ = 0.25  # of a register: a loop can take its fixed operands from memory


def choose_widths(shapes: Divergence, geometry: Geometry, isa: target.InstructionSet) -> list[int]:
    """The likeliest first. Where scalar code comes close to vectors, the runtime races the two."""
    costs = sorted(weigh(shapes, isa), key=lambda cost: -cost.vector)
    scalar, vector = sum(cost.scalar for cost in costs), sum(cost.vector for cost in costs)
    if looped := [(cost.vector, cost.flow, cost.loop) for cost in costs if cost.loop]:
        hot = dict.fromkeys(item[1:] for item in looped if item[0] >= _HOT * looped[0][0])
        first, *others = (_fitting(flow, loop, shapes, isa) for flow, loop in hot)
        width = min([first or 16, *filter(None, others)])
    else:
        regions = (flow.function.values() for flow in shapes.flows)
        steps = max(sum(shapes[v].level is Level.LANE for v in values) for values in regions)
        width = _busy_lanes(isa) if steps >= _LONG_CHAIN else WARP
    width = min(width, WARP if geometry.threads % 64 else 64)
    if scalar >= _CLEAR_LEAD * vector:
        return [width]
    return [1, width] if scalar < vector else [width, 1]


def _busy_lanes(isa: target.InstructionSet) -> int:
    """Four registers keep the units busy along a chain of operations that wait for each other."""
    return max(4 * isa.vector_bits // 32, WARP)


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

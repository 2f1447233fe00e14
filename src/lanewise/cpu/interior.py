"""A second version of a kernel, for the blocks that lie well inside the problem.

There every thread passes its bounds tests, no index is clamped and no access leaves the window,
so the masks and checks can go. A guard proves all that from ranges before a run of blocks starts;
where it cannot, the general version runs. A wrong guess here costs time and nothing else.
"""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu.bind import Binding, state
from lanewise.cpu.ranges import Range, Ranges, add, extent, negate
from lanewise.ssa.build import FALSE, TRUE, emit, eq, ne, resize, sle, slt, ule
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import Dominators
from lanewise.ssa.ir import Block, Function, Value, constant, signed
from lanewise.ssa.loops import normalise_loops
from lanewise.ssa.rewrite import negated
from lanewise.ssa.simplify import simplify
from lanewise.ssa.spaces import ACCESSES

_MARGIN = 64  # a constant bound below this is an edge of the problem, and one above it a size
_CLAMPS = ("smin", "smax", "umin", "umax")


class Interior(NamedTuple):
    function: Function
    guard: Function  # one block that returns whether the run may use it


def prove_static_bounds(function: Function, binding: Binding) -> None:
    """Marks the accesses to small spaces that counted loops keep in bounds."""
    normalise_loops(function)
    with Builder(Function("bounds")):
        ranges = Ranges(function)
        for value in function.values():
            size = binding.least_bytes(value.attr.space) if value.op in ACCESSES else 0
            address = ranges[value.args[0]] if size else None
            if (
                address
                and _lies_within(value, address, constant(0, 64), constant(size, 64)) is TRUE
            ):
                value.attr = value.attr._replace(in_bounds=True)


def specialise(general: Function, binding: Binding) -> Interior | None:
    function, guard = general.copy(), Function("guard")
    with Builder(guard):
        normalise_loops(function)
        demands = _assume_interior(function)
    simplify(function)
    prove_static_bounds(function, binding)
    with Builder(guard):
        ranges = Ranges(function)
        window = state("window_start", 64), state("window_limit", 64)
        for value in function.values():
            if value.op in ACCESSES and value.attr.space == "global":
                address = ranges[value.args[0]]
                if address and (holds := _lies_within(value, address, *window)) is not FALSE:
                    assert value.block is not None
                    demands.append(holds | ~ranges.reached(value.block))
                    value.attr = value.attr._replace(in_bounds=True)
        verdict = TRUE
        for demand in demands:
            verdict &= demand
        emit("return", 0, verdict)
    simplify(guard)
    return Interior(function, guard) if demands else None


def _lies_within(access: Value, address: Range, start: Value, size: Value) -> Value:
    length = access.bits // 8 if access.op == "atomic" else access.attr.size
    if 1 << address.grain < length:
        return FALSE
    offset = resize(address.low, 64) - start
    inside = ule(offset, size) & ule(offset + address.width + length, size)
    return address.holds & inside & eq(address.low & length - 1, 0)


def _assume_interior(function: Function) -> list[Value]:
    """Replaces each test of a thread's position by its likely outcome. Gives what must hold."""
    ranges, wanted = Ranges(function), _likely_outcomes(function)
    ends_loop = {
        test
        for loop in ranges.forest.loops
        for source, _ in loop.exits
        if source.condition is not None
        for test in _tests(source.condition, True, whole=False)
        if test.block in loop.members
    }
    demands, replacements = [], {}
    for value in function.values():
        if _is_sign(value) and (number := ranges[value.args[0]]) and number.is_position:
            assert value.block is not None
            numbers = extent(number, True)
            demands.append(numbers.holds & sle(0, numbers.least) | ~ranges.reached(value.block))
            replacements[value] = constant(0, value.bits)
        if value.op not in ("eq", "slt", "ult", *_CLAMPS) or value in ends_loop:
            continue
        a, b = (ranges[arg] for arg in value.args)
        if not (a and b) or a.is_position == b.is_position or (a.is_point and b.is_point):
            continue
        if value.op in _CLAMPS:
            kept = not a.is_position
            # The position is what remains, so it must lie on the inner side of the bound.
            is_less = value.op.endswith("min") != kept
            if _is_margin(b if a.is_position else a) == value.op.endswith("min"):
                continue
            x, y = (extent(item, value.op[0] == "s") for item in ((a, b) if is_less else (b, a)))
            outcome, holds = value.args[kept], x.holds & y.holds & sle(x.most, y.least)
        elif value.op == "eq":
            difference = add(a, negate(b))
            outcome, holds = FALSE, extent(difference, False).holds & ne(difference.low, 0)
        else:
            is_true = wanted.get(value, a.is_position != _is_margin(b if a.is_position else a))
            x, y = extent(a, value.op == "slt"), extent(b, value.op == "slt")
            outcome = TRUE if is_true else FALSE
            holds = x.holds & y.holds & (slt(x.most, y.least) if is_true else sle(y.most, x.least))
        if holds is not FALSE:
            assert value.block is not None
            demands.append(holds | ~ranges.reached(value.block))
            replacements[value] = outcome
    function.substitute(replacements)
    return demands


def _is_sign(value: Value) -> bool:
    """Division by a constant corrects for the sign, which hides that neighbours agree."""
    return value.op in ("ashr", "lshr") and value.args[1].known == value.bits - 1 >= 31


def _is_margin(bound: Range) -> bool:
    return bound.low.known is not None and signed(bound.low.known, bound.low.bits) < _MARGIN


def _likely_outcomes(function: Function) -> dict[Value, bool]:
    """The outcomes that lead to the side of each branch that has more to do."""
    dominators = Dominators(function)
    work: dict[Block, int] = {}
    for block in reversed(function.blocks):
        work[block] = len(block.body) + sum(work[child] for child in dominators.children[block])
    outcomes: dict[Value, bool] = {}
    for block in function.blocks:
        if block.condition is not None:
            taken, other = (work[s] * (len(s.predecessors) == 1) for s in block.successors)
            if taken != other:
                outcomes = _tests(block.condition, taken > other, whole=True) | outcomes
    return outcomes


def _tests(condition: Value, outcome: bool, whole: bool) -> dict[Value, bool]:
    """The comparisons inside a condition, each with the outcome that favours this one."""
    if (opposite := negated(condition)) is not None:
        return _tests(opposite, not outcome, whole)
    if condition.op not in ("and", "or"):
        return {condition: outcome}
    if whole and outcome != (condition.op == "and"):
        return {}  # any one of them would do
    return _tests(condition.args[0], outcome, whole) | _tests(condition.args[1], outcome, whole)

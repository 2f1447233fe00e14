"""Where a whole warp updates one address, one lane does it for all of them."""

from __future__ import annotations

from lanewise.sass.backend.native import SHARED_BASE, WHOLE_WARP, exchange, system_register
from lanewise.sass.backend.overlay.warp import SHUFFLE, reduction
from lanewise.ssa.build import TRUE, ballot, clz, emit, eq, popcount
from lanewise.ssa.builder import Cell, expand, when
from lanewise.ssa.graph import sort_blocks, uses
from lanewise.ssa.ir import Function, Value, constant

_REDUCTIONS = {"add": ".SUM", "and": "", "or": ".OR", "xor": ".XOR", "umin": ".MIN", "umax": ".MAX",
               "smin": ".MIN.S32", "smax": ".MAX.S32"}  # fmt: skip


def _is_fixed(value: Value) -> bool:
    """The same in every thread."""
    if value.op in ("add", "zext"):
        return all(map(_is_fixed, value.args))
    return value.op in ("const", "bank") or value is SHARED_BASE


def _is_sum(value: Value) -> bool:
    is_reduction = value.op == "atomic" and value.attr.name in _REDUCTIONS and value.bits == 32
    return is_reduction and _is_fixed(value.args[0])


def _count(value: Value, is_wanted: bool) -> Value:
    """All lanes add the same, so each can work out what it would have seen."""
    (address, step), lane, lanes = value.args, system_register("LANEID", 31), ballot(TRUE)
    leader, before = 31 - clz(lanes), Cell(constant(0, 32))
    with when(eq(lane, leader)):
        old = emit("atomic", 32, address, popcount(lanes) * step, attr=value.attr)
        if is_wanted:
            before.value = old
    if not is_wanted:
        return value
    first = exchange(SHUFFLE, 32, lanes, before.value, leader)
    return first + popcount(lanes & ~(-1 << lane)) * step


def _total(value: Value) -> Value:
    """Each lane gives its own, and none asks what was there."""
    address, term = value.args[0], Cell(value.args[1])
    is_whole = eq(ballot(TRUE), WHOLE_WARP)
    with when(is_whole):
        term.value = exchange(reduction(_REDUCTIONS[value.attr.name]), 32, WHOLE_WARP, term.value)
    with when(~is_whole | eq(system_register("LANEID", 31), 0)):
        emit("atomic", 32, address, term.value, attr=value.attr)
    return value


def aggregate_atomics(function: Function) -> None:
    sums = set(filter(_is_sum, function.values()))
    if not sums:
        return
    wanted = {value for block in function.blocks for value in uses(block) if value in sums}

    def lower(value: Value) -> Value | None:
        if value in sums and value.attr.name == "add" and _is_fixed(value.args[1]):
            return _count(value, value in wanted)
        return _total(value) if value in sums and value not in wanted else None

    expand(function, lower)
    sort_blocks(function)

"""Turns short branches into straight code: both sides compute, and only accesses are guarded."""

from __future__ import annotations

from typing import Any

from lanewise.sass.backend.native import is_staged
from lanewise.ssa.build import select
from lanewise.ssa.builder import Builder
from lanewise.ssa.diamonds import diamond_at, straighten
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.operations import OPERATIONS

_GUARDABLE = ("load", "store", "atomic", "guarded")
_GUARDABLE_TEXTS = ("LDGSTS", "SYNCS.ARRIVE")
_FREE = ("zext", "sext", "trunc", "part", "fneg", "fabs", "canonical_nan")
_MOST_OPERATIONS = 14
_LONGEST_MERGED = 64  # longer blocks are left for `simplify` to join, in linear time


def unguarded(value: Value) -> tuple[str, Any]:
    """Its operation and attribute."""
    op, attr = value.attr if value.op == "guarded" else (value.op, value.attr)
    return op, attr


def can_be_guarded(value: Value) -> bool:
    if value.op == "machine_effect":
        return bool(value.attr.startswith(_GUARDABLE_TEXTS) and not is_staged(value.attr))
    return OPERATIONS[value.op].pure or value.op in _GUARDABLE


def guard_value(value: Value, guard: Value) -> None:
    """A pure operation can run regardless."""
    if value.op == "guarded":
        value.args[-1] &= guard
    elif not OPERATIONS[value.op].pure:
        value.op, value.attr, value.args = "guarded", (value.op, value.attr), [*value.args, guard]


def _cost(side: Block) -> float:
    if not all(map(can_be_guarded, side.body)):
        return float("inf")
    return sum(value.op not in _FREE for value in side.body)


def _flatten(function: Function, head: Block) -> bool:
    if (diamond := diamond_at(head)) is None:
        return False
    join, sides = diamond.join, diamond.sides
    # A side that ends the thread is better left: the other threads then leave at once.
    ends = not join.successors and not join.body
    if ends and any(unguarded(value)[0] == "load" for side in sides for value in side.body):
        return False
    if sum(map(_cost, sides)) > (_MOST_OPERATIONS // 2 if ends else _MOST_OPERATIONS):
        return False
    straighten(function, diamond, guard_value)
    return True


def _join_tests(function: Function, head: Block) -> None:
    """Two tests in a row that can leave for the same place become one."""
    for at, second in enumerate(head.successors):
        out, first = head.successors[at - 1], head.condition
        is_next = second.predecessors == [head] and not second.phis and out in second.successors
        if first is None or second.condition is None or not is_next or out is head:
            continue
        if _cost(second) > _MOST_OPERATIONS - 2 or not all(
            OPERATIONS[v.op].pure for v in second.body
        ):
            continue
        stays = second.successors[0] is not out
        onward = second.successors[not stays]
        with Builder(function, head):
            goes_on = ~first if at else first
            for value in second.body:
                head.append(value)
            both = goes_on & (second.condition if stays else ~second.condition)
        edge = function.new_block()
        with Builder(function, edge):
            places = [out.predecessors.index(source) for source in (second, head)]
            for phi in out.phis:
                phi.args.append(select(goes_on, *(phi.args[place] for place in places)))
        edge.jump(out)
        out.forget(head)
        out.forget(second)
        onward.predecessors[onward.predecessors.index(second)] = head
        head.successors, head.condition, edge.predecessors = [onward, edge], both, [head]
        return


def predicate_branches(function: Function) -> None:
    """Inner branches first, so that what is left of the outer ones may be short too."""
    replacements: dict[Value, Value] = {}
    for head in function.blocks[::-1]:
        join = head.successors[0] if _flatten(function, head) else None
        if join and len(join.predecessors) == 1 and len(join.body) < _LONGEST_MERGED:
            replacements.update((phi, phi.args[0]) for phi in join.phis)
            for value in join.body:
                head.append(value)
            join.hand_exits_to(head)
        _join_tests(function, head)
    sort_blocks(function)
    function.substitute(replacements)

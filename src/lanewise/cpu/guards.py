"""Computes guarded instructions in every lane, and selects. Inline PTX is full of them."""

from __future__ import annotations

from lanewise.ssa.build import resize, select
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.operations import OPERATIONS

_LONGEST_ARM = 3  # operations
_COSTLY = ("udiv", "urem", "sdiv", "srem", "fdiv", "fsqrt", "lookup", "part")


def select_for_guards(function: Function) -> None:
    replacements: dict[Value, Value] = {}
    for arm in filter(_is_short_detour, function.blocks):
        (head,), (join,) = arm.predecessors, arm.successors
        assert head.condition is not None
        for value in arm.body:
            head.append(value)
        with Builder(function, head) as builder:
            builder.site = arm.body[0].site if arm.body else None
            taken = head.condition if head.successors[0] is arm else ~head.condition
            for phi in join.phis:
                inside, outside = (phi.args[join.predecessors.index(b)] for b in (arm, head))
                replacements[phi] = _choose(taken, inside, outside)
        head.condition, head.successors = None, [join]
        join.predecessors, join.phis = [head], []
    sort_blocks(function)
    function.substitute(replacements)


def _is_short_detour(arm: Block) -> bool:
    if len(arm.predecessors) != 1 or len(arm.successors) != 1 or arm.phis:
        return False
    is_cheap = all(OPERATIONS[value.op].pure and value.op not in _COSTLY for value in arm.body)
    is_detour = set(arm.successors[0].predecessors) == {arm, *arm.predecessors}
    return is_detour and is_cheap and len(arm.body) <= _LONGEST_ARM


def _choose(taken: Value, inside: Value, outside: Value) -> Value:
    is_complement = inside.op == "xor" and inside.args[1].known == (1 << inside.bits) - 1
    if is_complement and inside.args[0] is outside:
        return outside ^ resize(taken, inside.bits, signed=True)
    return select(taken, inside, outside)

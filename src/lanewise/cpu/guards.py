"""Computes both sides of a short branch in every lane, and selects. Inline PTX is full of them."""

from __future__ import annotations

from lanewise.ssa.build import resize, select
from lanewise.ssa.diamonds import diamond_at, straighten
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Function, Value
from lanewise.ssa.operations import OPERATIONS

_LONGEST_SIDE = 3  # operations
_COSTLY = ("udiv", "urem", "sdiv", "srem", "fdiv", "fsqrt", "lookup", "part")


def select_for_guards(function: Function) -> None:
    for diamond in filter(None, map(diamond_at, reversed(function.blocks))):
        bodies = [side.body for side in diamond.sides]
        if all(len(body) <= _LONGEST_SIDE and all(map(_is_cheap, body)) for body in bodies):
            straighten(function, diamond, choose=_choose)
    sort_blocks(function)


def _is_cheap(value: Value) -> bool:
    return OPERATIONS[value.op].pure and value.op not in _COSTLY


def _choose(test: Value, a: Value, b: Value) -> Value:
    for changed, kept, when in ((a, b, test), (b, a, ~test)):
        is_complement = changed.op == "xor" and changed.args[1].known == (1 << kept.bits) - 1
        if is_complement and changed.args[0] is kept:
            return kept ^ resize(when, kept.bits, signed=True)
    return select(test, a, b)

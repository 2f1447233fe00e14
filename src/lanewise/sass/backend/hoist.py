"""Lifts slow work that does not change out of loops, such as the reciprocal of a divisor.

The front end has lifted all that it could see, so this looks only at what the expansions made.
"""

from __future__ import annotations

from lanewise.sass.backend.native import COLD, opcode_of
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Function, Value
from lanewise.ssa.loops import Forest, Loop, normalise_loops
from lanewise.ssa.operations import OPERATIONS

_SLOW = ("MUFU", "I2F", "F2I", "F2F")
_MOST_SLOW = 9  # of a loop: each result takes registers for the whole of it


def _is_slow(value: Value) -> bool:
    return value.op == "machine" and opcode_of(value.attr) in _SLOW


def _worth_lifting(loop: Loop) -> list[Value]:
    """The slow values that are the same in each turn, and what they need and lead to."""
    fixed: dict[Value, bool] = {}  # whether each is slow, or follows from one that is
    room = _MOST_SLOW
    for block in loop.blocks:
        for value in () if any(value.attr == COLD for value in block.body) else block.body:
            inner = [arg for arg in value.args if arg.block in loop.members]
            is_fixed = OPERATIONS[value.op].pure and all(map(fixed.__contains__, inner))
            if is_fixed and value.op != "part" and (room := room - _is_slow(value)) >= 0:
                fixed[value] = _is_slow(value) or any(map(fixed.__getitem__, inner))
    for value in reversed(fixed):
        if fixed[value]:
            fixed.update((arg, True) for arg in value.args if arg in fixed)
    return [value for value, is_wanted in fixed.items() if is_wanted]


def hoist_invariants(function: Function) -> None:
    if not any(any(map(_is_slow, block.body)) for block in function.blocks[1:]):
        return
    if not any(map(_worth_lifting, Forest(function).loops)):
        return
    normalise_loops(function)
    for loop in reversed(Forest(function).loops):
        (preheader,) = (block for block in loop.header.predecessors if block not in loop.members)
        for value in _worth_lifting(loop):
            preheader.append(value)
        for block in loop.blocks:
            block.body = [value for value in block.body if value.block is block]
    sort_blocks(function)

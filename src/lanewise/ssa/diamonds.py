"""Branches whose ways meet again at once, and how to run both ways in a row instead."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lanewise.ssa.build import select
from lanewise.ssa.builder import Builder
from lanewise.ssa.ir import Block, Function, Value


class Diamond(NamedTuple):
    head: Block
    ways: list[Block | None]  # the block on the way of each successor, if there is one
    join: Block

    @property
    def sides(self) -> list[Block]:
        return [side for side in self.ways if side]


def diamond_at(head: Block) -> Diamond | None:
    if head.condition is None:
        return None
    ways = [
        block if len(block.predecessors) == len(block.successors) == 1 and not block.phis else None
        for block in head.successors
    ]
    (first, second), (taken, otherwise) = ways, head.successors
    if first and second and first.successors == second.successors:
        found = Diamond(head, ways, first.successors[0])
    elif first and first.successors[0] is otherwise:
        found = Diamond(head, [first, None], otherwise)
    elif second and second.successors[0] is taken:
        found = Diamond(head, [None, second], taken)
    else:
        return None
    return None if found.join is head else found


def straighten(
    function: Function,
    diamond: Diamond,
    guard: Callable[[Value, Value], None] = lambda value, condition: None,
    choose: Callable[[Value, Value, Value], Value] = select,
) -> None:
    """Moves the sides into the head. `guard` keeps a value from acting where it should not."""
    head, ways, join = diamond
    sources, condition = [side or head for side in ways], head.condition
    assert condition is not None
    with Builder(function, head):
        for side, truth in zip(ways, (True, False), strict=True):
            if side:
                holds = condition if truth else ~condition
                for value in side.body:
                    guard(value, holds)
                    head.append(value)
        places = [join.predecessors.index(source) for source in sources]
        for phi in join.phis:
            phi.args.append(choose(condition, phi.args[places[0]], phi.args[places[1]]))
    join.predecessors.append(head)
    for source in sources:
        join.forget(source)
    head.successors, head.condition = [join], None

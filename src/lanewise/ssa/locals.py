"""Between Locals and SSA values, in both directions."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from lanewise.ssa.graph import Dominators, sort_blocks
from lanewise.ssa.ir import Block, Function, Local, Value, constant


def read(local: Local) -> Value:
    return Value("get", local.bits, [], local)


def write(local: Local, value: Value) -> Value:
    return Value("set", 0, [value], local)


def promote_locals(function: Function) -> None:
    """Cytron's construction. A Local that was never written reads as zero."""
    sort_blocks(function)
    writers: dict[Local, list[Block]] = {}
    readers: dict[Local, list[Block]] = {}
    for block in function.blocks:
        for value in block.body:
            if value.op == "set":
                blocks = writers.setdefault(value.attr, [])
                if not blocks or blocks[-1] is not block:
                    blocks.append(block)
            elif value.op == "get" and writers.get(value.attr, [None])[-1] is not block:
                readers.setdefault(value.attr, []).append(block)
    if not writers and not readers:
        return
    dominators = Dominators(function)
    phis = _place_phis(dominators, writers, readers)

    contents: dict[Local, Value] = {}
    shadowed: list[dict[Local, Value | None]] = []
    replacements: dict[Value, Value] = {}
    is_untouched = replacements.keys().isdisjoint
    for block, entering in dominators.walk:
        if not entering:
            for local, earlier in shadowed.pop().items():
                contents[local] = constant(0, local.bits) if earlier is None else earlier
            continue
        saved: dict[Local, Value | None] = {}
        shadowed.append(saved)
        for local, phi in phis.get(block, ()):
            saved[local], contents[local] = contents.get(local), phi
        body = []
        for value in block.body:
            if value.op == "get":
                held = contents.get(value.attr)
                replacements[value] = constant(0, value.bits) if held is None else held
            elif value.op == "set":
                saved.setdefault(value.attr, contents.get(value.attr))
                contents[value.attr] = replacements.get(value.args[0], value.args[0])
            else:
                if not is_untouched(value.args):
                    value.args = list(map(replacements.get, value.args, value.args))
                body.append(value)
        block.body = body
        for successor in block.successors:
            index = successor.predecessors.index(block)
            for local, phi in phis.get(successor, ()):
                if local in contents:
                    phi.args[index] = contents[local]
    function.substitute(replacements, in_bodies=False)


def _place_phis(
    dominators: Dominators, writers: dict[Local, list[Block]], readers: dict[Local, list[Block]]
) -> dict[Block, list[tuple[Local, Value]]]:
    frontiers = dominators.frontiers()
    phis: dict[Block, list[tuple[Local, Value]]] = {}
    for local, reading in readers.items():
        stack = writers.get(local, [])
        if len(stack) == 1 and all(
            block is not stack[0] and dominators.dominates(stack[0], block) for block in reading
        ):
            continue
        placed: set[Block] = set()
        while stack:
            for join in frontiers[stack.pop()]:
                if join not in placed:
                    placed.add(join)
                    stack.append(join)
                    unset = [constant(0, local.bits)] * len(join.predecessors)
                    phis.setdefault(join, []).append((local, join.add_phi(local.bits, unset)))
    return phis


def demote_phis(block: Block) -> list[Local]:
    """Replaces the block's phis by Locals, so that edges into it can be changed freely."""
    for phi in block.phis:
        local = Local(phi.bits)
        for source, arg in zip(block.predecessors, phi.args, strict=True):
            source.append(write(local, arg))
        phi.op, phi.args, phi.attr = "get", [], local
    homes = [phi.attr for phi in block.phis]
    block.body[:0], block.phis = block.phis, []
    return homes


def demote(
    function: Function,
    values: Iterable[Value],
    applies: Callable[[Value, Block], bool] = lambda value, block: value.block is not block,
) -> dict[Value, Local]:
    """Writes each value to a Local, and reads that in the blocks for which `applies` holds."""
    homes = {value: Local(value.bits) for value in values}
    if not homes:
        return homes

    def fetched(value: Value, block: Block) -> Value:
        if value in homes and applies(value, block):
            return block.append(read(homes[value]))
        return value

    for block in function.blocks:
        body, block.body = block.body, []
        for phi in block.phis:
            if phi in homes:
                block.append(write(homes[phi], phi))
        for value in body:
            value.args = [fetched(arg, block) for arg in value.args]
            block.append(value)
            if value in homes:
                block.append(write(homes[value], value))
        if block.condition is not None:
            block.condition = fetched(block.condition, block)
        for successor in block.successors:
            index = successor.predecessors.index(block)
            for phi in successor.phis:
                phi.args[index] = fetched(phi.args[index], block)
    return homes

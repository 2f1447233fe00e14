"""Rewriting, value numbering, branch folding and dead-code removal, until little changes."""

from __future__ import annotations

from itertools import filterfalse

from lanewise.ssa.build import FALSE, TRUE
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import Dominators, sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.locals import promote_locals
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.rewrite import negated

_MOST_ROUNDS = 4
_NEGLIGIBLE = 500  # another round is not worth it for one phi among so many values
_NEVER_DEAD = {op for op, operation in OPERATIONS.items() if not operation.removable}


def simplify(function: Function) -> None:
    promote_locals(function)
    remove_dead_values(function)
    _remove_trivial_phis(function)
    _merge_blocks(function)
    for _ in range(_MOST_ROUNDS):
        _rewrite(function)
        folded = _fold_branches(function)
        size = sum(len(block.body) for block in function.blocks)
        folded |= _remove_trivial_phis(function) * _NEGLIGIBLE > size
        remove_dead_values(function)
        _merge_blocks(function)
        if not folded:
            break


def _rewrite(function: Function) -> None:
    replacements: dict[Value, Value] = {}
    is_untouched = replacements.keys().isdisjoint
    marks: list[int] = []
    with Builder(function) as builder:
        available = builder.available
        for block, entering in Dominators(function).walk:
            if not entering:
                for _ in range(len(available) - marks.pop()):
                    available.popitem()
                continue
            marks.append(len(available))
            builder.block, body, block.body = block, block.body, []
            for value in body:
                if replacements and not is_untouched(value.args):
                    value.args = list(map(replacements.get, value.args, value.args))
                if value.op == "trap" and value.args[0] is FALSE:
                    continue
                builder.site = value.site
                if (placed := builder.place(value)) is not value:
                    replacements[value] = placed
    function.substitute(replacements, in_bodies=False)


def _fold_branches(function: Function) -> bool:
    folded = False
    for block in function.blocks:
        if block.condition is None:
            continue
        if (opposite := negated(block.condition)) is not None:
            block.condition = opposite
            block.successors.reverse()
        if block.condition.op == "const":
            block.successors.pop(block.condition is TRUE).forget(block)
            block.condition, folded = None, True
    if folded:
        sort_blocks(function)
    return folded


def _remove_trivial_phis(function: Function) -> int:
    replacements: dict[Value, Value] = {}
    is_untouched, changed = replacements.keys().isdisjoint, True
    while changed:
        changed = False
        for block in function.blocks:
            for phi in block.phis:
                first, last = phi.args[0], phi.args[-1]
                differ = phi is not first is not last is not phi
                if differ and first not in replacements and last not in replacements:
                    continue
                distinct = set(phi.args)
                while not is_untouched(distinct):
                    distinct = set(map(replacements.get, distinct, distinct))
                distinct.discard(phi)
                if len(distinct) == 1:
                    replacements[phi], changed = distinct.pop(), True
            if changed and not is_untouched(block.phis):
                block.phis = [phi for phi in block.phis if phi not in replacements]
    function.substitute(replacements)
    return len(replacements)


def remove_dead_values(function: Function) -> None:
    """One sweep backwards settles all but what only a loop's next turn uses."""
    used = {block.condition for block in function.blocks}
    dead = set()
    doubtful = set()
    for block in reversed(function.blocks):
        for value in reversed(block.phis + block.body):
            if value in used or value.op in _NEVER_DEAD:
                used.update(value.args)
            else:
                dead.add(value)
                doubtful.add(block)
    revived = list(filter(used.__contains__, dead))
    dead.difference_update(revived)
    for value in revived:  # it grows as we go
        for arg in value.args:
            if arg in dead:
                dead.remove(arg)
                revived.append(arg)
    for block in doubtful if dead else ():
        block.phis = list(filterfalse(dead.__contains__, block.phis))
        block.body = list(filterfalse(dead.__contains__, block.body))


def _merge_blocks(function: Function) -> None:
    """Joins straight lines of blocks, and lets edges skip empty ones."""
    for block in function.blocks:
        while len(block.successors) == 1:
            only = block.successors[0]
            if len(only.predecessors) > 1 or only.phis:
                break
            for value in only.body:
                block.append(value)
            only.hand_exits_to(block)
    for block in function.blocks[1:]:
        if len(block.successors) == 1 and not block.body and not block.phis:
            _bypass(block, block.successors[0])
    sort_blocks(function)


def _bypass(empty: Block, target: Block) -> None:
    index = target.predecessors.index(empty)
    for source in list(empty.predecessors) if target is not empty else ():
        if target not in source.successors:
            source.successors[source.successors.index(empty)] = target
            target.predecessors.append(source)
            for phi in target.phis:
                phi.args.append(phi.args[index])
            empty.forget(source)
        elif all(
            phi.args[index] is phi.args[target.predecessors.index(source)] for phi in target.phis
        ):
            source.successors, source.condition = [target], None
            empty.forget(source)

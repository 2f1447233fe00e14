"""Instruction selection: from SSA to machine code with unlimited registers."""

from __future__ import annotations

from importlib import import_module

from lanewise.sass.backend import machine
from lanewise.sass.backend.machine import (
    BRANCH,
    IDENTITY,
    Code,
    Op,
    Order,
    Reg,
    Vector,
    copy,
    registers_for,
)
from lanewise.sass.backend.native import COLD, SHARED_BASE
from lanewise.sass.backend.selection.selector import RULES, Selector, Word, loading
from lanewise.sass.backend.selection.warpgroup import close_block
from lanewise.sass.backend.target import BLOCK_BASE, DESCRIPTOR, Refusal, Target
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.loops import Forest, Loop

for _family in ("integers", "logic", "effects"):
    import_module(f"{__name__}.{_family}")


def _split_edges(function: Function) -> None:
    """So that a phi's copy runs only on its own way. A loop's latch copies before it branches."""
    place = {block: index for index, block in enumerate(function.blocks)}
    for block in list(function.blocks):
        for target in list(block.successors) if len(block.successors) > 1 else ():
            if target.phis and place[target] > place[block]:
                function.split_edge(block, target)
    sort_blocks(function)


def _nest(loop: Loop | None) -> list[Loop]:
    return [*_nest(loop.parent), loop] if loop else []


def _fill(s: Selector, carrier: Reg, word: Word) -> Op:
    if isinstance(word, Reg):
        return copy(carrier, word)
    if carrier.file == "P":
        source = s.predicate(word)
        used = [source.regs] if source.regs else []
        return Op(f"PLOP3.LUT {{}}, PT, {source.text}, {IDENTITY}", [(carrier,)], used)
    return Op(loading(word), [(carrier,)], [])


def _select_block(
    s: Selector, block: Block, carriers: dict[Value, Vector], is_header: bool
) -> None:
    for phi in block.phis:
        regs = s.results[phi] = registers_for(phi.bits) if is_header else carriers[phi]
        if is_header:  # its carrier is filled while this turn's value may still be needed
            s.block.head += map(copy, regs, carriers[phi])
    for value in block.body:
        if not (rule := RULES.get(value.op)):
            raise Refusal(value.site)
        s.site, args = value.site, value.args
        # Python calls faster without a star.
        words = rule(s, value, args[0], args[1]) if len(args) == 2 else rule(s, value, *args)
        s.results[value] = words or ()
    close_block(s)
    for successor in block.successors:
        index, tail = successor.predecessors.index(block), s.block.tail
        for phi in successor.phis:
            for carrier, word in zip(carriers[phi], s.words(phi.args[index])):  # noqa: B905
                tail.append(_fill(s, carrier, word))
    if block.condition is not None:
        branch = Op(BRANCH, [], [], Order.WALL)
        s.put_guard(branch, s.word(block.condition))
        s.block.tail.append(branch)


def select_instructions(function: Function, target: Target, awaits_products: bool) -> Code:
    _split_edges(function)
    forest, s = Forest(function), Selector(function, target, awaits_products)
    nests = {block: _nest(forest.innermost.get(block)) for block in forest.compact_order()}
    blocks = {block: machine.Block(len(nest)) for block, nest in nests.items()}
    carriers = {phi: registers_for(phi.bits) for block in blocks for phi in block.phis}
    for block, made in blocks.items():
        made.successors = [blocks[other] for other in block.successors]
        made.predecessors = [blocks[other] for other in block.predecessors]
        # Where a rare case proved certain, its mark has come to lie on the main way.
        is_side = len(block.predecessors) == 1 and len(block.predecessors[0].successors) > 1
        made.is_cold = is_side and any(value.attr == COLD for value in block.body)
        preheader = None
        if nests[block]:
            outer = nests[block][0]
            (preheader,) = (blocks[b] for b in outer.header.predecessors if b not in outer.members)
        s.move_to(made, preheader)
        _select_block(s, block, carriers, block in forest.headed_by)
    s.code.blocks = list(blocks.values())
    if s.use_counts[SHARED_BASE]:
        s.code.prologue.insert(0, f"S2UR UR{BLOCK_BASE - 1}, SR_CgaCtaId")
        s.code.prologue.append(f"USHF.L.U32 UR{BLOCK_BASE}, UR{BLOCK_BASE - 1}, 0x18, URZ")
    if s.uses_descriptor:
        s.code.prologue.append(f"ULDC.64 UR{DESCRIPTOR}, c[0x0][{target.descriptor:#x}]")
    machine.remove_dead_code(s.code)
    return s.code

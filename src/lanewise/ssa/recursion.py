"""Calls that cannot be inlined become jumps, with a stack in local memory.

The result is one ordinary flow graph, so recursion needs nothing from later passes.
"""

from __future__ import annotations

from lanewise.ptx import syntax
from lanewise.ptx.layout import place
from lanewise.ssa.build import eq, load, resize, special, store, trap, ult
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import cycles, live_in, uses
from lanewise.ssa.inline import (
    Program,
    argument_widths,
    calls,
    result_widths,
    returns,
    take_results,
)
from lanewise.ssa.ir import Block, Function, Local, Value, constant, given
from lanewise.ssa.locals import demote
from lanewise.ssa.simplify import simplify

_FRAME_ALIGN = 16
_STACK_OPERATIONS = {"stack_top": "get", "set_stack_top": "set"}
# The back end supplies where the stack starts and ends in local memory.
STACK_START, STACK_END = special("stack_start"), special("stack_end")


class _Routine:
    """The one copy of a function, and the Locals through which it is called."""

    def __init__(self, function: Function, source: syntax.Function) -> None:
        self.entry = function.new_block()
        self.arguments = [Local(bits) for bits in argument_widths(source)]
        self.results = [Local(bits) for bits in result_widths(source)]
        self.caller = Local(32)
        self.exit = function.new_block()
        self.continuations: list[Block] = []


def flatten(program: Program) -> Function:
    """The kernel with no call left, but those to the device's services."""
    recursive = {f for group in cycles(list(program.functions), program.callees) for f in group}
    remaining = program.inline(recursive)
    kernel = program.functions[program.kernel]
    if not remaining and not kernel.has(_STACK_OPERATIONS):
        return kernel
    flat, stack = Function(program.kernel.name), Local(32)
    routines = {source: _Routine(flat, source) for source in (program.kernel, *remaining)}
    with Builder(flat) as builder:
        builder.set(stack, STACK_START)
        builder.block.jump(routines[program.kernel].entry)
    for source, routine in routines.items():
        body = program.functions[source]
        for value in body.values():
            if value.op in _STACK_OPERATIONS:
                value.op, value.attr = _STACK_OPERATIONS[value.op], stack
        _open_frame(body, source, routine, stack, source in recursive)
        _replace_calls(body, routines, stack)
        for end in returns(body.blocks):
            end.body.pop()
            end.jump(routine.exit)
        flat.blocks += body.blocks
        routine.entry.jump(body.blocks[0])
    for routine in routines.values():
        with Builder(flat, routine.exit) as builder:
            for number, continuation in enumerate(routine.continuations[:-1]):
                builder.jump_if(eq(builder.get(routine.caller), number), continuation)
            if routine.continuations:
                builder.jump(routine.continuations[-1])
    simplify(flat)
    return flat


def _open_frame(
    body: Function, source: syntax.Function, routine: _Routine, stack: Local, recursive: bool
) -> None:
    """Reads the arguments on entry, and hands back the results and the stack on return."""
    inputs = [value for block in body.blocks for value in uses(block) if value.op == "symbol"]
    own = [symbol for symbol in dict.fromkeys(inputs) if recursive and is_local(symbol)]
    layout = place([symbol.attr for symbol in own])
    first = body.blocks[0]
    body.blocks.insert(0, Block())
    with Builder(body) as builder:
        base, caller = builder.get(stack), builder.get(routine.caller)
        replacements = {
            given("argument", local.bits, index): builder.get(local)
            for index, local in enumerate(routine.arguments)
        }
        frame = base + (layout.align - 1) & -layout.align if layout.align > _FRAME_ALIGN else base
        for symbol in own:
            replacements[symbol] = resize(frame + layout.offsets[symbol.attr], 64)
        builder.set(stack, frame + (layout.size + _FRAME_ALIGN - 1 & -_FRAME_ALIGN))
        builder.block.jump(first)
    body.substitute(replacements)
    for end in returns(body.blocks):
        builder = Builder(body, end)
        for local, word in zip(routine.results, end.body.pop().args, strict=True):
            builder.set(local, word)
        builder.set(stack, base)
        builder.set(routine.caller, caller)
        builder.emit("return", 0, [])


def is_local(symbol: Value) -> bool:
    return isinstance(symbol.attr, syntax.Variable) and symbol.attr.space in ("local", "param")


def _replace_calls(body: Function, routines: dict[syntax.Function, _Routine], stack: Local) -> None:
    sites = []
    for call in reversed([call for call in calls(body) if call.attr in routines]):
        block = call.block
        assert block is not None
        tail = body.split_block(block, block.body.index(call) + 1)
        block.jump(tail)
        take_results(body, call, tail, routines[call.attr].results)
        sites.append((call, tail))
    live = live_in(body, [tail for _, tail in sites])
    homes = demote(body, dict.fromkeys(value for values in live.values() for value in values))
    for call, tail in sites:
        block, routine = tail.predecessors.pop(), routines[call.attr]
        block.body.remove(call)
        block.successors.clear()
        saved = [homes[value] for value in live[tail]]
        saved.sort(key=lambda local: -local.bits)  # so that each is aligned
        offsets = [0]
        for local in saved:
            offsets.append(offsets[-1] + max(local.bits, 32) // 8)
        size = offsets[-1] + _FRAME_ALIGN & -_FRAME_ALIGN  # never 0, so every recursion has an end
        with Builder(body, block) as builder:
            top = builder.get(stack)
            trap(ult(STACK_END, top + size), "STACK_OVERFLOW")
            for local, offset in zip(saved, offsets, strict=False):
                word = resize(builder.get(local), max(local.bits, 32))
                store("local", resize(top + offset, 64), word)
            builder.set(stack, top + size)
            for local, word in zip(routine.arguments, call.args, strict=True):
                builder.set(local, word)
            builder.set(routine.caller, constant(len(routine.continuations), 32))
            block.jump(routine.entry)
        routine.continuations.append(body.new_block())
        with Builder(body, routine.continuations[-1]) as builder:
            top = builder.get(stack) - size
            builder.set(stack, top)
            for local, offset in zip(saved, offsets, strict=False):
                word = load("local", resize(top + offset, 64), max(local.bits, 32))
                builder.set(local, resize(word, local.bits))
            builder.block.jump(tail)

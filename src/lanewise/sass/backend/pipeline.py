"""One kernel, from PTX to lines of assembly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ptx import layout, syntax
from lanewise.sass.backend.addresses import join_loads, separate_offsets
from lanewise.sass.backend.aggregate import aggregate_atomics
from lanewise.sass.backend.allocate import allocate_registers
from lanewise.sass.backend.bind import Addresses, Binding
from lanewise.sass.backend.convergence import reconverge
from lanewise.sass.backend.hoist import hoist_invariants
from lanewise.sass.backend.layout import lay_out, reserve_registers
from lanewise.sass.backend.lower import choose_instructions, expand_atomics, expand_routines
from lanewise.sass.backend.machine import Code, live_out
from lanewise.sass.backend.overlay import consumer_for
from lanewise.sass.backend.predicate import predicate_branches
from lanewise.sass.backend.schedule import schedule
from lanewise.sass.backend.selection import select_instructions
from lanewise.sass.backend.target import SYSTEM_CALLS, Options, Refusal, Target
from lanewise.sass.backend.unroll import lines_kept_rolled, unroll_loops
from lanewise.sass.backend.widen import widen_narrow_values
from lanewise.sass.words import MOST_REGISTERS
from lanewise.ssa.inline import Program
from lanewise.ssa.ir import Function
from lanewise.ssa.pipeline import dump, stage
from lanewise.ssa.recursion import flatten
from lanewise.ssa.simplify import simplify

_REGISTER_FILE, _REGISTER_UNIT, _LEAST_REGISTERS = 65536, 8, 24
_MOST_PARAMETER_BYTES = 4096
_MARGINS, _LARGEST_RETRIED = (0, 3, 6), 2000


class Compiled(NamedTuple):
    lines: list[str]
    code: Code
    binding: Binding


def _ssa_passes(binding: Binding) -> list[tuple[int, Callable[[Function], None]]]:
    """Each with the least optimisation level at which it runs."""
    return [
        (0, binding.bind_inputs),
        (0, binding.bind_spaces),
        (0, binding.bind_operations),  # after that, which looks for conversions of addresses
        (0, binding.bind_constants),
        (2, binding.promote_frame),  # before a division's expansion splits its loop into blocks
        (2, aggregate_atomics),
        (0, expand_atomics),
        (0, expand_routines),
        (0, choose_instructions),
        (0, simplify),
        (2, hoist_invariants),
        (1, predicate_branches),
        (2, partial(unroll_loops, kept_rolled=lines_kept_rolled(binding.module, binding.kernel))),
        (0, binding.bind_constants),  # again, now that more addresses are known
        (0, widen_narrow_values),
        (0, separate_offsets),
        (2, join_loads),
        (0, simplify),
        (0, reconverge),  # last: it fixes the flow graph
    ]


def _most_registers(binding: Binding, options: Options) -> int:
    """What lets the blocks that the kernel's launch bounds ask for fit on a multiprocessor."""
    directives = binding.kernel.directives
    most = directives.get("maxnreg", (options.most_registers,))[0]
    if threads := binding.most_threads:
        warps = -(-threads // 32) * directives.get("minnctapersm", (1,))[0]
        share = _REGISTER_FILE // (-(-warps // 4) * 4 * 32)
        most = min(most, share // _REGISTER_UNIT * _REGISTER_UNIT)
    return max(min(most, MOST_REGISTERS), _LEAST_REGISTERS)


def _allocated(function: Function, binding: Binding, options: Options) -> Code:
    """A small kernel that just misses the registers that it aimed for is scheduled again."""
    goal = limit = _most_registers(binding, options)
    with stage("select_instructions"):
        code = select_instructions(function, binding.target, options.awaits_products)
        code.frame = -(-binding.frame.size // 4) * 4
        reserve_registers(code, binding.target)
        live = live_out(code)
    restore = code.saved() if code.size <= _LARGEST_RETRIED else None
    for margin in _MARGINS:
        if margin and restore:
            restore()
        if options.level >= 1:
            with stage("schedule"):
                goal = schedule(code, live, limit, margin)
        with stage("allocate_registers"):
            used = allocate_registers(code, live, limit)
        if not 0 < used - goal <= _MARGINS[-1] or not restore or code.size > _LARGEST_RETRIED:
            break
    return code


def _compile(binding: Binding, options: Options) -> Compiled:
    if binding.padding + binding.parameters.size > _MOST_PARAMETER_BYTES:
        raise Refusal(None, f"more than {_MOST_PARAMETER_BYTES} bytes of parameters")
    function: Function
    consumer = consumer_for(binding.target)
    with stage("translate", lambda: [function]):
        function = flatten(Program(binding.module, binding.kernel, SYSTEM_CALLS, consumer))
    for level, step in _ssa_passes(binding):
        if level <= options.level:
            with stage(getattr(step, "func", step).__name__, lambda: [function]):
                step(function)
    code = _allocated(function, binding, options)
    with stage("lay_out"):
        code.sources = {} if options.records_lines else None
        lines = lay_out(code, binding.target, binding.frame.align)
    dump("lay_out", lambda: "\n".join(lines))
    return Compiled(lines, code, binding)


def compile_kernel(
    module: syntax.Module,
    kernel: syntax.Function,
    target: Target,
    addresses: Addresses,
    options: Options,
) -> Compiled:
    try:
        return _compile(Binding(module, kernel, target, addresses), options)
    except Refusal as refusal:
        line = refusal.site.line if refusal.site else 0
        names = (
            "`" + ".".join((item.opcode, *item.modifiers)) + "`"
            for function in layout.reachable(module, kernel)
            for item in layout.instructions(function)
            if item.line == line
        )
        what = refusal.what or " or ".join(dict.fromkeys(names))
        place = f"{module.path}:{line}" if line else f"{module.path}: `{kernel.name}`"
        raise UnsupportedError(f"{place}: error: the back end does not implement {what}") from None

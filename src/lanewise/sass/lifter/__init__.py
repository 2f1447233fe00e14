"""From machine code back to PTX, so that the virtual device can run it.

Each instruction becomes a few PTX instructions on variables that stand for the registers, and so
gets its meaning from `ssa/meanings`. Control fields are ignored: the hazard checker judges those.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib import import_module

from lanewise.binary import attributes, elf
from lanewise.binary.cubin import RELOCATION_TYPES, Cubin, Function, Section, Symbol
from lanewise.errors import UnsupportedError
from lanewise.sass.backend.module import DIRECTIVES, MANAGED, VARIABLES
from lanewise.sass.backend.target import TARGETS
from lanewise.sass.lifter.kernel import FRAME, LIFTS, SHARED, Kernel, Unliftable, identifier
from lanewise.sass.lifter.system import SYSTEM_FUNCTIONS
from lanewise.sass.syntax import format_instruction
from lanewise.sass.words import WORD_SIZE

for _family in ("numbers", "copies", "matrices", "textures"):
    import_module(f"{__name__}.{_family}")

_WIDEST_SWIZZLE = 1024  # bytes: shared memory starts at a multiple of it, as on the card
_TENSOR_MAP = 128  # bytes: no parameter needs more alignment
_RECURSION_STACK = 8192  # more bytes for a kernel that asks where its stack ends


def _alignment(offset: int, most: int) -> int:
    return min(offset & -offset or most, most)


def _variable(symbol: Symbol, section: Section) -> str:
    items = list(map(str, section.data[symbol.value :][: symbol.size]))
    for offset, kind, target, addend in section.relocations:
        if 0 <= (at := offset - symbol.value) < symbol.size:
            address = identifier(target)
            address = f"generic({address})" if kind == RELOCATION_TYPES["R_CUDA_G64"] else address
            items[at : at + 8] = (f"{0xFF << 8 * n:#x}({address}+{addend or 0})" for n in range(8))
    space = ".const" if section.name == VARIABLES else ".global"
    space += " .attribute(.managed)" * bool(symbol.other & MANAGED)
    shape = f".align {_alignment(symbol.value, section.align)} .u8"
    initial = f" = {{{', '.join(items)}}}" if items else ""
    return f"{space} {shape} {identifier(symbol.name)}[{symbol.size}]{initial};"


def _variables(cubin: Cubin) -> Iterator[str]:
    sections = {
        section.name: section
        for section in cubin.sections
        if section.name == VARIABLES or section.name.startswith(".nv.global")
    }
    symbols = [s for s in cubin.symbols if s.section in sections and s.type == elf.OBJECT]
    symbols.sort(key=lambda symbol: (symbol.section, symbol.value))
    texts = [_variable(symbol, sections[symbol.section]) for symbol in symbols]
    if any(section.relocations for section in sections.values()):  # they may name later ones
        yield from (".extern " + re.sub(r" = .*", ";", text) for text in texts)
    yield from (".visible " + text for text in texts)


def _body(kernel: Kernel, function: Function) -> None:
    statements = kernel.statements
    kernel.polls = any(statement.opcode == "YIELD" for statement in statements)
    targets = {statement.target for statement in statements if statement.opcode == "BRA"}
    for index, statement in enumerate(statements):
        instruction, address = statement.instruction, index * WORD_SIZE
        if address in targets:
            kernel.start_block(address)
        try:
            if instruction is None or instruction.opcode not in LIFTS:
                raise Unliftable
            kernel.lift(instruction, address)
        except (Unliftable, KeyError, ValueError, TypeError):
            text = format_instruction(instruction) if instruction else f"{statement.word:#034x}"
            place = f"at {address:#x} of `{function.name}`"
            raise UnsupportedError(f"the virtual device cannot run `{text}`, {place}") from None


def _kernel(cubin: Cubin, function: Function) -> Iterator[str]:
    kernel = Kernel(cubin, function, TARGETS[cubin.sm])
    _body(kernel, function)
    parameters = (
        f".param .align {_alignment(offset, _TENSOR_MAP)} .b8 {kernel.parameter(number)}[{size}]"
        for number, (offset, size) in enumerate(kernel.parameters)
    )
    yield f".visible .entry {function.name}({', '.join(parameters)})"
    for directive, name in DIRECTIVES.items():
        for attribute in attributes.find(function.attributes, name):
            yield f".{directive} {', '.join(map(str, attribute.values))}"
    yield "{"
    yield from kernel.declarations()
    sizes = (s.size for s in cubin.sections if s.name == ".nv.shared." + function.name)
    shared = max(next(sizes, 0) - cubin.reserved_shared, 0)
    if shared:
        yield f".shared .align {_WIDEST_SWIZZLE} .b8 {SHARED}_static[{shared}];"
    yield f"mov.u32 {SHARED}, {SHARED}_{'static' if shared else 'dynamic'};"
    if stack := (function.stack or 0) + _RECURSION_STACK * kernel.finds_stack_end:
        yield f".local .align 16 .b8 {FRAME}_bytes[{stack}];"
        yield f"mov.u32 {FRAME}, {FRAME}_bytes; add.u32 {FRAME}_top, {FRAME}, {stack};"
    yield from kernel.lines
    yield "}"


def lift(cubin: Cubin) -> str:
    if cubin.sm not in TARGETS or cubin.relocatable:
        kind = "relocatable code" if cubin.relocatable else f"machine code for {cubin.target}"
        raise UnsupportedError(f"the virtual device cannot run {kind}")
    lines = [".version 8.8", f".target {cubin.target}", ".address_size 64"]
    lines.append(f".extern .shared .align 16 .b8 {SHARED}_dynamic[];")
    lines += (
        SYSTEM_FUNCTIONS[s.name].declaration(s.name)
        for s in cubin.symbols
        if s.name in SYSTEM_FUNCTIONS
    )
    lines += _variables(cubin)
    for function in cubin.functions:
        if function.is_kernel:
            lines += _kernel(cubin, function)
    return "\n".join(lines) + "\n"

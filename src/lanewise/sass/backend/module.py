"""A PTX module to a cubin: its variables, and each kernel assembled and checked for hazards."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from lanewise.binary import cubin, elf
from lanewise.binary.attributes import Attribute, named
from lanewise.binary.cubin import RELOCATION_TYPES, Cubin, Parameter, Relocation, Section, Symbol
from lanewise.binary.line_writer import line_table
from lanewise.binary.lines import Place
from lanewise.errors import LanewiseError, UnsupportedError
from lanewise.ptx import layout, syntax
from lanewise.ptx.targets import capability
from lanewise.sass import hazards
from lanewise.sass.assemble import Item, Line, assemble_code
from lanewise.sass.backend import ampere
from lanewise.sass.backend.bind import SYSTEM_STACK, Addresses
from lanewise.sass.backend.layout import SYSTEM_REGISTERS
from lanewise.sass.backend.pipeline import Compiled, compile_kernel
from lanewise.sass.backend.target import BULK_GROUPS, SMALL_GROUPS, SYSTEM_CALLS, TARGETS, Options
from lanewise.sass.syntax import SassError, parse_instruction
from lanewise.sass.words import WORD_SIZE, Control
from lanewise.ssa.pipeline import stage

VARIABLES, ADDRESSES = ".nv.constant3", ".nv.constant4"
_INITIALISED, _ZEROED = ".nv.global.init", ".nv.global"
MANAGED = 0x04  # in a variable's symbol
_DEFAULT_STACK = 1024
_POINTER = 8
_MOST_UNCOLLECTED = 300_000  # objects
_CONTROLS = {
    "LDGDEPBAR": Control(2, write=SMALL_GROUPS),
    "UTMACMDFLUSH": Control(2, read=BULK_GROUPS),
}
# The card fetches ahead of the last instruction.
_PADDING = cubin.CODE_ALIGNMENT // WORD_SIZE
DIRECTIVES = {
    "maxntid": "MAX_THREADS",
    "reqntid": "REQNTID",
    "reqnctapercluster": "CTA_PER_CLUSTER",
}


class _HazardError(UnsupportedError):
    pass


def _contents(
    module: syntax.Module, variable: syntax.Variable, start: int, names: dict[syntax.Variable, str]
) -> tuple[bytearray, list[Relocation]]:
    data, relocations = bytearray((variable.initial or b"").ljust(variable.size, b"\0")), []
    for offset, size, target, addend, generic, first in variable.relocations:
        if isinstance(target, syntax.Function):
            value = layout.function_address(module, target) + addend
        elif target.space == "const" and not generic:
            value = layout.constant_layout(module).offsets[target] + addend
        else:
            pieces = (
                other.size
                for other in variable.relocations
                if (other.offset - other.first_byte, other.target) == (offset - first, target)
            )
            if target not in names or sum(pieces) != _POINTER:
                what = f"this address of `{target.name}` in the initialiser of `{variable.name}`"
                raise UnsupportedError(f"{module.path}: error: the back end cannot place {what}")
            if not first:
                kind = RELOCATION_TYPES["R_CUDA_G64" if generic else "R_CUDA_64"]
                relocations.append(Relocation(start + offset, kind, names[target], addend))
            continue
        data[offset : offset + size] = value.to_bytes(_POINTER, "little")[first : first + size]
    return data, relocations


def _add_variables(module: syntax.Module, result: Cubin) -> None:
    variables = layout.global_variables(module).items()
    names = {item: name for name, item in variables if item.linkage != "extern"}
    zeroed = [
        v for v in names if v.space == "global" and not (v.initial or v.relocations or v.managed)
    ]
    layouts = {
        VARIABLES: layout.constant_layout(module),
        _ZEROED: layout.place(zeroed),
        _INITIALISED: layout.place(v for v in names if v.space == "global" and v not in zeroed),
    }
    for name, (offsets, size, align) in layouts.items():
        if not offsets:
            continue
        flags = elf.ALLOC if name == VARIABLES else elf.ALLOC | elf.WRITE
        section = Section(name, elf.NOBITS if name == _ZEROED else elf.PROGBITS, flags, align)
        data = bytearray(0 if name == _ZEROED else size)
        for variable, start in offsets.items():
            if variable not in names:
                continue
            if name != _ZEROED:
                contents, relocations = _contents(module, variable, start, names)
                data[start : start + variable.size] = contents
                section.relocations += relocations
            symbol = Symbol(names[variable], name, start, variable.size, binding=elf.LOCAL)
            result.symbols.append(symbol._replace(other=MANAGED * variable.managed))
        section.data, section.size = bytes(data), size
        result.sections.append(section)


def _add_addresses(addresses: Addresses, result: Cubin) -> None:
    if slots := addresses.slots:
        kind = RELOCATION_TYPES["R_CUDA_64"]
        section = Section(ADDRESSES, align=_POINTER, data=bytes(_POINTER * len(slots)))
        section.relocations = [Relocation(offset, kind, name) for name, offset in slots.items()]
        result.sections.append(section)
        result.symbols += (Symbol(name, type=elf.FUNC) for name in slots if name in SYSTEM_CALLS)


def _attributes(compiled: Compiled) -> list[Attribute]:
    binding = compiled.binding
    directives = binding.kernel.directives
    found = [
        named(attribute, *(*directives[directive], 1, 1)[:3])
        for directive, attribute in DIRECTIVES.items()
        if directive in directives
    ]
    if "explicitcluster" in directives or "reqnctapercluster" in directives:
        found.append(named("EXPLICIT_CLUSTER"))
    if compiled.code.barriers:
        found.append(named("NUM_BARRIERS", compiled.code.barriers))
    if binding.uses_reserved_shared:
        found.append(named("RESERVED_SMEM_USED"))
    if binding.system_calls:
        found.append(named("EXTERNS", *binding.system_calls))
    return found


@lru_cache(1 << 14)
def _line(text: str, is_hopper: bool) -> Line:
    instruction = parse_instruction(text if is_hopper else ampere.respell(text))
    if instruction.opcode == "IMMA" and instruction.has("SP") and is_hopper:
        instruction = instruction._replace(hidden=0)  # a reuse bit that nvdisasm does not print
    return Line(instruction, _CONTROLS.get(instruction.opcode))


def _assemble(compiled: Compiled, places: dict[str, dict[int, Place]]) -> cubin.Function:
    """Adds the kernel's source lines to `places`."""
    binding = compiled.binding
    is_hopper = binding.target.is_hopper
    items: list[Item] = [
        text[:-1] if text[-1] == ":" else _line(text, is_hopper) for text in compiled.lines
    ]
    if not is_hopper:
        items = ampere.with_caution(items)
    count = len(items) - list(map(type, items)).count(str)
    items += [parse_instruction("NOP")] * (-count % _PADDING + _PADDING)
    try:
        with stage("assemble"):
            assembly = assemble_code(items, binding.target.sm)
    except SassError as error:
        raise UnsupportedError(
            f"the back end cannot encode `{binding.kernel.name}`: {error}"
        ) from None
    registers = max(assembly.registers, SYSTEM_REGISTERS * compiled.code.has_calls)
    with stage("check_hazards"):
        found = hazards.check_flow(assembly.flow, registers)
    if found:
        where = f"at {found[0].user * WORD_SIZE:#x} of `{binding.kernel.name}`"
        raise _HazardError(f"the back end made a hazard {where}: {found[0].message}")
    for label, source in (compiled.code.sources or {}).items():
        file, _, line = source.rpartition(":")
        rows, offset = places.setdefault(binding.kernel.name, {}), assembly.labels[label]
        if source or offset not in rows:
            rows[offset] = file, int(line or 0)
    stack = (_DEFAULT_STACK + SYSTEM_STACK * bool(binding.system_calls)) * binding.has_stack
    parameters = binding.parameters.offsets.items()
    return cubin.Function(
        binding.kernel.name,
        assembly.code,
        registers,
        compiled.code.frame + stack,
        compiled.code.frame,
        [Parameter(binding.padding + offset, item.size) for item, offset in parameters],
        _attributes(compiled),
    )


class Trace(NamedTuple):
    """What became of each kernel, for a caller that shows the code and does not run it."""

    places: dict[str, dict[int, Place]]  # line 0 starts code that comes from no one line
    refusals: dict[str, UnsupportedError]


def _finished(
    compiled_with: Callable[[Options], Compiled],
    options: Options,
    places: dict[str, dict[int, Place]],
) -> tuple[Compiled, cubin.Function]:
    """If a `wgmma` is disturbed while it runs, the kernel is compiled again, to await each one."""
    compiled = compiled_with(options)
    try:
        return compiled, _assemble(compiled, places)
    except _HazardError:
        if options.awaits_products or not any(op.lowest for op in compiled.code.ops()):
            raise
    return _finished(compiled_with, options._replace(awaits_products=True), places)


def compile_module(
    module: syntax.Module,
    sm: int,
    specific: bool = False,
    options: Options | None = None,
    trace: Trace | None = None,
) -> tuple[Cubin, dict[str, int]]:
    """Also gives how many bytes of registers each kernel spills.

    With a `trace`, a kernel that is refused is noted there and left out.
    """
    name = f"sm_{sm}{'a' * specific}"
    if sm not in TARGETS:
        known = ", ".join(f"sm_{number}" for number in TARGETS)
        raise UnsupportedError(f"the back end makes no machine code for {name}, only for {known}")
    if capability(module.target) > sm or (module.target.endswith("a") and module.target != name):
        raise LanewiseError(f"{module.path}: error: PTX for {module.target} cannot become {name}")
    result, addresses, spills = Cubin(sm, specific, capability(module.target)), Addresses(), {}
    places, options = trace.places if trace else {}, options or Options()
    for kernel in module.functions.values():
        if kernel.is_kernel and kernel.is_defined:
            if result.functions and gc.get_count()[0] > _MOST_UNCOLLECTED:
                gc.collect(0)  # what the last kernels left, if collection is off
            try:
                compiled, function = _finished(
                    partial(compile_kernel, module, kernel, TARGETS[sm], addresses), options, places
                )
                result.functions.append(function)
            except UnsupportedError as refusal:
                if not trace:
                    raise
                trace.refusals[kernel.name] = refusal
                continue
            spills[kernel.name] = compiled.code.spilled
            if (shared := compiled.binding.shared).offsets:
                result.sections.append(
                    result.shared_section(kernel.name, shared.size, shared.align)
                )
    _add_variables(module, result)
    _add_addresses(addresses, result)
    if places:
        result.sections.append(line_table(result, places))
    return result, spills

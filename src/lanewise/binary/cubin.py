"""A cubin as a compiler thinks of it: functions, data and symbols that refer to others by name.

`cubin_reader.read` makes one from bytes, and `cubin_writer.write` lays it out again. A section's
name also names its start. Where symbols share a name, the later ones are `name@1`, `name@2`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from lanewise.binary import elf
from lanewise.binary.attributes import Attribute, named

INFO, CALLGRAPH, PROTOTYPE, COMPAT = 0x70000000, 0x70000001, 0x70000002, 0x70000086
CONSTANT_BANK_0 = 0x70000064  # the section type of a bank, in a relocatable cubin
OS_ABI, ABI_VERSION = 0x41, 8
ENTRY = 0x10  # in a kernel's symbol
SPECIFIC_TARGET = 0x09  # the attribute of `.nv.compat` that tells sm_90a from sm_90
TOOLKIT = 130
NO_SYMBOL = "@0"
CODE_ALIGNMENT = 128

# Two kinds of our own, which the writer resolves: a u32 that holds a symbol's index, or the offset
# of a text in the string table.
SYMBOL_INDEX, STRING_OFFSET = -1, -2
RELOCATION_TYPES = {
    "SYMBOL_INDEX": SYMBOL_INDEX,
    "STRING_OFFSET": STRING_OFFSET,
    "R_CUDA_64": 0x02,
    "R_CUDA_G64": 0x04,
    "R_CUDA_ABS32_32": 0x37,
    "R_CUDA_ABS32_LO_32": 0x38,
    "R_CUDA_ABS32_HI_32": 0x39,
    "R_CUDA_ABS47_34": 0x3A,
    "R_CUDA_ABS16_32": 0x3B,
    "R_CUDA_CONST_FIELD19_40": 0x40,
    "R_CUDA_CONST_FIELD21_38": 0x42,
    "R_CUDA_YIELD_OPCODE9_0": 0x44,
    "R_CUDA_YIELD_CLEAR_PRED4_87": 0x45,
    "R_CUDA_UNUSED_CLEAR64": 0x49,
    "R_CUDA_ABS24_40": 0x4A,
    "R_CUDA_ABS55_16_34": 0x4B,
    "R_CUDA_UNIFIED": 0x66,
    "R_CUDA_ABS56_16_34": 0x72,
}
RELOCATION_NAMES = {type: name for name, type in RELOCATION_TYPES.items()}


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: str
    addend: int | None = 0  # None: it is in the place itself


class Symbol(NamedTuple):
    name: str
    section: str = ""  # none if it is undefined
    value: int = 0
    size: int = 0
    type: int = elf.OBJECT
    binding: int = elf.GLOBAL
    other: int = 0


class Parameter(NamedTuple):
    offset: int
    size: int
    flags: int = 0x1F000  # the bank, and a pointer's space and alignment


@dataclass
class Section:
    name: str
    type: int = elf.PROGBITS
    flags: int = elf.ALLOC
    align: int = 1
    data: bytes = b""
    size: int = 0  # counts only in a section that has no bytes in the file
    entry_size: int = 0
    owner: str = ""  # the function that it belongs to
    relocations: list[Relocation] = field(default_factory=list)


@dataclass
class Function:
    """A section of code. The subroutines in it are symbols."""

    name: str
    code: bytes = b""
    registers: int = 0
    stack: int | None = None  # with everything that it calls; a linker works it out
    frame: int = 0
    parameters: list[Parameter] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    relocations: list[Relocation] = field(default_factory=list)
    binding: int = elf.GLOBAL
    other: int = ENTRY
    align: int = CODE_ALIGNMENT

    @property
    def is_kernel(self) -> bool:
        return bool(self.other & ENTRY)

    @property
    def section(self) -> str:
        return ".text." + self.name

    @property
    def bank(self) -> str:
        return ".nv.constant0." + self.name


@dataclass
class Cubin:
    sm: int
    specific: bool = False  # sm_90a
    virtual_sm: int = 0  # of the PTX that it came from, if that was older
    toolkit: int = TOOLKIT
    relocatable: bool = False
    functions: list[Function] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)  # besides functions and sections
    attributes: list[Attribute] = field(default_factory=list)
    compatibility: list[Attribute] = field(default_factory=list)

    @property
    def target(self) -> str:
        return f"sm_{self.sm}{'a' * self.specific}"

    @property
    def reserved_shared(self) -> int:
        """The system's bytes at the start of shared memory, which a kernel's section includes."""
        return 0x400 if self.sm >= 90 else 0

    def static_shared(self, kernel: str) -> int:
        sizes = (each.size for each in self.sections if each.name == ".nv.shared." + kernel)
        return max(sum(sizes) - self.reserved_shared, 0)

    def shared_section(self, kernel: str, size: int, align: int) -> Section:
        flags, size = elf.ALLOC | elf.WRITE, self.reserved_shared + size
        return Section(".nv.shared." + kernel, elf.NOBITS, flags, align, size=size, owner=kernel)

    def parameter_bank(self, kernel: Function) -> tuple[Section, list[Attribute]]:
        """Constant bank 0 and its description. The writer adds them if a kernel lacks the bank."""
        start = 0x160 if self.sm < 90 else 0x210 if self.sm < 100 else 0x380
        size = max((offset + size for offset, size, _ in kernel.parameters), default=0)
        type = CONSTANT_BANK_0 if self.relocatable else elf.PROGBITS
        bank = Section(kernel.bank, type, elf.ALLOC, 4, bytes(start + size), owner=kernel.name)
        attributes = [
            named("KPARAM_INFO", 0, offset << 16 | ordinal, size << 18 | flags)
            for ordinal, (offset, size, flags) in reversed(list(enumerate(kernel.parameters)))
        ]
        if kernel.parameters:
            attributes.append(named("CBANK_PARAM_SIZE", size))
            attributes.append(named("PARAM_CBANK", kernel.bank, size << 16 | start))
        return bank, attributes

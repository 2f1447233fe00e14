"""The ELF container of a cubin, as numbered sections and symbols. It trusts no size or index."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lanewise.errors import LanewiseError

CUDA_MACHINE = 190
RELOCATABLE, EXECUTABLE = 1, 2
PROGBITS, SYMTAB, STRTAB, RELA, NOTE, NOBITS, REL = 1, 2, 3, 4, 7, 8, 9
WRITE, ALLOC, EXECUTE, INFO_LINK = 1, 2, 4, 0x40
NOTYPE, OBJECT, FUNC, SECTION = 0, 1, 2, 3
LOCAL, GLOBAL, WEAK = 0, 1, 2
MOST_SECTIONS = 0xFF00
LARGEST_ALIGNMENT = 1 << 21  # of a section that has bytes in the file

_MAGIC = b"\x7fELF\x02\x01\x01"
# magic, OS ABI, ABI version, type, machine, version, section table, flags, header size,
# size of a program header, size of a section header, sections, the section of their names
_HEADER = struct.Struct("<7sBB7xHHI16xQIHH2xHHH")
_TABLES = struct.Struct("<32xQQ6xHHHH")
HEADER_BYTES = _HEADER.size
_SECTION = struct.Struct("<IIQ8xQQIIQQ")
_PROGRAM_HEADER_SIZE = 56
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATIONS = {RELA: struct.Struct("<QIIq"), REL: struct.Struct("<QII")}
# Sections and names may overlap, so a small file could otherwise unfold without bound.
_MOST_OVERLAP = 16


class Section(NamedTuple):
    name: str
    type: int
    flags: int = 0
    data: bytes = b""
    size: int = 0  # counts only where there is no data
    link: int = 0
    info: int = 0
    align: int = 1
    entry_size: int = 0
    offset: int = 0  # where it was read from


class Symbol(NamedTuple):
    name: str
    type: int = NOTYPE
    binding: int = LOCAL
    other: int = 0
    section: int = 0
    value: int = 0
    size: int = 0


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int | None = None  # None: it is in the place itself


class File(NamedTuple):
    os_abi: int
    abi_version: int
    type: int
    flags: int
    sections: list[Section]
    symbols: list[Symbol]


def damaged(why: str) -> LanewiseError:
    return LanewiseError(f"damaged cubin: {why}")


def is_cubin(data: bytes) -> bool:
    return data.startswith(_MAGIC[:6]) and data[18:20] == CUDA_MACHINE.to_bytes(2, "little")


def extent(header: bytes) -> int:
    """The size of a file that is known only by its address. Its tables of headers come last."""
    segments, sections, segment_size, segment_count, size, count = _TABLES.unpack_from(header)
    return int(max(segments + segment_size * segment_count, sections + size * count))


def has_no_bytes(type: int) -> bool:
    """Relocatable cubins have types of their own for global, local and shared memory."""
    return type in (NOBITS, 0x70000007, 0x70000009, 0x7000000A, 0x70000015)


class _Budget:
    def __init__(self, data: bytes) -> None:
        self.left = _MOST_OVERLAP * len(data)

    def take(self, data: bytes, start: int, end: int) -> bytes:
        self.left -= end - start
        if self.left < 0:
            raise damaged("its sections or names overlap")
        return data[start:end]

    def name(self, table: bytes, start: int) -> str:
        if (end := table.find(b"\0", start)) < 0:
            raise damaged("a name lies outside its string table")
        return self.take(table, start, end).decode(errors="surrogateescape")


def read(data: bytes) -> File:
    if not is_cubin(data):
        raise LanewiseError("not a cubin")
    if len(data) < _HEADER.size:
        raise damaged("its header is cut short")
    _, os_abi, abi, type, _, _, table, flags, _, _, row_size, count, names = _HEADER.unpack_from(
        data
    )
    if row_size != _SECTION.size or table + count * row_size > len(data) or names >= count:
        raise damaged("its section table is cut short")
    budget, sections, name_offsets = _Budget(data), list[Section](), []
    for row in _SECTION.iter_unpack(data[table : table + count * row_size]):
        name, kind, section_flags, offset, size, link, info, align, entry_size = row
        end = offset if has_no_bytes(kind) else offset + size
        if end > max(len(data), offset):
            raise damaged(f"section {len(sections)} ends past the end of the file")
        contents = budget.take(data, offset, end) if end > offset else b""
        sections.append(
            Section("", kind, section_flags, contents, size, link, info, align, entry_size, offset)
        )
        name_offsets.append(name)
    sections = [
        section._replace(name=budget.name(sections[names].data, offset))
        for section, offset in zip(sections, name_offsets, strict=True)
    ]
    return File(os_abi, abi, type, flags, sections, list(_read_symbols(sections, budget)))


def _read_symbols(sections: list[Section], budget: _Budget) -> Iterator[Symbol]:
    table = next((section for section in sections if section.type == SYMTAB), None)
    if table is None:
        return
    if table.link >= len(sections):
        raise damaged("its symbols have no string table")
    for offset, info, other, section, value, size in _rows(table, SYMBOL):
        if len(sections) <= section < MOST_SECTIONS:
            raise damaged(f"a symbol is in section {section}, which does not exist")
        name = budget.name(sections[table.link].data, offset)
        yield Symbol(name, info & 15, info >> 4, other, section, value, size)


def _rows(section: Section, row: struct.Struct) -> Iterator[tuple[Any, ...]]:
    if len(section.data) % row.size:
        raise damaged(f"the last row of {section.name} is cut short")
    return row.iter_unpack(section.data)


def relocations(file: File, section: Section) -> list[Relocation]:
    """The rows of a REL or RELA section."""
    rows = [Relocation(*row) for row in _rows(section, RELOCATIONS[section.type])]
    if section.info >= len(file.sections) or any(r.symbol >= len(file.symbols) for r in rows):
        raise damaged(f"{section.name} names a section or a symbol that does not exist")
    return rows


def pack_relocations(type: int, rows: Sequence[Relocation]) -> bytes:
    return b"".join(RELOCATIONS[type].pack(*row[: 4 if type == RELA else 3]) for row in rows)


# `write` puts these after the null section, so the caller's sections count from FIRST_SECTION.
_NAMES_INDEX, _STRINGS_INDEX, SYMTAB_INDEX, FIRST_SECTION = 1, 2, 3, 4


def write(file: File, texts: Sequence[str] = ()) -> bytes:
    """The symbols start with the null one, and the local ones come first.

    `texts` lead the string table, at the offsets that `string_table` gives them.
    """
    if FIRST_SECTION + len(file.sections) > MOST_SECTIONS:
        raise LanewiseError(f"a cubin holds at most {MOST_SECTIONS} sections")
    strings, starts = string_table([*texts, *(symbol.name for symbol in file.symbols)])
    symbols = b"".join(
        SYMBOL.pack(start, s.binding << 4 | s.type, s.other, s.section, s.value, s.size)
        for s, start in zip(file.symbols, starts[len(texts) :], strict=True)
    )
    local_count = sum(symbol.binding == LOCAL for symbol in file.symbols)
    sections = [
        Section("", 0, align=0),
        Section(".shstrtab", STRTAB),
        Section(".strtab", STRTAB, data=strings),
        Section(".symtab", SYMTAB, 0, symbols, 0, _STRINGS_INDEX, local_count, 8, SYMBOL.size),
        *file.sections,
    ]
    names, starts = string_table([section.name for section in sections])
    sections[_NAMES_INDEX] = sections[_NAMES_INDEX]._replace(data=names)
    image, table = bytearray(_HEADER.size), bytearray(_SECTION.size)
    for s, start in zip(sections[1:], starts[1:], strict=True):
        if s.data and s.align > LARGEST_ALIGNMENT:
            raise LanewiseError(f"{s.name} is aligned to more than {LARGEST_ALIGNMENT} bytes")
        image += bytes(-len(image) % max(s.align, 1) if s.data else 0)
        size = s.size if has_no_bytes(s.type) else len(s.data)
        table += _SECTION.pack(
            start, s.type, s.flags, len(image), size, s.link, s.info, s.align, s.entry_size
        )
        image += s.data
    image += bytes(-len(image) % 8)
    image[: _HEADER.size] = _HEADER.pack(
        *(_MAGIC, file.os_abi, file.abi_version, file.type, CUDA_MACHINE, 1, len(image)),
        *(file.flags, _HEADER.size, _PROGRAM_HEADER_SIZE, _SECTION.size, len(sections)),
        _NAMES_INDEX,
    )
    return bytes(image + table)


def string_table(names: list[str]) -> tuple[bytes, list[int]]:
    table, starts = bytearray(1), []
    for name in names:
        starts.append(len(table) if name else 0)
        table += name.encode(errors="surrogateescape") + b"\0" * bool(name)
    return bytes(table), starts

"""Device code inside host files: the sections of ELF objects, and the members of archives."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from lanewise import files
from lanewise.errors import LanewiseError

FATBIN_SECTION = ".nv_fatbin"
RELOCATABLE_FATBIN_SECTION = "__nv_relfatbin"

_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_ARCHIVE, _THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
_FILE_HEADER = struct.Struct("<40xQ10xHHH")  # section table: offset, row size, rows, row of names
_SECTION_HEADER = struct.Struct("<I20xQQI")  # name, offset, size, link
_EXTENT, _EXTENT_AT = struct.Struct("<QQ"), 24
_SEE_FIRST_ROW = 0xFFFF
_MEMBER_HEADER = struct.Struct("16s32x10s2x")  # name, size


class _Section(NamedTuple):
    header_at: int
    offset: int
    size: int


def is_elf(data: bytes) -> bool:
    return data.startswith(_ELF_64_LITTLE)


def is_archive(data: bytes) -> bool:
    return data.startswith((_ARCHIVE, _THIN_ARCHIVE))


def may_have_section(data: bytes, name: str) -> bool:
    """A quick test of an object or an archive."""
    return name.encode() in data or data.startswith(_THIN_ARCHIVE)


def section_contents(elf: bytes, name: str) -> list[bytes]:
    return [elf[found.offset : found.offset + found.size] for found in _sections(elf, name)]


def with_section(elf: bytes, name: str, contents: bytes) -> bytes:
    """The object with new contents in that section, if it has it. No relocation may lie there."""
    result = bytearray(elf)
    for section in _sections(elf, name):
        result += bytes(-len(result) % 16)
        _EXTENT.pack_into(result, section.header_at + _EXTENT_AT, len(result), len(contents))
        result += contents
    return bytes(result)


def members(archive: bytes, folder: str) -> Iterator[tuple[str, bytes]]:
    """Each member's name and bytes. A thin archive names files, starting from `folder`."""
    long_names, offset = b"", len(_ARCHIVE)
    while offset < len(archive):
        try:
            label, digits = _MEMBER_HEADER.unpack_from(archive, offset)
            label, size = label.rstrip(), abs(int(digits))
            is_table = label in (b"/", b"//", b"/SYM64/")
            if label.startswith(b"/") and not is_table:
                label = long_names[int(label[1:]) : long_names.index(b"\n", int(label[1:]))]
        except (struct.error, ValueError):
            raise LanewiseError(f"damaged archive: bad member header at byte {offset}") from None
        offset += _MEMBER_HEADER.size
        name = os.fsdecode(label.removesuffix(b"/"))
        if archive.startswith(_THIN_ARCHIVE) and not is_table:
            yield name, files.read(os.path.join(folder, name.partition("\0")[0]))
            continue
        contents = archive[offset : offset + size]
        offset += size + size % 2
        if label == b"//":
            long_names = contents
        elif not is_table:
            yield name, contents


def _sections(elf: bytes, wanted: str) -> list[_Section]:
    try:
        table, row_size, count, names_row = _FILE_HEADER.unpack_from(elf)
        if not table:
            return []
        # Numbers too large for the file header are kept in the first row.
        _, _, large_count, large_names_row = _SECTION_HEADER.unpack_from(elf, table)
        names_row = large_names_row if names_row == _SEE_FIRST_ROW else names_row
        names = _SECTION_HEADER.unpack_from(elf, table + names_row * row_size)[1]
        sections = []
        for at in range(table, table + (count or large_count) * row_size, row_size):
            name, offset, size, _ = _SECTION_HEADER.unpack_from(elf, at)
            if elf.startswith(wanted.encode() + b"\0", names + name):
                sections.append(_Section(at, offset, size))
        return sections
    except (struct.error, ValueError, OverflowError):
        raise LanewiseError("damaged ELF file: its section table is cut short") from None

"""Writes the two forms of a C library: an ELF shared object and an archive."""

from __future__ import annotations

import struct

from lanewise.native.loader import PAGE, Image

ARCHIVE_MAGIC = b"!<arch>\n"

_NEEDED_LIBRARIES = ("libc.so.6", "libdl.so.2")
_HEADER_BYTES, _SEGMENT_BYTES, _SECTION_BYTES, _SYMBOL_BYTES, _RELOCATION_BYTES = 64, 56, 64, 24, 24
_SHARED_OBJECT, _X86_64 = 3, 62
_LOAD, _DYNAMIC, _THREAD_LOCAL, _STACK = 1, 2, 7, 0x6474E551
_READ, _WRITE, _EXECUTE = 4, 2, 1
_ABSOLUTE, _RELATIVE = 1, 8
_GLOBAL_FUNCTION = 0x12
_NEVER_UNLOAD = 8
_TAGS = {
    "needed": 1,
    "hash": 4,
    "strings": 5,
    "symbols": 6,
    "relocations": 7,
    "relocation bytes": 8,
    "relocation size": 9,
    "string bytes": 10,
    "symbol size": 11,
    "name": 14,
    "symbol versions": 0x6FFFFFF0,
    "flags": 0x6FFFFFFB,
    "versions": 0x6FFFFFFC,
    "version count": 0x6FFFFFFD,
}
# Each section's type, flags, linked section, `info` and entry size, in the order of the file.
_SECTIONS = {
    ".text": (1, 6, "", 0, 0),
    ".data": (1, 3, "", 0, 0),
    ".tdata": (1, 0x403, "", 0, 0),
    ".dynstr": (3, 2, "", 0, 0),
    ".dynsym": (11, 2, ".dynstr", 1, _SYMBOL_BYTES),
    ".hash": (5, 2, ".dynsym", 0, 4),
    ".rela.dyn": (4, 2, ".dynsym", 0, _RELOCATION_BYTES),
    ".gnu.version": (0x6FFFFFFF, 2, ".dynsym", 0, 2),
    ".gnu.version_d": (0x6FFFFFFD, 2, ".dynstr", 2, 0),
    ".dynamic": (6, 3, ".dynstr", 0, 16),
}


class _File:
    """A shared object under construction. Every address equals its offset in the file."""

    def __init__(self, strings: list[str]) -> None:
        self.data = bytearray(PAGE)
        self.spans: dict[str, tuple[int, int]] = {}
        self.strings = bytearray()
        self.offsets = {}
        for text in ["", *strings, *_SECTIONS]:
            self.offsets[text] = len(self.strings)
            self.strings += text.encode() + b"\0"

    def add(self, section: str, contents: bytes | bytearray) -> int:
        self.data += bytes(-len(self.data) % 8)
        self.spans[section] = len(self.data), len(contents)
        self.data += contents
        return self.spans[section][0]

    def finish(self) -> bytes:
        numbers = {name: number for number, name in enumerate(["", *self.spans])}
        data_start, end = self.spans[".data"][0], len(self.data)
        segments = [
            (_LOAD, _READ | _EXECUTE, 0, data_start, PAGE),
            (_LOAD, _READ | _WRITE, data_start, end - data_start, PAGE),
            (_DYNAMIC, _READ | _WRITE, *self.spans[".dynamic"], 8),
            (_STACK, _READ | _WRITE, 0, 0, 16),
        ]
        if ".tdata" in self.spans:
            segments.append((_THREAD_LOCAL, _READ, *self.spans[".tdata"], 8))
        self.data += bytes(_SECTION_BYTES)
        for name, (start, size) in self.spans.items():
            kind, flags, link, info, entry = _SECTIONS[name]
            row = self.offsets[name], kind, flags, start, start, size, numbers[link], info, 8, entry
            self.data += struct.pack("<IIQQQQIIQQ", *row)
        head = struct.pack("<16sHHI", b"\x7fELF\2\1\1", _SHARED_OBJECT, _X86_64, 1)
        head += struct.pack("<QQQIH", 0, _HEADER_BYTES, end, 0, _HEADER_BYTES)
        head += struct.pack("<HH", _SEGMENT_BYTES, len(segments))
        head += struct.pack("<HHH", _SECTION_BYTES, len(numbers), numbers[".dynstr"])
        for kind, flags, start, size, align in segments:
            head += struct.pack("<IIQQQQQQ", kind, flags, start, start, start, size, size, align)
        return head + self.data[len(head) :]


def shared_object(
    image: Image, exports: list[str], name: str, is_versioned: bool, thread_data: bytes
) -> bytes:
    """The image, whose fix-ups must all lie in its data. A version is named as the library is."""
    contents, code_bytes, size, fixups, offsets = image
    data_offset = code_bytes + -code_bytes % PAGE
    assert all(offset >= data_offset for offset, _, _ in fixups)
    imports = sorted({symbol for _, symbol, _ in fixups if symbol})
    names = ["", *imports, *exports]
    file = _File([name, *_NEEDED_LIBRARIES, *names[1:]])
    contents = contents.ljust(size, b"\0")
    base = file.add(".text", contents[:data_offset])
    file.add(".data", contents[data_offset:])
    if thread_data:
        file.add(".tdata", thread_data)

    symbols = bytes(_SYMBOL_BYTES)
    for symbol in names[1:]:
        section, value = (1, base + offsets[symbol]) if symbol in offsets else (0, 0)
        symbols += struct.pack("<IHHQQ", file.offsets[symbol], _GLOBAL_FUNCTION, section, value, 0)
    relocations = b"".join(
        struct.pack("<QIIq", base + offset, _ABSOLUTE, names.index(symbol), addend)
        if symbol
        else struct.pack("<QIIq", base + offset, _RELATIVE, 0, base + addend)
        for offset, symbol, addend in fixups
    )
    entries = [
        *(("needed", file.offsets[library]) for library in _NEEDED_LIBRARIES),
        ("name", file.offsets[name]),
        ("flags", _NEVER_UNLOAD),
        ("strings", file.add(".dynstr", file.strings)),
        ("string bytes", len(file.strings)),
        ("symbols", file.add(".dynsym", symbols)),
        ("symbol size", _SYMBOL_BYTES),
        ("hash", file.add(".hash", _hash_table(names))),
        ("relocations", file.add(".rela.dyn", relocations)),
        ("relocation bytes", len(relocations)),
        ("relocation size", _RELOCATION_BYTES),
    ]
    if is_versioned:
        choices = struct.pack(f"<{len(names)}H", 0, *[1] * len(imports), *[2] * len(exports))
        entries += [
            ("symbol versions", file.add(".gnu.version", choices)),
            ("versions", file.add(".gnu.version_d", _versions(name, file.offsets[name]))),
            ("version count", 2),
        ]
    dynamic = b"".join(struct.pack("<qQ", _TAGS[tag], value) for tag, value in entries)
    file.add(".dynamic", dynamic + bytes(16))
    return file.finish()


def _versions(name: str, name_offset: int) -> bytes:
    """Two definitions with one name: the file's own, and the version of its symbols."""
    layout = struct.Struct("<HHHHIIIII")
    return b"".join(
        layout.pack(1, is_file, number, 1, _hash(name), 20, layout.size * is_file, name_offset, 0)
        for number, is_file in ((1, True), (2, False))
    )


def _hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFF_FFFF
    return value


def _hash_table(names: list[str]) -> bytes:
    count = len(names)
    buckets, chains = [0] * count, [0] * count
    for number, name in enumerate(names):
        bucket = _hash(name) % count
        chains[number], buckets[bucket] = buckets[bucket], number
    return struct.pack(f"<{2 + 2 * count}I", count, count, *buckets, *chains)


def archive(name: str, member: bytes, symbols: list[str]) -> bytes:
    """An archive of one object, with the index of its symbols."""
    names = "".join(f"{symbol}\0" for symbol in symbols).encode()
    index_bytes = len(_member("", bytes(4 + 4 * len(symbols)) + names))
    offset = (len(ARCHIVE_MAGIC) + index_bytes).to_bytes(4, "big")
    index = len(symbols).to_bytes(4, "big") + offset * len(symbols) + names
    return ARCHIVE_MAGIC + _member("", index) + _member(name, member)


def _member(name: str, contents: bytes) -> bytes:
    header = f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(contents):<10}`\n"
    return header.encode() + contents + b"\n" * (len(contents) % 2)

"""Writes the DWARF line table that `lines.py` reads."""

from __future__ import annotations

import os
import struct

from lanewise.binary.cubin import RELOCATION_TYPES, Cubin, Relocation, Section
from lanewise.binary.lines import Place

_COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE = (bytes([code]) for code in (1, 2, 3, 4))
_SET_ADDRESS, _END_SEQUENCE = b"\0\x09\x02", b"\0\x01\x01"
# The least instruction, whether a row starts a statement, special opcodes (unused), operand counts.
_PARAMETERS = struct.pack("<BBbBB9B", 1, 1, -5, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1)
_VERSION = 2


def _leb128(number: int) -> bytes:
    """Signed, which a reader of unsigned ones takes alike for what is not negative."""
    count = (number if number >= 0 else ~number).bit_length() // 7 + 1
    return bytes(number >> 7 * at & 0x7F | 0x80 * (at < count - 1) for at in range(count))


def line_table(cubin: Cubin, places: dict[str, dict[int, Place]]) -> Section:
    """`places` has, for some functions, the source line at offsets into their code.

    A place with no file is left out, so that its code counts towards the line before.
    """
    files = list(dict.fromkeys(f for rows in places.values() for f, _ in rows.values() if f))
    header = _PARAMETERS + b"\0" + b"".join(os.fsencode(f) + bytes(4) for f in files) + b"\0"
    data = bytearray(struct.pack("<IHI", 0, _VERSION, len(header)) + header)
    relocations = []
    for function in (function for function in cubin.functions if function.name in places):
        data += _SET_ADDRESS
        relocations.append(Relocation(len(data), RELOCATION_TYPES["R_CUDA_64"], function.name))
        data += bytes(8)
        address, last = 0, ("", 1)
        for offset, (file, line) in sorted(places[function.name].items()):
            if file and (file, line) != last:
                data += _SET_FILE + _leb128(files.index(file) + 1)
                data += _ADVANCE_LINE + _leb128(line - last[1])
                data += _ADVANCE_ADDRESS + _leb128(offset - address) + _COPY
                address, last = offset, (file, line)
        data += _ADVANCE_ADDRESS + _leb128(len(function.code) - address) + _END_SEQUENCE
    struct.pack_into("<I", data, 0, len(data) - 4)
    return Section(".debug_line", flags=0, data=bytes(data), relocations=relocations)

"""Python as a library that a program can load.

Some Pythons come with none, as Debian's and Ubuntu's do until `libpython3.N` is installed. Their
executable holds the whole interpreter and exports it, so a copy marked as a library will serve.
Two things are fixed in an executable, and `boot` checks both before it loads the copy:

- It may need its own addresses, which only a program linked with `-no-pie` would have taken.
- Its thread-local variables lie just below the thread pointer. Our libraries reserve that place,
  and get it unless the program has such variables itself.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import sysconfig
from typing import NamedTuple

from lanewise import files
from lanewise.native import system

COPY_NAME = "python-as-library.so"
THREAD_ROOM_BYTES, THREAD_ROOM_SIGN = 256, 0x6C61_6E65_7769_7365
THREAD_ROOM = THREAD_ROOM_SIGN.to_bytes(8, "little").ljust(THREAD_ROOM_BYTES, b"\0")

_KIND_AT, _FIXED_EXECUTABLE, _SHARED_OBJECT = 16, b"\2\0", b"\3\0"
_FLAGS_TAG, _IS_EXECUTABLE = 0x6FFF_FFFB, 0x800_0000


class Copy(NamedTuple):
    contents: bytes = b""
    addresses: range = range(0)  # empty if any will do
    needs_thread_room: bool = False


def shared_library() -> str:
    """Its path; or only its name, if it is not to be found."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    in_use = system.library_holding(system.function_address(ctypes.pythonapi, "Py_IncRef"))
    folders = [os.path.join(sys.base_prefix, "lib"), sysconfig.get_config_var("LIBDIR") or "/"]
    paths = [os.path.join(folder, name) for folder in folders]
    paths += [os.path.realpath(in_use)] * os.path.basename(in_use).startswith("libpython")
    return next(filter(os.path.exists, paths), name)


def copy_if_needed() -> Copy:
    """An empty one if there is a shared library, or if the executable cannot stand in for it."""
    if os.path.isabs(shared_library()) or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return Copy()
    import io

    from elftools.elf.elffile import ELFFile

    data = bytearray(files.read(sys.executable))
    segments = [each.header for each in ELFFile(io.BytesIO(data)).iter_segments()]
    loaded = [each for each in segments if each.p_type == "PT_LOAD"]
    thread_bytes = sum(each.p_memsz + each.p_align for each in segments if each.p_type == "PT_TLS")
    if thread_bytes > THREAD_ROOM_BYTES - 8:
        return Copy()
    is_fixed = data[_KIND_AT : _KIND_AT + 2] == _FIXED_EXECUTABLE
    data[_KIND_AT : _KIND_AT + 2] = _SHARED_OBJECT
    for dynamic in (each for each in segments if each.p_type == "PT_DYNAMIC"):
        for at in range(dynamic.p_offset, dynamic.p_offset + dynamic.p_filesz, 16):
            tag, value = struct.unpack_from("<qQ", data, at)
            if tag == _FLAGS_TAG:
                struct.pack_into("<Q", data, at + 8, value & ~_IS_EXECUTABLE)
    addresses = range(loaded[0].p_vaddr, loaded[-1].p_vaddr + loaded[-1].p_memsz)
    return Copy(bytes(data), addresses if is_fixed else range(0), thread_bytes > 0)

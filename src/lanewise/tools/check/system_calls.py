"""Keeps guarded memory from system calls, which would fail on it with EFAULT instead of faulting.

Each loaded file's references to the C library's input and output functions are led through a stub
that first ends the guards on the call's buffers.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
from ctypes import Structure
from enum import IntEnum
from functools import cache

from lanewise.cpu.probes.records import Action
from lanewise.native import system
from lanewise.native.dialect import address, i64, libc, native, record, u8, u16, u32, uint32
from lanewise.tools.check import callers, guards


class Form(IntEnum):
    """How an argument leads to memory."""

    BUFFER = 0
    VECTOR = 1  # of `iovec`s, whose number is the next argument
    MESSAGE = 2  # a `msghdr`
    REQUEST = 3  # an `aiocb`
    NUMBERED = 4  # a buffer, if the first argument is the number of such a system call


# The form and the place of the argument; then the functions that read the memory, and that fill it.
_FUNCTIONS = (
    (Form.BUFFER, 0, "fwrite fwrite_unlocked", "fread fread_unlocked getrandom getentropy"),
    (Form.BUFFER, 0, "", "__fread_chk __fread_unlocked_chk"),
    (Form.BUFFER, 1, "write pwrite pwrite64 send sendto", "read pread pread64 recv recvfrom"),
    (Form.BUFFER, 1, "", "__read_chk __pread_chk __pread64_chk __recv_chk __recvfrom_chk"),
    (Form.VECTOR, 1, "writev pwritev pwritev64 pwritev2", "readv preadv preadv64 preadv2"),
    (Form.VECTOR, 1, "pwritev64v2 vmsplice process_vm_writev", "preadv64v2 process_vm_readv"),
    (Form.MESSAGE, 1, "sendmsg sendmmsg", "recvmsg recvmmsg"),
    (Form.REQUEST, 0, "aio_write aio_write64", "aio_read aio_read64"),
    (Form.NUMBERED, 2, "syscall", ""),
)
_MOST_VECTORS = 1024
_READ, _WRITE, _PREAD, _PWRITE, _SENDTO, _RECVFROM = 0, 1, 17, 18, 44, 45
_VECTORS_OF_MESSAGE, _BUFFER_OF_REQUEST = 16, 16
# Of ELF: tags of the dynamic section, kinds of relocation and of symbol.
_PLT_BYTES, _STRINGS, _SYMBOLS, _RELOCATIONS, _RELOCATION_BYTES, _PLT = 2, 5, 6, 7, 8, 23
_GLOBAL_DATA, _JUMP_SLOT, _FUNCTION = 6, 7, 2
_ENTRY_BYTES = 24  # of a relocation, and of a symbol


@record
class LinkMap(Structure):
    base: int
    name: int
    dynamic: int


@native
def _before(place: int, how: int, top: int, frame: int) -> None:
    form, action, pointer = how >> 1, how & 1, callers.argument(top, place)
    if form == Form.NUMBERED:
        number = callers.argument(top, 0)
        action, form = number in (_READ, _PREAD, _RECVFROM), Form.BUFFER
        if not (action or number in (_WRITE, _PWRITE, _SENDTO)):
            return
    if not pointer:
        return
    if form == Form.REQUEST:
        pointer = i64[pointer + _BUFFER_OF_REQUEST]
    if form in (Form.BUFFER, Form.REQUEST):
        if guards.lend(pointer):
            guards.check_access(pointer, action, i64[top], top, frame)
        return
    count = uint32(callers.argument(top, place + 1))
    if form == Form.MESSAGE:
        pointer, count = i64[pointer + _VECTORS_OF_MESSAGE], i64[pointer + _VECTORS_OF_MESSAGE + 8]
    for at in range(pointer, pointer + 16 * count if pointer and count <= _MOST_VECTORS else 0, 16):
        if i64[at + 8] and guards.lend(i64[at]):
            guards.check_access(i64[at], action, i64[top], top, frame)


@native
def _tagged(file: LinkMap, tag: int) -> int:
    at = file.dynamic
    while i64[at] and i64[at] != tag:
        at += 16
    return i64[at] and i64[at + 8]


@native
def _redirect(file: LinkMap, table: int, size: int, stubs: int) -> None:
    """`stubs` holds pairs of a name and an address, and then 0."""
    symbols, strings = _tagged(file, _SYMBOLS), _tagged(file, _STRINGS)
    for at in range(_tagged(file, table), _tagged(file, table) + _tagged(file, size), _ENTRY_BYTES):
        if u32[at + 8] not in (_GLOBAL_DATA, _JUMP_SLOT):
            continue
        symbol, pair = symbols + u32[at + 12] * _ENTRY_BYTES, stubs
        # An undefined symbol with a value is the address that the stub itself would go to.
        if u8[symbol + 4] & 15 != _FUNCTION or u16[symbol + 6] or i64[symbol + 8]:
            continue
        while i64[pair] and uint32(libc.strcmp(i64[pair], strings + u32[symbol])):
            pair += 16
        page = file.base + i64[at] & -system.PAGE
        if i64[pair] and not uint32(libc.mprotect(page, system.PAGE, system.READ | system.WRITE)):
            i64[file.base + i64[at]] = i64[pair + 8]


@cache
def _stubs() -> ctypes.Array[ctypes.c_uint64]:
    program, words = ctypes.CDLL(None), list[int]()
    for form, place, reading, filling in _FUNCTIONS:
        for action, names in (Action.READ, reading), (Action.WRITE, filling):
            for name in filter(lambda name: hasattr(program, name), names.split()):
                target = system.function_address(program, name)
                text = system.immortal(ctypes.create_string_buffer(name.encode()))
                stub = callers.stub(address(_before), place, form << 1 | action, target)
                words += ctypes.addressof(text), stub
    return (ctypes.c_uint64 * (len(words) + 1))(*words)


def redirect(path: str | None) -> None:
    """For a library that is loaded, or for the program itself."""
    with contextlib.suppress(OSError):  # other code than the dynamic loader's can be mapped too
        file = LinkMap.from_address(ctypes.CDLL(path, os.RTLD_NOLOAD)._handle)
        for table, size in (_PLT, _PLT_BYTES), (_RELOCATIONS, _RELOCATION_BYTES):
            _redirect(file, table, size, ctypes.addressof(_stubs()))

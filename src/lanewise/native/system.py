"""The C library's page-level calls. Unlike the `mmap` module's, these mappings outlive Python."""

from __future__ import annotations

import ctypes
import errno
import os
from ctypes import c_int, c_int64, c_uint64
from typing import TypeVar

PAGE = os.sysconf("SC_PAGE_SIZE")
NO_ACCESS, READ, WRITE, EXECUTE = 0, 1, 2, 4
SHARED, PRIVATE, FIXED, ANONYMOUS, NO_RESERVE = 0x1, 0x2, 0x10, 0x20, 0x4000
FRESH = PRIVATE | ANONYMOUS | NO_RESERVE
POPULATE = 0x8000
DISCARD, REMOVE, HUGE_PAGES, NO_CORE_DUMP = 4, 9, 14, 16
_MOVE_TO, _CLOSE_ON_EXEC = 3, 1
_NO_ROOM = (
    "\nhint: the virtual device reserves over 2 TiB of addresses, and uses few of them; "
    "see `ulimit -v`, vm.overcommit_memory and vm.max_map_count"
)

_Object = TypeVar("_Object")

_libc = ctypes.CDLL("libc.so.6", use_errno=True)
_libc.mmap.restype = _libc.mremap.restype = c_int64
_libc.mremap.argtypes = (c_uint64, c_uint64, c_uint64, c_int, c_uint64)
_libc.mmap.argtypes = (c_uint64, c_uint64, c_int, c_int, c_int, c_int64)
_libc.munmap.argtypes = _libc.strnlen.argtypes = (c_uint64, c_uint64)
_libc.mprotect.argtypes = _libc.madvise.argtypes = (c_uint64, c_uint64, c_int)


def map_pages(
    size: int,
    access: int = READ | WRITE,
    flags: int = FRESH,
    *,
    at: int = 0,
    file: int = -1,
    offset: int = 0,
) -> int:
    return _checked(_libc.mmap(at, size, access, flags | (FIXED if at else 0), file, offset))


def memory_file(name: str = "lanewise") -> int:
    """`os.memfd_create`, which Pythons built for old C libraries lack, as conda's do."""
    return _checked(_libc.memfd_create(name.encode(), _CLOSE_ON_EXEC))


def alias(start: int, size: int, *, at: int) -> None:
    """Makes shared pages appear at a second address."""
    _checked(_libc.mremap(start, 0, size, _MOVE_TO, at))


def unmap(start: int, size: int) -> None:
    _checked(_libc.munmap(start, size))


def protect(start: int, size: int, access: int) -> None:
    _checked(_libc.mprotect(start, size, access))


def advise(start: int, size: int, advice: int) -> None:
    """A hint: the kernel may be built without the feature."""
    _libc.madvise(start, size, advice)


def text_length(start: int, most: int) -> int:
    return int(_libc.strnlen(start, most))


def variable_address(name: str) -> int:
    """Where a variable of the C library is, as the program sees it."""
    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(None), name))


def function_address(library: ctypes.CDLL, name: str) -> int:
    return c_uint64.from_buffer(library[name]).value


def library_holding(address: int) -> str:
    """The name by which the loader knows it, even once the file has gone."""
    info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), info)
    return os.fsdecode(info[0] or b"")


def immortal(value: _Object) -> _Object:
    """Keeps an object for ever, because native threads outlive the interpreter."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


def _checked(result: int) -> int:
    if result == -1:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number) + _NO_ROOM * (number == errno.ENOMEM))
    return result

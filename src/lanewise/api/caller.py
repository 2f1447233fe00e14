"""The calling program's memory. A bad pointer gives "invalid value", and is never followed."""

from __future__ import annotations

import ctypes
from typing import Any

from lanewise.device.status import INVALID_VALUE
from lanewise.errors import CudaError
from lanewise.native import pointers, system
from lanewise.native.system import PAGE


def check(start: int, size: int = 1, *, writes: bool = False) -> int:
    if size and not pointers.is_reachable(start, size, writes):
        from lanewise.device import ranges

        if not ranges.is_shared_with_host(start, size):
            raise CudaError(INVALID_VALUE)
    return start


def view(kind: Any, start: int, *, writes: bool = False) -> Any:
    """The ctypes object that lies there."""
    return kind.from_address(check(start, ctypes.sizeof(kind), writes=writes))


def array(kind: Any, count: int, start: int, *, writes: bool = False) -> Any:
    check(start, count * ctypes.sizeof(kind), writes=writes)
    return (kind * count).from_address(start)


def word(start: int, *, writes: bool = False) -> ctypes.c_uint64:
    return ctypes.c_uint64.from_address(check(start, 8, writes=writes))


def read(start: int, size: int) -> bytes:
    return ctypes.string_at(check(start, size), size)


def write(start: int, data: bytes) -> None:
    ctypes.memmove(check(start, len(data), writes=True), data, len(data))


def text(start: int) -> bytes:
    """Up to a NUL, a page at a time, since the next may not be there."""
    pieces = []
    while True:
        room = PAGE - start % PAGE
        length = system.text_length(check(start), room)
        pieces.append(ctypes.string_at(start, length))
        if length < room:
            return b"".join(pieces)
        start += room


def texts(start: int, count: int) -> list[bytes]:
    return [text(each) for each in array(ctypes.c_uint64, count, start)]

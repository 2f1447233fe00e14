"""Memory, pools and events shared between processes of one user.

A handle names a file in memory by its owner's process and descriptor, and a range of it.
"""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterator
from ctypes import c_int32
from typing import Any

from lanewise.api.driver.common import write_array
from lanewise.api.structures import assign
from lanewise.device import contexts, events, status
from lanewise.device.contexts import Stream, active
from lanewise.device.events import Event, SharedEvent
from lanewise.device.hardware import FILE_DESCRIPTOR
from lanewise.device.memory import Allocation, Sort, round_up, space
from lanewise.device.pools import Pool, SharedPool
from lanewise.device.status import require
from lanewise.errors import CudaError
from lanewise.native import system
from lanewise.native.system import PAGE

_HANDLE = struct.Struct("<8sIIQQQ")  # magic, process, descriptor, inode, offset, size
_MEMORY, _EVENT = b"lwmemory", b"lw event"  # for a pool's memory, the magic is the pool's identity
_opened: dict[bytes, _Opened] = {}


def _describe(result: Any, magic: bytes, file: int, offset: int, size: int) -> None:
    assign(result, _HANDLE.pack(magic, os.getpid(), file, os.fstat(file).st_ino, offset, size))


@contextlib.contextmanager
def _open(handle: Any, expected: bytes) -> Iterator[tuple[int, int, int]]:
    magic, process, number, inode, offset, size = _HANDLE.unpack_from(handle)
    require(magic == expected)
    require(process != os.getpid(), status.INVALID_CONTEXT)
    path = f"/proc/{process}/fd/{number}"
    try:
        is_ours = os.readlink(path).startswith("/memfd:lanewise") and os.stat(path).st_ino == inode
        require(is_ours, status.INVALID_HANDLE)
        with open(path, "r+b", buffering=0) as file:
            yield file.fileno(), offset, size
    except OSError:
        raise CudaError(status.INVALID_HANDLE) from None


def cuIpcGetMemHandle(result: Any, pointer: int) -> None:
    active()
    allocation = space().covering(pointer, 1)
    require(allocation.sort == Sort.DEVICE and allocation.owner is None)
    _export(result, _MEMORY, allocation)


def _export(result: Any, magic: bytes, allocation: Allocation) -> None:
    if not allocation.is_exported:
        contexts.drain_all()
    _describe(result, magic, *space().export(allocation), allocation.size)


class _Imported:
    def __init__(self, device: int, file: int, offset: int, size: int) -> None:
        self.extent = round_up(offset % PAGE + size, PAGE)
        self.base = space().reserve(self.extent, PAGE)
        at, first = space().host_address(self.base), offset - offset % PAGE
        system.map_pages(self.extent, flags=system.SHARED, at=at, file=file, offset=first)
        self.mapping = space().add(Allocation(self.base + offset % PAGE, size, Sort.DEVICE))
        self.mapping.owner, self.mapping.device = self, device

    def close(self) -> None:
        contexts.drain_all()
        space().remove(self.mapping)
        space().unshare(self.base, self.extent)
        space().release(self.base, self.extent)


class _Opened(_Imported):
    """A handle that is opened twice gives one mapping."""

    key, references = b"", 0


def cuIpcOpenMemHandle(handle: Any, flags: int) -> int:
    active()
    require(flags <= 1)
    key = bytes(handle)
    if key not in _opened:
        with _open(handle, _MEMORY) as place:
            _opened[key] = _Opened(active().device, *place)
        _opened[key].key = key
    _opened[key].references += 1
    return _opened[key].mapping.start


def cuIpcCloseMemHandle(pointer: int) -> None:
    active()
    imported = space().covering(pointer, 1).owner
    require(isinstance(imported, _Opened) and imported.mapping.start == pointer)
    imported.references -= 1
    if not imported.references:
        _opened.pop(imported.key).close()


def cuIpcGetEventHandle(result: Any, handle: int) -> None:
    active()
    event = Event.of(handle)
    if not isinstance(event, SharedEvent):
        raise CudaError(status.INVALID_VALUE)
    _describe(result, _EVENT, event.file, 0, PAGE)


def cuIpcOpenEventHandle(handle: Any) -> int:
    context = active()
    with _open(handle, _EVENT) as (file, _, _):
        return SharedEvent(context, events.DISABLE_TIMING | events.INTERPROCESS, file).handle


def _shared(pool: object) -> SharedPool:
    if not isinstance(pool, SharedPool):
        raise CudaError(status.INVALID_VALUE)
    return pool


def _magic_of(pool: SharedPool) -> bytes:
    return pool.identity.to_bytes(8, "little")


def cuMemPoolExportToShareableHandle(result: int, handle: int, kind: int, flags: int) -> None:
    pool = _shared(Pool.of(handle))
    require(result and kind == FILE_DESCRIPTOR and not flags and not pool.is_imported)
    write_array(result, [os.dup(pool.file)], c_int32)


def cuMemPoolImportFromShareableHandle(file: int, kind: int, flags: int) -> int:
    contexts.require_initialised()
    require(kind == FILE_DESCRIPTOR and not flags)
    return SharedPool.from_file(file).handle


def cuMemPoolExportPointer(result: Any, pointer: int) -> None:
    contexts.require_initialised()
    allocation = space().covering(pointer, 1)
    _export(result, _magic_of(_shared(allocation.owner)), allocation)


class _ImportedFromPool(_Imported):
    def free(self, allocation: Allocation, stream: Stream | None) -> None:
        """Addresses are unmapped at once, so this waits for the work that may use them."""
        self.close()


def cuMemPoolImportPointer(handle: int, description: Any) -> int:
    pool = _shared(Pool.of(handle))
    require(pool.is_imported)
    with _open(description, _magic_of(pool)) as place:
        return _ImportedFromPool(pool.device, *place).mapping.start

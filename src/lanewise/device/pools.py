"""Memory that is allocated and freed in stream order: by pools, and by graphs."""

from __future__ import annotations

import os
from functools import cache

from lanewise.device import status, watch
from lanewise.device.contexts import Stream, check_device
from lanewise.device.graphs import Resource
from lanewise.device.handles import Handled
from lanewise.device.memory import Allocation, Sort, round_up, space
from lanewise.device.status import require
from lanewise.device.tasks import NodeType, Task
from lanewise.native import system

_POOL_MAGIC = b"lanewise pool on device "
_RESERVATION_BYTES = 32 << 20  # the card's pools grow by this much at a time


class Pool(Handled):
    """All pools draw on the one address space. This keeps the figures that a pool reports."""

    BAD_HANDLE = status.INVALID_VALUE

    def __init__(self, device: int, sort: Sort = Sort.DEVICE, most_bytes: int = 0) -> None:
        super().__init__()
        self.device, self.sort, self.most_bytes = device, sort, most_bytes
        self.is_default = False
        self.access = {device: 3} if sort == Sort.DEVICE else {}
        self.figures = {
            "REUSE_FOLLOW_EVENT_DEPENDENCIES": 1,
            "REUSE_ALLOW_OPPORTUNISTIC": 1,
            "REUSE_ALLOW_INTERNAL_DEPENDENCIES": 1,
            "RELEASE_THRESHOLD": 0,
            "RESERVED_MEM_CURRENT": 0,
            "RESERVED_MEM_HIGH": 0,
            "USED_MEM_CURRENT": 0,
            "USED_MEM_HIGH": 0,
        }

    @property
    def pool_handle(self) -> int:
        return self.handle

    def allocate(self, size: int, stream: Stream | None) -> Allocation:
        most = round_up(self.most_bytes, _RESERVATION_BYTES)
        require(not most or self.figures["USED_MEM_CURRENT"] + size <= most, status.OUT_OF_MEMORY)
        reused = space().reuse(size, stream.queue) if stream and self.sort == Sort.DEVICE else None
        allocation = reused or space().allocate(size, self.sort)
        allocation.device, allocation.owner = self.device, self
        self._count(size)
        watch.tool().handed_out(allocation)
        return allocation

    def free(self, allocation: Allocation, stream: Stream | None) -> None:
        if stream:
            stream.free_in_order(allocation)
        else:
            space().free(allocation)
        self._count(-allocation.size)

    def trim(self, kept_bytes: int) -> None:
        needed = round_up(max(self.figures["USED_MEM_CURRENT"], kept_bytes), _RESERVATION_BYTES)
        self.figures["RESERVED_MEM_CURRENT"] = min(self.figures["RESERVED_MEM_CURRENT"], needed)

    def _count(self, size: int) -> None:
        figures = self.figures
        used = figures["USED_MEM_CURRENT"] = figures["USED_MEM_CURRENT"] + size
        reserved = max(figures["RESERVED_MEM_CURRENT"], round_up(used, _RESERVATION_BYTES))
        figures["RESERVED_MEM_CURRENT"] = reserved
        figures["USED_MEM_HIGH"] = max(figures["USED_MEM_HIGH"], used)
        figures["RESERVED_MEM_HIGH"] = max(figures["RESERVED_MEM_HIGH"], reserved)


class SharedPool(Pool):
    """A pool that other processes may import. They know it by a file that holds its device."""

    def __init__(self, device: int, most_bytes: int = 0, imported_file: int | None = None) -> None:
        super().__init__(device, Sort.DEVICE, most_bytes)
        self.is_imported = imported_file is not None
        if imported_file is None:
            self.file = system.memory_file("lanewise pool")
            os.write(self.file, _POOL_MAGIC + bytes([device]))
        else:
            self.file = os.dup(imported_file)
        self.identity = os.fstat(self.file).st_ino

    @staticmethod
    def from_file(file: int) -> SharedPool:
        try:
            contents = os.pread(file, len(_POOL_MAGIC) + 1, 0)
        except (OSError, OverflowError):
            contents = b""
        require(contents[:-1] == _POOL_MAGIC)
        return SharedPool(check_device(contents[-1]), imported_file=file)

    def allocate(self, size: int, stream: Stream | None) -> Allocation:
        require(not self.is_imported)
        return super().allocate(size, stream)

    def destroy(self) -> None:
        super().destroy()
        os.close(self.file)


@cache
def default_pool(device: int, sort: Sort) -> Pool:
    pool = Pool(device, sort)
    pool.is_default = True
    return pool


@cache
def graph_pool(device: int) -> Pool:
    return Pool(device)


class GraphMemory(Resource):
    """An allocation node's memory. Its address is fixed for as long as any graph has the node."""

    def __init__(self, device: int, size: int) -> None:
        self.allocation = graph_pool(device).allocate(size, None)
        super().__init__(references=1)
        self.allocation.owner = self
        self.is_live = False  # a launch has allocated it, and nothing has freed it since

    def set_live(self, is_live: bool) -> None:
        if is_live != self.is_live:
            self.is_live = is_live
            self.release(-1 if is_live else 1)

    def free(self, allocation: Allocation, stream: Stream | None) -> None:
        require(self.is_live)
        if self.references == 1 and stream:
            stream.synchronize()
        self.set_live(False)

    def destroy(self) -> None:
        super().destroy()
        graph_pool(self.allocation.device).free(self.allocation, None)


class Allocate(Task):
    type = NodeType.MEM_ALLOC

    def __init__(self, memory: GraphMemory) -> None:
        self.memory = memory

    def submit(self, stream: Stream) -> None:
        self.memory.set_live(True)


class Free(Task):
    type = NodeType.MEM_FREE

    def __init__(self, memory: GraphMemory) -> None:
        self.memory = memory

    def submit(self, stream: Stream) -> None:
        self.memory.set_live(False)

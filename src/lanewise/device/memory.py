"""The address space that all virtual devices share.

Device pointers name a reserved window that the host cannot touch; their bytes lie at a fixed
offset from it. Managed and pinned memory is in the window too, with its pages mapped at both
addresses. Kernels may reach the window up to the last allocation, rounded up as the card rounds.
"""

from __future__ import annotations

import bisect
import ctypes
import itertools
import os
from _thread import RLock
from collections import deque
from functools import cache, cached_property
from typing import Any

from lanewise.device import hardware, ranges, watch
from lanewise.device.queues import Queue
from lanewise.device.ranges import WINDOW_BYTES, machine
from lanewise.device.ranges import Sort as Sort
from lanewise.device.registered import HostRanges
from lanewise.device.status import ALREADY_REGISTERED, INVALID_VALUE, OUT_OF_MEMORY, require
from lanewise.errors import CudaError
from lanewise.native import system
from lanewise.native.system import PAGE

ALIGNMENT = 512
GRANULE = 2 << 20  # the card's page, and the host's huge one

_KEPT_BYTES = 128 << 20  # freed memory stays ours until there is this much of it
_LONGEST_SEARCH = 64
_POPULATED_BYTES = 1 << 30
# Arrays a power of two apart would compete for the same cache sets, so large ones are staggered.
_STAGGERED_FROM, _STAGGER_BYTES = 32 << 10, 4096 + ALIGNMENT


class Allocation:
    _serials = itertools.count(1)

    def __init__(self, start: int, size: int, sort: Sort, extent: int = 0) -> None:
        self.start, self.size, self.sort = start, size, sort
        self.extent = extent  # how much of the window it takes
        self.serial = next(self._serials)
        self.context = 0  # the handle of the context that it dies with
        self.device = 0
        self.flags = 0
        self.is_exported = False  # to other processes
        self.owner: Any = None  # the module, pool or array that frees it, if the program does not
        self.notes: dict[Any, Any] = {}  # attributes and advice

    @property
    def is_host_memory(self) -> bool:
        return self.sort in (Sort.PINNED, Sort.REGISTERED)

    @property
    def has_own_range(self) -> bool:
        """Whether its addresses were reserved for it, and are released with it."""
        return self.sort not in (Sort.REGISTERED, Sort.MAPPED)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class AddressSpace:
    def __init__(self) -> None:
        self.total_bytes, self._budget = hardware.memory_bytes()
        reserved = system.map_pages(2 * WINDOW_BYTES + GRANULE, system.NO_ACCESS)
        self.start = round_up(reserved, GRANULE)
        self.unshare(self.start, WINDOW_BYTES)
        self._lock = RLock()
        # The first granule stays empty: the card, too, forgives a read just before an array.
        self._holes = [(self.start + GRANULE, self.start + WINDOW_BYTES)]
        self._allocations: dict[int, Allocation] = {}
        # By a queue's address: what is freed when it reaches each ticket.
        self._pending: dict[int, deque[tuple[Allocation, int]]] = {}
        # For a size and an alignment, an address below which no hole suits them.
        self._searched: dict[tuple[int, int], int] = {}
        self._freed_bytes = 0
        machine.window_start, machine.backing_offset = self.start, WINDOW_BYTES
        self._publish_high_water()
        self._host_ranges = HostRanges()

    # Finding

    def host_address(self, address: int) -> int:
        return ranges.host_address(address)

    def find(self, address: int, size: int = 1) -> Allocation | None:
        """The lowest allocation that overlaps a range."""
        return self._allocations.get(ranges.first_within(address, size))

    def covering(self, address: int, size: int) -> Allocation:
        """The allocation that a range lies in. Adjacent mappings count as one."""
        found = self.find(address)
        if not found or ranges.classify(address, size or 1) != found.sort:
            raise CudaError(INVALID_VALUE)
        return found

    def allocations(self) -> list[Allocation]:
        with self._lock:
            return list(self._allocations.values())

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(self.host_address(address), data, len(data))

    def clear(self, address: int, size: int) -> None:
        """Zeroes device memory, without committing pages that have never been touched."""
        start = self.host_address(address)
        head = min(-start % GRANULE, size)
        whole = (size - head) // GRANULE * GRANULE
        ctypes.memset(start, 0, head)
        if whole:
            self.unshare(address + head, whole)
        ctypes.memset(start + head + whole, 0, size - head - whole)

    # Allocating

    @property
    def free_bytes(self) -> int:
        with self._lock:
            self._reap()
            return max(self._budget, 0)

    def charge(self, size: int) -> None:
        """Counts memory as used, or as free again if the size is negative."""
        with self._lock:
            if size > 0 and self._pending:
                self._reap()
            require(size <= max(self._budget, 0), OUT_OF_MEMORY)
            self._budget -= size

    def allocate(self, size: int, sort: Sort = Sort.DEVICE, align: int = ALIGNMENT) -> Allocation:
        gap = watch.tool().gap_after(size)
        align = max(align, ALIGNMENT if sort == Sort.DEVICE and not gap else PAGE)
        extent = round_up(size + (_STAGGER_BYTES if size >= _STAGGERED_FROM else 0) or 1, align)
        with self._lock:
            self.charge(extent)
            try:
                start = self.reserve(extent + gap, align)
                if sort != Sort.DEVICE:
                    self._share(start, extent)
            except (CudaError, OSError):
                self.charge(-extent)
                raise CudaError(OUT_OF_MEMORY) from None
            return self.add(Allocation(start, size, sort, extent))

    def free(self, allocation: Allocation) -> None:
        self.remove(allocation)
        self.recycle(allocation)

    def free_later(self, allocation: Allocation, queue: Queue, ticket: int) -> None:
        """Frees it at once for the API's purposes, and in fact when a queue reaches a ticket."""
        with self._lock:
            self.remove(allocation)
            self._pending.setdefault(ctypes.addressof(queue), deque()).append((allocation, ticket))
            self._reap()

    def reuse(self, size: int, queue: Queue) -> Allocation | None:
        """Device memory that is freed by the time a queue comes to its next operation."""
        with self._lock:
            waiting = self._pending.get(ctypes.addressof(queue), deque())
            for index, (old, _) in enumerate(itertools.islice(waiting, _LONGEST_SEARCH)):
                if (
                    not watch.tool().gap_after(size)
                    and old.sort == Sort.DEVICE
                    and not old.is_exported
                    and old.size // 2 < size <= old.size
                ):
                    del waiting[index]
                    return self.add(Allocation(old.start, size, old.sort, old.extent))
        return None

    def _reap(self) -> None:
        for queue, waiting in list(self._pending.items()):
            while waiting and Queue.from_address(queue).oldest > waiting[0][1]:
                self.recycle(waiting.popleft()[0])
            if not waiting:
                del self._pending[queue]

    def add(self, allocation: Allocation) -> Allocation:
        with self._lock:
            require(len(self._allocations) < ranges.MOST_RANGES, OUT_OF_MEMORY)
            ranges.add(allocation.start, allocation.start + (allocation.size or 1), allocation.sort)
            self._allocations[allocation.start] = allocation
            watch.tool().added(allocation)
        return allocation

    def remove(self, allocation: Allocation) -> None:
        """Makes its addresses invalid in API calls. Work already queued may still use them."""
        with self._lock:
            require(self._allocations.get(allocation.start) is allocation)
            del self._allocations[allocation.start]
            ranges.remove(allocation.start)
            watch.tool().removed(allocation)

    def recycle(self, allocation: Allocation) -> None:
        start, extent = allocation.start, allocation.extent
        with self._lock:
            unused = watch.tool().retire(allocation)
            if allocation.sort == Sort.REGISTERED:
                self._host_ranges.remove(start)
                return
            if allocation.sort in (Sort.MANAGED, Sort.PINNED):
                system.advise(start, extent, system.REMOVE)
            if allocation.sort != Sort.DEVICE:
                self.unshare(start, extent)
            if allocation.is_exported:
                self._withdraw(start, extent)
            if allocation.sort != Sort.MAPPED:
                self.charge(-extent)
            for span in unused:
                self.release(*span)

    def register(self, start: int, size: int) -> Allocation:
        with self._lock:
            if other := self.find(start, size):
                raise CudaError(
                    ALREADY_REGISTERED if other.sort == Sort.REGISTERED else INVALID_VALUE
                )
            require(ranges.classify(start, size) == Sort.PAGEABLE)
            allocation = self.add(Allocation(start, size, Sort.REGISTERED))
            self._host_ranges.add(start, size)
        return allocation

    # Ranges of the window

    def reserve(self, extent: int, align: int, wanted: int = 0) -> int:
        """The lowest free range, or the one at `wanted` if that is free."""
        with self._lock:
            holes = self._holes
            after = wanted or self._searched.get((extent, align), 0)
            for index in range(max(bisect.bisect(holes, (after + 1,)) - 1, 0), len(holes)):
                low, high = holes[index]
                start = wanted or round_up(low, align)
                # The last hole is never used up: its start is the high-water mark.
                if low <= start and start + extent + (index + 1 == len(holes)) <= high:
                    parts = ((low, start), (start + extent, high))
                    holes[index : index + 1] = [part for part in parts if part[0] < part[1]]
                    self._publish_high_water()
                    if not wanted:
                        self._searched[extent, align] = start
                    return start
        require(wanted, OUT_OF_MEMORY)
        return self.reserve(extent, align)

    def release(self, start: int, extent: int) -> None:
        with self._lock:
            low, high = start, start + extent
            first = last = bisect.bisect(self._holes, (low, high))
            if first and self._holes[first - 1][1] == low:
                first -= 1
                low = self._holes[first][0]
            if self._holes[last][0] == high:
                high = self._holes[last][1]
                last += 1
            self._holes[first:last] = [(low, high)]
            self._publish_high_water()
            if len(self._searched) > _LONGEST_SEARCH:
                self._searched.clear()
            for wish, after in self._searched.items():
                if low < after and wish[0] <= high - low:
                    self._searched[wish] = low
            self._freed_bytes += extent
            if self._freed_bytes > _KEPT_BYTES:
                self.give_back_pages()

    def give_back_pages(self) -> None:
        with self._lock:
            self._freed_bytes = 0
            for low, high in self._holes:
                start, end = round_up(low, GRANULE), high - high % GRANULE
                if start < end:
                    system.advise(start + WINDOW_BYTES, end - start, system.DISCARD)

    def unshare(self, start: int, size: int) -> None:
        """Gives a range fresh private pages, which only the device can reach."""
        system.map_pages(size, system.NO_ACCESS, at=start)
        system.map_pages(size, at=start + WINDOW_BYTES)
        system.advise(start + WINDOW_BYTES, size, system.HUGE_PAGES)
        system.advise(start + WINDOW_BYTES, size, system.NO_CORE_DUMP)

    @cached_property
    def _file(self) -> int:
        """Holds every shared page, at its offset in the window."""
        file = system.memory_file()
        os.ftruncate(file, WINDOW_BYTES)
        return file

    def export(self, allocation: Allocation) -> tuple[int, int]:
        """Moves idle device memory into a file, and gives the file and its place there."""
        with self._lock:
            if not allocation.is_exported:
                first = allocation.start - allocation.start % PAGE
                size = round_up(allocation.start + allocation.size, PAGE) - first
                pages = system.map_pages(
                    size, flags=system.SHARED, file=self._file, offset=first - self.start
                )
                ctypes.memmove(pages, first + WINDOW_BYTES, size)
                system.alias(pages, size, at=first + WINDOW_BYTES)
                system.unmap(pages, size)
                allocation.is_exported = True
                watch.tool().added(allocation)
            return self._file, allocation.start - self.start

    def _withdraw(self, start: int, extent: int) -> None:
        """Undoes an export, but for the pages at its ends, which neighbours may be using."""
        first, end = round_up(start, PAGE), (start + extent) // PAGE * PAGE
        if first < end:
            system.advise(first + WINDOW_BYTES, end - first, system.REMOVE)
            self.unshare(first, end - first)

    def _share(self, start: int, size: int) -> None:
        """Puts the same pages at a range and behind it."""
        # Shared pages are small, and faulting them in one by one is several times slower.
        flags = system.SHARED | (system.POPULATE if size <= _POPULATED_BYTES else 0)
        for at in (start + WINDOW_BYTES, start):
            system.map_pages(size, flags=flags, at=at, file=self._file, offset=start - self.start)

    def _publish_high_water(self) -> None:
        machine.window_bytes = round_up(self._holes[-1][0] - self.start, GRANULE)


@cache
def lasting_words(*words: int) -> int:
    """The address of a constant array that outlives the interpreter."""
    return ctypes.addressof(system.immortal((ctypes.c_uint64 * len(words))(*words)))


@cache
def space() -> AddressSpace:
    return AddressSpace()

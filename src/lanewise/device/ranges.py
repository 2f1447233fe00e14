"""Which addresses are allocated, and as what: a sorted index that native code can search."""

from __future__ import annotations

from ctypes import Structure, addressof, sizeof
from enum import IntEnum

from lanewise.cpu.abi import Machine
from lanewise.native import pointers, system, threads
from lanewise.native.dialect import libc, native, place_address, record

WINDOW_BYTES = 1 << 40
MOST_RANGES = 1 << 26


class Sort(IntEnum):
    INVALID = 0
    PAGEABLE = 1  # the program's own, which the device does not know
    REGISTERED = 2  # the program's own too, so outside the window
    PINNED = 3
    MANAGED = 4
    DEVICE = 5
    MAPPED = 6  # by the virtual memory functions


@record
class Range(Structure):
    start: int
    end: int
    sort: int


@record
class Index(Structure):
    lock: int
    count: int
    entries: int


machine = Machine()
index = Index(entries=system.map_pages(MOST_RANGES * sizeof(Range)))


@native
def _entry(number: int) -> Range:
    return Range.from_address(index.entries + number * sizeof(Range))


@native
def _first_ending_after(address: int) -> int:
    low, high = 0, index.count
    while low < high:
        middle = (low + high) >> 1
        if _entry(middle).end > address:
            high = middle
        else:
            low = middle + 1
    return low


@native
def add(start: int, end: int, sort: int) -> None:
    threads.acquire(place_address(index.lock))
    number = _first_ending_after(start)
    entry = _entry(number)
    libc.memmove(_entry(number + 1), entry, (index.count - number) * sizeof(Range))
    entry.start, entry.end, entry.sort = start, end, sort
    index.count += 1
    threads.release(place_address(index.lock))


@native
def remove(start: int) -> None:
    threads.acquire(place_address(index.lock))
    number = _first_ending_after(start)
    index.count -= 1
    libc.memmove(_entry(number), _entry(number + 1), (index.count - number) * sizeof(Range))
    threads.release(place_address(index.lock))


@native
def first_within(start: int, size: int) -> int:
    """Where the lowest range that overlaps these bytes starts, or 0."""
    threads.acquire(place_address(index.lock))
    number = _first_ending_after(start)
    found = _entry(number).start if number < index.count else 0
    threads.release(place_address(index.lock))
    return found if found - size < start else 0


@native
def host_address(address: int) -> int:
    return address + WINDOW_BYTES if 0 <= address - machine.window_start < WINDOW_BYTES else address


@native
def _sort_of(start: int, size: int) -> int:
    end = start + size
    if not 0 < start < end:
        return Sort.INVALID
    threads.acquire(place_address(index.lock))
    number = _first_ending_after(start)
    entry, last = _entry(number), _entry(index.count - 1)
    sort = entry.sort if number < index.count and entry.start <= start else Sort.PAGEABLE
    while sort > Sort.PAGEABLE and entry.end < end:
        following = Range.from_address(addressof(entry) + sizeof(Range))
        is_joined = entry is not last and following.start == entry.end
        if not (is_joined and sort == following.sort == Sort.MAPPED):
            sort = Sort.INVALID
        entry = following
    threads.release(place_address(index.lock))
    return sort


@native
def classify_for(start: int, size: int, writes: int) -> int:
    """The Sort of some bytes, which must lie in one range. Adjacent mappings count as one."""
    sort = _sort_of(start, size)
    is_bad = sort == Sort.PAGEABLE and (
        host_address(start) != start or not pointers.is_reachable(start, size, writes)
    )
    return Sort.INVALID if is_bad else sort


@native
def classify(start: int, size: int) -> int:
    return classify_for(start, size, False)


@native
def is_shared_with_host(start: int, size: int) -> bool:
    """The host may use such memory even while a tool has protected its pages."""
    return Sort.PAGEABLE < _sort_of(start, size) < Sort.DEVICE


@native
def host_may_read(start: int, size: int) -> bool:
    return pointers.is_reachable(start, size, False) or is_shared_with_host(start, size)

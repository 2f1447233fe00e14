"""Device `malloc` and `free`, in native code.

Free runs of granules are listed by the power of two of their length, and merge with their
neighbours. The books are kept outside device memory, where no kernel can spoil them.
"""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64, c_uint32, sizeof

from lanewise.cpu.abi import Fault, Worker
from lanewise.device.queues import Operation
from lanewise.device.serving import stop
from lanewise.native import system, threads
from lanewise.native.dialect import embed, leading_zeros, native, place_address, record

GRANULE_BYTES = 32
_LISTS = 32
_FREE, _USED = 1, 2


class Run(Structure):
    """The entry of a run's first granule. Granules are numbered from 1, and 0 is none."""

    _fields_ = [(name, c_uint32) for name in ("state", "length", "before", "next", "previous")]


@record
class Heap(Structure):
    """Followed by a Run for each granule, and one to spare at either end."""

    lock: int
    start: int
    granules: int
    lists: Array[c_int64] = embed(c_int64 * _LISTS)


def books_bytes(heap_bytes: int) -> int:
    return sizeof(Heap) + (heap_bytes // GRANULE_BYTES + 2) * sizeof(Run)


def create(start: int, size: int) -> tuple[int, int]:
    """Makes a heap of device memory, and gives the address and size of its books."""
    books = Heap.from_address(system.map_pages(books_bytes(size)))
    initialise(books, start, size)
    return addressof(books), books_bytes(size)


@native
def initialise(heap: Heap, start: int, size: int) -> None:
    heap.start, heap.granules = start, size // GRANULE_BYTES
    if heap.granules:
        _add(heap, 1, heap.granules)


@native
def _run(heap: Heap, index: int) -> Run:
    return Run.from_address(addressof(heap) + sizeof(Heap) + index * sizeof(Run))


@native
def _list_of(length: int) -> int:
    return 63 - leading_zeros(length)


@native
def _add(heap: Heap, index: int, length: int) -> None:
    run = _run(heap, index)
    run.state, run.length, run.previous, run.next = _FREE, length, 0, heap.lists[_list_of(length)]
    _run(heap, run.next).previous = heap.lists[_list_of(length)] = index
    _run(heap, index + length).before = index


@native
def _remove(heap: Heap, index: int) -> int:
    """Takes a free run off its list, and gives its length."""
    run = _run(heap, index)
    run.state = 0
    _run(heap, run.next).previous = run.previous
    if run.previous:
        _run(heap, run.previous).next = run.next
    else:
        heap.lists[_list_of(run.length)] = run.next
    return int(run.length)


@native
def _find(heap: Heap, length: int) -> int:
    own = _list_of(length)
    index = int(heap.lists[own])
    if index and _run(heap, index).length >= length:
        return index
    for larger in range(own + 1, _LISTS):
        if heap.lists[larger]:
            return int(heap.lists[larger])
    while index and _run(heap, index).length < length:
        index = _run(heap, index).next
    return index


@native
def allocate(heap: Heap, size: int) -> int:
    if not 0 <= size <= heap.granules * GRANULE_BYTES:
        return 0
    length = max((size + GRANULE_BYTES - 1) // GRANULE_BYTES, 1)
    threads.acquire(place_address(heap.lock))
    if index := _find(heap, length):
        if rest := _remove(heap, index) - length:
            _add(heap, index + length, rest)
        _run(heap, index).state, _run(heap, index).length = _USED, length
        _run(heap, index + length).before = index
    threads.release(place_address(heap.lock))
    return index and heap.start + (index - 1) * GRANULE_BYTES


@native
def deallocate(heap: Heap, pointer: int) -> bool:
    """False if the pointer is not one that `allocate` gave, or is free already."""
    index = (pointer - heap.start) // GRANULE_BYTES + 1
    if (pointer - heap.start) % GRANULE_BYTES or not 0 < index <= heap.granules:
        return False
    threads.acquire(place_address(heap.lock))
    run = _run(heap, index)
    is_valid = bool(run.state == _USED)
    if is_valid:
        run.state, length = 0, run.length
        if _run(heap, index + length).state == _FREE:
            length += _remove(heap, index + length)
        if _run(heap, run.before).state == _FREE:
            index, length = run.before, length + _remove(heap, run.before)
        _add(heap, index, length)
    threads.release(place_address(heap.lock))
    return is_valid


@native
def _heap_of(worker: Worker) -> Heap:
    return Heap.from_address(Operation.from_address(worker.launch).queue.domain.heap)


@native
def malloc(worker: Worker, size: int) -> int:
    return allocate(_heap_of(worker), size)


@native
def free(worker: Worker, pointer: int) -> int:
    if pointer and not deallocate(_heap_of(worker), pointer):
        stop(worker, Fault.ILLEGAL_ADDRESS)
    return 0

"""Address ranges and physical memory, managed apart. Physical memory is a file in memory."""

from __future__ import annotations

import os
from ctypes import c_int32
from typing import Any

from lanewise.api.driver.common import (
    HOST,
    check_handle_types,
    device_at,
    name_of,
    read_array,
    write_array,
)
from lanewise.api.structures import assign, copy_of, ctype
from lanewise.device import contexts, status
from lanewise.device.handles import Handled
from lanewise.device.hardware import FILE_DESCRIPTOR
from lanewise.device.memory import GRANULE, Allocation, Sort, space
from lanewise.device.status import require
from lanewise.errors import CudaError
from lanewise.native import system

_PINNED = 1
_reservations: dict[int, int] = {}  # sizes, by start


class Physical(Handled):
    """Its pages are held by a mapping that nobody uses, since descriptors are scarce."""

    BAD_HANDLE = status.INVALID_VALUE

    def __init__(self, file: int, size: int, properties: Any) -> None:
        super().__init__()
        self.size, self.properties = size, properties
        self.pages = system.map_pages(size, flags=system.SHARED, file=file)
        self.file = os.dup(file) if properties.requestedHandleTypes else None
        self.references = 1  # the program's
        self.mappings = 0

    def free_if_unused(self) -> None:
        if not (self.references or self.mappings):
            self.destroy()
            system.unmap(self.pages, self.size)
            space().charge(-self.size)
            if self.file is not None:
                os.close(self.file)


def _physical(handle: int) -> Physical:
    physical = Physical.of(handle)
    require(physical.references)
    return physical


def _whole_granules(size: int, *offsets: int) -> None:
    contexts.require_initialised()
    require(size and not any(number % GRANULE for number in (size, *offsets)))


def _check(properties: Any) -> None:
    require(properties.type == _PINNED)
    device_at(properties.location)
    check_handle_types(properties.requestedHandleTypes)


def cuMemGetAllocationGranularity(properties: Any, option: int) -> int:
    contexts.require_initialised()
    _check(properties)
    name_of("CUmemAllocationGranularity_flags", option)
    return GRANULE


def cuMemAddressReserve(size: int, alignment: int, wanted: int, flags: int) -> int:
    _whole_granules(size, wanted)
    require(alignment.bit_count() <= 1 and not flags)
    start = space().reserve(size, max(alignment, GRANULE), wanted)
    _reservations[start] = size
    return start


def _mappings(start: int, size: int) -> list[Allocation]:
    found, end = [], start + size
    while start < end and (mapping := space().find(start, end - start)):
        found.append(mapping)
        start = mapping.start + mapping.size
    return found


def cuMemAddressFree(start: int, size: int) -> None:
    _whole_granules(size)
    require(_reservations.get(start) == size and not _mappings(start, size))
    del _reservations[start]
    space().release(start, size)


def cuMemCreate(size: int, properties: Any, flags: int) -> int:
    _whole_granules(size)
    _check(properties)
    require(not flags)
    space().charge(size)
    with open(system.memory_file(), "r+b", buffering=0) as file:
        file.truncate(size)
        return Physical(file.fileno(), size, copy_of(properties)).handle


def cuMemRelease(handle: int) -> None:
    physical = _physical(handle)
    physical.references -= 1
    physical.free_if_unused()


def _is_reserved(start: int, end: int) -> bool:
    for first in sorted(_reservations):
        if first <= start:
            start = max(start, first + _reservations[first])
    return start >= end


def cuMemMap(start: int, size: int, offset: int, handle: int, flags: int) -> None:
    _whole_granules(size, start, offset)
    physical = _physical(handle)
    require(not offset and size <= physical.size, status.NOT_SUPPORTED)
    require(not flags)
    require(_is_reserved(start, start + size) and not _mappings(start, size))
    system.alias(physical.pages, size, at=space().host_address(start))
    mapping = space().add(Allocation(start, size, Sort.MAPPED, size))
    mapping.owner, mapping.device = physical, max(device_at(physical.properties.location), 0)
    physical.mappings += 1


def _whole_mappings(start: int, size: int) -> list[Allocation]:
    _whole_granules(size, start)
    found = _mappings(start, size)
    require(found and all(each.sort == Sort.MAPPED for each in found))
    require(found[0].start == start and found[-1].start + found[-1].size <= start + size)
    return found


def cuMemUnmap(start: int, size: int) -> None:
    for mapping in _whole_mappings(start, size):
        contexts.drain_all()
        space().free(mapping)
        mapping.owner.mappings -= 1
        mapping.owner.free_if_unused()


def cuMemSetAccess(start: int, size: int, descriptions: int, count: int) -> None:
    mappings = _whole_mappings(start, size)
    require(count and sum(each.size for each in mappings) == size)
    for each in read_array(descriptions, count, ctype("CUmemAccessDesc")):
        device = device_at(each.location)
        name_of("CUmemAccess_flags", each.flags)
        for mapping in mappings:
            if device == HOST:
                require(device_at(mapping.owner.properties.location) == HOST, status.NOT_SUPPORTED)
                system.alias(mapping.owner.pages, mapping.size, at=mapping.start)
                system.protect(mapping.start, mapping.size, each.flags)
            mapping.notes[device] = each.flags


def _mapping_at(pointer: int) -> Allocation:
    contexts.require_initialised()
    mapping = space().covering(pointer, 1)
    require(mapping.sort == Sort.MAPPED)
    return mapping


def cuMemGetAccess(location: Any, pointer: int) -> int:
    return int(_mapping_at(pointer).notes.get(device_at(location), 0))


def cuMemRetainAllocationHandle(pointer: int) -> int:
    physical: Physical = _mapping_at(pointer).owner
    physical.references += 1
    return physical.handle


def cuMemGetAllocationPropertiesFromHandle(properties: Any, handle: int) -> None:
    assign(properties, _physical(handle).properties)


def cuMemExportToShareableHandle(result: int, handle: int, kind: int, flags: int) -> None:
    physical = _physical(handle)
    if physical.file is None or kind != FILE_DESCRIPTOR or flags:
        raise CudaError(status.INVALID_VALUE)
    write_array(result, [os.dup(physical.file)], c_int32)


def cuMemImportFromShareableHandle(file: int, kind: int) -> int:
    contexts.require_initialised()
    properties = ctype("CUmemAllocationProp")(_PINNED, kind, (1, 0))
    _check(properties)
    try:
        size = os.fstat(file).st_size
        _whole_granules(size)
        physical = Physical(file, size, properties)
    except (OSError, OverflowError):
        raise CudaError(status.INVALID_VALUE) from None
    space().charge(size)
    return physical.handle

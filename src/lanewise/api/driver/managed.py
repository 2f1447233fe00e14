"""Advice about managed memory. It never moves here, so advice is only checked and remembered."""

from __future__ import annotations

import itertools
from ctypes import c_int32
from typing import Any

from lanewise.api import table
from lanewise.api.driver.common import HOST, device_at, name_of, read_array, write_array
from lanewise.api.structures import ctype
from lanewise.device import hardware
from lanewise.device.contexts import Stream, active
from lanewise.device.memory import Allocation, Sort, space
from lanewise.device.status import require
from lanewise.native.system import PAGE

_NOWHERE = -2


def _managed(pointer: int, size: int) -> Allocation:
    allocation = space().covering(pointer, size)
    require(size and allocation.sort == Sort.MANAGED)
    return allocation


def _pages(pointer: int, size: int) -> tuple[int, int]:
    return pointer // PAGE, -(-(pointer + size) // PAGE)


def _note(topic: object, value: int, pointer: int, size: int) -> None:
    """A topic's notes are runs of pages that do not overlap."""
    notes = _managed(pointer, size).notes
    first, end = _pages(pointer, size)
    before = [
        (low, min(high, first), old) for low, high, old in notes.get(topic, ()) if low < first
    ]
    after = [(max(low, end), high, old) for low, high, old in notes.get(topic, ()) if high > end]
    notes[topic] = [*before, (first, end, value), *after]


def _noted(topic: object, default: int, pointer: int, size: int) -> int:
    """The value that all the pages share, or else the default."""
    first, end = _pages(pointer, size)
    runs = [
        run
        for run in _managed(pointer, size).notes.get(topic, ())
        if run[0] < end and run[1] > first
    ]
    covered = sum(min(high, end) - max(low, first) for low, high, _ in runs)
    values = {value for _, _, value in runs}
    return int(values.pop()) if len(values) == 1 and covered == end - first else default


def cuMemAdvise(pointer: int, size: int, advice: int, location: Any) -> None:
    active()
    verb, _, topic = name_of("CUmem_advise", advice).partition("_")
    if topic == "READ_MOSTLY":
        _note(topic, verb == "SET", pointer, size)
    elif topic == "ACCESSED_BY":
        _note((topic, device_at(location)), verb == "SET", pointer, size)
    else:
        _note(topic, device_at(location) if verb == "SET" else _NOWHERE, pointer, size)


def cuMemPrefetchAsync(pointer: int, size: int, location: Any, flags: int, stream: int) -> None:
    Stream.named(stream)
    require(not flags)
    _note("LAST_PREFETCH_LOCATION", device_at(location), pointer, size)


def _batch(pointers: int, sizes: int, count: int, flags: int, stream: int) -> list[tuple[int, int]]:
    require(count and not flags and not Stream.named(stream).is_legacy)
    spans = list(zip(read_array(pointers, count), read_array(sizes, count), strict=True))
    for span in spans:
        _managed(*span)
    return spans


def cuMemDiscardBatchAsync(pointers: int, sizes: int, count: int, flags: int, stream: int) -> None:
    """Discarded memory may hold anything, so it may as well keep what it has."""
    _batch(pointers, sizes, count, flags, stream)


def cuMemPrefetchBatchAsync(
    pointers: int,
    sizes: int,
    count: int,
    locations: int,
    firsts: int,
    location_count: int,
    flags: int,
    stream: int,
) -> None:
    spans = _batch(pointers, sizes, count, flags, stream)
    bounds = [*read_array(firsts, location_count), count]
    runs = list(itertools.pairwise(bounds))
    require(bounds[0] == 0 and all(first < end for first, end in runs))
    places = read_array(locations, location_count, ctype("CUmemLocation"))
    for location, (first, end) in zip(places, runs, strict=True):
        for span in spans[first:end]:
            cuMemPrefetchAsync(*span, location, 0, stream)


cuMemDiscardAndPrefetchBatchAsync = cuMemPrefetchBatchAsync


def cuStreamAttachMemAsync(stream: int, pointer: int, size: int, flags: int) -> None:
    is_legacy = Stream.named(stream).is_legacy
    allocation = _managed(pointer, size or 1)
    require(pointer == allocation.start and size in (0, allocation.size))
    require(name_of("CUmemAttach_flags", flags) != "SINGLE" or not is_legacy)


def cuMemRangeGetAttribute(result: int, room: int, attribute: int, pointer: int, size: int) -> None:
    active()
    name = name_of("CUmem_range_attribute", attribute)
    require(room and room % 4 == 0 if name == "ACCESSED_BY" else room == 4)
    if name == "ACCESSED_BY":
        everyone = (*range(hardware.device_count()), HOST)
        values = [device for device in everyone if _noted((name, device), False, pointer, size)]
        values = (values + [_NOWHERE] * (room // 4))[: room // 4]
    elif name == "READ_MOSTLY":
        values = [_noted(name, False, pointer, size)]
    else:
        values = [_noted(name.removesuffix("_TYPE").removesuffix("_ID"), _NOWHERE, pointer, size)]
        if name.endswith("_TYPE"):
            kind = {_NOWHERE: "INVALID", HOST: "HOST"}.get(values[0], "DEVICE")
            values = [table.members("CUmemLocationType")[kind]]
    write_array(result, values, c_int32)


def cuMemRangeGetAttributes(
    results: int, rooms: int, attributes: int, count: int, pointer: int, size: int
) -> None:
    columns = (
        read_array(results, count),
        read_array(rooms, count),
        read_array(attributes, count, c_int32),
    )
    for result, room, attribute in zip(*columns, strict=True):
        cuMemRangeGetAttribute(result, room, attribute, pointer, size)

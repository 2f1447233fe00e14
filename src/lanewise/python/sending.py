"""One launch from Python as one native call: copies in, the launch, copies out, the wait."""

from __future__ import annotations

import ctypes
from ctypes import Structure, addressof, sizeof
from functools import cache
from typing import Any

from lanewise.api import drivers, table
from lanewise.api.structures import ctype
from lanewise.native.dialect import address, call, i64, int32, libc, native, record, stack

_DATA_OFFSET = object.__basicsize__  # a NumPy array's first field is the address of its elements
_ALIGN = 256  # as cudaMalloc's
_GAP = 4096  # so that arrays of one size do not compete for the same lines of a CPU's cache
STAGED_BYTES = 4096  # arrays that fit in this much go in one copy, and come back in one
_OUT_OF_MEMORY = 2
_MOST_MESSAGE_BYTES = 32764
_CONFIG_BYTES = sizeof(ctype("CUlaunchConfig"))
# A context, a configuration, a message, a pointer for each of its bytes and a Copy for each eight.
_WORKSPACE_BYTES = 8 + _CONFIG_BYTES + (1 + 8 + 4) * (_MOST_MESSAGE_BYTES + 8)


@record
class Driver(Structure):
    cuCtxGetCurrent: int
    cuCtxSetCurrent: int
    cuLaunchKernelEx: int
    cuMemcpyHtoDAsync: int
    cuMemcpyDtoHAsync: int
    cuStreamSynchronize: int


@record
class Plan(Structure):
    """What is the same each time a kernel is launched with one configuration."""

    context: int
    function: int
    config: int
    stream: int
    count: int
    slots: int  # the address of each argument's offset in the message
    message_bytes: int
    allocate: int  # 0, or a function of a slot and a size that gives each array its own memory


@record
class Scratch(Structure):
    start: int  # of device memory for a launch's arrays
    pinned: int  # STAGED_BYTES. A GPU's copy to pageable memory would wait for the kernel by itself


@record
class Copy(Structure):
    slot: int
    start: int  # at first the `id` of the array
    size: int
    is_written: int


_driver = Driver()


ALLOCATOR = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_int64, ctypes.c_int64)
PADDING = (2 * _ALIGN + _GAP) // 4  # the scratch that each word of a Copy needs, beyond the arrays


@cache
def sender() -> Any:
    """`send`, which takes its message and its copies as bytes."""
    for name, _ in Driver._fields_:  # type: ignore[misc]
        setattr(_driver, name, drivers.address(table.function(name).symbol))
    return ctypes.CFUNCTYPE(ctypes.c_int)(address(send))


@native
def send(plan: Plan, message: int, copies: int, copy_count: int, scratch: Scratch) -> int:
    """Waits unless the count is negative."""
    # All that the driver reads lies low on the stack, where the virtual one need not test it.
    before = stack(_WORKSPACE_BYTES)
    i64[before] = 0
    status = int32(call(_driver.cuCtxGetCurrent, before))
    if i64[before] != plan.context:
        status = status or int32(call(_driver.cuCtxSetCurrent, plan.context))
    status = status or _run(plan, before + 8, message, copies, int32(copy_count), scratch)
    if i64[before] not in (0, plan.context):
        call(_driver.cuCtxSetCurrent, i64[before])
    return status


@native
def _run(plan: Plan, config: int, message: int, given: int, count: int, scratch: Scratch) -> int:
    """The workspace follows the place for the configuration."""
    libc.memcpy(config, plan.config, _CONFIG_BYTES)
    values = libc.memcpy(config + _CONFIG_BYTES, message, plan.message_bytes)
    pointers = values + plan.message_bytes + 7 & -8
    for index in range(plan.count):
        i64[pointers + 8 * index] = values + i64[plan.slots + 8 * index]
    if count < 0:
        return int32(call(_driver.cuLaunchKernelEx, config, plan.function, pointers, 0))
    copies = libc.memcpy(pointers + 8 * plan.count, given, count * sizeof(Copy))
    end = copies + count * sizeof(Copy)
    for at in range(copies, end, sizeof(Copy)):
        copy = Copy.from_address(at)
        copy.start = i64[copy.start + _DATA_OFFSET]
    libc.qsort(copies, count, sizeof(Copy), address(_by_start))
    status = _copy_in(plan, copies, end, values, scratch.start)
    status = status or int32(call(_driver.cuLaunchKernelEx, config, plan.function, pointers, 0))
    return _copy_out(plan, copies, end, values, scratch, status)


@native
def _copy_out(plan: Plan, first: int, end: int, values: int, scratch: Scratch, status: int) -> int:
    """It waits even after a failure, since earlier copies may still be going on."""
    low, high, stream = STAGED_BYTES, 0, plan.stream
    for at in range(first, end, sizeof(Copy)):
        copy = Copy.from_address(at)
        there = i64[values + copy.slot]
        if status or not (copy.is_written and copy.size):
            copy.is_written = False
        elif 0 <= there - scratch.start <= STAGED_BYTES - copy.size:
            low, high = (
                min(low, there - scratch.start),
                max(high, there - scratch.start + copy.size),
            )
        else:
            status = int32(call(_driver.cuMemcpyDtoHAsync, copy.start, there, copy.size, stream))
            copy.is_written = False
    if high and not status:
        there, size = scratch.start + low, high - low
        status = int32(call(_driver.cuMemcpyDtoHAsync, scratch.pinned + low, there, size, stream))
    status = int32(call(_driver.cuStreamSynchronize, stream)) or status
    for at in range(first, end, sizeof(Copy)):
        if (copy := Copy.from_address(at)).is_written and not status:
            staged = scratch.pinned + i64[values + copy.slot] - scratch.start
            libc.memcpy(copy.start, staged, copy.size)
    return status


@native
def _by_start(a: Copy, b: Copy) -> int:
    return (a.start > b.start) - (a.start < b.start)


@native
def _after_group(outer: Copy, end: int) -> int:
    """The first Copy that overlaps none of those from this one on."""
    reach, at = outer.start + outer.size, addressof(outer) + sizeof(Copy)
    while at < end and (copy := Copy.from_address(at)).start < reach:
        reach, at = max(reach, copy.start + copy.size), at + sizeof(Copy)
    return at


@native
def _copy_in(plan: Plan, at: int, end: int, values: int, scratch: int) -> int:
    """Arrays that overlap on the host overlap in the same way on the device."""
    staged, staged_bytes, used, status = stack(STAGED_BYTES), 0, 0, 0
    while at < end and not status:
        outer = Copy.from_address(at)
        after, size, kept = _after_group(outer, end), 0, 0
        for member in range(at, after, sizeof(Copy)):
            copy = Copy.from_address(member)
            size = max(size, copy.start + copy.size - outer.start)
            if copy.start > outer.start:  # it may need an alignment that the outer one lacks
                kept = outer.start % _ALIGN
        offset = (used + (_GAP if size >= _GAP else _ALIGN) & -_ALIGN) + kept
        there, used = scratch + offset, offset + size
        if plan.allocate and (there := call(plan.allocate, outer.slot, kept + size) + kept) == kept:
            return _OUT_OF_MEMORY
        for member in range(at, after, sizeof(Copy)):
            copy = Copy.from_address(member)
            i64[values + copy.slot] = there + copy.start - outer.start
        if used <= STAGED_BYTES and not plan.allocate:
            libc.memcpy(staged + offset, outer.start, size)
            staged_bytes = used
        elif size:
            status = int32(call(_driver.cuMemcpyHtoDAsync, there, outer.start, size, plan.stream))
        at = after
    if staged_bytes and not status:
        status = int32(call(_driver.cuMemcpyHtoDAsync, scratch, staged, staged_bytes, plan.stream))
    return status

"""The layout of the findings that native code records."""

from __future__ import annotations

from ctypes import Array, Structure, c_int64
from enum import IntEnum

from lanewise.native.dialect import embed, record
from lanewise.tools.check.callers import Trace

MOST_FINDINGS = 4096
MOST_FAILURES = 4096
HEAP_OVERRUN, HEAP_FREED = 1, 2  # the details of a BAD_ADDRESS or a BAD_FREE


class Problem(IntEnum):
    BAD_ADDRESS = 1
    MISALIGNED = 2
    UNINITIALISED = 3
    RACE = 4
    BARRIERS_DIFFER = 5
    BARRIER_SKIPPED = 6
    NOT_IN_MASK = 7
    ABSENT_SOURCE = 8
    BAD_FREE = 9
    FAULT = 10
    ASSERTION = 11
    OUT_OF_TIME = 12
    HOST_CRASH = 13


class Actor(IntEnum):
    OTHER = 0
    KERNEL = 1
    TRANSFER = 2
    HOST = 3


@record
class Side(Structure):
    actor: int
    origin: int  # a kernel's `Operation.origin`
    spot: int
    action: int
    block: int
    thread: int
    grid_x: int
    grid_y: int
    serial: int  # of the operation
    trace: Trace = embed(Trace)


@record
class Sighting(Structure):
    """The first of those that have the same problem at the same spots."""

    problem: int
    count: int
    order: int
    moment: int  # how many allocations had been made or freed
    space: int
    address: int
    size: int
    start: int  # with `extent`, the bounds that were broken, if the probe knew them
    extent: int
    detail: int
    side: Side = embed(Side)
    other: Side = embed(Side)


@record
class Table(Structure):
    count: int
    dropped: int
    has_fault: int  # after which nothing can be freed
    running: Side = embed(Side)  # the kernel that started last, until it ends
    errors_read: Array[c_int64] = embed(c_int64 * MOST_FAILURES)  # a flag for each failed call
    sightings: Array[Sighting] = embed(Sighting * (2 * MOST_FINDINGS))  # a hash table

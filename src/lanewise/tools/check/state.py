"""What the checker keeps: shadow memory, operations, and resident blocks.

Each byte has a state. Each word has three *records* of accesses: the last write, the first read
since then and the last. A record holds a time, a thread, a spot, a scope and the word's bytes that
were touched. Blocks take their times in runs from one counter, so a time also names a block.
"""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64, c_uint8, c_uint32, sizeof
from enum import IntEnum

from lanewise.cpu.probes.records import VARIABLES
from lanewise.device.ranges import WINDOW_BYTES
from lanewise.native import threads
from lanewise.native.dialect import (
    atomic_add,
    embed,
    i64,
    libc,
    native,
    place_address,
    record,
    stack,
)
from lanewise.tools.check.callers import Trace
from lanewise.tools.check.table import MOST_FINDINGS, Actor, Problem, Side, Sighting, Table

SCOPE_SHIFT, SPOT_SHIFT, THREAD_SHIFT, TIME_SHIFT = 4, 6, 18, 28
WHOLE_WORD = 15
DEFINED_WORD = 0x01010101  # four states
MOST_SPOTS = 1 << THREAD_SHIFT - SPOT_SHIFT
LAST_TIME = 2**35 - 2**20
TICKS = 16  # in one run of times
OWNERS = 1 << 24  # runs of times that are remembered
RUNS = 1 << 16  # operations that are
HOST_SERIAL = 1 << 30  # the bit that the serial numbers of the host's accesses have
SLOTS = 32  # streams that are told apart
PAGE_SHIFT = 12
LONGEST_ROW = 1024  # bytes


class State(IntEnum):
    UNKNOWN = 0  # ask the page
    DEFINED = 1
    HEAP_FRESH = 2
    HEAP_FREED = 3


class Page(IntEnum):
    """What a page's bytes are, up to its allocation's end, while their state is UNKNOWN."""

    UNUSED = 0
    FRESH = 1
    DEFINED = 2
    HOST_VISIBLE = 3
    HEAP = 4


@record
class Planes(Structure):
    """Of one state space. A byte's state is at `states + offset`; records are twice as far in."""

    states: int
    writes: int
    first_reads: int
    last_reads: int


@record
class PageEntry(Structure):
    kind: int
    start: int  # of the allocation
    end: int
    written: int  # no write has a later time
    # In an allocation's first page only:
    defined: int  # this many bytes are, from its start
    is_lent: int  # a system call has had it, so it is not guarded


@record
class Run(Structure):
    """An operation of a stream. It follows the tickets in `clock`, one for each slot."""

    serial: int
    actor: int
    slot: int
    ticket: int
    horizon: int  # it follows every access before this time
    origin: int
    grid_x: int
    grid_y: int
    has_bad_access: int
    is_alone: int  # every other operation is ordered before it or after it
    # For an access by the host.
    address: int
    action: int
    is_second_look: int
    trace: Trace = embed(Trace)
    clock: Array[c_int64] = embed(c_int64 * SLOTS)


@record
class Block(Structure):
    """A resident block, or else a copy or the host. Knowledge is a `knowledge.Fact`, or 0."""

    defined: Array[c_int64] = embed(c_int64 * VARIABLES)  # see `Probe.variable`
    run: Run
    owner: int  # the run's serial number and the block's, 32 bits each
    cluster_owner: int  # that of its cluster's first block
    start_time: int
    time: int
    barrier_time: int  # all its threads follow its accesses before this
    known: int  # by all its threads
    gathered: int  # by any
    shared: Planes = embed(Planes)
    shared_end: int
    shared_written: int
    peer_stride: int  # to the next Block of its cluster; 0 if it is alone
    local_states: int
    # The barrier that threads are arriving at.
    barrier: int
    barrier_spot: int
    barrier_thread: int
    barrier_endings: int
    endings: int  # that threads have gone on to
    ending_thread: int
    # The last question that a search answered with yes.
    asked: int
    asked_owner: int
    asked_warp: int
    asked_time: int
    has_synced: int  # until then `synced` and what follows it hold nothing
    # For each warp.
    arrived: Array[c_int64] = embed(c_int64 * 32)
    acquired: Array[c_int64] = embed(c_int64 * 32)
    fenced: Array[c_int64] = embed(c_int64 * 32)
    fenced_widely: Array[c_int64] = embed(c_int64 * 32)
    warp_time: Array[c_int64] = embed(c_int64 * 32)
    synced: Array[c_int64] = embed(c_int64 * 1024)  # when each thread last met part of its warp
    group: Array[c_uint32] = embed(c_uint32 * 1024)  # and with what mask
    regrouped: Array[c_int64] = embed(c_int64 * 32)  # when a lane last changed its mask


@record
class Shadow(Structure):
    table: Table
    wants_races: int
    wants_definitions: int
    wants_host: int
    window: int
    planes: Planes = embed(Planes)
    pages: int
    runs: int
    owners: int
    forgotten: int  # accesses before this time count as ordered
    moment: int
    has_loose_streams: int  # which the legacy stream does not wait for
    host_accesses: int
    defined: Array[c_uint8] = embed(c_uint8 * LONGEST_ROW)  # to compare states with
    lock: int
    time: int


shadow = Shadow()


@native
def run_of(serial: int) -> Run:
    index = serial & RUNS - 1 | (RUNS if serial & HOST_SERIAL else 0)
    return Run.from_address(shadow.runs + index * sizeof(Run))


@native
def page_of(at: int) -> PageEntry:
    return PageEntry.from_address(
        shadow.pages + (at - shadow.window >> PAGE_SHIFT) * sizeof(PageEntry)
    )


@native
def kind_at(at: int) -> int:
    """For any address."""
    return page_of(at).kind if 0 <= at - shadow.window < WINDOW_BYTES else Page.UNUSED


@native
def set_pages(start: int, end: int, kind: int) -> None:
    for at in range(start & -(1 << PAGE_SHIFT), end, 1 << PAGE_SHIFT):
        page = page_of(at)
        page.kind, page.start, page.end, page.defined = kind, start, end, 0
        page.is_lent = False


@native
def take_times(block: Block) -> None:
    block.time = atomic_add(shadow.time, TICKS)
    i64[shadow.owners + (block.time // TICKS & OWNERS - 1) * 8] = block.owner
    if block.time > LAST_TIME and shadow.wants_races:
        shadow.wants_races = False
        submit(sighting(stack(sizeof(Sighting)), Problem.OUT_OF_TIME, block, 0, 0))


@native
def tick(block: Block) -> int:
    """Gives a time that is later than all the block's accesses so far."""
    block.time += 1
    if not block.time % TICKS:
        take_times(block)
    return block.time


@native
def open_block(memory: int, run: Run, number: int) -> Block:
    block = Block.from_address(memory)
    libc.memset(block, 0, place_address(block.synced) - memory)
    block.run, block.owner = run, (run.serial & 0x7FFF_FFFF) << 32 | number & 0xFFFF_FFFF
    take_times(block)
    block.start_time = block.barrier_time = block.time
    return block


@native
def describe(side: Side, owner: int, thread: int, spot: int) -> None:
    run = run_of(owner >> 32)
    side.actor, side.origin, side.serial = run.actor, run.origin, run.serial
    side.grid_x, side.grid_y = run.grid_x, run.grid_y
    side.block, side.thread, side.spot = owner & 0xFFFF_FFFF, thread, spot
    libc.memcpy(side.trace, run.trace, sizeof(Trace))


@native
def sighting(memory: int, problem: int, block: Block, thread: int, spot: int) -> Sighting:
    libc.memset(memory, 0, sizeof(Sighting))
    seen = Sighting.from_address(memory)
    seen.problem, seen.moment, seen.count = problem, shadow.moment, not block.run.is_second_look
    describe(seen.side, block.owner, thread, spot)
    return seen


@native
def _identity(side: Side) -> int:
    if side.actor == Actor.KERNEL:
        return side.origin * MOST_SPOTS + side.spot
    return side.trace.frames[0] * 31 + side.trace.frames[1]


@native
def submit(seen: Sighting) -> None:
    table, here, there = shadow.table, _identity(seen.side), _identity(seen.other)
    index = (here * 31 + there + seen.problem) * 0x1E3779B97F4A7C15 >> 40
    threads.acquire(place_address(shadow.lock))
    while True:
        entry = table.sightings[index % (2 * MOST_FINDINGS)]
        if not entry.problem:
            if table.count < MOST_FINDINGS:
                table.count += 1
                seen.order = table.count
                libc.memcpy(addressof(entry), seen, sizeof(Sighting))
            else:
                table.dropped += 1
            break
        is_same = _identity(entry.side) == here and _identity(entry.other) == there
        if is_same and entry.problem == seen.problem:
            entry.count += seen.count
            break
        index += 1
    threads.release(place_address(shadow.lock))

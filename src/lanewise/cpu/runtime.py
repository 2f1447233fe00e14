"""The records that kernels work with, and the native routines that they call."""

from __future__ import annotations

from ctypes import Structure, addressof, c_int32, c_int64, sizeof

from lanewise.cpu import abi
from lanewise.cpu.abi import Fault, Launch, Machine, Worker
from lanewise.native.dialect import (
    address,
    call,
    compare_exchange,
    embed,
    i32,
    i64,
    int32,
    libc,
    native,
    place_address,
    record,
    stack,
    trailing_zeros,
    u8,
    uint32,
)

SPACES = ("global", "shared", "const", "param", "private")
GLOBAL, SHARED, CONST, PARAM, PRIVATE = range(len(SPACES))
LOAD, STORE, LOCATE = range(3)
NO_INDEX, SIGNED_INDEX, UNSIGNED_INDEX = range(3)
MOST_LANES = 64
TALLIES = 1024
# The fast paths leave the end of the window to the slow one, so that one limit serves every span.
WINDOW_SLACK = 4096
NOTE_BYTES, SHADOW_SCALE = 16 << 10, 7

_MONOTONIC = 1


@record
class Description(Structure):
    """A kernel compiled at one width. Its functions take a Context."""

    general: int
    interior: int  # 0, or faster code for the runs of blocks that `guard` passes
    guard: int
    rival: Description | None  # the same kernel at another width
    block_x: int
    block_y: int
    block_z: int
    cluster_x: int
    cluster_y: int
    cluster_z: int
    width: int
    static_shared_bytes: int
    shared_stride: int  # from one block of a cluster to the next
    parameter_bytes: int
    local_bytes: int
    has_stack: int
    starts_in_order: int  # a block may be waiting for an earlier one
    tally_bytes: int
    is_probed: int
    frame_bytes: int
    zeroed_bytes: (
        int  # at the frame's start; 0 if the block runs in step, and to its end in one call
    )
    bank_symbol: int  # -1 if there is none


@record
class Contest(Structure):
    """Which of a kernel's two widths has been faster. Workers share it, and may lose updates."""

    lead: int  # of the first, in nanoseconds; negative if its rival is ahead
    bouts: int
    runs_to_next: int


@record
class Context(Structure):
    """One resident block. Kernels take a pointer to it."""

    worker: Worker
    description: Description
    block_x: int
    block_y: int
    block_z: int
    run_length: int  # how many blocks along x a kernel that runs in step is to run
    rank: int
    grid_x: int
    grid_y: int
    grid_z: int
    grid_id: int
    environment: int
    dynamic_shared_bytes: int
    local_bytes: int
    symbols: int
    # Where each space starts in host memory, and how many bytes can be accessed.
    window_start: int
    window_limit: int
    backing_offset: int
    shared: int
    shared_limit: int
    const: int
    param: int
    frame: int
    private: int
    private_limit: int
    notes: int  # for a tool: NOTE_BYTES, SHADOW_SCALE a byte of shared memory, one a byte of local
    cluster: int
    tallies: int
    # For kernels that take turns.
    leader: Context
    live_in_block: int
    live_in_cluster: int  # kept in the leader, like the next two
    moved: int
    polled: int
    # The arguments of the slow paths.
    thread: int
    mask: object = embed(c_int32 * MOST_LANES)
    bases: object = embed(c_int64 * MOST_LANES)
    indexes: object = embed(c_int64 * MOST_LANES)
    buffer: object = embed(c_int64 * (MOST_LANES * 8))


@record
class Crew(Structure):
    """At the start of a worker's arena."""

    escape: object = embed(c_int64 * 32)  # a jmp_buf
    serving: Context
    tallies: object = embed(
        c_int64 * (2 * TALLIES)
    )  # pairs of a host address and a sum to add there


@record
class Pattern(Structure):
    """An access whose fast check failed. Two tables of `row` offsets follow it, for lane l:

    address = bases[l >> base_shift] + offsets[l % row]
              + scale * extend(indexes[l >> index_shift] + index_offsets[l % row])
    """

    action: int
    space: int
    element_bytes: int
    count: int
    unit: int  # the alignment
    first_lane: int
    end_lane: int
    is_masked: int
    row: int
    base_shift: int
    index_shift: int
    index_kind: int
    scale: int


@native
def fail(context: Context, fault: int, site: int) -> None:
    launch = Launch.from_address(context.worker.launch)
    if compare_exchange(launch.fault, 0, fault):
        launch.fault_site = site
    libc._longjmp(context.worker.arena, 1)


@native
def _is_registered(machine: Machine, at: int) -> bool:
    ranges: int = machine.host_ranges
    while ranges and i64[ranges + 8]:
        if i64[ranges] <= at < i64[ranges + 8]:
            return True
        ranges += 16
    return False


@native
def _locate(context: Context, space: int, at: int, size: int) -> int:
    """The host address, or 0."""
    if space == GLOBAL:
        machine = Machine.from_address(Launch.from_address(context.worker.launch).machine)
        if 0 <= at - machine.window_start <= machine.window_bytes - size:
            return at + context.backing_offset
        # Joined accesses may straddle two ranges, but never a whole page between them.
        return at if _is_registered(machine, at) and _is_registered(machine, at + size - 1) else 0
    at = uint32(at)
    if space == SHARED:
        return context.shared + at if at + size <= context.shared_limit else 0
    if space == PRIVATE:
        return context.private + at if at + size <= context.private_limit else 0
    if space == CONST:
        return context.const + at if at + size <= abi.CONSTANT_BANK_BYTES else 0
    return context.param + at if at + size <= context.description.parameter_bytes else 0


@native
def access_slowly(context: Context, pattern: Pattern, site: int) -> None:
    """Moves each lane's elements between memory and the buffer, which holds them as vectors."""
    size = pattern.element_bytes * pattern.count
    offsets = addressof(pattern) + sizeof(Pattern)
    for lane in range(pattern.first_lane, pattern.end_lane):
        if pattern.is_masked and not i32[place_address(context.mask) + lane * 4]:
            continue
        at = i64[place_address(context.bases) + (lane >> pattern.base_shift) * 8]
        at += i64[offsets + (lane & pattern.row - 1) * 8]
        if pattern.index_kind != NO_INDEX:
            index = i32[place_address(context.indexes) + (lane >> pattern.index_shift) * 4]
            index += i64[offsets + (pattern.row + (lane & pattern.row - 1)) * 8]
            at += pattern.scale * (
                int32(index) if pattern.index_kind == SIGNED_INDEX else uint32(index)
            )
        host = _locate(context, pattern.space, at, size)
        if at & pattern.unit - 1:
            fail(context, Fault.MISALIGNED_ADDRESS, site)
        if not host:
            fail(context, Fault.ILLEGAL_ADDRESS, site)
        if pattern.action == LOCATE:
            i64[place_address(context.buffer)] = host
            continue
        for element in range(pattern.count):
            place = element * context.description.width + lane
            held = place_address(context.buffer) + place * pattern.element_bytes
            there = host + element * pattern.element_bytes
            if pattern.action == LOAD:
                libc.memcpy(held, there, pattern.element_bytes)
            else:
                libc.memcpy(there, held, pattern.element_bytes)


@native
def _read_byte(worker: Worker, generic: int) -> int:
    context = Crew.from_address(worker.arena).serving
    window, offset = generic & -(1 << 32), uint32(generic)
    if window == abi.LOCAL_WINDOW:
        width = context.description.width
        if offset >= context.local_bytes:
            return -1
        word = context.thread // width * context.local_bytes + (offset & -4)
        return u8[context.private + word * width + context.thread % width * 4 + offset % 4]
    space = (
        SHARED if window == abi.SHARED_WINDOW else PARAM if window == abi.PARAM_WINDOW else GLOBAL
    )
    host = _locate(context, space, generic, 1)
    return u8[host] if host else -1


@native
def serve(context: Context, service: int, first_thread: int, lanes: int) -> None:
    """Calls a service for each lane. The buffer holds the arguments, and gets the results."""
    worker, shape = context.worker, context.description
    machine = Machine.from_address(Launch.from_address(worker.launch).machine)
    Crew.from_address(worker.arena).serving = context
    worker.read_byte = address(_read_byte)
    worker.block_x, worker.block_y = context.block_x, context.block_y
    worker.block_z = context.block_z
    step = shape.width * 8
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        context.thread = first_thread + lane
        worker.thread_x = context.thread % shape.block_x
        worker.thread_y = context.thread // shape.block_x % shape.block_y
        worker.thread_z = context.thread // (shape.block_x * shape.block_y)
        at = place_address(context.buffer) + lane * 8
        i64[at] = call(
            i64[machine.services + service * 8],
            worker,
            i64[at],
            i64[at + step],
            i64[at + 2 * step],
            i64[at + 3 * step],
            i64[at + 4 * step],
        )


@native
def now() -> int:
    time = stack(16)
    libc.clock_gettime(_MONOTONIC, time)
    return i64[time] * 1_000_000_000 + i64[time + 8]

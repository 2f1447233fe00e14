"""What a worker does with a launch: claiming blocks, racing widths and taking turns."""

from __future__ import annotations

from ctypes import sizeof

from lanewise.cpu import abi
from lanewise.cpu.abi import Fault, Launch, Worker
from lanewise.cpu.arena import (
    CLUSTER_STATE_BYTES,
    HEADER_BYTES,
    cluster_bytes,
    context_at,
    place_block,
    prepare,
    ranks_of,
    rounded,
)
from lanewise.cpu.runtime import (
    TALLIES,
    Contest,
    Context,
    Crew,
    Description,
    fail,
    now,
)
from lanewise.native.dialect import (
    atomic_add,
    atomic_load,
    call,
    i32,
    i64,
    int32,
    libc,
    native,
    pause,
    place_address,
    u32,
    uint32,
)

_RESIDENT_THREADS, _RESIDENT_BLOCKS = abi.MULTIPROCESSORS * 2048, abi.MULTIPROCESSORS * 32
_MEMORY, _LONGEST_TRUCE = 16, 96  # in bouts, and in chunks
_IDLE_ROUND = 16  # what a round of polling counts for if no thread got anywhere, in place of 1
_PATIENCE = 8 * _IDLE_ROUND  # before more blocks are let in


@native
def _passes_guard(context: Context, length: int) -> int:
    context.run_length = length
    return call(context.description.guard, context)


@native
def _run_row(context: Context, length: int) -> None:
    """Runs blocks along x. A problem's edges are mostly at the ends, so it tries those first."""
    shape, refusals = context.description, 0
    while length:
        code = shape.interior
        if not code:
            context.run_length, code = length, shape.general
        elif not _passes_guard(context, length):
            if length > 1 and _passes_guard(context, 1):
                tried, refusals = length - 1, 0
                while tried > 1 and not _passes_guard(context, tried):
                    tried //= 2
                context.run_length = tried
            else:
                context.run_length, code = min(1 + refusals * refusals, length), shape.general
                refusals += 1
        length -= context.run_length
        onward = context.block_x + context.run_length
        call(code, context)
        context.block_x = onward


@native
def _run_blocks(context: Context, block: int, end: int) -> None:
    while block < end:
        place_block(context, block)
        length = min(end - block, context.grid_x - context.block_x)
        _run_row(context, length)
        block += length


@native
def _run_chunk(worker: Worker, shape: Description) -> int:
    """Claims and runs the next blocks. Gives how many those were.

    A core starts on its own share of the grid, whose data its cache may hold from the last launch.
    """
    launch = Launch.from_address(worker.launch)
    blocks, shares = (
        launch.grid_x * launch.grid_y * launch.grid_z,
        1 if shape.starts_in_order else max(launch.shares, 1),
    )
    own, size = uint32(libc.sched_getcpu()) if shares > 1 else 0, (blocks + shares - 1) // shares
    for turn in range(shares):
        share = (own + turn) % shares
        count = (share + 1) * abi.SHARE_WORDS
        if atomic_load(launch.fault) or atomic_load(launch.claimed[count]) >= size:
            continue
        first: int = share * size + atomic_add(launch.claimed[count], launch.chunk)
        end: int = min(min(first + launch.chunk, share * size + size), blocks)
        if first < end:
            _run_blocks(prepare(worker, shape, worker.arena + HEADER_BYTES, 0), first, end)
            return end - first
    return 0


@native
def _race(worker: Worker, shape: Description, rival: Description, contest: Contest) -> int:
    """Runs a chunk at the leading width and, ever more rarely, times the next at the other."""
    swaps = contest.lead < 0
    contest.runs_to_next -= 1
    if contest.runs_to_next > 0:
        return _run_chunk(worker, rival if swaps else shape)
    swaps = swaps != contest.bouts % 2  # whichever goes first finds the caches colder
    start = now()
    first = _run_chunk(worker, rival if swaps else shape)
    middle = now()
    second = first and _run_chunk(worker, shape if swaps else rival)
    if second:
        # Weighed by time, so that a kernel's heavy launches decide, but bounded against noise.
        early, late = (middle - start) * second // first, now() - middle
        most = 2 * min(early, late)
        gain = max(min(late - early, most), -most)
        contest.lead += (-gain if swaps else gain) - contest.lead // _MEMORY
        contest.bouts += 1
        contest.runs_to_next = min(contest.bouts * contest.bouts, _LONGEST_TRUCE)
    return second


@native
def _admit(worker: Worker, shape: Description, start: int) -> bool:
    """Starts the next cluster at `start`, unless none is left."""
    launch = Launch.from_address(worker.launch)
    clusters = launch.grid_x * launch.grid_y * launch.grid_z // ranks_of(shape)
    if atomic_load(launch.next_block) >= clusters:
        return False
    number = atomic_add(launch.next_block, 1)
    if number >= clusters:
        return False
    libc.memset(start, 0, CLUSTER_STATE_BYTES)
    for rank in range(ranks_of(shape)):
        context = prepare(worker, shape, start, rank)
        place_block(context, number)
        libc.memset(context.frame, 0, shape.zeroed_bytes)
        context.live_in_block = shape.block_x * shape.block_y * shape.block_z
        context.live_in_cluster = context.live_in_block * ranks_of(shape)
    return True


@native
def _waiting_sites(start: int, shape: Description, launch: Launch) -> int:
    """The first few places where a cluster's threads wait, packed as `abi.place_of` reads them."""
    threads, sites = rounded(shape.block_x * shape.block_y * shape.block_z, shape.width), 0
    for rank in range(ranks_of(shape)):
        # The zeroed part of the frame ends with the region that each thread waits before.
        regions = context_at(start, shape, launch, rank).frame + shape.zeroed_bytes - 4 * threads
        for thread in range(threads):
            region, rest = i32[regions + 4 * thread], sites
            while rest and rest % abi.SITE_RADIX != region:
                rest //= abi.SITE_RADIX
            if region > 0 and not rest and sites < (1 << 62) // abi.SITE_RADIX:
                sites = sites * abi.SITE_RADIX + region
    return sites


@native
def _give_turn(start: int, shape: Description, launch: Launch) -> Context:
    """Runs each thread of a cluster to its next stop. Gives the cluster's first block."""
    leader = context_at(start, shape, launch, 0)
    leader.moved, leader.polled = 0, 0
    for rank in range(ranks_of(shape)):
        call(shape.general, context_at(start, shape, launch, rank))
    if not (leader.moved or leader.polled):
        fail(leader, Fault.DEADLOCK, _waiting_sites(start, shape, launch))
    return leader


@native
def _take_turns(worker: Worker, shape: Description) -> None:
    """Keeps one cluster resident, and as many as the card would if they keep polling memory."""
    launch = Launch.from_address(worker.launch)
    size, threads = cluster_bytes(shape, launch), shape.block_x * shape.block_y * shape.block_z
    blocks = min(_RESIDENT_THREADS // threads, _RESIDENT_BLOCKS)
    most = max(min(blocks // ranks_of(shape), (abi.ARENA_BYTES - HEADER_BYTES) // size), 1)
    if size > abi.ARENA_BYTES - HEADER_BYTES:
        fail(prepare(worker, shape, worker.arena + HEADER_BYTES, 0), Fault.STACK_OVERFLOW, 0)
    # A permutation of the places for clusters: the first `resident` are in use, oldest first.
    places = worker.arena + sizeof(Crew)
    resident, known, wanted, polls, were_live = 0, 0, 1, 0, 0
    while not atomic_load(launch.fault):
        while resident < wanted:
            if resident == known:
                u32[places + known * 4] = known
                known += 1
            if not _admit(
                worker, shape, worker.arena + HEADER_BYTES + u32[places + resident * 4] * size
            ):
                break
            resident += 1
        if not resident:
            return
        kept, polled, moved, live = 0, 0, 0, 0
        for index in range(resident):
            place = u32[places + index * 4]
            leader = _give_turn(worker.arena + HEADER_BYTES + place * size, shape, launch)
            polled |= leader.polled
            moved |= leader.moved
            live += leader.live_in_cluster
            if leader.live_in_cluster:
                u32[places + index * 4] = u32[places + kept * 4]
                u32[places + kept * 4] = place
                kept += 1
        # Threads that take a lock one by one need no more company, but they may be in a loop.
        polls += polled * (1 if moved else _IDLE_ROUND)
        if kept < resident or live < were_live:
            polls = 0
        resident, were_live = kept, live
        wanted = max(resident, 1)
        if polls > _PATIENCE:
            wanted = min(resident + 1 + resident // 8, most)
            pause()
        if polls > 8 * _PATIENCE:
            libc.sched_yield()  # the worker that is being waited for may need this core


@native
def _pay_tallies(table: int, size: int) -> None:
    for entry in range(table, table + 16 * TALLIES, 16):
        if i64[entry + 8] and size == 4:
            atomic_add(i32[i64[entry]], i64[entry + 8])
        elif i64[entry + 8]:
            atomic_add(i64[i64[entry]], i64[entry + 8])


@native
def work(worker: Worker, shape: Description, contest: Contest) -> None:
    """A kernel's entry comes here with its own constants."""
    if int32(libc._setjmp(worker.arena)):
        return
    spent = Launch.from_address(worker.launch).spent
    start = now() if spent else 0
    rival, tallies = shape.rival, place_address(Crew.from_address(worker.arena).tallies)
    tally_bytes = shape.tally_bytes or (0 if rival is None else rival.tally_bytes)
    if tally_bytes:
        libc.memset(tallies, 0, 16 * TALLIES)
    if shape.zeroed_bytes:
        _take_turns(worker, shape)
    else:
        while _run_chunk(worker, shape) if rival is None else _race(worker, shape, rival, contest):
            pass
    if tally_bytes:
        _pay_tallies(tallies, tally_bytes)
    if spent:
        atomic_add(i64[spent], now() - start)

"""Compares an access with the records of earlier ones, by happens-before, and records it."""

from __future__ import annotations

from ctypes import Structure, sizeof

from lanewise.cpu.probes.records import Action, Scope, Space
from lanewise.native.dialect import (
    compare_exchange,
    i64,
    libc,
    native,
    record,
    stack,
    trailing_zeros,
    u32,
)
from lanewise.tools.check import knowledge, state
from lanewise.tools.check.state import (
    DEFINED_WORD,
    MOST_SPOTS,
    OWNERS,
    SCOPE_SHIFT,
    SPOT_SHIFT,
    THREAD_SHIFT,
    TICKS,
    TIME_SHIFT,
    WHOLE_WORD,
    Block,
    Planes,
    shadow,
)
from lanewise.tools.check.table import Actor, Problem, Sighting

_COMMITTED_BYTES = 2048  # of memory, whose records fill a page


@record
class Access(Structure):
    """What the lanes of one instruction have in common."""

    block: Block
    planes: Planes
    base: int  # the address that the planes start at
    bound: int  # records below this are ordered before it
    stamp: int  # its record, less the thread and the bytes
    action: int
    space: int
    size: int
    extent: int
    start: int
    spot: int
    may_race: int


@native
def _owner(time: int) -> int:
    return i64[shadow.owners + (time // TICKS & OWNERS - 1) * 8]


@native
def _settled(block: Block, old: int) -> int:
    """The record's time, if a barrier of this block has come since. Otherwise 0."""
    time = old >> TIME_SHIFT
    is_earlier = block.start_time <= time < block.barrier_time
    return time if is_earlier and _owner(time) == block.owner else 0


@native
def _is_ordered(block: Block, thread: int, old: int) -> bool:
    time, other_thread, run = old >> TIME_SHIFT, old >> THREAD_SHIFT & 1023, block.run
    if time < shadow.forgotten or shadow.time - time >= OWNERS * TICKS:
        return True
    owner, warp = _owner(time), thread >> 5
    if owner == block.owner:
        if other_thread == thread or time < block.barrier_time:
            return True
        if other_thread >> 5 == warp and time < block.warp_time[warp]:
            return True
        is_near = other_thread >> 5 == warp and block.has_synced
        if is_near and time < min(block.synced[thread], block.synced[other_thread]):
            # Where groups have changed since, order may have passed through any of them.
            is_together = block.group[thread] & block.group[other_thread]
            if is_together or time < block.regrouped[warp]:
                return True
    elif owner >> 32 != block.owner >> 32:
        other = state.run_of(owner >> 32)
        if other.serial & 0x7FFF_FFFF != owner >> 32:
            return True
        if Actor.HOST in (run.actor, other.actor) and not shadow.wants_host:
            return True
        if other.actor == Actor.HOST:
            return run.actor == Actor.HOST or run.ticket > other.ticket
        if knowledge.follows(run, other) or (run.actor == Actor.HOST and other.ticket > run.ticket):
            return True
    return knowledge.knows(block, warp, owner, other_thread >> 5, time)


@native
def _compare(access: Access, new: int, old: int, offset: int, old_action: int) -> None:
    if not new & old & WHOLE_WORD:
        return
    block, thread = access.block, new >> THREAD_SHIFT & 1023
    owner = _owner(old >> TIME_SHIFT)
    scope = min(new >> SCOPE_SHIFT & 3, old >> SCOPE_SHIFT & 3)
    is_atomic = scope == Scope.DEVICE or (scope == Scope.BLOCK and owner == block.owner)
    if is_atomic or _is_ordered(block, thread, old):
        return
    # A copy may raise a flag that a kernel polls. The kernel then follows what came before.
    if block.run.actor == Actor.TRANSFER and old_action == Action.READ and old >> SCOPE_SHIFT & 3:
        return
    is_poll = access.action == Action.READ and new >> SCOPE_SHIFT & 3
    if is_poll and state.run_of(owner >> 32).actor == Actor.TRANSFER:
        shadow.forgotten = max(shadow.forgotten, (old >> TIME_SHIFT) + 1)
        return
    seen = state.sighting(stack(sizeof(Sighting)), Problem.RACE, block, thread, access.spot)
    state.describe(
        seen.other, owner, old >> THREAD_SHIFT & 1023, old >> SPOT_SHIFT & MOST_SPOTS - 1
    )
    seen.side.action, seen.other.action, seen.detail = access.action, old_action, scope
    seen.space, seen.address, seen.size = access.space, access.base + offset, access.size
    seen.start, seen.extent = access.start, access.extent
    state.submit(seen)


@native
def _commit(access: Access, place: int) -> None:
    """A page fault between looking and recording would let another worker's access slip by."""
    if access.space == Space.GLOBAL and not i64[place]:
        compare_exchange(i64[place], 0, 0)  # LLVM would make a mere load of adding 0


@native
def _read_word(access: Access, new: int, offset: int) -> None:
    planes, at = access.planes, (offset & -4) * 2
    _commit(access, planes.first_reads + at)
    if i64[planes.writes + at] >= access.bound:
        _compare(access, new, i64[planes.writes + at], offset, Action.WRITE)
    first = i64[planes.first_reads + at]
    if first < access.bound:
        i64[planes.first_reads + at] = new
    elif first >> THREAD_SHIFT != new >> THREAD_SHIFT or new & ~first & WHOLE_WORD:
        i64[planes.last_reads + at] = new


@native
def _write_word(access: Access, new: int, offset: int, changes_nothing: int) -> None:
    planes, at = access.planes, (offset & -4) * 2
    _commit(access, planes.writes + at)
    first, write = i64[planes.first_reads + at], i64[planes.writes + at]
    if first >= access.bound:
        _compare(access, new, first, offset, Action.READ)
        if i64[planes.last_reads + at] >= access.bound:
            _compare(access, new, i64[planes.last_reads + at], offset, Action.READ)
    if write >= access.bound:
        is_plain = not write >> SCOPE_SHIFT & 3
        if not (changes_nothing and is_plain):
            _compare(access, new, write, offset, Action.WRITE)
        # Later atomics can race with the plain write, but not with this one.
        if is_plain and new >> SCOPE_SHIFT & 3 and write >> TIME_SHIFT >= access.block.barrier_time:
            return
    i64[planes.writes + at] = new


@native
def touch(access: Access, thread: int, offset: int, size: int, changes_nothing: int) -> None:
    """Plain writes of one value do not race with each other."""
    new, end = access.stamp | thread << THREAD_SHIFT, offset + size
    while offset < end:
        taken = min(4 - (offset & 3), end - offset)
        bytes_ = (1 << taken) - 1 << (offset & 3)
        if access.action == Action.READ:
            _read_word(access, new | bytes_, offset)
        else:
            _write_word(access, new | bytes_, offset, changes_nothing)
        offset += taken


@native
def read_row(access: Access, thread: int, offset: int, lanes: int, is_written: int) -> None:
    """For whole words, each lane's after the last's. Says nothing new of data read often."""
    planes, bound, size = access.planes, access.bound, access.size
    at, end = offset * 2, (offset + lanes * size) * 2
    new, shift = access.stamp | thread << THREAD_SHIFT | WHOLE_WORD, trailing_zeros(size * 2)
    writes, firsts, lasts = planes.writes, planes.first_reads, planes.last_reads
    _commit(access, firsts + at)
    if is_written:
        settled = _settled(access.block, i64[writes + at])
        for place in range(at, end, 8):
            if i64[writes + place] >= bound and i64[writes + place] >> TIME_SHIFT != settled:
                mine = new + (place - at >> shift << THREAD_SHIFT)
                _compare(access, mine, i64[writes + place], place >> 1, Action.WRITE)
    if i64[firsts + at] >= bound and i64[firsts + end - 8] >= bound:
        oldest = min(i64[lasts + at], i64[lasts + end - 8])
        block, time = access.block, oldest >> TIME_SHIFT
        if oldest >= bound and not block.start_time <= time < block.barrier_time:
            return
    for place in range(at, end, 8):
        mine, first = new + (place - at >> shift << THREAD_SHIFT), i64[firsts + place]
        if first < bound:
            i64[firsts + place] = mine
        elif (first ^ mine) >> THREAD_SHIFT:
            i64[lasts + place] = mine


@native
def write_row(access: Access, thread: int, offset: int, lanes: int) -> bool:
    """False, with nothing done, if another thread has touched any of the words of late."""
    planes, bound, size = access.planes, access.bound, access.size
    at, end = offset * 2, (offset + lanes * size) * 2
    new, shift = access.stamp | thread << THREAD_SHIFT | WHOLE_WORD, trailing_zeros(size * 2)
    writes, firsts, lasts = planes.writes, planes.first_reads, planes.last_reads
    _commit(access, writes + at)
    recent, settled = at, _settled(access.block, i64[writes + at])
    while recent < end and max(i64[writes + recent], i64[firsts + recent]) < bound:
        recent += 8
    for place in range(recent, end, 8):
        mine = new + (place - at >> shift << THREAD_SHIFT)
        write, first = i64[writes + place], i64[firsts + place]
        if write >= bound and (write ^ mine) >> THREAD_SHIFT and write >> TIME_SHIFT != settled:
            return False
        if first >= bound and ((first ^ mine) >> THREAD_SHIFT or i64[lasts + place] >= bound):
            return False
    for place in range(at, end, 8):
        i64[writes + place] = new + (place - at >> shift << THREAD_SHIFT)
    return True


@native
def touch_shared_words(access: Access, first: int, lanes: int, addresses: int) -> int:
    """Records the lanes whose words are in bounds, defined, and plainly in no race; gives those.

    The block must be alone in its cluster, so that any two of its atomics are in scope.
    """
    planes, bound, done = access.planes, access.bound, 0
    writes, firsts, lasts = planes.writes, planes.first_reads, planes.last_reads
    stamp, states, is_read = access.stamp | WHOLE_WORD, planes.states, access.action == Action.READ
    low, high = access.start, access.start + access.extent - 4
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at, mine = u32[addresses + lane * 8], stamp | first + lane << THREAD_SHIFT
        if at & 3 or not low <= at <= high or u32[states + at] != DEFINED_WORD:
            continue
        write, read = i64[writes + 2 * at], i64[firsts + 2 * at]
        are_atomic = write >> SCOPE_SHIFT & 3 and mine >> SCOPE_SHIFT & 3
        if write >= bound and not are_atomic:
            continue
        is_anothers = read >= bound and (read ^ mine) >> THREAD_SHIFT
        if not is_read:
            if is_anothers or i64[lasts + 2 * at] >= bound:
                continue
            i64[writes + 2 * at] = mine
        elif read < bound:
            i64[firsts + 2 * at] = mine
        elif is_anothers or ~read & WHOLE_WORD:
            i64[lasts + 2 * at] = mine
        done |= 1 << lane
    return done


@native
def _open_outside(memory: int, block: Block, size: int, action: int) -> Access:
    """For a copy, a fill or the host, in the device's window."""
    access = Access.from_address(libc.memset(memory, 0, sizeof(Access)))
    access.block, access.planes, access.base = block, shadow.planes, shadow.window
    access.bound, access.stamp = block.run.horizon << TIME_SHIFT, block.time << TIME_SHIFT
    access.action, access.size = action, size
    return access


@native
def look_again(block: Block, at: int, action: int) -> None:
    """Compares a byte's access with the records as they are now, and leaves them so."""
    access, offset = _open_outside(stack(sizeof(Access)), block, 1, action), at - shadow.window
    new, place = access.stamp | 1 << (offset & 3), (offset & -4) * 2
    _compare(access, new, i64[shadow.planes.writes + place], offset, Action.WRITE)
    if action != Action.READ:
        _compare(access, new, i64[shadow.planes.first_reads + place], offset, Action.READ)


@native
def touch_range(block: Block, start: int, size: int, action: int) -> None:
    access = _open_outside(stack(sizeof(Access)), block, size, action)
    if action != Action.READ:
        for at in range(start & -(1 << state.PAGE_SHIFT), start + size, 1 << state.PAGE_SHIFT):
            state.page_of(at).written = max(state.page_of(at).written, block.time)
    offset, end, planes = start - shadow.window, start + size - shadow.window, shadow.planes
    records = planes.first_reads if action == Action.READ else planes.writes
    while offset < end:
        # Words that nothing has touched of late only need their record, but for a page's first.
        stop = min((offset | 3) + 1, end)
        touch(access, 0, offset, stop - offset, False)
        offset, last = stop, min(stop + _COMMITTED_BYTES - 1 & -_COMMITTED_BYTES, end & -4)
        while offset < last and (
            max(i64[planes.writes + 2 * offset], i64[planes.first_reads + 2 * offset])
            < access.bound
        ):
            i64[records + 2 * offset], offset = access.stamp | WHOLE_WORD, offset + 4

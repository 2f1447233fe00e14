"""The routines that check a warp's accesses. Each only looks on: the kernel then makes the access.

A row of lanes with adjacent addresses is checked at once. Whatever fails that goes lane by lane.
"""

from __future__ import annotations

from ctypes import addressof, sizeof

from lanewise.cpu import abi
from lanewise.cpu.probes.records import DYNAMIC, SECOND, UNKNOWN_WORD, Action, Probe, Scope, Space
from lanewise.cpu.runtime import Context
from lanewise.device import ranges
from lanewise.device.ranges import WINDOW_BYTES, Sort
from lanewise.native.dialect import (
    i64,
    libc,
    native,
    place_address,
    stack,
    trailing_zeros,
    u8,
    u16,
    u32,
    uint32,
)
from lanewise.ssa.operations import CLUSTER_STRIDE
from lanewise.tools.check import knowledge, races, state
from lanewise.tools.check.races import Access
from lanewise.tools.check.state import (
    DEFINED_WORD,
    MOST_SPOTS,
    SCOPE_SHIFT,
    SPOT_SHIFT,
    TIME_SHIFT,
    Block,
    Page,
    State,
    shadow,
)
from lanewise.tools.check.table import HEAP_FREED, HEAP_OVERRUN, Problem, Sighting


@native
def _report(problem: int, access: Access, thread: int, at: int, detail: int) -> None:
    seen = state.sighting(stack(sizeof(Sighting)), problem, access.block, thread, access.spot)
    seen.space, seen.address, seen.size, seen.detail = access.space, at, access.size, detail
    seen.start, seen.extent, seen.side.action = access.start, access.extent, access.action
    access.block.run.has_bad_access |= problem != Problem.UNINITIALISED
    state.submit(seen)


@native
def _open(memory: int, context: Context, probe: Probe, start: int) -> Access:
    access, block = Access.from_address(memory), Block.from_address(context.notes)
    access.block, access.action, access.space = block, probe.action, probe.space
    access.size, access.spot, access.start = probe.size, probe.spot, uint32(start)
    access.extent = context.dynamic_shared_bytes if probe.extent == DYNAMIC else probe.extent
    access.may_race = shadow.wants_races and not probe.detail  # which marks an early read
    spot = probe.spot if probe.spot < MOST_SPOTS else 0
    access.stamp = block.time << TIME_SHIFT | spot << SPOT_SHIFT | probe.scope << SCOPE_SHIFT
    return access


@native
def _is_defined(states: int, size: int) -> bool:
    if size == 4:
        return u32[states] == DEFINED_WORD
    if size == 1:
        return u8[states] == State.DEFINED
    return not uint32(libc.memcmp(states, shadow.defined, size))


@native
def _defined_bytes(states: int, known: int, size: int) -> int:
    """How many are, from the start. At least `known` are."""
    if known >= size or u8[states + known] != State.DEFINED:
        return known
    hole = libc.memchr(states + known, State.UNKNOWN, size - known)
    return hole - states if hole else size


@native
def _settle(access: Access, probe: Probe, thread: int, at: int, states: int) -> None:
    """For bytes in bounds that are not all defined. Padding may leave part of an element so."""
    if probe.action != Action.WRITE and probe.element:
        for offset in range(0, probe.size, probe.element):
            if not libc.memchr(states + offset, State.DEFINED, probe.element):
                _report(Problem.UNINITIALISED, access, thread, at + offset, 0)
                break
    if probe.action != Action.READ:
        libc.memset(states, State.DEFINED, probe.size)


@native
def _store_early(host: int, value: int, size: int) -> bool:
    """So that the next writer can compare its value. Says whether memory held it already."""
    if size == 4:
        old, u32[host] = u32[host], value
    elif size == 8:
        old, i64[host] = i64[host], value
    elif size == 2:
        old, u16[host] = u16[host], value
    else:
        old, u8[host] = u8[host], value
    return old == value


@native
def _order_lane(
    access: Access, context: Context, probe: Probe, thread: int, offset: int, host: int
) -> None:
    changes_nothing = False
    if probe.has_value and not probe.scope:
        value = place_address(context.buffer) + SECOND + (thread & 31) * 8
        changes_nothing = _store_early(host, i64[value], min(probe.size, 8))
        if probe.size == 16:
            changes_nothing &= _store_early(host + 8, i64[value + SECOND], 8)
    races.touch(access, thread, offset, probe.size, changes_nothing)


@native
def _order_row(
    access: Access,
    context: Context,
    probe: Probe,
    thread: int,
    offset: int,
    lanes: int,
    host: int,
    is_written: int,
) -> bool:
    if probe.action == Action.READ:
        races.read_row(access, thread, offset, lanes, is_written)
        return True
    if not races.write_row(access, thread, offset, lanes):
        return False
    values = place_address(context.buffer) + SECOND + (thread & 31) * 8
    if probe.has_value and probe.size == 4:
        for lane in range(lanes):
            u32[host + lane * 4] = u32[values + lane * 8]
    elif probe.has_value and probe.size == 16:
        for at in range(0, lanes * 8, 8):
            i64[host + 2 * at], i64[host + 2 * at + 8] = i64[values + at], i64[values + SECOND + at]
    elif probe.has_value:
        libc.memcpy(host, values, lanes * 8)
    return True


@native
def _by_rows(access: Access, context: Context, probe: Probe, first: int, lanes: int) -> int:
    """Gives the lanes that are left."""
    size, row, stride = probe.size, probe.row, probe.stride
    addresses = place_address(context.buffer)
    if not row:
        row, stride = 32, i64[addresses + 8] - i64[addresses]
        if lanes != 0xFFFF_FFFF or (stride != size and stride):
            return lanes
        for lane in range(2, 32):
            if i64[addresses + lane * 8] != i64[addresses] + lane * stride:
                return lanes
    left = lanes
    while left:
        lane = trailing_zeros(left)
        count = min(trailing_zeros(~(left >> lane)), row - (lane & row - 1))
        members = (1 << count) - 1 << lane
        left &= ~members
        at = i64[addresses + lane * 8]
        if i64[addresses + (lane + count - 1) * 8] != at + (count - 1) * stride or at & size - 1:
            continue
        if not stride and probe.action == Action.READ:  # two readers stand for all
            lanes &= ~members | 1 << lane | access.may_race << lane + count - 1
        elif stride == size and (size >= 4 or not access.may_race):
            if probe.space == Space.GLOBAL:
                is_done = _global_row(access, context, probe, first + lane, at, count)
            else:
                is_done = _shared_row(access, context, probe, first + lane, uint32(at), count)
            lanes &= ~members if is_done else -1
    return lanes


@native
def _by_lanes(access: Access, context: Context, probe: Probe, first: int, lanes: int) -> None:
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at = i64[place_address(context.buffer) + lane * 8]
        if at & probe.size - 1:
            _report(Problem.MISALIGNED, access, first + lane, at, 0)
        elif probe.space == Space.GLOBAL:
            _global_lane(access, context, probe, first + lane, at)
        else:
            _shared_lane(access, context, probe, first + lane, at)


# Global memory


@native
def _global_row(
    access: Access, context: Context, probe: Probe, thread: int, at: int, lanes: int
) -> bool:
    offset, span = at - shadow.window, lanes * probe.size
    if not 0 <= offset <= WINDOW_BYTES - span:
        return False
    page, last = state.page_of(at), state.page_of(at + span - 1)
    if not (Page.UNUSED < page.kind < Page.HEAP and page.start <= at <= page.end - span):
        return False
    states = shadow.planes.states + offset
    if page.kind == Page.FRESH and not _is_defined(states, span):
        if probe.action == Action.READ:
            return False
        libc.memset(states, State.DEFINED, span)
    if not access.may_race:
        return True
    time = access.block.time
    if probe.action != Action.READ and min(page.written, last.written) < time:
        page.written, last.written = max(page.written, time), max(last.written, time)
    is_written = max(page.written, last.written) >= access.block.run.horizon
    host = at + WINDOW_BYTES
    return _order_row(access, context, probe, thread, offset, lanes, host, is_written)


@native
def _global_lane(access: Access, context: Context, probe: Probe, thread: int, at: int) -> None:
    offset, size, block = at - shadow.window, probe.size, access.block
    if not 0 <= offset <= WINDOW_BYTES - size:
        if ranges.first_within(at, size) and ranges.classify(at, size) == Sort.REGISTERED:
            _publish(block, probe, thread >> 5, at)
        else:
            _report(Problem.BAD_ADDRESS, access, thread, at, 0)
        return
    page, states = state.page_of(at), shadow.planes.states + offset
    if page.kind == Page.UNUSED or not page.start <= at <= page.end - size:
        _report(Problem.BAD_ADDRESS, access, thread, at, 0)
        return
    if page.kind in (Page.FRESH, Page.HEAP) and not _is_defined(states, size):
        if page.kind == Page.HEAP and libc.memchr(states, State.HEAP_FREED, size):
            _report(Problem.BAD_ADDRESS, access, thread, at, HEAP_FREED)
            return
        if page.kind == Page.HEAP and libc.memchr(states, State.UNKNOWN, size):
            _report(Problem.BAD_ADDRESS, access, thread, at, HEAP_OVERRUN)
            return
        _settle(access, probe, thread, at, states)
    if not access.may_race:
        return
    if probe.action != Action.READ and page.written < block.time:
        page.written = block.time
    is_signal = probe.scope and (probe.action != Action.UPDATE or block.fenced[thread >> 5])
    if is_signal and page.kind == Page.HOST_VISIBLE:
        shadow.wants_host = False  # the host and the kernel signal to each other
    _order_lane(access, context, probe, thread, offset, at + WINDOW_BYTES)
    if probe.scope:
        _publish(block, probe, thread >> 5, at)


@native
def _publish(block: Block, probe: Probe, warp: int, at: int) -> None:
    """An atomic write passes on what the warp knew at its last fence."""
    if probe.scope and probe.action != Action.READ and block.fenced[warp]:
        if probe.scope == Scope.DEVICE:
            knowledge.release(0, at, block.fenced_widely[warp])
        if probe.scope == Scope.BLOCK or block.fenced[warp] != block.fenced_widely[warp]:
            knowledge.release(block.owner, at, block.fenced[warp])


@native
def room(context: Context, probe: Probe, _first: int, _lanes: int, pointer: int) -> int:
    """How many bytes from an argument on need no check. `detail` marks those written through.

    Beyond bounds, that takes memory which is defined, and which nothing can write meanwhile.
    """
    if not Page.UNUSED < state.kind_at(pointer) < Page.HEAP:
        return 0
    page = state.page_of(pointer)
    if not page.start <= pointer < page.end:
        return 0
    if not (shadow.wants_races or shadow.wants_definitions):
        return page.end - pointer
    written = probe.detail
    if page.kind != Page.FRESH or written >> UNKNOWN_WORD:
        return 0
    if shadow.wants_races and not state.run_of(context.grid_id).is_alone:
        return 0
    while written:
        other, written = i64[context.param + trailing_zeros(written) * 8], written & written - 1
        if other and (not state.kind_at(other) or state.page_of(other).start == page.start):
            return 0
    head, states = state.page_of(page.start), shadow.planes.states + page.start - shadow.window
    head.defined = _defined_bytes(states, head.defined, page.end - page.start)
    return max(page.start + head.defined - pointer, 0)


@native
def touch_global(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    access = _open(stack(sizeof(Access)), context, probe, 0)
    access.planes, access.base = shadow.planes, shadow.window
    access.bound = access.block.run.horizon << TIME_SHIFT
    if not probe.scope:
        lanes = _by_rows(access, context, probe, first, lanes)
    _by_lanes(access, context, probe, first, lanes)


# Shared memory


@native
def _shared_row(
    access: Access, context: Context, probe: Probe, thread: int, at: int, lanes: int
) -> bool:
    block, span = access.block, lanes * probe.size
    if block.peer_stride or at + span > block.shared_end:
        return False
    if probe.extent and not access.start <= at <= access.start + access.extent - span:
        return False
    if probe.action != Action.READ:
        libc.memset(block.shared.states + at, State.DEFINED, span)
        block.shared_written = block.time
    elif probe.element and not _is_defined(block.shared.states + at, span):
        return False
    if not access.may_race:
        return True
    is_written = block.shared_written >= block.barrier_time
    return _order_row(access, context, probe, thread, at, lanes, context.shared + at, is_written)


@native
def _shared_lane(access: Access, context: Context, probe: Probe, thread: int, at: int) -> None:
    block, size, offset = access.block, probe.size, at % CLUSTER_STRIDE
    is_inside = at < context.shared_limit and offset + size <= block.shared_end
    if probe.extent:
        is_inside = is_inside and access.start <= at <= access.start + access.extent - size
    if not is_inside:
        if not probe.extent:
            access.start, access.extent = abi.SHARED_START, block.shared_end - abi.SHARED_START
        _report(Problem.BAD_ADDRESS, access, thread, at, 0)
        return
    if block.peer_stride:
        ranks_on = at // CLUSTER_STRIDE - context.rank
        access.planes = Block.from_address(addressof(block) + ranks_on * block.peer_stride).shared
        access.base = at - offset
    if not _is_defined(access.planes.states + offset, size):
        _settle(access, probe, thread, at, access.planes.states + offset)
    if probe.action != Action.READ:
        block.shared_written = block.time
    if access.may_race:
        _order_lane(access, context, probe, thread, offset, context.shared + at)
        if probe.scope and probe.action != Action.READ and block.fenced[thread >> 5]:
            knowledge.release(block.cluster_owner, at, block.fenced[thread >> 5])


@native
def _shared_words(access: Access, context: Context, probe: Probe, first: int, lanes: int) -> int:
    """Gives the lanes that are done with."""
    addresses = place_address(context.buffer)
    done = left = races.touch_shared_words(access, first, lanes, addresses)
    if probe.action != Action.READ:
        access.block.shared_written = access.block.time
    while left and probe.has_value and not probe.scope:
        at, left = addresses + trailing_zeros(left) * 8, left & left - 1
        _store_early(context.shared + u32[at], u32[at + SECOND], 4)
    return done


@native
def _read_quietly(access: Access, context: Context, variable: int, lanes: int) -> int:
    """For a read that can meet no write, and needs no record. Gives the lanes that are at fault."""
    block, size, left = access.block, access.size, lanes
    states = block.shared.states + access.start
    block.defined[variable] = _defined_bytes(states, block.defined[variable], access.extent)
    last = access.extent - size
    while left:
        lane, left = trailing_zeros(left), left & left - 1
        at = u32[place_address(context.buffer) + lane * 8]
        offset = at - access.start
        if 0 <= offset <= last and not at & size - 1 and _is_defined(states + offset, size):
            lanes ^= 1 << lane
    return lanes


@native
def touch_shared(context: Context, probe: Probe, first: int, lanes: int, start: int) -> None:
    access = _open(stack(sizeof(Access)), context, probe, start)
    if probe.variable:
        lanes = _read_quietly(access, context, probe.variable, lanes)
    block = access.block
    access.planes, access.base = block.shared, 0
    access.bound = (1 if block.peer_stride else block.barrier_time) << TIME_SHIFT
    if not probe.scope:
        lanes = _by_rows(access, context, probe, first, lanes)
    is_plain = not (block.peer_stride or (probe.scope and block.fenced[first >> 5]))
    if lanes and probe.size == 4 and probe.extent and access.may_race and is_plain:
        lanes ^= _shared_words(access, context, probe, first, lanes)
    _by_lanes(access, context, probe, first, lanes)


# The spaces where threads cannot race


@native
def _is_sound(access: Access, thread: int, at: int) -> bool:
    if at & access.size - 1:
        _report(Problem.MISALIGNED, access, thread, at, 0)
    elif not access.start <= at <= access.start + access.extent - access.size:
        _report(Problem.BAD_ADDRESS, access, thread, at, 0)
    else:
        return True
    return False


@native
def touch_local(context: Context, probe: Probe, first: int, lanes: int, start: int) -> None:
    access = _open(stack(sizeof(Access)), context, probe, start)
    if not probe.extent or context.description.has_stack:  # then variables move with their frames
        access.start, access.extent = 0, context.local_bytes
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at = u32[place_address(context.buffer) + lane * 8]
        states = access.block.local_states + (first + lane) * context.local_bytes + at
        if _is_sound(access, first + lane, at) and not _is_defined(states, probe.size):
            _settle(access, probe, first + lane, at, states)


@native
def touch_const(context: Context, probe: Probe, first: int, lanes: int, start: int) -> None:
    access = _open(stack(sizeof(Access)), context, probe, start)
    access.extent = probe.extent or abi.CONSTANT_BANK_BYTES
    if probe.row == 32 and not probe.stride:
        lanes &= -lanes
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        _is_sound(access, first + lane, u32[place_address(context.buffer) + lane * 8])


# The heap of `malloc` in kernels. A gap that is never handed out follows each piece.


@native
def heap_malloc(context: Context, _probe: Probe, _first: int, lanes: int, _: int) -> None:
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at = place_address(context.buffer) + lane * 8
        if i64[at]:
            offset, size, planes = i64[at] - shadow.window, i64[at + SECOND], shadow.planes
            libc.memset(planes.states + offset, State.HEAP_FRESH, size)
            libc.memset(planes.states + offset + size, State.UNKNOWN, 32 + (-size & 31))
            libc.memset(planes.writes + 2 * offset, 0, 2 * (size + 3 & -4))
            libc.memset(planes.first_reads + 2 * offset, 0, 2 * (size + 3 & -4))
            libc.memset(planes.last_reads + 2 * offset, 0, 2 * (size + 3 & -4))


@native
def heap_free(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    access = _open(stack(sizeof(Access)), context, probe, 0)
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at = i64[place_address(context.buffer) + lane * 8]
        states = shadow.planes.states + at - shadow.window
        if not at:
            continue
        if state.kind_at(at) != Page.HEAP:
            _report(Problem.BAD_FREE, access, first + lane, at, 0)
        elif u8[states] == State.HEAP_FREED:
            _report(Problem.BAD_FREE, access, first + lane, at, HEAP_FREED)
        elif at % 32 or u8[states - 1] in (State.DEFINED, State.HEAP_FRESH):
            _report(Problem.BAD_FREE, access, first + lane, at, 0)
        else:
            while u8[states] in (State.DEFINED, State.HEAP_FRESH):
                u8[states], states = State.HEAP_FREED, states + 1

"""Threads that wait for each other, for kernels whose barriers are not simply block-wide.

Every wait becomes a loop around `suspend`, so the scheduler only has to take turns. The state of
the barriers lies in the block's frame, which one host thread owns, so plain accesses will do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

from lanewise.cpu.bind import gang, lane
from lanewise.cpu.geometry import WARP, Geometry
from lanewise.cpu.overlap import limit_overlap
from lanewise.cpu.regions import Pause
from lanewise.ssa import build
from lanewise.ssa.build import (
    FALSE,
    TRUE,
    ballot,
    clz,
    emit,
    eq,
    ne,
    popcount,
    select,
    shuffle,
    ult,
)
from lanewise.ssa.builder import Cell, active, expand, expression, loop, when
from lanewise.ssa.graph import sort_blocks
from lanewise.ssa.ir import Block, Function, Local, Site, Value, constant
from lanewise.ssa.operations import Atomic, Barrier

_BARRIERS, _WARPGROUPS, _WARPGROUP = 16, 8, 128  # each warpgroup has a barrier of its own
# Offsets of the words of one barrier's state.
_ARRIVED, _GENERATION, _TALLY, _RESULT, _BARRIER_BYTES = range(0, 20, 4)
_WAITING_LANES = (_BARRIERS + _WARPGROUPS) * _BARRIER_BYTES  # one mask for each warp
_VOTES = _WAITING_LANES + 4 * 32  # likewise
_TOTAL = _VOTES + 4 * 32
# Each thread has a mailbox: a value for other lanes, then the mask of the lanes that it waits for.
_MAILBOXES, _MAILBOX_BYTES, _AWAITED = _TOTAL + 16 & -16, 16, 8
_ALL_LANES = 0xFFFF_FFFF
# A region holds all that follows a wait that can be skipped, so a long run of those would make the
# code grow quadratically. This is which of them cannot be.
_FORCED_WAITS = (False, False, False, True)


def state_bytes(geometry: Geometry) -> int:
    """How much of the frame's start is used here."""
    return _MAILBOXES + _MAILBOX_BYTES * geometry.gangs * geometry.width


def is_plain(barrier: Value) -> bool:
    """Whether it is for all threads of the block, and for nothing but waiting."""
    number, threads, _ = barrier.args
    is_simple = barrier.attr._replace(aligned=True) == Barrier()
    return is_simple and number.op == "const" and threads.known == 0


def count_between_barriers(function: Function) -> None:
    """Spells out `__syncthreads_count` and its kin, so that they too are plain barriers."""

    def lower(value: Value) -> Value | None:
        if value.op != "barrier" or not value.attr.counts:
            return None
        number, threads, predicate = value.args
        if number.known != 0 or threads.known != 0:
            return None
        meet = partial(
            emit, "barrier", 0, number, threads, FALSE, attr=value.attr._replace(counts=False)
        )
        total = constant(_TOTAL, 32)
        meet()
        build.store("frame", total, constant(0, 32))
        meet()
        build.store(
            "frame", total, build.load("frame", total, 32, True) + popcount(ballot(predicate))
        )
        meet()
        return build.load("frame", total, 32)

    if any(value.op == "barrier" and value.attr.counts for value in function.values()):
        expand(function, lower)


def lower_waits(
    function: Function, geometry: Geometry, crossing: set[Site | None], keeps_barriers: bool
) -> None:
    """`crossing` names the warp operations whose partners may be at another instruction."""
    sort_blocks(function)
    limit_overlap(function, _syncs_of_scattered_lanes(function, crossing))
    needed = _syncs_of_scattered_lanes(function, crossing)
    cluster_generation = Local(32)
    members: dict[Site | None, Value] = {}
    forced = cycle(_FORCED_WAITS)

    def lower(value: Value) -> Value | None:
        if value.op == "warp_sync" and value.site in crossing:
            members[value.site] = value.args[0]
        if value.op in ("shuffle", "ballot") and value.site in members:
            return _exchange(value, members[value.site], geometry, forced)
        if value.op == "barrier" and keeps_barriers:
            return None
        if value.op == "barrier" and value.attr.scope == "cluster":
            _cluster_barrier(value.attr, cluster_generation)
            return value
        if value.op == "barrier" and value.attr.scope == "warpgroup":
            number = build.udiv(gang(geometry) * geometry.width, _WARPGROUP) + _BARRIERS
            _block_barrier(value.attr, number, constant(_WARPGROUP, 32), value.args[2])
            return value
        if value.op == "barrier":
            result = _block_barrier(value.attr, value.args[0] & _BARRIERS - 1, *value.args[1:])
            return result if value.bits else value
        if value in needed:
            _gather_lanes(value.args[0], geometry, next(forced))
            return value
        return None

    expand(function, lower)


def _syncs_of_scattered_lanes(function: Function, crossing: set[Site | None]) -> set[Value]:
    """The warp syncs that lanes may reach apart. Elsewhere masks keep them together."""
    scattered: set[Block] = set()  # on entry
    needed: set[Value] = set()
    stack = list(function.blocks)
    while stack:
        block = stack.pop()
        apart = block in scattered
        for value in block.body:
            if value.op == "suspend":
                apart = True
            elif value.op == "barrier" and value.attr.waits:
                apart = not value.attr.aligned
            elif value.op == "warp_sync" and (apart or value.site in crossing):
                needed.add(value)
                apart = value.site in crossing or value.args[0].known != _ALL_LANES
        if apart:
            stack += [successor for successor in block.successors if successor not in scattered]
            scattered.update(block.successors)
    return needed


class _State:
    """Words that the lanes here read and write as one."""

    def __init__(self, space: str, start: Value) -> None:
        self._space, self._start = space, start

    def __getitem__(self, offset: int) -> Value:
        return build.load(self._space, self._start + offset, 32, volatile=True)

    def __setitem__(self, offset: int, value: Value) -> None:
        build.store(self._space, self._start + offset, value, volatile=True)

    def release_at(self, expected: Value) -> None:
        with when(~ult(self[_ARRIVED], expected)):
            self[_RESULT] = self[_TALLY]
            self[_TALLY] = self[_ARRIVED] = constant(0, 32)
            self[_GENERATION] += 1


def _wait(what: str, is_over: Callable[[], Value]) -> None:
    with loop() as leave_if:
        emit("suspend", 0, attr=Pause(what))
        leave_if(is_over())
    emit("progress", 0, attr="moved")


def _of_one_lane(value: Value) -> Value:
    return value if value.op == "const" else shuffle(value, clz(ballot(TRUE)) ^ WARP - 1)


def _block_barrier(kind: Barrier, number: Value, threads: Value, predicate: Value) -> Value:
    def state() -> _State:
        return _State("frame", _of_one_lane(number) * _BARRIER_BYTES)

    def release() -> None:
        count = _of_one_lane(threads)
        state().release_at(select(eq(count, 0), emit("live_threads", 32, attr="cta"), count))

    def is_over() -> Value:
        if not threads.known:
            release()  # the last thread awaited may have exited instead
        return ne(state()[_GENERATION], generation)

    generation = state()[_GENERATION]
    here, live = ballot(TRUE), emit("live_lanes", 32)
    # Against a thread count every warp weighs 32: its lowest live lane stands for the missing.
    speaks_for_missing = ne(_of_one_lane(threads), 0) & ne(here & live & -live, 0)
    state()[_ARRIVED] += popcount(here) + select(speaks_for_missing, WARP - popcount(live), 0)
    if kind.counts:
        state()[_TALLY] += popcount(ballot(predicate))
    release()
    if kind.waits:
        _wait("barrier", is_over)
    return state()[_RESULT]


def _cluster_barrier(kind: Barrier, generation: Local) -> None:
    state = _State("cluster", constant(0, 32))

    def is_over() -> Value:
        state.release_at(emit("live_threads", 32, attr="cluster"))
        return ne(state[_GENERATION], active().get(generation))

    if kind.arrives:
        active().set(generation, state[_GENERATION])
        state[_ARRIVED] += popcount(ballot(TRUE))
        state.release_at(emit("live_threads", 32, attr="cluster"))
    if kind.waits:
        _wait("cluster barrier", is_over)


def _here_with(mask: Value) -> Value:
    """The lanes here that name the same mask. Others are in another trip of some loop."""
    peers = Cell(left := ballot(TRUE))
    if mask.op != "const":
        unseen = Cell(left)
        with loop() as leave_if:
            is_same = eq(mask, shuffle(mask, clz(unseen.value) ^ WARP - 1))
            peers.value = select(is_same, same := ballot(is_same), peers.value)
            unseen.value &= ~same
            leave_if(eq(unseen.value, 0))
    return peers.value


def _gather_lanes(mask: Value, geometry: Geometry, is_forced: bool) -> None:
    """Holds the lanes here until all in their masks wait with that mask, here or elsewhere."""
    place, first = gang(geometry) * 4 + _WAITING_LANES, gang(geometry) * geometry.width
    waiting = _State("frame", place)
    clear = Atomic("frame", "and", expression([32, 32], lambda old, kept: old & kept))

    def mask_of(member: Value) -> Value:
        return (first + member) * _MAILBOX_BYTES + (_MAILBOXES + _AWAITED)

    def is_over() -> Value:
        unchecked = Cell(mask & emit("live_lanes", 32))
        with when(eq(unchecked.value & ~waiting[0], 0)):
            with loop() as leave_if:
                leave_if(eq(unchecked.value, 0))
                member = clz(unchecked.value) ^ WARP - 1
                leave_if(ne(build.load("frame", mask_of(member), 32, volatile=True), mask))
                unchecked.value ^= 1 << member
            with when(eq(unchecked.value, 0)):
                emit("atomic", 32, place, ~mask, attr=clear)
        return eq(waiting[0] & 1 << lane(geometry), 0)

    if is_forced:
        _wait("warp sync", lambda: TRUE)
    with when(ne(mask & emit("live_lanes", 32) & ~_here_with(mask), 0)):
        build.store("frame", mask_of(lane(geometry)), mask)
        waiting[0] |= ballot(TRUE)
        _wait("warp sync", is_over)


def _exchange(value: Value, mask: Value, geometry: Geometry, forced: Iterator[bool]) -> Value:
    """A shuffle or a ballot through memory, between lanes that do not run together."""
    first = gang(geometry) * geometry.width
    votes = _State("frame", gang(geometry) * 4 + _VOTES)
    if value.op == "shuffle":
        build.store("frame", (first + lane(geometry)) * _MAILBOX_BYTES + _MAILBOXES, value.args[0])
    else:
        votes[0] = votes[0] & ~ballot(TRUE) | ballot(value.args[0])
    _gather_lanes(mask, geometry, next(forced))
    if value.op == "shuffle":
        source = first + (value.args[1] & geometry.width - 1)
        result = build.load(
            "frame", source * _MAILBOX_BYTES + _MAILBOXES, value.bits, volatile=True
        )
    else:
        result = votes[0] & mask & emit("live_lanes", 32)
    _gather_lanes(mask, geometry, next(forced))  # so that nobody writes before all have read
    return result

"""Stream order as vector clocks. They are set as operations are queued, however those then run."""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64, sizeof

from lanewise.cpu.abi import Fault
from lanewise.device import scheduler, transfers
from lanewise.device.queues import NEVER, Kind, News, Operation, Queue
from lanewise.device.transfers import Box, Side
from lanewise.native import threads
from lanewise.native.dialect import (
    address,
    atomic_load,
    embed,
    i64,
    libc,
    native,
    place_address,
    record,
    stack,
)
from lanewise.tools.check import callers, copies, guards, knowledge, state
from lanewise.tools.check.callers import Trace
from lanewise.tools.check.guards import host
from lanewise.tools.check.state import SLOTS, Block, Run, shadow
from lanewise.tools.check.table import Actor, Problem, Sighting

_FEW_BLOCKS = 16  # these run on one worker, so that their findings are the same every time


@record
class Streams(Structure):
    count: int
    running: int
    started: Array[c_int64] = embed(c_int64 * SLOTS)  # each slot's newest ticket that has
    everything: Array[c_int64] = embed(c_int64 * SLOTS)
    legacy: Array[c_int64] = embed(c_int64 * SLOTS)
    blocking: Array[c_int64] = embed(c_int64 * SLOTS)  # all that the legacy stream would follow
    clocks: Array[c_int64] = embed(c_int64 * (SLOTS * SLOTS))


streams = Streams()


@native
def _join(clock: int, other: int) -> None:
    for at in range(0, SLOTS * 8, 8):
        i64[clock + at] = max(i64[clock + at], i64[other + at])


@native
def _slot(queue: Queue) -> int:
    """Streams that share a slot count as one, which can hide a race but not invent one."""
    if not queue.note:
        streams.count += 1
        queue.note = streams.count
    return (queue.note - 1) % SLOTS


@native
def _own_clock(queue: Queue) -> int:
    return addressof(streams.clocks) + _slot(queue) * SLOTS * 8


@native
def _clock_at(queue: Queue, ticket: int) -> int:
    if state.run_of(ticket).serial == ticket:
        return addressof(state.run_of(ticket).clock)
    return _own_clock(queue)


@native
def _queued(operation: Operation) -> None:
    queue, launch = operation.queue, operation.launch
    run = state.run_of(launch.grid_id)
    if operation.is_child:
        libc.memmove(run, state.run_of(operation.ticket), sizeof(Run))
    else:
        _place(run, operation, queue)
    run.serial, run.origin, run.has_bad_access = launch.grid_id, operation.origin, False
    run.grid_x, run.grid_y = launch.grid_x, launch.grid_y
    run.actor = Actor.KERNEL if operation.origin else Actor.OTHER
    if launch.grid_x * launch.grid_y * launch.grid_z <= _FEW_BLOCKS:
        operation.seats = min(operation.seats, 1)
    if operation.kind == Kind.CALLBACK:  # it runs on a worker, which cannot take a fault
        shadow.wants_host = False
        guards.lift(0, NEVER)
    if operation.entry == address(transfers.transfer):
        run.actor, operation.entry, operation.seats = Actor.TRANSFER, address(copies.transfer), 1
        box = Box.from_address(launch.parameters)
        _guard_side(box, box.to, run)
        _guard_side(box, box.source, run)
    elif operation.entry == address(copies.forget_in_order):
        run.actor = Actor.TRANSFER
    elif operation.origin and not operation.is_child:
        for offset in range(0, operation.payload_bytes - 7, 8):
            guards.guard(i64[launch.parameters + offset], 0, run)
        symbol = launch.symbols
        while i64[symbol]:
            guards.guard(i64[symbol], 0, run)
            symbol += 8


@native
def _guard_side(box: Box, side: Side, run: Run) -> None:
    if box.width * box.rows * box.layers and (start := copies.device_address(box, side, 0)):
        guards.guard(
            start, copies.device_address(box, side, box.rows * box.layers - 1) + box.width, run
        )


@native
def _place(run: Run, operation: Operation, queue: Queue) -> None:
    run.slot, run.ticket = _slot(queue), operation.ticket
    clock, is_legacy = _own_clock(queue), queue is queue.domain.legacy
    _join(clock, addressof(host.clock))
    if is_legacy or queue.is_blocking:
        _join(clock, addressof(streams.blocking) if is_legacy else addressof(streams.legacy))
    if operation.kind == Kind.WAIT and operation.until:
        _join(clock, _clock_at(operation.other, operation.until))
    i64[clock + run.slot * 8] = streams.everything[run.slot] = run.ticket
    run.is_alone = is_legacy and not shadow.has_loose_streams
    if is_legacy:
        _join(addressof(streams.legacy), clock)
    if is_legacy or queue.is_blocking:
        _join(addressof(streams.blocking), clock)
    libc.memcpy(run.clock, clock, SLOTS * 8)
    libc.memcpy(run.trace, callers.this_caller().trace, sizeof(Trace))


@native
def _started(run: Run) -> None:
    if run.actor == Actor.OTHER:  # a callback, say, can tell the host how far its stream has come
        _host_learns(addressof(run.clock))
        return
    # In this order, since the host notes its ticket before it takes a time.
    now = atomic_load(shadow.time)
    follows_all = atomic_load(host.last_ticket) < run.ticket
    for slot in range(SLOTS):
        follows_all &= streams.started[slot] <= run.clock[slot]
    if follows_all and not streams.running and knowledge.pool.used:
        shadow.forgotten = now
        knowledge.forget_all()
    run.horizon = now if follows_all else shadow.forgotten
    streams.started[run.slot] = max(streams.started[run.slot], run.ticket)
    streams.running += 1
    if run.actor == Actor.KERNEL:
        state.describe(shadow.table.running, run.serial << 32, 0, 0)


@native
def _ended(operation: Operation, run: Run) -> None:
    if run.actor != Actor.OTHER:
        streams.running -= 1
    elif operation.kind != Kind.CALLBACK:  # it has waited for a word, or run a graph of its own
        shadow.forgotten = shadow.time
    if shadow.table.running.serial == run.serial:
        shadow.table.running.actor = Actor.OTHER
    fault = operation.launch.fault
    is_explained = run.has_bad_access and fault in (Fault.ILLEGAL_ADDRESS, Fault.MISALIGNED_ADDRESS)
    is_explained |= fault == Fault.ASSERT
    shadow.table.has_fault |= fault != 0
    if fault and run.actor == Actor.KERNEL and not (operation.queue.domain.fault or is_explained):
        block = state.open_block(stack(sizeof(Block)), run, 0)
        seen = state.sighting(stack(sizeof(Sighting)), Problem.FAULT, block, 0, 0)
        seen.detail, seen.address = fault, operation.launch.fault_site
        state.submit(seen)


@native
def _host_learns(clock: int) -> None:
    _join(addressof(host.clock), clock)
    guards.lift(0, 0)


@native
def observe(news: int, subject: int, detail: int) -> None:
    operation = Operation.from_address(subject)
    if news == News.QUEUED:
        _queued(operation)
    elif news == News.STARTED:
        _started(state.run_of(operation.launch.grid_id))
    elif news == News.ENDED:
        _ended(operation, state.run_of(operation.launch.grid_id))
    elif news == News.DRAINED:
        _host_learns(addressof(streams.blocking) if detail else addressof(streams.everything))
    elif detail:
        _host_learns(_clock_at(Queue.from_address(subject), detail))


@native
def seen_complete(queue: Queue, ticket: int) -> None:
    threads.acquire(place_address(scheduler.pool.lock))
    if ticket == NEVER and queue is queue.domain.legacy:
        observe(News.DRAINED, addressof(queue.domain), True)
    else:
        observe(News.AWAITED, addressof(queue), ticket)
    threads.release(place_address(scheduler.pool.lock))

"""Sees the host touch managed or pinned memory that queued work uses.

The host's view of such memory is protected until the host has waited for that work. Its first
access to each page faults, is checked like any other, and is then let through. Memory that a
system call has been given is left unprotected from then on, since the call may still be going on.
"""

from __future__ import annotations

from ctypes import Array, Structure, c_int64, sizeof

from lanewise.cpu.probes.records import Action
from lanewise.device.queues import order
from lanewise.device.ranges import WINDOW_BYTES
from lanewise.native import system, threads
from lanewise.native.dialect import (
    address,
    atomic_add,
    atomic_load,
    atomic_store,
    embed,
    i32,
    i64,
    libc,
    native,
    place_address,
    record,
    stack,
)
from lanewise.tools.check import callers, races, state
from lanewise.tools.check.state import SLOTS, Block, Page, Run, shadow
from lanewise.tools.check.table import Actor, Problem, Sighting

_MOST_GUARDS = 256
_MOST_FAULTS = 4096  # between two waits
_SEGV, _WITH_INFO, _ON_SIGNAL_STACK = 11, 4, 0x800_0000
# Offsets in the C library's sigaction, siginfo_t and ucontext_t.
_ACTION_BYTES, _FLAGS, _CAUSE, _FAULT_ADDRESS = 152, 136, 8, 16
_FRAME, _TOP, _CODE, _ERROR = 120, 160, 168, 192
_WAS_WRITE = 2


@record
class Guard(Structure):
    start: int
    end: int
    slot: int
    ticket: int


@record
class Host(Structure):
    """All host threads count as one, since they may order themselves in ways that are not seen."""

    lock: int
    count: int
    faults: int
    has_handler: int
    rechecked: int  # of `shadow.host_accesses`
    libc_start: int  # of the C library's code
    libc_end: int
    last_ticket: int  # the newest that had been given at its last access
    clock: Array[c_int64] = embed(c_int64 * SLOTS)
    guards: Array[Guard] = embed(Guard * _MOST_GUARDS)
    old_action: Array[c_int64] = embed(c_int64 * 19)


host = Host()


@native
def catch_faults() -> None:
    action, old = libc.memset(stack(_ACTION_BYTES), 0, _ACTION_BYTES), stack(_ACTION_BYTES)
    i64[action], i64[action + _FLAGS] = address(_on_fault), _WITH_INFO | _ON_SIGNAL_STACK
    libc.sigaction(_SEGV, action, old)
    if i64[old] != address(_on_fault):
        libc.memcpy(host.old_action, old, _ACTION_BYTES)


@native
def guard(start: int, end: int, run: Run) -> None:
    if not (shadow.wants_host and state.kind_at(start) == Page.HOST_VISIBLE):
        return
    page = state.page_of(start)
    start, end = (start if end else page.start) & -system.PAGE, end or page.end
    threads.acquire(place_address(host.lock))
    if not host.has_handler:
        host.has_handler = True
        catch_faults()  # again, since the program may have set a handler of its own by now
    index = 0
    while index < host.count and (
        host.guards[index].start != start or host.guards[index].end != end
    ):
        index += 1
    if index < _MOST_GUARDS:
        entry = host.guards[index]
        entry.start, entry.end, entry.slot, entry.ticket = start, end, run.slot, run.ticket
        if (index == host.count or host.faults) and not state.page_of(page.start).is_lent:
            libc.mprotect(start, end - start, system.NO_ACCESS)
        host.count = max(host.count, index + 1)
    threads.release(place_address(host.lock))


@native
def _recheck() -> None:
    """The host and a worker can each look at a word's records before the other adds its own."""
    memory = stack(sizeof(Block))
    while host.rechecked < shadow.host_accesses and shadow.wants_host:
        run = state.run_of(serial := host.rechecked | state.HOST_SERIAL)
        host.rechecked += 1
        if atomic_load(run.serial) == serial:
            run.is_second_look = True
            races.look_again(state.open_block(memory, run, 0), run.address, run.action)


@native
def lift(start: int, end: int) -> None:
    """Ends the guards of work that the host has waited for, and those within a range."""
    if not host.count:
        return
    threads.acquire(place_address(host.lock))
    _recheck()
    index = 0
    while index < host.count:
        entry = host.guards[index]
        if host.clock[entry.slot] >= entry.ticket or start <= entry.start < end:
            libc.mprotect(entry.start, entry.end - entry.start, system.READ | system.WRITE)
            host.count -= 1
            libc.memmove(entry, host.guards[host.count], sizeof(Guard))
        else:
            index += 1
    host.faults = host.faults if host.count else 0
    threads.release(place_address(host.lock))


@native
def lend(at: int) -> bool:
    """Opens an allocation to system calls. Says whether queued work may be using the address."""
    if state.kind_at(at) != Page.HOST_VISIBLE:
        return False
    head, is_guarded = state.page_of(state.page_of(at).start), False
    threads.acquire(place_address(host.lock))
    if not head.is_lent:
        head.is_lent = True
        libc.mprotect(head.start, head.end - head.start, system.READ | system.WRITE)
    for index in range(host.count):
        is_guarded |= host.guards[index].start <= at < host.guards[index].end
    threads.release(place_address(host.lock))
    return is_guarded and bool(shadow.wants_host)


@native
def _on_fault(_: int, information: int, machine: int) -> None:
    at = i64[information + _FAULT_ADDRESS]
    action = Action.WRITE if i64[machine + _ERROR] & _WAS_WRITE else Action.READ
    code, top, frame = i64[machine + _CODE] + 1, i64[machine + _TOP], i64[machine + _FRAME]
    if host.libc_start <= code < host.libc_end:  # memcpy and its kin make no frame
        code = i64[top]
    if state.kind_at(at) != Page.HOST_VISIBLE:
        if 0 <= at - shadow.window < WINDOW_BYTES:
            _report_crash(at, action, code, top, frame)
        libc.sigaction(_SEGV, host.old_action, 0)  # the access faults again, as without us
        host.old_action[0] = 0  # the default, in case that handler hands the fault back
        if i32[information + _CAUSE] <= 0:  # it was sent, and would not come again
            libc.kill(libc.getpid(), _SEGV)
        return
    libc.mprotect(at & -system.PAGE, system.PAGE, system.READ | system.WRITE)
    if atomic_add(host.faults, 1) > _MOST_FAULTS or not shadow.wants_host:
        lift(0, shadow.window + WINDOW_BYTES)
    else:
        check_access(at, action, code, top, frame)


@native
def _report_crash(at: int, action: int, code: int, top: int, frame: int) -> None:
    seen = Sighting.from_address(libc.memset(stack(sizeof(Sighting)), 0, sizeof(Sighting)))
    seen.problem, seen.moment, seen.count, seen.address = Problem.HOST_CRASH, shadow.moment, 1, at
    seen.side.actor, seen.side.action = Actor.HOST, action
    callers.walk(seen.side.trace, code, top, frame)
    state.submit(seen)


@native
def check_access(at: int, action: int, code: int, top: int, frame: int) -> None:
    host.last_ticket = order.tickets
    run = state.run_of(serial := atomic_add(shadow.host_accesses, 1) | state.HOST_SERIAL)
    run.actor, run.slot, run.ticket = Actor.HOST, -1, order.tickets
    run.address, run.action, run.is_second_look = at, action, False
    run.horizon, run.origin, run.trace.function = 1, 0, 0
    libc.memcpy(run.clock, host.clock, SLOTS * 8)
    callers.walk(run.trace, code, top, frame)
    atomic_store(run.serial, serial)
    races.touch_range(state.open_block(stack(sizeof(Block)), run, 0), at, 1, action)

"""The checker's side in the program: it sets up shadow memory, and keeps the journal."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections import deque
from ctypes import addressof, sizeof

import lanewise
from lanewise.api.guest import as_callback
from lanewise.api.runtime import fast
from lanewise.cpu import abi
from lanewise.device import scheduler
from lanewise.device.functions import Function
from lanewise.device.launching import Code
from lanewise.device.memory import Allocation, Sort, round_up, space
from lanewise.device.queues import Operation, Queue, order
from lanewise.device.ranges import WINDOW_BYTES
from lanewise.native import modules, system
from lanewise.native.dialect import address
from lanewise.tools.check import (
    accesses,
    barriers,
    callers,
    copies,
    guards,
    knowledge,
    state,
    streams,
    system_calls,
)
from lanewise.tools.check.callers import Role
from lanewise.tools.check.kinds import GROUPS, GROUPS_VARIABLE
from lanewise.tools.check.state import Page, PageEntry, Run, State, shadow
from lanewise.tools.check.table import MOST_FAILURES, Table
from lanewise.tools.observing import RecordingTool

_LARGEST_GAP = 1 << 20
_WITHHELD_BYTES = 256 << 20  # freed addresses are not used again until this much more is freed
_OWN_FILES = (os.path.dirname(lanewise.__file__) + os.sep, contextlib.__file__, "<frozen")
_ROLES = {
    "cudaGetLastError": Role.READS_ERROR,
    "cudaPeekAtLastError": Role.READS_ERROR,
    "__cudaPushCallConfiguration": Role.CONFIGURES,
    "__cudaPopCallConfiguration": Role.STARTS_LAUNCH,
}


def _plane(size: int) -> int:
    start = system.map_pages(size + (2 << 20))
    system.advise(start, size, system.HUGE_PAGES)
    system.advise(start, size, system.NO_CORE_DUMP)
    return round_up(start, 2 << 20)


class Observer(RecordingTool):
    def __init__(self) -> None:
        super().__init__(sizeof(Table))
        self._groups = os.environ.get(GROUPS_VARIABLE, "").split() or GROUPS
        self.probes = ("memory", *(name for name in abi.CHECKS[1:] if name in self._groups))
        self._functions = {"": 0}
        self._stubs: dict[str, int] = {}
        self._python_places: dict[tuple[str, int], int] = {}
        self._mappings: set[str] = set()
        self._direct: set[str | None] = {None}  # files whose system calls are not yet redirected
        self._has_guards = False
        self._withheld: deque[tuple[int, int]] = deque()
        self._files_loaded = self._withheld_bytes = self._failures = self._unblocking = 0
        shadow.table = Table.from_address(self.recorder.table)
        callers.initialise()
        if "host" in self._groups:
            self._on_error = system.immortal(
                as_callback(ctypes.CFUNCTYPE(None, ctypes.c_int), self._failed)
            )
            fast.state.on_error = ctypes.c_uint64.from_buffer(self._on_error).value

    def start(self) -> None:
        super().start()
        shadow.wants_races = "races" in self._groups
        shadow.wants_definitions = "uninitialised" in self._groups
        shadow.wants_host = shadow.wants_races and "host" in self._groups
        shadow.window, planes = space().start, shadow.planes
        planes.states = _plane(WINDOW_BYTES)
        planes.writes, planes.first_reads, planes.last_reads = map(_plane, [2 * WINDOW_BYTES] * 3)
        shadow.pages = system.map_pages((WINDOW_BYTES >> state.PAGE_SHIFT) * sizeof(PageEntry))
        shadow.runs = system.map_pages(2 * state.RUNS * sizeof(Run))
        shadow.owners = system.map_pages(state.OWNERS * 8)
        shadow.time = shadow.forgotten = state.TICKS
        ctypes.memset(shadow.defined, State.DEFINED, state.LONGEST_ROW)
        knowledge.pool.start = system.map_pages(knowledge.POOL_BYTES)
        order.observer = address(streams.observe)
        guards.catch_faults()

    def routines(self) -> dict[str, int]:
        return modules.addresses(accesses.__name__) | modules.addresses(barriers.__name__)

    def loaded(self, function: Function, code: Code, kernel: abi.Kernel) -> None:
        self._note_files()
        variables = [(function.module.address_of(name), name) for name in kernel.symbols]
        self.record_kernel(function, code, kernel, sites=kernel.sites, variables=variables)

    # The host's calls

    def in_front_of(self, symbol: str, target: int) -> int:
        if symbol not in self._stubs:
            self._note_files()
            role, enter = _ROLES.get(symbol, Role.PLAIN), address(callers.enter)
            self._stubs[symbol] = callers.stub(enter, self._number(symbol), role, target)
        return self._stubs[symbol]

    def called_from_python(self, what: str = "") -> None:
        """The trace's first frame becomes a negative number, which stands for a line of Python."""
        frame, name = sys._getframe(1), ""
        while frame.f_back and frame.f_code.co_filename.startswith(_OWN_FILES):
            frame, name = frame.f_back, frame.f_code.co_qualname
        file = frame.f_code.co_filename
        place = ("", 0) if file.startswith(_OWN_FILES) else (file, frame.f_lineno)
        if place not in self._python_places:
            self._python_places[place] = number = -1 - len(self._python_places)
            self.recorder.write("python", frame=number, place=place)
        trace = callers.this_caller().trace
        trace.function = self._number(what or (f"`{name}`" if place[0] else "the calling process"))
        trace.frames[:] = [self._python_places[place], *[0] * (callers.DEPTH - 1)]

    def _number(self, function: str) -> int:
        if function not in self._functions:
            self._functions[function] = number = len(self._functions)
            self.recorder.write("function", number=number, name=function)
        return self._functions[function]

    def _note_files(self) -> None:
        if (count := callers.files_loaded()) != self._files_loaded:
            self._files_loaded = count
            self._note_mappings()
        while self._has_guards and self._direct:
            system_calls.redirect(self._direct.pop())

    def _note_mappings(self) -> None:
        with open("/proc/self/maps", errors="surrogateescape") as file:
            lines = {line for line in file if " r-xp " in line and "/" in line} - self._mappings
        self._mappings |= lines
        for line in lines:
            span, _, offset, _, _, path = line.rstrip("\n").split(maxsplit=5)
            numbers = [int(number, 16) for number in (*span.split("-"), offset)]
            self.recorder.write("code", mapping=[*numbers, path])
            self._direct.add(path)
            if os.path.basename(path).startswith(("libc.so", "libc-2.")):
                guards.host.libc_start, guards.host.libc_end = numbers[:2]

    def _write_call(self, event: str, **facts: object) -> None:
        trace = callers.this_caller().trace
        self.recorder.write(event, function=trace.function, frames=list(trace.frames), **facts)

    def _failed(self, status: int) -> None:
        caller = callers.this_caller()
        if self._failures < MOST_FAILURES:
            number, self._failures = self._failures, self._failures + 1
            earlier = caller.unread and (caller.unread - addressof(shadow.table.errors_read)) // 8
            facts = {"is_launch": caller.is_launch, "follows": earlier if caller.unread else None}
            caller.unread = addressof(shadow.table.errors_read) + 8 * number
            self._write_call("failure", number=number, status=status, **facts)

    def refused(self, pointer: int) -> None:
        if "Free" in list(self._functions)[callers.this_caller().trace.function]:
            self._write_call("bad free", address=pointer, moment=shadow.moment)

    # Memory

    def gap_after(self, size: int) -> int:
        return _gap(size)

    def _set_pages(self, allocation: Allocation, kind: Page) -> None:
        if allocation.sort in (Sort.MANAGED, Sort.PINNED):
            kind = Page.HOST_VISIBLE
        if allocation.sort != Sort.REGISTERED:
            state.set_pages(allocation.start, allocation.start + allocation.size, kind)

    def added(self, allocation: Allocation) -> None:
        self._set_pages(allocation, Page.DEFINED)
        if shadow.wants_host and allocation.sort in (Sort.MANAGED, Sort.PINNED):
            self._has_guards = True
            self._note_files()
        if not allocation.is_exported:
            shadow.moment += 1
            facts = {"start": allocation.start, "size": allocation.size, "moment": shadow.moment}
            self._write_call("added", serial=allocation.serial, sort=allocation.sort.name, **facts)

    def handed_out(self, allocation: Allocation) -> None:
        if shadow.wants_definitions:
            self._set_pages(allocation, Page.FRESH)
        self.recorder.write("handed out", serial=allocation.serial)

    def made_heap(self, allocation: Allocation) -> None:
        self._set_pages(allocation, Page.HEAP)
        self.recorder.write("heap", serial=allocation.serial)

    def freeing(self, allocation: Allocation, queue: Queue) -> None:
        span = copies.Span(allocation.start, allocation.start + allocation.size)
        operation = Operation(entry=address(copies.forget_in_order), seats=1)
        operation.launch.parameters, operation.payload_bytes = addressof(span), sizeof(span)
        scheduler.submit(queue, operation)

    def removed(self, allocation: Allocation) -> None:
        guards.lift(allocation.start, allocation.start + allocation.size)
        shadow.moment += 1
        self._write_call("removed", serial=allocation.serial, moment=shadow.moment)

    def retire(self, allocation: Allocation) -> list[tuple[int, int]]:
        if allocation.sort != Sort.REGISTERED:
            copies.forget(allocation.start, allocation.start + allocation.size)
        if not allocation.has_own_range:
            return []
        self._withheld.append((allocation.start, allocation.extent + _gap(allocation.size)))
        self._withheld_bytes += self._withheld[-1][1]
        unused = []
        while self._withheld_bytes > _WITHHELD_BYTES and len(self._withheld) > 1:
            unused.append(self._withheld.popleft())
            self._withheld_bytes -= unused[-1][1]
        return unused

    def made_stream(self, queue: Queue) -> None:
        if not queue.is_blocking:
            self._unblocking += 1
            shadow.has_loose_streams = self._unblocking > 1  # the first is the legacy stream

    def seen_complete(self, queue: Queue, ticket: int) -> None:
        streams.seen_complete(queue, ticket)


def _gap(size: int) -> int:
    return round_up(min(size or 1, _LARGEST_GAP), system.PAGE)

"""Contexts and their streams."""

from __future__ import annotations

import contextlib
import itertools
import os
from _thread import RLock, get_native_id
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lanewise.binary.names import plain_name
from lanewise.cpu.abi import Fault, place_of
from lanewise.device import current, hardware, printing, scheduler, status, watch
from lanewise.device.handles import Handled, Tag, new_record
from lanewise.device.memory import Allocation, Sort, space
from lanewise.device.queues import LIMIT_COUNT, NEVER, Domain, Kind, Operation, Queue
from lanewise.device.ranges import machine
from lanewise.device.status import require
from lanewise.errors import CudaError
from lanewise.native import system

if TYPE_CHECKING:
    from lanewise.device.capture import Capture
    from lanewise.device.graphs import Node
    from lanewise.device.tasks import Task

NON_BLOCKING = 1
LOWEST_PRIORITY, HIGHEST_PRIORITY = 0, -5
DEFAULT_LIMITS = {
    "STACK_SIZE": 1024,
    "PRINTF_FIFO_SIZE": 8_650_752,
    "MALLOC_HEAP_SIZE": 8 << 20,
    "DEV_RUNTIME_PENDING_LAUNCH_COUNT": 2048,
    "MAX_L2_FETCH_GRANULARITY": 64,
    "PERSISTING_L2_CACHE_SIZE": 9_830_400,
}
_LIMIT_NUMBERS = dict(zip(DEFAULT_LIMITS, (0, 1, 2, 4, 5, 6), strict=True))  # as in CUlimit
_QUARANTINED_QUEUES = 64  # so that a destroyed stream's handle stays invalid for a while
_GRID_WORKSPACE_BYTES = 64
_FAULTS = {
    Fault.ILLEGAL_ADDRESS: "accessed an illegal address",
    Fault.DEADLOCK: "is deadlocked",
    Fault.STACK_OVERFLOW: "overflowed its stack (see cudaLimitStackSize)",
    Fault.ILLEGAL_INSTRUCTION: "ran an illegal instruction",
    Fault.MISALIGNED_ADDRESS: "accessed a misaligned address",
    Fault.INVALID_ADDRESS_SPACE: "used an address of the wrong state space",
    Fault.INVALID_PC: "called through a bad function pointer",
    Fault.TRAP: "trapped",
}

lock = RLock()  # for setting things up; never held while waiting for the device
serials = itertools.count(1)
captures: list[Capture] = []
origins: dict[int, tuple[str, tuple[str, ...]]] = {}  # `Operation.origin`: kernel name, sites
_spare_queues: deque[Queue] = deque()
attributes_of: Callable[[int], list[int]]  # a device's, in the API's numbering


def initialise(attributes: Callable[[int], list[int]]) -> None:
    global attributes_of
    require(not current.process.is_forked, status.NOT_INITIALIZED)  # the lock may be lost too
    with lock:
        attributes_of = attributes
        if current.process.is_initialised:
            return
        hardware.device_count(), hardware.capability(), space()
        scheduler.configure(hardware.core_count())
        machine.stack_bytes = DEFAULT_LIMITS["STACK_SIZE"]
        printing.initialise(system.variable_address("stdout"), system.variable_address("stderr"))
        current.initialise()
        watch.tool().start()


def require_initialised() -> None:
    require(current.process.is_initialised, status.NOT_INITIALIZED)


def check_device(ordinal: int) -> int:
    require_initialised()
    require(0 <= ordinal < hardware.device_count(), status.INVALID_DEVICE)
    return ordinal


def thread() -> current.Thread:
    require_initialised()
    found = current.this_thread()
    found.number = found.number or next(serials)
    return found


def active(*, even_if_spoiled: bool = False) -> Context:
    """The calling thread's context."""
    handle = current.context_handle()
    context = Context.find(handle)
    if context is None:
        require(not thread().is_in_callback, status.NOT_PERMITTED)
        raise CudaError(status.CONTEXT_IS_DESTROYED if handle else status.INVALID_CONTEXT)
    if context.domain.error and not even_if_spoiled:
        raise CudaError(context.domain.error)
    return context


def active_if_any() -> Context | None:
    """For calls that need no context, and yet fail in one that is spoiled or destroyed."""
    return active() if thread().context or thread().is_in_callback else None


def drain_all() -> None:
    """Waits for every context, before memory that belongs to none is taken away."""
    for context in Context.all():
        context.drain()


def forbid_during_capture() -> None:
    """For calls that act at once where a capture would expect them to be replayed."""
    if captures and (spoiled := [each for each in captures if each.forbids(thread())]):
        for capture in spoiled:
            capture.is_valid = False
        raise CudaError(status.CAPTURE_UNSUPPORTED)


def require_usable(context: Context) -> None:
    """For a call that acts in the context of what it is given, whichever is current."""
    require(not thread().is_in_callback, status.NOT_PERMITTED)
    require(not context.domain.error, context.domain.error)


class Context(Handled):
    BAD_HANDLE = status.INVALID_CONTEXT

    def __init__(self, device: int, flags: int = 0) -> None:
        self.domain = new_record(Domain, Tag.CONTEXT)
        super().__init__(self.domain)
        self.device, self.flags, self.is_primary = device, flags, False
        self.domain.device = device
        self.possessions: dict[Handled, None] = {}  # they are destroyed with it
        self.legacy = Stream(self, is_legacy=True)
        self.domain.legacy = self.legacy.queue
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.serial = self.domain.serial = next(serials)
        self.limits: dict[str, int] = {}
        self.domain.limits[:] = [-1] * LIMIT_COUNT
        for name, value in DEFAULT_LIMITS.items():
            self.set_limit(name, value)
        self.fixed_limits: set[str] = set()
        self.cache_preference = 0
        self.peers: set[int] = set()  # by their serial numbers
        self._own_streams: dict[tuple[int, int], Stream] = {}  # by a thread's number and its ID
        self.domain.fault = self.domain.error = self.domain.heap = 0

    def set_limit(self, name: str, value: int) -> None:
        self.limits[name] = self.domain.limits[_LIMIT_NUMBERS[name]] = value

    def allocate(
        self, size: int, sort: Sort = Sort.DEVICE, owner: object = None, align: int = 1
    ) -> Allocation:
        allocation = space().allocate(size, sort, align)
        allocation.context, allocation.device, allocation.owner = self.handle, self.device, owner
        return allocation

    def allocate_zeros(self, size: int, sort: Sort, owner: object, align: int = 1) -> Allocation:
        allocation = self.allocate(size, sort, owner, align)
        space().clear(allocation.start, size)
        return allocation

    def provide(self, names: list[str]) -> None:
        """Gets ready for a kernel that calls these services. Their limits are fixed from now on."""
        if not names:
            return
        from lanewise.device import heap, services

        with lock:
            machine.services = services.table(names)
            self.fixed_limits |= {
                services.LIMITS[name] for name in names if name in services.LIMITS
            }
            if "MALLOC_HEAP_SIZE" in self.fixed_limits and not self.domain.heap:
                size = self.limits["MALLOC_HEAP_SIZE"]
                allocation = self.allocate(size, owner=self)
                watch.tool().made_heap(allocation)
                self._heap_books = heap.create(allocation.start, size)
                self.domain.heap = self._heap_books[0]

    def own_stream(self) -> Stream:
        """The calling thread's per-thread default stream."""
        caller = thread()
        if (key := (caller.number, get_native_id())) not in self._own_streams:
            self._bury_threads()
            self._own_streams[key] = Stream(self)
        caller.own_stream = self._own_streams[key].handle
        return self._own_streams[key]

    def _bury_threads(self) -> None:
        for key in list(self._own_streams):
            try:
                os.sched_getscheduler(key[1])
            except ProcessLookupError:
                if stream := self._own_streams.pop(key, None):
                    stream.destroy()

    def synchronize(self) -> None:
        self.drain()
        self.report()

    def drain(self) -> None:
        scheduler.drain(self.domain, False)

    def report(self) -> None:
        """Ends a wait: writes what kernels have printed, and makes any fault the sticky error."""
        if printing.console.has_text:
            printing.flush()
        if fault := self.domain.fault:
            with lock:
                was_known, self.domain.error = self.domain.error, fault
            if not was_known and fault in _FAULTS:
                with contextlib.suppress(OSError):
                    os.write(2, os.fsencode(f"lanewise: {self.fault_text()}\n"))
            raise CudaError(fault)

    def fault_text(self) -> str:
        name, sites = origins[self.domain.culprit]
        place = place_of(self.domain.fault, self.domain.fault_site, sites)
        what = _FAULTS.get(Fault(self.domain.fault), "failed an assertion")
        return f"kernel {plain_name(name)} {what}{place and ': '}{place}"

    def reset(self) -> None:
        """Frees all that it holds, and leaves it unusable until its error is cleared."""
        self.drain()
        printing.flush()
        for possession in reversed(list(self.possessions)):
            possession.destroy()
        self.possessions.clear()
        for allocation in space().allocations():
            if allocation.context == self.handle:
                space().free(allocation)
        space().give_back_pages()
        if self.domain.heap:
            system.unmap(*self._heap_books)
        self.legacy.workspace = None
        self._start_afresh()
        self.domain.error = status.CONTEXT_IS_DESTROYED

    def destroy(self) -> None:
        self.reset()
        self.legacy.destroy()
        super().destroy()


class Possession(Handled):
    """An object that belongs to a context."""

    def __init__(self, context: Context, native_record: Queue | None = None) -> None:
        super().__init__(native_record)
        self.context = context
        context.possessions[self] = None

    def destroy(self) -> None:
        self.context.possessions.pop(self, None)
        super().destroy()


class Stream(Possession):
    def __init__(
        self, context: Context, flags: int = 0, priority: int = 0, *, is_legacy: bool = False
    ) -> None:
        self.queue = _idle_queue()
        self.queue.domain = context.domain
        self.queue.is_blocking = not (is_legacy or flags & NON_BLOCKING)
        watch.tool().made_stream(self.queue)
        super().__init__(context, self.queue)
        if is_legacy:
            del context.possessions[self]
        self.is_legacy, self.flags, self.serial = is_legacy, flags, next(serials)
        self.set_priority(priority)
        self.attributes: dict[int, bytes] = {}
        self.workspace: Allocation | None = None
        self.capture: Capture | None = None
        self.frontier: list[Node] = []  # what the next captured node depends on
        self.lent: Any = None  # memory that the program has been given a pointer to

    @staticmethod
    def named(handle: int) -> Stream:
        """The stream that an API call means by a handle."""
        if handle in (0, current.LEGACY_STREAM):
            return active().legacy
        if handle == current.PER_THREAD_STREAM:
            return active().own_stream()
        stream = Stream.of(handle)
        require_usable(stream.context)
        return stream

    def set_priority(self, priority: int) -> None:
        self.priority = min(max(priority, HIGHEST_PRIORITY), LOWEST_PRIORITY)

    def enqueue(self, task: Task) -> None:
        if self.is_capturing():
            assert self.capture
            self.capture.add(self, task)
        else:
            task.submit(self)

    def is_capturing(self) -> bool:
        """For a call that is about to use the stream. The legacy stream cannot join a capture."""
        if self.queue.diverted and self.is_legacy:
            for capture in captures:
                if any(s.context is self.context and s.queue.is_blocking for s in capture.streams):
                    capture.is_valid = False
            raise CudaError(status.CAPTURE_IMPLICIT)
        return self.capture is not None

    def refuse_capture(self) -> None:
        if self.is_capturing():
            assert self.capture
            self.capture.spoil(status.CAPTURE_UNSUPPORTED)

    def synchronize(self) -> None:
        self.refuse_capture()
        forbid_during_capture()
        scheduler.finish(self.queue)
        self.context.report()

    def is_idle(self) -> bool:
        if self.is_legacy:
            is_idle = bool(scheduler.legacy_is_idle(self.context.domain))
        else:
            is_idle = self.queue.oldest == NEVER
        if is_idle:
            watch.tool().seen_complete(self.queue, NEVER)
        return is_idle

    def grid_workspace(self) -> int:
        """For the barrier of cooperative launches, each of which leaves it fit for the next."""
        if not self.workspace:
            self.workspace = self.context.allocate_zeros(_GRID_WORKSPACE_BYTES, Sort.DEVICE, self)
            space().write(self.workspace.start, _GRID_WORKSPACE_BYTES.to_bytes(4, "little"))
        return self.workspace.start

    def destroy(self) -> None:
        if self.capture:
            self.capture.abandon(self)
        if self.workspace:
            self.free_in_order(self.workspace)
        super().destroy()
        _spare_queues.append(self.queue)

    def free_in_order(self, allocation: Allocation) -> None:
        watch.tool().freeing(allocation, self.queue)
        space().free_later(allocation, self.queue, self.mark())

    def mark(self) -> int:
        """The ticket of an empty operation, which follows all that this stream implicitly does."""
        return scheduler.submit(self.queue, Operation(kind=Kind.WAIT, other=self.queue))


def _idle_queue() -> Queue:
    with lock:
        if len(_spare_queues) > _QUARANTINED_QUEUES:
            if _spare_queues[0].oldest == NEVER:
                queue = _spare_queues.popleft()
                queue.tag = Tag.STREAM
                return queue
            _spare_queues.rotate(-1)
    queue = new_record(Queue, Tag.STREAM)
    queue.oldest = NEVER
    return queue

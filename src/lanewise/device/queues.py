"""Stream order, in native code: which operations may run now, and what follows when one ends.

Every operation gets a ticket, larger than all before it. A queue has *reached* a ticket once it
holds nothing that old, so a (queue, ticket) pair is an event. Callers hold the scheduler's lock.
"""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64, sizeof
from enum import IntEnum

from lanewise.cpu.abi import Launch
from lanewise.native.dialect import (
    address,
    atomic_store,
    call,
    embed,
    exchange,
    libc,
    native,
    record,
    store_release,
)
from lanewise.native.threads import must_have, now

NEVER = 2**63 - 1
LIMIT_COUNT = 7
_POOLED_PAYLOAD_BYTES = 256


class Kind(IntEnum):
    WORK = 0  # a kernel, a copy or a fill: it keeps cores busy
    CALLBACK = 1  # the program's own function: these run one at a time, and may block
    POLL = 2  # mostly asleep
    WAIT = 3  # for `other` to reach `until`
    MARK = 4  # notes the time in `stamp`


class News(IntEnum):
    """What a tool is told, with the scheduler's lock held."""

    QUEUED = 0  # an operation
    STARTED = 1  # likewise
    ENDED = 2  # likewise
    AWAITED = 3  # the host has waited for a queue to reach a ticket
    DRAINED = 4  # or for a domain: all of it, or only what its legacy stream follows


@record
class Domain(Structure):
    """The native side of a context."""

    tag: int
    serial: int  # never used again, though the record may be
    device: int
    legacy: Queue  # the default stream
    fault: int  # the first Fault of any kernel; later work is dropped
    fault_site: int
    culprit: int  # that kernel's `Operation.origin`
    error: int  # the fault, once the host has been told of it
    heap: int
    limits: Array[c_int64] = embed(c_int64 * LIMIT_COUNT)  # for kernels to read; -1 if unknown


@record
class Queue(Structure):
    """The native side of a stream. It is reused but never freed, so old events stay valid."""

    tag: int
    domain: Domain
    is_blocking: int  # ordered against the legacy stream
    diverted: int  # a capture concerns it, so the fast paths must not be taken
    first: Operation | None
    last: Operation | None
    length: int
    newest: int  # the ticket given last
    oldest: int  # the ticket of `first`, or NEVER
    awaited: int  # a sleeping thread wants to hear when this ticket is reached
    legacy_seen: int  # the legacy stream's newest ticket that this one already waits for
    seen_by_legacy: int  # and the other way round
    next_busy: Queue | None
    note: int  # a tool's


@record
class Stamp(Structure):
    ticket: int
    time: int


@record
class Operation(Structure):
    """Any work runs as a kernel does: `entry(Worker*)`, with a payload at `launch.parameters`."""

    launch: Launch = embed(Launch)
    kind: int
    entry: int
    payload_bytes: int
    seats: int  # how many more threads may enter
    origin: int
    other: Queue
    until: int
    stamp: Stamp
    # The rest is filled in as it passes through its queue.
    queue: Queue
    next: Operation | None
    ticket: int
    inside: int  # threads running it now; 0 only before the first has entered
    is_overdue: int
    is_child: int  # the host did not enqueue it, so it does not count in the queue's length
    children: Operation | None  # what its kernel has launched, newest first
    tail_children: Operation | None
    last_errors: int  # a `tsearch` tree, for those of its threads that have had one


@record
class Order(Structure):
    busy: Queue | None  # the queues that hold anything
    spare: Operation | None
    tickets: int
    retired: int
    must_signal: int  # an awaited ticket has been reached
    observer: int  # a tool's function, which `tell` calls


order = Order()
_HEADER_BYTES = sizeof(Operation) + 63 & -64  # so that the payload is aligned


@native
def tell(news: int, subject: object, detail: int) -> None:
    if order.observer:
        call(order.observer, news, subject, detail)


@native
def append(queue: Queue, template: Operation) -> int:
    """Puts a copy of the operation and its payload in line, and gives its ticket."""
    legacy = queue.domain.legacy
    if queue is legacy:
        other = order.busy
        while other is not None:
            is_ordered = other.is_blocking and other.domain is queue.domain
            if is_ordered and other.seen_by_legacy < other.newest:
                other.seen_by_legacy = other.newest
                _append_wait(queue, other)
            other = other.next_busy
    elif queue.is_blocking and legacy.first is not None and queue.legacy_seen < legacy.newest:
        queue.legacy_seen = legacy.newest
        _append_wait(queue, legacy)

    _link(queue, _copy(template, _new_operation(template.payload_bytes)))
    settle()
    return order.tickets


@native
def add_child(parent: Operation, template: Operation, is_tail: int) -> None:
    """Called from inside the parent, without the lock."""
    child = _copy(template, _allocate(template.payload_bytes))
    if is_tail:
        child.next = exchange(parent.tail_children, child)
    else:
        child.next = exchange(parent.children, child)


@native
def _copy(template: Operation, operation: Operation) -> Operation:
    libc.memcpy(operation, template, sizeof(Operation))
    operation.launch.parameters = addressof(operation) + _HEADER_BYTES
    libc.memcpy(operation.launch.parameters, template.launch.parameters, template.payload_bytes)
    return operation


@native
def _new_operation(payload_bytes: int) -> Operation:
    if payload_bytes <= _POOLED_PAYLOAD_BYTES and (spare := order.spare) is not None:
        order.spare = spare.next
        return spare
    return _allocate(payload_bytes)


@native
def _allocate(payload_bytes: int) -> Operation:
    memory = libc.memalign(64, _HEADER_BYTES + max(payload_bytes, _POOLED_PAYLOAD_BYTES))
    return Operation.from_address(must_have(memory))


@native
def _append_wait(queue: Queue, other: Queue) -> None:
    operation = _new_operation(0)
    libc.memset(operation, 0, sizeof(Operation))
    operation.kind, operation.other, operation.until = Kind.WAIT, other, other.newest
    _link(queue, operation)


@native
def _link(queue: Queue, operation: Operation) -> None:
    order.tickets += 1
    operation.queue, operation.ticket = queue, order.tickets
    operation.launch.grid_id = queue.newest = order.tickets
    if queue.last is None:
        queue.first, queue.next_busy, order.busy = operation, order.busy, queue
        store_release(queue.oldest, operation.ticket)
    else:
        queue.last.next = operation
    queue.last = operation
    queue.length += 1
    tell(News.QUEUED, operation, 0)


@native
def retire(operation: Operation) -> None:
    """The last thread has left the operation."""
    tell(News.ENDED, operation, 0)
    domain = operation.queue.domain
    if operation.launch.fault and not domain.fault:
        domain.fault_site, domain.culprit = operation.launch.fault_site, operation.origin
        abandon(domain, operation.launch.fault)
    _insert_after(operation, operation.tail_children)
    _insert_after(operation, operation.children)
    if operation.last_errors:
        libc.tdestroy(operation.last_errors, address(_ignore))
    _pop(operation)
    settle()


@native
def _insert_after(parent: Operation, child: Operation | None) -> None:
    """Children share their parent's ticket, so whoever waits for it waits for them too."""
    queue = parent.queue
    while child is not None:
        order.tickets += 1
        child.queue, child.ticket, child.launch.grid_id = queue, parent.ticket, order.tickets
        child.is_child = True
        tell(News.QUEUED, child, 0)
        older = child.next
        child.next, parent.next = parent.next, child
        if queue.last is parent:
            queue.last = child
        child = older


@native
def _ignore(_: int) -> None:
    pass


@native
def abandon(domain: Domain, fault: int) -> None:
    """Stops what is running in a context."""
    atomic_store(domain.fault, fault)
    queue = order.busy
    while queue is not None:
        if queue.domain is domain and queue.first is not None:
            atomic_store(queue.first.launch.fault, fault)
        queue = queue.next_busy


@native
def _pop(operation: Operation) -> None:
    queue = operation.queue
    queue.first = operation.next
    queue.length -= not operation.is_child
    if queue.first is None:
        queue.last = None
    store_release(queue.oldest, NEVER if queue.first is None else queue.first.ticket)
    if queue.awaited and queue.oldest > queue.awaited:
        queue.awaited, order.must_signal = 0, True
    order.retired += 1
    if operation.payload_bytes <= _POOLED_PAYLOAD_BYTES and not operation.is_child:
        operation.next, order.spare = order.spare, operation
    else:
        libc.free(operation)


@native
def _needs_no_thread(operation: Operation) -> bool:
    """Whether the first operation of a queue is finished just by being there."""
    if operation.kind == Kind.MARK:
        if operation.ticket > operation.stamp.ticket:
            operation.stamp.time, operation.stamp.ticket = now(), operation.ticket
        return True
    if operation.queue.domain.fault:
        return not operation.inside and operation.kind != Kind.CALLBACK
    return operation.kind == Kind.WAIT and operation.other.oldest > operation.until


@native
def settle() -> None:
    """Moves every queue on to an operation that needs a thread, or that must wait."""
    has_moved = True
    while has_moved:
        has_moved = False
        previous: Queue | None = None
        queue = order.busy
        while queue is not None:
            while queue.first is not None and _needs_no_thread(queue.first):
                _pop(queue.first)
                has_moved = True
            if queue.first is not None:
                previous = queue
            elif previous is None:
                order.busy = queue.next_busy
            else:
                previous.next_busy = queue.next_busy
            queue = queue.next_busy

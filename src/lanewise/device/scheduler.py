"""Who runs the operations: workers, and host threads while they wait. All of it is native code.

With N cores, N - 1 workers are woken for new work, because the host thread usually arrives at a
synchronising call a moment later and takes the last core itself. A supervisor ticks while anything
is queued. It wakes one more worker if the host has not come, and still more if operations stand
behind a kernel that may be waiting for them.
"""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64

from lanewise.cpu.abi import ARENA_BYTES, Worker
from lanewise.device.queues import Domain, Kind, News, Operation, Queue, append, order, retire, tell
from lanewise.native import system, threads
from lanewise.native.dialect import (
    address,
    atomic_load,
    call,
    call_on_stack,
    embed,
    libc,
    native,
    pause,
    place_address,
    record,
    stack,
    store_release,
)
from lanewise.native.threads import MICROSECOND, MILLISECOND, Opaque, now, relax

_WORKER_SPIN = 200 * MICROSECOND
_HOST_SPIN = 300 * MICROSECOND
_SHORT_TICK, _LONG_TICK = 500, 4000  # microseconds
_IDLE_TICKS = 20
_STALL = 10 * MILLISECOND
_MOST_OVERDUE = 128  # as many kernels as the card runs at once
_WAKES_AT_ONCE = 2  # those woken wake others
_QUEUE_LIMIT = 2048  # beyond this the host waits, as it does with the card
_STACK_BYTES = 256 << 20  # kernels never run on a host thread's own stack, which may be small
_DEFAULT_MODES = -1  # FE_DFL_MODE: a host built with -ffast-math must not change kernels' results


@record
class Desk(Structure):
    """What a thread needs in order to run kernels."""

    worker: Worker = embed(Worker)
    next: Desk | None


@record
class Pool(Structure):
    lock: int
    cores: int
    running: int  # threads, of either sort, inside WORK
    awake: int  # workers that are inside WORK or looking for some
    looking: int
    asleep: int
    hosts_spinning: int
    hosts_asleep: int
    is_calling: int  # a CALLBACK is running
    is_supervised: int
    has_supervisor: int
    desks: Desk | None
    signal: int  # the word that host threads sleep on
    bell: Opaque = embed(Opaque)  # the semaphore that workers sleep on
    supervisor_bell: Opaque = embed(Opaque)
    # Spinning threads watch this alone, so it has a cache line to itself.
    offer: int  # changes when there is a free seat in something new; 0 if there is none
    padding: Array[c_int64] = embed(c_int64 * 8)


pool = Pool()


@native
def configure(cores: int) -> None:
    pool.cores = cores
    libc.sem_init(pool.bell, 0, 0)
    libc.sem_init(pool.supervisor_bell, 0, 0)


@native
def submit(queue: Queue, template: Operation) -> int:
    """Enqueues a copy of the operation, and gives its ticket."""
    _lock()
    ticket = append(queue, template)
    if queue.length > _QUEUE_LIMIT:
        _help_until(queue, queue.oldest + (ticket - queue.oldest) // 2, None)
    _unlock(0)
    return ticket


@native
def perform(queue: Queue, template: Operation) -> None:
    """Enqueues an operation and waits for it."""
    _lock()
    ticket = append(queue, template)
    _help_until(queue, ticket, None)
    tell(News.AWAITED, queue, ticket)
    _unlock(0)


@native
def wait(queue: Queue, ticket: int) -> None:
    if atomic_load(queue.oldest) <= ticket or order.observer:
        _lock()
        _help_until(queue, ticket, None)
        tell(News.AWAITED, queue, ticket)
        _unlock(0)


@native
def drain(domain: Domain, blocking_only: int) -> None:
    """Waits for all that a context has been given so far, or all that its legacy stream follows."""
    _lock()
    ticket = order.tickets
    while (queue := _behind(domain, blocking_only, ticket)) is not None:
        _help_until(queue, ticket, None if blocking_only else domain)
    tell(News.DRAINED, domain, blocking_only)
    _unlock(0)


@native
def finish(queue: Queue) -> None:
    """Waits for all that a stream has been given so far, and all that it would follow."""
    if queue is queue.domain.legacy:
        drain(queue.domain, True)
    else:
        wait(queue, queue.newest)


@native
def legacy_is_idle(domain: Domain) -> bool:
    _lock()
    queue = _behind(domain, True, order.tickets)
    _unlock(0)
    return queue is None


@native
def _behind(domain: Domain, blocking_only: int, ticket: int) -> Queue | None:
    queue = order.busy
    while queue is not None:
        counts = queue.is_blocking or queue is domain.legacy or not blocking_only
        if queue.domain is domain and counts and queue.oldest <= ticket:
            break
        queue = queue.next_busy
    return queue


@native
def _lock() -> None:
    threads.acquire(place_address(pool.lock))


@native
def _unlock(extra_workers: int) -> None:
    """Also tells other threads whatever has changed, with system calls kept outside the lock."""
    seats = sleepers_needed = 0
    queue = order.busy
    while queue is not None:
        if queue.first is not None and _is_open(queue.first):
            seats += queue.first.seats
            sleepers_needed += queue.first.kind != Kind.WORK
        queue = queue.next_busy
    offer = order.tickets + order.retired if seats else 0
    if pool.offer != offer:
        store_release(pool.offer, offer)

    wakes = min(seats - pool.looking, _quota() - pool.awake, _WAKES_AT_ONCE)
    wakes = max(wakes, extra_workers, sleepers_needed > pool.looking)
    rings = min(wakes, pool.asleep)
    pool.asleep -= rings
    pool.awake += wakes
    pool.looking += wakes
    must_signal, order.must_signal = order.must_signal, False
    pool.signal += must_signal
    must_supervise = order.busy is not None and not pool.is_supervised
    has_supervisor = pool.has_supervisor
    if must_supervise:
        pool.is_supervised = pool.has_supervisor = True
    threads.release(place_address(pool.lock))

    if must_signal:
        threads.wake_all(place_address(pool.signal))
    for number in range(wakes):
        if number < rings:
            libc.sem_post(pool.bell)
        else:
            _start(address(_work))
    if must_supervise and has_supervisor:
        libc.sem_post(pool.supervisor_bell)
    elif must_supervise:
        _start(address(_supervise))


@native
def _start(function: int) -> None:
    if not threads.spawn(function, 0):
        threads.give_up(b"cannot start a thread (LANEWISE_THREADS sets how many are used)")


@native
def _quota() -> int:
    """How many workers should be awake."""
    return pool.cores - (not pool.hosts_asleep)


@native
def _is_open(operation: Operation) -> bool:
    return operation.seats > 0 and not (operation.kind == Kind.CALLBACK and pool.is_calling)


@native
def _take_desk() -> Desk:
    desk = pool.desks
    if desk is not None:
        pool.desks = desk.next
        return desk
    # A guard page, the stack, the desk and the arena: only address space until they are touched.
    size = system.PAGE + _STACK_BYTES + system.PAGE + ARENA_BYTES
    start = libc.mmap(0, size, system.READ | system.WRITE, system.FRESH, -1, 0)
    if start == -1:
        threads.give_up(b"cannot reserve address space for a worker (see `ulimit -v`)")
    libc.mprotect(start, system.PAGE, system.NO_ACCESS)
    libc.madvise(start, size, system.NO_CORE_DUMP)
    desk = Desk.from_address(start + system.PAGE + _STACK_BYTES)
    desk.worker.arena = addressof(desk) + system.PAGE
    return desk


@native
def _run(operation: Operation, desk: Desk) -> None:
    """Takes a seat. The lock is dropped while the operation runs."""
    if not operation.inside:
        tell(News.STARTED, operation, 0)
    operation.seats -= 1
    operation.inside += 1
    pool.running += operation.kind == Kind.WORK
    pool.is_calling += operation.kind == Kind.CALLBACK
    _unlock(0)
    desk.worker.launch = addressof(operation)
    if operation.kind == Kind.WORK:
        call_on_stack(addressof(desk), operation.entry, desk.worker)
    else:
        call(operation.entry, desk.worker)
    _lock()
    pool.running -= operation.kind == Kind.WORK
    pool.is_calling -= operation.kind == Kind.CALLBACK
    operation.seats = 0  # an entry returns only when nothing is left to claim
    operation.inside -= 1
    if not operation.inside:
        retire(operation)


# Workers


@native
def _work(_: int) -> None:
    libc.fesetmode(_DEFAULT_MODES)
    _lock()
    desk = _take_desk()
    deadline = 0
    while True:
        if (operation := _choose_for_worker()) is not None:
            may_block = operation.kind != Kind.WORK
            pool.looking -= 1
            pool.awake -= may_block
            _run(operation, desk)
            pool.awake += may_block
            pool.looking += 1
            if may_block:
                libc.fesetmode(_DEFAULT_MODES)
            deadline = 0
            continue
        deadline = deadline or now() + _WORKER_SPIN
        if pool.awake <= _quota() and pool.running < pool.cores and now() < deadline:
            _unlock(0)
            rounds = 0
            while not atomic_load(pool.offer) and (rounds % 16 or now() < deadline):
                relax(rounds)
                rounds += 1
        else:
            pool.awake -= 1
            pool.looking -= 1
            pool.asleep += 1
            _unlock(0)
            while libc.sem_wait(pool.bell) & 1:
                pass
            deadline = 0
        _lock()


@native
def _choose_for_worker() -> Operation | None:
    best: Operation | None = None
    queue = order.busy
    while queue is not None:
        first = queue.first
        if first is not None and _is_open(first):
            if first.kind != Kind.WORK or (first.is_overdue and not first.inside):
                return first
            if pool.running < pool.cores and (best is None or first.ticket < best.ticket):
                best = first
        queue = queue.next_busy
    return best


@native
def _supervise(_: int) -> None:
    idle_ticks = retired = progress_time = 0
    tick = _SHORT_TICK
    while True:
        libc.usleep(tick)
        _lock()
        idle_ticks = idle_ticks + 1 if order.busy is None and order.retired == retired else 0
        if order.retired != retired or order.busy is None:
            retired, progress_time = order.retired, now()
        taken = max(pool.running + pool.looking, pool.awake) + pool.hosts_spinning
        needs_worker = pool.offer != 0 and taken < pool.cores
        if now() - progress_time > _STALL and _mark_overdue():
            needs_worker, progress_time = True, now()
        tick = _SHORT_TICK if taken < pool.cores and order.busy is not None else _LONG_TICK
        if idle_ticks < _IDLE_TICKS:
            _unlock(needs_worker)
            continue
        pool.is_supervised = False
        _unlock(0)
        while libc.sem_wait(pool.supervisor_bell) & 1:
            pass
        idle_ticks, progress_time, tick = 0, now(), _SHORT_TICK


@native
def _mark_overdue() -> bool:
    """Lets one operation that nobody has entered run although all cores are taken."""
    queue = order.busy
    while queue is not None and pool.running < pool.cores + _MOST_OVERDUE:
        first = queue.first
        if first is not None and first.seats > 0 and not (first.inside or first.is_overdue):
            first.is_overdue = True
            return first.kind == Kind.WORK
        queue = queue.next_busy
    return False


# Host threads


@native
def _help_until(queue: Queue, ticket: int, domain: Domain | None) -> None:
    """Returns, still holding the lock, once the queue has reached the ticket.

    The thread runs only work that it is waiting for, since other work may be waiting for it.
    With a domain, it is waiting for all of that context's work up to the ticket.
    """
    desk: Desk | None = None
    modes = stack(16)
    deadline = 0
    while queue.oldest <= ticket:
        if (operation := _choose_for_host(queue, ticket, domain)) is not None:
            if desk is None:
                desk = _take_desk()
                libc.fegetmode(modes)
                libc.fesetmode(_DEFAULT_MODES)
            _run(operation, desk)
            deadline = 0
            continue
        deadline = deadline or now() + _HOST_SPIN
        if pool.running < pool.cores and now() < deadline:
            _spin(queue, ticket, deadline)
        else:
            _sleep(queue, ticket)
    if desk is not None:
        libc.fesetmode(modes)
        desk.next, pool.desks = pool.desks, desk


@native
def _choose_for_host(queue: Queue, ticket: int, domain: Domain | None) -> Operation | None:
    first = queue.first
    while first is not None and first.kind == Kind.WAIT:
        first = first.other.first
    if first is not None and _suits_host(first):
        return first
    other = order.busy
    while other is not None and domain is not None and pool.running < pool.cores:
        first = other.first
        is_awaited = other.domain is domain and other.oldest <= ticket
        if is_awaited and first is not None and _suits_host(first):
            return first
        other = other.next_busy
    return None


@native
def _suits_host(operation: Operation) -> bool:
    is_wanted = pool.running < pool.cores or not operation.inside
    return operation.kind == Kind.WORK and operation.seats > 0 and is_wanted


@native
def _spin(queue: Queue, ticket: int, deadline: int) -> None:
    refused = order.tickets + order.retired
    pool.hosts_spinning += 1
    _unlock(0)
    rounds = 0
    while atomic_load(queue.oldest) <= ticket and atomic_load(pool.offer) in (0, refused):
        if rounds % 16 == 15 and now() > deadline:
            break
        pause()  # yielding would cost a whole time slice on a busy machine
        rounds += 1
    _lock()
    pool.hosts_spinning -= 1


@native
def _sleep(queue: Queue, ticket: int) -> None:
    queue.awaited = min(queue.awaited or ticket, ticket)
    signal = pool.signal + order.must_signal  # as `_unlock` will leave it
    pool.hosts_asleep += 1
    _unlock(0)
    threads.sleep_while(place_address(pool.signal), signal)
    _lock()
    pool.hosts_asleep -= 1

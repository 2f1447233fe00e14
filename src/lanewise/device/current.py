"""What each host thread has made current, kept where native code can reach it."""

from __future__ import annotations

from ctypes import Array, Structure, addressof, c_int64, sizeof

from lanewise.device.handles import Tag, is_live
from lanewise.device.queues import Domain, Queue
from lanewise.native.dialect import address, embed, libc, native, place_address, record
from lanewise.native.threads import own_memory

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2
MOST_PUSHES = 1024


@record
class Thread(Structure):
    context: int  # a handle, or 0
    own_stream: int  # the handle of its per-thread stream in the context where it last used one
    number: int
    capture_mode: int
    is_in_callback: int
    depth: int
    pushed: Array[c_int64] = embed(c_int64 * MOST_PUSHES)


@record
class Process(Structure):
    key: int
    is_initialised: int
    captures: int  # how many are under way
    is_forked: int  # a child inherits no workers, and so no device


process = Process()


@native
def initialise() -> None:
    libc.pthread_key_create(place_address(process.key), address(_forget))
    libc.__register_atfork(0, 0, address(_after_fork), 0)
    process.is_initialised = True


@native
def _forget(thread: int) -> None:
    libc.free(thread)


@native
def _after_fork() -> None:
    process.is_initialised, process.is_forked = False, True


@native
def this_thread() -> Thread:
    return Thread.from_address(own_memory(process.key, sizeof(Thread)))


@native
def context_handle() -> int:
    """The current context, or 0 if there is none or this thread may not use it."""
    if not process.is_initialised or this_thread().is_in_callback:
        return 0
    return this_thread().context


@native
def healthy_domain() -> Domain | None:
    handle = context_handle()
    if not is_live(handle, Tag.CONTEXT) or Domain.from_address(handle).error:
        return None
    return Domain.from_address(handle)


@native
def plain_queue(stream: int) -> Queue | None:
    """A stream of the current context; None if there is anything unusual about either."""
    domain = healthy_domain()
    if domain is None:
        return None
    if stream in (0, LEGACY_STREAM):
        stream = addressof(domain.legacy)
    elif stream == PER_THREAD_STREAM:
        stream = this_thread().own_stream
    if not is_live(stream, Tag.STREAM):
        return None
    queue = Queue.from_address(stream)
    return queue if queue.domain is domain and not queue.diverted else None

"""Threads, locks, sleeping and the clock, for native functions."""

from __future__ import annotations

from ctypes import Structure, c_int64

from lanewise.native import host
from lanewise.native.dialect import (
    atomic_load,
    exchange,
    i64,
    int32,
    libc,
    native,
    pause,
    stack,
    store_release,
)

MICROSECOND = 1000
MILLISECOND = 1_000_000
_SECOND = 1_000_000_000
_MONOTONIC = 1
FUTEX = 202 if host.ARCHITECTURE == "x86_64" else 98
_FUTEX_WAIT, _FUTEX_WAKE = 128, 129
_SET_MASK = 2
_PAUSES_BEFORE_YIELDING = 200


class Opaque(Structure):
    """Room for a semaphore or a mutex of the C library. All zeros is an unlocked mutex."""

    _fields_ = (("words", c_int64 * 8),)


@native
def now() -> int:
    """In nanoseconds."""
    time = stack(16)
    libc.clock_gettime(_MONOTONIC, time)
    return i64[time] * _SECOND + i64[time + 8]


@native
def relax(round_number: int) -> None:
    """One step of a spin. After the first few, any other thread that wants this core gets it."""
    if round_number < _PAUSES_BEFORE_YIELDING:
        pause()
    else:
        libc.sched_yield()


@native
def acquire(lock: int) -> None:
    """Takes the spin lock that is the word at this address."""
    rounds = 0
    while exchange(i64[lock], 1):
        while atomic_load(i64[lock]):
            relax(rounds)
            rounds += 1


@native
def release(lock: int) -> None:
    store_release(i64[lock], 0)


@native
def sleep_while(word: int, value: int) -> None:
    """Sleeps until woken, unless the 32-bit word at this address has changed. May wake early."""
    libc.syscall(FUTEX, word, _FUTEX_WAIT, value, 0)


@native
def wake_all(word: int) -> None:
    libc.syscall(FUTEX, word, _FUTEX_WAKE, 0x7FFF_FFFF)


@native
def give_up(message: object) -> None:
    libc.dprintf(2, b"lanewise: %s\n", message)
    libc._exit(1)


@native
def must_have(memory: int) -> int:
    """For an allocation whose failure no caller could report."""
    if not memory:
        give_up(b"the host is out of memory")
    return memory


@native
def own_memory(key: int, size: int) -> int:
    """What this thread keeps under a pthread key. It starts as zeros."""
    memory = libc.pthread_getspecific(key)
    if not memory:
        memory = must_have(libc.calloc(1, size))
        libc.pthread_setspecific(key, memory)
    return memory


@native
def spawn(function: int, argument: int) -> bool:
    """Starts a detached thread that leaves all signals to the program's own threads."""
    everything, before, thread = stack(128), stack(128), stack(8)
    libc.sigfillset(everything)
    libc.pthread_sigmask(_SET_MASK, everything, before)
    started = not int32(libc.pthread_create(thread, 0, function, argument))
    if started:
        libc.pthread_setname_np(i64[thread], b"lanewise")
        libc.pthread_detach(i64[thread])
    libc.pthread_sigmask(_SET_MASK, before, 0)
    return started

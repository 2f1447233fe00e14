"""Keeps `exit` from destroying LLVM's static objects under another thread that is compiling.

LLVM registers its destructors as it goes, so no exit handler is sure to run before them. The
destructors of the exiting thread's own variables do.
"""

from __future__ import annotations

import os
from _thread import get_native_id
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure

from lanewise.errors import LanewiseError
from lanewise.native.dialect import address, atomic_load, exchange, int32, libc, native, record

_LONGEST_WAIT = 30_000  # milliseconds: a signal's handler may exit with a lock that LLVM needs


@record
class Gate(Structure):
    """Threads, or 0."""

    inside: int
    exiting: int


gate = Gate()


@native
def _close(process: int) -> None:
    exchange(gate.exiting, libc.pthread_self())
    for _ in range(_LONGEST_WAIT if int32(libc.getpid()) == process else 0):
        if atomic_load(gate.inside) in (0, gate.exiting):
            return
        libc.usleep(1000)


@native
def _close_at_end(process: int) -> None:
    libc.__cxa_thread_atexit_impl(address(_close), process, libc.dlsym(0, b"exit"))


@native
def _enter() -> bool:
    exchange(gate.inside, libc.pthread_self())
    return atomic_load(gate.exiting) in (0, gate.inside)


def watch_this_thread() -> None:
    """Only the main thread's end is sure to be the program's."""
    if get_native_id() == os.getpid():
        _close_at_end(os.getpid())


@contextmanager
def delaying_exit() -> Iterator[None]:
    """For one thread at a time."""
    try:
        if not _enter():
            raise LanewiseError("cannot compile a kernel while the program exits")
        yield
    finally:
        gate.inside = 0

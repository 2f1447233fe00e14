"""A program may end without waiting for its kernels, and a tool must still see all of them."""

from __future__ import annotations

from lanewise.device.queues import order
from lanewise.native.dialect import address, atomic_load, int32, libc, native
from lanewise.native.threads import MILLISECOND, now

_PATIENCE_SECONDS = 10  # a kernel may be meant to run for ever
_GAVE_UP = b"lanewise: work was still running %d s after the program ended, and is left out\n"


@native
def wait_at_exit() -> None:
    libc.__cxa_atexit(address(_wait), libc.getpid(), 0)


@native
def _wait(owner: int) -> None:
    deadline = now() + _PATIENCE_SECONDS * 1000 * MILLISECOND
    while int32(owner) == int32(libc.getpid()) and atomic_load(order.busy) is not None:
        if now() > deadline:
            libc.dprintf(2, _GAVE_UP, _PATIENCE_SECONDS)
            break
        libc.usleep(200)

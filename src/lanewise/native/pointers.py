"""Whether this process may read or write some bytes, found by asking the kernel."""

from __future__ import annotations

from lanewise.native import system, threads
from lanewise.native.dialect import i32, int32, libc, native, stack

_COMPARE_AND_REQUEUE, _WAKE_AND_OPERATE = 132, 133  # private futex operations
_ADD_ZERO = 1 << 28
_BAD_ADDRESS = 14
_ASYNCHRONOUSLY = 1
_CALLERS_FRAMES = 128 << 10


@native
def _page_allows(address: int, writes: int) -> bool:
    """Both operations touch the word and change nothing."""
    operation = _WAKE_AND_OPERATE if writes else _COMPARE_AND_REQUEUE
    result = libc.syscall(threads.FUTEX, address & -4, operation, 0, 0, address & -4, _ADD_ZERO)
    return result >= 0 or i32[libc.__errno_location()] != _BAD_ADDRESS


@native
def is_reachable(start: int, size: int, writes: int) -> bool:
    """All the pages must be mapped, and the first and the last must allow the access."""
    last = start + size - 1
    if not 0 < start <= last:
        return False
    frame = stack(8)
    if frame < start and last < frame + _CALLERS_FRAMES:  # most arguments: no system call
        return True
    first_page = start & -system.PAGE
    if last - first_page < system.PAGE:
        return _page_allows(start, writes)
    if int32(libc.msync(first_page, last + 1 - first_page, _ASYNCHRONOUSLY)):
        return False
    return _page_allows(start, writes) and _page_allows(last, writes)

"""Python needs far more stack than a program's small threads and fibers have, so it borrows one."""

from __future__ import annotations

import ctypes
from _thread import _local
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from lanewise.native import system
from lanewise.native.dialect import address, call_on_stack, native, stack

NEEDED_BYTES, SPARE_BYTES = 1 << 20, 8 << 20
ATTRIBUTE_BYTES = 64  # of a pthread_attr_t

_libc = ctypes.CDLL(None)
_spare_tops: list[int] = []


@native
def _stack_pointer() -> int:
    return stack(8)


@native
def _call_on(top: int, function: int, argument: int) -> int:
    return call_on_stack(top, function, argument)


@cache
def _keeping_the_lock() -> tuple[Callable[[], int], Callable[[int, Any, Any], Any]]:
    word, anything = ctypes.c_uint64, ctypes.py_object
    return (
        ctypes.PYFUNCTYPE(word)(address(_stack_pointer)),
        ctypes.PYFUNCTYPE(anything, word, ctypes.c_void_p, anything)(address(_call_on)),
    )


class _Thread(_local):
    def __init__(self) -> None:
        attributes = ctypes.create_string_buffer(ATTRIBUTE_BYTES)
        start, size = ctypes.c_size_t(), ctypes.c_size_t()
        _libc.pthread_self.restype = ctypes.c_size_t
        if not _libc.pthread_getattr_np(ctypes.c_size_t(_libc.pthread_self()), attributes):
            _libc.pthread_attr_getstack(attributes, ctypes.byref(start), ctypes.byref(size))
            _libc.pthread_attr_destroy(attributes)
        self.roomy = range(start.value + NEEDED_BYTES, start.value + size.value)


_thread = _Thread()


def with_room(function: Callable[..., Any]) -> Callable[..., Any]:
    stack_pointer, call_on = _keeping_the_lock()

    def roomy(*arguments: Any) -> Any:
        if stack_pointer() in _thread.roomy:
            return function(*arguments)
        top = _spare_top()
        try:
            return call_on(top, ctypes.pythonapi.PyObject_CallNoArgs, partial(function, *arguments))
        finally:
            _spare_tops.append(top)

    return roomy


def _spare_top() -> int:
    try:
        return _spare_tops.pop()
    except IndexError:
        start = system.map_pages(SPARE_BYTES)
        system.protect(start, system.PAGE, system.NO_ACCESS)
        return start + SPARE_BYTES

"""What an interpreter needs when a C program has started it, and knows nothing of it."""

from __future__ import annotations

import ctypes
import os
import sys
from _thread import _local
from collections.abc import Callable
from typing import Any

from lanewise.api.stacks import with_room
from lanewise.native import exiting, system
from lanewise.native.dialect import address, call, libc, native, record

_ALREADY_HELD = 0
_program = ctypes.CDLL(None)


@record
class Python(ctypes.Structure):
    """The interpreter's functions, by their own names."""

    PyGILState_Ensure: int
    PyGILState_Release: int
    PyOS_BeforeFork: int
    PyOS_AfterFork_Parent: int
    PyOS_AfterFork_Child: int
    held: int


python = Python()


@native
def _before_fork() -> None:
    """A child must not inherit the interpreter from a thread that was in the middle of using it."""
    python.held = call(python.PyGILState_Ensure)
    call(python.PyOS_BeforeFork)


@native
def _in_parent() -> None:
    held = python.held
    call(python.PyOS_AfterFork_Parent)
    call(python.PyGILState_Release, held)


@native
def _in_child() -> None:
    call(python.PyOS_AfterFork_Child)
    call(python.PyGILState_Release, python.held)


@native
def _watch_forks() -> None:
    libc.__register_atfork(address(_before_fork), address(_in_parent), address(_in_child), 0)


@native
def _thread_ends(_: int) -> None:
    held = call(python.PyGILState_Ensure)
    call(python.PyGILState_Release, _ALREADY_HELD)
    call(python.PyGILState_Release, held)


@native
def _watch_thread() -> None:
    libc.__cxa_thread_atexit_impl(address(_thread_ends), 0, python.PyGILState_Ensure)


class _KeptState(_local):
    """Without this, every call from a thread of the program makes and destroys a thread state."""

    def keep(self) -> None:
        """Reaching this from a new thread has run `__init__` there."""

    def __init__(self) -> None:
        if python.PyGILState_Ensure:
            ctypes.pythonapi.PyGILState_Ensure()
            _watch_thread()
            exiting.watch_this_thread()


this_thread = _KeptState()


def as_callback(prototype: Any, function: Callable[..., Any]) -> Any:
    """A C function that any thread of the program may call."""
    return prototype(with_room(_hidden_from_leak_checks(function)))


def _hidden_from_leak_checks(function: Callable[..., Any]) -> Callable[..., Any]:
    """LeakSanitizer should report the program's leaks, and not those of Python or LLVM."""
    if not hasattr(_program, "__lsan_disable"):
        return function

    def hidden(*arguments: Any) -> Any:
        _program["__lsan_disable"]()
        try:
            return function(*arguments)
        finally:
            _program["__lsan_enable"]()

    return hidden


def _unraisable(report: Any) -> None:
    """If not even an error code can be made, ctypes would return an arbitrary value."""
    if issubclass(report.exc_type, MemoryError):
        os.write(2, b"lanewise: the host is out of memory\n")
        os._exit(1)
    sys.__unraisablehook__(report)


def settle_in() -> None:
    is_guest = "lanewise" in sys._xoptions  # `boot` sets it
    if is_guest and not python.PyGILState_Ensure:
        for name in Python.__annotations__.keys() - {"held"}:
            setattr(python, name, system.function_address(ctypes.pythonapi, name))
        sys.unraisablehook = _unraisable
        _watch_forks()
        exiting.watch_this_thread()

"""Crossing between C and Python, in both directions, by the table's signatures.

On the Python side a function takes its inputs, returns its outputs, and raises `CudaError` in
place of a status. Handles and addresses are integers, a `const char*` is bytes, and a pointer to
one struct is a ctypes view of the caller's memory.
"""

from __future__ import annotations

import ctypes
import errno
import os
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

from lanewise.api import caller, table
from lanewise.api.guest import as_callback, this_thread
from lanewise.api.structures import copy_of, ctype, is_aggregate
from lanewise.device.status import NOT_SUPPORTED, OUT_OF_MEMORY, UNKNOWN
from lanewise.errors import CudaError, LanewiseError, UnsupportedError
from lanewise.native.modules import NativeFunction

STREAM_PER_THREAD = 2
_STREAM_FIELDS = {"const cudaLaunchConfig_t*": "stream", "const CUlaunchConfig*": "hStream"}

Callback = Callable[..., Any]


@cache
def say_once(message: str) -> None:
    os.write(2, os.fsencode(f"lanewise: {message}\n"))


def status_of(error: BaseException, where: str) -> int:
    """The code for an exception, which is explained on stderr where a code says too little."""
    if isinstance(error, CudaError):
        if error.detail:
            say_once(error.detail)
        return error.code
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        say_once(f"{where}: {error.strerror}")
        return OUT_OF_MEMORY
    if isinstance(error, LanewiseError):
        say_once(f"{where}: {error}")
        return NOT_SUPPORTED if isinstance(error, UnsupportedError) else UNKNOWN
    if os.environ.get("LANEWISE_TRACEBACK"):
        import traceback

        traceback.print_exception(error)
    say_once(f"internal error in {where}: {error!r} (LANEWISE_TRACEBACK=1 shows where)")
    return UNKNOWN


def _is_output(parameter: table.Parameter) -> bool:
    if parameter.is_array or not parameter.type.endswith("*"):
        return False
    target = parameter.type[:-1]
    if target.endswith("*"):
        return True
    return not (target.startswith("const ") or target in ("void", "char") or is_aggregate(target))


def _viewer(parameter: table.Parameter) -> Callable[[int], Any] | None:
    """How a pointer becomes a Python value, if it does not stay an address."""
    if parameter.is_array or not parameter.type.endswith("*"):
        return None
    if parameter.type == "const char*":
        return caller.text
    if _is_output(parameter) or is_aggregate(parameter.type[:-1]):
        writes = _is_output(parameter) or not parameter.type.startswith("const ")
        return partial(caller.view, ctype(parameter.type[:-1]), writes=writes)
    return None


def prototype(function: table.Function) -> Any:
    parameters = [ctype(parameter.type) for parameter in function.parameters]
    return ctypes.CFUNCTYPE(ctype(function.result), *parameters)


def _adapt(function: table.Function, implementation: Callback) -> Callback:
    """`implementation`, taking C's arguments and storing its outputs through them."""
    pointers = [
        (index, viewer, parameter.is_optional)
        for index, parameter in enumerate(function.parameters)
        if (viewer := _viewer(parameter))
    ]
    if not pointers:
        return implementation
    outputs = [index for index, each in enumerate(function.parameters) if _is_output(each)]

    def adapted(*raw: Any) -> Any:
        arguments = list(raw)
        for index, viewer, is_optional in pointers:
            arguments[index] = viewer(raw[index]) if raw[index] or not is_optional else None
        cells = [arguments.pop(index - taken) for taken, index in enumerate(outputs)]
        results = implementation(*arguments)
        if not cells:
            return results
        for cell, result in zip(cells, results if len(cells) > 1 else [results], strict=True):
            if cell is not None:
                cell.value = c_string(result) if isinstance(result, bytes) else result
        return None

    return adapted


_strings: dict[bytes, ctypes.Array[ctypes.c_char]] = {}


def c_string(text: bytes) -> int:
    """The address of a copy that lasts as long as the process."""
    return ctypes.addressof(_strings.setdefault(text, ctypes.create_string_buffer(text)))


class Library:
    """An API implemented in Python: each section of the table is a module of `package`.

    A `@native` function is used as it is, with C's signature. A module's `FAST_PATHS` maps a
    function's name to `make(slow)`, which takes the address of the Python version and returns
    that of native code to stand in front of it.
    """

    def __init__(self, package: str, failed: Callable[[int], int] = int) -> None:
        self._package = package
        self._failed = failed
        self._addresses: dict[str, int] = {}
        self._kept: list[object] = []

    def address(self, symbol: str) -> int:
        """A C function pointer for an exported symbol."""
        if symbol not in self._addresses:
            self._addresses.setdefault(symbol, self._bind(symbol))
        return self._addresses[symbol]

    def implementation(self, function: table.Function) -> Callback | None:
        return getattr(self._module(function), function.name, None)

    def _module(self, function: table.Function) -> ModuleType | None:
        name = f"{self._package}.{function.section}"
        try:
            return import_module(name)
        except ModuleNotFoundError as error:
            if not name.startswith(error.name or name + "."):
                raise
            return None

    def _bind(self, symbol: str) -> int:
        try:
            function = table.exported_as(symbol)
            fast_paths = getattr(self._module(function), "FAST_PATHS", {})
            if symbol == function.per_thread_symbol:
                slow, front = self._per_thread(function), fast_paths.get(symbol)
            else:
                slow, front = self._slow_path(function), fast_paths.get(function.name)
            return int(front(slow)) if front else slow
        except Exception as error:
            return self.failing(symbol, error)

    def failing(self, symbol: str, error: Exception) -> int:
        """A function that gives this error's status, whatever its arguments."""
        blank = table.Function(symbol, symbol, "", (), "CUresult", None, None)
        return self._expose(blank, lambda: _fail(error))

    def _slow_path(self, function: table.Function) -> int:
        implementation = self.implementation(function)
        if isinstance(implementation, NativeFunction):
            return implementation.address
        if implementation:
            return self._expose(function, _adapt(function, implementation))
        return self._expose(function, lambda *_: _fail(UnsupportedError("not implemented")))

    def _per_thread(self, function: table.Function) -> int:
        """The variant for which stream 0 is the calling thread's own."""
        types = [parameter.type for parameter in function.parameters]
        if str(function.per_thread_symbol).endswith("_ptds"):
            return self._waiting_per_thread(function)
        plain = prototype(function)(self.address(function.symbol))

        def call(*raw: Any) -> Any:
            arguments = list(raw)
            for index, kind in enumerate(types):
                if kind in ("CUstream", "cudaStream_t"):
                    arguments[index] = raw[index] or STREAM_PER_THREAD
                elif field := _STREAM_FIELDS.get(kind):
                    config = copy_of(caller.view(ctype(kind[:-1]), raw[index]))
                    setattr(config, field, getattr(config, field) or STREAM_PER_THREAD)
                    arguments[index] = ctypes.addressof(config)
            return plain(*arguments)

        return self._expose(function, call)

    def _waiting_per_thread(self, function: table.Function) -> int:
        """A copy or a fill with no stream: its asynchronous twin, then a wait."""
        prefix = "cuda" if table.api_of(function.name) == "runtime" else "cu"
        try:
            rows = [
                table.function(name)
                for name in (function.name + "Async", f"{prefix}StreamSynchronize")
            ]
        except KeyError:
            return self.address(function.symbol)  # the legacy stream waits for this one too
        start, wait = (prototype(row)(self.address(row.symbol)) for row in rows)
        return self._expose(
            function, lambda *raw: start(*raw, STREAM_PER_THREAD) or wait(STREAM_PER_THREAD)
        )

    def _expose(self, function: table.Function, call: Callback) -> int:
        failed, has_status = self._failed, function.result in table.STATUS_TYPES.values()

        def guarded(*arguments: Any) -> Any:
            try:
                this_thread.keep()
                return call(*arguments) or 0
            except BaseException as error:
                status = failed(status_of(error, function.name))
                return status if has_status else 0

        callback = as_callback(prototype(function), guarded)
        self._kept.append(callback)
        return ctypes.cast(callback, ctypes.c_void_p).value or 0


def _fail(error: Exception) -> None:
    raise error.with_traceback(None)


class Client:
    """An API called from Python, as in `Client(find).cuMemAlloc(size)`.

    `recover` sees each failing status, and says whether to try once more.
    """

    def __init__(
        self, address: Callable[[str], int], recover: Callable[[int], bool] = lambda _: False
    ) -> None:
        self.address = address
        self._recover = recover

    def __getattr__(self, name: str) -> Callback:
        function = table.function(name)
        outputs = [
            (index, ctype(parameter.type[:-1]))
            for index, parameter in enumerate(function.parameters)
            if _is_output(parameter)
        ]
        types = [_argument_type(parameter.type) for parameter in function.parameters]
        raw = ctypes.CFUNCTYPE(ctypes.c_int, *types)(self.address(function.symbol))

        def call(*inputs: Any) -> Any:
            arguments, cells = list(inputs), []
            for index, kind in outputs:
                cells.append(kind())
                arguments.insert(index, ctypes.byref(cells[-1]))
            status = raw(*arguments)
            if status and self._recover(status):
                status = raw(*arguments)
            if status:
                raise CudaError(status)
            return cells[0].value if len(cells) == 1 else [cell.value for cell in cells] or None

        setattr(self, name, call)
        return call


class _StructPointer(ctypes.c_void_p):
    """Takes any struct of the right layout, or an address."""

    @classmethod
    def from_param(cls, value: Any) -> Any:
        is_struct = isinstance(value, ctypes.Structure | ctypes.Union)
        return ctypes.byref(value) if is_struct else ctypes.c_void_p.from_param(value)


def _argument_type(name: str) -> Any:
    if not name.endswith("*"):
        return ctype(name)
    return _StructPointer if is_aggregate(name[:-1]) else ctypes.c_void_p

"""Modules and their functions."""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator

from lanewise import files
from lanewise.api import caller, table
from lanewise.api.driver.common import name_of, read_array, write_array, write_text
from lanewise.binary import fatbin
from lanewise.device import contexts, images, status
from lanewise.device.contexts import active
from lanewise.device.functions import Function
from lanewise.device.modules import Module, function_named
from lanewise.device.status import require
from lanewise.errors import CudaError
from lanewise.native.dialect import u32, u64


def image_at(start: int) -> bytes:
    if caller.read(start, 1) == b"\x7f":  # a cubin, since no PTX starts so
        from lanewise.binary import elf

        return caller.read(start, elf.extent(caller.read(start, elf.HEADER_BYTES)))
    return fatbin.bytes_at(start, caller.read) or caller.text(start)


def image_in(path: bytes) -> bytes:
    try:
        return files.read(os.fsdecode(path))
    except OSError:
        raise CudaError(status.FILE_NOT_FOUND) from None


class JitOptions:
    """The options that ask for reports. Those that tune the card's code mean nothing here."""

    def __init__(self, count: int, options: int, values: int) -> None:
        names = [
            name_of("CUjit_option", each) for each in read_array(options, count, ctypes.c_int32)
        ]
        caller.check(values, 8 * count)
        self._places = {name: values + 8 * index for index, name in enumerate(names)}
        self._rooms = {log: self._room(log) for log in ("INFO", "ERROR")}

    def _room(self, log: str) -> int:
        buffer, size = (self._places.get(f"{log}_LOG_BUFFER{end}") for end in ("", "_SIZE_BYTES"))
        return u32[size] if buffer and size and u64[buffer] else 0

    def _write(self, log: str, text: str) -> bool:
        if room := self._rooms[log]:
            write_text(u64[self._places[f"{log}_LOG_BUFFER"]], room, text)
            size = min(len(text.encode()), room - 1)
            write_array(self._places[f"{log}_LOG_BUFFER_SIZE_BYTES"], [size])
        return bool(room)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        start = time.perf_counter()
        self._write("INFO", "")
        self._write("ERROR", "")
        try:
            yield
        except CudaError as error:
            if self._write("ERROR", error.detail):
                raise CudaError(error.code) from None
            raise
        if "WALL_TIME" in self._places:
            milliseconds = (time.perf_counter() - start) * 1000
            write_array(self._places["WALL_TIME"], [milliseconds], ctypes.c_float)


def cuModuleLoadData(image: int) -> int:
    return Module(active(), images.load(image_at(image))).handle


cuModuleLoadFatBinary = cuModuleLoadData


def cuModuleLoadDataEx(image: int, count: int, options: int, values: int) -> int:
    with JitOptions(count, options, values).reporting():
        return cuModuleLoadData(image)


def cuModuleLoad(path: bytes) -> int:
    return Module(active(), images.load(image_in(path))).handle


def _module(handle: int) -> Module:
    module = Module.of(handle)
    contexts.require_usable(module.context)
    return module


def cuModuleUnload(handle: int) -> None:
    module = _module(handle)
    require(not module.library, status.NOT_PERMITTED)
    module.destroy()
    module.context.report()


def cuModuleGetLoadingMode() -> int:
    contexts.require_initialised()
    return table.value("CU_MODULE_LAZY_LOADING")


def cuModuleGetFunction(module: int, name: bytes) -> int:
    return _module(module).function(os.fsdecode(name)).handle


def cuModuleGetGlobal(module: int, name: bytes) -> tuple[int, int]:
    return _module(module).variable(os.fsdecode(name))


def cuModuleGetFunctionCount(module: int) -> int:
    return len(_module(module).image.contents.kernels)


def cuModuleEnumerateFunctions(results: int, room: int, handle: int) -> None:
    module = _module(handle)
    write_array(results, [module.function(n).handle for n in module.image.contents.kernels[:room]])


def cuFuncGetAttribute(attribute: int, function: int) -> int:
    return function_named(function).attributes[name_of("CUfunction_attribute", attribute)]


def cuFuncSetAttribute(function: int, attribute: int, value: int) -> None:
    function_named(function).set_attribute(name_of("CUfunction_attribute", attribute), value)


def cuFuncSetCacheConfig(function: int, preference: int) -> None:
    """A hint that changes no result."""
    function_named(function)
    name_of("CUfunc_cache", preference)


def cuFuncGetModule(function: int) -> int:
    return Function.of(function).module.handle


def cuFuncGetName(function: int) -> bytes:
    return os.fsencode(function_named(function).name)


def parameter_info(signature: images.Signature, index: int) -> tuple[int, int]:
    require(index < len(signature.parameters))
    return signature.parameters[index]


def cuFuncGetParamInfo(function: int, index: int) -> tuple[int, int]:
    return parameter_info(function_named(function).signature, index)


def cuFuncLoad(function: int) -> None:
    """A function is loaded as soon as it has a handle. Its code depends on a launch's shape."""
    function_named(function)


def cuFuncIsLoaded(function: int) -> int:
    cuFuncLoad(function)
    return table.value("CU_FUNCTION_LOADING_STATE_LOADED")

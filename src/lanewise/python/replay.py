"""Repeats a call in another process, on copies of all that it uses.

A tool must watch a process from its first allocation, and this one may be using a GPU.
"""

from __future__ import annotations

import marshal
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from lanewise.errors import LanewiseError
from lanewise.python import arrays, children, session
from lanewise.python.arrays import Allocation, DeviceArray
from lanewise.python.kernels import Kernel, Launch
from lanewise.python.modules import Module
from lanewise.python.streams import Event, Stream


class Outcome(NamedTuple):
    result: Any = None
    error: BaseException | None = None
    status: int = 0  # of a program


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps what ordinary pickles drop: which arrays are views of one, and variables' values."""

    def reducer_override(self, item: Any) -> Any:
        if type(item) is np.ndarray and type(whole := item.base) is np.ndarray:
            if whole.flags.c_contiguous and item.size and not whole.dtype.hasobject:
                offset = item.ctypes.data - whole.ctypes.data
                layout = item.shape, item.dtype, item.strides, item.flags.writeable
                return _host_view, (whole, offset, *layout)
        elif isinstance(item, DeviceArray) and isinstance(memory := item._base, Allocation):
            return _device_view, (memory, item.address - memory.address, item.shape, item.dtype)
        elif isinstance(item, Allocation):
            data = DeviceArray(item.address, (item.size,), np.dtype("u1"), item).numpy()
            return _allocation, (data,)
        elif isinstance(item, Module):
            values = {name: item[name].numpy() for name in item._loaded().variables}
            return *item.__reduce__(), values, None, None, _set_variables
        elif isinstance(item, Kernel):
            return Kernel, (item.module, item.name, item.symbols)
        elif isinstance(item, Launch):
            return Launch, (item.kernel, item.configuration)
        elif isinstance(item, CodeType):  # with its file's name, for findings to give
            return marshal.loads, (marshal.dumps(item),)
        elif isinstance(item, Stream | Event):
            return type(item), ()
        return super().reducer_override(item)


def _host_view(
    whole: NDArray[Any],
    offset: int,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    strides: tuple[int, ...],
    is_writable: bool,
) -> NDArray[Any]:
    view: NDArray[Any] = np.ndarray(shape, dtype, whole.reshape(-1).view("u1"), offset, strides)
    view.flags.writeable &= is_writable
    return view


def _device_view(
    memory: Allocation, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> DeviceArray:
    return DeviceArray(memory.address + offset, shape, dtype, memory)


def _allocation(data: NDArray[Any]) -> arrays.Holder:
    return arrays.to_device(data)._base


def _set_variables(module: Module, values: dict[str, NDArray[Any]]) -> None:
    for name, value in values.items():
        module[name].set(value)


def _save(path: str, *items: object) -> None:
    with open(path, "wb") as file:
        for item in items:
            _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(item)


def call(
    function: Callable[..., Any], values: tuple[Any, ...], folder: str, settings: Mapping[str, str]
) -> Outcome:
    path = os.path.join(folder, "call")
    # Its module may not be one that can be imported by name, as a test's often is not.
    name = function.__module__ if isinstance(function, FunctionType) else ""
    is_copied = name in sys.modules and name.partition(".")[0] != "lanewise"
    is_copied &= name not in cloudpickle.list_registry_pickle_by_value()
    if is_copied:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        _save(path, sys.path, (function, values))
    except (pickle.PicklingError, TypeError) as error:
        raise LanewiseError(f"the call cannot be copied to another process: {error}") from None
    finally:
        if is_copied:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    if status := children.run([*children.PYTHON, __name__, path], settings):
        return Outcome(error=LanewiseError(f"the watched process {children.ending(status)}"))
    with open(path, "rb") as file:
        return Outcome(*pickle.load(file))


def _serve(path: str) -> None:
    with open(path, "rb") as file:
        sys.path[:] = pickle.load(file)
        function, values = pickle.load(file)
    result = error = None
    try:
        result = function(*values)
        session.synchronize()
    except Exception as raised:
        error = raised
        frames = traceback.format_tb(raised.__traceback__)[1:]
        error.add_note("".join(["In the watched process:\n", *frames]).rstrip())
    _save(path, (result, error))


if __name__ == "__main__":
    from lanewise.python import replay  # so that pickles name this module, and not __main__

    replay._serve(sys.argv[1])

"""Deprecated functions that clients still link. Texture and surface references are missing."""

from __future__ import annotations

import ctypes
from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

from lanewise.api import caller
from lanewise.api.driver import context
from lanewise.api.driver.common import name_of
from lanewise.device import status
from lanewise.device.contexts import Stream, active, check_device
from lanewise.device.functions import Function, Launch
from lanewise.device.hardware import limit
from lanewise.device.launching import Request
from lanewise.device.modules import function_named
from lanewise.device.status import require

_MOST_ARGUMENT_BYTES = 4096
_PROPERTIES = {
    "maxThreadsPerBlock": "MAX_THREADS_PER_BLOCK",
    "sharedMemPerBlock": "MAX_SHARED_MEMORY_PER_BLOCK",
    "totalConstantMemory": "TOTAL_CONSTANT_MEMORY",
    "SIMDWidth": "WARP_SIZE",
    "memPitch": "MAX_PITCH",
    "regsPerBlock": "MAX_REGISTERS_PER_BLOCK",
    "clockRate": "CLOCK_RATE",
    "textureAlign": "TEXTURE_ALIGNMENT",
}
_attachments: Counter[int] = Counter()  # by the context's serial number


def cuDeviceGetProperties(properties: Any, device: int) -> None:
    check_device(device)
    for field, attribute in _PROPERTIES.items():
        setattr(properties, field, limit(attribute))
    properties.maxThreadsDim[:] = [limit(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"]
    properties.maxGridSize[:] = [limit(f"MAX_GRID_DIM_{axis}") for axis in "XYZ"]


def cuCtxAttach(flags: int) -> int:
    require(not flags)
    _attachments[active().serial] += 1
    return active().handle


def cuCtxDetach(handle: int) -> None:
    current = active(even_if_spoiled=True)
    require(current.handle == handle, status.INVALID_CONTEXT)
    if _attachments[current.serial]:
        _attachments[current.serial] -= 1
    else:
        context.cuCtxDestroy(handle)


def cuFuncSetSharedMemConfig(function: int, config: int) -> None:
    """Banks have had one size since Maxwell."""
    function_named(function)
    name_of("CUsharedconfig", config)


class _Setup:
    """What a function's next `cuLaunchGrid` takes."""

    def __init__(self) -> None:
        self.block, self.shared, self.size = (0, 0, 0), 0, 0
        self.arguments = bytearray(_MOST_ARGUMENT_BYTES)


_setups: WeakKeyDictionary[Function, _Setup] = WeakKeyDictionary()


def _setup(handle: int) -> _Setup:
    function = function_named(handle)
    return _setups.get(function) or _setups.setdefault(function, _Setup())


def cuFuncSetBlockShape(function: int, x: int, y: int, z: int) -> None:
    function_named(function).check_block((x, y, z))
    _setup(function).block = x, y, z


def cuFuncSetSharedSize(function: int, size: int) -> None:
    _setup(function).shared = size


def cuParamSetSize(function: int, size: int) -> None:
    require(size <= _MOST_ARGUMENT_BYTES)
    _setup(function).size = size


def _set_argument(function: int, offset: int, data: bytes) -> None:
    require(0 <= offset <= _MOST_ARGUMENT_BYTES - len(data))
    _setup(function).arguments[offset : offset + len(data)] = data


def cuParamSeti(function: int, offset: int, value: int) -> None:
    _set_argument(function, offset, bytes(ctypes.c_uint32(value)))


def cuParamSetf(function: int, offset: int, value: float) -> None:
    _set_argument(function, offset, bytes(ctypes.c_float(value)))


def cuParamSetv(function: int, offset: int, start: int, size: int) -> None:
    require(start and size <= _MOST_ARGUMENT_BYTES)
    _set_argument(function, offset, caller.read(start, size))


def cuLaunchGridAsync(function: int, width: int, height: int, stream: int) -> None:
    setup = _setup(function)
    request = Request((width, height, 1), setup.block, (0, 0, 0), setup.shared)
    task = Launch(function_named(function), request, bytes(setup.arguments[: setup.size]))
    Stream.named(stream).enqueue(task)


def cuLaunchGrid(function: int, width: int, height: int) -> None:
    cuLaunchGridAsync(function, width, height, 0)


def cuLaunch(function: int) -> None:
    cuLaunchGrid(function, 1, 1)

"""Choosing, describing and resetting devices."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

from lanewise.api import caller, table
from lanewise.api.runtime import context, fast, properties
from lanewise.api.runtime.context import cu, error, no_context
from lanewise.api.runtime.shortcuts import shortcut
from lanewise.api.structures import assign
from lanewise.errors import CudaError
from lanewise.native.dialect import i32

cudaGetDevice = context.current_device


def cudaSetDevice(device: int) -> None:
    context.use_device(device)
    with contextlib.suppress(CudaError, IndexError):  # then the next call is slow too
        fast.state.primary_ids[device] = context.bare.cuCtxGetId(0)


def cudaRuntimeGetVersion() -> int:
    return table.value("CUDART_VERSION")


def cudaGetDeviceCount(count: int) -> None:
    """Programs read the count without checking the status, so it is 0 after a failure."""
    caller.check(count, 4, writes=True)
    i32[count] = 0
    i32[count] = no_context.cuDeviceGetCount()


def cudaGetDeviceProperties(result: Any, device: int) -> None:
    assign(result, properties.properties(device))


def cudaChooseDevice(wanted: Any) -> int:
    def fit(device: int) -> int:
        found = properties.properties(device)
        return sum(
            (
                found.name == wanted.name,
                (found.major, found.minor) >= (wanted.major, wanted.minor),
                found.totalGlobalMem >= wanted.totalGlobalMem,
            )
        )

    return max(range(no_context.cuDeviceGetCount()), key=fit)


def cudaSetValidDevices(devices: int, count: int) -> None:
    valid = [no_context.cuDeviceGet(each) for each in caller.array(ctypes.c_int, count, devices)]
    context.default_device[0] = valid[0] if valid else 0


def _set_flags(device: int, flags: int) -> None:
    if flags & ~table.value("cudaDeviceMask"):
        raise error("InvalidValue")
    # Host memory can always be mapped, and the driver refuses to be told so.
    no_context.cuDevicePrimaryCtxSetFlags(device, flags & ~table.value("cudaDeviceMapHost"))


def cudaSetDeviceFlags(flags: int) -> None:
    _set_flags(context.current_device(), flags)


def cudaGetDeviceFlags() -> int:
    flags, _ = no_context.cuDevicePrimaryCtxGetState(context.current_device())
    return int(flags | table.value("cudaDeviceMapHost"))


def cudaInitDevice(device: int, device_flags: int, flags: int) -> None:
    if flags & table.value("cudaInitDeviceFlagsAreValid"):
        _set_flags(device, device_flags)
    context.primary_context(device)


def cudaDeviceReset() -> None:
    no_context.cuDevicePrimaryCtxReset(context.current_device())


def cudaDeviceEnablePeerAccess(peer: int, flags: int) -> None:
    cu.cuCtxEnablePeerAccess(context.primary_context(peer), flags)


def cudaDeviceDisablePeerAccess(peer: int) -> None:
    cu.cuCtxDisablePeerAccess(context.primary_context(peer))


def cudaGetDriverEntryPointByVersion(name: bytes, version: int, flags: int) -> tuple[int, int]:
    function, outcome = no_context.cuGetProcAddress(name, version, flags)
    return function, outcome


def cudaGetDriverEntryPoint(name: bytes, flags: int) -> tuple[int, int]:
    return cudaGetDriverEntryPointByVersion(name, cudaRuntimeGetVersion(), flags)


FAST_PATHS = {
    "cudaGetDevice": shortcut(fast.get_device, "cuCtxGetDevice"),
    "cudaSetDevice": shortcut(fast.set_device, "cuCtxGetId"),
}

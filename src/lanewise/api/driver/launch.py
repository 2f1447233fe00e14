"""Kernel launches. Most go no further than the native fronts; a shape's first one comes here."""

from __future__ import annotations

from typing import Any

from lanewise.api import caller
from lanewise.api.driver import fast
from lanewise.api.driver.common import name_of, read_array
from lanewise.api.structures import copy_of, ctype
from lanewise.device import status
from lanewise.device.contexts import Stream
from lanewise.device.events import Event
from lanewise.device.functions import Function, Launch
from lanewise.device.launching import MOST_PARAMETER_BYTES, Request
from lanewise.device.modules import function_named
from lanewise.device.status import require
from lanewise.errors import CudaError

_BUFFER_POINTER, _BUFFER_SIZE = 1, 2
_EVENTS = {
    "PROGRAMMATIC_EVENT": "programmaticEvent",
    "LAUNCH_COMPLETION_EVENT": "launchCompletionEvent",
}

Attributes = dict[str, Any]  # copies of CUlaunchAttributeValues, by their names


def sizes_of(config: Any) -> tuple[int, ...]:
    """From a CUlaunchConfig or a kernel node's parameters."""
    grid = config.gridDimX, config.gridDimY, config.gridDimZ
    return *grid, config.blockDimX, config.blockDimY, config.blockDimZ, config.sharedMemBytes


def attributes_of(config: Any) -> Attributes:
    return {
        name_of("CUlaunchAttributeID", each.id): copy_of(each.value)
        for each in read_array(config.attrs, config.numAttrs, ctype("CUlaunchAttribute"))
    }


def cluster_in(attributes: Attributes) -> tuple[int, int, int]:
    if "CLUSTER_DIMENSION" not in attributes:
        return 0, 0, 0
    size = attributes["CLUSTER_DIMENSION"].clusterDim
    require(size.x and size.y and size.z, status.INVALID_CLUSTER_SIZE)
    return size.x, size.y, size.z


def _packed_arguments(function: Function, extra: int) -> bytes:
    options = {}
    while key := caller.word(extra).value:
        require(key in (_BUFFER_POINTER, _BUFFER_SIZE))
        options[key] = caller.word(extra + 8).value
        extra += 16
    needed = function.signature.parameter_bytes
    if not needed:
        return b""
    require(options.get(_BUFFER_POINTER) and options.get(_BUFFER_SIZE))
    size = caller.word(options[_BUFFER_SIZE]).value
    require(0 < size <= MOST_PARAMETER_BYTES)
    return caller.read(options[_BUFFER_POINTER], min(size, needed))


def launch_task(
    function: Function, sizes: tuple[int, ...], arguments: int, extra: int, attributes: Attributes
) -> Launch:
    require(not (arguments and extra))
    request = Request(sizes[:3], sizes[3:6], cluster_in(attributes), sizes[6], arguments)
    is_cooperative = "COOPERATIVE" in attributes and bool(attributes["COOPERATIVE"].cooperative)
    packed = _packed_arguments(function, extra) if extra else None
    return Launch(function, request, packed, is_cooperative=is_cooperative, attributes=attributes)


def _launch(
    handle: int,
    sizes: tuple[int, ...],
    stream_handle: int,
    arguments: int,
    extra: int,
    attributes: Attributes,
) -> None:
    stream = Stream.named(stream_handle)
    function = function_named(handle, stream.context)
    require(function.module.context is stream.context, status.INVALID_HANDLE)
    # Such an event may fire while the kernel runs, and at the latest when it ends.
    events = [
        getattr(attributes[n], field).event for n, field in _EVENTS.items() if n in attributes
    ]
    marks = [Event.of(event) for event in events]
    try:
        task = launch_task(function, sizes, arguments, extra, attributes)
    except CudaError:
        if stream.capture:
            stream.capture.is_valid = False
        raise
    stream.enqueue(task)
    for event in marks:
        event.record(stream)


def cuLaunchKernel(function: int, *rest: int) -> None:
    _launch(function, rest[:7], rest[7], rest[8], rest[9], {})


def cuLaunchCooperativeKernel(function: int, *rest: int) -> None:
    attributes = {"COOPERATIVE": ctype("CUlaunchAttributeValue")(cooperative=1)}
    _launch(function, rest[:7], rest[7], rest[8], 0, attributes)


def cuLaunchKernelEx(config: Any, function: int, arguments: int, extra: int) -> None:
    _launch(function, sizes_of(config), config.hStream, arguments, extra, attributes_of(config))


FAST_PATHS = fast.fronts(cuLaunchKernel="launch", cuLaunchKernelEx="launch_configured")

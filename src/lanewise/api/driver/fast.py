"""Native fronts for the calls that programs make in their inner loops.

Each handles the plain, successful case. Anything else, errors included, goes to the Python version
with nothing done, so that every rule is stated there once.
"""

from __future__ import annotations

from collections.abc import Callable
from ctypes import Structure, sizeof
from functools import partial

from lanewise.device import current, printing, scheduler, transfers
from lanewise.device.launching import Request, Shape, launch_again
from lanewise.device.queues import Domain, Operation
from lanewise.device.transfers import Box
from lanewise.native.dialect import (
    address,
    call,
    i32,
    i64,
    libc,
    native,
    record,
    stack,
    u32,
    uint32,
)
from lanewise.native.pointers import is_reachable

_TO_DEVICE, _FROM_DEVICE, _FILL, _ASYNC = 1, 2, 4, 8
_ATTRIBUTE_BYTES, _VALUE_OFFSET = 72, 8
_IGNORE, _COOPERATIVE, _CLUSTER_DIMENSION, _PROGRAMMATIC_SERIALIZATION = 0, 2, 4, 6
# Where a CUlaunchConfig has these; it starts with the grid, the block and the shared bytes.
_STREAM_OFFSET, _ATTRIBUTES_OFFSET, _COUNT_OFFSET = 32, 40, 48


@record
class SlowPaths(Structure):
    get_id: int
    get_current: int
    get_device: int
    synchronize_context: int
    synchronize_stream: int
    launch: int
    launch_configured: int
    copy: int
    copy_async: int
    copy_in: int
    copy_in_async: int
    copy_out: int
    copy_out_async: int
    copy_within: int
    copy_within_async: int
    fill: int
    fill_async: int


slow = SlowPaths()


def fronts(**names: str) -> dict[str, Callable[[int], int]]:
    """A module's FAST_PATHS, from the name of each API function's front."""

    def install(name: str, slow_path: int) -> int:
        setattr(slow, name, slow_path)
        return address(globals()[name])

    return {function: partial(install, name) for function, name in names.items()}


@native
def get_id(context: int, result: int) -> int:
    domain = current.healthy_domain()
    if context or domain is None or not is_reachable(result, 8, True):
        return call(slow.get_id, context, result)
    i64[result] = domain.serial
    return 0


@native
def get_current(result: int) -> int:
    if not (is_reachable(result, 8, True) and (context := current.context_handle())):
        return call(slow.get_current, result)
    i64[result] = context
    return 0


@native
def get_device(result: int) -> int:
    domain = current.healthy_domain()
    if domain is None or not is_reachable(result, 4, True):
        return call(slow.get_device, result)
    i32[result] = domain.device
    return 0


@native
def _ends_well(domain: Domain) -> bool:
    printing.flush()
    return not domain.fault


@native
def synchronize_context() -> int:
    domain = current.healthy_domain()
    if domain is not None and not current.process.captures:
        scheduler.drain(domain, False)
        if _ends_well(domain):
            return 0
    return call(slow.synchronize_context)


@native
def synchronize_stream(stream: int) -> int:
    queue = current.plain_queue(stream)
    if queue is not None and not current.process.captures:
        scheduler.finish(queue)
        if _ends_well(queue.domain):
            return 0
    return call(slow.synchronize_stream, stream)


@native
def _set(shape: Shape, x: int, y: int, z: int) -> None:
    shape.x, shape.y, shape.z = uint32(x), uint32(y), uint32(z)


@native
def _read(shape: Shape, start: int) -> None:
    _set(shape, u32[start], u32[start + 4], u32[start + 8])


@native
def launch(
    function: int,
    x: int,
    y: int,
    z: int,
    width: int,
    height: int,
    depth: int,
    shared: int,
    stream: int,
    arguments: int,
    extra: int,
) -> int:
    request = Request.from_address(stack(sizeof(Request)))
    _set(request.grid, x, y, z)
    _set(request.block, width, height, depth)
    _set(request.cluster, 0, 0, 0)
    request.dynamic_shared, request.arguments = uint32(shared), arguments
    if not extra and launch_again(function, request, stream):
        return 0
    return call(
        slow.launch, function, x, y, z, width, height, depth, shared, stream, arguments, extra
    )


@native
def launch_configured(config: int, function: int, arguments: int, extra: int) -> int:
    request = Request.from_address(stack(sizeof(Request)))
    _set(request.cluster, 0, 0, 0)
    is_plain = not extra and is_reachable(config, _COUNT_OFFSET + 4, False)
    if is_plain and _read_attributes(config, request):
        _read(request.grid, config)
        _read(request.block, config + 12)
        request.dynamic_shared, request.arguments = u32[config + 24], arguments
        if launch_again(function, request, i64[config + _STREAM_OFFSET]):
            return 0
    return call(slow.launch_configured, config, function, arguments, extra)


@native
def _read_attributes(config: int, request: Request) -> bool:
    """False unless all are simple."""
    first = i64[config + _ATTRIBUTES_OFFSET]
    for index in range(u32[config + _COUNT_OFFSET]):
        attribute = first + index * _ATTRIBUTE_BYTES
        if not is_reachable(attribute, _ATTRIBUTE_BYTES, False):
            return False
        kind, value = i32[attribute], attribute + _VALUE_OFFSET
        if kind == _CLUSTER_DIMENSION:
            _read(request.cluster, value)
        elif kind not in (_IGNORE, _PROGRAMMATIC_SERIALIZATION) and (
            kind != _COOPERATIVE or i32[value]
        ):
            return False
    return True


@native
def _transfer(to: int, source: int, size: int, stream: int, how: int) -> bool:
    """For a fill, the source is the byte."""
    queue = current.plain_queue(stream)
    operation = Operation.from_address(stack(sizeof(Operation)))
    box = Box.from_address(stack(sizeof(Box)))
    libc.memset(operation, 0, sizeof(Operation))
    libc.memset(box, 0, sizeof(Box))
    box.to.start, box.to.on_device = to, how & _TO_DEVICE
    box.width, box.rows, box.layers = size, 1, 1
    if how & _FILL:
        box.pattern, box.pattern_bytes = source, 1
    else:
        box.source.start, box.source.on_device = source, how & _FROM_DEVICE
    if queue is None or not transfers.prepare(operation, box):
        return False
    return not transfers.start(queue, operation, how & _ASYNC) or _ends_well(queue.domain)


@native
def copy(to: int, source: int, size: int) -> int:
    is_done = _transfer(to, source, size, 0, 0)
    return 0 if is_done else call(slow.copy, to, source, size)


@native
def copy_async(to: int, source: int, size: int, stream: int) -> int:
    is_done = _transfer(to, source, size, stream, _ASYNC)
    return 0 if is_done else call(slow.copy_async, to, source, size, stream)


@native
def copy_in(to: int, source: int, size: int) -> int:
    is_done = _transfer(to, source, size, 0, _TO_DEVICE)
    return 0 if is_done else call(slow.copy_in, to, source, size)


@native
def copy_in_async(to: int, source: int, size: int, stream: int) -> int:
    is_done = _transfer(to, source, size, stream, _TO_DEVICE | _ASYNC)
    return 0 if is_done else call(slow.copy_in_async, to, source, size, stream)


@native
def copy_out(to: int, source: int, size: int) -> int:
    is_done = _transfer(to, source, size, 0, _FROM_DEVICE)
    return 0 if is_done else call(slow.copy_out, to, source, size)


@native
def copy_out_async(to: int, source: int, size: int, stream: int) -> int:
    is_done = _transfer(to, source, size, stream, _FROM_DEVICE | _ASYNC)
    return 0 if is_done else call(slow.copy_out_async, to, source, size, stream)


@native
def copy_within(to: int, source: int, size: int) -> int:
    is_done = _transfer(to, source, size, 0, _TO_DEVICE | _FROM_DEVICE)
    return 0 if is_done else call(slow.copy_within, to, source, size)


@native
def copy_within_async(to: int, source: int, size: int, stream: int) -> int:
    is_done = _transfer(to, source, size, stream, _TO_DEVICE | _FROM_DEVICE | _ASYNC)
    return 0 if is_done else call(slow.copy_within_async, to, source, size, stream)


@native
def fill(to: int, byte: int, size: int) -> int:
    is_done = _transfer(to, byte, size, 0, _TO_DEVICE | _FILL)
    return 0 if is_done else call(slow.fill, to, byte, size)


@native
def fill_async(to: int, byte: int, size: int, stream: int) -> int:
    is_done = _transfer(to, byte, size, stream, _TO_DEVICE | _FILL | _ASYNC)
    return 0 if is_done else call(slow.fill_async, to, byte, size, stream)

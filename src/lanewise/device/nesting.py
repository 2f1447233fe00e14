"""Kernels that launch kernels: the services behind include/lanewise/device/launching.h.

What a grid launches is kept as its children. When its last block ends they take its place in its
stream, in the order of their launch, tail launches last (`queues.retire`). That one order satisfies
every stream and event that a kernel can name, so those need nothing here.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
from ctypes import Structure, addressof, sizeof
from enum import IntEnum
from typing import TYPE_CHECKING

from lanewise.cpu.abi import Fault, Worker
from lanewise.device import (
    contexts,
    hardware,
    heap,
    launching,
    ranges,
    serving,
    transfers,
)
from lanewise.device.functions import Function
from lanewise.device.heap import Heap
from lanewise.device.launching import MOST_PARAMETER_BYTES, Callee, Code, Request
from lanewise.device.memory import lasting_words
from lanewise.device.queues import LIMIT_COUNT, Kind, Operation, add_child
from lanewise.device.ranges import Sort
from lanewise.device.status import INVALID_DEVICE, INVALID_VALUE, UNSUPPORTED_LIMIT
from lanewise.device.transfers import Box
from lanewise.errors import CudaError
from lanewise.native import system, threads
from lanewise.native.dialect import (
    address,
    call,
    embed,
    i64,
    libc,
    native,
    place_address,
    record,
    stack,
    uint32,
)

if TYPE_CHECKING:
    from lanewise.device.modules import Module

# A buffer is held only while its thread fills it, so these serve many full blocks at once.
_POOL_BYTES, _BUFFER_ALIGN = 32 << 20, 64
_TAIL_LAUNCH = 3
_INVALID_CONFIGURATION, _INVALID_DEVICE_FUNCTION = 9, 98
_MOST_BLOCK_Z = 64
_THREAD_BITS = _ERROR_BITS = 10


class Question(IntEnum):
    DEVICE = 0
    DEVICE_COUNT = 1
    ATTRIBUTE = 2
    LIMIT = 3


@record
class Runtime(Structure):
    """What a module's kernels need in order to launch each other."""

    lock: int  # for the last errors
    buffers: Heap
    kernels: int  # the address of (kernel's address, Callee) pairs, then 0
    compile: int  # Code* (*)(Callee*, Request*), or null after saying why not
    device_count: int
    attributes: int  # the address of the first device's, then the next one's
    attribute_count: int


@record
class Deferred(Structure):
    """A launch whose code is not ready. Its arguments follow."""

    callee: Callee
    request: Request = embed(Request)


_MOST_DEFERRED_BYTES = sizeof(Deferred) + MOST_PARAMETER_BYTES


@native
def _runtime(operation: Operation) -> Runtime:
    return Runtime.from_address(Code.from_address(operation.origin).runtime)


@native
def launch_buffer(worker: Worker, size: int) -> int:
    runtime = _runtime(Operation.from_address(worker.launch))
    return heap.allocate(runtime.buffers, (max(size, 1) + _BUFFER_ALIGN - 1) & -_BUFFER_ALIGN)


@native
def launch(worker: Worker, kernel: int, buffer: int, sizes: int, stream: int) -> int:
    parent = Operation.from_address(worker.launch)
    runtime, request = _runtime(parent), Request.from_address(stack(sizeof(Request)))
    serving.read_bytes(worker, sizes, addressof(request), sizeof(Request))
    pair = runtime.kernels
    while i64[pair] not in (0, kernel):
        pair += 16
    error = _INVALID_DEVICE_FUNCTION
    if i64[pair]:
        error = _adopt(parent, Callee.from_address(i64[pair + 8]), request, buffer, stream)
    if buffer and not heap.deallocate(runtime.buffers, buffer):
        serving.stop(worker, Fault.ILLEGAL_ADDRESS)
    return error


@native
def _adopt(parent: Operation, callee: Callee, request: Request, buffer: int, stream: int) -> int:
    block, size = request.block, callee.parameter_bytes
    fits = 0 < block.z <= _MOST_BLOCK_Z and max(block.x, block.y) <= callee.most_threads
    fits = fits and 0 < block.x * block.y * block.z <= callee.most_threads
    if not (fits and launching.is_within_limits(callee, request)):
        return _INVALID_CONFIGURATION
    if size and ranges.classify(buffer, size) != Sort.DEVICE:
        return INVALID_VALUE
    code, arguments = launching.find_code(callee, request), ranges.host_address(buffer)
    if code is not None and launching.has_whole_clusters(request.grid, code.cluster):
        _add_launch(parent, callee, code, request, arguments, stream)
        return 0
    operation = Operation.from_address(stack(sizeof(Operation)))
    deferred = Deferred.from_address(stack(_MOST_DEFERRED_BYTES))
    deferred.callee = callee
    libc.memcpy(deferred.request, request, sizeof(Request))
    libc.memcpy(addressof(deferred) + sizeof(Deferred), arguments, size)
    libc.memset(operation, 0, sizeof(Operation))
    operation.kind, operation.entry, operation.seats = Kind.POLL, address(_resume), 1
    operation.launch.parameters = addressof(deferred)
    operation.payload_bytes, operation.origin = sizeof(Deferred) + size, parent.origin
    add_child(parent, operation, stream == _TAIL_LAUNCH)
    return 0


@native
def _add_launch(
    parent: Operation, callee: Callee, code: Code, request: Request, arguments: int, stream: int
) -> None:
    operation = Operation.from_address(stack(sizeof(Operation)))
    libc.memset(operation, 0, sizeof(Operation))
    launching.describe(operation, callee, code, request)
    operation.launch.parameters = arguments
    add_child(parent, operation, stream == _TAIL_LAUNCH)


@native
def _resume(worker: Worker) -> None:
    """Compiling needs Python, which must not run on a kernel's stack."""
    operation = Operation.from_address(worker.launch)
    deferred = Deferred.from_address(operation.launch.parameters)
    callee, request = deferred.callee, deferred.request
    code = launching.find_code(callee, request)
    if code is None or not launching.has_whole_clusters(request.grid, code.cluster):
        code = Code.from_address(call(_runtime(operation).compile, callee, request))
    if code is None:
        serving.stop(worker, Fault.TRAP)
    else:
        _add_launch(operation, callee, code, request, addressof(deferred) + sizeof(Deferred), 0)


@native
def transfer(worker: Worker, description: int, stream: int) -> int:
    box = Box.from_address(stack(sizeof(Box)))
    operation = Operation.from_address(stack(sizeof(Operation)))
    libc.memset(operation, 0, sizeof(Operation))
    serving.read_bytes(worker, description, addressof(box), sizeof(Box))
    if not (box.width and box.rows and box.layers):
        return 0
    is_valid = min(box.width, box.rows, box.layers) > 0 and transfers.prepare(operation, box)
    if is_valid:
        add_child(Operation.from_address(worker.launch), operation, stream == _TAIL_LAUNCH)
    return 0 if is_valid else INVALID_VALUE


@native
def _compare_threads(a: int, b: int) -> int:
    return (a >> _ERROR_BITS > b >> _ERROR_BITS) - (a >> _ERROR_BITS < b >> _ERROR_BITS)


@native
def swap_error(worker: Worker, error: int) -> int:
    """Sets the calling thread's last error, and gives the one before."""
    operation = Operation.from_address(worker.launch)
    if not (error or operation.last_errors):
        return 0
    grid, block = operation.launch, Code.from_address(operation.origin).block
    number = (worker.block_z * grid.grid_y + worker.block_y) * grid.grid_x + worker.block_x
    thread = (worker.thread_z * block.y + worker.thread_y) * block.x + worker.thread_x
    key = (number << _THREAD_BITS | thread) << _ERROR_BITS
    lock = place_address(_runtime(operation).lock)
    threads.acquire(lock)
    node = libc.tsearch(key, place_address(operation.last_errors), address(_compare_threads))
    threads.must_have(node)
    before, i64[node] = i64[node] - key, key | uint32(error) % (1 << _ERROR_BITS)
    threads.release(lock)
    return int(before)


@native
def ask(worker: Worker, question: int, subject: int, device: int) -> int:
    """The answer, or an error made negative."""
    operation = Operation.from_address(worker.launch)
    runtime, domain = _runtime(operation), operation.queue.domain
    if question == Question.DEVICE:
        return domain.device
    if question == Question.DEVICE_COUNT:
        return runtime.device_count
    if question == Question.LIMIT:
        is_known = 0 <= subject < LIMIT_COUNT and domain.limits[subject] >= 0
        return int(domain.limits[subject]) if is_known else -UNSUPPORTED_LIMIT
    if not 0 <= device < runtime.device_count:
        return -INVALID_DEVICE
    if not 0 < subject < runtime.attribute_count:
        return -INVALID_VALUE
    return i64[runtime.attributes + 8 * (device * runtime.attribute_count + subject)]


def _compile(callee: int, request: int) -> int:
    function = Function.of(callee)
    try:
        return addressof(function.code_for(Request.from_address(request)))
    except Exception as error:
        reason = (error.detail or f"error {error.code}") if isinstance(error, CudaError) else error
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"lanewise: cannot launch {function.name}: {reason}\n"))
        return 0


_compile_callback = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 3)(_compile)


class ModuleRuntime:
    def __init__(self, module: Module) -> None:
        self._books = heap.create(module.allocate(_POOL_BYTES), _POOL_BYTES)
        kernels = module.image.launchable_kernels()
        pairs = [word for name in kernels for word in (kernels[name], module.function(name).handle)]
        devices = [contexts.attributes_of(device) for device in range(hardware.device_count())]
        self.record = Runtime(
            buffers=Heap.from_address(self._books[0]),
            kernels=lasting_words(*pairs, 0),
            compile=ctypes.cast(_compile_callback, ctypes.c_void_p).value,
            device_count=len(devices),
            attributes=lasting_words(*(value for device in devices for value in device)),
            attribute_count=len(devices[0]),
        )

    def destroy(self) -> None:
        system.unmap(*self._books)

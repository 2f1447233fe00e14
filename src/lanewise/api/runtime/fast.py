"""The runtime's native code: each thread's state, and the calls that are too hot for Python.

A `dim3` passed by value arrives as two arguments: x and y in one, and z in the next.
"""

from __future__ import annotations

import ctypes
from ctypes import addressof, sizeof

from lanewise.api.binding import STREAM_PER_THREAD
from lanewise.device.status import (
    CONTEXT_IS_DESTROYED,
    INVALID_CONTEXT,
    MISSING_CONFIGURATION,
    NOT_INITIALIZED,
    NOT_READY,
)
from lanewise.native.dialect import (
    address,
    atomic_load,
    call,
    embed,
    int32,
    libc,
    native,
    place_address,
    record,
    stack,
    u32,
    u64,
    uint32,
)
from lanewise.native.pointers import is_reachable
from lanewise.native.threads import own_memory

COPY_KINDS = 5
BUCKETS = 1024
MAX_NESTING = 64
MOST_DEVICES = 64


@record
class Configuration(ctypes.Structure):
    grid_xy: int
    grid_z: int
    block_xy: int
    block_z: int
    shared_bytes: int
    stream: int


@record
class Thread(ctypes.Structure):
    last_error: int
    depth: int  # launches nest when computing one's arguments makes another
    configurations: ctypes.Array[Configuration] = embed(Configuration * MAX_NESTING)


@record
class Kernel(ctypes.Structure):
    """A host stub's function in one context. Never freed once it is in a bucket."""

    stub: int
    context_id: int
    function: int
    next: Kernel | None


@record
class Route(ctypes.Structure):
    """The sixth argument of a shortcut: the driver's functions, and Python for all else."""

    slow_path: int
    driver: ctypes.Array[ctypes.c_int64] = embed(ctypes.c_int64 * COPY_KINDS)


@record
class State(ctypes.Structure):
    thread_key: int
    slow_launch: int
    on_error: int  # a tool's function
    context_id: int  # cuCtxGetId; 0 until the driver is chosen
    launch: int  # cuLaunchKernel
    buckets: ctypes.Array[ctypes.c_int64] = embed(ctypes.c_int64 * BUCKETS)
    primary_ids: ctypes.Array[ctypes.c_int64] = embed(ctypes.c_int64 * MOST_DEVICES)


state = State()


@native
def release_thread(thread: int) -> None:
    libc.free(thread)


@native
def create_thread_key() -> None:
    libc.pthread_key_create(place_address(state.thread_key), address(release_thread))


@native
def this_thread() -> Thread:
    return Thread.from_address(own_memory(state.thread_key, sizeof(Thread)))


@native
def note_status(status: int) -> int:
    """Makes an error this thread's last one."""
    status = int32(status)
    if status not in (0, NOT_READY):
        this_thread().last_error = status
        if state.on_error:
            call(state.on_error, status)
    return status


@native
def peek_at_last_error() -> int:
    return this_thread().last_error


@native
def take_last_error() -> int:
    thread = this_thread()
    status, thread.last_error = thread.last_error, 0
    return status


@native
def lacks_context(status: int) -> bool:
    return status in (NOT_INITIALIZED, INVALID_CONTEXT, CONTEXT_IS_DESTROYED)


@native
def settle(status: int, a: int, b: int, c: int, d: int, e: int, route: Route) -> int:
    if lacks_context(int32(status)):
        return call(route.slow_path, a, b, c, d, e)
    return note_status(status)


@native
def forward(a: int, b: int, c: int, d: int, e: int, route: Route) -> int:
    return settle(call(route.driver[0], a, b, c, d, e), a, b, c, d, e, route)


@native
def copy(target: int, source: int, count: int, kind: int, stream: int, route: Route) -> int:
    if not count or uint32(kind) >= COPY_KINDS:
        return call(route.slow_path, target, source, count, kind, stream)
    status = call(route.driver[uint32(kind)], target, source, count, stream)
    return settle(status, target, source, count, kind, stream, route)


@native
def fill(target: int, value: int, count: int, stream: int, _: int, route: Route) -> int:
    return forward(target, value & 0xFF, count, stream, 0, route) if count else 0


@native
def allocate(result: int, size: int, _c: int, _d: int, _e: int, route: Route) -> int:
    if not is_reachable(result, 8, True):
        return call(route.slow_path, result, size)
    u64[result] = 0
    return forward(result, size, 0, 0, 0, route) if size else call(route.slow_path, result, size)


@native
def free(pointer: int, _b: int, _c: int, _d: int, _e: int, route: Route) -> int:
    return forward(pointer, 0, 0, 0, 0, route) if pointer else call(route.slow_path, pointer)


@native
def get_device(result: int, _b: int, _c: int, _d: int, _e: int, route: Route) -> int:
    return int32(call(route.driver[0], result)) and call(route.slow_path, result)


@native
def set_device(device: int, _b: int, _c: int, _d: int, _e: int, route: Route) -> int:
    """Libraries choose the device that is already current before every call."""
    primary, current = uint32(device) < MOST_DEVICES and state.primary_ids[uint32(device)], stack(8)
    if primary and not int32(call(route.driver[0], 0, current)) and u64[current] == primary:
        return 0
    return call(route.slow_path, device)


@native
def push_configuration(
    grid_xy: int, grid_z: int, block_xy: int, block_z: int, shared_bytes: int, stream: int
) -> int:
    thread = this_thread()
    if thread.depth == MAX_NESTING:
        # Only an exception in a launch's arguments leaves entries behind: drop the oldest.
        thread.depth -= 1
        first = addressof(thread.configurations)
        libc.memmove(first, first + sizeof(Configuration), thread.depth * sizeof(Configuration))
    top = thread.configurations[thread.depth]
    thread.depth += 1
    top.grid_xy, top.grid_z, top.block_xy, top.block_z = grid_xy, grid_z, block_xy, block_z
    top.shared_bytes, top.stream = shared_bytes, stream
    return 0


@native
def pop_configuration(grid: int, block: int, shared_bytes: int, stream: int) -> int:
    thread = this_thread()
    if not thread.depth:
        return note_status(MISSING_CONFIGURATION)
    thread.depth -= 1
    top = thread.configurations[thread.depth]
    u64[grid], u32[grid + 8] = top.grid_xy, top.grid_z
    u64[block], u32[block + 8] = top.block_xy, top.block_z
    u64[shared_bytes], u64[stream] = top.shared_bytes, top.stream
    return 0


@native
def bucket_of(stub: int) -> int:
    return (stub >> 4 ^ stub >> 14) & (BUCKETS - 1)


@native
def known_function(stub: int) -> int:
    """The stub's function in the current context, or 0 if Python has not looked it up yet."""
    kernel: Kernel | None = Kernel.from_address(atomic_load(state.buckets[bucket_of(stub)]))
    context_id = stack(8)
    if kernel is None or int32(call(state.context_id, 0, context_id)):
        return 0
    while kernel is not None:
        if kernel.stub == stub and kernel.context_id == u64[context_id]:
            return kernel.function
        kernel = kernel.next
    return 0


@native
def launch_kernel(
    stub: int, grid: int, grid_z: int, block: int, block_z: int, args: int, shared: int, stream: int
) -> int:
    function = known_function(stub)
    if not function or shared != uint32(shared):
        return call(state.slow_launch, stub, grid, grid_z, block, block_z, args, shared, stream)
    x, y, z = uint32(grid), uint32(grid >> 32), uint32(grid_z)
    width, height, depth = uint32(block), uint32(block >> 32), uint32(block_z)
    return note_status(
        call(state.launch, function, x, y, z, width, height, depth, shared, stream, args, 0)
    )


@native
def launch_kernel_per_thread(
    stub: int, grid: int, grid_z: int, block: int, block_z: int, args: int, shared: int, stream: int
) -> int:
    stream = stream or STREAM_PER_THREAD
    return launch_kernel(stub, grid, grid_z, block, block_z, args, shared, stream)


@native
def create_channel_description(result: int, x: int, y: int, z: int, w: int, kind: int) -> int:
    """Native because a ctypes callback cannot return a struct."""
    u32[result], u32[result + 4], u32[result + 8], u32[result + 12] = x, y, z, w
    u32[result + 16] = kind
    return result


create_thread_key()

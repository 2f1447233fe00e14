"""From a launch's configuration to an operation, in native code."""

from __future__ import annotations

from ctypes import Structure, addressof, sizeof

from lanewise.cpu.abi import (
    MODEST_THREADS,
    MOST_GRID_X,
    MOST_GRID_YZ,
    MOST_SHARES,
    SCALE_THREADS,
    TOP_SCALE,
)
from lanewise.device import current, scheduler
from lanewise.device.handles import Tag, is_live
from lanewise.device.queues import Domain, Operation
from lanewise.device.ranges import host_may_read, machine
from lanewise.native.dialect import embed, i64, libc, native, place_address, record, stack
from lanewise.native.system import PAGE

MOST_PARAMETER_BYTES = 32764

# In `Kernel.cost`'s units. Less than this is over before a second thread could have helped.
_SERIAL_COST = 40_000
_CLAIM_COST = 4000  # enough work to make the cost of claiming it vanish
_CLAIMS_A_CORE = 64
_MOST_CHUNK = 1024
_MIDDLING, _LARGE, _HUGE = SCALE_THREADS


@record
class Shape(Structure):
    x: int
    y: int
    z: int


@record
class Code(Structure):
    """A kernel compiled for one shape of launch, which has been found valid."""

    block: Shape = embed(Shape)
    asked_cluster: Shape = embed(Shape)  # zeros unless the launch gives one
    cluster: Shape = embed(Shape)  # never zeros
    entry: int
    symbols: int  # the address of their addresses, which end with 0
    cost: int
    is_vast: int
    scale: int
    patience: int
    spent: int  # nanoseconds so far, while there is a higher scale
    threads: int  # so far, in launches of middling size
    runtime: int  # its module's `nesting.Runtime`, if it calls that
    next: Code | None


@record
class Callee(Structure):
    """The native side of a function. A library's kernel lists its function in each context."""

    tag: int
    domain: Domain | None
    sibling: Callee | None
    codes: Code | None
    parameters: int  # the address of (offset, size) pairs
    parameter_count: int
    parameter_bytes: int
    most_dynamic_shared: int
    most_threads: int


@record
class Request(Structure):
    grid: Shape = embed(Shape)
    block: Shape = embed(Shape)
    cluster: Shape = embed(Shape)
    dynamic_shared: int
    arguments: int  # the address of a pointer to each


@native
def _same(a: Shape, b: Shape) -> bool:
    return a.x == b.x and a.y == b.y and a.z == b.z


@native
def _threads(request: Request) -> int:
    grid, block = request.grid, request.block
    return min(grid.x * grid.y * grid.z, _HUGE) * block.x * block.y * block.z


@native
def scale_of(request: Request) -> int:
    threads = _threads(request)
    return (threads >= _MIDDLING) + (threads >= _LARGE) + (threads >= _HUGE)


@native
def is_vast(request: Request) -> bool:
    return request.grid.x * request.block.x > MODEST_THREADS


@native
def earned_scale(code: Code) -> int:
    """What the use of the code so far has made worthwhile."""
    return TOP_SCALE if code.spent > code.patience else 2 * (code.threads >= _LARGE)


@native
def find_code(callee: Callee, request: Request) -> Code | None:
    code, scale = callee.codes, scale_of(request)
    while code is not None:
        fits = _same(code.block, request.block) and _same(code.asked_cluster, request.cluster)
        if fits and code.scale >= scale and code.is_vast == is_vast(request):
            break
        code = code.next
    return code


@native
def is_within_limits(callee: Callee, request: Request) -> bool:
    grid = request.grid
    fits = 0 < grid.x <= MOST_GRID_X and 0 < grid.y <= MOST_GRID_YZ and 0 < grid.z <= MOST_GRID_YZ
    return fits and request.dynamic_shared <= callee.most_dynamic_shared


@native
def has_whole_clusters(grid: Shape, cluster: Shape) -> bool:
    if cluster.x * cluster.y * cluster.z == 1:
        return True
    return not (grid.x % cluster.x or grid.y % cluster.y or grid.z % cluster.z)


@native
def pack_arguments(callee: Callee, arguments: int, buffer: int) -> bool:
    if callee.parameter_count and not host_may_read(arguments, 8 * callee.parameter_count):
        return False
    known_page = -1
    for index in range(callee.parameter_count):
        pair, value = callee.parameters + 16 * index, i64[arguments + 8 * index]
        size = i64[pair + 8]
        is_known = value & -PAGE == known_page and value + size <= known_page + PAGE
        if not (is_known or host_may_read(value, size or 1)):
            return False
        known_page = value & -PAGE
        libc.memcpy(buffer + i64[pair], value, size)
    return True


@native
def describe(operation: Operation, callee: Callee, code: Code, request: Request) -> None:
    """Fills in a blank operation, but for the address of its arguments."""
    launch, grid = operation.launch, request.grid
    launch.machine, launch.symbols = addressof(machine), code.symbols
    launch.grid_x, launch.grid_y, launch.grid_z = grid.x, grid.y, grid.z
    launch.dynamic_shared_bytes = request.dynamic_shared
    operation.entry, operation.origin = code.entry, addressof(code)
    operation.payload_bytes = callee.parameter_bytes
    if code.scale < TOP_SCALE and scale_of(request):
        code.threads += _threads(request)

    blocks, cores = grid.x * grid.y * grid.z, scheduler.pool.cores
    is_tiny = code.cost and blocks < _SERIAL_COST and code.cost * blocks < _SERIAL_COST
    if code.scale < TOP_SCALE and not is_tiny:
        launch.spent = place_address(code.spent)
    operation.seats = 1 if is_tiny else min(blocks, cores)
    chunk = min(blocks // (cores * _CLAIMS_A_CORE), _MOST_CHUNK)
    launch.shares = min(operation.seats, MOST_SHARES)
    launch.chunk = max(chunk, code.cost and min(_CLAIM_COST // code.cost, blocks // cores), 1)


@native
def launch_again(function: int, request: Request, stream: int) -> bool:
    """Enqueues a launch whose code is ready. False, with nothing done, for any other."""
    queue = current.plain_queue(stream)
    if queue is None or not is_live(function, Tag.FUNCTION):
        return False
    callee: Callee | None = Callee.from_address(function)
    while callee is not None and callee.domain is not queue.domain:
        callee = callee.sibling
    if callee is None or (code := find_code(callee, request)) is None:
        return False
    if earned_scale(code) > code.scale:
        return False
    if not (is_within_limits(callee, request) and has_whole_clusters(request.grid, code.cluster)):
        return False
    operation = Operation.from_address(stack(sizeof(Operation)))
    libc.memset(operation, 0, sizeof(Operation))
    packed = operation.launch.parameters = libc.malloc(callee.parameter_bytes + 1)
    is_packed = packed != 0 and pack_arguments(callee, request.arguments, packed)
    if is_packed:
        describe(operation, callee, code, request)
        scheduler.submit(queue, operation)
    libc.free(packed)
    return is_packed

"""Where a resident block's context, frame and memory lie in its worker's arena."""

from __future__ import annotations

from ctypes import addressof, sizeof

from lanewise.cpu import abi
from lanewise.cpu.abi import Launch, Machine, Worker
from lanewise.cpu.runtime import (
    NOTE_BYTES,
    SHADOW_SCALE,
    WINDOW_SLACK,
    Context,
    Crew,
    Description,
)
from lanewise.native.dialect import (
    i64,
    native,
    place_address,
)

HEADER_BYTES = 1 << 20  # of the arena: the Crew, then the list of resident clusters
CLUSTER_STATE_BYTES = 64


@native
def rounded(size: int, unit: int) -> int:
    return size + unit - 1 & -unit


@native
def _local_bytes(shape: Description, launch: Launch) -> int:
    if not shape.has_stack:
        return shape.local_bytes
    # Our frames save other values than the card's do, so the limit is generous.
    stack: int = min(4 * Machine.from_address(launch.machine).stack_bytes + 16384, 1 << 20)
    # Offsets in a block's private memory are signed 32-bit numbers.
    room = (1 << 31) // _lanes(shape) - shape.local_bytes & -16
    return shape.local_bytes + min(rounded(stack, 16), room)


@native
def _lanes(shape: Description) -> int:
    return rounded(shape.block_x * shape.block_y * shape.block_z, shape.width)


@native
def _private_bytes(shape: Description, launch: Launch) -> int:
    return rounded(_lanes(shape) * _local_bytes(shape, launch), 64)


@native
def _block_bytes(shape: Description, launch: Launch) -> int:
    private = _private_bytes(shape, launch)
    size = rounded(sizeof(Context), 64) + rounded(shape.frame_bytes, 64) + private
    if shape.is_probed:
        shared = abi.SHARED_START + shape.static_shared_bytes + launch.dynamic_shared_bytes
        size += NOTE_BYTES + SHADOW_SCALE * rounded(shared, 64) + private
    return size


@native
def ranks_of(shape: Description) -> int:
    return shape.cluster_x * shape.cluster_y * shape.cluster_z


@native
def _shared_bytes(shape: Description, launch: Launch) -> int:
    own = abi.SHARED_START + shape.static_shared_bytes + launch.dynamic_shared_bytes
    return (ranks_of(shape) - 1) * shape.shared_stride + rounded(own, 128)


@native
def cluster_bytes(shape: Description, launch: Launch) -> int:
    blocks = ranks_of(shape) * _block_bytes(shape, launch)
    return CLUSTER_STATE_BYTES + blocks + _shared_bytes(shape, launch) + WINDOW_SLACK


@native
def context_at(start: int, shape: Description, launch: Launch, rank: int) -> Context:
    return Context.from_address(start + CLUSTER_STATE_BYTES + rank * _block_bytes(shape, launch))


@native
def prepare(worker: Worker, shape: Description, start: int, rank: int) -> Context:
    """Fills in all but the block's place, for one block of the cluster that lies at `start`."""
    launch = Launch.from_address(worker.launch)
    machine = Machine.from_address(launch.machine)
    context = context_at(start, shape, launch, rank)
    context.worker, context.description, context.rank = worker, shape, rank
    context.grid_x, context.grid_y, context.grid_z = launch.grid_x, launch.grid_y, launch.grid_z
    context.grid_id, context.environment = launch.grid_id, launch.environment
    context.dynamic_shared_bytes = launch.dynamic_shared_bytes
    context.local_bytes = _local_bytes(shape, launch)
    context.symbols, context.param = launch.symbols, launch.parameters
    context.window_start, context.backing_offset = machine.window_start, machine.backing_offset
    context.window_limit = machine.window_bytes - WINDOW_SLACK
    context.shared = addressof(context_at(start, shape, launch, ranks_of(shape)))
    context.shared_limit = _shared_bytes(shape, launch)
    if shape.bank_symbol >= 0:
        context.const = i64[launch.symbols + shape.bank_symbol * 8] + machine.backing_offset
    context.frame = addressof(context) + rounded(sizeof(Context), 64)
    context.private = context.frame + rounded(shape.frame_bytes, 64)
    context.tallies = place_address(Crew.from_address(worker.arena).tallies)
    context.private_limit = _private_bytes(shape, launch)
    context.notes = context.private + context.private_limit
    context.cluster, context.leader = start, context_at(start, shape, launch, 0)
    return context


@native
def place_block(context: Context, number: int) -> None:
    """Gives the block its place in the grid, from the number of its cluster."""
    shape, rank = context.description, context.rank
    across, down = context.grid_x // shape.cluster_x, context.grid_y // shape.cluster_y
    context.block_x = number % across * shape.cluster_x + rank % shape.cluster_x
    rank //= shape.cluster_x
    context.block_y = number // across % down * shape.cluster_y + rank % shape.cluster_y
    context.block_z = number // across // down * shape.cluster_z + rank // shape.cluster_y

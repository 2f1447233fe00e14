"""The routines for a block's start, its barriers and fences, and the masks of warp operations."""

from __future__ import annotations

from ctypes import addressof, sizeof

from lanewise.cpu import abi
from lanewise.cpu.abi import Launch
from lanewise.cpu.probes.records import SECOND, Probe, Scope, Space
from lanewise.cpu.runtime import NOTE_BYTES, SHADOW_SCALE, Context
from lanewise.native.dialect import (
    i64,
    libc,
    native,
    place_address,
    stack,
    trailing_zeros,
    u32,
    uint32,
)
from lanewise.tools.check import knowledge, state
from lanewise.tools.check.knowledge import pool
from lanewise.tools.check.state import Block, Page, shadow
from lanewise.tools.check.table import Problem, Sighting

assert sizeof(Block) <= NOTE_BYTES


@native
def begin(context: Context, probe: Probe, _first: int, _lanes: int, _: int) -> None:
    """The first warp of a cluster runs first, and makes all its blocks ready."""
    if context.rank:
        return
    shape = context.description
    ranks = shape.cluster_x * shape.cluster_y * shape.cluster_z
    stride = (context.shared - addressof(context)) // ranks
    run = state.run_of(Launch.from_address(context.worker.launch).grid_id)
    end = abi.SHARED_START + shape.static_shared_bytes + context.dynamic_shared_bytes
    size = end + 63 & -64
    for rank in range(ranks):
        peer = Context.from_address(addressof(context) + rank * stride)
        number = (peer.block_z * peer.grid_y + peer.block_y) * peer.grid_x + peer.block_x
        block = state.open_block(peer.notes, run, number)
        block.cluster_owner = Block.from_address(context.notes).owner
        block.peer_stride, block.shared_end = stride if ranks > 1 else 0, end
        planes = block.shared
        planes.states = peer.notes + NOTE_BYTES
        planes.writes = planes.states + size
        planes.first_reads, planes.last_reads = planes.writes + 2 * size, planes.writes + 4 * size
        block.local_states = planes.states + SHADOW_SCALE * size
        if probe.detail:
            libc.memset(planes.states, 0, SHADOW_SCALE * size if shadow.wants_races else size)
        libc.memset(block.local_states, 0, context.private_limit)


@native
def arrive(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    """At a barrier of the whole block. `extent` numbers it, if all threads must be at the same."""
    block, thread = Block.from_address(context.notes), first + trailing_zeros(lanes)
    block.arrived[first >> 5] |= lanes
    if probe.extent and not block.barrier:
        block.barrier, block.barrier_endings = probe.extent, probe.detail
        block.barrier_spot, block.barrier_thread = probe.spot, thread
    elif probe.extent and probe.extent != block.barrier:
        memory = stack(sizeof(Sighting))
        seen = state.sighting(memory, Problem.BARRIERS_DIFFER, block, thread, probe.spot)
        state.describe(seen.other, block.owner, block.barrier_thread, block.barrier_spot)
        state.submit(seen)


@native
def _report_skip(block: Block) -> None:
    memory, thread = stack(sizeof(Sighting)), block.barrier_thread
    seen = state.sighting(memory, Problem.BARRIER_SKIPPED, block, thread, block.barrier_spot)
    seen.detail = block.ending_thread
    state.submit(seen)


@native
def depart(context: Context, _probe: Probe, first: int, lanes: int, _: int) -> None:
    """The first warp to leave ends the barrier for all."""
    block = Block.from_address(context.notes)
    if block.arrived[first >> 5] & lanes:
        if block.barrier and block.endings & block.barrier_endings:
            _report_skip(block)
        libc.memset(block.arrived, 0, 32 * 8)
        block.barrier, block.known, block.barrier_time = 0, block.gathered, state.tick(block)


@native
def go_on(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    block = Block.from_address(context.notes)
    block.endings |= probe.detail
    block.ending_thread = first + trailing_zeros(lanes)


@native
def _barrier_key(context: Context, probe: Probe, lanes: int) -> int:
    number = u32[place_address(context.buffer) + trailing_zeros(lanes) * 8]
    return -1 if probe.scope == Scope.DEVICE else -2 - number


@native
def arrive_in_part(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    block = Block.from_address(context.notes)
    owner = block.cluster_owner if probe.scope == Scope.DEVICE else block.owner
    known = knowledge.snapshot(block, first >> 5)
    knowledge.release(owner, _barrier_key(context, probe, lanes), known)


@native
def depart_in_part(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    block = Block.from_address(context.notes)
    owner = block.cluster_owner if probe.scope == Scope.DEVICE else block.owner
    knowledge.learn(block, first >> 5, owner, _barrier_key(context, probe, lanes))


@native
def sync_warp(context: Context, _probe: Probe, first: int, lanes: int, _: int) -> None:
    block = Block.from_address(context.notes)
    time, masks = state.tick(block), place_address(context.buffer)
    if lanes == 0xFFFF_FFFF and u32[masks] == lanes:
        block.warp_time[first >> 5] = time
        return
    if not block.has_synced:
        libc.memset(block.synced, 0, addressof(block) + sizeof(Block) - place_address(block.synced))
        block.has_synced = True
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        thread, mask = first + lane, u32[masks + lane * 8]
        if block.group[thread] not in (0, mask):
            block.regrouped[first >> 5] = time
        block.synced[thread], block.group[thread] = time, mask


@native
def fence(context: Context, probe: Probe, first: int, _lanes: int, _: int) -> None:
    block = Block.from_address(context.notes)
    block.fenced[first >> 5] = knowledge.snapshot(block, first >> 5)
    if probe.scope == Scope.DEVICE:
        block.fenced_widely[first >> 5] = block.fenced[first >> 5]


@native
def acquire(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    block, previous = Block.from_address(context.notes), -1
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        at = i64[place_address(context.buffer) + lane * 8]
        if at == previous:
            continue
        previous = at
        if probe.space == Space.SHARED:
            if pool.signals:
                knowledge.learn(block, first >> 5, block.cluster_owner, uint32(at))
            continue
        if state.kind_at(at) == Page.HOST_VISIBLE:
            shadow.wants_host = False  # the kernel may be waiting for the host
        if pool.signals:
            knowledge.learn(block, first >> 5, block.owner, at)
            if probe.scope == Scope.DEVICE:
                knowledge.learn(block, first >> 5, 0, at)


@native
def assertion(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    block, thread = Block.from_address(context.notes), first + trailing_zeros(lanes)
    seen = state.sighting(stack(sizeof(Sighting)), Problem.ASSERTION, block, thread, probe.spot)
    state.submit(seen)


@native
def _report_mask(problem: int, context: Context, probe: Probe, thread: int, source: int) -> None:
    block = Block.from_address(context.notes)
    seen = state.sighting(stack(sizeof(Sighting)), problem, block, thread, probe.spot)
    seen.address, seen.detail = u32[place_address(context.buffer) + (thread & 31) * 8], source
    state.submit(seen)


@native
def check_mask(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    while lanes:
        lane, lanes = trailing_zeros(lanes), lanes & lanes - 1
        if not u32[place_address(context.buffer) + lane * 8] >> lane & 1:
            _report_mask(Problem.NOT_IN_MASK, context, probe, first + lane, 0)


@native
def shuffle(context: Context, probe: Probe, first: int, lanes: int, _: int) -> None:
    """`detail` marks a shift. Without `has_value`, the source may be at another instruction."""
    shape, left = context.description, lanes
    threads = shape.block_x * shape.block_y * shape.block_z
    if lanes == 0xFFFF_FFFF and probe.row == 32 and u32[place_address(context.buffer)] == lanes:
        return
    while left:
        lane, left = trailing_zeros(left), left & left - 1
        at = place_address(context.buffer) + lane * 8
        mask, source = u32[at], u32[at + SECOND] & 31
        if mask >> source & 1:
            is_absent = probe.has_value and not lanes >> source & 1 and first + source < threads
        else:
            is_absent = not probe.detail and mask >> lane & 1 == 1
        if is_absent:
            _report_mask(Problem.ABSENT_SOURCE, context, probe, first + lane, source)

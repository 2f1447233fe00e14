"""Copies and fills of boxes of memory, in native code, shared among threads as a grid is."""

from __future__ import annotations

from ctypes import Structure, addressof, sizeof

from lanewise.cpu.abi import Launch, Worker
from lanewise.device import ranges, scheduler
from lanewise.device.queues import Operation, Queue
from lanewise.device.ranges import Sort
from lanewise.native.dialect import (
    address,
    atomic_add,
    embed,
    i64,
    libc,
    native,
    record,
    stack,
    u16,
    u32,
)
from lanewise.native.threads import must_have

_PIECE_BYTES = 256 << 10


@record
class Side(Structure):
    start: int  # `prepare` makes it a host address
    on_device: int  # if not, it may be any memory
    row_pitch: int
    layer_pitch: int
    sort: int


@record
class Box(Structure):
    """A copy's source that starts at 0 follows this record. A fill has a pattern instead."""

    to: Side = embed(Side)
    source: Side = embed(Side)
    width: int  # in bytes
    rows: int
    layers: int
    pattern: int
    pattern_bytes: int
    piece_bytes: int  # how much a thread claims at a time


# A pageable source up to 64 KiB is copied aside rather than waited for, as on the card.
_STAGED_BYTES = sizeof(Box) + (64 << 10)


@native
def _span(box: Box, side: Side) -> int:
    return (box.layers - 1) * side.layer_pitch + (box.rows - 1) * side.row_pitch + box.width


@native
def _resolve(box: Box, side: Side) -> bool:
    side.sort = ranges.classify_for(side.start, _span(box, side), side is box.to)
    side.start = ranges.host_address(side.start)
    return side.sort > (Sort.PAGEABLE if side.on_device else Sort.INVALID)


@native
def prepare(operation: Operation, box: Box) -> bool:
    """Fills in a blank operation. False if the box is not all in memory that it may touch."""
    if not (_resolve(box, box.to) and (box.pattern_bytes or _resolve(box, box.source))):
        return False
    operation.entry = address(transfer)
    operation.launch.parameters, operation.payload_bytes = addressof(box), sizeof(Box)
    # Overlapping copies are undefined, but a program that shifts an array gets what it meant.
    if abs(box.to.start - box.source.start) < box.width:
        operation.seats, box.piece_bytes = 1, box.width
    else:
        pieces = box.width * box.rows * box.layers // _PIECE_BYTES
        operation.seats, box.piece_bytes = min(max(pieces, 1), scheduler.pool.cores), _PIECE_BYTES
    return True


@native
def start(queue: Queue, operation: Operation, is_async: int) -> bool:
    """Enqueues it, and waits if the host could otherwise tell. Says whether it waited."""
    box = Box.from_address(operation.launch.parameters)
    loosest = Sort.REGISTERED if is_async else Sort.DEVICE
    if box.to.sort >= loosest and (box.pattern_bytes or box.source.sort >= loosest):
        scheduler.submit(queue, operation)
    elif (
        is_async
        and box.to.sort >= loosest
        and sizeof(Box) + _span(box, box.source) <= _STAGED_BYTES
    ):
        _stage(queue, operation, box)
    else:
        scheduler.perform(queue, operation)
        return True
    return False


@native
def _stage(queue: Queue, template: Operation, box: Box) -> None:
    operation = Operation.from_address(stack(sizeof(Operation)))
    payload = must_have(libc.malloc(sizeof(Box) + _span(box, box.source)))
    libc.memcpy(operation, template, sizeof(Operation))
    libc.memcpy(payload, box, sizeof(Box))
    libc.memcpy(payload + sizeof(Box), box.source.start, _span(box, box.source))
    Box.from_address(payload).source.start = 0
    operation.launch.parameters = payload
    operation.payload_bytes += _span(box, box.source)
    scheduler.submit(queue, operation)
    libc.free(payload)


@native
def transfer(worker: Worker) -> None:
    launch = Launch.from_address(worker.launch)
    box = Box.from_address(launch.parameters)
    source = box.source.start or addressof(box) + sizeof(Box)
    total = box.width * box.rows * box.layers
    while (done := atomic_add(launch.next_block, box.piece_bytes)) < total:
        end = min(done + box.piece_bytes, total)
        while done < end:
            row, column = done // box.width, done % box.width
            size = min(box.width - column, end - done)
            to = box.to.start + _offset(box.to, box.rows, row) + column
            if box.pattern_bytes:
                _fill(to, size, box.pattern, box.pattern_bytes)
            else:
                libc.memmove(to, source + _offset(box.source, box.rows, row) + column, size)
            done += size


@native
def _offset(side: Side, rows: int, row: int) -> int:
    return row // rows * side.layer_pitch + row % rows * side.row_pitch


@native
def _fill(to: int, size: int, pattern: int, pattern_bytes: int) -> None:
    if pattern_bytes == 1:
        libc.memset(to, pattern, size)
    elif pattern_bytes == 2:
        for index in range(size >> 1):
            u16[to + 2 * index] = pattern
    elif pattern_bytes == 4:
        for index in range(size >> 2):
            u32[to + 4 * index] = pattern
    else:
        for index in range(size >> 3):
            i64[to + 8 * index] = pattern

"""The routines that count what `cpu/probes/inline_counts.py` leaves: requests of any pattern.

Each worker has its own sheet for each kernel, so none waits.
"""

from __future__ import annotations

from ctypes import Structure, addressof, sizeof

from lanewise.cpu.probes.records import (
    MEMO_BITS,
    SECTOR_BYTES,
    SECTOR_SHIFT,
    STAMPED_SECTORS,
    Action,
    Pad,
    Probe,
    Space,
    Tally,
)
from lanewise.cpu.runtime import Context
from lanewise.device.queues import Operation
from lanewise.native import threads
from lanewise.native.dialect import (
    count_ones,
    i64,
    libc,
    native,
    place_address,
    record,
    stack,
    store_release,
    trailing_zeros,
    u8,
    u16,
)

TABLE_BYTES = 1 << 32  # a sparse file
PLANE_BYTES = 2 * STAMPED_SECTORS + 4096  # a row's stamps may run past the last
BUCKETS = 1 << 12
_BANKS, _WAVEFRONT_BYTES = 32, 128
_LIST_BYTES = 33 * 8
_FILTER_BYTES = 256
_SCATTER = 0x1E3779B97F4A7C15


@record
class Sheet(Structure):
    """A Tally for each spot follows. The table holds the sheets, after their total size."""

    origin: int
    spots: int
    launches: int
    blocks: int
    dynamic_shared_bytes: int  # the most
    worker: int
    next: Sheet | None


@record
class Books(Structure):
    table: int
    buckets: int
    stamps: int  # the plane for reads, and then that for writes
    lock: int


books = Books()


@native
def _sheet(origin: int, worker: int, spots: int) -> Sheet:
    bucket = books.buckets + ((origin + worker) * _SCATTER >> 40 & BUCKETS - 1) * 8
    sheet: Sheet | None = Sheet.from_address(i64[bucket])
    while sheet is not None:
        if sheet.origin == origin and sheet.worker == worker:
            return sheet
        sheet = sheet.next
    threads.acquire(place_address(books.lock))
    fresh = Sheet.from_address(books.table + 8 + i64[books.table])
    fresh.origin, fresh.worker, fresh.spots = origin, worker, spots
    fresh.next = Sheet.from_address(i64[bucket])
    i64[books.table] += sizeof(Sheet) + spots * sizeof(Tally)
    store_release(i64[bucket], addressof(fresh))
    threads.release(place_address(books.lock))
    return fresh


@native
def begin(context: Context, probe: Probe, _first: int, _lanes: int, _: int) -> None:
    origin = Operation.from_address(context.worker.launch).origin
    sheet = _sheet(origin, addressof(context.worker), probe.detail)
    sheet.blocks += 1
    sheet.launches += not (context.block_x or context.block_y or context.block_z)
    sheet.dynamic_shared_bytes = max(sheet.dynamic_shared_bytes, context.dynamic_shared_bytes)
    pad = Pad.from_address(context.notes)
    pad.tallies = addressof(sheet) + sizeof(Sheet)
    pad.reads, pad.writes = books.stamps, books.stamps + PLANE_BYTES
    pad.stamp = (context.grid_id % 0xFFFF + 1) * 0x0001_0001_0001_0001


@native
def _tally(context: Context, probe: Probe) -> Tally:
    return Tally.from_address(Pad.from_address(context.notes).tallies + probe.spot * sizeof(Tally))


@native
def _distinct(addresses: int, lanes: int, shift: int, items: int) -> int:
    """Lists the different values of `address >> shift`. Mostly they come in order."""
    length, last, left = 0, -1, lanes
    while left:
        item, left = i64[addresses + trailing_zeros(left) * 8] >> shift, left & left - 1
        if item < last:
            return _distinct_in_any_order(addresses, lanes, shift, items)
        i64[items + length * 8], length, last = item, length + (item != last), item
    return length


@native
def _distinct_in_any_order(addresses: int, lanes: int, shift: int, items: int) -> int:
    """Each hash leads to the last item that had it, so only a collision needs a search."""
    latest, length = libc.memset(stack(_FILTER_BYTES), 0, _FILTER_BYTES), 0
    while lanes:
        item, lanes = i64[addresses + trailing_zeros(lanes) * 8] >> shift, lanes & lanes - 1
        slot = latest + (item * _SCATTER >> 56 & _FILTER_BYTES - 1)
        index = u8[slot]
        while index and i64[items + (index - 1) * 8] != item:
            index -= 1
        if not index:
            i64[items + length * 8], length = item, length + 1
            u8[slot] = length
    return length


@native
def count_global(context: Context, probe: Probe, _first: int, lanes: int, _: int) -> None:
    tally, pad, items = _tally(context, probe), Pad.from_address(context.notes), stack(_LIST_BYTES)
    sectors = _distinct(place_address(context.buffer), lanes, SECTOR_SHIFT, items)
    plane, stamp = pad.reads if probe.action == Action.READ else pad.writes, pad.stamp & 0xFFFF
    for index in range(sectors):
        place = plane + 2 * (i64[items + index * 8] & STAMPED_SECTORS - 1)
        if u16[place] != stamp:
            u16[place], tally.fresh = stamp, tally.fresh + 1
    needed = count_ones(lanes) * probe.size + SECTOR_BYTES - 1 >> SECTOR_SHIFT
    tally.cost, tally.ideal = tally.cost + sectors - 1, tally.ideal + min(needed, sectors) - 1


@native
def _wavefronts(addresses: int, lanes: int, shift: int) -> int:
    """Lanes that want different words of one bank take turns."""
    words, depths, most = stack(_LIST_BYTES), libc.memset(stack(_BANKS), 0, _BANKS), 1
    for index in range(_distinct(addresses, lanes, shift, words)):
        bank = depths + (i64[words + index * 8] & (_WAVEFRONT_BYTES >> shift) - 1)
        u8[bank] += 1
        most = max(most, u8[bank])
    return most


@native
def _on_chip(probe: Probe, addresses: int, lanes: int) -> int:
    """A request's cost beyond 1 and its ideal beyond 1, MEMO_BITS each."""
    items, shift = stack(_LIST_BYTES), trailing_zeros(max(probe.size, 4))
    if probe.space == Space.CONST:  # it serves one address at a time
        return _distinct(addresses, lanes, 0, items) - 1 << MEMO_BITS
    if probe.space == Space.SHARED and shift > 2 and _distinct(addresses, lanes, 0, items) == 1:
        return 0
    # Wide accesses to shared memory are served half a warp at a time, or a quarter. The lanes'
    # words of local memory are interleaved, so eight lanes with one offset share a sector.
    group = 8 if probe.space == Space.LOCAL else _WAVEFRONT_BYTES >> shift
    cost = ideal = -1
    for start in range(0, 32, group):
        members = lanes & (1 << group) - 1 << start
        if members and probe.space == Space.LOCAL:
            cost += _distinct(addresses, members, 2, items) << shift - 2
            ideal += 1 << shift - 2
        elif members:
            cost, ideal = cost + _wavefronts(addresses, members, shift), ideal + 1
    return cost << MEMO_BITS | ideal


@native
def count_on_chip(context: Context, probe: Probe, _first: int, lanes: int, key: int) -> None:
    """For `detail` requests that differ by whole words. A memo gets the cost of a whole warp."""
    tally, addresses = _tally(context, probe), place_address(context.buffer)
    if probe.memo and key > 0 and i64[probe.memo] >> 2 * MEMO_BITS != key:
        whole = _on_chip(probe, addresses, (1 << context.description.width) - 1)
        store_release(i64[probe.memo], key << 2 * MEMO_BITS | whole)
    costs = _on_chip(probe, addresses, lanes)
    tally.cost += probe.detail * (costs >> MEMO_BITS)
    tally.ideal += probe.detail * (costs & (1 << MEMO_BITS) - 1)

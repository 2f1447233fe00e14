"""Joins a thread's accesses to neighbouring addresses into one, where lanes lie far apart.

The fields of a struct, or the steps of an unrolled walk along a row, then cost each lane one wide
access and the gang one check. Where lanes are adjacent, separate vector accesses are better.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from lanewise.cpu.divergence import Divergence
from lanewise.cpu.indexing import as_subscript, displaced
from lanewise.cpu.shapes import Level
from lanewise.ssa.ir import Block, Function, Value, constant
from lanewise.ssa.operations import OPERATIONS, Access

_MOST_BYTES = 64  # what the slow path can hand over
_LONGEST_GAP = 12  # bytes that a load reads in vain, between two that it needs
_SPACES = ("global", "shared", "const")


@dataclass
class _Group:
    """Accesses of one kind from one pointer, which can all be done at one place."""

    root: Value
    members: dict[Value, int] = field(default_factory=dict)  # in order, with their offsets
    barred: list[range] = field(default_factory=list)  # offsets that are written in between


def join_neighbours(function: Function, shapes: Divergence) -> None:
    apart = {v for v in function.values() if v.op in ("load", "store") and _lies_apart(v, shapes)}
    parts: dict[Value, list[Value]] = {}
    for value in function.values():
        if value.op == "part":
            parts.setdefault(value.args[0], []).append(value)
    for block in function.blocks if apart else ():
        for op in ("load", "store"):
            runs = [run for group in _groups(block, op, apart) for run in _runs(group, op)]
            joined = [_join(run, parts) for run in runs if len(run) > 1]
            places = {old: new for changes in joined for old, new in changes.items()}
            body, block.body = block.body, []
            for value in (new for old in body for new in places.get(old, [old])):
                block.append(value)


def _lies_apart(access: Value, shapes: Divergence) -> bool:
    if access.attr.volatile or access.attr.space not in _SPACES:
        return False
    shape = shapes[access.args[0]]
    if shape.spread is not Level.LANE:  # for the sake of the check alone
        is_moved = access.op == "load" or shapes.geometry.width == 1
        return is_moved and not access.attr.in_bounds
    if shape.level is Level.LANE:
        subscript = shapes.likely_run(access.args[0]) and as_subscript(access.args[0], shapes)
        return not subscript or subscript.scale > access.attr.size
    return bool(shape.pitch > access.attr.size)


def _groups(block: Block, op: str, apart: set[Value]) -> list[_Group]:
    """Loads move up to the first of their group, and stores down to the last."""
    groups: list[_Group] = []
    pending: dict[tuple[Value, Access], _Group] = {}
    for value in block.body:
        if value.op not in ("load", "store") or value.attr.volatile:
            if not OPERATIONS[value.op].pure:
                pending.clear()
            continue
        root, offset = displaced(value.args[0])
        touched = range(offset, offset + value.attr.size)
        for key, group in list(pending.items()) if "store" in (op, value.op) else ():
            if key[1].space != value.attr.space:
                continue
            # Old code lets a warp's lanes pass values through shared memory with no barrier.
            is_exchange = value.attr.space == "shared" and value.op != op
            stored = (range(at, at + key[1].size) for at in group.members.values())
            if group.root is not root or is_exchange:
                del pending[key]
            elif op == "load":
                group.barred.append(touched)
            elif any(_overlap(touched, other) for other in stored):
                del pending[key]
        if value.op == op and value in apart:
            found = pending.get((root, value.attr))
            if not found or any(_overlap(touched, other) for other in found.barred):
                groups.append(found := _Group(root))
                pending[root, value.attr] = found
            found.members[value] = offset
    return groups


def _overlap(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


def _runs(group: _Group, op: str) -> Iterator[dict[Value, int]]:
    """Splits a group where it has gaps, or grows too long. Each run keeps the program's order."""
    size = next(iter(group.members)).attr.size
    reach = size + (_LONGEST_GAP if op == "load" else 0)
    starts: dict[int, int] = {}
    start = last = min(group.members.values())
    for offset in sorted(group.members.values()):
        if offset - last > reach or offset + size - start > _MOST_BYTES or (offset - start) % size:
            start = offset
        starts[offset], last = start, offset
    for start in dict.fromkeys(starts.values()):
        yield {value: at for value, at in group.members.items() if starts[at] == start}


def _join(run: dict[Value, int], parts: dict[Value, list[Value]]) -> dict[Value, list[Value]]:
    """Gives what stands in the place of each access."""
    first, *_, last = run
    host, access, low = first if first.op == "load" else last, first.attr, min(run.values())
    step = constant(low - run[host], host.args[0].bits)
    address = Value("add", step.bits, [host.args[0], step])
    address.low_zeros = min(host.args[0].low_zeros, step.low_zeros)
    count = (max(run.values()) + access.size - low) * 8 // access.bits
    whole = Value(first.op, 0, [address], access._replace(count=count, unit=access.size))
    whole.site = host.site
    places: dict[Value, list[Value]] = {value: [] for value in run}
    for value, offset in sorted(run.items(), key=lambda item: item[1]):
        index = (offset - low) * 8 // access.bits
        if value.op == "store":
            whole.args += value.args[1:]
        elif value.bits:
            value.op, value.args, value.attr = "part", [whole], index
            places[value].append(value)
        for part in parts.get(value, ()):
            part.args, part.attr = [whole], part.attr + index
    places[host][:0] = address, whole
    return places

"""Whether a kernel's threads could tell that they run in other groups than the card's warps."""

from __future__ import annotations

from lanewise.cpu.divergence import Divergence
from lanewise.cpu.shapes import Level
from lanewise.ssa.ir import Block, Function, Value

_WARP_OPERATIONS = ("warp_sync", "shuffle", "ballot", "routine")
_COMMUTING = ("add", "and", "or", "xor", "umin", "umax", "smin", "smax")


def needs_warps(function: Function) -> bool:
    """Whether threads can tell who runs beside them. Old code relies on that through `volatile`."""
    return _reads_shared_unsynchronised(function) or any(
        value.op in _WARP_OPERATIONS or (value.op in ("load", "store") and value.attr.volatile)
        for value in function.values()
    )


def _reads_shared_unsynchronised(function: Function) -> bool:
    """Whether a load can follow a store with no barrier. Within a warp that works on a card."""
    pending, reached = [(block, False) for block in function.blocks], set[Block]()
    while pending:
        block, is_written = pending.pop()
        for value in block.body:
            if value.op == "barrier":
                is_written = False
            elif value.op in ("load", "store") and value.attr.space == "shared":
                if is_written and value.op == "load":
                    return True
                is_written = value.op == "store"
        if is_written:
            pending += [(after, True) for after in block.successors if after not in reached]
            reached.update(block.successors)
    return False


def may_be_reordered(shapes: Divergence) -> bool:
    """Whether some accesses may be contiguous in another order of threads, and none could tell."""
    values = [value for flow in shapes.flows for value in flow.function.values()]
    if any(v.op == "service" or (v.op == "atomic" and _shows_order(v, values)) for v in values):
        return False
    addresses = (value.args[0] for value in values if value.op in ("load", "store"))
    return any(_is_scattered(address, shapes) for address in addresses)


def _shows_order(atomic: Value, values: list[Value]) -> bool:
    return atomic.attr.name not in _COMMUTING or any(atomic in value.args for value in values)


def _is_scattered(address: Value, shapes: Divergence) -> bool:
    shape = shapes[address]
    if shape.level is Level.LANE:
        return address not in shapes.from_data
    return shape.pitch > 16

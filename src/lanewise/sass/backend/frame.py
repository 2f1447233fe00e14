"""Moves a thread's local arrays to registers, where unrolling can fix every index."""

from __future__ import annotations

from lanewise.sass.backend.native import STACK_POINTER
from lanewise.sass.backend.unroll import dissolve_loops
from lanewise.ssa.build import pack, resize
from lanewise.ssa.builder import active, expand
from lanewise.ssa.graph import uses
from lanewise.ssa.ir import Function, Local, Value, signed
from lanewise.ssa.operations import Access, are_disjoint
from lanewise.ssa.simplify import simplify

_LARGEST_FRAME = 640  # bytes
_DEEPEST_NEST = 3


def _offsets(function: Function) -> dict[Value, int]:
    """Of each value that is the stack pointer plus a constant."""
    offsets = {STACK_POINTER: 0}
    for value in function.values():
        if value.args and value.args[0] in offsets:
            base, step = offsets[value.args[0]], value.args[-1].known
            if value.op in ("zext", "trunc") and value.bits >= 32:
                offsets[value] = base
            elif step is not None and (
                value.op == "add" or (value.op == "or" and are_disjoint(*value.args))
            ):
                offsets[value] = base + signed(step, value.bits)
    return offsets


def _is_local(value: Value) -> bool:
    return value.op in ("load", "store") and value.attr.space == "local"


def _fixed_accesses(function: Function, size: int) -> dict[Value, int]:
    """The offset of each access. Nothing if any is unknown, or if an address is used otherwise."""
    offsets, found = _offsets(function), {}
    for value in filter(_is_local, function.values()):
        access, start = value.attr, offsets.get(value.args[0], -1)
        if not 0 <= start <= size - access.size or start % access.size:
            return {}
        found[value] = start
    count = sum(value in offsets for block in function.blocks for value in uses(block))
    return found if count == len(found) + len(offsets) - 1 else {}


def _read(words: list[Local], start: int, bits: int) -> Value:
    held = [active().get(word) for word in words[start // 4 :][: max(bits // 32, 1)]]
    return resize(pack(held) >> start % 4 * 8, bits)


def _write(words: list[Local], start: int, value: Value) -> None:
    for at in range(0, value.bits, 32):
        word, new = words[start // 4 + at // 32], resize(value >> at, 32)
        if value.bits < 32:
            shift = start % 4 * 8
            new = active().get(word) & ~((1 << value.bits) - 1 << shift) | new << shift
        active().set(word, new)


def _promote(function: Function, size: int, accesses: dict[Value, int]) -> None:
    words = [Local(32) for _ in range(0, size, 4)]
    loaded: dict[Value, list[Value]] = {}

    def lower(value: Value) -> Value | None:
        if value.op == "part" and value.args[0] in loaded:
            return loaded[value.args[0]][int(value.attr)]
        if value not in accesses:
            return None
        access: Access = value.attr
        starts = range(accesses[value], accesses[value] + access.size, access.bits // 8)
        if value.op == "load":
            loaded[value] = [_read(words, start, access.bits) for start in starts]
            return loaded[value][0] if value.bits else value
        for start, element in zip(starts, value.args[1:], strict=True):
            _write(words, start, element)
        return value

    expand(function, lower)


def promote_frame(function: Function, size: int) -> bool:
    """Says whether the kernel now needs no frame. If it does need one, nothing has changed."""
    if not 0 < size <= _LARGEST_FRAME:
        return False
    trial = function.copy()
    for _ in range(_DEEPEST_NEST + 1):
        simplify(trial)
        if accesses := _fixed_accesses(trial, size):
            _promote(trial, size, accesses)
            function.blocks = trial.blocks
            return True
        if not dissolve_loops(trial, _is_local):
            break
    return False

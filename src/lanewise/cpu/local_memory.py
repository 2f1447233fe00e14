"""Lays local memory out word by word across the lanes, so that one index is one vector."""

from __future__ import annotations

from lanewise.cpu.bind import Binding, gang, lane, state
from lanewise.cpu.indexing import displaced
from lanewise.ssa.build import TRUE, load, ne, pack, resize, store, trap, ult, umin, unpack
from lanewise.ssa.builder import expand
from lanewise.ssa.ir import Block, Function, Value, constant
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.spaces import ACCESSES


def interleave_local_memory(function: Function, binding: Binding) -> None:
    spans, word = _spans(function), _word_bytes(function)
    # Gangs that run one after another can use the same memory, which then stays in the cache.
    owner = constant(0, 32) if all(map(_never_waits, function.values())) else gang(binding.geometry)
    split: dict[Value, list[Value]] = {}

    def lower(value: Value) -> Value | None:
        if value.op == "part" and value.args[0] in split:
            return split[value.args[0]][int(value.attr)]
        if value.op not in ACCESSES or value.attr.space != "local":
            return None
        if value.op == "atomic":
            trap(TRUE, "INVALID_ADDRESS_SPACE")
            return constant(0, value.bits)
        places = _checked_places(value, spans.get(value), word, owner, binding)
        shift = resize((value.args[0] & word - 1) * 8, 8 * word)  # of a part of a word
        if value.op == "store":
            _store(value, places, shift)
            return value
        split[value] = _load(value, places, shift)
        return split[value][0] if value.bits else value

    expand(function, lower)
    for value in function.values() if binding.geometry.width == 1 else ():
        if value.op in ACCESSES and value.attr.space == "private":
            value.attr = value.attr._replace(in_bounds=True)


def _never_waits(value: Value) -> bool:
    if value.op in ("load", "store"):
        return not value.attr.volatile
    return OPERATIONS[value.op].pure or value.op in ("phi", "trap")


def _word_bytes(function: Function) -> int:
    """Eight where doubles prevail, unless a service, which expects four, may read the memory."""
    values = list(function.values())
    sizes = [v.attr.bits for v in values if v.op in ("load", "store") and v.attr.space == "local"]
    is_wide = 3 * sizes.count(64) > 2 * len(sizes)
    return 8 if is_wide and not any(value.op == "service" for value in values) else 4


def _spans(function: Function) -> dict[Value, tuple[int, int]]:
    """A block's first access from each pointer checks all: how far below and above it they go."""
    firsts: dict[tuple[Block | None, Value], tuple[Value, int]] = {}
    spans: dict[Value, tuple[int, int]] = {}
    for value in function.values():
        if value.op in ("load", "store") and value.attr.space == "local":
            root, offset = displaced(value.args[0])
            first, own = firsts.setdefault((value.block, root), (value, offset))
            below, above = spans.get(first, (0, 0))
            spans[first] = max(below, own - offset), max(above, offset - own)
    return spans


def _checked_places(
    value: Value, span: tuple[int, int] | None, word: int, owner: Value, binding: Binding
) -> list[Value]:
    """The address of each word in the block's private memory."""
    geometry, address, length = binding.geometry, value.args[0], value.attr.size
    size = constant(binding.local_bytes, 32)
    if binding.has_stack:
        size = state("local_bytes", low_zeros=4)
    if span:
        below, above = span
        fits = ult(below + above, size) & ult(address - below, size - below - above)
        trap(TRUE if below + above >> 31 else ~fits, "ILLEGAL_ADDRESS")
    trap(ne(address & length - 1, 0), "MISALIGNED_ADDRESS")
    if geometry.width > 1 and size.known:  # so that even lanes that are off need no check
        address = umin(address, max(size.known - length, 0)) & -length
    root, offset = displaced(address & -word if length < word else address)
    origin = owner * size * geometry.width + lane(geometry) * word
    first = root * geometry.width + origin
    return [first + at * geometry.width for at in range(offset, offset + length, word)]


def _store(value: Value, places: list[Value], shift: Value) -> None:
    items, bits = value.args[1:], shift.bits
    if value.attr.bits < bits:
        step = bits // value.attr.bits
        items = [pack(items[at : at + step]) for at in range(0, len(items), step)]
        if items[0].bits < bits:
            kept = load("private", places[0], bits) & ~((1 << items[0].bits) - 1 << shift)
            items = [kept | resize(items[0], bits) << shift]
    words = (word for item in items for word in unpack(item, bits))
    for place, word in zip(places, words, strict=True):
        store("private", place, word)


def _load(value: Value, places: list[Value], shift: Value) -> list[Value]:
    words = [load("private", place, shift.bits) for place in places]
    if 8 * value.attr.size < shift.bits:
        words[0] >>= shift
    if (step := value.attr.bits // shift.bits) > 1:
        return [pack(words[at : at + step]) for at in range(0, len(words), step)]
    return [item for word in words for item in unpack(word, value.attr.bits)]

"""Looks up small tables in registers, which takes a fraction of a gather's time."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu.bounds import Bounds
from lanewise.cpu.indexing import as_subscript, displaced
from lanewise.cpu.records import Records
from lanewise.cpu.shuffles import most_words, pick_words
from lanewise.cpu.text import vector_type
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values


class Table(NamedTuple):
    """Whatever their data, all lanes read within `size` bytes from the base of `place`."""

    place: Indexed
    size: int


def as_table(values: Values, bounds: Bounds, use: Use) -> Table | None:
    if use.size > 4 or use.volatile or values.width < values.isa.vector_bits // 32:
        return None
    longest = 4 * most_words(values.isa)
    if use.space == "global":
        subscript = as_subscript(use.address, values.shapes)
        if subscript and not subscript.is_signed and subscript.scale % use.unit == 0:
            size = subscript.own.ceiling * subscript.scale + use.size
            fits = size <= longest and use.unit == use.size
            return Table(bounds.index(use), size) if fits else None
    elif use.space in ("shared", "const") and use.is_aligned and use.unit == use.size:
        own, start = displaced(use.address)
        size = own.ceiling + use.size
        if size <= longest and start % use.size == 0 and bounds.holds(use.space, start):
            return Table(Indexed(str(start), values.vector(own), 32, 1, False), size)
    return None


def look_up(values: Values, bounds: Bounds, use: Use, table: Table) -> list[str]:
    """May read past the table's end, for which its space has slack."""
    writer, type_, step = values.writer, values.type(32), values.isa.vector_bits // 8
    start = bounds.host(use.space, table.place.base)
    ats = range(0, max(1 << (table.size - 1).bit_length(), step), step)
    register = vector_type(step // 4, "i32")
    held = [writer.let(f"load {register}, ptr {writer.offset(start, at)}, align 1") for at in ats]
    indexes, scale = table.place.indexes, table.place.scale

    def by(op: str, vector: str, number: int) -> str:
        return writer.pure(f"{op} {type_} {vector}, splat (i32 {number})")

    offsets = by("mul", indexes, scale)
    words = by("mul", indexes, scale // 4) if scale % 4 == 0 else by("lshr", offsets, 2)
    picked = pick_words(values, held, words)
    if use.size < 4 and scale % 4:
        picked = writer.let(f"lshr {type_} {picked}, {by('and', by('shl', offsets, 3), 24)}")
    return Records(values, use).unpack([picked])

"""Looks up small tables in registers, which takes a fraction of a gather's time."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu.bounds import Bounds
from lanewise.cpu.indexing import as_subscript, displaced
from lanewise.cpu.records import Records
from lanewise.cpu.shuffles import most_words, pick_words
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values

_WITH_SLACK = ("global", "shared", "const")


class Table(NamedTuple):
    """Whatever their data, all lanes read within `size` bytes from the base of `place`."""

    place: Indexed
    size: int


def can_look_up(values: Values, use: Use) -> bool:
    is_word = use.value.op == "load" and use.unit == use.size <= 4 and not use.volatile
    has_means = most_words(values.isa) and values.width >= values.isa.vector_bits // 32
    return bool(is_word and has_means and values.is_hot and use.space in _WITH_SLACK)


def as_table(values: Values, bounds: Bounds, use: Use) -> Table | None:
    if not can_look_up(values, use):
        return None
    longest = 4 * most_words(values.isa)
    if use.space == "global":
        subscript = as_subscript(use.address, values.shapes)
        if subscript and not subscript.is_signed and subscript.scale % use.unit == 0:
            size = subscript.own.ceiling * subscript.scale + use.size
            return Table(bounds.index(use), size) if size <= longest else None
    elif use.is_aligned:
        own, start = displaced(use.address)
        size = own.ceiling + use.size
        if size <= longest and start % use.size == 0 and bounds.holds(use.space, start):
            return Table(Indexed(str(start), values.vector(own), 32, 1, False), size)
    return None


def look_up(values: Values, use: Use, starts: list[str], size: int, place: Indexed) -> list[str]:
    """From host pointers: one for each register of lanes, or one for all.

    It may read past `size` bytes, for which every space that it serves has slack.
    """
    writer, type_, step = values.writer, values.type(32), values.isa.vector_bits // 8
    ats, register = range(0, max(1 << (size - 1).bit_length(), step), step), f"<{step // 4} x i32>"
    tables = [
        [writer.let(f"load {register}, ptr {writer.offset(start, at)}, align 1") for at in ats]
        for start in starts
    ]

    def by(op: str, vector: str, number: int) -> str:
        return writer.pure(f"{op} {type_} {vector}, splat (i32 {number})")

    offsets, scale = by("mul", place.indexes, place.scale), place.scale
    words = by("mul", place.indexes, scale // 4) if scale % 4 == 0 else by("lshr", offsets, 2)
    picked = pick_words(values, tables, words)
    if use.size < 4 and scale % 4:
        picked = writer.let(f"lshr {type_} {picked}, {by('and', by('shl', offsets, 3), 24)}")
    return Records(values, use).unpack([picked])

"""Looks up small tables in registers, which takes a fraction of a gather's time."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.cpu.arithmetic import number
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.indexing import as_subscript, displaced
from lanewise.cpu.records import Records
from lanewise.cpu.shuffles import most_words, pick_words
from lanewise.cpu.text import literal
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values

_WITH_SLACK = ("global", "shared", "const")
_MOST_BYTES = 256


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
    if _can_shuffle_bytes(values, use):
        longest = max(longest, _MOST_BYTES)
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
    if size > 4 * most_words(values.isa):
        return Records(values, use).unpack([_shuffle_bytes(values, starts[0], size, place)])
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


def _can_shuffle_bytes(values: Values, use: Use) -> bool:
    return values.isa.name == "avx2" and use.size == 1 and values.width >= 16


def _shuffle_bytes(values: Values, start: str, size: int, place: Indexed) -> str:
    """AVX2 picks from 16 bytes in each half of a register, so both halves get the same lanes."""
    writer, type_, width, parts = values.writer, "<32 x i8>", values.width, []
    offsets = writer.let(f"trunc {values.type(32)} {place.indexes} to {values.type(8)}")
    offsets = writer.let(f"mul {values.type(8)} {offsets}, splat (i8 {place.scale})")
    for first in range(0, width, 16):
        twice = writer.shuffle(width, "i8", offsets, "poison", [*range(first, first + 16)] * 2)
        found = "zeroinitializer"
        for at in range(0, size, 32):
            rows = literal((number(at + byte & -16, 8) for byte in range(32)), "i8")
            # An offset outside its row gets its top bit set, and so picks 0.
            own = (type_, writer.let(f"xor {type_} {twice}, {rows}")), (type_, "splat (i8 112)")
            picks = type_, writer.let(writer.intrinsic("uadd.sat", type_, *own))
            row = type_, writer.let(f"load {type_}, ptr {writer.offset(start, at)}, align 1")
            picked = writer.let(writer.intrinsic("x86.avx2.pshuf.b", type_, row, picks))
            found = writer.let(f"or {type_} {found}, {picked}")
        low, high = (writer.shuffle(32, "i8", found, "poison", range(n, n + 16)) for n in (0, 16))
        parts.append(writer.let(f"or <16 x i8> {low}, {high}"))
    whole = writer.concatenate(16, "i8", parts)
    return writer.let(f"zext {values.type(8)} {whole} to {values.type(32)}")

"""Shuffles: by a constant pattern where the lane's number decides, and else by indexes."""

from __future__ import annotations

from itertools import cycle
from typing import NamedTuple

from lanewise.cpu.target import InstructionSet
from lanewise.cpu.text import vector_type
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value
from lanewise.ssa.operations import OPERATIONS

_DEEPEST_PATTERN = 24


class _Permute(NamedTuple):
    """The instruction that picks words from one or two registers by another's low bits."""

    intrinsic: str
    sources: int
    most_words: int


_PERMUTES = {
    "avx2": _Permute("x86.avx2.permd", 1, 16),
    "avx512": _Permute("x86.avx512.vpermi2var.d.512", 2, 256),
}


class Patterns:
    def __init__(self, width: int) -> None:
        self._width = width
        self._known: dict[Value, list[int] | None] = {}

    def of(self, value: Value, depth: int = 0) -> list[int] | None:
        """Each lane's value, if it depends on nothing but the lane's number."""
        if value.op == "const":
            return [value.attr] * self._width
        if value.op == "lane":
            return list(range(self._width))
        fold = OPERATIONS[value.op].fold
        if value not in self._known and fold and depth < _DEEPEST_PATTERN:
            rows = zip(*(self.of(arg, depth + 1) or [] for arg in value.args), strict=False)
            bits = value.args[0].bits
            self._known[value] = [fold(bits, *row) % 2**value.bits for row in rows] or None
        return self._known.get(value)


def most_words(isa: InstructionSet) -> int:
    """The longest table from which `pick_words` beats a gather."""
    return _PERMUTES[isa.name].most_words if isa.name in _PERMUTES else 0


def permute(values: Values, vector: str, bits: int, indexes: str) -> str:
    if bits != 32 or not most_words(values.isa) or values.width < values.isa.vector_bits // 32:
        return _through_memory(values, vector, bits, indexes)
    return pick_words(values, [_registers(values, vector)], indexes)


def _registers(values: Values, vector: str) -> list[str]:
    width, lanes = values.width, values.isa.vector_bits // 32
    runs = (range(start, start + lanes) for start in range(0, width, lanes))
    return [values.writer.shuffle(width, "i32", vector, "poison", run) for run in runs]


def pick_words(values: Values, tables: list[list[str]], indexes: str) -> str:
    """Each lane's word of a table, by the low bits of its index.

    A table is a power of two of registers. There is one for each register of indexes, or for all.
    """
    writer, lanes, how = values.writer, values.isa.vector_bits // 32, _PERMUTES[values.isa.name]
    type_, flags = vector_type(lanes, "i32"), vector_type(lanes, "i1")

    def pick(table: list[str], index: str) -> str:
        options = []
        for at in range(0, len(table), how.sources):
            first, *rest = (table * how.sources)[at : at + how.sources]
            operands = ((type_, operand) for operand in (first, index, *rest))
            options.append(writer.let(writer.intrinsic(how.intrinsic, type_, *operands)))
        bit = lanes * how.sources
        while len(options) > 1:
            at_top = writer.let(f"shl {type_} {index}, splat (i32 {32 - bit.bit_length()})")
            is_set = writer.let(f"icmp slt {type_} {at_top}, zeroinitializer")
            pairs = zip(options[::2], options[1::2], strict=True)
            options = [
                writer.let(f"select {flags} {is_set}, {type_} {b}, {type_} {a}") for a, b in pairs
            ]
            bit *= 2
        return options[0]

    return writer.concatenate(
        lanes, "i32", list(map(pick, cycle(tables), _registers(values, indexes)))
    )


def _through_memory(values: Values, vector: str, bits: int, indexes: str) -> str:
    writer, width, type_, words = values.writer, values.width, values.type(bits), values.type(32)
    array = writer.storage(type_)
    writer.do(f"store {type_} {vector}, ptr {array}")
    within = writer.pure(f"and {words} {indexes}, splat (i32 {width - 1})")
    pointers = writer.let(f"getelementptr i{bits}, ptr {array}, {words} {within}")
    operands = (vector_type(width, "ptr"), pointers), (values.masks.flags, "splat (i1 true)")
    return writer.let(writer.intrinsic("masked.gather", type_, *operands, (type_, "poison")))

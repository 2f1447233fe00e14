"""Shuffles: by a constant pattern where the lane's number decides, and else by indexes."""

from __future__ import annotations

from lanewise.cpu.text import vector_type
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value
from lanewise.ssa.operations import OPERATIONS

_DEEPEST_PATTERN = 24
# The instruction that picks words from one register by another's low bits.
_PERMUTES = {"avx2": "x86.avx2.permd", "avx512": "x86.avx512.permvar.si.512"}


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


def permute(values: Values, vector: str, bits: int, indexes: str) -> str:
    writer, width, lanes = values.writer, values.width, values.isa.vector_bits // 32
    if bits != 32 or values.isa.name not in _PERMUTES or width < lanes:
        return _through_memory(values, vector, bits, indexes)
    type_, flags = vector_type(lanes, "i32"), vector_type(lanes, "i1")

    def registers(whole: str) -> list[str]:
        runs = (range(start, start + lanes) for start in range(0, width, lanes))
        return [writer.shuffle(width, "i32", whole, "poison", run) for run in runs]

    def pick(index: str) -> str:
        name, bit = _PERMUTES[values.isa.name], lanes.bit_length() - 1
        calls = (
            writer.intrinsic(name, type_, (type_, x), (type_, index)) for x in registers(vector)
        )
        options = list(map(writer.let, calls))
        while len(options) > 1:
            at_top = writer.let(f"shl {type_} {index}, splat (i32 {31 - bit})")
            is_set = writer.let(f"icmp slt {type_} {at_top}, zeroinitializer")
            pairs = zip(options[::2], options[1::2], strict=True)
            options = [
                writer.let(f"select {flags} {is_set}, {type_} {b}, {type_} {a}") for a, b in pairs
            ]
            bit += 1
        return options[0]

    return writer.concatenate(lanes, "i32", list(map(pick, registers(indexes))))


def _through_memory(values: Values, vector: str, bits: int, indexes: str) -> str:
    writer, width, type_, words = values.writer, values.width, values.type(bits), values.type(32)
    array = writer.storage(type_)
    writer.do(f"store {type_} {vector}, ptr {array}")
    within = writer.pure(f"and {words} {indexes}, splat (i32 {width - 1})")
    pointers = writer.let(f"getelementptr i{bits}, ptr {array}, {words} {within}")
    operands = (vector_type(width, "ptr"), pointers), (values.masks.flags, "splat (i1 true)")
    return writer.let(writer.intrinsic("masked.gather", type_, *operands, (type_, "poison")))

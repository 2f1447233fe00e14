"""Emits a probe: its arguments go to the context's buffer, and its routine is called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lanewise.cpu.probes.records import SECOND, Probe
from lanewise.cpu.shapes import Level
from lanewise.cpu.values import CONTEXT, Values
from lanewise.ssa.ir import Value, signed

_BLANK = dict.fromkeys(Probe.__annotations__, 0)
_PARAMETERS = "ptr %context, ptr %probe, i64 %first, i64 %lanes, i64 %scalar"

Emitter = Callable[[Values, Value, str], None]


class Call(NamedTuple):
    """The attribute of `probe`. Its first argument is the same in all lanes."""

    routine: str
    fields: dict[str, int]  # of its Probe
    shortcut: Emitter | None = None  # does the common cases inline, and calls for the others

    def __str__(self) -> str:
        return self.routine


def emit_probe(values: Values, probe: Value, mask: str) -> None:
    if shortcut := probe.attr.shortcut:
        shortcut(values, probe, mask)
    else:
        show(values, probe, probe.args[1:], mask)


def show(
    values: Values,
    probe: Value,
    vectors: list[Value],
    mask: str,
    is_rare: bool = False,
    scalar: str = "",
    **fields: str,
) -> None:
    """Calls the probe's routine. A rare call saves every register, so that nothing is spilled."""
    writer, type_ = values.writer, values.type(64)
    for index, value in enumerate(vectors):
        vector = values.vector(value)
        if value.bits < 64:
            vector = writer.pure(f"zext {values.type(value.bits)} {vector} to {type_}")
        place = writer.offset(values.field_address("buffer"), index * SECOND)
        writer.do(f"store {type_} {vector}, ptr {place}, align 8")
    first = writer.pure(f"mul i64 {writer.pure(f'zext i32 {values.gang} to i64')}, {values.width}")
    lanes = lane_bits(values, mask)
    facts = {name: int(number) for name, number in probe.attr.fields.items()}
    facts |= _pattern(values, vectors[0]) if vectors else {}
    operands = first, lanes, scalar or _scalar(values, probe.args[0], lanes)
    call(values, probe.attr.routine, {**facts, **fields}, *operands, is_rare=is_rare)


def call(
    values: Values, routine: str, fields: Mapping[str, int | str], *words: str, is_rare: bool
) -> str:
    """Gives the routine's result, which a rare call loses."""
    writer, name = values.writer, f"@{routine}"
    writer.unit.define(f"declare i64 {name}(ptr, ptr, i64, i64, i64) nounwind")
    record = writer.unit.record(Probe, {**_BLANK, **fields})
    operands = f"ptr {CONTEXT}, ptr {record}, " + ", ".join(f"i64 {word}" for word in words)
    if not is_rare:
        return writer.let(f"call i64 {name}({operands})")
    attributes = 'noinline cold nounwind "no_caller_saved_registers"'
    body = f"call i64 {name}({_PARAMETERS})\nret void"
    writer.unit.define(f"define internal void {name}.rarely({_PARAMETERS}) {attributes} {{{body}}}")
    writer.do(f"call void {name}.rarely({operands})")
    return "poison"


def lane_bits(values: Values, mask: str) -> str:
    known = values.writer.known
    if ("lanes", mask) not in known:
        known["lanes", mask] = values.masks.to_bits(mask)
    return known["lanes", mask]


def note(values: Values, offset: int, type_: str = "i64") -> str:
    """The text of a load from what the tool keeps for the running block."""
    return f"load {type_}, ptr {values.writer.offset(values.field('notes', 'ptr'), offset)}"


def offsets_of(values: Values, address: Value) -> list[int]:
    """Of a row's lanes from its base."""
    offsets = values.shapes[address].offsets
    return [signed(offset % 2**address.bits, address.bits) for offset in offsets] or [0]


def _scalar(values: Values, value: Value, lanes: str) -> str:
    if values.shapes[value].level is Level.LANE:  # it was saved while threads took turns
        word = values.by_lane(value)(values.masks.lowest_bit(lanes))
    else:
        word = values.scalar(value)
    return word if value.bits == 64 else values.writer.pure(f"zext i{value.bits} {word} to i64")


def _pattern(values: Values, address: Value) -> dict[str, int]:
    shape = values.shapes[address]
    if shape.level is Level.LANE:
        return {}
    if not shape.offsets:
        return {"row": values.width // values.base_count(shape), "stride": 0}
    offsets = offsets_of(values, address)
    stride = offsets[1] - offsets[0]
    is_even = all(offset == offsets[0] + lane * stride for lane, offset in enumerate(offsets))
    return {"row": len(offsets), "stride": stride} if is_even else {}

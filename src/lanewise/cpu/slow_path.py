"""Hands an access whose fast check failed to the runtime, which goes lane by lane."""

from __future__ import annotations

from lanewise.cpu import runtime
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import CONTEXT, Values

# Slow paths are called through this, which saves every register, so that they cost the fast ones
# no spill.
_KEEPS_REGISTERS = '"no_caller_saved_registers"'
_SLOW_CALL = f"""
declare void @access_slowly(ptr, ptr, i64)
define internal void @slowly(ptr %c, ptr %p, i64 %l) noinline cold nounwind {_KEEPS_REGISTERS} {{
  call void @access_slowly(ptr %c, ptr %p, i64 %l)
  ret void
}}"""


class SlowPath:
    def __init__(self, values: Values) -> None:
        self._values, self._writer = values, values.writer

    def locate(self, use: Use, address: str, mask: str = "", lanes: range = range(1)) -> str:
        buffer = self._values.field_address("buffer")
        self._writer.do(f"store ptr {buffer}, ptr {buffer}")
        self._hand_over("bases", "i64", [address])
        locating, mask = use._replace(action=runtime.LOCATE), mask or self._values.masks.full
        self._call(locating, mask, self._values.width, lanes=lanes)
        return self._writer.let(f"load ptr, ptr {buffer}")

    def access(self, use: Use, place: Indexed | None, mask: str) -> None:
        """Does the access between memory and the context's buffer. With no place, by its shape."""
        values, width = self._values, self._values.width
        if place and place.index_bits == 64:
            self._hand_over("bases", values.type(64), [place.indexes])
            return self._call(use, mask, 1)
        if place:
            self._hand_over("bases", "i64", [place.base])
            self._hand_over("indexes", values.type(32), [place.indexes])
            return self._call(use, mask, width, (1, place.is_signed, place.scale))
        shape = values.shapes[use.address]
        bases = [self._values.wide(use.address.bits, base) for base in values.bases(use.address)]
        offsets = shape.offsets or (0,) * values.geometry.row
        if not shape.wrap:
            self._hand_over("bases", "i64", bases)
            return self._call(use, mask, width // len(bases), offsets=offsets)
        # Take the index out of the address, so that each lane can put its own in.
        inner, is_signed, scale = shape.wrap
        indexes, steps = values.bases(inner, len(bases)), values.shapes[inner].offsets
        for row, index in enumerate(indexes):
            wide = self._writer.pure(f"{'sext' if is_signed else 'zext'} i32 {index} to i64")
            scaled = self._writer.pure(f"mul i64 {wide}, {scale}")
            bases[row] = self._writer.pure(f"sub i64 {bases[row]}, {scaled}")
        self._hand_over("bases", "i64", bases)
        self._hand_over("indexes", "i32", indexes)
        offsets = tuple(offset - scale * step for offset, step in zip(offsets, steps, strict=True))
        each = width // len(bases)
        return self._call(use, mask, each, (each, is_signed, scale), offsets, steps)

    def buffered(self, use: Use, element: int) -> str:
        """One element's vector in the context's buffer, as the operand of a load or a store."""
        start = element * self._values.width * use.bits // 8
        return f"ptr {self._writer.offset(self._values.field_address('buffer'), start)}, align 1"

    def _hand_over(self, field: str, type_: str, items: list[str]) -> None:
        start = self._values.field_address(field)
        for index, item in enumerate(items):
            place = self._writer.pure(f"getelementptr {type_}, ptr {start}, i64 {index}")
            self._writer.do(f"store {type_} {item}, ptr {place}, align 4")

    def _call(
        self,
        use: Use,
        mask: str,
        lanes_per_base: int,
        index: tuple[int, bool, int] | None = None,
        offsets: tuple[int, ...] = (0,),
        index_offsets: tuple[int, ...] = (0,),
        lanes: range | None = None,
    ) -> None:
        lanes, masks = lanes or range(self._values.width), self._values.masks
        if is_masked := mask != masks.full:
            self._hand_over("mask", self._values.type(32), [masks.in_memory(mask)])
        lanes_per_index, is_signed, scale = index or (1, False, 0)
        kind = runtime.SIGNED_INDEX if is_signed else runtime.UNSIGNED_INDEX
        fields = {
            "action": use.action,
            "space": runtime.SPACES.index(use.space),
            "first_lane": lanes.start,
            "end_lane": lanes.stop,
            "is_masked": is_masked,
            "element_bytes": use.bits // 8,
            "count": use.length,
            "unit": use.unit,
            "row": len(offsets),
            "base_shift": lanes_per_base.bit_length() - 1,
            "index_shift": lanes_per_index.bit_length() - 1,
            "index_kind": kind if index else runtime.NO_INDEX,
            "scale": scale,
        }
        name = self._writer.unit.record(runtime.Pattern, fields, [*offsets, *index_offsets])
        self._writer.unit.define(_SLOW_CALL)
        self._writer.do(
            f"call void @slowly(ptr {CONTEXT}, ptr {name}, i64 {use.site}) {_KEEPS_REGISTERS}"
        )

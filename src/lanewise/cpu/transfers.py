"""Moves vectors to and from memory that is known to be there: by rows, or lane by lane."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from lanewise.cpu import target
from lanewise.cpu.arithmetic import number
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.records import Pointers, Records
from lanewise.cpu.text import Writer, literal, vector_type
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values

# Reading a span whole and picking from it beats single loads up to this many bytes for each used.
_MOST_WASTE = 4


class Rows(NamedTuple):
    """Runs of lanes that are laid out alike. One pointer may stand for all."""

    pointers: list[str]  # to each run's lowest byte
    offsets: tuple[int, ...]

    def lanes(self, writer: Writer) -> Pointers:
        row, low = len(self.offsets), min(self.offsets)
        return lambda lane: writer.offset(
            self.pointers[lane // row % len(self.pointers)], self.offsets[lane % row] - low
        )


def is_dense(use: Use, offsets: tuple[int, ...]) -> bool:
    return max(offsets) - min(offsets) + use.size <= _MOST_WASTE * len(offsets) * use.size


class Transfers:
    def __init__(self, values: Values, bounds: Bounds) -> None:
        self._values, self._bounds = values, bounds
        self._writer, self._masks = values.writer, values.masks

    def _is_worth_transposing(self, use: Use) -> bool:
        """Even where lanes are adjacent: only AVX-512 picks from two registers at will."""
        has_words = use.size >= (16 if use.bits < 32 else 12)
        return has_words and (use.size > 16 or not self._values.isa.has_mask_registers)

    def load_rows(self, use: Use, rows: Rows) -> list[str]:
        """The whole span is in bounds, so lanes that are off can read too."""
        writer, element = self._writer, f"i{use.bits}"
        places = [(offset - min(rows.offsets)) * 8 // use.bits for offset in rows.offsets]
        span, row = max(places) + use.length, len(places)
        if not is_dense(use, rows.offsets) or self._is_worth_transposing(use):
            return Records(self._values, use).load(rows.lanes(writer))
        if use.bits < use.given_bits and not any(place * use.bits % 32 for place in places):
            return Records(self._values, use).unpack(self.load_rows(use.as_words(), rows))
        elements: list[list[str]] = [[] for _ in range(use.length)]
        for pointer in rows.pointers:
            type_ = vector_type(span, element)
            whole = writer.let(f"load {use.volatile}{type_}, ptr {pointer}, align 1")
            for index, parts in enumerate(elements):
                picks = [place + index for place in places]
                is_whole = picks == list(range(span))
                parts.append(
                    whole if is_whole else writer.shuffle(span, element, whole, "poison", picks)
                )
        repeats = self._values.width // row // len(rows.pointers)
        vectors = [writer.concatenate(row, element, parts * repeats) for parts in elements]
        return self.as_given(use, vectors)

    def as_given(self, use: Use, vectors: list[str]) -> list[str]:
        narrow, given = self._values.type(use.bits), self._values.type(use.given_bits)
        if narrow == given:
            return vectors
        return [self._writer.let(f"zext {narrow} {vector} to {given}") for vector in vectors]

    def gather(self, use: Use, mask: str, place: Indexed) -> list[str]:
        """Narrow elements are read as words, for which every space has slack at its end."""
        writer, values = self._writer, self._values
        has_words = use.size * 8 > max(use.bits, 32)
        if values.is_hot and (has_words or target.has_slow_vector_memory(values.isa)):
            return Records(self._values, use).load(
                self._pointers(use, self._tamed(use, place, mask))
            )
        type_, vectors = values.type(max(use.bits, 32)), []
        indexes = f"{values.type(place.index_bits)} {place.indexes}"
        for offset in range(0, use.size, max(use.bits, 32) // 8):
            start = writer.offset(self._bounds.host(use.space, place.base), offset)
            pointers = writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, {indexes}")
            operands = (
                (vector_type(values.width, "ptr"), pointers),
                (self._masks.flags, self._masks.to_flags(mask)),
                (type_, "zeroinitializer"),
            )
            vectors.append(writer.let(writer.intrinsic("masked.gather", type_, *operands)))
        return Records(self._values, use).unpack(vectors)

    def _tamed(self, use: Use, place: Indexed, mask: str) -> Indexed:
        """Points the lanes that are off at something readable."""
        values, bits = self._values, place.index_bits
        if mask == self._masks.full:
            return place
        safe = "0"  # the start of a small space, or a base that the check has seen
        if use.space == "global" and (bits == 64 or self._bounds.is_proven(use)):
            safe = values.spill(place.indexes, bits)(self._masks.lowest(mask))
        safe = self._writer.splat(values.width, f"i{bits}", safe)
        tamed = self._masks.blend(mask, values.type(bits), place.indexes, safe)
        return place._replace(indexes=tamed)

    def _pointers(self, use: Use, place: Indexed) -> Pointers:
        writer, index = self._writer, f"i{place.index_bits}"
        if (array := writer.known.get(("spilled", place.indexes))) is None:
            # Volatile, so that each index is loaded back, which is cheaper than extracting it.
            type_ = self._values.type(place.index_bits)
            array = writer.known["spilled", place.indexes] = writer.storage(type_)
            writer.do(f"store volatile {type_} {place.indexes}, ptr {array}")
        start = self._bounds.host(use.space, place.base)

        def pointer(lane: int) -> str:
            at = writer.offset(array, lane * place.index_bits // 8)
            own = writer.let(f"load {index}, ptr {at}")
            return writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, {index} {own}")

        return pointer

    def store_rows(self, use: Use, vectors: list[str], mask: str, rows: Rows) -> list[str]:
        writer, masks, width = self._writer, self._masks, self._values.width
        element, row = f"i{use.bits}", len(rows.offsets)
        type_, flags_type = (vector_type(row * use.length, item) for item in (element, "i1"))
        order = sorted(range(row), key=rows.offsets.__getitem__)
        padded = 1 << (use.length - 1).bit_length()
        joined = writer.concatenate(width, element, vectors + ["poison"] * (padded - use.length))
        isa = self._values.isa
        is_lacking = isa.vector_bits < 256 or (use.bits < 32 and not isa.has_mask_registers)
        is_costly = mask != masks.full and (is_lacking or target.has_slow_vector_memory(isa))
        # One host thread owns all but global memory, so there a store may put back what it found.
        blends = is_costly and use.space != "global"
        tests = is_costly and not blends
        for is_full in writer.either(masks.all(mask)) if tests else [mask == masks.full]:
            if is_full and self._is_worth_transposing(use):
                self.store_records(use, vectors, rows)
                continue
            for position, pointer in enumerate(rows.pointers):
                lanes = [position * row + lane for lane in order for _ in vectors]
                picks = [lane + width * (at % use.length) for at, lane in enumerate(lanes)]
                data = writer.shuffle(width * padded, element, joined, "poison", picks)
                if not (is_full or blends):
                    self._store_some(use, pointer, data, mask, lanes)
                    continue
                if not is_full:
                    flags = masks.pick_flags(mask, lanes)
                    old = masks.load_to_blend(type_, pointer)
                    data = writer.let(f"select {flags_type} {flags}, {type_} {data}, {type_} {old}")
                writer.do(f"store {use.volatile}{type_} {data}, ptr {pointer}, align 1")
        return []

    def _store_some(self, use: Use, pointer: str, data: str, mask: str, lanes: list[int]) -> None:
        """`lanes` has each element's. Where masked stores are slow, few registers get one."""
        writer, values, element = self._writer, self._values, f"i{use.bits}"
        is_slow = values.is_hot and use.bits >= 32 and target.has_slow_vector_memory(values.isa)
        step = min(values.isa.vector_bits // use.bits, len(lanes)) if is_slow else len(lanes)
        active = self._masks.to_bits(mask) if is_slow else ""
        for first in range(0, len(lanes), step):
            own, place = lanes[first : first + step], writer.offset(pointer, first * use.bits // 8)
            picks, type_ = range(first, first + len(own)), vector_type(len(own), element)
            part = writer.shuffle(len(lanes), element, data, "poison", picks)
            if not is_slow:
                self._store_masked(type_, part, place, self._flags(mask, own))
                continue
            every = number(sum(1 << lane for lane in set(own)), 64)
            present = writer.let(f"and i64 {active}, {every}")
            with writer.when(writer.let(f"icmp ne i64 {present}, 0")):
                for is_whole in writer.either(writer.let(f"icmp eq i64 {present}, {every}")):
                    if is_whole:
                        writer.do(f"store {type_} {part}, ptr {place}, align 1")
                    else:
                        self._store_masked(type_, part, place, self._flags(mask, own))

    def _flags(self, mask: str, lanes: list[int]) -> tuple[str, str]:
        return vector_type(len(lanes), "i1"), self._masks.pick_flags(mask, lanes)

    def _store_masked(self, type_: str, data: str, place: str, flags: tuple[str, str]) -> None:
        operands = (type_, data), ("ptr", place), flags
        self._writer.do(self._writer.intrinsic("masked.store", "void", *operands))

    def can_store_apart(self, use: Use, offsets: tuple[int, ...]) -> bool:
        """Whether masked stores can leave out the gaps between lanes, and are worth it."""
        gaps = [b - a for a, b in pairwise(sorted(offsets))]
        is_worth = self._values.isa.has_mask_registers and is_dense(use, offsets)
        return is_worth and use.length == 1 and min(gaps, default=0) >= use.size

    def store_apart(self, use: Use, vectors: list[str], mask: str, rows: Rows) -> list[str]:
        writer, element, low = self._writer, f"i{use.bits}", min(rows.offsets)
        owners = {(offset - low) // use.size: lane for lane, offset in enumerate(rows.offsets)}
        step = self._values.isa.vector_bits // use.bits
        for position, pointer in enumerate(rows.pointers):
            for first in range(0, max(owners) + 1, step):
                places = range(first, first + step)
                lanes = [owners.get(at, 0) + position * len(owners) for at in places]
                data = writer.shuffle(self._values.width, element, vectors[0], "poison", lanes)
                type_ = vector_type(step, "i1")
                flags = literal((str(at in owners).lower() for at in places), "i1")
                flags = writer.let(f"and {type_} {self._masks.pick_flags(mask, lanes)}, {flags}")
                place = writer.offset(pointer, first * use.size)
                self._store_masked(vector_type(step, element), data, place, (type_, flags))
        return []

    def store_records(self, use: Use, vectors: list[str], rows: Rows) -> list[str]:
        return Records(self._values, use).store(vectors, rows.lanes(self._writer))

    def scatter(self, use: Use, vectors: list[str], mask: str, place: Indexed) -> list[str]:
        writer, values = self._writer, self._values
        if values.is_hot and mask == self._masks.full:
            return Records(self._values, use).store(vectors, self._pointers(use, place))
        start = self._bounds.host(use.space, place.base)
        index_of = values.spill(place.indexes, place.index_bits)
        readers = [values.spill(vector, use.bits) for vector in vectors]
        for lane in self._masks.each_lane(mask):
            index = f"i{place.index_bits} {index_of(lane)}"
            pointer = writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, {index}")
            for position, read in enumerate(readers):
                item, at = read(lane), writer.offset(pointer, position * use.bits // 8)
                writer.do(f"store {use.volatile}i{use.bits} {item}, ptr {at}")
        return []

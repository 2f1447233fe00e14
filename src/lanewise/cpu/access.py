"""Loads and stores, by the cheapest means that the address's shape allows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lanewise.cpu import runtime, target
from lanewise.cpu.arithmetic import number
from lanewise.cpu.bounds import Bounds, Indexed, Use
from lanewise.cpu.outline import outlined
from lanewise.cpu.records import Pointers, Records
from lanewise.cpu.shapes import Level, Shape
from lanewise.cpu.text import Writer, literal, vector_type
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value

# Reading a span whole and picking from it beats single loads up to this many bytes for each used.
_MOST_WASTE = 4
_MOST_INLINE_LANES = 400  # of all gathers and scatters, each lane of which is code of its own
_LONGEST_SPAN = 1 << 28

Arm = Callable[[], list[str]]  # emits one way to do an access, and gives the vectors loaded


class Rows(NamedTuple):
    """Runs of lanes that are laid out alike. One pointer may stand for all."""

    pointers: list[str]  # to each run's lowest byte
    offsets: tuple[int, ...]

    def lanes(self, writer: Writer) -> Pointers:
        row, low = len(self.offsets), min(self.offsets)
        return lambda lane: writer.offset(
            self.pointers[lane // row % len(self.pointers)], self.offsets[lane % row] - low
        )


def _regular_offsets(use: Use, shape: Shape) -> tuple[int, ...]:
    """The offsets within a row, if they are known and all aligned alike."""
    offsets = shape.offsets
    fits = offsets and max(offsets) - min(offsets) < _LONGEST_SPAN
    return offsets if fits and not any((o - offsets[0]) % use.unit for o in offsets) else ()


def _tiles(use: Use, offsets: tuple[int, ...]) -> bool:
    low = min(offsets)
    return sorted(offsets) == list(range(low, low + use.size * len(offsets), use.size))


def _is_dense(use: Use, offsets: tuple[int, ...]) -> bool:
    return max(offsets) - min(offsets) + use.size <= _MOST_WASTE * len(offsets) * use.size


class Accesses:
    def __init__(self, values: Values, bounds: Bounds) -> None:
        self._values, self._bounds = values, bounds
        self._writer, self._masks = values.writer, values.masks
        self.kinds: list[tuple[Value, str]] = []  # how each access was done
        shapes = values.shapes
        addresses = (
            value.args[0]
            for flow in shapes.flows
            for value in flow.function.values()
            if value.op in ("load", "store")
        )
        gathers = sum(shapes[address].level is Level.LANE for address in addresses)
        self._has_room = gathers * values.width <= _MOST_INLINE_LANES

    def _use(self, value: Value, action: int) -> Use:
        return self._bounds.use(value, action, value.attr.bits, value.attr.count)

    def _compactly(self, use: Use, emit: Arm, is_short: bool = False) -> list[str]:
        """Where speed matters less than compile time, accesses that are alike share their code."""
        is_hot, is_proven = self._values.is_hot, self._bounds.is_proven(use)
        if (is_hot or is_proven) if is_short else (is_hot and self._has_room):
            return emit()
        return outlined(self._values, emit, self._values.type(use.given_bits))

    def load(self, value: Value, mask: str) -> list[list[str]]:
        """Each element's forms."""
        use, shape = self._use(value, runtime.LOAD), self._values.shapes[value.args[0]]
        if shape.spread is not Level.LANE:
            self.kinds.append((value, "uniform"))
            return self._load_uniform(use, mask)

        def slowly(place: Indexed | None) -> list[str]:
            self._bounds.go_slowly(use, place, mask)
            operands = (self._bounds.buffered(use, index) for index in range(use.length))
            type_ = self._values.type(use.bits)
            return self._as_given(use, [self._writer.let(f"load {type_}, {at}") for at in operands])

        by_rows = partial(self._load_rows, use)
        offsets = _regular_offsets(use, shape)
        # Lanes that are off read too, and if they lie far apart they may well be out of bounds.
        reads_all = mask == self._masks.full or self._bounds.is_proven(use)
        if offsets and (reads_all or _is_dense(use, offsets)):
            self.kinds.append((value, "contiguous" if _tiles(use, offsets) else "strided"))
            emit = partial(self._regular, use, mask, by_rows, slowly)
            vectors = self._compactly(use, emit, _tiles(use, offsets))
        else:
            self.kinds.append((value, "gathered"))
            vectors = self._irregular(use, mask, by_rows, partial(self._gather, use, mask), slowly)
        return [[vector] for vector in vectors]

    def store(self, value: Value, mask: str) -> None:
        use, shape = self._use(value, runtime.STORE), self._values.shapes[value.args[0]]
        if shape.spread <= Level.GANG:
            self.kinds.append((value, "uniform"))
            self._store_uniform(use, mask)
            return
        vectors = [self._values.vector(item) for item in value.args[1:]]

        def slowly(place: Indexed | None) -> list[str]:
            for index, vector in enumerate(vectors):
                at = self._bounds.buffered(use, index)
                self._writer.do(f"store {self._values.type(use.bits)} {vector}, {at}")
            self._bounds.go_slowly(use, place, mask)
            return []

        offsets = _regular_offsets(use, shape)
        by_rows = partial(self._store_rows, use, vectors, mask)
        has_all_rows = self._values.base_count(shape) == self._values.geometry.rows
        if offsets and has_all_rows and _tiles(use, offsets):
            self.kinds.append((value, "contiguous"))
            self._compactly(use, partial(self._regular, use, mask, by_rows, slowly), is_short=True)
        elif offsets and has_all_rows and mask == self._masks.full:
            self.kinds.append((value, "strided"))
            singly = partial(self._store_records, use, vectors)
            self._compactly(use, partial(self._regular, use, mask, singly, slowly))
        else:
            self.kinds.append((value, "scattered"))
            self._irregular(use, mask, by_rows, partial(self._scatter, use, vectors, mask), slowly)

    def _choose(
        self, use: Use, condition: str, taken: Arm, otherwise: Arm, rare: bool
    ) -> list[str]:
        writer, arms = self._writer, []
        for is_taken in writer.either(condition, rare):
            vectors = taken() if is_taken else otherwise()
            arms.append([f"[{vector}, %{writer.label}]" for vector in vectors])
        type_ = self._values.type(use.given_bits)
        return [writer.let(f"phi {type_} {a}, {b}") for a, b in zip(*arms, strict=True)]

    def _regular(
        self,
        use: Use,
        mask: str,
        fast: Callable[[Rows], list[str]],
        slowly: Callable[[None], list[str]],
    ) -> list[str]:
        bounds, shape = self._bounds, self._values.shapes[use.address]
        low, high = min(shape.offsets), max(shape.offsets)
        starts = [bounds.wide(use, base) for base in self._values.bases(use.address)]
        starts = [
            self._writer.pure(f"add i64 {start}, {low}") if low else start for start in starts
        ]
        rows = Rows([bounds.host(use.space, start) for start in starts], shape.offsets)
        if bounds.is_proven(use):
            return fast(rows)
        aligned = 1 << shape.align >= use.unit and low % use.unit == 0
        outside = [bounds.is_outside(use, at, high - low + use.size, aligned) for at in starts]
        failed = bounds.any_of([*bounds.may_wrap(shape), *outside])
        if use.space == "shared" and mask != self._masks.full and self._values.is_hot:
            failed = bounds.forgiving_idle_lanes(use, failed, starts, high - low + use.size, mask)
        return self._choose(use, failed, partial(slowly, None), partial(fast, rows), rare=True)

    def _irregular(
        self,
        use: Use,
        mask: str,
        by_rows: Callable[[Rows], list[str]],
        by_lanes: Callable[[Indexed], list[str]],
        slowly: Callable[[Indexed], list[str]],
    ) -> list[str]:
        bounds, place = self._bounds, self._bounds.index(use)

        def checked() -> list[str]:
            if bounds.is_proven(use):
                return by_lanes(bounds.with_signed_indexes(use, place))
            failed = bounds.any_lane_outside(use, place, mask)
            return self._choose(use, failed, partial(slowly, place), partial(by_lanes, place), True)

        run = min(self._values.geometry.row, self._values.isa.vector_bits // 32)
        is_hot = self._values.is_hot and use.space in runtime.SPACES
        may_be_adjacent = is_hot and self._values.shapes.may_be_adjacent(use.address)
        if not (may_be_adjacent and place.index_bits == 32 and use.size % place.scale == 0):
            return self._compactly(use, checked)
        # Index arithmetic that the shapes cannot follow often leaves neighbours adjacent after all.
        writer, width, type_ = self._writer, self._values.width, self._values.type(32)
        firsts = writer.shuffle(
            width, "i32", place.indexes, "poison", (n - n % run for n in range(width))
        )
        steps = literal((lane % run * use.size // place.scale for lane in range(width)), "i32")
        expected = writer.pure(f"add {type_} {firsts}, {steps}")
        differs = self._masks.from_flags(writer.let(f"icmp ne {type_} {place.indexes}, {expected}"))
        apart = self._masks.any(differs)
        if mask != self._masks.full or not bounds.is_proven(use):
            apart = bounds.any_of([apart, bounds.any_lane_outside(use, place, self._masks.full)])

        def adjacent() -> list[str]:
            start, pointers = bounds.host(use.space, place.base), []
            for lane in range(0, width, run):
                index = writer.let(f"extractelement {type_} {place.indexes}, i32 {lane}")
                index = writer.let(f"{'sext' if place.is_signed else 'zext'} i32 {index} to i64")
                pointers.append(
                    writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, i64 {index}")
                )
            return by_rows(Rows(pointers, tuple(range(0, run * use.size, use.size))))

        return self._choose(use, apart, checked, adjacent, rare=False)

    def _volatile(self, use: Use) -> str:
        return "volatile " if use.value.attr.volatile and use.space in runtime.SPACES else ""

    def _load_uniform(self, use: Use, mask: str) -> list[list[str]]:
        writer, bases = self._writer, self._values.bases(use.address)
        lanes = self._values.width // len(bases)
        if self._values.width == 1 and not self._bounds.is_proven(use):
            return [[item] for item in self._load_scalar(use, self._bounds.wide(use, bases[0]))]
        elements: list[list[str]] = [[] for _ in range(use.length)]
        for row, base in enumerate(bases):
            if len(bases) == 1:
                pointer = self._bounds.pointer(use, base)
            else:
                pointer = self._bounds.pointer(
                    use, base, mask, range(row * lanes, (row + 1) * lanes)
                )
            for index, forms in enumerate(elements):
                place = writer.offset(pointer, index * use.bits // 8)
                forms.append(writer.let(f"load {self._volatile(use)}i{use.bits}, ptr {place}"))
                writer.splat(lanes, f"i{use.bits}", forms[-1])  # next to the load, this is free
        return elements

    def _load_scalar(self, use: Use, address: str) -> list[str]:
        """Each path loads for itself, so that the fast one needs no pointer in a register."""
        writer, (fails, fast, exact), arms = self._writer, self._bounds.check(use, address), []
        for slow in writer.either(fails, rare=True):
            pointer = self._bounds.locate(use, exact()) if slow else fast
            places = (writer.offset(pointer, at) for at in range(0, use.size, use.bits // 8))
            items = [
                writer.let(f"load {self._volatile(use)}i{use.bits}, ptr {at}") for at in places
            ]
            arms.append([f"[{item}, %{writer.label}]" for item in items])
        return [writer.let(f"phi i{use.bits} {a}, {b}") for a, b in zip(*arms, strict=True)]

    def _records(self, use: Use) -> Records:
        return Records(self._values, use, self._volatile(use))

    def _is_worth_transposing(self, use: Use) -> bool:
        """Even where lanes are adjacent: only AVX-512 picks from two registers at will."""
        has_words = use.size >= (16 if use.bits < 32 else 12)
        return has_words and (use.size > 16 or not self._values.isa.has_mask_registers)

    def _load_rows(self, use: Use, rows: Rows) -> list[str]:
        """The whole span is in bounds, so lanes that are off can read too."""
        writer, element = self._writer, f"i{use.bits}"
        places = [(offset - min(rows.offsets)) * 8 // use.bits for offset in rows.offsets]
        span, row = max(places) + use.length, len(places)
        if not _is_dense(use, rows.offsets) or self._is_worth_transposing(use):
            return self._records(use).load(rows.lanes(writer))
        if use.bits < use.given_bits and not any(place * use.bits % 32 for place in places):
            return self._records(use).unpack(self._load_rows(use.as_words(), rows))
        elements: list[list[str]] = [[] for _ in range(use.length)]
        for pointer in rows.pointers:
            type_ = vector_type(span, element)
            whole = writer.let(f"load {self._volatile(use)}{type_}, ptr {pointer}, align 1")
            for index, parts in enumerate(elements):
                picks = [place + index for place in places]
                is_whole = picks == list(range(span))
                parts.append(
                    whole if is_whole else writer.shuffle(span, element, whole, "poison", picks)
                )
        repeats = self._values.width // row // len(rows.pointers)
        vectors = [writer.concatenate(row, element, parts * repeats) for parts in elements]
        return self._as_given(use, vectors)

    def _as_given(self, use: Use, vectors: list[str]) -> list[str]:
        narrow, given = self._values.type(use.bits), self._values.type(use.given_bits)
        if narrow == given:
            return vectors
        return [self._writer.let(f"zext {narrow} {vector} to {given}") for vector in vectors]

    def _gather(self, use: Use, mask: str, place: Indexed) -> list[str]:
        """Narrow elements are read as words, for which every space has slack at its end."""
        writer, values = self._writer, self._values
        has_words = use.size * 8 > max(use.bits, 32)
        if values.is_hot and (has_words or target.has_slow_vector_memory(values.isa)):
            return self._records(use).load(self._pointers(use, self._tamed(use, place, mask)))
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
        return self._records(use).unpack(vectors)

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

    def _store_uniform(self, use: Use, mask: str) -> None:
        """Of lanes that write one place, any may win: here, the lowest."""
        writer, values = self._writer, self._values
        pointer = self._bounds.pointer(use, values.scalar(use.address))
        for index, item in enumerate(use.value.args[1:]):
            if values.is_uniform(item):
                scalar = values.scalar(item)
            else:
                scalar = values.by_lane(item)(self._masks.lowest(mask))
            place, type_ = writer.offset(pointer, index * use.bits // 8), f"i{use.bits}"
            # Cores that all raise one flag would pass its cache line back and forth.
            is_flag = use.space == "global" and use.address.block is item.block is None
            if is_flag and not self._volatile(use):
                old = writer.let(f"load {type_}, ptr {place}")
                with writer.when(writer.let(f"icmp ne {type_} {old}, {scalar}")):
                    writer.do(f"store {type_} {scalar}, ptr {place}")
            else:
                writer.do(f"store {self._volatile(use)}{type_} {scalar}, ptr {place}")

    def _store_rows(self, use: Use, vectors: list[str], mask: str, rows: Rows) -> list[str]:
        writer, masks, width = self._writer, self._masks, self._values.width
        element, row = f"i{use.bits}", len(rows.offsets)
        type_, flags_type = (vector_type(row * use.length, item) for item in (element, "i1"))
        order = sorted(range(row), key=rows.offsets.__getitem__)
        padded = 1 << (use.length - 1).bit_length()
        joined = writer.concatenate(width, element, vectors + ["poison"] * (padded - use.length))
        is_costly = mask != masks.full and not self._values.isa.has_mask_registers
        # One host thread owns all but global memory, so there a store may put back what it found.
        blends = is_costly and use.space != "global"
        tests = is_costly and not blends
        for is_full in writer.either(masks.all(mask)) if tests else [mask == masks.full]:
            if is_full and self._is_worth_transposing(use):
                self._store_records(use, vectors, rows)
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
                writer.do(f"store {self._volatile(use)}{type_} {data}, ptr {pointer}, align 1")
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
                self._store_masked(type_, part, place, mask, own)
                continue
            every = number(sum(1 << lane for lane in set(own)), 64)
            present = writer.let(f"and i64 {active}, {every}")
            with writer.when(writer.let(f"icmp ne i64 {present}, 0")):
                for is_whole in writer.either(writer.let(f"icmp eq i64 {present}, {every}")):
                    if is_whole:
                        writer.do(f"store {type_} {part}, ptr {place}, align 1")
                    else:
                        self._store_masked(type_, part, place, mask, own)

    def _store_masked(self, type_: str, data: str, place: str, mask: str, lanes: list[int]) -> None:
        flags = vector_type(len(lanes), "i1"), self._masks.pick_flags(mask, lanes)
        operands = (type_, data), ("ptr", place), flags
        self._writer.do(self._writer.intrinsic("masked.store", "void", *operands))

    def _store_records(self, use: Use, vectors: list[str], rows: Rows) -> list[str]:
        return self._records(use).store(vectors, rows.lanes(self._writer))

    def _scatter(self, use: Use, vectors: list[str], mask: str, place: Indexed) -> list[str]:
        writer, values = self._writer, self._values
        if values.is_hot and mask == self._masks.full:
            return self._records(use).store(vectors, self._pointers(use, place))
        start = self._bounds.host(use.space, place.base)
        index_of = values.spill(place.indexes, place.index_bits)
        readers = [values.spill(vector, use.bits) for vector in vectors]
        for lane in self._masks.each_lane(mask):
            index = f"i{place.index_bits} {index_of(lane)}"
            pointer = writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, {index}")
            for position, read in enumerate(readers):
                item, at = read(lane), writer.offset(pointer, position * use.bits // 8)
                writer.do(f"store {self._volatile(use)}i{use.bits} {item}, ptr {at}")
        return []

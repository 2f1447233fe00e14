"""Loads and stores, by the cheapest means that the address's shape allows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.cpu import runtime, target
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.outline import outlined
from lanewise.cpu.shapes import Level, Shape
from lanewise.cpu.slow_path import SlowPath
from lanewise.cpu.tables import Table, as_table, can_look_up, look_up
from lanewise.cpu.text import literal
from lanewise.cpu.transfers import Rows, Transfers, is_dense
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value

_MOST_INLINE_LANES = 400  # of all gathers and scatters, each lane of which is code of its own
_LONGEST_SPAN = 1 << 28

Arm = Callable[[], list[str]]  # emits one way to do an access, and gives the vectors loaded


def _regular_offsets(use: Use, shape: Shape) -> tuple[int, ...]:
    """The offsets within a row, if they are known and all aligned alike."""
    offsets = shape.offsets
    fits = offsets and max(offsets) - min(offsets) < _LONGEST_SPAN
    return offsets if fits and not any((o - offsets[0]) % use.unit for o in offsets) else ()


def _tiles(use: Use, offsets: tuple[int, ...]) -> bool:
    low = min(offsets)
    return sorted(offsets) == list(range(low, low + use.size * len(offsets), use.size))


class Accesses:
    def __init__(self, values: Values, bounds: Bounds) -> None:
        self._values, self._bounds = values, bounds
        self._writer, self._masks = values.writer, values.masks
        self._transfers, self._slow = Transfers(values, bounds), SlowPath(values)
        self.kinds: list[tuple[Value, str]] = []  # how each access was done
        shapes = values.shapes
        addresses = (
            value.args[0]
            for flow in shapes.flows
            for value in flow.function.values()
            if value.op in ("load", "store")
        )
        gathers = sum(shapes[address].level is Level.LANE for address in addresses)
        is_by_lane = target.has_slow_vector_memory(values.isa)
        self._has_room = gathers * values.width <= _MOST_INLINE_LANES * (1 if is_by_lane else 4)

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
            self._slow.access(use, place, mask)
            operands = (self._slow.buffered(use, index) for index in range(use.length))
            type_ = self._values.type(use.bits)
            return self._transfers.as_given(
                use, [self._writer.let(f"load {type_}, {at}") for at in operands]
            )

        by_rows = partial(self._transfers.load_rows, use)
        offsets = _regular_offsets(use, shape)
        # Lanes that are off read too, and if they lie far apart they may well be out of bounds.
        reads_all = mask == self._masks.full or self._bounds.is_proven(use)
        if offsets and (reads_all or is_dense(use, offsets)):
            self.kinds.append((value, "contiguous" if _tiles(use, offsets) else "strided"))
            emit = partial(self._regular, use, mask, by_rows, slowly)
            vectors = self._compactly(use, emit, _tiles(use, offsets))
        elif table := as_table(self._values, self._bounds, use):
            self.kinds.append((value, "looked up"))
            emit = partial(self._look_up, use, mask, table, slowly)
            vectors = self._if_adjacent(use, mask, by_rows, emit) or emit()
        else:
            self.kinds.append((value, "gathered"))
            vectors = self._irregular(
                use, mask, by_rows, partial(self._transfers.gather, use, mask), slowly
            )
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
                at = self._slow.buffered(use, index)
                self._writer.do(f"store {self._values.type(use.bits)} {vector}, {at}")
            self._slow.access(use, place, mask)
            return []

        offsets = _regular_offsets(use, shape)
        by_rows = partial(self._transfers.store_rows, use, vectors, mask)
        has_all_rows = self._values.base_count(shape) == self._values.geometry.rows
        if offsets and has_all_rows and _tiles(use, offsets):
            self.kinds.append((value, "contiguous"))
            self._compactly(use, partial(self._regular, use, mask, by_rows, slowly), is_short=True)
        elif offsets and has_all_rows and self._transfers.can_store_apart(use, offsets):
            self.kinds.append((value, "strided"))
            apart = partial(self._transfers.store_apart, use, vectors, mask)
            self._compactly(use, partial(self._regular, use, mask, apart, slowly))
        elif offsets and has_all_rows and mask == self._masks.full:
            self.kinds.append((value, "strided"))
            singly = partial(self._transfers.store_records, use, vectors)
            self._compactly(use, partial(self._regular, use, mask, singly, slowly))
        else:
            self.kinds.append((value, "scattered"))
            self._irregular(
                use, mask, by_rows, partial(self._transfers.scatter, use, vectors, mask), slowly
            )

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
        if bounds.is_proven(use):
            pointers = [self._writer.offset(row, low) for row in bounds.proven_rows(use)]
            return fast(Rows(pointers, shape.offsets))
        starts = [
            self._values.wide(use.address.bits, base) for base in self._values.bases(use.address)
        ]
        starts = [
            self._writer.pure(f"add i64 {start}, {low}") if low else start for start in starts
        ]
        rows = Rows([bounds.host(use.space, start) for start in starts], shape.offsets)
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

        if self._has_room and self._may_be_near(use, place):
            near = partial(self._if_near, use, mask, checked)
            return self._if_adjacent(use, mask, by_rows, near) or near()
        vectors = self._if_adjacent(use, mask, by_rows, checked)
        return self._compactly(use, checked) if vectors is None else vectors

    def _if_adjacent(
        self, use: Use, mask: str, by_rows: Callable[[Rows], list[str]], otherwise: Arm
    ) -> list[str] | None:
        """Index arithmetic that the shapes cannot follow often leaves neighbours adjacent.

        Gives None, and emits neither way, where that is not worth a test.
        """
        values, place = self._values, self._bounds.index(use)
        run = min(values.geometry.row, values.isa.vector_bits // 32)
        is_hot = values.is_hot and use.space in runtime.SPACES
        may_be_adjacent = is_hot and values.shapes.may_be_adjacent(use.address)
        if not (may_be_adjacent and place.index_bits == 32 and use.size % place.scale == 0):
            return None
        steps = (lane % run * use.size // place.scale for lane in range(values.width))
        apart = self._strays(use, mask, run, f"ne {{}}, {literal(steps, 'i32')}")

        def adjacent() -> list[str]:
            offsets = tuple(range(0, run * use.size, use.size))
            return by_rows(Rows(self._first_pointers(use, run), offsets))

        return self._choose(use, apart, otherwise, adjacent, rare=False)

    def _may_be_near(self, use: Use, place: Indexed) -> bool:
        values, lanes = self._values, self._values.isa.vector_bits // 32
        is_computed = use.address not in values.shapes.from_data and values.geometry.row >= lanes
        is_short = place.index_bits == 32 and place.scale <= 8
        return is_computed and is_short and can_look_up(values, use)

    def _if_near(self, use: Use, mask: str, otherwise: Arm) -> list[str]:
        """Resampling and butterflies keep a register's lanes within the span of two."""
        place, lanes = self._bounds.index(use), self._values.isa.vector_bits // 32
        size = 8 * lanes
        far = self._strays(use, mask, lanes, f"ugt {{}}, splat (i32 {(size - use.size) // place.scale})")

        def near() -> list[str]:
            onward = place._replace(indexes=self._past_first(place, lanes))
            return look_up(self._values, use, self._first_pointers(use, lanes), size, onward)

        return self._choose(use, far, otherwise, near, rare=False)

    def _past_first(self, place: Indexed, run: int) -> str:
        """Each lane's index less that of the first lane in its run."""
        writer, width = self._writer, self._values.width
        picks = (lane - lane % run for lane in range(width))
        firsts = writer.shuffle(width, "i32", place.indexes, "poison", picks)
        return writer.pure(f"sub {self._values.type(32)} {place.indexes}, {firsts}")

    def _strays(self, use: Use, mask: str, run: int, test: str) -> str:
        """Whether any lane, on or off, is out of bounds or meets this test of `_past_first`."""
        bounds, masks, place = self._bounds, self._masks, self._bounds.index(use)
        operand = f"{self._values.type(32)} {self._past_first(place, run)}"
        strays = masks.any(masks.from_flags(self._writer.let(f"icmp {test.format(operand)}")))
        if mask == masks.full and bounds.is_proven(use):
            return strays
        return bounds.any_of([strays, bounds.any_lane_outside(use, place, masks.full)])

    def _first_pointers(self, use: Use, run: int) -> list[str]:
        writer, place, pointers = self._writer, self._bounds.index(use), []
        start = self._bounds.host(use.space, place.base)
        for lane in range(0, self._values.width, run):
            index = f"extractelement {self._values.type(32)} {place.indexes}, i32 {lane}"
            index = f"{'sext' if place.is_signed else 'zext'} i32 {writer.let(index)} to i64"
            step = f"[{place.scale} x i8], ptr {start}, i64 {writer.let(index)}"
            pointers.append(writer.let(f"getelementptr {step}"))
        return pointers

    def _look_up(
        self, use: Use, mask: str, table: Table, slowly: Callable[[Indexed], list[str]]
    ) -> list[str]:
        bounds, place = self._bounds, self._bounds.index(use)
        start = bounds.host(use.space, table.place.base)
        fast = partial(look_up, self._values, use, [start], table.size, table.place)
        if use.space == "global":  # one test covers the whole table
            with self._values.hoisting(place.is_fixed):
                failed = bounds.is_outside(use, place.base, table.size, False)
        elif bounds.is_proven(use):
            return fast()
        else:
            failed = bounds.any_lane_outside(use, place, mask)
        return self._choose(use, failed, partial(slowly, place), fast, rare=True)

    def _load_uniform(self, use: Use, mask: str) -> list[list[str]]:
        writer, bases = self._writer, self._values.bases(use.address)
        lanes = self._values.width // len(bases)
        if self._values.width == 1 and not self._bounds.is_proven(use):
            return [
                [item]
                for item in self._load_scalar(use, self._values.wide(use.address.bits, bases[0]))
            ]
        elements: list[list[str]] = [[] for _ in range(use.length)]
        for row, base in enumerate(bases):
            if self._bounds.is_proven(use):
                pointer = self._bounds.proven_rows(use)[row]
            elif len(bases) == 1:
                pointer = self._bounds.pointer(use, base)
            else:
                pointer = self._bounds.pointer(
                    use, base, mask, range(row * lanes, (row + 1) * lanes)
                )
            for index, forms in enumerate(elements):
                place = writer.offset(pointer, index * use.bits // 8)
                forms.append(writer.let(f"load {use.volatile}i{use.bits}, ptr {place}"))
                writer.splat(lanes, f"i{use.bits}", forms[-1])  # next to the load, this is free
        return elements

    def _load_scalar(self, use: Use, address: str) -> list[str]:
        """Each path loads for itself, so that the fast one needs no pointer in a register."""
        writer, (fails, fast, exact), arms = self._writer, self._bounds.check(use, address), []
        for slow in writer.either(fails, rare=True):
            pointer = self._slow.locate(use, exact()) if slow else fast
            places = (writer.offset(pointer, at) for at in range(0, use.size, use.bits // 8))
            items = [writer.let(f"load {use.volatile}i{use.bits}, ptr {at}") for at in places]
            arms.append([f"[{item}, %{writer.label}]" for item in items])
        return [writer.let(f"phi i{use.bits} {a}, {b}") for a, b in zip(*arms, strict=True)]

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
            if is_flag and not use.volatile:
                old = writer.let(f"load {type_}, ptr {place}")
                with writer.when(writer.let(f"icmp ne {type_} {old}, {scalar}")):
                    writer.do(f"store {type_} {scalar}, ptr {place}")
            else:
                writer.do(f"store {use.volatile}{type_} {scalar}, ptr {place}")

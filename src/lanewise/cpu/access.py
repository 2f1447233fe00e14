"""Loads and stores, by the cheapest means that the address's shape allows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.cpu import runtime
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.irregular import Irregular
from lanewise.cpu.shapes import Level, Shape
from lanewise.cpu.slow_path import SlowPath
from lanewise.cpu.transfers import Rows, Transfers, is_dense
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.values import Values
from lanewise.cpu.ways import Ways
from lanewise.ssa.ir import Value

_LONGEST_SPAN = 1 << 28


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
        self._ways = Ways(values, bounds)

    def _use(self, value: Value, action: int) -> Use:
        return self._bounds.use(value, action, value.attr.bits, value.attr.count)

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
            vectors = self._ways.compactly(use, emit, _tiles(use, offsets))
        else:
            lanes = Irregular(self._ways, use, mask, by_rows, slowly)
            self.kinds.append((value, "looked up" if lanes.table else "gathered"))
            vectors = lanes.emit(partial(self._transfers.gather, use, mask))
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
            self._ways.compactly(
                use, partial(self._regular, use, mask, by_rows, slowly), is_short=True
            )
        elif offsets and has_all_rows and self._transfers.can_store_apart(use, offsets):
            self.kinds.append((value, "strided"))
            apart = partial(self._transfers.store_apart, use, vectors, mask)
            self._ways.compactly(use, partial(self._regular, use, mask, apart, slowly))
        elif offsets and has_all_rows and mask == self._masks.full:
            self.kinds.append((value, "strided"))
            singly = partial(self._transfers.store_records, use, vectors)
            self._ways.compactly(use, partial(self._regular, use, mask, singly, slowly))
        else:
            self.kinds.append((value, "scattered"))
            lanes = Irregular(self._ways, use, mask, by_rows, slowly)
            lanes.emit(partial(self._transfers.scatter, use, vectors, mask))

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
        return self._ways.choose(use, failed, partial(slowly, None), partial(fast, rows), rare=True)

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

"""Accesses whose lanes follow no known pattern. A quick test often finds one as they run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.cpu import runtime
from lanewise.cpu.tables import as_table, can_look_up, look_up
from lanewise.cpu.text import literal
from lanewise.cpu.transfers import Rows
from lanewise.cpu.uses import Indexed, Use
from lanewise.cpu.ways import Way, Ways

_LONGEST_NEAR_SCALE = 8

ByIndex = Callable[[Indexed], list[str]]


class Irregular:
    """One access. `by_rows` does it for runs of adjacent lanes, and `slowly` exactly."""

    def __init__(
        self, ways: Ways, use: Use, mask: str, by_rows: Callable[[Rows], list[str]], slowly: ByIndex
    ) -> None:
        self._ways, self._values, self._bounds = ways, ways.values, ways.bounds
        self._use, self._mask, self._by_rows = use, mask, by_rows
        self._place = ways.bounds.index(use)
        self._slowly = partial(slowly, self._place)
        self._lanes = ways.values.isa.vector_bits // 32  # of a register
        self.table = as_table(ways.values, ways.bounds, use)

    def emit(self, by_lanes: ByIndex) -> list[str]:
        way: Way = partial(self._checked, by_lanes)
        if self.table:
            way = self._from_table
        elif self._may_be_near():
            way = partial(self._if_near, way)
        elif not self._adjacent_run():
            return self._ways.compactly(self._use, way)
        return self._if_adjacent(way) if self._adjacent_run() else way()

    def _checked(self, by_lanes: ByIndex) -> list[str]:
        use, bounds, place = self._use, self._bounds, self._place
        if bounds.is_proven(use):
            return by_lanes(bounds.with_signed_indexes(use, place))
        failed = bounds.any_lane_outside(use, place, self._mask)
        return self._ways.choose(use, failed, self._slowly, partial(by_lanes, place), rare=True)

    def _from_table(self) -> list[str]:
        use, bounds, place = self._use, self._bounds, self._place
        assert self.table is not None
        start = bounds.host(use.space, self.table.place.base)
        fast = partial(look_up, self._values, use, [start], self.table.size, self.table.place)
        if use.space == "global":  # one test covers the whole table
            with self._values.hoisting(place.is_fixed):
                failed = bounds.is_outside(use, place.base, self.table.size, False)
        elif bounds.is_proven(use):
            return fast()
        else:
            failed = bounds.any_lane_outside(use, place, self._mask)
        return self._ways.choose(use, failed, self._slowly, fast, rare=True)

    def _adjacent_run(self) -> int:
        """How many lanes at a time are likely to be adjacent, or 0."""
        values, use, place = self._values, self._use, self._place
        is_hot = values.is_hot and use.space in runtime.SPACES
        if not (is_hot and place.index_bits == 32 and use.size % place.scale == 0):
            return 0
        return min(values.shapes.likely_run(use.address), self._lanes)

    def _if_adjacent(self, otherwise: Way) -> list[str]:
        use, run = self._use, self._adjacent_run()
        steps = (lane % run * use.size // self._place.scale for lane in range(self._values.width))
        apart = self._strays(run, "ne", literal(steps, "i32"))

        def adjacent() -> list[str]:
            offsets = tuple(range(0, run * use.size, use.size))
            return self._by_rows(Rows(self._first_pointers(run), offsets))

        return self._ways.choose(use, apart, otherwise, adjacent)

    def _may_be_near(self) -> bool:
        values, use, place = self._values, self._use, self._place
        is_computed = use.address not in values.shapes.from_data
        has_runs = values.shapes.unbroken_run(use.address) >= self._lanes
        is_short = place.index_bits == 32 and place.scale <= _LONGEST_NEAR_SCALE
        is_likely = is_computed and has_runs and is_short
        return is_likely and self._ways.has_room and can_look_up(values, use)

    def _if_near(self, otherwise: Way) -> list[str]:
        """Resampling and butterflies keep a register's lanes within the span of two."""
        use, lanes, size = self._use, self._lanes, 8 * self._lanes
        far = self._strays(lanes, "ugt", f"splat (i32 {(size - use.size) // self._place.scale})")

        def near() -> list[str]:
            onward = self._place._replace(indexes=self._past_first(lanes))
            return look_up(self._values, use, self._first_pointers(lanes), size, onward)

        return self._ways.choose(use, far, otherwise, near)

    def _past_first(self, run: int) -> str:
        """Each lane's index less that of the first lane in its run."""
        values, indexes = self._values, self._place.indexes
        picks = (lane - lane % run for lane in range(values.width))
        firsts = values.writer.shuffle(values.width, "i32", indexes, "poison", picks)
        return values.writer.pure(f"sub {values.type(32)} {indexes}, {firsts}")

    def _strays(self, run: int, relation: str, other: str) -> str:
        """Whether any lane, on or off, is out of bounds or has `_past_first` in this relation."""
        values, bounds, masks = self._values, self._bounds, self._values.masks
        test = f"icmp {relation} {values.type(32)} {self._past_first(run)}, {other}"
        strays = masks.any(masks.from_flags(values.writer.let(test)))
        if self._mask == masks.full and bounds.is_proven(self._use):
            return strays
        return bounds.any_of([strays, bounds.any_lane_outside(self._use, self._place, masks.full)])

    def _first_pointers(self, run: int) -> list[str]:
        values, writer, place, pointers = self._values, self._values.writer, self._place, []
        start = self._bounds.host(self._use.space, place.base)
        for lane in range(0, values.width, run):
            index = writer.let(f"extractelement {values.type(32)} {place.indexes}, i32 {lane}")
            index = writer.let(f"{'sext' if place.is_signed else 'zext'} i32 {index} to i64")
            pointers.append(
                writer.let(f"getelementptr [{place.scale} x i8], ptr {start}, i64 {index}")
            )
        return pointers

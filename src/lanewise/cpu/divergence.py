"""Finds every value's shape, and where threads that a branch has parted meet again."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial, reduce
from heapq import heappop, heappush
from operator import or_

from lanewise.cpu.geometry import Geometry
from lanewise.cpu.regions import Region, Slot, pause_of
from lanewise.cpu.shapes import VARYING, Level, Shape, merge, transfer
from lanewise.ssa.build import TRUE, real
from lanewise.ssa.graph import Dominators, immediate_dominators, reverse_postorder, spread_to_users
from lanewise.ssa.ir import Block, Function, Site, Value
from lanewise.ssa.loops import Forest, Loop
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.rewrite import negated

_HUGE = 2.0**16
_WITH_PARTS = ("load", "routine")
_GANG_QUERIES = ("ballot", "every_lane", "live_lanes", "live_threads", "clock", "scratch")
_RUNS = (4, 8, 16, 32)


def always_traps(block: Block) -> bool:
    """Whether threads that come here end with the launch, and so need meet nobody again."""
    traps = (value.op == "trap" and value.args[0] is TRUE for value in block.body)
    return not block.successors and any(traps)


def _seldom(test: Value, outcome: bool) -> bool:
    """Floats are seldom huge."""
    if (opposite := negated(test)) is not None:
        return _seldom(opposite, not outcome)
    if test.op == ("and" if outcome else "or"):
        return any(_seldom(arg, outcome) for arg in test.args)
    if test.op != "fcmp":
        return False
    is_less = test.attr[1:] in ("lt", "le")
    if not is_less and test.attr[1:] not in ("gt", "ge"):
        return False
    size, limit = test.args if is_less != outcome else test.args[::-1]
    return (
        size.op != "const"
        and real(_HUGE, limit.bits).attr <= (limit.known or 0) < 1 << limit.bits - 1
    )


class Flow:
    """One region's structure, and the level at which threads part and meet in it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.forest = Forest(function)
        self.dominators = Dominators(function)
        self.order = self.forest.compact_order()
        self.place = {block: index for index, block in enumerate(self.order)}
        self.branches: dict[Block, Level] = {}
        self.joins: dict[Block, Level] = {}  # threads may arrive by different edges, or trips
        self.loops: dict[Loop, Level] = {}  # threads may leave at different trips

    @cached_property
    def rare(self) -> set[Block]:
        """A guess at the blocks that hardly ever run, which should not shape the rest."""
        rare: set[Block] = set()
        for block in self.order[1:]:
            source = self.dominators.parent[block]
            test = source.condition if block.predecessors == [source] else None
            if source in rare or (
                test is not None and _seldom(test, block is source.successors[0])
            ):
                rare.add(block)
        return rare

    def part_at(self, branch: Block, level: Level) -> None:
        """Follows each side under its own label. Where two labels meet, threads may too."""
        self.branches[branch] = level
        labels: dict[Block, Block] = {}
        frontier: list[int] = []
        returning: dict[Block, Loop] = {}

        def reach(block: Block, label: Block) -> None:
            if block not in labels:
                labels[block] = label
                if not always_traps(block):
                    heappush(frontier, self.place[block])
            elif labels[block] is not label:
                labels[block] = block
                self.joins[block] = max(self.joins.get(block, level), level)

        def leave(block: Block, label: Block | None) -> None:
            for successor in block.successors:
                if self.place[successor] > self.place[block]:
                    reach(successor, label or successor)
                elif branch in (loop := self.forest.headed_by[successor]).members:
                    returning[block] = loop
            # Some go round again while others have left.
            if block in returning and frontier:
                loop = returning[block]
                self.loops[loop] = max(self.loops.get(loop, level), level)
                for _, target in loop.exits:
                    reach(target, block)
                    reach(target, target)

        leave(branch, None)
        while len(frontier) > 1:
            block = self.order[heappop(frontier)]
            leave(block, labels[block])

    def is_divergent(self, where: Block | Loop) -> bool:
        level = self.loops.get(where) if isinstance(where, Loop) else self.joins.get(where)
        return level is not None and level > Level.GANG


def _slot_floors(region: Region) -> dict[Slot, Level]:
    """The widest group that can share one copy of each slot that the region saves."""
    saved: dict[Slot, set[Value | None]] = {}
    for block in region.function.blocks:
        if pause := pause_of(block):
            args = (*block.body[-1].args, *[None] * len(pause.unchanged))
            for slot, arg in zip(pause.slots + pause.unchanged, args, strict=True):
                saved.setdefault(slot, set()).add(arg)
    if not region.takes_turns:
        return dict.fromkeys(saved, Level.BLOCK)
    # Lanes that stop at different places, or run at different times, may differ.
    return {
        slot: Level.GANG if region.starts_whole and len(args) == 1 else Level.LANE
        for slot, args in saved.items()
    }


class Divergence:
    """An optimistic fixed point over all regions, which slots connect like phis."""

    def __init__(self, regions: list[Region], geometry: Geometry) -> None:
        self.flows = [Flow(region.function) for region in regions]
        self.shapes: dict[Value, Shape] = {}
        self.slots: dict[Slot, Shape] = {}
        self.geometry = geometry
        self._floors = dict(zip(self.flows, map(_slot_floors, regions), strict=True))
        self._changed = True
        while self._changed:
            self._changed = False
            for flow in self.flows:
                self._sweep(flow)

    @cached_property
    def from_data(self) -> set[Value]:
        """The values that follow what each thread has loaded, rather than its place alone."""
        return self._downstream(lambda value: value.op in ("load", "atomic", "restore"))

    def _scaled_run(self, value: Value) -> int:
        """For a product, how many lanes at a time share their factors, as after `tid / 8`."""
        factors = [self[arg] for arg in value.args] if value.op in ("mul", "shl") else []
        return min((shape.equal_run for shape in factors if shape.offsets), default=0)

    @cached_property
    def _stretched(self) -> set[Value]:
        def stretches(value: Value) -> bool:
            return 0 < self._scaled_run(value) < _RUNS[0] or value.op.startswith("float_to")

        return self._downstream(stretches)

    @cached_property
    def _broken(self) -> dict[int, set[Value]]:
        return {run: self._downstream(partial(self._breaks_at, run)) for run in _RUNS}

    def _breaks_at(self, run: int, value: Value) -> bool:
        return self._scaled_run(value) == run

    def unbroken_run(self, address: Value) -> int:
        """How many lanes at a time are likely to lie in one row of an array."""
        runs = (run for run, broken in self._broken.items() if address in broken)
        return next(runs, self.geometry.row)

    def likely_run(self, address: Value) -> int:
        """How many lanes at a time are likely to be adjacent although their shape is unknown."""
        across = self.geometry.extents[0]
        has_runs = across % self.geometry.row == 0 or across > 2 * self.geometry.width
        is_unknown = has_runs and self[address].level is Level.LANE
        is_likely = is_unknown and address not in self.from_data and address not in self._stretched
        return self.unbroken_run(address) if is_likely else 0

    def _downstream(self, is_source: Callable[[Value], bool]) -> set[Value]:
        varying = [
            v for f in self.flows for v in f.function.values() if self[v].level is Level.LANE
        ]
        return spread_to_users(varying, filter(is_source, varying))

    def counts_in_step(self, loop: Loop) -> bool:
        """Whether lanes leave only by a count that they share, and so only in the last trip."""
        latch = loop.latches[0]
        if latch.condition is None or [source for source, _ in loop.exits] != [latch]:
            return False
        return all(self[arg].level is not Level.LANE for arg in latch.condition.args)

    def is_uniform(self, value: Value) -> bool:
        return self[value].spread <= Level.GANG

    def __getitem__(self, value: Value) -> Shape:
        return self._find(value) or VARYING

    def _find(self, value: Value) -> Shape | None:
        if value.block is None and value not in self.shapes:
            self.shapes[value] = self._input(value)
        return self.shapes.get(value)

    def _input(self, value: Value) -> Shape:
        row = self.geometry.row
        if value.op != "lane":
            return Shape(Level.GANG if value.op == "gang" else Level.BLOCK, (), value.low_zeros)
        if self.geometry.rows == 1:
            return Shape(Level.BLOCK, tuple(range(row)), 31)
        return Shape(Level.ROW, tuple(range(row)), row.bit_length() - 1)

    def _sweep(self, flow: Flow) -> None:
        shapes = self.shapes
        for block in flow.order:
            join = flow.joins.get(block, Level.BLOCK)
            for phi in block.phis:
                shape = shapes.get(phi)
                for arg in phi.args:
                    if incoming := self._find(arg):
                        shape = merge(shape, incoming, Level.LANE if join > Level.GANG else join)
                self._update(phi, shape)
            for value in block.body:
                if shapes.get(value) is not VARYING and (value.bits or value.op in _WITH_PARTS):
                    self._update(value, self._derive(value))
            if pause := pause_of(block):
                for slot, arg in zip(pause.slots, block.body[-1].args, strict=True):
                    if saved := self._find(arg):
                        shape = merge(self.slots.get(slot), saved, self._floors[flow][slot])
                        self._changed |= shape != self.slots.get(slot)
                        self.slots[slot] = shape
            condition = None if block.condition is None else self._find(block.condition)
            if condition and condition.spread > flow.branches.get(block, Level.BLOCK):
                flow.part_at(block, condition.spread)
                self._changed = True

    def _update(self, value: Value, shape: Shape | None) -> None:
        if shape and shape != self.shapes.get(value):
            self.shapes[value], self._changed = shape, True

    def _derive(self, value: Value) -> Shape | None:
        if value.op == "restore":
            return self.slots.get(value.attr)
        is_alone = self.geometry.width == 1 and value.op in ("atomic", "service")
        if is_alone or value.op in _GANG_QUERIES:  # so scalar code has no vectors at all
            return Shape(Level.GANG)
        args = []
        for arg in value.args:
            if not (shape := self._find(arg)):
                return None
            args.append(shape)
        if value.op == "load":
            # Threads that read one address between two barriers see one value, or else they race.
            own = value.attr.volatile or value.attr.space == "private"
            level = max(args[0].spread, Level.GANG if own else Level.BLOCK)
            return VARYING if level is Level.LANE else Shape(level)
        if value.op == "shuffle":
            if args[0].spread <= Level.GANG:
                return args[0]
            return Shape(Level.GANG) if args[1].spread <= Level.GANG else VARYING
        return transfer(value, args) if OPERATIONS[value.op].pure else VARYING


def parts_for_good(flow: Flow, counting_exits: bool) -> bool:
    """Whether threads of a block may end the region at different stops, or else also by exiting."""
    end = Block()
    ends = [
        block
        for block in flow.order
        if pause_of(block) or (counting_exits and not block.successors and not always_traps(block))
    ]
    order = reverse_postorder(end, lambda block: ends if block is end else block.predecessors)
    rejoins = immediate_dominators(order, lambda block: block.successors or [end])
    stops = [block for block in ends if pause_of(block)]
    before_stop = set(reverse_postorder(end, lambda b: stops if b is end else b.predecessors))
    return any(rejoins[branch] is end for branch in flow.branches if branch in before_stop)


def crossing_syncs(flow: Flow) -> set[Site | None]:
    """The warp syncs on opposite sides of a divergent branch, where each may wait for the other."""
    waits: list[Value] = []
    ahead: dict[Block, int] = {}  # the syncs that can follow in this trip or after it, as bits
    crossing = 0
    for block in reversed(flow.order):
        sides = []
        for target in block.successors:
            repeats = flow.place[target] <= flow.place[block]
            onward = (
                [exit for _, exit in flow.forest.headed_by[target].exits] if repeats else [target]
            )
            sides.append(reduce(or_, (ahead.get(item, 0) for item in onward), 0))
        if flow.branches.get(block, Level.BLOCK) > Level.GANG:
            left, right = sides
            crossing |= left ^ right if left & ~right and right & ~left else 0
        ahead[block] = reduce(or_, sides, 0)
        for value in block.body:
            is_sync = value.op == "warp_sync" and value.attr != "aligned"
            # Lanes that stop at a barrier are missing from a sync on the other side, too.
            if is_sync or (value.op == "suspend" and value.attr.reason == "barrier"):
                ahead[block] |= 1 << len(waits)
                waits.append(value)
    return {
        wait.site
        for number, wait in enumerate(waits)
        if crossing >> number & 1 and wait.op == "warp_sync"
    }

"""Brings the lanes of a warp together again after branches, and before they exchange values.

Lanes that part stay apart until told otherwise. `BSSY` records who enters a region, and `BSYNC` at
its end waits for those that have not exited. That is for speed alone: what needs other lanes
also waits for them itself, unless no branch can have parted them.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import Any, NamedTuple

from lanewise.sass.backend.native import WHOLE_WARP, opcode_of
from lanewise.sass.backend.predicate import unguarded
from lanewise.ssa.build import TRUE
from lanewise.ssa.graph import (
    Dominators,
    immediate_dominators,
    reverse_postorder,
    sort_blocks,
    uses,
)
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.loops import Forest, gather_edges, normalise_loops
from lanewise.ssa.operations import OPERATIONS

_BARRIERS = 16
_TIMED = {op for op, operation in OPERATIONS.items() if not operation.pure}
_FIRST_KEPT_BY_CALLS = 6
_UNALIGNED = (
    "SHFL",
    "VOTE",
    "MATCH",
    "REDUX",
    "NOP",
    "UCGABAR_ARV",
    "UCGABAR_WAIT",
)  # may meet a twin elsewhere in the code
_SAME_IN_A_BLOCK = ("SR_CTAID.X", "SR_CTAID.Y", "SR_CTAID.Z")


class Meeting(NamedTuple):
    """How the lanes of an `exchange` or a `barrier` come together. It becomes the attribute."""

    what: Any  # the attribute that it had
    waits: bool  # they may be apart
    crosses: bool  # they may even be at different instructions


def _is_dead_end(block: Block) -> bool:
    """Whether lanes that come here just leave, so that nobody need wait for them."""
    if block.successors:
        return False
    stops = ((v.op == "trap" and v.args[0] is TRUE) or v.attr == "__assertfail" for v in block.body)
    return not block.body or any(stops)


class _Flow:
    """Post-dominators, as they would be without the dead ends."""

    def __init__(self, function: Function) -> None:
        blocks, self.end = function.blocks, Block()
        self.following = {
            block: [other for other in block.successors if not _is_dead_end(other)] or [self.end]
            for block in blocks
        }
        preceding: dict[Block, list[Block]] = {block: [] for block in (*blocks, self.end)}
        for block in blocks:
            for other in self.following[block]:
                preceding[other].append(block)
        reached = set(reverse_postorder(self.end, preceding.__getitem__))
        for block in reversed(blocks):  # a loop that nothing else leaves ends at its last block
            if block not in reached:
                self.following[block].append(self.end)
                preceding[self.end].append(block)
                fresh = reverse_postorder(
                    block, lambda b: [p for p in preceding[b] if p not in reached]
                )
                reached.update(fresh)
        order = reverse_postorder(self.end, preceding.__getitem__)
        self.after = immediate_dominators(order, self.following.__getitem__)

    def leads(self, block: Block, join: Block) -> bool:
        while block is not join and block is not self.end:
            block = self.after[block]
        return block is join


def _is_broadcast(value: Value) -> bool:
    """Whether a whole warp gets one result, whatever its lanes gave."""
    if value.op != "exchange" or value.args[0] is not WHOLE_WARP:
        return False
    if value.attr.startswith("SHFL.IDX"):
        lane, *clamp = value.args[2:]
        return lane.op == "const" and all(limit.known == 31 for limit in clamp)
    return opcode_of(value.attr) in ("VOTE", "REDUX")


def _is_source_of_difference(value: Value) -> bool:
    if value.op == "machine":
        return bool(value.attr.startswith("S2R") and not value.attr.endswith(_SAME_IN_A_BLOCK))
    if value.op not in _TIMED:
        return False
    op, attr = unguarded(value)
    if op == "load":
        return bool(attr.space in ("local", "generic") or attr.volatile)
    return not _is_broadcast(value)


class _Divergence:
    """Which values may differ between lanes, and which blocks only some lanes may be in."""

    def __init__(self, function: Function, flow: _Flow) -> None:
        self.varying: set[Value] = set()
        self.parted: set[Block] = set()
        self._flow = flow
        users: dict[Value, list[Value]] = defaultdict(list)
        branches: dict[Value, list[Block]] = {}
        self._split: set[Block] = set()
        self._values: list[Value] = []
        self._blocks: list[Block] = []
        varying = self.varying
        for block in function.blocks:  # one sweep settles most, and only the rest need `users`
            for value in block.phis + block.body:
                args = () if value.op == "exchange" and _is_broadcast(value) else value.args
                if not varying.isdisjoint(args) or (
                    value.op != "phi" and _is_source_of_difference(value)
                ):
                    varying.add(value)
                else:
                    for arg in args:
                        users[arg].append(value)
            if block.condition is not None:
                branches.setdefault(block.condition, []).append(block)
        self._values += [*varying.intersection(users), *varying.intersection(branches)]
        varying.difference_update(self._values)
        while self._values:
            found = set(self._values) - self.varying
            self.varying |= found
            self._values = list(chain.from_iterable(map(users.__getitem__, found)))
            self._blocks += chain.from_iterable(map(branches.__getitem__, branches.keys() & found))
            while self._blocks:
                self._part(self._blocks.pop())

    def _part(self, branch: Block) -> None:
        if branch in self._split or len(branch.successors) < 2:
            return
        self._split.add(branch)
        join = self._flow.after[branch]
        self.parted.update(filter(_is_dead_end, branch.successors))
        if len(self._flow.following[branch]) > 1:
            self._values += join.phis
        for block in self._flow.following[branch]:
            while block is not join:
                if block not in self.parted:
                    self.parted.add(block)
                    self._blocks.append(block)
                    self._values += [*block.phis, *[v for v in block.body if v.op in _TIMED]]
                block = self._flow.after[block]


def _insert(block: Block, index: int, text: str) -> None:
    value = Value("machine_effect", 0, [], text)
    value.block = block
    block.body.insert(index, value)


def _region(start: Block, join: Block, tree: Dominators) -> set[Block] | None:
    """The blocks between, if lanes can enter them only from the start."""
    region: set[Block] = set()
    waiting = list(start.successors)
    while waiting:
        block = waiting.pop()
        if block is not join and block not in region and not _is_dead_end(block):
            if block is start or not tree.dominates(start, block):
                return None
            region.add(block)
            waiting += block.successors
    sources = (source for block in region for source in block.predecessors)
    return region if all(source is start or source in region for source in sources) else None


def _mark_regions(function: Function, flow: _Flow, branches: list[Block], first: int) -> None:
    tree = Dominators(function)
    regions: list[tuple[Block, Block, set[Block]]] = []
    covered: set[tuple[Block, Block]] = set()
    for branch in branches:
        join, start = flow.after[branch], branch
        if join is flow.end or (branch, join) in covered:
            continue
        # The region opens outside any loop that the branch leaves.
        while start is not join and flow.leads(start, join):
            if (region := _region(start, join, tree)) is not None:
                regions.append((start, join, region))
                covered.update((block, join) for block in region)
                break
            if start is function.blocks[0]:
                break
            start = tree.parent[start]
    regions.sort(key=lambda found: -len(found[2]))
    busy: dict[Block, set[int]] = {}
    joins: set[Block] = set()
    for number, (start, join, region) in enumerate(regions):
        taken = set().union(*(busy.get(block, ()) for block in (start, *region)))
        free = [barrier for barrier in range(first, _BARRIERS) if barrier not in taken]
        sources = [block for block in join.predecessors if block is start or block in region]
        if not free or not sources:
            continue
        for block in (start, *region):
            busy.setdefault(block, set()).add(free[0])
        if len(sources) < len(join.predecessors) or join in joins:
            gather_edges(function, join, sources)
            join = function.blocks[-1]
        joins.add(join)
        _insert(start, len(start.body), f"BSSY B{free[0]}, `(.L_join_{number})")
        _insert(join, 0, f"BSYNC B{free[0]}\n.L_join_{number}:")
    sort_blocks(function)


def _polls(value: Value) -> bool:
    op, attr = unguarded(value)
    if op == "machine_effect":
        return bool(attr.startswith("SYNCS.PHASECHK"))
    return bool((op == "atomic" and value.bits) or (op == "load" and attr.volatile))


def _yield_in_waits(function: Function) -> None:
    """A lane that waits for another of its warp must let it run."""
    loops = Forest(function).loops
    used = {value for block in function.blocks for value in uses(block)} if loops else ()
    polls = {value.block for value in used if _polls(value)}
    for loop in loops:
        if polls & loop.members:
            _insert(loop.header, 0, "YIELD")


def _kind(value: Value) -> str:
    return opcode_of(value.attr) if value.op == "exchange" else value.op


def _arrange_meetings(function: Function, parted: set[Block], can_part: bool) -> None:
    sites: dict[str, list[Block]] = {}
    for block in function.blocks:
        for value in block.body:
            if value.op in ("exchange", "barrier"):
                sites.setdefault(_kind(value), []).append(block)
    apart = {kind: parted.intersection(blocks) for kind, blocks in sites.items()}
    for block in function.blocks:
        is_whole = False  # whether the warp has just met
        for value in block.body:
            is_whole &= value.op != "call"
            if value.op not in ("exchange", "barrier"):
                continue
            kind, needs_all = _kind(value), value.op == "barrier" or value.args[0] is WHOLE_WARP
            may_cross = not value.attr.aligned if kind == "barrier" else kind in _UNALIGNED
            has_twin = block in parted and len(apart[kind]) > 1 if needs_all else sites[kind][1:]
            crosses = can_part and may_cross and bool(has_twin) and not is_whole
            value.attr = Meeting(value.attr, can_part and not is_whole, crosses)
            is_whole |= needs_all and not crosses


def reconverge(function: Function) -> None:
    normalise_loops(function)
    flow = _Flow(function)
    divergence = _Divergence(function, flow)
    branches = [
        block
        for block in function.blocks
        if block.condition in divergence.varying and len(flow.following[block]) > 1
    ]
    calls = function.has(["call"])
    _arrange_meetings(function, divergence.parted, bool(branches) or calls)
    _yield_in_waits(function)
    if branches:
        _mark_regions(function, flow, branches, _FIRST_KEPT_BY_CALLS if calls else 0)

"""Moves the check of a read to where its value first matters.

A compiler may read what the source does not, where that cannot fault: `if (i < n) sum += s[3]`
becomes a read and a `select`, and reads of `x`, `y` and `z` become one of a whole `float4`. Such a
read is no race and no use of undefined memory. So a bit follows the value, saying in which threads
each result depends on it. Where a result has an effect, those threads make the read again, and it
is that one which is checked.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import NamedTuple

from lanewise.cpu.probes.prober import NOTHING, origin_of
from lanewise.cpu.probes.provenance import fixed_place
from lanewise.ssa.build import FALSE, TRUE, emit, load, select
from lanewise.ssa.builder import active, expand, when
from lanewise.ssa.ir import Block, Function, Local, Value
from lanewise.ssa.locals import promote_locals
from lanewise.ssa.operations import OPERATIONS

_MOST_FOLLOWED = 64  # results of one read; the last of them count as having an effect

Point = tuple[Block, int]  # just before this value of the body


class _Use(NamedTuple):
    user: Value | None  # None for a branch
    point: Point


class Moved(NamedTuple):
    """Loads that need less than the usual checks."""

    early: set[Value]  # only of their bounds
    copied: set[Value]  # none of whether the bytes are defined: they may be a struct's padding


def check_where_used(function: Function, orders_threads: Callable[[Value], bool]) -> Moved:
    """The blocks must be sorted. No check moves past a value that orders threads."""
    flow, trails, moved = _Flow(function, orders_threads), list[_Trail](), Moved(set(), set())
    for access in filter(_may_be_early, function.values()):
        parts = [use.user for use in flow.uses[access] if use.user is not None]
        own = [_Trail(flow, access, read, moved) for read in ([access] if access.bits else parts)]
        if len(own) < access.attr.count or not all(trail.is_certain for trail in own):
            trails += own
            moved.early.add(access)
    if not trails:
        return moved
    steps: defaultdict[Point, list[Callable[[], None]]] = defaultdict(list)
    for trail in trails:
        trail.plan(steps)
    for (block, index), work in sorted(steps.items(), key=lambda item: -item[0][1]):
        block.body[index:index] = [Value("step", 0, [], step) for step in work]
    expand(function, _take_step)
    for trail in trails:
        trail.finish()
    promote_locals(function)
    return moved


def _take_step(value: Value) -> Value | None:
    if value.op != "step":
        return None
    value.attr()
    return NOTHING


def _may_be_early(value: Value) -> bool:
    is_plain_read = value.op == "load" and not value.attr.volatile and bool(origin_of(value))
    return is_plain_read and value.attr.space in ("global", "shared", "local")


def cannot_fault(access: Value) -> bool:
    variable, offset = fixed_place(access.args[0])
    return variable is not None and 0 <= offset <= variable.size - access.attr.size


class _Flow:
    def __init__(self, function: Function, orders_threads: Callable[[Value], bool]) -> None:
        self.uses: defaultdict[Value, list[_Use]] = defaultdict(list)
        self.after: dict[Value, Point] = {}
        self._orderings: dict[Block, list[int]] = {}
        self._entered_in_order = cache(self._find_entered_in_order)
        for block in function.blocks:
            self._orderings[block] = [n for n, v in enumerate(block.body) if orders_threads(v)]
            for phi in block.phis:
                self.after[phi] = block, 0
                for arg, source in zip(phi.args, block.predecessors, strict=True):
                    self.uses[arg].append(_Use(phi, (source, len(source.body))))
            for index, value in enumerate(block.body):
                self.after[value] = block, index + 1
                for arg in value.args:
                    self.uses[arg].append(_Use(value, (block, index)))
            if block.condition is not None:
                self.uses[block.condition].append(_Use(None, (block, len(block.body))))

    def outlives_its_interval(self, value: Value) -> bool:
        """Whether threads may order themselves between it and one of its uses."""
        home, start = self.after[value]
        later = [index for index in self._orderings[home] if index >= start]
        for _, (block, end) in self.uses[value]:
            if any(index < end for index in (later if block is home else self._orderings[block])):
                return True
            if block is not home and block in self._entered_in_order(home, bool(later)):
                return True
        return False

    def _find_entered_in_order(self, home: Block, is_ordered: bool) -> set[Block]:
        pending, seen = [(after, is_ordered) for after in home.successors], set()
        while pending:
            block, is_ordered = state = pending.pop()
            if block is not home and state not in seen:
                seen.add(state)
                is_ordered |= bool(self._orderings[block])
                pending += [(after, is_ordered) for after in block.successors]
        return {block for block, is_ordered in seen if is_ordered}


class _Trail:
    """The results of one read: a load, or a part of a vector."""

    def __init__(self, flow: _Flow, access: Value, read: Value, moved: Moved) -> None:
        self._flow, self._access, self._read, self._moved = flow, access, read, moved
        self._is_fixed = cannot_fault(access)
        self._results = [read]
        self._effects: list[tuple[Value, Point]] = []
        self._depends: dict[Value, Value] = {}
        self._is_unchecked = Local(1)
        self.is_certain = not self._explore()
        if self.is_certain:
            self._results, self._effects = [read], [(read, flow.after[read])]

    def _explore(self) -> bool:
        """Gives up if every thread that makes the read uses it."""
        flow, certain = self._flow, {self._read}
        for value in self._results:  # it grows as we go
            uses = flow.uses[value]
            ends = [use.point for use in uses if not self._passes_on(use)]
            is_used_at_once = any(block is value.block for block, _ in ends)
            is_used_at_once |= bool(ends) and not self._travels
            is_last = len(self._results) >= _MOST_FOLLOWED
            if is_used_at_once or is_last or flow.outlives_its_interval(value):
                if value in certain and value.block is self._read.block:
                    return False
                self._effects.append((value, flow.after[value]))
                continue
            self._effects += [(value, point) for point in ends]
            for user in (use.user for use in uses if self._passes_on(use)):
                if user is not None and user not in self._results:
                    self._results.append(user)
                    if value in certain and not _may_discard(user, value):
                        certain.add(user)
        return True

    @property
    def _travels(self) -> bool:
        """Whether it may have come from another block. Part of a vector is read with the rest."""
        return self._is_fixed or self._read is not self._access

    def _passes_on(self, use: _Use) -> bool:
        if use.user is None:
            return False
        if use.user.op == "phi":  # beyond which any other address would be unknown
            return self._is_fixed
        return OPERATIONS[use.user.op].pure and (self._travels or use.point[0] is self._read.block)

    def plan(self, steps: dict[Point, list[Callable[[], None]]]) -> None:
        for value in self._results:
            block, _ = point = self._flow.after[value]
            if value.op == "phi":
                self._depends[value] = block.add_phi(1, [FALSE] * len(value.args))
            else:
                steps[point].append(partial(self._follow, value))
        for value, point in dict.fromkeys(self._effects):
            steps[point].append(partial(self._check, value))

    def _follow(self, value: Value) -> None:
        bits = [self._depends.get(arg, FALSE) for arg in value.args]
        if value is self._read:
            active().set(self._is_unchecked, depends := TRUE)
        elif value.op == "select":
            depends = bits[0] | select(value.args[0], bits[1], bits[2])
        elif _is_logic(value):
            a, b = (arg if value.op == "and" else ~arg for arg in value.args)
            depends = bits[0] & (b | bits[1]) | bits[1] & a
        else:
            depends = reduce(operator.or_, bits)
        self._depends[value] = depends

    def _check(self, value: Value) -> None:
        access, read = self._access, self._read
        with when(self._depends[value] & active().get(self._is_unchecked)):
            active().set(self._is_unchecked, FALSE)
            active().site = access.site
            address = _again(access.args[0]) if self._is_fixed else access.args[0]
            offset = 0 if read is access else read.attr * read.bits // 8
            again = load(access.attr.space, address + offset, read.bits)
        users = (use.user for use in self._flow.uses[read])
        if read is not access and all(user is not None and user.op == "store" for user in users):
            self._moved.copied.add(again)

    def finish(self) -> None:
        for phi in (value for value in self._results if value.op == "phi"):
            self._depends[phi].args = [self._depends.get(arg, FALSE) for arg in phi.args]


def _again(address: Value) -> Value:
    """A constant address, computed here."""
    if address.block is None:
        return address
    return emit(address.op, address.bits, *map(_again, address.args), attr=address.attr)


def _is_logic(value: Value) -> bool:
    return value.op in ("and", "or") and value.bits == 1


def _may_discard(user: Value, value: Value) -> bool:
    is_side = user.op == "select" and user.args[0] is not value
    return is_side or user.op == "phi" or _is_logic(user)

"""Moves the check of a read to where its value first matters.

A compiler may read a variable early, in threads that the source keeps away from it, because that
cannot fault: `if (i < n) sum += s[3]` becomes a read and a `select`. Such a read is no race and no
use of undefined memory. So a bit follows the value, saying in which threads each result depends on
it. Where a result has an effect, those threads make the read again, and only that one is checked.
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
from lanewise.ssa.ir import Block, Function, Local, Site, Value
from lanewise.ssa.locals import promote_locals
from lanewise.ssa.operations import OPERATIONS

_MOST_FOLLOWED = 64  # results of one read; the last of them count as having an effect

Point = tuple[Block, int]  # just before this value of the body


class _Use(NamedTuple):
    user: Value | None  # None for a branch
    point: Point


def check_where_used(function: Function, orders_threads: Callable[[Value], bool]) -> None:
    """The blocks must be sorted. No check moves past a value that orders threads."""
    flow, trails = _Flow(function, orders_threads), list[_Trail]()
    for access in filter(_may_be_early, function.values()):
        parts = [use.user for use in flow.uses[access] if use.user is not None]
        own = [_Trail(flow, access, read) for read in (parts if not access.bits else [access])]
        if not all(trail.is_certain for trail in own):
            trails += own
    if not trails:
        return
    steps: defaultdict[Point, list[Callable[[], None]]] = defaultdict(list)
    for trail in trails:
        trail.plan(steps)
    for (block, index), work in sorted(steps.items(), key=lambda item: -item[0][1]):
        block.body[index:index] = [Value("step", 0, [], step) for step in work]
    expand(function, _take_step)
    for trail in trails:
        trail.finish()
    promote_locals(function)


def _take_step(value: Value) -> Value | None:
    if value.op != "step":
        return None
    value.attr()
    return NOTHING


def _may_be_early(value: Value) -> bool:
    if value.op != "load" or value.attr.volatile or not origin_of(value):
        return False
    variable, offset = fixed_place(value.args[0])
    is_writable = value.attr.space in ("global", "shared", "local")
    return is_writable and variable is not None and 0 <= offset <= variable.size - value.attr.size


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

    def __init__(self, flow: _Flow, access: Value, read: Value) -> None:
        self._flow, self._access, self._read = flow, access, read
        self._origin = access.site
        self._results = [read]
        self._effects: list[tuple[Value, Point]] = []
        self._depends: dict[Value, Value] = {}
        self._is_unchecked = Local(1)
        certain = {read}
        for value in self._results:  # it grows as we go
            effects = [point for user, point in flow.uses[value] if not _passes_on(user)]
            is_used_at_once = any(block is value.block for block, _ in effects)
            is_last = len(self._results) >= _MOST_FOLLOWED
            if is_used_at_once or is_last or flow.outlives_its_interval(value):
                self._effects.append((value, flow.after[value]))
                continue
            self._effects += [(value, point) for point in effects]
            for user, _ in flow.uses[value]:
                if user is not None and _passes_on(user) and user not in self._results:
                    self._results.append(user)
                    if value in certain and not _may_discard(user, value):
                        certain.add(user)
        self.is_certain = any(v in certain and at[0] is read.block for v, at in self._effects)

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
            active().site, address = self._origin, _again(access.args[0])
            # A copy of a struct takes its padding along, so it is judged as a whole.
            is_copied = all(
                use.user is not None and use.user.op == "store" for use in self._flow.uses[read]
            )
            if read is access or is_copied:
                emit("load", access.bits, address, attr=access.attr)
            else:
                load(access.attr.space, address + read.attr * read.bits // 8, read.bits)

    def finish(self) -> None:
        for phi in (value for value in self._results if value.op == "phi"):
            self._depends[phi].args = [self._depends.get(arg, FALSE) for arg in phi.args]
        self._access.site = self._origin and Site(*self._origin)  # so that it gets no probe


def _again(address: Value) -> Value:
    """A constant address, computed here."""
    if address.block is None:
        return address
    return emit(address.op, address.bits, *map(_again, address.args), attr=address.attr)


def _passes_on(user: Value | None) -> bool:
    return user is not None and (user.op == "phi" or OPERATIONS[user.op].pure)


def _is_logic(value: Value) -> bool:
    return value.op in ("and", "or") and value.bits == 1


def _may_discard(user: Value, value: Value) -> bool:
    is_side = user.op == "select" and user.args[0] is not value
    return is_side or user.op == "phi" or _is_logic(user)

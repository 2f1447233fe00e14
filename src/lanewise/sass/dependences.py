"""What each instruction reads and writes, and which come too soon after a fixed latency.

The checker and the filler share this, and `scoreboards.py` for latencies that vary.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lanewise.sass import timing
from lanewise.sass.code import Statement
from lanewise.sass.registers import (
    GUARD_OPERAND,
    PREDICATES,
    UNIFORMS,
    Accesses,
    AccessFinder,
    Group,
    mask_of,
    register_name,
)
from lanewise.sass.syntax import Instruction, Operand
from lanewise.sass.timing import Unit
from lanewise.sass.words import Control

_UNKNOWN = Instruction("NOP")
_NOTHING = Accesses(0, 0, ())


class Kind(NamedTuple):
    """What an instruction's name decides."""

    name: Instruction  # without operands
    unit: Unit
    least_stall: int
    shadow: int
    latency: int  # the longest, to an R register
    late: int  # the registers that it may read after issue: never predicates, seldom uniform ones


class Node(NamedTuple):
    instruction: Instruction
    kind: Kind
    reads: int  # masks of registers
    writes: int
    groups: tuple[Group, ...]


@cache
def _kind(opcode: str, modifiers: str) -> Kind:
    name = Instruction(opcode, modifiers)
    unit, late = timing.unit_of(name), ~(PREDICATES | UNIFORMS * (opcode[0] != "U"))
    latency = timing.longest_latency(unit)
    return Kind(name, unit, timing.least_stall(name), timing.shadow(name), latency, late)


def nodes_of(statements: list[Statement]) -> list[Node]:
    nodes, accesses = [], AccessFinder()
    for _, instruction, form in statements:
        instruction = instruction or _UNKNOWN
        found = accesses(instruction, form) if form else _NOTHING
        nodes.append(Node(instruction, _kind(instruction.opcode, instruction.modifiers), *found))
    return nodes


def excludes(one: Operand | None, other: Operand | None) -> bool:
    """Whether no thread passes both guards."""
    return bool(one and other and one[:2] == other[:2] and one.prefix != other.prefix)


def guard_mask(node: Node) -> int:
    guard = node.instruction.guard
    return mask_of(guard.kind, int(guard.values[0])) if guard else 0


class Shortfall(NamedTuple):
    """Too few cycles between the start of a path and the instruction after its end."""

    user: int
    path: tuple[int, ...]
    needed: int
    cause: str  # what the first instruction is still busy with
    registers: int = 0

    @property
    def subject(self) -> str:
        return f"{self.cause} of {register_name(self.registers)}" if self.registers else self.cause


def cycles(control: Control) -> int:
    return control.stall or timing.DRAIN


def shortfalls(
    nodes: list[Node], controls: list[Control], successors: list[list[int]]
) -> list[Shortfall]:
    search = _Search(nodes, controls, successors)
    for index, (_, kind, reads, writes, _) in enumerate(nodes):
        stall, is_fixed = search.stalls[index], not kind.unit.is_variable
        if stall < timing.SCOREBOARD_DELAY and (held := controls[index].held):
            search.found += (
                Shortfall(user, (index,), timing.SCOREBOARD_DELAY, "its scoreboard")
                for user in successors[index]
                if held & controls[user].wait
            )
        if is_fixed and stall < timing.longest_read(kind.unit) and reads & search.soon(index):
            search.early_writers(index)
        if kind.shadow:
            search.shadowed(index)
        if is_fixed and writes:
            search.early_users(index)
    return search.found


class _Search:
    def __init__(
        self, nodes: list[Node], controls: list[Control], successors: list[list[int]]
    ) -> None:
        self.nodes, self.successors = nodes, successors
        self.stalls = [control.stall or timing.DRAIN for control in controls]
        self.touched = [node.reads | node.writes for node in nodes]
        # Where control only goes on to the next instruction, that one's index.
        self.onward = [at * (jumps == [at]) for at, jumps in enumerate(successors, 1)]
        has_warpgroups = any(node.kind.unit is timing.WARPGROUP for node in nodes)
        self.reach = timing.WARPGROUP_SOURCE_LATENCY * has_warpgroups
        self.found: list[Shortfall] = []

    def soon(self, index: int) -> int:
        """At least the registers that may be overwritten before this has read them."""
        following = self.onward[index]
        if not following or self.nodes[index].kind.unit is timing.UNIFORM:
            return -1
        return self.nodes[following].writes

    def _near(
        self, path: tuple[int, ...], horizon: int
    ) -> Iterator[tuple[int, tuple[int, ...], int]]:
        """Each instruction that can issue before the horizon, with its path and its cycle."""
        if (elapsed := sum(map(self.stalls.__getitem__, path))) < horizon:
            for index in self.successors[path[-1]]:
                yield index, path, elapsed
                yield from self._near((*path, index), horizon)

    def early_writers(self, start: int) -> None:
        _, kind, reads, _, _ = self.nodes[start]
        for user, path, elapsed in self._near((start,), timing.longest_read(kind.unit)):
            if clash := reads & kind.late & self.nodes[user].writes:
                needed = timing.write_after_read(kind.unit, self.nodes[user].kind.unit)
                if elapsed < needed:
                    self.found.append(Shortfall(user, path, needed, "its read", clash))

    def shadowed(self, start: int) -> None:
        kind = self.nodes[start].kind
        for user, path, elapsed in self._near((start,), kind.shadow):
            if elapsed < (needed := timing.shadow_on(kind.name, self.nodes[user].kind.name)):
                self.found.append(Shortfall(user, path, needed, "its effect"))

    def early_users(self, start: int) -> None:
        nodes, stalls, touched, onward = self.nodes, self.stalls, self.touched, self.onward
        writer = nodes[start]
        horizon = writer.kind.latency if writer.kind.latency > self.reach else self.reach
        if writer.writes & (PREDICATES | UNIFORMS):
            horizon = max(horizon, timing.LONGEST_PREDICATE_LATENCY)
        # The guard's predicate, for as long as it keeps its value.
        guard = guard_mask(writer) & ~writer.writes if writer.instruction.guard else 0
        # A walk is its path so far, then a straight run from some instruction.
        walks: list[tuple[tuple[int, ...], int, int, int, int]] = []
        before: tuple[int, ...] = ()
        first, index, elapsed, live = start, start, stalls[start], writer.writes
        seen = None
        while True:
            if elapsed < horizon and live and onward[index]:
                index += 1
            else:
                if elapsed < horizon and live:
                    path, seen = (*before, *range(first, index + 1)), seen or set()
                    for place in self.successors[index]:
                        if (index, step := (place, elapsed, live, guard)) not in seen:
                            seen.add((index, step))
                            walks.append((path, *step))
                if not walks:
                    return
                before, first, elapsed, live, guard = walks.pop()
                index = first
            if live & touched[index]:
                user = nodes[index]
                if not (guard and excludes(writer.instruction.guard, user.instruction.guard)):
                    needed, register = _distance(writer, user, live)
                    if elapsed < needed:
                        path = (*before, *range(first, index))
                        self.found.append(Shortfall(index, path, needed, "its write", register))
                    live = live if user.instruction.guard else live & ~user.writes
            if guard:
                guard &= ~nodes[index].writes
            elapsed += stalls[index]


def _distance(writer: Node, user: Node, live: int) -> tuple[int, int]:
    """The least cycles between them, and the register that asks for those."""
    first, second, longest = writer.kind.name, user.kind.name, (0, 0)
    if overwritten := live & user.writes:
        longest = timing.write_after_write(first, second), overwritten
    for file, _, read, operand, is_result in user.groups:
        shared = 0 if is_result else read & live
        while shared:
            shared ^= (register := shared & -shared)
            is_first = not writer.writes & register >> 1, not read & register >> 1
            needed = timing.read_after_write(
                first, second, file, operand == GUARD_OPERAND, *is_first
            )
            if needed > longest[0]:
                longest = needed, register
    return longest

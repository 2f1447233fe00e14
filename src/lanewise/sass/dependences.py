"""What each instruction reads and writes, and which come too soon after a fixed latency.

The checker and the filler share this, and `scoreboards.py` for latencies that vary.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from operator import lt

from lanewise.sass import timing
from lanewise.sass.code import Statement
from lanewise.sass.registers import (
    GUARD_OPERAND,
    PREDICATES,
    UNIFORMS,
    Accesses,
    accesses_of,
    mask_of,
    register_name,
)
from lanewise.sass.syntax import Instruction, Operand
from lanewise.sass.words import Control

_UNKNOWN = Instruction("NOP")
_NOTHING = Accesses(0, 0, ())
_OTHER_FILES = PREDICATES | UNIFORMS


class Kind:
    """What an instruction's name decides."""

    def __init__(self, opcode: str, modifiers: str) -> None:
        self.name = name = Instruction(opcode, modifiers)  # without operands
        self.unit = unit = timing.unit_of(name)
        self.is_variable = unit.is_variable
        self.least_stall, self.shadow = timing.least_stall(name), timing.shadow(name)
        self.latency = timing.longest_latency(unit)  # to an R register
        self.longest_read = timing.longest_read(unit)
        # The registers that it may read after issue: never predicates, seldom uniform ones.
        self.late = ~(PREDICATES | UNIFORMS * (opcode[0] != "U"))


class Node:
    __slots__ = ("groups", "guard", "instruction", "kind", "reads", "touched", "writes")

    def __init__(self, instruction: Instruction, accesses: Accesses) -> None:
        self.instruction, self.groups = instruction, accesses.groups
        self.kind = kind_of(instruction.opcode, instruction.modifiers)
        # Masks of registers.
        self.reads, self.writes = accesses.reads, accesses.writes
        self.touched = self.reads | self.writes
        guard = instruction.guard
        self.guard = mask_of(guard.kind, int(guard.values[0])) if guard else 0


kind_of = cache(Kind)


def nodes_of(statements: list[Statement]) -> list[Node]:
    """Statements that share an instruction share a node."""
    nodes = []
    known: dict[int, Node] = {}
    for statement in statements:
        instruction, form = statement.instruction or _UNKNOWN, statement.form
        if not (node := known.get(id(instruction))):
            found = accesses_of(instruction, form) if form else _NOTHING
            node = known[id(instruction)] = Node(instruction, found)
        nodes.append(node)
    return nodes


def excludes(one: Operand | None, other: Operand | None) -> bool:
    """Whether no thread passes both guards."""
    return bool(one and other and one[:2] == other[:2] and one.prefix != other.prefix)


@dataclass(slots=True)
class Shortfall:
    """Too few cycles between the start of a path and the instruction after its end."""

    user: int
    path: Sequence[int]
    needed: int
    cause: str  # what the first instruction is still busy with
    registers: int = 0

    @property
    def subject(self) -> str:
        return f"{self.cause} of {register_name(self.registers)}" if self.registers else self.cause


def cycles(control: Control) -> int:
    return control.stall or timing.DRAIN


class Spacing:
    """The fixed latencies of a function. They can be measured against any control fields."""

    def __init__(self, nodes: list[Node], successors: list[list[int]]) -> None:
        self.nodes, self.successors = nodes, successors
        # Where control only goes on to the next instruction, that one's index.
        self._onward = [at * (jumps == [at]) for at, jumps in enumerate(successors, 1)]
        has_warpgroups = timing.WARPGROUP in [node.kind.unit for node in nodes]
        self._reach = timing.WARPGROUP_SOURCE_LATENCY * has_warpgroups
        self._distance = cache(_distance)
        self.stalls: list[int] = []
        self.found: list[Shortfall] = []
        self._forking: set[int] = set()  # the writers whose results are under way at a jump

    def _suspects(self, stalls: list[int]) -> Container[int]:
        """The writers whose results can be late. Longer stalls than the last add no shortfall."""
        if not self.stalls or any(map(lt, stalls, self.stalls)):
            return range(len(stalls))
        issues = list(accumulate(stalls, initial=0))
        return self._forking.union(
            [x.path[0] for x in self.found if issues[x.user] - issues[x.path[0]] < x.needed]
        )

    def shortfalls(self, controls: list[Control]) -> list[Shortfall]:
        stalls = [control.stall or timing.DRAIN for control in controls]
        suspects = self._suspects(stalls)
        self.stalls, self.found = stalls, []
        holding = {control: control.held for control in set(controls)}
        for index, node in enumerate(self.nodes):
            kind, stall = node.kind, stalls[index]
            if stall < timing.SCOREBOARD_DELAY and (held := holding[controls[index]]):
                self.found += (
                    Shortfall(user, (index,), timing.SCOREBOARD_DELAY, "its scoreboard")
                    for user in self.successors[index]
                    if held & controls[user].wait
                )
            if not kind.is_variable and stall < kind.longest_read and self._may_be_overtaken(index):
                self._early_writers(index)
            if kind.shadow:
                self._shadowed(index)
            if index in suspects and not kind.is_variable and node.writes:
                self._early_users(index)
        return self.found

    def _may_be_overtaken(self, index: int) -> bool:
        """Whether a source might be overwritten before this has read it."""
        node, following = self.nodes[index], self._onward[index]
        if not following or node.kind.unit is timing.UNIFORM:
            return True
        writer = self.nodes[following]
        return writer.kind.is_variable and bool(node.reads & writer.writes)

    def _near(
        self, path: tuple[int, ...], horizon: int
    ) -> Iterator[tuple[int, tuple[int, ...], int]]:
        """Each instruction that can issue before the horizon, with its path and its cycle."""
        if (elapsed := sum(map(self.stalls.__getitem__, path))) < horizon:
            for index in self.successors[path[-1]]:
                yield index, path, elapsed
                yield from self._near((*path, index), horizon)

    def _early_writers(self, start: int) -> None:
        kind, reads = self.nodes[start].kind, self.nodes[start].reads
        for user, path, elapsed in self._near((start,), kind.longest_read):
            if clash := reads & kind.late & self.nodes[user].writes:
                needed = timing.write_after_read(kind.unit, self.nodes[user].kind.unit)
                if elapsed < needed:
                    self.found.append(Shortfall(user, path, needed, "its read", clash))

    def _shadowed(self, start: int) -> None:
        kind = self.nodes[start].kind
        for user, path, elapsed in self._near((start,), kind.shadow):
            if elapsed < (needed := timing.shadow_on(kind.name, self.nodes[user].kind.name)):
                self.found.append(Shortfall(user, path, needed, "its effect"))

    def _early_users(self, start: int) -> None:
        nodes, stalls, onward = self.nodes, self.stalls, self._onward
        writer = nodes[start]
        horizon = writer.kind.latency if writer.kind.latency > self._reach else self._reach
        if writer.writes & _OTHER_FILES and horizon < timing.LONGEST_PREDICATE_LATENCY:
            horizon = timing.LONGEST_PREDICATE_LATENCY
        guard = writer.guard and writer.guard & ~writer.writes  # for as long as it keeps its value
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
                    self._forking.add(start)
                    path, seen = (*before, *range(first, index + 1)), seen or set()
                    for place in self.successors[index]:
                        if (index, step := (place, elapsed, live, guard)) not in seen:
                            seen.add((index, step))
                            walks.append((path, *step))
                if not walks:
                    return
                before, first, elapsed, live, guard = walks.pop()
                index = first
            user = nodes[index]
            if live & user.touched and not (
                guard and excludes(writer.instruction.guard, user.instruction.guard)
            ):
                needed, register = self._distance(writer, user, live)
                if elapsed < needed:
                    run = range(first, index)
                    way = (*before, *run) if before else run
                    self.found.append(Shortfall(index, way, needed, "its write", register))
                live = live if user.guard else live & ~user.writes
            if guard:
                guard &= ~user.writes
            elapsed += stalls[index]


def _distance(writer: Node, user: Node, live: int) -> tuple[int, int]:
    """The least cycles between them, and the register that asks for those."""
    first, second, longest = writer.kind, user.kind, (0, 0)
    if overwritten := live & user.writes:
        longest = _write_after_write(first, second), overwritten
    for group in user.groups:
        shared = group.mask & live
        while shared and not group.is_result:
            shared ^= (register := shared & -shared)
            below, is_guard = register >> 1, group.operand == GUARD_OPERAND
            needed = _read_after_write(
                first,
                second,
                group.file,
                is_guard,
                not writer.writes & below,
                not group.mask & below,
            )
            if needed > longest[0]:
                longest = needed, register
    return longest


@cache
def _write_after_write(first: Kind, second: Kind) -> int:
    return timing.write_after_write(first.name, second.name)


@cache
def _read_after_write(writer: Kind, reader: Kind, file: str, *how: bool) -> int:
    return timing.read_after_write(writer.name, reader.name, file, *how)

"""Follows the instructions of variable latency along every path, until something waits for them.

Such an instruction starts two transfers: the reading of its sources and the writing of its results.
A set of transfers is an int with a bit for each, so a step costs the same however many are under
way, and paths join by `or`.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from lanewise.sass import timing
from lanewise.sass.dependences import Node, excludes
from lanewise.sass.registers import PREDICATES, members
from lanewise.sass.words import SCOREBOARDS, Control

_WARPGROUP_BOARD = 1 << SCOREBOARDS  # stands for gsb0, which WARPGROUP.DEPBAR waits for
_BOARDS = range(SCOREBOARDS + 1)
_BOARDS_IN = [
    [board for board in _BOARDS if mask >> board & 1] for mask in range(1 << len(_BOARDS))
]

# A state is a list. First, for each board, the transfers that a wait for it would end. Where paths
# join, these are the other transfers instead, so that every entry joins by `or`.
_PENDING = len(_BOARDS)  # all that are under way. The other sets may also hold some that have ended
_UNGUARDED = _PENDING + 1  # those whose guard has been overwritten
_COUNTED = _PENDING + 2  # those whose boards have since been taken 0 times, then at most once...
_WRITTEN, _READ = -2, -1  # at least the registers that the transfers write, and read

_places = lru_cache(1 << 12)(members)  # of registers, whose sets repeat


class Transfer(NamedTuple):
    source: int  # the instruction's index
    is_write: bool


# Told of an instruction, what it collides with, and the registers.
Collision = Callable[[int, Transfer, int], None]


def _counted_wait(node: Node) -> tuple[int, int] | None:
    """Of `DEPBAR.LE`: the board, and how many may still hold it."""
    if not node.instruction.has("LE"):
        return None
    board, allowed = node.instruction.operands[:2]
    return int(board.values[0]) if board.values else SCOREBOARDS, int(allowed.values[0])


def _named_boards(node: Node) -> int:
    """What a `DEPBAR` waits for in full."""
    names = "".join(operand.suffix for operand in node.instruction.operands)
    return sum(1 << int(digit) for digit in set(names) if digit.isdigit())


def _inverted(state: list[int]) -> list[int]:
    """Between its form where paths join and its other form. What has ended is dropped."""
    if not (pending := state[_PENDING]):
        return [0] * len(state)
    others = [each & pending for each in state[_PENDING:_WRITTEN]]
    return [each & pending ^ pending for each in state[:_PENDING]] + others + state[_WRITTEN:]


class Traffic:
    """The transfers of a function. It can be traced under any control fields."""

    def __init__(self, nodes: list[Node], successors: list[list[int]]) -> None:
        self._nodes, self._successors = nodes, successors
        self._transfers: list[Transfer] = []
        self._numbers: dict[int, int] = {}  # of each instruction's read. Its write is the next
        # Sets of transfers: by a register's place, by a mask of registers, by a unit or a queue.
        self._writers: dict[int, int] = defaultdict(int)
        self._readers: dict[int, int] = defaultdict(int)
        self._guarded: dict[int, int] = defaultdict(int)
        self._reading: dict[int, int] = defaultdict(int)
        self._in_order: dict[object, int] = defaultdict(int)
        self._waits: set[int] = set()  # instructions that wait by their very meaning
        for index, node in enumerate(nodes):
            if node.kind.is_variable:
                self._register(index, node)
            elif node.instruction.opcode in ("DEPBAR", "WARPGROUP", "CALL", "RET"):
                self._waits.add(index)
        counts = filter(None, (_counted_wait(nodes[index]) for index in self._waits))
        self._counts = max((allowed for _, allowed in counts), default=0)
        arrivals = [0] * len(nodes)
        for onward, following in enumerate(successors, 1):
            for place in following:
                arrivals[place] += 1 if following == [onward] else 2
        starts = [index for index, count in enumerate(arrivals) if count != 1 or not index]
        # Control enters a run at its start, and leaves it at its end.
        self._runs = {start: range(start, end) for start, end in pairwise([*starts, len(nodes)])}

    def _register(self, index: int, node: Node) -> None:
        number = self._numbers[index] = len(self._transfers)
        self._transfers += Transfer(index, False), Transfer(index, True)
        read, write, unit = 1 << number, 2 << number, node.kind.unit
        for place in _places(node.writes):
            self._writers[place] |= write
        for place in _places(late := node.reads & node.kind.late):
            self._readers[place] |= read
        self._reading[late] |= read
        if node.guard:
            self._guarded[node.guard.bit_length() - 1] |= read | write
        if unit.read_queue:
            self._in_order[unit.read_queue] |= read
        if unit.is_ordered:
            self._in_order[unit] |= write

    def trace(self, controls: list[Control], collide: Collision, in_sweeps: bool = False) -> None:
        """`collide` may add a wait to `controls`. Either way, it ends what was under way.

        A jump backwards is followed at once, or `in_sweeps` after all the code that is left. Where
        nothing waits yet, transfers go far, and following each such jump would take quadratic time.
        """
        self._controls, self._collide = controls, collide
        nodes, successors, waits = self._nodes, self._successors, self._waits
        states = {start: [0] * (_COUNTED + self._counts + 2) for start in self._runs}
        waiting, queued = [(0, start) for start in states], set(states)
        while waiting:
            sweep, start = heapq.heappop(waiting)
            queued.remove(start)
            state = self._state = _inverted(states[start])
            self._arrived = state[_PENDING]
            for index in self._runs[start]:
                node = nodes[index]
                if state[_PENDING]:
                    if boards := controls[index].wait:
                        self._wait(boards)
                    if index in waits:
                        self._wait_by_meaning(index)
                    if node.touched & state[_WRITTEN] or node.writes & state[_READ]:
                        self._meet(index, node.touched)
                    if node.writes & PREDICATES:
                        for place in _places(node.writes & PREDICATES):
                            state[_UNGUARDED] |= self._guarded[place] & state[_PENDING]
                if node.kind.is_variable:
                    self._issue(index)
            if not state[_PENDING]:  # so it adds nothing where paths join
                continue
            state = _inverted(state)
            for place in successors[index]:
                old, states[place] = states[place], list(map(or_, states[place], state))
                if states[place][:_WRITTEN] != old[:_WRITTEN] and place not in queued:
                    queued.add(place)
                    heapq.heappush(waiting, (sweep + (in_sweeps and place <= start), place))

    def boards_ending(self, transfer: Transfer) -> list[int]:
        """During a collision, the scoreboards whose wait would have avoided it."""
        number = self._numbers[transfer.source] + transfer.is_write
        return [board for board in range(SCOREBOARDS) if self._state[board] >> number & 1]

    def _wait(self, boards: int) -> None:
        state = self._state
        for board in _BOARDS_IN[boards]:
            state[_PENDING] ^= state[_PENDING] & state[board]

    def _wait_by_meaning(self, index: int) -> None:
        node, state = self._nodes[index], self._state
        if node.instruction.has("ABS"):  # the code that it goes to may read any register
            self._meet(index, state[_WRITTEN])
        elif node.instruction.opcode == "DEPBAR":
            self._wait(_named_boards(node))
        if counted := _counted_wait(node):
            board, allowed = counted
            state[_PENDING] &= ~state[board] | (state[_COUNTED + allowed - 1] if allowed else 0)

    def _meet(self, index: int, used: int) -> None:
        """Reports the transfers that the instruction would disturb, or whose results it uses."""
        node, state = self._nodes[index], self._state
        met = self._among(_WRITTEN, used, self._writers)
        if node.writes & state[_READ]:
            in_order = self._in_order[node.kind.unit.read_queue]
            reading = self._among(_READ, node.writes, self._readers)
            met |= reading ^ reading & in_order
        for number in members(met):  # waiting for the latest may cover the earlier ones
            if state[_PENDING] & (bit := 1 << number) and (
                clash := self._clash(node, number, used)
            ):
                state[_PENDING] ^= bit
                self._collide(index, self._transfers[number], clash)
                if boards := self._controls[index].wait:
                    self._wait(boards)

    def _among(self, side: int, registers: int, transfers: dict[int, int]) -> int:
        state, met = self._state, 0
        for place in _places(registers & state[side]):
            if found := transfers[place] & state[_PENDING]:
                met |= found
            else:
                state[side] ^= 1 << place
        return met

    def _clash(self, node: Node, number: int, used: int) -> int:
        source, is_write = self._transfers[number]
        other, state, unit = self._nodes[source], self._state, node.kind.unit
        guards = other.instruction.guard, node.instruction.guard
        if guards[0] and excludes(*guards) and not state[_UNGUARDED] >> number & 1:
            return 0
        if not is_write:
            return other.reads & other.kind.late & node.writes
        clash = other.writes & used
        if other.instruction.opcode == "ATOM" and not state[_PENDING] >> number - 1 & 1:
            clash &= ~PREDICATES  # it answers that as soon as it has the address
        is_overwrite = not clash & node.reads or unit is timing.WARPGROUP
        return 0 if is_overwrite and unit is other.kind.unit and unit.is_ordered else clash

    def _issue(self, index: int) -> None:
        node, control, state = self._nodes[index], self._controls[index], self._state
        unit, late, number = node.kind.unit, node.reads & node.kind.late, self._numbers[index]
        on_write = 0 if control.write is None else 1 << control.write
        on_read = control.held
        if unit is timing.WARPGROUP:  # it is awaited only once its group has been closed
            on_read = on_write = _WARPGROUP_BOARD * (node.instruction.operands[-1].suffix == "gsb0")
        read, write = bool(late) << number, bool(node.writes) << number + 1
        new = read | write
        if self._arrived & new:  # from a loop's last turn
            state[:_COUNTED] = [each ^ each & new for each in state[:_COUNTED]]
        pending = state[_PENDING]
        if self._counts:
            self._count(on_read, new)
        queue = self._in_order[unit.read_queue] & pending
        if late and queue and not node.instruction.guard:  # it stands for those that read no more
            for registers in {late, *[group.mask & late for group in node.groups]}:
                pending ^= self._reading.get(registers, 0) & queue
        if node.guard & node.writes:
            state[_UNGUARDED] |= new
        state[_PENDING] = pending | new
        state[_WRITTEN] |= node.writes
        state[_READ] |= late
        for board in _BOARDS_IN[on_read]:
            state[board] |= read | queue
        for board in _BOARDS_IN[on_write]:
            state[board] |= write | self._in_order[unit] & pending

    def _count(self, boards: int, new: int) -> None:
        state, others = self._state, -1
        for board in _BOARDS_IN[boards]:
            others &= ~state[board]
        counted = state[_COUNTED:_WRITTEN]
        state[_COUNTED:_WRITTEN] = [
            most & others | fewer | new for most, fewer in zip(counted, [0, *counted], strict=False)
        ]

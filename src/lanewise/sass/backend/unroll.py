"""Unrolls loops of one block, so that the scheduler can start the loads of several turns at once.

A known count of turns is divided exactly. Otherwise the later copies are guarded by the tests that
would have ended the loop, so there is no loop for the remainder.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator

from lanewise.ptx import layout, syntax
from lanewise.sass.backend.predicate import can_be_guarded, guard_value, unguarded
from lanewise.ssa.build import TRUE, select
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import cycles, sort_blocks, successors
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.operations import OPERATIONS
from lanewise.ssa.simplify import simplify

_LARGEST_WHOLE = 900  # operations, for a loop that disappears
_LARGEST_BODY = 260
_LARGEST_GUARDED = 60  # before unrolling
_MOST_TURNS = 4096
_LOADS_IN_FLIGHT = 8
_MOST_GROWTH = 3000  # operations in a kernel, beyond a quarter more: the instruction cache is small
_MOST_COPIES, _GUARDED_COPIES = 16, 4


def lines_kept_rolled(module: syntax.Module, kernel: syntax.Function) -> set[int]:
    """From each `.pragma "nounroll"` to the next branch."""
    lines = set()
    for function in layout.reachable(module, kernel):
        everywhere = is_marked = "nounroll" in (*module.pragmas, *function.pragmas)
        for instruction in layout.instructions(function):
            if is_marked := is_marked or "nounroll" in instruction.pragmas:
                lines.add(instruction.line)
            is_marked &= everywhere or instruction.opcode != "bra"
    return lines


class _Loop:
    def __init__(self, function: Function, block: Block, users: list[Value | Block]) -> None:
        assert block.condition is not None
        self.function, self.block, self.condition = function, block, block.condition
        self.users = users  # outside it, of what it computes
        self.repeats_if = block.successors[0] is block
        self.exit = block.successors[self.repeats_if]
        self.back = block.predecessors.index(block)
        self.control = self._control()

    def _control(self) -> set[Value]:
        """What, in the loop, decides when it ends."""
        found, waiting = set(), [self.condition]
        while waiting:
            if (value := waiting.pop()).block is self.block and value not in found:
                found.add(value)
                waiting += value.args
        return found

    def turns(self) -> int | None:
        phis = [phi for phi in self.block.phis if phi in self.control]
        steps = [(v, OPERATIONS[v.op].fold) for v in self.block.body if v in self.control]
        inputs = (arg for value in self.control for arg in value.args if arg not in self.control)
        known = {arg: arg.known for arg in inputs}
        if None in known.values() or not phis:
            return None
        known.update({phi: known.get(phi.args[1 - self.back]) for phi in phis})
        for turn in range(1, _MOST_TURNS):
            for value, fold in steps:
                if fold is None:
                    return None
                result = fold(value.args[0].bits, *(known[arg] for arg in value.args))
                known[value] = result % (1 << value.bits)
            if known[self.condition] != self.repeats_if:
                return turn
            known.update({phi: known[phi.args[self.back]] for phi in phis})
        return None

    def guarded_copies(self) -> int:
        """Enough to have several loads from memory in flight, if the loop allows it."""
        body = self.block.body
        loads = [access for op, access in map(unguarded, body) if op == "load"]
        slow = sum(access.space not in ("shared", "const", "param") for access in loads)
        is_plain = (
            len(body) <= _LARGEST_GUARDED
            and all(can_be_guarded(value) and unguarded(value)[0] != "atomic" for value in body)
            and all(value.op == "phi" or OPERATIONS[value.op].pure for value in self.control)
            and not any(access.volatile for access in loads)
        )
        return min(_GUARDED_COPIES, _LOADS_IN_FLIGHT // slow) if slow and is_plain else 1

    def repeat(self, copies: int, is_guarded: bool) -> None:
        block, guard = self.block, TRUE
        body, block.body = block.body, []
        versions: list[tuple[Value, dict[Value, Value]]] = []
        current = {phi: phi for phi in block.phis}
        with Builder(self.function, block) as builder:
            for _ in range(copies):
                for value in body:
                    twin = Value(value.op, value.bits, [current.get(a, a) for a in value.args])
                    twin.attr, twin.site, twin.ceiling = value.attr, value.site, value.ceiling
                    builder.site = value.site
                    if guard is not TRUE:
                        guard_value(twin, guard)
                    current[value] = builder.place(twin)
                versions.append((guard, current))
                test = current.get(self.condition, self.condition)
                goes_on = test if self.repeats_if else ~test
                guard = guard & goes_on if is_guarded else TRUE
                current = {p: current.get(p.args[self.back], p.args[self.back]) for p in block.phis}
            block.condition = guard if is_guarded else goes_on
        for phi in block.phis:
            phi.args[self.back] = current[phi]
        block.successors = [block, self.exit]
        self._hand_out(versions if is_guarded else versions[-1:])

    def _hand_out(self, versions: list[tuple[Value, dict[Value, Value]]]) -> None:
        """What is used after the loop comes from the last copy that ran."""
        edge = self.function.split_edge(self.block, self.exit)
        first = versions[0][1]
        finals = {arg: first[arg] for user in self.users for arg in _inputs(user) if arg in first}
        with Builder(self.function, edge):
            for guard, version in versions[1:]:
                finals = {
                    value: select(guard, version[value], old) for value, old in finals.items()
                }
        for user in self.users:
            if isinstance(user, Value):
                user.args = [finals.get(arg, arg) for arg in user.args]
            elif user.condition is not None:
                user.condition = finals.get(user.condition, user.condition)

    def dissolve(self, turns: int) -> None:
        self.repeat(turns, is_guarded=False)
        self.block.successors.remove(self.block)
        self.block.condition = None
        self.block.forget(self.block)

    def unroll(self) -> None:
        size, turns = max(len(self.block.body), 1), self.turns()
        factors = range(min(_MOST_COPIES, _LARGEST_BODY // size), 1, -1)
        if turns and turns * size <= _LARGEST_WHOLE:
            self.dissolve(turns)
        elif copies := next((n for n in factors if turns and turns % n == 0), 0):
            self.repeat(copies, is_guarded=False)
        elif (copies := self.guarded_copies()) > 1:
            self.repeat(copies, is_guarded=True)


def _inputs(user: Value | Block) -> list[Value]:
    if isinstance(user, Value):
        return user.args
    return [] if user.condition is None else [user.condition]


def _loops(function: Function, is_wanted: Callable[[Block], bool]) -> Iterator[_Loop]:
    """Until the kernel has grown enough. Those that use a loop's values come after it."""
    users: dict[Block, list[Value | Block]] = {
        block: []
        for block in function.blocks
        if block in block.successors and len(block.successors) == len(block.predecessors) == 2
        if is_wanted(block)
    }
    for block in function.blocks if users else ():
        readers: list[Value | Block] = [*block.phis, *block.body, block]
        for user in readers:
            for arg in _inputs(user):
                if arg.block is not block and arg.block in users:
                    users[arg.block].append(user)
    room = _MOST_GROWTH + sum(len(block.body) for block in function.blocks) // 4
    for block in users:
        size = len(block.body)
        yield _Loop(function, block, list(dict.fromkeys(users[block])))
        if (room := room - (len(block.body) - size)) < 0:
            break
    sort_blocks(function)


def unroll_loops(function: Function, kept_rolled: Container[int]) -> None:
    def is_free(block: Block) -> bool:
        return not any(value.site and value.site.line in kept_rolled for value in block.body)

    if not any(cycles(function.blocks, successors)):
        return
    simplify(function)  # what predication has straightened becomes one block
    size = sum(len(block.body) for block in function.blocks)
    for loop in _loops(function, is_free):
        loop.unroll()
    if size != sum(len(block.body) for block in function.blocks):
        simplify(function)


def dissolve_loops(function: Function, is_wanted: Callable[[Value], bool]) -> bool:
    """Wholly unrolls those that have such a value, and says whether there were any."""
    found = False
    for loop in _loops(function, lambda block: any(map(is_wanted, block.body))):
        if (turns := loop.turns()) and turns * len(loop.block.body) <= 2 * _LARGEST_WHOLE:
            loop.dissolve(turns)
            found = True
    return found

"""Finds the loops in which a thread waits for another to write memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from lanewise.cpu.regions import Pause
from lanewise.ssa.builder import Builder
from lanewise.ssa.graph import reverse_postorder, sort_blocks, spread_to_users
from lanewise.ssa.ir import Block, Function, Value
from lanewise.ssa.loops import Forest, Loop, normalise_loops
from lanewise.ssa.operations import OPERATIONS, is_non_negative
from lanewise.ssa.spaces import ACCESSES

_COMMON_SPACES = ("global", "shared")


def suspend_spin_loops(function: Function) -> bool:
    """Lets other threads run on the back edge of each loop that polls. Says if one does."""
    normalise_loops(function)
    spinning: list[tuple[Loop, list[Value]]] = []
    explained: set[Value] = set()
    retrying: set[Block] = set()
    writes = [value for value in function.values() if value.op in ("store", "atomic")]
    for loop in reversed(Forest(function).loops):
        trips = _Trips(loop)
        if trips.retries_a_swap:
            retrying |= loop.members
            continue
        deciding = (block for block in loop.blocks if block not in retrying)
        polls = [poll for poll in trips.polls_behind(deciding) if poll not in explained]
        if polls and trips.may_wait and not trips.only_claims(polls, writes):
            spinning.append((loop, polls))
            explained.update(polls)
    if not spinning:
        return False
    for spin, polls in reversed(spinning):
        is_idle = _is_idle(spin)
        for source, target in spin.exits:
            Builder(function, function.split_edge(source, target)).emit("progress", 0, [], "moved")
        builder = Builder(function, function.split_edge(spin.latches[0], spin.header))
        builder.site = polls[0].site
        outward = any(poll.attr.space != "shared" for poll in polls)
        builder.emit("suspend", 0, [], Pause("spin"))
        if not is_idle:  # on waking, since the trip may end at some other stop
            builder.emit("progress", 0, [], "polled" if outward else "moved")
    sort_blocks(function)
    return True


def may_wait(function: Function) -> bool:
    """Whether it does anything by which one block could wait for another."""
    return any(
        value.op == "fence" or (_polls(value) and not _is_addition(value))
        for value in function.values()
    )


def _is_addition(value: Value) -> bool:
    return value.op == "atomic" and value.attr.name.endswith("add")


def _polls(value: Value) -> bool:
    if value.op == "load":
        return bool(value.attr.volatile) and value.attr.space in _COMMON_SPACES
    return value.op == "atomic"


def _is_idle(spin: Loop) -> bool:
    """Whether each trip repeats the last exactly, until another thread writes shared memory."""

    def changes_nothing(value: Value) -> bool:
        if value.op == "load":
            return bool(value.attr.space != "global")
        return OPERATIONS[value.op].pure or value.op in ("trap", "fence", "probe")

    values = (value for block in spin.blocks for value in block.body)
    return not spin.header.phis and all(map(changes_nothing, values))


def _may_free(write: Value, marks: set[Value]) -> bool:
    """Whether it may put back one of the values that mark a place as free."""
    if write.op == "store":
        return write.attr.volatile or not marks.isdisjoint(write.args[1:])
    if write.attr.name == "cas":
        return write.args[1] not in marks
    if _is_addition(write):
        return write.args[1].op == "const" and not is_non_negative(write.args[1])
    return write.attr.name not in ("or", "umax", "smax")


class _Trips:
    """What a loop does each time round."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._values = [value for block in loop.blocks for value in (*block.phis, *block.body)]
        self._ops = {value.op for value in self._values}
        self._atomics = [value for value in self._values if value.op == "atomic"]

    @property
    def retries_a_swap(self) -> bool:
        """Whether it repeats only because another thread's compare-and-swap got there first."""
        loop = self._loop
        for swap in (atomic for atomic in self._atomics if atomic.attr.name == "cas"):
            address, expected = swap.args[:2]
            is_reread = expected.op == "load" and expected.args[0] is address
            is_fresh = loop.following(expected) is swap or (
                is_reread and expected.block in loop.members
            )
            if is_fresh and not self._repeats_after_success(swap):
                return True
        return False

    def _repeats_after_success(self, swap: Value) -> bool:
        loop, pair = self._loop, {swap, swap.args[1]}

        def truth(test: Value, depth: int = 4) -> bool | None:
            if test.op in ("eq", "fcmp") and set(test.args) == pair:
                return {None: True, "oeq": True, "ueq": True, "one": False, "une": False}.get(
                    test.attr
                )
            if test.op == "const":
                return bool(test.attr)
            if test.op not in ("and", "or", "xor") or not depth:
                return None
            a, b = (truth(arg, depth - 1) for arg in test.args)
            if test.op == "xor":
                return None if a is None or b is None else a != b
            decisive = test.op == "or"
            return decisive if decisive in (a, b) else None if None in (a, b) else not decisive

        def onward(block: Block) -> list[Block]:
            taken = None if block.condition is None else truth(block.condition)
            targets = block.successors if taken is None else [block.successors[not taken]]
            return [target for target in targets if target in loop.members]

        return any(loop.header in onward(b) for b in reverse_postorder(loop.header, onward))

    def polls_behind(self, blocks: Iterable[Block]) -> list[Value]:
        """The reads of other threads' writes that the branches of these blocks depend on."""
        stack = [block.condition for block in blocks if block.condition is not None]
        seen, spaces, polls = set(stack), {"global"}, []
        while stack:
            value = stack.pop()
            if value.block not in self._loop.members:
                continue
            if (_polls(value) or self._rereads(value)) and not self._takes_a_ticket(value):
                polls.append(value)
            sources = list(value.args)
            # It may read back what was stored: one thread often polls for its whole block.
            if value.op == "load" and value.attr.space not in spaces:
                spaces.add(space := value.attr.space)
                sources += [v for v in self._values if v.op == "store" and v.attr.space == space]
            stack += [source for source in dict.fromkeys(sources) if source not in seen]
            seen.update(sources)
        return polls

    def _rereads(self, value: Value) -> bool:
        """A plain load polls too, if it rereads one place across a fence or with nothing to do."""
        if value.op != "load" or value.attr.space not in _COMMON_SPACES:
            return False
        is_bare = not self._loop.header.phis and self._ops.isdisjoint(("store", "barrier"))
        return ("fence" in self._ops or is_bare) and not self._moves(value)

    @cached_property
    def _atomics_at(self) -> Counter[Value]:
        return Counter(atomic.args[0] for atomic in self._atomics)

    def _takes_a_ticket(self, poll: Value) -> bool:
        """That always gets on. A semaphore gives its ticket back, and tries again."""
        is_addition = poll.op == "atomic" and poll.attr.name == "add"
        return is_addition and bool(poll.args[1].known) and self._atomics_at[poll.args[0]] == 1

    @cached_property
    def _changing(self) -> set[Value]:
        return spread_to_users(self._values, (v for v in self._values if not OPERATIONS[v.op].pure))

    def _moves(self, access: Value) -> bool:
        return access.args[0] in self._changing

    def only_claims(self, polls: list[Value], writes: list[Value]) -> bool:
        """Whether it tries place after place, as in a hash table, and the kernel frees none."""
        if not all(poll.op == "atomic" and poll.attr.name == "cas" for poll in polls):
            return False
        marks = {poll.args[1] for poll in polls}
        probes = all(map(self._moves, polls)) and marks.isdisjoint(self._changing)
        return probes and not any(_may_free(write, marks) for write in writes)

    @property
    def _is_counted(self) -> bool:
        """Whether each trip compares a counter with a bound."""
        loop = self._loop

        def bounds(block: Block) -> bool:
            test = block.condition
            if test is None or test.op not in ("eq", "ult", "slt"):
                return False
            moving = [arg for arg in test.args if arg.block in loop.members]
            counts = len(moving) == 1 and loop.steps(loop.less_invariants(moving[0])[0])
            return bool(counts) and not loop.members.issuperset(block.successors)

        return bounds(loop.header) or bounds(loop.latches[0])

    @property
    def may_wait(self) -> bool:
        """A counter ends a loop whatever it reads, unless it is only a limit to its patience."""
        if not self._is_counted:
            return True
        if any(self._moves(value) for value in self._values if value.op in ACCESSES):
            return False
        return bool(self.polls_behind(source for source, _ in self._loop.exits))

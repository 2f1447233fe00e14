"""Fills in control fields: the fewest stalls and waits that leave no hazard, in the order given."""

from __future__ import annotations

from functools import cache, lru_cache
from operator import attrgetter

from lanewise.sass import timing
from lanewise.sass.dependences import Node, Spacing, cycles, kind_of
from lanewise.sass.scoreboards import Traffic, Transfer
from lanewise.sass.words import LONGEST_STALL, LONGEST_UNYIELDING_STALL, SCOREBOARDS, Control

_YIELD_FROM = 3  # a warp that stalls this long lets others run
_EFFECT_BOARD = SCOREBOARDS - 1
_LEAST = Control()
# It tells the other warps that the next product's registers are ready, so they must be.
_ARRIVAL = kind_of("WARPGROUP", ".ARRIVE")
_SUFFIX = attrgetter("suffix")


def fill(
    nodes: list[Node], given: list[Control | None], spacing: Spacing, traffic: Traffic
) -> tuple[list[Control], set[int]]:
    """Also gives the instructions that need a NOP after them, because no stall is long enough.

    What is given is only ever added to.
    """
    controls = [control or _LEAST for control in given]
    _assign_scoreboards(nodes, controls, traffic)
    _await_effects(nodes, given, controls)
    _add_waits(nodes, controls, traffic)
    stalls, too_short = _stalls(nodes, controls, spacing)
    for index, stall in enumerate(stalls):
        if stall > 1:
            yields = stall >= _YIELD_FROM and not given[index] and not _reuses(nodes[index])
            controls[index] = _stalling(controls[index], stall, yields)
    return controls, too_short


@lru_cache(1 << 12)
def _reuses(node: Node) -> bool:
    return ".reuse" in "".join(map(_SUFFIX, node.instruction.operands))


def _assign_scoreboards(nodes: list[Node], controls: list[Control], traffic: Traffic) -> None:
    """Those that must share a scoreboard are the ones whose first waiters are nearest together."""
    first_waiters: dict[tuple[int, bool], int] = {}  # by transfer

    def note(user: int, transfer: Transfer, registers: int) -> None:
        place = user if user > transfer.source else user + len(nodes)  # in a loop's next turn
        if place <= first_waiters.get(transfer, place):
            first_waiters[transfer] = place

    traffic.trace(controls, note, in_sweeps=True)
    held_until = [-1] * SCOREBOARDS
    reserved = {
        int(operand.values[0])
        for node in nodes
        if node.instruction.opcode == "DEPBAR"
        for operand in node.instruction.operands
        if operand.kind == "SB"
    }  # a DEPBAR counts what holds these
    boards = [board for board in range(SCOREBOARDS) if board not in reserved] or [0]
    for index, node in enumerate(nodes):
        if not node.kind.is_variable or node.kind.unit is timing.WARPGROUP:
            continue
        if node.instruction.opcode == "LDGDEPBAR" and controls[index].write is None:
            controls[index] = controls[index]._replace(write=min(reserved, default=0))
        written, read = first_waiters.get((index, True)), first_waiters.get((index, False))
        if written is not None and read is not None and written <= read:
            read = None  # a result that is written has had its sources read
        for is_write, waiter in ((True, written), (False, read)):
            board = controls[index].write if is_write else controls[index].read
            if board is None and waiter is not None:
                board = _cheapest(boards, held_until, index, waiter)
                controls[index] = _holding(controls[index], is_write, board)
            if board is not None and board < SCOREBOARDS and waiter is not None:
                is_free = held_until[board] <= index
                held_until[board] = waiter if is_free else min(waiter, held_until[board])


@cache
def _stalling(control: Control, stall: int, yields: bool) -> Control:
    yields |= control.yields or stall > LONGEST_UNYIELDING_STALL
    return control._replace(stall=stall % timing.DRAIN, yields=yields)


@cache
def _holding(control: Control, is_write: bool, board: int) -> Control:
    return control._replace(write=board) if is_write else control._replace(read=board)


@cache
def _waiting(control: Control, board: int) -> Control:
    return control._replace(wait=control.wait | 1 << board)


def _cheapest(boards: list[int], held_until: list[int], index: int, waiter: int) -> int:
    """One with the same waiter; else the longest free; else the one whose waiter is nearest."""
    ends = [held_until[board] for board in boards]
    if waiter in ends:
        return boards[ends.index(waiter)]
    costs = ends if min(ends) <= index else [abs(end - waiter) for end in ends]
    return boards[costs.index(min(costs))]


def _await_effects(nodes: list[Node], given: list[Control | None], controls: list[Control]) -> None:
    """A fence, or the making or ending of an mbarrier, has no register to wait on."""
    for index, node in enumerate(nodes[:-1]):
        if (instruction := node.instruction).opcode not in ("FENCE", "SYNCS", "MEMBAR"):
            continue
        changes_barrier = instruction.has("EXCH") or instruction.has("CCTL")
        if instruction.opcode == "FENCE" or (instruction.opcode == "SYNCS" and changes_barrier):
            is_write = True
        elif instruction.opcode == "MEMBAR" and nodes[index + 1].instruction.opcode == "FENCE":
            is_write = False
        else:
            continue
        if not given[index]:
            board = controls[index].write if is_write else controls[index].read
            board = _EFFECT_BOARD if board is None else board
            controls[index] = _holding(controls[index], is_write, board)
            controls[index + 1] = _waiting(controls[index + 1], board)


def _add_waits(nodes: list[Node], controls: list[Control], traffic: Traffic) -> None:
    unguarded: set[Transfer] = set()

    def wait(user: int, transfer: Transfer, registers: int) -> None:
        if nodes[transfer.source].kind.unit is timing.WARPGROUP:  # no scoreboard would help
            return
        own = controls[transfer.source]
        board = own.write if transfer.is_write or own.read is None else own.read
        if board is not None:
            controls[user] = _waiting(controls[user], board)
            if nodes[user - 1].kind is _ARRIVAL:
                controls[user - 1] = _waiting(controls[user - 1], board)
        else:
            unguarded.add(transfer)

    while True:
        traffic.trace(controls, wait)
        if not unguarded:
            return
        for index, is_write in unguarded:
            controls[index] = _holding(controls[index], is_write, 0)
        unguarded.clear()


def _stalls(
    nodes: list[Node], controls: list[Control], spacing: Spacing
) -> tuple[list[int], set[int]]:
    """Cycles are added as late as possible, where they can also serve later instructions."""
    for index, node in enumerate(nodes):
        least = node.kind.shadow if node.kind is _ARRIVAL else node.kind.least_stall
        if least > 1 and cycles(controls[index]) < least:
            controls[index] = controls[index]._replace(stall=least % timing.DRAIN)
    stalls, too_short = list(map(cycles, controls)), set()
    found = sorted(spacing.shortfalls(controls), key=lambda each: each.path[-1])
    for shortfall in found:
        path = shortfall.path
        missing = shortfall.needed - sum(map(stalls.__getitem__, path))
        for index in reversed(path) if missing > 0 else ():
            if index != path[0] and nodes[index].kind is _ARRIVAL:
                continue
            if (added := min(missing, LONGEST_STALL - stalls[index])) > 0:
                stalls[index] += added
                missing -= added
                if not missing:
                    break
        if missing > 0:
            too_short.add(path[0])
    return stalls, too_short

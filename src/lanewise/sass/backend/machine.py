"""Machine code before it has registers: the form that the later passes work on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum, auto
from itertools import chain, filterfalse
from typing import NamedTuple

from lanewise.ssa.ir import Site


class Reg:
    """A 32-bit register or a predicate. Each is written once, but for those that carry phis."""

    __slots__ = ("file", "number", "recipe")

    def __init__(self, file: str = "R", number: int = -1) -> None:
        self.file = file  # "R", "P", or "" for one that is not allocated
        self.number = number
        self.recipe = ""  # the text of an instruction that makes it from nothing


Vector = tuple[Reg, ...]  # consecutive registers, aligned to their count
STACK = Reg("", 1)


def registers_for(bits: int) -> Vector:
    if bits <= 32:
        return (Reg("P" if bits == 1 else "R"),)
    return tuple([Reg() for _ in range(bits // 32)])


class Order(IntEnum):
    """What an instruction may not be moved across."""

    FREE = auto()
    READ = auto()  # a write to the same memory
    WRITE = auto()  # any access to the same memory
    FENCE = auto()  # any of these three
    WALL = auto()  # anything


class Extent(NamedTuple):
    """The bytes that an access touches."""

    space: str
    base: object = None
    start: int = 0
    end: int = 0

    def may_overlap(self, other: Extent) -> bool:
        if self.space != other.space:
            return "generic" in (self.space, other.space) and bool(self.space and other.space)
        return self.base is not other.base or (self.start < other.end and other.start < self.end)


NOWHERE = Extent("")


class Op:
    """`text` has a `{}` for each of `defs`, then for each of `uses` that it shows.

    The last use is the guard, if there is one. If `merges`, the uses before that are what the first
    result must hold beforehand. `<+n>` stands for the register n after the one named before it, and
    `<again>` for a label of its own.
    """

    __slots__ = (
        "defs",
        "extent",
        "guard",
        "lowest",
        "merges",
        "name",
        "order",
        "site",
        "text",
        "uses",
    )

    def __init__(
        self, text: str, defs: list[Vector], uses: list[Vector], order: Order = Order.FREE
    ) -> None:
        self.text, self.defs, self.uses, self.order = text, defs, uses, order
        self.extent = NOWHERE
        self.site: Site | None = None
        self.guard = ""  # "@" or "@!"
        self.merges = False
        self.name = ""  # of the instruction that matters, if that is not the first of the text
        self.lowest = 0  # the first register that it may name

    def merged(self) -> Iterator[tuple[Reg, Reg]]:
        """Each register of the first result, and the one whose value it starts with."""
        end = len(self.uses) - bool(self.guard)
        return zip(self.defs[0], flat(self.uses[end - len(self.defs[0]) : end]), strict=True)


# These are spelled out once registers are known.
COPY, SYSTEM_CALL, COLLECTIVE = "COPY", "SYSTEM_CALL", "COLLECTIVE"
BRANCH, AGAIN = "BRANCH", "<again>"
IDENTITY = "PT, PT, 0xf0, 0x0"  # ends a PLOP3 that copies its first source


def copy(target: Reg, source: Reg) -> Op:
    return Op(COPY, [(target,)], [(source,)])


class Block:
    """`tail` fills the carriers of the successors' phis. A loop's `head` copies its own out.

    With two successors, the tail ends in a guarded `BRANCH` to the first.
    """

    def __init__(self, depth: int) -> None:
        self.depth = depth  # of loops
        self.head: list[Op] = []
        self.body: list[Op] = []
        self.tail: list[Op] = []
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []
        self.is_cold = False

    def ops(self) -> list[Op]:
        return self.head + self.body + self.tail


class Code:
    def __init__(self) -> None:
        self.blocks: list[Block] = []  # the entry first, and each loop in one piece
        self.prologue: list[str] = []
        self.frame = 0  # bytes of local memory
        self.spilled = 0  # of those
        self.barriers = 0
        self.sources: dict[str, str] | None = None  # "file:line" of labels, if they are wanted
        self.has_calls = self.has_collectives = False
        self.reserved: dict[str, set[int]] = {"R": {STACK.number}, "P": set()}

    def ops(self) -> Iterator[Op]:
        return chain.from_iterable(map(Block.ops, self.blocks))

    @property
    def size(self) -> int:
        return sum(len(block.ops()) for block in self.blocks)

    def saved(self) -> Callable[[], None]:
        """Gives what undoes, any number of times, all that scheduling and allocation do."""
        frame, spilled = self.frame, self.spilled
        blocks = [(b, (b.head[:], b.body[:], b.tail[:])) for b in self.blocks]
        ops = [(op, op.defs, op.uses[:]) for op in self.ops()]

        def restore() -> None:
            self.frame, self.spilled = frame, spilled
            for block, parts in blocks:
                block.head, block.body, block.tail = map(list, parts)
            for op, defs, uses in ops:
                op.defs, op.uses = defs, uses[:]

        return restore

    def new_slot(self) -> int:
        self.frame += 4
        self.spilled += 4
        return self.frame - 4


def flat(vectors: Sequence[Vector]) -> list[Reg]:
    return [reg for vector in vectors for reg in vector if reg.file]


def read_by(ops: Iterable[Op]) -> set[Reg]:
    return {reg for op in ops for vector in op.uses for reg in vector}


Liveness = dict[Block, dict[Reg, None]]


def live_out(code: Code) -> Liveness:
    """What is live at the end of each block, in an order that is the same in every run."""
    written: dict[Block, set[Reg]] = {}
    live_in: dict[Block, dict[Reg, None]] = {}
    for block in code.blocks:
        own, read = written.setdefault(block, set()), live_in.setdefault(block, {})
        for op in block.ops():
            for vector in op.uses:
                for reg in vector:
                    if reg not in own:
                        read[reg] = None
            for vector in op.defs:
                for reg in vector:
                    own.add(reg)
        read.pop(STACK, None)
    live: Liveness = {block: {} for block in code.blocks}
    stale = set(code.blocks)
    while stale:
        for block in filter(stale.__contains__, reversed(code.blocks)):
            stale.remove(block)
            for successor in block.successors:
                live[block].update(live_in[successor])
            through, count = live[block].copy(), len(live_in[block])
            for reg in written[block].intersection(through):
                del through[reg]
            live_in[block].update(through)
            if len(live_in[block]) > count:
                stale.update(block.predecessors)
    return live


def remove_dead_code(code: Code) -> None:
    """Selection leaves behind each instruction whose work a fused one took over."""
    needed: set[Reg] = set()
    dead = [*code.ops()][::-1]
    doubts, read = len(dead) + 1, Order.READ
    while len(dead) < doubts:  # a loop's next turn may need what seemed dead
        doubts, doubtful, dead = len(dead), dead, []
        for op in doubtful:
            is_used = op.defs and op.defs[0][0] in needed
            if is_used or op.order > read or not needed.isdisjoint(chain(*op.defs)):
                for vector in op.uses:
                    for reg in vector:
                        needed.add(reg)
            else:
                dead.append(op)
    is_dead = set(dead).__contains__
    for block in code.blocks:
        for ops in (block.head, block.body, block.tail):
            ops[:] = filterfalse(is_dead, ops)

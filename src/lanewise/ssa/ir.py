"""Functions in SSA form.

A value is a bit pattern of some width, as a PTX register is; operations say how to read it.
`operations.py` lists them. Constants and inputs belong to no block and can be used anywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

_CONTENTS, _OP = attrgetter("phis", "body"), attrgetter("op")


class Site(NamedTuple):
    """Where a value came from: a line of PTX and, if the PTX says so, of the source."""

    line: int
    source: str = ""

    @property
    def place(self) -> str:
        return self.source or f"PTX line {self.line}"


class Emitter(Protocol):
    def emit(self, op: str, bits: int, args: list[Value], attr: Any = None) -> Value: ...


# Operators on values append to the builder in whose `with` they run.
ACTIVE: ContextVar[Emitter] = ContextVar("builder")


def _operator(op: str, swapped: bool = False) -> Callable[[Value, Value | int], Value]:
    def apply(self: Value, other: Value | int) -> Value:
        second = constant(other, self.bits) if isinstance(other, int) else other
        return ACTIVE.get().emit(op, self.bits, [second, self] if swapped else [self, second])

    return apply


class Value:
    """An operation and its result. `bits` is 0 where there is no result."""

    __slots__ = ("args", "attr", "bits", "block", "ceiling", "known", "low_zeros", "op", "site")

    def __init__(self, op: str, bits: int, args: list[Value], attr: Any = None) -> None:
        self.op = op
        self.bits = bits
        self.args = args
        self.attr = attr
        self.block: Block | None = None
        self.site: Site | None = None
        # What holds whatever the inputs are: the unsigned maximum, and the low bits that are zero.
        self.ceiling = (1 << bits) - 1
        self.low_zeros = 0
        self.known: int | None = None  # the unsigned value, if this is a constant

    def __bool__(self) -> bool:
        raise TypeError("a value has no truth until the kernel runs: use select() or when()")

    __add__ = __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", swapped=True)
    __rshift__, __rrshift__ = _operator("lshr"), _operator("lshr", swapped=True)

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return 0 - self


def trailing_zeros(number: int, bits: int) -> int:
    return (number & -number).bit_length() - 1 if number else bits


def signed(number: int, bits: int) -> int:
    return number - (1 << bits) if number >> (bits - 1) else number


@cache
def constant(number: int, bits: int) -> Value:
    """Equal constants are one object."""
    return _constant(number & ((1 << bits) - 1), bits)


@cache
def _constant(number: int, bits: int) -> Value:
    value = Value("const", bits, [], number)
    value.known = value.ceiling = number
    value.low_zeros = trailing_zeros(number, bits)
    return value


@cache
def given(op: str, bits: int, attr: Any, ceiling: int | None = None, low_zeros: int = 0) -> Value:
    """An input that is fixed for the life of a thread. Equal inputs are one object."""
    value = Value(op, bits, [], attr)
    value.low_zeros = low_zeros
    if ceiling is not None:
        value.ceiling = ceiling
    return value


class Local:
    """A mutable variable, read by `get` and written by `set` until it is promoted to SSA."""

    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits


class Block:
    """Ends the thread (or returns) with no successors; with two, takes the first if `condition`.

    The arguments of each phi stand in the order of `predecessors`. No edge is doubled.
    """

    __slots__ = ("body", "condition", "phis", "predecessors", "successors")

    def __init__(self) -> None:
        self.phis: list[Value] = []
        self.body: list[Value] = []
        self.condition: Value | None = None
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []

    def jump(self, target: Block) -> None:
        self.successors.append(target)
        target.predecessors.append(self)

    def branch(self, condition: Value, taken: Block, otherwise: Block) -> None:
        self.jump(taken)
        if otherwise is not taken:
            self.condition = condition
            self.jump(otherwise)

    def append(self, value: Value) -> Value:
        value.block = self
        self.body.append(value)
        return value

    def put_before(self, value: Value, new: Value) -> None:
        """A phi gives its place to the new one and moves to the body, to be redefined there."""
        new.block = self
        if value.op == "phi":
            self.phis[self.phis.index(value)] = new
            self.body.insert(0, value)
        else:
            self.body.insert(self.body.index(value), new)

    def add_phi(self, bits: int, args: list[Value]) -> Value:
        phi = Value("phi", bits, args)
        phi.block = self
        self.phis.append(phi)
        return phi

    def forget(self, predecessor: Block) -> None:
        index = self.predecessors.index(predecessor)
        del self.predecessors[index]
        for phi in self.phis:
            del phi.args[index]

    def hand_exits_to(self, heir: Block) -> None:
        heir.condition, heir.successors = self.condition, self.successors
        self.condition, self.successors = None, []
        for successor in heir.successors:
            successor.predecessors[successor.predecessors.index(self)] = heir


class Function:
    """`blocks[0]` is the entry, and has no predecessors."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.blocks = [Block()]

    def new_block(self) -> Block:
        self.blocks.append(Block())
        return self.blocks[-1]

    def values(self) -> Iterator[Value]:
        return chain.from_iterable(chain.from_iterable(map(_CONTENTS, self.blocks)))

    def has(self, ops: Iterable[str]) -> bool:
        return not set(ops).isdisjoint(map(_OP, self.values()))

    def substitute(self, replacements: dict[Value, Value], in_bodies: bool = True) -> None:
        """Redirects every use. Replacements may chain.

        A pass that has redirected the bodies as it went needs only the phis and the conditions.
        """

        def final(value: Value) -> Value:
            while value in replacements:
                value = replacements[value]
            return value

        if not replacements:
            return
        for block in self.blocks:
            for value in block.phis + block.body if in_bodies else block.phis:
                for arg in value.args:
                    if arg in replacements:
                        value.args = list(map(final, value.args))
                        break
            if block.condition is not None:
                block.condition = final(block.condition)

    def split_edge(self, source: Block, target: Block) -> Block:
        middle = self.new_block()
        source.successors[source.successors.index(target)] = middle
        target.predecessors[target.predecessors.index(source)] = middle
        middle.predecessors, middle.successors = [source], [target]
        return middle

    def split_block(self, block: Block, index: int) -> Block:
        """Moves the body from `index` on, and the exits, to a new block. No edge joins the two."""
        tail = self.new_block()
        for value in block.body[index:]:
            tail.append(value)
        del block.body[index:]
        block.hand_exits_to(tail)
        return tail

    def copy(self) -> Function:
        twin = Function(self.name)
        twin.blocks = list(twin.copy_blocks(self.blocks, {}).values())
        return twin

    def copy_blocks(self, blocks: list[Block], values: dict[Value, Value]) -> dict[Block, Block]:
        """Adds copies of `blocks`, without edges from elsewhere. `values` gains the copies.

        An edge that leaves them must lead to no phi.
        """
        copies = {block: self.new_block() for block in blocks}
        for block, copy in copies.items():
            kept = [index for index, source in enumerate(block.predecessors) if source in copies]
            copy.predecessors = [copies[block.predecessors[index]] for index in kept]
            copy.successors = [copies.get(successor, successor) for successor in block.successors]
            for outside in (other for other in block.successors if other not in copies):
                outside.predecessors.append(copy)
            for phi in block.phis:
                values[phi] = copy.add_phi(phi.bits, [phi.args[index] for index in kept])
            for value in block.body:
                twin = values[value] = copy.append(Value(value.op, value.bits, value.args))
                twin.attr, twin.site = value.attr, value.site
                twin.ceiling, twin.low_zeros = value.ceiling, value.low_zeros
        for block, copy in copies.items():
            for value in (*copy.phis, *copy.body):
                value.args = [values.get(arg, arg) for arg in value.args]
            if block.condition is not None:
                copy.condition = values.get(block.condition, block.condition)
        return copies

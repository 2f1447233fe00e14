"""Appends operations to a function, folding, rewriting and sharing pure ones as it goes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from lanewise.ssa.ir import ACTIVE, Block, Function, Local, Site, Value, constant, given
from lanewise.ssa.operations import BOUNDED, OPERATIONS, derive_bounds
from lanewise.ssa.rewrite import RULES


class Builder:
    """Inside `with builder:`, operators on values and the functions of `build.py` use it."""

    def __init__(self, function: Function, block: Block | None = None) -> None:
        self.function = function
        self.block = block or function.blocks[0]
        self.site: Site | None = None
        self.available: dict[tuple[Any, ...], Value] = {}  # pure values that dominate this point
        self._contents: dict[Local, Value] = {}

    def __enter__(self) -> Builder:
        self._token = ACTIVE.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        ACTIVE.reset(self._token)

    def move_to(self, block: Block) -> None:
        self.block, self.available, self._contents = block, {}, {}

    def emit(self, op: str, bits: int, args: list[Value], attr: Any = None) -> Value:
        value = Value(op, bits, args, attr)
        value.site = self.site
        return self.place(value)

    def place(self, value: Value) -> Value:
        """Appends the value, unless a simpler or an earlier one equals it."""
        op, args = value.op, value.args
        operation = OPERATIONS[op]
        if operation.pure:
            if (is_constant := args and args[0].op == "const") and operation.commutative:
                args.reverse()
            key = (op, value.bits, value.attr, *args)
            if (earlier := self.available.get(key)) is not None:
                return earlier
            if is_constant and operation.fold and all(arg.op == "const" for arg in args):
                return constant(operation.fold(args[0].bits, *(x.attr for x in args)), value.bits)
            if op in BOUNDED:
                derive_bounds(value)
            if not value.ceiling and value.bits:
                return constant(0, value.bits)
            if op in RULES:
                for rule in RULES[op][args[-1].op == "const"]:
                    # Python calls faster without a star.
                    simpler = (
                        rule(value, args[0], args[1]) if len(args) == 2 else rule(value, *args)
                    )
                    if simpler is not None:
                        return simpler
            self.available[key] = value
        value.block = block = self.block
        block.body.append(value)
        return value

    def get(self, local: Local) -> Value:
        if (value := self._contents.get(local)) is None:
            value = self._contents[local] = self.block.append(Value("get", local.bits, [], local))
        return value

    def set(self, local: Local, value: Value) -> None:
        self._contents[local] = value
        self.block.append(Value("set", 0, [value], local))

    def jump(self, target: Block) -> None:
        """Ends the current block. What follows is unreachable until `move_to`."""
        self.block.jump(target)
        self.move_to(self.function.new_block())

    def jump_if(self, condition: Value, target: Block) -> None:
        onward = self.function.new_block()
        self.block.branch(condition, target, onward)
        self.block = onward

    def fall_into(self, target: Block) -> None:
        self.block.jump(target)
        self.move_to(target)


def active() -> Builder:
    return cast(Builder, ACTIVE.get())


class Cell:
    """A variable, for values that cross `when` and `loop`: read and assign `.value`."""

    def __init__(self, initial: Value) -> None:
        self._local = Local(initial.bits)
        self.value = initial

    @property
    def value(self) -> Value:
        return active().get(self._local)

    @value.setter
    def value(self, value: Value) -> None:
        active().set(self._local, value)


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """Runs the body only in threads where the condition holds."""
    builder = active()
    after = builder.function.new_block()
    builder.jump_if(~condition, after)
    yield
    builder.fall_into(after)


def either(condition: Value) -> Iterator[bool]:
    """`for holds in either(condition):` builds both arms of a branch."""
    builder = active()
    otherwise, after = builder.function.new_block(), builder.function.new_block()
    builder.jump_if(~condition, otherwise)
    yield True
    builder.block.jump(after)
    builder.move_to(otherwise)
    yield False
    builder.fall_into(after)


def choose(condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    """Like `select`, but it computes only the one that is chosen."""
    chosen: Cell | None = None
    for holds in either(condition):
        value = then() if holds else otherwise()
        chosen = chosen or Cell(value)
        chosen.value = value
    assert chosen is not None
    return chosen.value


@contextmanager
def loop() -> Iterator[Callable[[Value], None]]:
    """Repeats the body. `with loop() as leave_if:` gives the way out."""
    builder = active()
    header, after = builder.function.new_block(), builder.function.new_block()
    builder.fall_into(header)
    yield lambda condition: builder.jump_if(condition, after)
    builder.block.jump(header)
    builder.move_to(after)


def expression(widths: Sequence[int], compute: Callable[..., Value]) -> Function:
    """A function of one block of pure operations, such as an atomic's update."""
    function = Function("expression")
    with Builder(function) as builder:
        result = compute(*(given("argument", bits, index) for index, bits in enumerate(widths)))
        builder.emit("return", 0, [result])
    return function


def expand(
    function: Function,
    lower: Callable[[Value], Value | None],
    ops: Container[str] | None = None,
) -> None:
    """Rebuilds the function, putting what `lower` builds and returns in place of each value.

    `lower` returns None to keep a value. It may build control flow, and sees each value after its
    arguments. Given `ops`, it is asked only about those. Blocks must stand in an order in which
    definitions precede uses.
    """
    replacements: dict[Value, Value] = {}
    is_untouched = replacements.keys().isdisjoint
    with Builder(function) as builder:
        for block in list(function.blocks):
            body, block.body = block.body, []
            exits = Block()
            block.hand_exits_to(exits)
            builder.move_to(block)
            for value in body:
                if replacements and not is_untouched(value.args):
                    value.args = list(map(replacements.get, value.args, value.args))
                builder.site = value.site
                lowered = lower(value) if ops is None or value.op in ops else None
                if lowered is None:
                    value.block = builder.block
                    builder.block.body.append(value)
                elif lowered is not value:
                    replacements[value] = lowered
            exits.hand_exits_to(builder.block)
    function.substitute(replacements)

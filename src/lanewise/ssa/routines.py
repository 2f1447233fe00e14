"""Computations of a whole warp that are too long to repeat at each use, for the virtual device.

A routine is compiled once, apart from any kernel. It runs in all 32 lanes, so it must be safe
whatever the registers of absent threads hold. It may branch, loop, load and call other routines.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from lanewise.ssa.build import emit, load, parts, resize, shuffle, special, store
from lanewise.ssa.builder import Builder
from lanewise.ssa.ir import Function, Value, given

LANES = 32
SPACE = "host"  # of `Registers`: the engine's own memory, which needs no check


class Group(NamedTuple):
    """So many registers of one width."""

    bits: int
    length: int

    @property
    def size(self) -> int:
        return LANES * self.length * self.bits // 8


class Registers:
    """A warp's registers in memory, so that the number of one, or of its lane, can be a value."""

    def __init__(self, group: Group, address: Value | None = None) -> None:
        """With no address they are new, and last until the routine returns."""
        self.group = group
        self.address = emit("scratch", 64, attr=group.size) if address is None else address

    @staticmethod
    def holding(values: Sequence[Value]) -> Registers:
        registers = Registers(Group(values[0].bits, len(values)))
        registers.assign(values)
        return registers

    def assign(self, values: Sequence[Value]) -> None:
        for index, value in enumerate(values):
            self[index] = value

    def __setitem__(self, index: Value | int, value: Value) -> None:
        store(SPACE, self._place(index, special("laneid")), value)

    def of_lane(self, index: Value | int, lane: Value) -> Value:
        return load(SPACE, self._place(index, lane), self.group.bits)

    def __getitem__(self, index: Value | int) -> Value:
        return self.of_lane(index, special("laneid"))

    def __iter__(self) -> Iterator[Value]:
        return map(self.__getitem__, range(self.group.length))

    def recut(self, bits: int) -> Registers:
        """The same bytes as elements of another width, which moves them between lanes."""
        return Registers(Group(bits, self.group.length * self.group.bits // bits), self.address)

    def _place(self, index: Value | int, lane: Value) -> Value:
        start = LANES * (index if isinstance(index, int) else resize(index, 64))
        return self.address + (resize(lane, 64) + start) * (self.group.bits // 8)


class _InPlace(list[Value]):
    """Stands for `Registers` where a routine's body is inlined."""

    def of_lane(self, index: int, lane: Value) -> Value:
        return shuffle(self[index], lane)


def of_quad(value: Value, member: int) -> Value:
    """The value as one of each four lanes has it. Unlike `shuffle`, it works in a slice."""
    return shuffle(value, given("lane", 32, None, LANES - 1) & ~3 | member)


class Pace(NamedTuple):
    """How a routine lays its lanes over the CPU's vectors."""

    vectors: int = 0  # if not 0, it runs in slices, in which a word takes so many registers
    row: int = LANES  # runs of so many lanes have addresses with a common base


class Parameter(NamedTuple):
    kind: str  # "shared" by all lanes, "copied" from their registers, or `Registers` "in place"
    group: Group


def _map(change: Callable[[Any], Any], item: Any) -> Any:
    """Reaches into tuples, named or not."""
    if not isinstance(item, tuple) or isinstance(item, Parameter):
        return change(item)
    return getattr(item, "_make", tuple)([_map(change, member) for member in item])


class Routine:
    """A body for one list of arguments. It is built only if no compiled copy is at hand."""

    def __init__(
        self, body: Callable[..., Any], pace: Pace, results: Group, signature: tuple[Hashable, ...]
    ) -> None:
        self.name, self.pace, self.results = body.__name__.lstrip("_"), pace, results
        self.identity = repr((body.__module__, body.__name__, pace, results, signature))
        leaves: list[Hashable] = []
        _map(leaves.append, signature)
        self.parameters = [item for item in leaves if isinstance(item, Parameter)]
        self._body, self._signature = body, signature

    @cached_property
    def function(self) -> Function:
        """Its arguments are the parameters, with an address for each group of registers."""
        function, numbers = Function(self.name), iter(range(len(self.parameters)))

        def receive(item: Hashable) -> object:
            if not isinstance(item, Parameter):
                return item
            if item.kind == "shared":
                return given("argument", item.group.bits, next(numbers))
            return Registers(item.group, given("argument", 64, next(numbers)))

        with Builder(function):
            if (values := self._body(*_map(receive, self._signature))) is not None:
                results(self.results).assign(values)
        return function


def results(group: Group) -> Registers:
    """For a body that leaves its results in place, and returns None."""
    return Registers(group, given("argument", 64, "results"))


_routine = cache(Routine)
_WHOLE, _NOTHING = Pace(), Group(32, 0)


def call(
    body: Callable[..., Any], *arguments: Any, gives: Group = _NOTHING, pace: Pace = _WHOLE
) -> list[Value]:
    """Has `body(*arguments)` run as a routine.

    A list of values of one width arrives as `Registers`. A single value should be the same in all
    lanes, or else the routine runs once for each. Other arguments are fixed as it is compiled.
    """
    values: list[Value] = []

    def describe(item: object) -> object:
        if isinstance(item, Value):
            values.append(item)
            return Parameter("shared", Group(item.bits, 1))
        if isinstance(item, Registers):
            values.append(item.address)
            return Parameter("in place", item.group)
        if isinstance(item, list):
            values.extend(item)
            return Parameter("copied", Group(item[0].bits, len(item)))
        return item

    routine = _routine(body, pace, gives, _map(describe, arguments))
    whole = emit("routine", 0, *values, attr=routine)
    return parts(whole, [gives.bits] * gives.length)


def inline(body: Callable[..., list[Value]], *arguments: Any) -> list[Value]:
    """Like `call`, for a body that only reads its registers and returns its results."""
    return body(*(_InPlace(item) if isinstance(item, list) else item for item in arguments))

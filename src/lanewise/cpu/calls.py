"""Calls to routines. Registers pass through stack slots, and stay there from one to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from lanewise.cpu.values import CONTEXT, Values
from lanewise.ssa.ir import Block, Value
from lanewise.ssa.routines import Group, Routine


def symbol_of(routine: Routine) -> str:
    return f"{routine.name}.{sha256(routine.identity.encode()).hexdigest()[:16]}"


def parameter_types(routine: Routine) -> list[str]:
    """They follow the context, the site that a fault names, and the address of the results."""
    return [f"i{group.bits if kind == 'shared' else 64}" for kind, group in routine.parameters]


def _arguments(call: Value) -> Iterator[tuple[Group | None, list[Value]]]:
    """Each parameter's values, and their group if they are to be copied."""
    rest = iter(call.args)
    for kind, group in call.attr.parameters:
        is_copied = kind == "copied"
        yield (
            group if is_copied else None,
            [next(rest) for _ in range(group.length if is_copied else 1)],
        )


def _source(registers: list[Value], block: Block | None) -> Value | None:
    """The call in this block whose results, or a run of them, these are."""
    first = registers[0]
    if first.op != "part" or first.args[0].op != "routine" or first.args[0].block is not block:
        return None
    run = enumerate(registers, first.attr)
    is_run = all(item.op == "part" and (item.attr, item.args) == (n, first.args) for n, item in run)
    return first.args[0] if is_run else None


def _last_readers(block: Block) -> dict[Value, Value]:
    last: dict[Value, Value] = {}
    for call in block.body:
        if call.op == "routine":
            last[call] = call
            sources = (_source(items, block) for group, items in _arguments(call) if group)
            last.update((source, call) for source in sources if source is not None)
    return last


class Calls:
    def __init__(self, values: Values) -> None:
        self._values, self._writer = values, values.writer
        self._free: dict[int, list[str]] = defaultdict(list)  # slots, by size
        self._held: dict[Value, str] = {}  # the slots of results that a later call will read
        self._last_readers: dict[Value, Value] = {}

    def scratch(self, value: Value, _: str) -> None:
        self._values.set_bases(value, [self._address(self._new_slot(value.attr))])

    def call(self, call: Value, mask: str) -> list[list[str]]:
        """Each result's forms."""
        values, writer, routine = self._values, self._writer, call.attr
        if call not in self._last_readers:
            assert call.block is not None
            self._last_readers |= _last_readers(call.block)
        copies: list[tuple[int, str]] = []
        arguments = [
            self._pass(group, items, call, copies) if group else items[0]
            for group, items in _arguments(call)
        ]
        slot = self._held[call] = self._slot(routine.results.size)
        type_, name = values.type(routine.results.bits), symbol_of(routine)
        types = ["ptr", "i64", "i64", *parameter_types(routine)]
        writer.unit.define(f"declare void @{name}({', '.join(types)})")
        writer.unit.routines[name] = routine

        def run(scalars: dict[Value, str]) -> list[str]:
            fixed = CONTEXT, values.site(call.site, "a load"), self._address(slot)
            given = [*fixed, *(scalars[a] if isinstance(a, Value) else a for a in arguments)]
            writer.do(f"call void @{name}({', '.join(map('{} {}'.format, types, given))})")
            places = self._places(slot, routine.results)
            return [writer.let(f"load {type_}, {place}") for place in places]

        shared = [item for item in arguments if isinstance(item, Value)]
        if all(map(values.is_uniform, shared)):
            results = run({item: values.scalar(item) for item in shared})
        else:
            kept = [writer.variable(type_, "undef") for _ in range(routine.results.length)]
            with self._each_agreeing(shared, mask) as (lanes, scalars):
                for variable, new in zip(kept, run(scalars), strict=True):
                    writer.write(
                        variable, values.masks.blend(lanes, type_, new, writer.read(variable))
                    )
            results = list(map(writer.read, kept))
            for place, result in zip(self._places(slot, routine.results), results, strict=True):
                writer.do(f"store {type_} {result}, {place}")
        for source in [item for item in self._held if self._last_readers[item] is call]:
            copies.append((source.attr.results.size, self._held.pop(source)))
        for size, spare in copies:
            self._free[size].append(spare)
        return [[result] for result in results]

    def _pass(
        self, group: Group, items: list[Value], call: Value, copies: list[tuple[int, str]]
    ) -> str:
        values, writer = self._values, self._writer
        if (source := _source(items, call.block)) is not None:
            start = items[0].attr * group.size // group.length
            return self._address(writer.offset(self._held[source], start))
        copies.append((group.size, slot := self._slot(group.size)))
        for item, place in zip(items, self._places(slot, group), strict=True):
            writer.do(f"store {values.type(group.bits)} {values.vector(item)}, {place}")
        return self._address(slot)

    @contextmanager
    def _each_agreeing(
        self, shared: list[Value], mask: str
    ) -> Iterator[tuple[str, dict[Value, str]]]:
        """A loop over the sets of lanes that agree in these values."""
        values, writer, masks = self._values, self._writer, self._values.masks
        readers = {item: values.by_lane(item) for item in shared}
        left = writer.variable(masks.type, mask)
        with writer.loop() as again:
            lanes = before = writer.read(left)
            first = masks.lowest(before)
            scalars = {item: read(first) for item, read in readers.items()}
            for item, scalar in scalars.items():
                wanted = writer.splat(values.width, f"i{item.bits}", scalar)
                same = writer.let(
                    f"icmp eq {values.type(item.bits)} {values.vector(item)}, {wanted}"
                )
                lanes = masks.both(lanes, masks.from_flags(same))
            yield lanes, scalars
            writer.write(left, after := masks.both(before, masks.opposite(lanes)))
            again.append(masks.any(after))

    def _new_slot(self, size: int) -> str:
        return self._writer.storage(f"[{size + 4} x i8], align 64")  # gathers read whole words

    def _slot(self, size: int) -> str:
        return self._free[size].pop() if self._free[size] else self._new_slot(size)

    def _address(self, pointer: str) -> str:
        return self._writer.pure(f"ptrtoint ptr {pointer} to i64")

    def _places(self, slot: str, group: Group) -> list[str]:
        starts = (group.size * index // group.length for index in range(group.length))
        return [f"ptr {self._writer.offset(slot, start)}, align 32" for start in starts]

"""Emits the body of a basic block for the lanes in a mask, which is never empty."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Protocol

from lanewise.cpu.abi import Fault
from lanewise.cpu.access import Accesses
from lanewise.cpu.atomics import Atomics
from lanewise.cpu.bind import Binding
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.calls import Calls
from lanewise.cpu.probes.calls import emit_probe
from lanewise.cpu.shuffles import Patterns, permute
from lanewise.cpu.values import CONTEXT, Values
from lanewise.ssa.graph import uses
from lanewise.ssa.ir import Block, Value
from lanewise.ssa.operations import OPERATIONS


class Scheduler(Protocol):
    """Emits the operations whose meaning depends on how threads take turns."""

    def emit(self, value: Value, mask: str) -> None: ...

    def exit(self, mask: str) -> None: ...


class Statements:
    def __init__(self, values: Values, binding: Binding, scheduler: Scheduler) -> None:
        self._values, self._writer, self._masks = values, values.writer, values.masks
        bounds = Bounds(values, binding)
        self.accesses, self._atomics = Accesses(values, bounds), Atomics(values, bounds)
        self.scheduler = scheduler
        self._used = {v for flow in values.shapes.flows for b in flow.order for v in uses(b)}
        self._elements: dict[Value, list[list[str]]] = {}
        self._patterns = Patterns(values.width)
        calls = Calls(values)
        self._emitters: dict[str, Callable[[Value, str], None]] = {
            "load": self._load,
            "part": lambda v, _: values.set_forms(v, self._elements[v.args[0]][v.attr]),
            "store": self.accesses.store,
            "atomic": lambda v, mask: self._atomics.update(v, mask, v in self._used),
            "fence": lambda _, __: self._writer.do("fence seq_cst"),
            "warp_sync": lambda _, __: None,  # masks have already brought the lanes together
            "shuffle": self._shuffle,
            "ballot": self._ballot,
            "routine": lambda v, mask: self._elements.update({v: calls.call(v, mask)}),
            "scratch": calls.scratch,
            "every_lane": self._every_lane,
            "clock": self._clock,
            "trap": self._trap,
            "service": self._service,
            "probe": partial(emit_probe, values),
            "restore": scheduler.emit,
        }

    def emit(self, block: Block, mask: str) -> None:
        for value in block.body:
            if emitter := self._emitters.get(value.op):
                emitter(value, mask)
            elif OPERATIONS[value.op].pure:
                self._values.define(value)
            else:
                self.scheduler.emit(value, mask)

    def _load(self, value: Value, mask: str) -> None:
        self._elements[value] = self.accesses.load(value, mask)
        self._values.set_forms(value, self._elements[value][0])

    def _shuffle(self, value: Value, _: str) -> None:
        values, writer, (source, lane) = self._values, self._writer, value.args
        width, element = values.width, f"i{value.bits}"
        if values.is_uniform(source):
            return values.set_bases(value, values.bases(source))
        vector, type_ = values.vector(source), values.type(value.bits)
        if values.is_uniform(lane):
            index = writer.pure(f"and i32 {values.scalar(lane)}, {width - 1}")
            return values.set_bases(
                value, [writer.pure(f"extractelement {type_} {vector}, i32 {index}")]
            )
        if pattern := self._patterns.of(lane):
            picks = (pick % width for pick in pattern)
            return values.set_vector(value, writer.shuffle(width, element, vector, "poison", picks))
        return values.set_vector(value, permute(values, vector, value.bits, values.vector(lane)))

    def _ballot(self, value: Value, mask: str) -> None:
        voters = self._masks.both(mask, self._values.vector(value.args[0]))
        self._values.set_bases(
            value, [self._writer.let(f"trunc i64 {self._masks.to_bits(voters)} to i32")]
        )

    def _every_lane(self, value: Value, _: str) -> None:
        holds = self._masks.all(self._values.vector(value.args[0]))
        self._values.set_bases(value, [self._writer.let(f"freeze i1 {holds}")])

    def _clock(self, value: Value, _: str) -> None:
        self._writer.unit.define("declare i64 @now()")
        self._values.set_bases(value, [self._writer.let("call i64 @now()")])

    def _trap(self, value: Value, mask: str) -> None:
        values, condition = self._values, value.args[0]
        if values.is_uniform(condition):
            trapped = values.scalar(condition)
        else:
            trapped = self._masks.any(self._masks.both(mask, values.vector(condition)))
        values.fail_if(trapped, Fault[value.attr], values.site(value.site, "an instruction"))

    def _service(self, value: Value, mask: str) -> None:
        values, writer, type_ = self._values, self._writer, self._values.type(64)
        buffer = values.field_address("buffer")
        for index, arg in enumerate(value.args):
            place = writer.offset(buffer, index * values.width * 8)
            writer.do(f"store {type_} {values.vector(arg)}, ptr {place}, align 8")
        first = writer.pure(
            f"mul i64 {writer.pure(f'zext i32 {values.gang} to i64')}, {values.width}"
        )
        writer.unit.define("declare void @serve(ptr, i64, i64, i64)")
        lanes = self._masks.to_bits(mask)
        writer.do(f"call void @serve(ptr {CONTEXT}, i64 {value.attr}, i64 {first}, i64 {lanes})")
        (form,) = values.form_types(64, values.shapes[value])
        values.set_forms(value, [writer.let(f"load {form}, ptr {buffer}, align 8")])

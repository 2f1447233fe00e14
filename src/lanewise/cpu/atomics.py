"""Atomic updates. Lanes take effect one after another, lowest first."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from lanewise.cpu import runtime
from lanewise.cpu.arithmetic import number
from lanewise.cpu.bounds import Bounds
from lanewise.cpu.tallies import DEFERRED
from lanewise.cpu.text import vector_type
from lanewise.cpu.values import Values
from lanewise.ssa.ir import Value

# LLVM's names for those that the host does in one instruction, and that seldom change nothing.
_NATIVE = {"add": "add", "xor": "xor", "exch": "xchg"}
_UNROLLED = 8
_FLOAT_SUMS = {
    **dict.fromkeys(("add.f32", "global.add.f32"), "float"),
    **dict.fromkeys(("add.f64", "global.add.f64"), "double"),
}
_IDENTITIES = {"add": 0, DEFERRED: 0, "or": 0, "xor": 0, "umax": 0, "and": -1, "umin": -1}


class Atomics:
    def __init__(self, values: Values, bounds: Bounds) -> None:
        self._values, self._bounds = values, bounds
        self._writer, self._masks = values.writer, values.masks

    def update(self, value: Value, mask: str, is_used: bool) -> None:
        values, writer, type_ = self._values, self._writer, f"i{value.bits}"
        use = self._bounds.use(value, runtime.LOCATE, value.bits)
        if values.width == 1:
            address, *operands = map(values.scalar, value.args)
            old = self._apply(value, self._bounds.pointer(use, address), operands)
            values.set_bases(value, [old])
            return
        readers = [values.by_lane(operand) for operand in value.args[1:]]
        results = writer.storage(values.type(value.bits))

        def keep(lane: str, old: str) -> None:
            if is_used:
                place = writer.let(f"getelementptr {type_}, ptr {results}, i64 {lane}")
                writer.do(f"store {type_} {old}, ptr {place}")

        def all_lanes(old: str) -> str:
            contents = writer.variable(type_, old)
            for lane in self._masks.each_lane(mask):
                keep(lane, before := writer.read(contents))
                writer.write(contents, self._evaluate(value, before, [r(lane) for r in readers]))
            return writer.read(contents)

        if values.is_uniform(use.address):
            pointer = self._bounds.pointer(use, values.scalar(use.address))
            if value.attr.name in _IDENTITIES and value.bits <= 64:
                old = self._apply(value, pointer, [self._combined(value, mask)])
                if is_used:
                    all_lanes(old)
            elif value.attr.name in _FLOAT_SUMS and not is_used:
                self._replace(value, pointer, partial(self._float_sum, value, mask, all_lanes))
            else:
                self._replace(value, pointer, all_lanes)
        else:
            address_of = values.by_lane(use.address)
            is_short = values.is_hot and use.space != "global" and self._bounds.is_proven(use)
            for lane in self._masks.each_lane(mask, _UNROLLED if is_short else 1):
                pointer = self._bounds.pointer(use, address_of(lane))
                keep(lane, self._apply(value, pointer, [read(lane) for read in readers]))
        if is_used:
            values.set_vector(value, writer.let(f"load {values.type(value.bits)}, ptr {results}"))

    def _combined(self, value: Value, mask: str) -> str:
        """The operands of all lanes as one."""
        name, type_ = value.attr.name, self._values.type(value.bits)
        identity = number(_IDENTITIES[name], value.bits, self._values.width)
        operands = self._masks.blend(mask, type_, self._values.vector(value.args[1]), identity)
        reduction = self._writer.intrinsic(
            f"vector.reduce.{name.split()[-1]}", f"i{value.bits}", (type_, operands)
        )
        return self._writer.let(reduction)

    def _float_sum(self, value: Value, mask: str, exactly: Callable[[str], str], old: str) -> str:
        """In the order of the lanes. Only a NaN or a tiny number needs more than the host's sum."""
        values, writer, bits = self._values, self._writer, value.bits
        word, words, real = f"i{bits}", values.type(bits), _FLOAT_SUMS[value.attr.name]
        nothing = number(1 << bits - 1, bits, values.width)
        terms = self._masks.blend(mask, words, values.vector(value.args[1]), nothing)
        reals = vector_type(values.width, real)
        start = real, writer.let(f"bitcast {word} {old} to {real}")
        rest = reals, writer.let(f"bitcast {words} {terms} to {reals}")
        total = writer.let(writer.intrinsic("vector.reduce.fadd", real, start, rest))

        def is_tiny(type_: str, items: str, lanes: int = 0) -> str:
            size = writer.let(f"shl {type_} {items}, {number(1, bits, lanes)}")
            size = writer.let(f"sub {type_} {size}, {number(1, bits, lanes)}")  # 0 is not
            return writer.let(f"icmp ult {type_} {size}, {number(1 << bits - 3, bits, lanes)}")

        odd = [
            self._masks.any(self._masks.from_flags(is_tiny(words, terms, values.width))),
            is_tiny(word, old),
            writer.let(f"fcmp uno {real} {total}, {total}"),
        ]
        total = writer.let(f"bitcast {real} {total} to {word}")
        with writer.when(self._bounds.any_of(odd), rare=True) as origin:
            exact = exactly(old)
        return writer.merge(word, origin, total, exact)

    def _apply(self, value: Value, pointer: str, operands: list[str]) -> str:
        """Gives the old contents."""
        name, type_ = value.attr.name, f"i{value.bits}"
        if name == DEFERRED:
            self._tally(pointer, type_, operands[0])
            return "undef"
        if value.attr.space == "global" and name in _NATIVE and value.bits <= 64:
            return self._writer.let(
                f"atomicrmw {_NATIVE[name]} ptr {pointer}, {type_} {operands[0]} seq_cst"
            )
        return self._replace(value, pointer, lambda old: self._evaluate(value, old, operands))

    def _tally(self, pointer: str, type_: str, amount: str) -> None:
        """Adds to the worker's table. An entry stays with the first address that comes to it."""
        writer, table = self._writer, self._values.field("tallies", "ptr")
        word = writer.let(f"lshr i64 {writer.let(f'ptrtoint ptr {pointer} to i64')}, 2")
        index = writer.let(f"and i64 {word}, {runtime.TALLIES - 1}")
        entry = writer.let(f"getelementptr [2 x i64], ptr {table}, i64 {index}")
        owner, total = writer.let(f"load ptr, ptr {entry}"), writer.offset(entry, 8)
        with writer.when(writer.let(f"icmp eq ptr {owner}, null"), rare=True) as origin:
            writer.do(f"store ptr {pointer}, ptr {entry}")
        owner = writer.merge("ptr", origin, owner, pointer)
        for is_own in writer.either(writer.let(f"icmp eq ptr {owner}, {pointer}")):
            if is_own:
                held = writer.let(f"load {type_}, ptr {total}")
                writer.do(
                    f"store {type_} {writer.let(f'add {type_} {held}, {amount}')}, ptr {total}"
                )
            else:
                writer.let(f"atomicrmw add ptr {pointer}, {type_} {amount} seq_cst")

    def _replace(self, value: Value, pointer: str, change: Callable[[str], str]) -> str:
        writer, type_ = self._writer, f"i{value.bits}"
        if value.attr.space != "global":  # one host thread owns it
            old = writer.let(f"load {type_}, ptr {pointer}")
            writer.do(f"store {type_} {change(old)}, ptr {pointer}")
            return old
        read = f"load atomic {type_}, ptr {pointer} acquire, align {value.bits // 8}"
        first = writer.let(read if value.bits <= 64 else f"load volatile {type_}, ptr {pointer}")
        expected = writer.variable(type_, first)
        with writer.loop() as again:
            old, lost = writer.read(expected), writer.variable("i1", "false")
            new = change(old)
            # A minimum or a swap often changes nothing, and then the read is all that it takes.
            changes = writer.let(f"icmp ne {type_} {old}, {new}") if value.bits <= 64 else "true"
            with writer.when(changes):
                swap = f"cmpxchg ptr {pointer}, {type_} {old}, {type_} {new} seq_cst seq_cst"
                outcome = f"{{{type_}, i1}} {writer.let(swap)}"
                writer.write(expected, writer.let(f"extractvalue {outcome}, 0"))
                won = writer.let(f"extractvalue {outcome}, 1")
                writer.write(lost, writer.let(f"xor i1 {won}, true"))
            again.append(writer.read(lost))
        return writer.read(expected)

    def _evaluate(self, value: Value, old: str, operands: list[str]) -> str:
        *steps, end = value.attr.update.blocks[0].body
        arguments, results = [old, *operands], dict[Value, str]()

        def text(arg: Value) -> str:
            if arg.op == "argument":
                return arguments[int(arg.attr)]
            return number(arg.attr, arg.bits) if arg.op == "const" else results[arg]

        for step in steps:
            results[step] = self._values.scalars.compute(step, list(map(text, step.args)))
        return text(end.args[0])

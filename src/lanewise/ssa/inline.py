"""A kernel and all that it calls, as one function."""

from __future__ import annotations

from collections.abc import Container

from lanewise.errors import UnsupportedError
from lanewise.ptx import syntax
from lanewise.ptx.layout import function_address, reachable
from lanewise.ssa.build import TRUE, emit, eq, fit_words, parts, trap
from lanewise.ssa.builder import Builder, Cell, active, expand, when
from lanewise.ssa.graph import reverse_postorder, sort_blocks
from lanewise.ssa.ir import Block, Function, Local, Value, constant, given
from lanewise.ssa.simplify import simplify
from lanewise.ssa.translate import VIRTUAL_DEVICE, Consumer, translate, word_widths

# A callee is copied into each caller unless that would add more operations than this.
_MOST_GROWTH = 20_000


class Program:
    """The SSA of a kernel and of the device functions that it can reach."""

    def __init__(
        self,
        module: syntax.Module,
        kernel: syntax.Function,
        external: Container[str],
        consumer: Consumer = VIRTUAL_DEVICE,
    ) -> None:
        self.module, self.kernel = module, kernel
        self._external, self._consumer = external, consumer
        self._sources = [source for source in reachable(module, kernel) if source.body is not None]
        self.functions = {source: self._translate(source) for source in self._sources}

    def _translate(self, source: syntax.Function) -> Function:
        function = translate(self.module, source, self._consumer)
        simplify(function)
        if function.has(["call"]):
            self._results = {
                call: [part for part in function.values() if part.args[:1] == [call]]
                for call in calls(function)
                if call.attr is None
            }
            expand(function, self._make_direct)
            simplify(function)
        return function

    def _make_direct(self, value: Value) -> Value | None:
        if value.op == "part" and isinstance(value.args[0].attr, dict):
            result: Value = value.args[0].attr[value.attr].value
            return result
        if value.op != "call":
            return None
        if value.attr is None:
            return self._dispatch(value)
        if value.attr.body is None and value.attr.name not in self._external:
            place = f"{self.module.path}:{value.site.line if value.site else 0}"
            raise UnsupportedError(f"{place}: error: `{value.attr.name}` is not defined")
        return None

    def _dispatch(self, call: Value) -> Value:
        """An indirect call compares its pointer with each function that could be meant."""
        pointer, *words = call.args
        results = {part.attr: Cell(constant(0, part.bits)) for part in self._results[call]}
        builder = active()
        after = builder.function.new_block()
        for callee in self._sources:
            widths = argument_widths(callee)
            if callee.is_kernel or _word_count(widths) != _word_count([w.bits for w in words]):
                continue
            with when(eq(pointer, function_address(self.module, callee))):
                direct = emit("call", 0, *fit_words(words, widths), attr=callee)
                returned = parts(direct, result_widths(callee))
                wanted = [32] * (max(results, default=-1) + 1)
                for index, cell in results.items():
                    wanted[index] = cell.value.bits
                for index, word in enumerate(fit_words(returned, wanted)):
                    if index in results:
                        results[index].value = word
                builder.jump(after)
        trap(TRUE, "INVALID_PC")
        builder.move_to(after)
        return Value("call", 0, [], results)

    def callees(self, source: syntax.Function) -> list[syntax.Function]:
        return [call.attr for call in calls(self.functions[source]) if call.attr in self.functions]

    def inline(self, kept: Container[syntax.Function]) -> list[syntax.Function]:
        """Inlines from the leaves up. Gives the functions still called: the kept and the huge."""
        order = reverse_postorder(self.kernel, self.callees)
        callers = [callee for source in order for callee in self.callees(source)]
        inlined: dict[syntax.Function, Function] = {}
        for source in reversed(order):
            function = self.functions[source]
            if any(call.attr in inlined for call in calls(function)):
                _inline_calls(function, inlined)
            size = sum(len(block.body) for block in function.blocks)
            if source not in kept and size * (callers.count(source) - 1) <= _MOST_GROWTH:
                inlined[source] = function
        return reverse_postorder(self.kernel, self.callees)[1:]


def _word_count(widths: list[int]) -> int:
    return sum(-(-bits // 32) for bits in widths)


def argument_widths(source: syntax.Function) -> list[int]:
    return [bits for parameter in source.parameters for bits in word_widths(parameter)]


def result_widths(source: syntax.Function) -> list[int]:
    return [bits for result in source.results for bits in word_widths(result)]


def calls(function: Function) -> list[Value]:
    return [value for block in function.blocks for value in block.body if value.op == "call"]


def returns(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block.body and block.body[-1].op == "return"]


def take_results(function: Function, call: Value, tail: Block, results: list[Local]) -> None:
    """Makes the call's parts, which open `tail`, read these Locals."""
    taken = [value for value in tail.body if value.op == "part" and value.args[0] is call]
    rest, tail.body = [value for value in tail.body if value not in taken], []
    widths = [32] * (max((part.attr for part in taken), default=-1) + 1)
    for part in taken:
        widths[part.attr] = part.bits
    with Builder(function, tail) as builder:
        words = [builder.get(local) for local in results]
        if any(part.attr >= len(words) or words[part.attr].bits != part.bits for part in taken):
            words = fit_words(words, widths)
        for part in taken:
            builder.set(home := Local(part.bits), words[part.attr])
            part.op, part.args, part.attr = "get", [], home
    tail.body += taken + rest


def _inline_calls(function: Function, bodies: dict[syntax.Function, Function]) -> None:
    for call in reversed(calls(function)):
        if call.attr not in bodies:
            continue
        block, callee = call.block, bodies[call.attr]
        assert block is not None
        tail = function.split_block(block, block.body.index(call) + 1)
        block.body.pop()
        values = {given("argument", arg.bits, index): arg for index, arg in enumerate(call.args)}
        copies = function.copy_blocks(callee.blocks, values)
        block.jump(copies[callee.blocks[0]])
        results = [Local(bits) for bits in result_widths(call.attr)]
        for end in returns(list(copies.values())):
            builder = Builder(function, end)
            for local, word in zip(results, end.body.pop().args, strict=True):
                builder.set(local, word)
            end.jump(tail)
        take_results(function, call, tail, results)
    sort_blocks(function)
    simplify(function)

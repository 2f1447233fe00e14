"""A PTX function to SSA: operands become values, and each opcode's meaning does the rest."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from lanewise.errors import UnsupportedError
from lanewise.ptx import syntax
from lanewise.ptx.layout import instructions, parameter_layout
from lanewise.ptx.types import BITS
from lanewise.ssa.build import emit, pack, real, resize, store, unpack
from lanewise.ssa.builder import Builder, when
from lanewise.ssa.ir import Block, Function, Local, Site, Value, constant, given, trailing_zeros
from lanewise.ssa.meanings import Meaning, meaning_of, special_register

_COMPONENTS = {name: index % 4 for index, name in enumerate("xyzwrgba")}
_MOST_SPELLINGS = 1 << 12
Parameter = syntax.Variable | syntax.Register


class Consumer(NamedTuple):
    """Who the SSA is for. A back end may keep whole the instructions that its machine has."""

    name: str = "the virtual device"
    meaning_of: Callable[[str], Meaning | None] = meaning_of
    special_register: Callable[[str], Value | list[Value]] = special_register
    announce: Callable[[syntax.Instruction], None] = lambda _: None  # in the threads that run it
    inlines_loads: bool = False  # of fragments, which the virtual device makes in routines


VIRTUAL_DEVICE = Consumer()


class Pointer(NamedTuple):
    """An address operand. `address` has 64 bits and includes the offset."""

    address: Value
    variable: syntax.Variable | None  # if the operand names one
    offset: int
    rest: tuple[Any, ...]  # the coordinates of a texture, a surface or a tensor


def word_widths(parameter: Parameter) -> list[int]:
    """Calls pass a `.param` variable as 32-bit words, and a register as itself."""
    if isinstance(parameter, syntax.Register):
        return [BITS[parameter.type]] * parameter.vector
    return [32] * -(-parameter.size // 4)


def symbol(target: syntax.Variable | syntax.Function) -> Value:
    align = target.align if isinstance(target, syntax.Variable) else 1
    return given("symbol", 64, target, None, trailing_zeros(align, 0))


class Translation:
    """The state of one function's translation."""

    def __init__(self, module: syntax.Module, source: syntax.Function, consumer: Consumer) -> None:
        self.module, self.source, self.consumer = module, source, consumer
        self.function = Function(source.name)
        self.builder = Builder(self.function)
        self.carry = Local(1)
        self._entry_stack: Value | None = None
        self._blocks: dict[syntax.Label, Block] = {}
        self._locals: dict[Parameter, list[Local]] = {}
        self.kernel_offsets = parameter_layout(source).offsets if source.is_kernel else {}
        # A device function's parameter moves to local memory if its address is taken.
        self.in_memory = {
            operand.target
            for statement in source.body or ()
            if isinstance(statement, syntax.Instruction) and not source.is_kernel
            for operand in statement.operands
            if isinstance(operand, syntax.Symbol) and operand.target in source.parameters
        }

    def run(self) -> Function:
        with self.builder as builder:
            if not self.source.is_kernel:
                self._receive_arguments()
            if any(item.opcode == "alloca" for item in instructions(self.source)):
                self._entry_stack = emit("stack_top", 32)
            for statement in self.source.body or ():
                if isinstance(statement, syntax.Label):
                    builder.fall_into(self.block(statement))
                else:
                    self._instruction(statement)
            self.leave()
        return self.function

    def block(self, label: syntax.Label) -> Block:
        if label not in self._blocks:
            self._blocks[label] = self.function.new_block()
        return self._blocks[label]

    def locals(self, holder: Parameter) -> list[Local]:
        if (found := self._locals.get(holder)) is None:
            found = self._locals[holder] = [*map(Local, word_widths(holder))]
        return found

    def words(self, holder: Parameter) -> list[Value]:
        return [self.builder.get(local) for local in self.locals(holder)]

    def leave(self) -> None:
        if self._entry_stack is not None:
            emit("set_stack_top", 0, self._entry_stack)
        if not self.source.is_kernel:
            emit("return", 0, *(word for held in self.source.results for word in self.words(held)))
        self.builder.move_to(self.function.new_block())

    def _receive_arguments(self) -> None:
        index = 0
        for parameter in self.source.parameters:
            for position, local in enumerate(self.locals(parameter)):
                word = given("argument", local.bits, index)
                index += 1
                if isinstance(parameter, syntax.Variable) and parameter in self.in_memory:
                    store("local", symbol(parameter) + 4 * position, word)
                else:
                    self.builder.set(local, word)

    def _instruction(self, instruction: syntax.Instruction) -> None:
        where = instruction.source_line
        source = f"{self.module.files.get(where.file, '?')}:{where.line}" if where else ""
        self.builder.site = Site(instruction.line, source)
        if instruction.guard is None:
            return self._apply(instruction)
        guard = self.read(instruction.guard, "pred")
        if instruction.opcode == "bra":
            self.consumer.announce(instruction)
            return self.builder.jump_if(guard, self.read(instruction.operands[0], None))
        with when(guard):
            self._apply(instruction)

    def _apply(self, instruction: syntax.Instruction) -> None:
        self.consumer.announce(instruction)
        statement = Statement(self, instruction)
        is_sent = instruction.opcode in ("st", "red") and statement.has("async")
        meaning = self.consumer.meaning_of(instruction.opcode + ".async" * is_sent)
        if meaning is None:
            raise statement.unsupported()
        if meaning.reads_operands:
            meaning.apply(statement)
            return
        written = instruction.destinations
        results = meaning.apply(
            statement, *map(statement.read, range(written, len(instruction.operands)))
        )
        for index, result in enumerate([results] if written == 1 else results if written else ()):
            statement.write(index, result)

    def read(self, operand: syntax.Operand, type_name: str | None) -> Any:
        """A value; a list of them for a vector; a Pointer for an address; a Block for a label."""
        bits = BITS[type_name] if type_name else 64
        if isinstance(operand, syntax.Register) and operand.vector == 1:  # quicker than a `case`
            word = self.builder.get(self.locals(operand)[0])
            return resize(word, bits) if type_name and bits < word.bits else word
        match operand:
            case syntax.Register():
                return [
                    resize(word, bits) if type_name and bits < word.bits else word
                    for word in self.words(operand)
                ]
            case syntax.Immediate():
                return _immediate(operand, type_name or "b64")
            case syntax.Address():
                base, offset, rest = operand.base, operand.offset, operand.rest
                start = constant(0, 64) if base is None else self._base(base)
                variable = base if isinstance(base, syntax.Variable) else None
                more = tuple([self.read(item, None) for item in rest]) if rest else ()
                return Pointer(resize(start + offset, 64), variable, offset, more)
            case syntax.Vector(items):
                return [self.read(item, type_name) for item in items]
            case syntax.Special(name):
                value = self.consumer.special_register(name)
                if isinstance(value, list):
                    return [resize(item, bits) for item in value]
                return resize(value, bits)
            case syntax.Symbol(target, offset):
                return resize(self._address_of(target) + offset, bits)
            case syntax.Negated(inner):
                return ~self.read(inner, type_name)
            case syntax.Selected(register, selector):
                return self.words(register)[_COMPONENTS.get(selector, 0)]
            case syntax.Label():
                return self.block(operand)
        return None  # a sink

    def _base(self, base: syntax.Register | syntax.Variable) -> Value:
        if isinstance(base, syntax.Register):
            return self.builder.get(self.locals(base)[0])
        return self._address_of(base)

    def _address_of(self, target: syntax.Variable | syntax.Function) -> Value:
        if isinstance(target, syntax.Variable) and target in self.kernel_offsets:
            return constant(self.kernel_offsets[target], 64)
        return symbol(target)

    def write(self, operand: syntax.Operand, result: Any, type_name: str | None) -> None:
        signed = type_name is not None and type_name[0] == "s"
        values = result if isinstance(result, list) else [result]
        if isinstance(operand, syntax.Register) and operand.vector == len(values) == 1:
            local = self.locals(operand)[0]
            return self.builder.set(local, resize(values[0], local.bits, signed))
        match operand:
            case syntax.Register():
                for local, value in zip(self.locals(operand), values, strict=True):
                    self.builder.set(local, resize(value, local.bits, signed))
            case syntax.Selected(register, selector):
                local = self.locals(register)[_COMPONENTS.get(selector, 0)]
                (value,) = values
                self.builder.set(local, resize(value, local.bits, signed))
            case syntax.Vector(items):
                for item, value in zip(items, values, strict=True):
                    self.write(item, value, type_name)
            case syntax.Pair(first, second):
                self.write(first, result[0], type_name)
                self.write(second, result[1], "pred")

    def read_bytes(self, variable: syntax.Variable, offset: int, bits: int) -> Value:
        """Part of a call's parameter."""
        words = self.words(variable)[offset // 4 :]
        return pack(words[: bits // 32]) if bits >= 32 else resize(words[0] >> offset % 4 * 8, bits)

    def write_bytes(self, variable: syntax.Variable, offset: int, value: Value) -> None:
        targets = self.locals(variable)[offset // 4 :]
        if value.bits < 32:
            shift = offset % 4 * 8
            kept = self.builder.get(targets[0]) & ~((1 << value.bits) - 1 << shift)
            value = kept | resize(value, 32) << shift
        for local, word in zip(targets, unpack(value, 32), strict=False):
            self.builder.set(local, word)


class Statement:
    """An instruction as its meaning sees it."""

    def __init__(self, translation: Translation, instruction: syntax.Instruction) -> None:
        self.translation, self.instruction = translation, instruction
        self.opcode, self.modifiers = instruction.opcode, instruction.modifiers
        self.types, self.operands = instruction.types, instruction.operands

    @property
    def type(self) -> str:
        """The first type: the result's, where there are two."""
        return self.types[0]

    @property
    def bits(self) -> int:
        return BITS[self.types[0]]

    @property
    def signed(self) -> bool:
        return self.types[0][0] == "s"

    @property
    def space(self) -> str:
        """The first state space named, less its `::` part, or "generic"."""
        return _space_among(self.modifiers)

    def has(self, *modifiers: str) -> bool:
        return not _as_set(self.modifiers).isdisjoint(modifiers)

    def choice(self, options: Sequence[str], default: str = "") -> str:
        """The first modifier that is one of these."""
        for modifier in self.modifiers:
            if modifier in options:
                return modifier
        return default

    def read(self, index: int) -> Any:
        return self.translation.read(self.operands[index], self.instruction.operand_types[index])

    def write(self, index: int, result: Any) -> None:
        """A meaning may give `(d, p)` whether or not the instruction asks for `d|p`."""
        operand = self.operands[index]
        if isinstance(result, tuple) and not isinstance(operand, syntax.Pair):
            result = result[0]
        self.translation.write(operand, result, self.instruction.operand_types[index])

    def unsupported(self, what: str = "") -> UnsupportedError:
        name = what or "`" + ".".join((self.opcode, *self.modifiers)) + "`"
        place = f"{self.translation.module.path}:{self.instruction.line}"
        consumer = self.translation.consumer.name
        return UnsupportedError(f"{place}: error: {consumer} does not implement {name}")


@lru_cache(_MOST_SPELLINGS)
def _as_set(modifiers: tuple[str, ...]) -> frozenset[str]:
    return frozenset(modifiers)


@lru_cache(_MOST_SPELLINGS)
def _space_among(modifiers: tuple[str, ...]) -> str:
    spaces = ("global", "shared", "local", "const", "param")
    named = (modifier.partition("::")[0] for modifier in modifiers)
    return next((name for name in named if name in spaces), "generic")


def _immediate(operand: syntax.Immediate, type_name: str) -> Value:
    bits, number = BITS[type_name], operand.value
    if type_name == "pred":
        return constant(number != 0, 1)
    if operand.float_bits and operand.float_bits != bits and type_name in ("f32", "f64"):
        raw = int(number).to_bytes(operand.float_bits // 8, "little")
        number = struct.unpack("<f" if operand.float_bits == 32 else "<d", raw)[0]
    if isinstance(number, int):
        return constant(number, bits)
    try:
        return real(number, bits)
    except OverflowError:
        return real(number * float("inf"), bits)


def translate(
    module: syntax.Module, source: syntax.Function, consumer: Consumer = VIRTUAL_DEVICE
) -> Function:
    """The result still holds its registers in Locals."""
    return Translation(module, source, consumer).run()

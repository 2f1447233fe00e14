"""The PTX of one kernel as it is written, and how operands are read and written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from lanewise.binary.cubin import Cubin, Function
from lanewise.sass.backend.module import ADDRESSES
from lanewise.sass.backend.target import (
    ADDRESS_BANK,
    IN_CLUSTER,
    RESERVED_SHARED,
    STACK_TOP,
    VARIABLE_BANK,
    Target,
)
from lanewise.sass.code import Statement, decode
from lanewise.sass.syntax import BLANK, PT, Instruction, Operand

SHARED, FRAME = "%shared", "%frame"  # hold where those spaces start
RESERVED_BYTES = 1024  # of shared memory
WHOLE_WARP = "0xffffffff"
_KINDS = {"b16": "h", "b32": "t", "b64": "d", "pred": "q"}

_Lift = TypeVar("_Lift", bound=Callable[..., None])
LIFTS: dict[str, Callable[..., None]] = {}  # each takes the kernel, the instruction, its operands


class Unliftable(Exception):
    pass


def lifts(*opcodes: str) -> Callable[[_Lift], _Lift]:
    def register(function: _Lift) -> _Lift:
        LIFTS.update(dict.fromkeys(opcodes, function))
        return function

    return register


def identifier(name: str) -> str:
    return re.sub(r"[^\w$]", "$", name)


def vector(words: list[str]) -> str:
    return f"{{{', '.join(words)}}}"


def modifiers(instruction: Instruction, *known: str) -> list[str]:
    """Its modifiers, all of which must be known: none may be passed over."""
    found = instruction.modifiers.split(".")[1:]
    if not set(found) <= set(known):
        raise Unliftable
    return found


def lowered(instruction: Instruction, *names: str) -> str:
    """Those of these modifiers that it has, as PTX spells them."""
    return "".join(f".{name}" for name in names if instruction.has(name.upper()))


class Kernel:
    def __init__(self, cubin: Cubin, function: Function, target: Target) -> None:
        self.cubin, self.function = cubin, function
        padding = min((offset for offset, _, _ in function.parameters), default=0)
        self.parameters = [(offset - padding, size) for offset, size, _ in function.parameters]
        self.target = target.padded(padding)
        self.lines: list[str] = []
        self.counts = dict.fromkeys(_KINDS, 0)
        self.finds_stack_end = False
        self.mask = WHOLE_WARP  # of the lanes that last waited for each other
        self.is_collective = False
        self.polls = False  # whether it has a loop that waits for other threads
        self.statements: list[Statement] = decode(function.code, target.sm)
        operands = (
            x
            for s in self.statements
            if s.opcode == "S2R" and s.instruction
            for x in s.instruction.operands
        )
        self.makes_shared_pointers = any(operand.suffix == "SR_SWINHI" for operand in operands)
        self.callee = ""  # the system function whose address was last loaded
        tables = (section for section in cubin.sections if section.name == ADDRESSES)
        self.addresses = {r.offset: r.symbol for table in tables for r in table.relocations}

    def declarations(self) -> Iterator[str]:
        yield ".reg .b32 %R<256>, %UR<64>; .reg .pred %P<8>, %UP<8>;"
        yield f".reg .b32 {SHARED}, {FRAME}, {FRAME}_top, %tally;"
        for type, count in self.counts.items():
            yield f".reg .{type} %{_KINDS[type]}<{count + 1}>;"

    def parameter(self, number: int) -> str:
        return f"{self.function.name}_param_{number}"

    def start_block(self, address: int) -> None:
        self.lines.append(f"$L{address:x}:")
        self.mask = WHOLE_WARP

    def lift(self, instruction: Instruction, address: int) -> None:
        guard = instruction.guard
        if guard and instruction.opcode != "BRA":
            self.do(f"@!{self.truth(guard)} bra", f"$skip{address:x}")
        LIFTS[instruction.opcode](self, instruction, *instruction.operands)
        if guard and instruction.opcode != "BRA":
            self.lines.append(f"$skip{address:x}:")

    def do(self, name: str, *operands: object) -> None:
        self.lines.append(f"{name} {', '.join(map(str, operands))};")

    def fresh(self, type: str = "b32") -> str:
        self.counts[type] += 1
        return f"%{_KINDS[type]}{self.counts[type]}"

    def make(self, name: str, *operands: object, type: str = "b32") -> str:
        self.do(name, result := self.fresh(type), *operands)
        return result

    def wide(self, name: str, *operands: object) -> str:
        return self.make(name, *operands, type="b64")

    def test(self, name: str, *operands: object) -> str:
        return self.make(name, *operands, type="pred")

    def join(self, low: object, high: object) -> str:
        return self.wide("mov.b64", f"{{{low}, {high}}}")

    def split(self, whole: str, type: str = "b32") -> list[str]:
        halves = [self.fresh(type), self.fresh(type)]
        self.do(f"mov.b{2 * int(type[1:])}", vector(halves), whole)
        return halves

    def register(self, file: str, number: object, at: int = 0) -> str:
        assert isinstance(number, int)
        return self.make("mov.b32", 0) if number == BLANK[file] else f"%{file}{number + at}"

    def raw(self, operand: Operand, at: int = 0) -> str:
        """One word of an operand, without its prefix."""
        kind, values = operand.kind, operand.values
        if operand.suffix not in ("", ".reuse"):
            raise Unliftable
        if kind in ("R", "UR"):
            return self.register(kind, values[0], at)
        if kind in ("I", "F32", "F64"):
            bits = int(values[0]) << 32 * (kind == "F64")
            return self.make("mov.b32", bits >> 32 * at & 0xFFFFFFFF)
        if kind == "c[I][I]":
            return self.constant(int(values[0]), int(values[1]) + 4 * at)
        raise Unliftable

    def word(self, operand: Operand) -> str:
        """As an integer."""
        value = self.raw(operand)
        name = {"": "", "-": "neg.s32", "~": "not.b32"}[operand.prefix]
        return self.make(name, value) if name else value

    def words(self, operand: Operand, count: int) -> list[str]:
        return [self.raw(operand, at) for at in range(count)]

    def pair(self, operand: Operand) -> str:
        return self.join(*self.words(operand, 2))

    def number(self, operand: Operand, type: str) -> str:
        """As a float, or an integer that is about to be converted."""
        holder = "b64" if type.endswith("64") else "b32"
        value = self.pair(operand) if holder == "b64" else self.raw(operand)
        for mark, name in ("|", "abs"), ("-", "neg"):
            value = (
                self.make(f"{name}.{type}", value, type=holder) if mark in operand.prefix else value
            )
        return value

    def truth(self, operand: Operand) -> str:
        if operand.kind not in ("P", "UP"):
            raise Unliftable
        if operand.values[0] == PT:
            return self.test("mov.pred", int(not operand.prefix))
        name = f"%{operand.kind}{operand.values[0]}"
        return self.test("not.pred", name) if operand.prefix else name

    def write(self, operand: Operand, *values: str) -> None:
        """Consecutive registers from the operand's on. A 64-bit value fills two."""
        words = [w for v in values for w in (self.split(v) if v.startswith("%d") else (v,))]
        first = int(operand.values[0])
        for at, word in enumerate(words) if first != BLANK[operand.kind] else ():
            self.do(
                "mov.pred" if operand.kind.endswith("P") else "mov.b32",
                f"%{operand.kind}{first + at}",
                word,
            )

    def constant(self, bank: int, offset: int) -> str:
        if bank == VARIABLE_BANK:
            return self.make("ld.const.b32", f"[{self.wide('mov.b64', offset)}]")
        half = offset % 8 // 4
        if bank == ADDRESS_BANK:
            return self.split(self.wide("mov.u64", identifier(self.addresses[offset & -8])))[half]
        if bank:
            raise Unliftable
        if offset >= self.target.parameters:
            return self._argument(offset - self.target.parameters)
        if offset == STACK_TOP:
            return f"{FRAME}_top"
        if offset & -8 == self.target.descriptor:
            return self.make("mov.b32", 0)
        if offset & -8 == self.target.registers["gridid"]:
            return self.split(self.wide("mov.u64", "%gridid"))[half]
        if offset == IN_CLUSTER:
            return self.make("selp.b32", 1, 0, self.test("mov.pred", "%is_explicit_cluster"))
        if offset == RESERVED_SHARED:
            return self.make("mov.b32", RESERVED_BYTES)
        for space, start in self.target.windows.items():
            if offset & -8 == start:
                return self.split(self.window(space))[half]
        names = {place: name for name, place in self.target.registers.items()}
        return self.make("mov.u32", "%" + names[offset])

    def window(self, space: str) -> str:
        """The generic address of what the machine code calls address 0."""
        start = self.wide("mov.b64", -self.target.parameter_window * (space == "param"))
        if space == "shared" and not self.target.is_hopper:
            start = self.wide("cvt.u64.u32", SHARED)
        return self.wide(f"cvta.{space}.u64", start)

    def _argument(self, offset: int) -> str:
        """A word may hold several small parameters, or the end of the last."""
        word = self.make("mov.b32", 0)
        for number, (start, size) in enumerate(self.parameters):
            if start <= offset <= start + size - 4:
                return self.make("ld.param.b32", f"[{self.parameter(number)}+{offset - start}]")
            for at in range(max(start, offset), min(start + size, offset + 4)):
                byte = self.make("ld.param.u8", f"[{self.parameter(number)}+{at - start}]")
                word = self.make("bfi.b32", byte, word, 8 * (at - offset), 8)
        return word

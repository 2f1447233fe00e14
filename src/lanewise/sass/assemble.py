"""From instructions and labels to the bytes of a function. Directives are in `source`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lanewise.sass import code, filling
from lanewise.sass.code import INDIRECT_BRANCHES, Statement
from lanewise.sass.dependences import Spacing, nodes_of
from lanewise.sass.hazards import Flow, registers_needed
from lanewise.sass.scoreboards import Traffic
from lanewise.sass.syntax import BLANK, Instruction, SassError, Value
from lanewise.sass.table import Table, table_for
from lanewise.sass.words import CONTROL, REUSE, WORD_SIZE, Control, to_bytes


class Line(NamedTuple):
    content: Instruction | int  # an int is a whole word, control fields and all
    control: Control | None = None  # none: to be filled in
    targets: tuple[str, ...] = ()  # the labels that an indirect branch can go to
    origin: int = 0  # for the caller: a line number, say


class Pin(NamedTuple):
    """What follows must be at this address, because a pointer to it is held somewhere."""

    address: int
    origin: int = 0


class Assembly(NamedTuple):
    code: bytes
    labels: dict[str, int]
    lines: list[Line]  # one for each word, with the padding
    flow: Flow
    registers: int  # the count to declare


class LineError(SassError):
    def __init__(self, message: str, origin: int) -> None:
        super().__init__(message)
        self.origin = origin


Item = Line | Instruction | Pin | str
_NOP = Instruction("NOP")
_NOT_CONTROL = ~CONTROL.mask


def assemble_code(
    items: Sequence[Item], sm: int, subroutines: Sequence[str] = (), fill: bool = True
) -> Assembly:
    """A string is a label. `subroutines` are the labels that an indirect call can go to."""
    table = table_for(sm)
    listed = [Line(item) if isinstance(item, Instruction) else item for item in items]
    while True:
        lines, labels = _lay_out(listed)
        statements = _statements(lines, labels, table)
        tables = {
            index * WORD_SIZE: [labels[label] for label in line.targets]
            for index, line in enumerate(lines)
            if line.targets
        }
        jumps = code.successors(statements, tables, [labels[name] for name in subroutines])
        nodes = nodes_of(statements)
        traffic, spacing = Traffic(nodes, jumps), Spacing(nodes, jumps)
        given = [
            Control.decode(line.content) if isinstance(line.content, int) else line.control
            for line in lines
        ]
        if not fill:
            controls = [control or Control() for control in given]
            break
        controls, too_short = filling.fill(nodes, given, spacing, traffic)
        if not too_short:
            break
        slow = {id(lines[index]) for index in too_short}
        listed = [
            each
            for item in listed
            for each in [item, Line(_NOP, origin=getattr(item, "origin", 0))][
                : 1 + (id(item) in slow)
            ]
        ]
    statements = list(map(_finished, statements, controls, lines))
    words = to_bytes([statement.word for statement in statements])
    flow = Flow(statements, nodes, spacing, traffic)
    return Assembly(words, labels, lines, flow, registers_needed(nodes))


def _lay_out(items: Sequence[Line | Pin | str]) -> tuple[list[Line], dict[str, int]]:
    lines: list[Line] = []
    labels = {}
    for item in items:
        if isinstance(item, Line):
            lines.append(item)
        elif isinstance(item, str):
            labels[item] = len(lines) * WORD_SIZE
        elif item.address < (address := len(lines) * WORD_SIZE):
            message = f"the code before `.pin {item.address:#x}` is {address - item.address} bytes"
            hint = "hint: a function pointer holds this address, so what follows cannot move"
            raise LineError(f"{message} too long\n{hint}", item.origin)
        else:
            padding = Line(_NOP, Control(), origin=item.origin)
            lines += [padding] * ((item.address - address) // WORD_SIZE)
    return lines, labels


def address_of(label: str, labels: Mapping[str, int]) -> int:
    if label not in labels:
        raise SassError(f"there is no label `{label}` in this function")
    return labels[label]


def _statements(lines: list[Line], labels: dict[str, int], table: Table) -> list[Statement]:
    """A line that stands in several places is encoded once, unless its place matters."""
    statements: list[Statement] = []
    known: dict[int, Statement] = {}
    for line in lines:
        if not (statement := known.get(id(line))):
            statement = _encode(line, len(statements) * WORD_SIZE, labels, table)
            if statement.instruction is line.content and statement.target is None:
                known[id(line)] = statement
        statements.append(statement)
    return statements


def _encode(line: Line, address: int, labels: dict[str, int], table: Table) -> Statement:
    instruction = line.content
    if isinstance(instruction, int):
        return Statement(instruction, *(table.decode(instruction, address) or (None, None)))
    is_plain = True
    for operand in instruction.operands:
        if (kind := operand.kind) not in BLANK and (
            kind == "F" or str in map(type, operand.values)
        ):
            is_plain = False
    try:
        if is_plain:
            word, form = table.encode(instruction, address)
            return Statement(word, instruction, form)
        word, form = table.encode(_placed(instruction, address, labels), address)
    except SassError as error:
        raise LineError(str(error), line.origin) from None
    return Statement(word, form.read(word, address), form)


def _placed(instruction: Instruction, address: int, labels: dict[str, int]) -> Instruction:
    """With addresses for labels."""
    # An indirect branch adds its register to the next address, so the label is a distance back.
    base = address + WORD_SIZE if instruction.opcode in INDIRECT_BRANCHES else 0

    def placed(value: Value) -> Value:
        return address_of(value, labels) - base if isinstance(value, str) else value

    operands = [
        each._replace(values=tuple(map(placed, each.values))) for each in instruction.operands
    ]
    return instruction._replace(operands=tuple(operands))


def _finished(statement: Statement, control: Control, line: Line) -> Statement:
    word = statement.word & _NOT_CONTROL | control.encode()
    if control.yields and not isinstance(line.content, int):
        word &= ~REUSE.mask
    return Statement(word, statement.instruction, statement.form)
